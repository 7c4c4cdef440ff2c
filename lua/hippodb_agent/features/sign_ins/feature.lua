---The requests "sign_in" and "sign_out", and the erasing of a user's tokens. agent/credentials/ does the rest.
local lazy = require("hippodb_agent.lib.lazy")
local timers = require("hippodb_agent.agent.timers")
local upward = require("hippodb_agent.agent.upward")

local finishing = lazy("hippodb_agent.features.sign_ins.finishing")
local store = lazy("hippodb_agent.agent.credentials.store")

local M = { name = "sign_ins", after = { "schedule", "delegation" } }

---@param runtime hippo.Runtime
function M.setup(runtime)
  runtime:method("sign_in", function(args) return finishing.finish(runtime, args) end)
  runtime:method("sign_out", function(args)
    require("hippodb_agent.agent.turn").check_args("sign_out", args, { user = "string?", service = "string?" })
    local count = store.forget(runtime, args.user, args.service)
    assert(runtime.journal:scrub())
    for _, agent in ipairs(require("hippodb_agent.features.delegation.subagent").of(runtime)) do
      count = count + assert(agent:request("sign_out", args)).signed_out
    end
    return { signed_out = count }
  end)
  upward.offer(
    runtime,
    "redirect_url",
    function() return require("hippodb_agent.agent.credentials.sign_in").redirect_url(runtime) end
  )
  runtime:on("admit", function(turn)
    if turn.text:find("^%s*/signin%s") then finishing.take_message(turn) end
  end)
  timers.handle(runtime, "link", function() end)
  timers.handle(runtime, "signed_in", function(timer) finishing.resume(runtime, timer) end)
  runtime:on("erase", function(_, erasure)
    local count = erasure.all and store.forget(runtime, erasure.user, nil, erasure.preview) or 0
    if count > 0 then erasure:count("sign_ins", count) end
  end)
end

return M

local folders = require("support.folders")
local hippo = require("hippodb_agent")
local providers = require("support.provider")
local wait_until = require("support.processes").wait_until

local KEY = "app-key-0123456789"
local ROLE = [[return hippo.agent({ name = "shop", tools = {
  { name = "look", effect = "read", run = function() return { shelf = "row-seven" } end } } })]]

local function start(folder, model, more)
  local env = { MODEL = "openai/gpt-4o-mini", LLM_BASE_URL = model.url, SERVE_APP_KEYS = KEY, SCHEDULE_LEASE_S = "0.3" }
  local argv = { os.getenv("HIPPO"), "serve", folder, "--listen", "127.0.0.1:0" }
  local process = assert(hippo.exec(argv, { stream = true, env = require("hippodb_agent.lib.tables").with(env, more) }))
  local url = assert(process:read_line(20000), process:stderr()):match("http://%S+$")
  return process,
    function(path, body)
      return assert(hippo.http({ url = url .. path, json = body, headers = { authorization = "Bearer " .. KEY } }))
    end
end

local function kill(process)
  process:kill("KILL")
  process:wait(20000)
end

describe("a server that was killed", function()
  it("carries on a chat that names no conversation, with its tool results", function()
    local folder = folders.with({ ["agent.lua"] = ROLE })
    local model <close> = providers.start({ { call = "look" }, "Found it.", "Yes." })
    local ask = { model = "shop", user = "ann", messages = { { role = "user", content = "Where is it?" } } }
    local first <close>, post = start(folder, model)
    local conversation = post("/v1/chat/completions", ask).headers["x-conversation-id"]
    kill(first)
    local _ <close>, post_again = start(folder, model)
    ask.messages[2], ask.messages[3] = { role = "assistant", content = "Found it." }, { role = "user", content = "So?" }
    assert.equal(conversation, post_again("/v1/chat/completions", ask).headers["x-conversation-id"])
    assert.matches("row-seven", model.requests[3].raw, 1, true)
  end)

  it("runs the background messages that it had accepted, and reports one that it could not store", function()
    local folder, is_held, ended = folders.with({ ["agent.lua"] = ROLE }), true, {}
    local model <close> = providers.start(
      function(request)
        return is_held and { text = "", hang = true }
          or "Did " .. request.messages[#request.messages].text:match("job %a+")
      end
    )
    local hook <close> = assert(require("hippodb_agent.serve.http").listen({
      port = 0,
      handler = function(request, response)
        local event = hippo.json.decode(request.body)
        ended[#ended + 1] = event.error and event.error.code or event.text
        response:send(200)
      end,
    }))
    local first <close>, post = start(folder, model)
    for _, text in ipairs({ "job one", "job two, for pat@example.com", "job three, password=Tr0ub4dor-91" }) do
      local message = { text = text, user = "ann", background = true }
      assert.equal(202, post("/api/agents/shop/conversations/c/messages", message).status)
    end
    wait_until(function() return model.requests[1] end)
    kill(first)
    assert.not_matches("Tr0ub4dor", require("support.safety").stored(folder))
    is_held = false
    local _ <close> = start(folder, model, { WEBHOOK_URL = hook.url })
    wait_until(function() return ended[3] end)
    table.sort(ended)
    assert.same({ "Did job one", "Did job two", "lost" }, ended)
  end)
end)

-- Many mixed turns on one agent under default settings, each in a new conversation: a third complete, a third fail and
-- a third are abandoned mid-stream, with reloads among them. The agent is in a process of its own, which is what is
-- measured; this file is also that process's script.
local fs = require("hippodb_agent.core.fs")
local hippo = require("hippodb_agent")

local M = {}

local AT_ONCE, USERS, RELOAD_EVERY = 25, 20, 500

local function sample(turns)
  local status = assert(require("hippodb_agent.lib.files").read("/proc/self/status"))
  local sockets, others = 0, 0
  for _, fd in ipairs(assert(fs.list("/proc/self/fd"))) do
    local info = fs.stat("/proc/self/fd/" .. fd)
    if info and info.type == "other" then
      sockets = sockets + 1
    else
      others = others + 1
    end
  end
  print(hippo.json.encode({
    turns = turns,
    rss_kb = tonumber(status:match("RssAnon:%s*(%d+)")),
    sockets = sockets,
    files = others,
  }))
  io.stdout:flush()
end

local function take_turn(agent, n)
  local kind, running = ({ "complete", "fail", "abandon" })[n % 3 + 1], nil
  running = agent:start(("%s %d for pat%d@example.com"):format(kind, n, n), {
    user = "user" .. n % USERS,
    conversation = "c" .. n,
    on_event = function(event)
      if kind == "abandon" and event.type == "text_delta" then running[n % 2 == 0 and "stop" or "cancel"](running) end
    end,
  })
  local turn = running:wait()
  local expected = kind == "complete" and "completed"
    or kind == "fail" and "failed"
    or n % 2 == 0 and "stopped"
    or "cancelled"
  assert(turn.status == expected, ("turn %d is %s: %s"):format(n, turn.status, turn.error))
end

function M.drive(settings, total)
  local agent <close> = hippo.open("agents/shop", { settings = settings, use_environment = false })
  local taken = 0
  for part = 1, 10 do
    local workers = {}
    for i = 1, AT_ONCE do
      workers[i] = hippo.spawn(function()
        while taken < total * part // 10 do
          taken = taken + 1
          local n = taken
          if n % RELOAD_EVERY == 0 then assert(agent:reload()) end
          take_turn(agent, n)
        end
      end)
    end
    for _, worker in ipairs(workers) do
      worker:wait()
    end
    sample(taken)
  end
end

-- Returns ten samples of the agent's process, once the provider has seen every abandoned stream close.
function M.run(total, on_sample)
  local open = 0
  local server <close> = assert(require("hippodb_agent.serve.http").listen({
    host = "127.0.0.1",
    port = 0,
    handler = function(request, response)
      local messages = request:json().messages
      local last = messages[#messages]
      local kind = last.role == "user" and last.content:match("(%a+) %d+ for <EMAIL_%d+>$") or "answer"
      if kind == "fail" then return response:json(400, { error = { message = "refused" } }) end
      local call = { id = "c1", ["function"] = { name = "order_get", arguments = '{"id":"1042"}' } }
      local delta = kind == "complete" and { tool_calls = { call } } or { content = "It is late. " }
      response:start(200, { ["content-type"] = "text/event-stream" })
      response:write("data: " .. hippo.json.encode({ choices = { { delta = delta } } }) .. "\n\n")
      if kind ~= "abandon" then return response:write("data: [DONE]\n\n") end
      open = open + 1
      open = response:wait_closed(600000) and open - 1 or open
    end,
  }))
  local settings =
    { model = "openai/soak", llm_api_key = "k", llm_base_url = server.url .. "/v1", data_dir = fs.mkdtemp() }
  local script = "require('support.soak').drive(hippo.json.decode(arg[1]), tonumber(arg[2]))"
  local argv = { os.getenv("HIPPO"), "lua", "-", hippo.json.encode(settings), tostring(total) }
  local child <close> = assert(hippo.exec(argv, { stdin = script, stream = true }))
  child:end_input()
  local samples = {}
  for i = 1, 10 do
    samples[i] = hippo.json.decode(child:read_line() or error(child:stderr()))
    if on_sample then on_sample(samples[i]) end
  end
  require("support.processes").wait_until(function() return open == 0 end)
  assert(child:wait().ok)
  hippo.exec({ "rm", "-r", settings.data_dir })
  return samples
end

return M

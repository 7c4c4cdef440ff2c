-- A server on the loopback that keeps the requests it gets, and agents that talk to it.
local script = require("hippodb_agent.hosts.testing.script")

local M = {}

-- `answers` maps a path to the text of its answer. Any other path gives {"ok":true}, or with `strict` a 404.
function M.listen(answers, strict)
  local mock = { requests = {} }
  local server = assert(require("hippodb_agent.serve.http").listen({
    host = "127.0.0.1",
    port = 0,
    handler = function(request, response)
      table.insert(mock.requests, {
        method = request.method,
        target = request.target,
        headers = request.headers,
        body = request.body,
      })
      local answer = (answers or {})[request.path]
      response:send(not answer and strict and 404 or 200, answer or '{"ok":true}')
    end,
  }))
  mock.url = server.url:gsub("/$", "")
  return setmetatable(mock, { __close = function() server:close() end })
end

-- Opens an agent with real backends. `agent.run(name, args)` has the model call a tool, and approves it if need be.
function M.open(path, variables)
  local steps, count = {}, 0
  local agent = require("hippodb_agent.agent.handle").open_here({
    path = path,
    variables = variables,
    ephemeral = true,
    scripted_model = script.new(function() return table.remove(steps, 1) end),
    settings = { data_dir = require("support.folders").with() },
  })
  function agent.run(name, args)
    steps, count = { { call = name, args = args }, "Done" }, count + 1
    local turn = agent:chat("Go", { conversation = "c" .. count })
    local waited = turn.status == "waiting"
    if waited then turn = assert(agent:decide(turn.approvals[1].id, { approve = true })) end
    return turn.calls[1], waited
  end
  return agent
end

return M

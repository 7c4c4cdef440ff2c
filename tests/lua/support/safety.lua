-- Helpers for the specs of the gateway and of rules.
local hippo = require("hippodb_agent")
local testing = require("hippodb_agent.testing")

local M = {}

-- A tool that takes any arguments, notes them in `calls` and gives `result`.
function M.tool(name, result, fields)
  local calls = {}
  local spec = { name = name, parameters = { type = "object" } }
  function spec.run(args)
    calls[#calls + 1] = args
    if type(result) == "function" then return result(args) end
    return result
  end
  for field, value in pairs(fields or {}) do
    spec[field] = value
  end
  return hippo.tool(spec), calls
end

-- An agent whose model plays the steps that `agent:play` is given, and then says "Done".
function M.open(source, options)
  local steps = {}
  options = options or {}
  function options.model(ask)
    local step = table.remove(steps, 1) or "Done"
    return type(step) == "function" and step(ask) or step
  end
  if type(source) == "table" then
    source.name = source.name or "subject"
    source = hippo.agent(source)
  end
  local agent = testing.open(source, options)
  function agent.play(_, script, chat_options, text)
    steps = script
    local turn = agent:chat(text or "Go", chat_options)
    if turn.error then error(turn.error.message, 2) end
    return turn
  end
  -- The result of one call by the model, and its turn.
  function agent.try(_, name, args, chat_options)
    local turn = agent:play({ { call = name, args = args } }, chat_options)
    return turn.calls[1] and turn.calls[1].result, turn
  end
  return agent
end

-- All that the model was sent.
function M.sent(agent)
  local parts = {}
  for i, ask in ipairs(agent.asks) do
    parts[i] = hippo.json.encode({ ask.system or "", ask.messages })
  end
  return table.concat(parts, "\n")
end

-- The bytes of every file under a folder.
function M.stored(folder)
  local command = { "find", folder, "-type", "f", "-exec", "cat", "{}", "+" }
  return assert(hippo.exec(command)).stdout
end

return M

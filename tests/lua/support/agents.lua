-- Small agents for the core's specs.
local hippo = require("hippodb_agent")
local testing = require("hippodb_agent.testing")

local M = {}

function M.merge(...)
  local all = {}
  for i = 1, select("#", ...) do
    for name, value in pairs(select(i, ...) or {}) do
      all[name] = value
    end
  end
  return all
end

-- Fails unless each call has exactly one result, no message is empty, and the user and the model take turns.
function M.assert_valid(messages)
  local open, previous = {}, nil
  assert(#messages == 0 or messages[1].role == "user", "the history does not begin with the user")
  for i, message in ipairs(messages) do
    if message.role == "tool" then
      assert(table.remove(open, 1) == message.id, ("message %d answers no call, or is out of order"):format(i))
    else
      assert(#open == 0, ("a call before message %d has no result"):format(i))
      assert(message.role ~= previous, ("message %d repeats the role before it"):format(i))
      assert(message.role ~= "user" or previous ~= "tool", ("message %d follows a tool result"):format(i))
      for n, call in ipairs(message.calls or {}) do
        open[n] = call.id
        assert(hippo.json.kind(hippo.json.decode(call.arguments)) == "object", "arguments that do not parse")
      end
    end
    assert(message.text:find("%S") or message.calls, ("message %d is empty"):format(i))
    previous = message.role
  end
  assert(#open == 0, "the last calls have no results")
end

-- Opens a role with the default settings. Closing it checks every history that the model was sent.
function M.open(role, model, options)
  role = M.merge({ name = "test" }, role)
  local agent = testing.open(role, M.merge({ model = model }, options))
  local methods = getmetatable(agent)
  return setmetatable(agent, {
    __index = methods,
    __close = function()
      agent:close()
      for _, ask in ipairs(agent.asks) do
        M.assert_valid(ask.messages)
      end
    end,
  })
end

-- A tool that notes its arguments in `ran`, under its name too.
function M.recorder(name, ran, fields)
  return hippo.tool(M.merge({
    name = name,
    run = function(args)
      ran[#ran + 1], ran[name] = name, args
      return name .. " done"
    end,
  }, fields))
end

-- A list of events, and the listener that fills it. `react` maps a type to a function.
function M.events(react)
  local seen = {}
  return seen,
    function(event)
      seen[#seen + 1], seen[event.type] = event, event
      if react and react[event.type] then react[event.type](event) end
    end
end

-- The names of the author's tools that a request offered.
function M.own_tools(ask)
  local names = {}
  for _, tool in ipairs(ask.tools) do
    if not tool.builtin then names[#names + 1] = tool.name end
  end
  return names
end

function M.pluck(list, field)
  local values = {}
  for i, item in ipairs(list) do
    values[i] = item[field]
  end
  return values
end

return M

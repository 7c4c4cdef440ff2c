-- Opens a bare agent on the scripted provider, for the specs of the model layer.
local hippo = require("hippodb_agent")
local provider = require("support.provider")

local M = {}

local Rig = {}
Rig.__index = Rig

---Runs a turn and keeps its events in `self.events`.
function Rig:chat(text, options)
  options = options or {}
  local listener = options.on_event
  self.events = {}
  options.on_event = function(event)
    table.insert(self.events, event)
    if listener then listener(event) end
  end
  return self.agent:chat(text or "Hello", options)
end

---The last turn's events of one type, or one field of each.
function Rig:seen(type, field)
  local found = {}
  for _, event in ipairs(self.events) do
    if event.type == type then found[#found + 1] = field and event[field] or event end
  end
  return found
end

function Rig:__close()
  self.agent:close()
  self.provider:close()
end

---A tool that notes its arguments in `ran`.
function M.tool(name, ran, fields)
  local tool = {
    name = name,
    description = "Looks up " .. name,
    effect = "read",
    parameters = { type = "object", properties = { sku = { type = "integer" } } },
    run = function(args)
      table.insert(ran or {}, { name, args })
      return "result of " .. name
    end,
  }
  for field, value in pairs(fields or {}) do
    tool[field] = value
  end
  return hippo.tool(tool)
end

-- All but the provider is off, since these specs compare whole requests with what a dialect must send.
function M.open(settings, tools)
  local all =
    { memory = false, journal = false, logs = false, enable_data_gateway = false, enable_tool_discovery = false }
  for name, value in pairs(settings) do
    all[name] = value
  end
  local role = hippo.agent({ name = "bare", system_prompt = "Be brief.", builtins = {}, tools = tools })
  return hippo.open(role, { use_environment = false, settings = all })
end

---`options` has model, tools, and settings: a table, or a function of the provider's URL.
function M.rig(script, options)
  options = options or {}
  local server = provider.start(script)
  local more = type(options.settings) == "function" and options.settings(server.url) or options.settings
  local agent = M.open(server:settings(options.model, more), options.tools)
  return setmetatable({ provider = server, requests = server.requests, agent = agent }, Rig)
end

---Chat Completions events as the chunks of a stream. A string goes as it is.
function M.chunks(events)
  local chunks = {}
  for i, event in ipairs(events) do
    chunks[i] = type(event) == "string" and event or "data: " .. hippo.json.encode(event) .. "\n\n"
  end
  return chunks
end

function M.delta(delta, finish) return { choices = { { delta = delta, finish_reason = finish } } } end

M.DONE = "data: [DONE]\n\n"

return M

-- Puts the tools that a conversation has gained into a request without changing its tool list. Some models take them
-- in an item of their own. All others read their definitions as text, and call them through one fixed tool, `use_tool`.
-- The rest of the engine never sees that tool: a call is unwrapped as it arrives, and wrapped again when it is sent
-- back.
local json = require("hippodb_agent.core.json")
local tables = require("hippodb_agent.lib.tables")
local tokens = require("hippodb_agent.agent.context.tokens")
local transcript = require("hippodb_agent.features.providers.transcript")

local M = {}

---Tokens are seldom longer than this in JSON, so a list of this many bytes a token is sure to reach a minimum.
local TOKEN_BYTES = 4
local NAME = "use_tool"
local PARAMETERS = {
  type = "object",
  required = { "name", "arguments" },
  properties = json.order({ name = { type = "string" }, arguments = { type = "object" } }, { "name", "arguments" }),
}

---@class hippo.ModelRow
---@field adds_tools? boolean It takes further tools in the middle of a conversation, as its dialect provides.
---@field cache_minimum? integer The fewest tokens that it caches, if that is many.

---How one tool list is extended.
---@class hippo.Extension
---@field tools hippo.Tool[] The list to send.
---@field dispatcher? string The name of the fixed tool; nil if the model takes added tools by itself.
---@field package is_listed table<string, true>
---@field package copies table<hippo.Message, hippo.Message> Kept so that each is encoded once.

---Anthropic must be sent every deferred definition with each request, which is not worth it for a few built-ins.
---@param model hippo.ModelInfo
---@param deferred hippo.Tool[]
---@return boolean
local function is_native(model, deferred)
  if not (model.adds_tools and (model.dialect == "anthropic" or model.dialect == "responses")) then return false end
  for _, tool in ipairs(deferred) do
    if not tool.builtin then return true end
  end
  return model.dialect == "responses"
end

---A request below the model's minimum is never cached, and so costs more than a longer one that is. The list is
---therefore filled up to that minimum with the agent's own tools.
---@param tools hippo.Tool[] Gains some.
---@param deferred hippo.Tool[]
---@param minimum integer
local function fill(tools, deferred, minimum)
  local lacking = minimum * TOKEN_BYTES - tokens.tools(tables.with(tools)) * tokens.BYTES
  for _, tool in ipairs(deferred) do
    if lacking > 0 and not tool.builtin then
      tools[#tools + 1], lacking = tool, lacking - tokens.tools({ tool }) * tokens.BYTES
    end
  end
end

---@param model hippo.ModelInfo
---@param listed hippo.Tool[]
---@param deferred hippo.Tool[]
---@return hippo.Extension
function M.extension(model, listed, deferred)
  local extension = { tools = listed, is_listed = {}, copies = setmetatable({}, { __mode = "k" }) }
  if listed[1] and is_native(model, deferred) then return extension end
  extension.tools = tables.with(listed)
  if model.cache_minimum then fill(extension.tools, deferred, model.cache_minimum) end
  for _, tool in ipairs(extension.tools) do
    extension.is_listed[tool.name] = true
  end
  local name = NAME
  while extension.is_listed[name] do
    name = name .. "_"
  end
  extension.dispatcher, extension.is_listed[name] = name, true
  table.insert(
    extension.tools,
    { name = name, description = "Call a tool from <more_tools>.", parameters = PARAMETERS }
  )
  return extension
end

---@param tools hippo.Tool[]
---@param dispatcher string
---@return string
local function describe(tools, dispatcher)
  local lines = { ("<more_tools>\nMore tools that you have. Call them through %s."):format(dispatcher) }
  for _, tool in ipairs(tools) do
    lines[#lines + 1] = ('{"name":%s,"description":%s,"parameters":%s}'):format(
      json.encode(tool.name),
      json.encode(tool.description or ""),
      json.encode(tool.parameters)
    )
  end
  return table.concat(lines, "\n") .. "\n</more_tools>"
end

---@param extension hippo.Extension
---@param message hippo.Message
---@return hippo.Message
local function dispatched(extension, message)
  local changes, dispatcher, is_listed = {}, extension.dispatcher or NAME, extension.is_listed
  local unlisted = tables.only(message.tools, function(tool) return not is_listed[tool.name] end)
  if unlisted[1] then
    local field = message.role == "user" and "context" or "notes"
    changes[field] = (message[field] and message[field] .. "\n\n" or "") .. describe(unlisted, dispatcher)
  end
  if message.name and not is_listed[message.name] then changes.name = dispatcher end
  for i, call in ipairs(message.calls or {}) do
    if not is_listed[call.name] then
      changes.calls = changes.calls or table.move(message.calls, 1, #message.calls, 1, {})
      local arguments = ('{"name":%s,"arguments":%s}'):format(json.encode(call.name), call.arguments)
      changes.calls[i] = { id = call.id, name = dispatcher, arguments = arguments }
    end
  end
  return next(changes) and transcript.with(message, changes) or message
end

---The messages as this model must get them. Where it takes added tools by itself, they follow the message that brought
---them, in one of the role "tools".
---@param extension hippo.Extension
---@param messages hippo.Message[]
---@return hippo.Message[]
function M.rewrite(extension, messages)
  local out, copies = {}, extension.copies
  for _, message in ipairs(messages) do
    if extension.dispatcher then
      local may_change = message.tools or message.calls or message.name
      if may_change and not copies[message] then copies[message] = dispatched(extension, message) end
      out[#out + 1] = copies[message] or message
    else
      out[#out + 1] = message
      if message.tools then
        copies[message] = copies[message] or { role = "tools", text = "", tools = message.tools }
        out[#out + 1] = copies[message]
      end
    end
  end
  return out
end

---Turns a call of the fixed tool into the call that it stands for. Small models write the arguments as a string, or
---beside the name.
---@param call hippo.ToolCall
function M.unwrap(call)
  local outer = json.decode(call.arguments)
  if json.kind(outer) ~= "object" then return end
  local inner = outer.arguments
  call.name, outer.name = type(outer.name) == "string" and outer.name or "(no name was given)", nil
  call.arguments = type(inner) == "string" and inner or json.encode(inner == nil and outer or inner)
end

return M

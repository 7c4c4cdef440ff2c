-- The forms in which models write tool calls into their text, and writing such calls back into the history.
local json = require("hippodb_agent.core.json")
local text = require("hippodb_agent.core.text")

local M = {}

---@class hippo.CallWrapper
---@field open string
---@field close? string Without one, the call ends with its JSON.
---@field write fun(call: hippo.ToolCall): string What stands between the two.

local function as_json(call) return ('{"name": %s, "arguments": %s}'):format(json.encode(call.name), call.arguments) end

local function as_list(call) return "[" .. as_json(call) .. "]" end

local function as_line(call) return "\n" .. as_json(call) .. "\n" end

local function as_function(call) return call.name .. ">" .. call.arguments end

---A call's id says in which wrapper it came, so that the stored history needs nothing more. Only append to this list.
---@type hippo.CallWrapper[]
local WRAPPERS = {
  { open = "<tool_call>", close = "</tool_call>", write = as_line }, -- Hermes, Qwen, SmolLM, GLM
  { open = "<function=", close = "</function>", write = as_function }, -- Llama, Qwen Coder
  { open = "<|python_tag|>", write = as_json }, -- Llama
  { open = "[TOOL_CALLS]", write = as_list }, -- Mistral
  { open = "<|tool_call|>", write = as_list }, -- Granite
  { open = "[TOOL_REQUEST]", close = "[END_TOOL_REQUEST]", write = as_json }, -- LM Studio
}

M.WRAPPERS = WRAPPERS

---The texts that start a call, a line each, for the decoder to hold back.
M.OPENERS = ""
for _, wrapper in ipairs(WRAPPERS) do
  M.OPENERS = M.OPENERS .. wrapper.open .. "\n"
end

local T = ("t"):byte() -- spares most ids of a long history the pattern

local function wrapper_of(id) return WRAPPERS[tonumber(id:match("^text(%d)_"))] end

---@param message hippo.Message
---@return hippo.Message
local function as_text(message)
  if message.role == "tool" then
    local result = message.text:gsub("<(/?tool_response>)", "&lt;%1")
    return { role = "user", text = "<tool_response>\n" .. result .. "\n</tool_response>", notes = message.notes }
  end
  local lines = { message.text:find("%S") and text.trim(message.text) or nil }
  for _, call in ipairs(message.calls) do
    local wrapper = wrapper_of(call.id)
    lines[#lines + 1] = wrapper.open .. wrapper.write(call) .. (wrapper.close or "")
  end
  return { role = "assistant", text = table.concat(lines, "\n") }
end

---@type table<hippo.Message, hippo.Message>
local rewritten = setmetatable({}, { __mode = "k" })

---The history with such calls, and their results, as plain messages. A template that cannot read calls also drops
---them from the history, and may know no role for their results.
---@param messages hippo.Message[]
---@return hippo.Message[]? history nil if it holds no such call
function M.replay(messages)
  local history
  for i, message in ipairs(messages) do
    local id = message.id or message.calls and message.calls[1] and message.calls[1].id
    if id and id:byte() == T and wrapper_of(id) then
      history = history or table.move(messages, 1, #messages, 1, {})
      rewritten[message] = rewritten[message] or as_text(message)
      history[i] = rewritten[message]
    end
  end
  return history
end

return M

-- Cuts tool results to size for a request. The stored history keeps them whole.
local text = require("hippodb_agent.core.text")
local tokens = require("hippodb_agent.features.providers.tokens")
local transcript = require("hippodb_agent.features.providers.transcript")

local M = {}

local MIN_TOKENS = 64

---The last copy of each message, so that it is encoded once and its bytes stay the same from round to round.
local copies = setmetatable({}, { __mode = "k" })

---@param value string
---@param max_bytes integer
---@return string
function M.text(value, max_bytes)
  if #value <= max_bytes then return value end
  local kept = text.cut(value, max_bytes)
  return ("%s\n[Cut to fit the context: %d of %d bytes are shown.]"):format(kept, #kept, #value)
end

local function cut(message, max_bytes)
  local copy = copies[message]
  if not copy or copy.max_bytes ~= max_bytes then
    copy = transcript.with(message, { text = M.text(message.text, max_bytes), max_bytes = max_bytes })
    copies[message] = copy
  end
  return copy
end

---@param messages hippo.Message[]
---@param max_tokens integer Of one result.
---@return hippo.Message[]
function M.results(messages, max_tokens)
  local out, max_bytes = {}, max_tokens * tokens.BYTES
  for i, message in ipairs(messages) do
    out[i] = message.role == "tool" and #message.text > max_bytes and cut(message, max_bytes) or message
  end
  return out
end

---Halves the share of each result until the messages fit, or the results are as short as they can be.
---@param messages hippo.Message[]
---@param max_tokens integer Of one result, at first.
---@param budget integer Of all the messages.
---@return hippo.Message[]
function M.to_fit(messages, max_tokens, budget)
  local function size()
    local total = 0
    for _, message in ipairs(messages) do
      local whole = tokens.message(message)
      total = total + (message.role == "tool" and math.min(whole, max_tokens + 32) or whole) -- with the note
    end
    return total
  end
  while max_tokens > MIN_TOKENS and size() > budget do
    max_tokens = math.max(MIN_TOKENS, max_tokens // 2)
  end
  return M.results(messages, max_tokens)
end

return M

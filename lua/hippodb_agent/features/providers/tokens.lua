-- Estimates sizes in tokens, with no tokenizer. Three bytes a token is about right for JSON and for Chinese, and a
-- third too high for English prose: the safe side for a bound.
local json = require("hippodb_agent.core.json")

local M = { BYTES = 3 }

local MESSAGE_TOKENS, IMAGE_TOKENS = 6, 1600
local NONE = {}
local ROOM = { low = 1024, medium = 2048, high = 4096 }

---@param text? string
---@return integer
function M.text(text) return text and (#text + M.BYTES - 1) // M.BYTES or 0 end

---@param message hippo.Message
---@return integer
function M.message(message)
  local bytes = #(message.text or "") + #(message.context or "")
  local calls = message.calls or NONE
  for i = 1, #calls do
    bytes = bytes + #calls[i].name + #calls[i].arguments + #calls[i].id
  end
  return MESSAGE_TOKENS + bytes // M.BYTES + (message.images and #message.images * IMAGE_TOKENS or 0)
end

---@param messages hippo.Message[]
---@return integer total, integer largest
function M.messages(messages)
  local total, largest = 0, 0
  for i = 1, #messages do
    local size = M.message(messages[i])
    total = total + size
    if size > largest then largest = size end
  end
  return total, largest
end

local sizes = setmetatable({}, { __mode = "k" }) -- of tools, and of lists of them

---@param tools? hippo.Tool[]
---@return integer
function M.tools(tools)
  if not tools then return 0 end
  local total = sizes[tools]
  if total then return total end
  total = 0
  for _, tool in ipairs(tools) do
    sizes[tool] = sizes[tool] or M.text(tool.name .. (tool.description or "") .. json.encode(tool.parameters or {}))
    total = total + sizes[tool]
  end
  sizes[tools] = total
  return total
end

---@param ask hippo.Ask
---@return integer
function M.ask(ask) return M.text(ask.system) + M.tools(ask.tools) + M.messages(ask.messages) end

---The output limit of an ask: the answer's own share, plus room for reasoning, within what the model can give.
---@param model hippo.ModelInfo
---@param answer_tokens integer
---@param effort? string
---@return integer
function M.output_limit(model, answer_tokens, effort)
  local fields = model.efforts and model.efforts[effort]
  local room = fields and ROOM[effort] or model.thinks and ROOM.high or 0
  return math.min(answer_tokens + room, model.max_output or math.maxinteger, model.context // 2)
end

return M

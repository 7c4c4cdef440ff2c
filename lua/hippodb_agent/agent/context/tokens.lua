---Estimates sizes in tokens, with no tokenizer. Three bytes a token is about right for JSON and for Chinese, and a
---third too high for English prose: the safe side for a bound.
local json = require("hippodb_agent.core.json")

local M = { BYTES = 3 }

local MESSAGE_TOKENS, IMAGE_TOKENS = 6, 1600
---A PDF's pages are guessed from its size. A scan is large for its pages, so the guess is capped.
local PDF_PAGE_BYTES, MOST_PAGES = 60000, 10
local NONE = {}

---@param text? string
---@return integer
function M.text(text) return text and (#text + M.BYTES - 1) // M.BYTES or 0 end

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

---@param message hippo.Message
---@return integer
function M.message(message)
  local bytes = #(message.text or "") + #(message.context or "") + #(message.notes or "")
  for _, call in ipairs(message.calls or NONE) do
    bytes = bytes + #call.name + #call.arguments + #call.id
  end
  for _, part in ipairs(message.native and message.native.parts or NONE) do
    if part.kind == "thinking" or part.kind == "opaque" then bytes = bytes + #part.text end
  end
  for _, file in ipairs(message.media or NONE) do
    local pages = file.media_type == "application/pdf" and math.min(#file.data // PDF_PAGE_BYTES, MOST_PAGES) or 0
    bytes = bytes + (pages + 1) * IMAGE_TOKENS * M.BYTES
  end
  return MESSAGE_TOKENS + bytes // M.BYTES + #(message.images or NONE) * IMAGE_TOKENS + M.tools(message.tools)
end

---@param ask hippo.Ask
---@return integer
function M.ask(ask)
  local total = M.text(ask.system) + M.tools(ask.tools)
  for _, message in ipairs(ask.messages) do
    total = total + M.message(message)
  end
  return total
end

return M

---@meta hippodb_agent.core.yaml

---@class hippo.YamlParser
local Parser = {}

---The next event. "end" closes a mapping, a sequence or the whole text; documents follow each other unmarked.
---@return "scalar"|"alias"|"sequence"|"mapping"|"end"|"error" event
---@return integer line
---@return string? anchor for "error", the message
---@return string? text of a scalar
---@return boolean? plain whether the scalar has no quotes and is not a block
---@return string? tag
function Parser:next() end

local M = {}

---@param text string UTF-8, or UTF-16 with a byte order mark
---@return hippo.YamlParser parser to be closed
function M.parser(text) end

return M

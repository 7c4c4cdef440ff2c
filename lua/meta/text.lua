---@meta hippodb_agent.core.text

local text = {}

---Puts U+FFFD in place of each byte that is not UTF-8.
---@param value string
---@return string
function text.repair(value) end

---The longest start of at most `max_bytes` that ends between characters.
---@param value string
---@param max_bytes integer
---@return string
function text.cut(value, max_bytes) end

---Drops ASCII white space from both ends.
---@param value string
---@return string
function text.trim(value) end

---Puts one space in the place of each run of ASCII control characters.
---@param value string
---@return string
function text.one_line(value) end

---Folds case, and takes accents and other marks off letters. Text that is not UTF-8 comes back unchanged.
---@param value string
---@return string
function text.fold(value) end

---Joins some thousands of strings at most. It copies them once, where `table.concat` does so twice or more.
---For megabytes it waits, if it can, while a thread prepares the memory.
---@param pieces string[]
---@return string
function text.join(pieces) end

---`string.sub` for positions within the string. For megabytes it waits as `join` does.
---@param whole string
---@param first integer
---@param last integer
---@return string
function text.part(whole, first, last) end

return text

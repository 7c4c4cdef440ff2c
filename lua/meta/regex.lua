---@meta hippodb_agent.core.regex

---A compiled PCRE2 pattern. A search fails, with a message, after a million steps at one position, 32 MB or a second.
---@class hippo.Regex
local Regex = {}

---@param text string
---@return boolean? found nil if the search failed
---@return string? problem
function Regex:test(text) end

---As string.find: byte positions, then the captures (false for a group that took no part).
---With no match it returns nil; if the search failed, nil and a message.
---@param text string
---@param init integer?
---@return integer? first
---@return integer|string|nil last
---@return string|false ...
function Regex:find(text, init) end

local M = {}

---Flags: `i`, `m`, `s` and `x` as in Perl; `u` makes \w, \d and \b know Unicode; `e` follows ECMA-262; `b` matches
---bytes. Without `b`, pattern and text must be UTF-8.
---@param pattern string
---@param flags string?
---@return hippo.Regex? regex
---@return string? problem
function M.compile(pattern, flags) end

return M

---Writes the letters of Latin-1 in ASCII, for names.

---From U+00C0 on.
local PLAIN = "AAAAAAACEEEEIIIIDNOOOOO OUUUUYTsaaaaaaaceeeeiiiidnooooo ouuuuyty"

---@param second string the last byte of such a letter in UTF-8
---@return string
local function plain(second) return second == "\159" and "ss" or PLAIN:sub(second:byte() - 127, second:byte() - 127) end

---@param text string
---@return string
return function(text) return (text:gsub("\195([\128-\191])", plain)) end

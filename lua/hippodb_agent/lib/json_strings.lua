---Edits the strings of JSON in a text, and leaves every other byte as it is.
local M = {}

---Calls `change` for each string, with its quotes, which is replaced if that gives anything.
---@param text string
---@param change fun(token: string): string?
---@return string
function M.each(text, change)
  local pieces, copied, first = {}, 0, text:find('"', 1, true)
  while first do
    local last = first ---@type integer?
    repeat
      last = text:find('["\\\n]', last + (text:byte(last) == 92 and 2 or 1))
    until not last or text:byte(last) ~= 92
    if not last then break end
    local changed = text:byte(last) == 34 and change(text:sub(first, last))
    if changed then
      pieces[#pieces + 1], copied = text:sub(copied + 1, first - 1) .. changed, last
    end
    first = text:find('"', last + 1, true)
  end
  return table.concat(pieces) .. text:sub(copied + 1)
end

return M

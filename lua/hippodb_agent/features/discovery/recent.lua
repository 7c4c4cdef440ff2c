---The tools that a conversation has been offered or has called lately, kept in one of its slots.
local M = {}

local SLOT, GRACE_TURNS, MAX_ENTRIES = "tools", 3, 64

---@alias hippo.RecentTool { name: string, found: integer?, called: integer? } with the ids of turns

---Those still within their grace: the called before the merely found, and the latest first.
---@param turn hippo.Turn
---@return hippo.RecentTool[]
function M.list(turn)
  local entries = {}
  for _, entry in ipairs(turn.conversation:get(SLOT) or {}) do
    if turn.id - (entry.called or entry.found) <= GRACE_TURNS then entries[#entries + 1] = entry end
  end
  return entries
end

---@param turn hippo.Turn
---@param field "found"|"called"
---@param names string[] best first
function M.note(turn, field, names)
  if #names == 0 then return end
  local earlier, entries, places = M.list(turn), {}, {}
  for _, name in ipairs(names) do
    if not places[name] then
      entries[#entries + 1] = { name = name, [field] = turn.id }
      places[name] = #entries
    end
  end
  for _, entry in ipairs(earlier) do
    local again = entries[places[entry.name]]
    if again then
      again.called = again.called or entry.called
    else
      entries[#entries + 1] = entry
      places[entry.name] = #entries
    end
  end
  table.sort(entries, function(a, b)
    if a.called ~= b.called then return (a.called or 0) > (b.called or 0) end
    return places[a.name] < places[b.name]
  end)
  turn.conversation:set(SLOT, table.move(entries, 1, math.min(#entries, MAX_ENTRIES), 1, {}))
end

return M

---With MAX_TOTAL_TOOLS or MAX_CARRIED_TOOLS set, the tool list is made anew for each message, as the Python SDK does:
---the fixed tools, the picked, and some that the conversation was offered or has called lately, which one of its slots
---keeps.
local json = require("hippodb_agent.core.json")

local M = {}

local SLOT, GRACE_TURNS, MAX_ENTRIES = "tools", 3, 64
local TOTAL_TOOLS, CARRIED_TOOLS = 35, 5

---@alias hippo.RecentTool { name: string, found: integer?, called: integer? } with the ids of turns

---The tools that were called or found in the last GRACE_TURNS turns: called ones first, and then the latest first.
---@param turn hippo.Turn
---@return hippo.RecentTool[]
local function list(turn)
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
  local earlier, entries, places = list(turn), {}, {}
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

---@param turn hippo.Turn
---@return integer count of the tools that MAX_TOTAL_TOOLS still lets in
function M.room(turn) return (turn.settings.max_total_tools or TOTAL_TOOLS) - #turn.tools end

---Adds the picked and the carried tools to the turn's list, together in order of name.
---@param turn hippo.Turn
---@param scope hippo.ToolScope
---@param picked hippo.Tool[]
function M.relist(turn, scope, picked)
  local extra, names = {}, {}
  for i, tool in ipairs(picked) do
    extra[tool.name], names[i] = tool, tool.name
  end
  local room = math.min(turn.settings.max_carried_tools or CARRIED_TOOLS, M.room(turn) - #picked)
  if room < 0 then turn.runtime:warn("the always-on and discovered tools alone are more than MAX_TOTAL_TOOLS") end
  for _, entry in ipairs(list(turn)) do
    local tool = turn.runtime.tools[entry.name]
    if room > 0 and tool and not extra[tool.name] and not scope.is_fixed[tool.name] and turn:in_scope(tool) then
      extra[tool.name], room = tool, room - 1
    end
  end
  M.note(turn, "found", names)
  for _, name in ipairs(json.keys(extra)) do
    turn:offer(extra[name])
  end
end

---@param turn hippo.Turn
---@param scope hippo.ToolScope
function M.note_calls(turn, scope)
  local names = {}
  for _, call in ipairs(turn.calls) do
    if turn.runtime.tools[call.name] and not scope.is_fixed[call.name] then names[#names + 1] = call.name end
  end
  M.note(turn, "called", names)
end

return M

---What a caller is shown. An end user sees what was said and which tools ran, but not what the tools returned, what was
---recalled, or the real arguments that an approver sees.
local json = require("hippodb_agent.core.json")
local tables = require("hippodb_agent.lib.tables")

local M = {}

---@param list table[]?
---@param fields string[]
---@return table[]
local function pick(list, fields)
  local picked = json.array()
  for i, item in ipairs(list or {}) do
    picked[i] = {}
    for _, name in ipairs(fields) do
      picked[i][name] = item[name]
    end
  end
  return picked
end

---@param approvals hippo.Approval[]
---@param caller hippo.Caller
---@return table[]
function M.approvals(approvals, caller)
  if caller.operator then return approvals end
  return pick(approvals, { "id", "tool", "call_id", "conversation", "turn_id", "created_at", "expires_at" })
end

---@param event hippo.Event
---@param caller hippo.Caller
---@return hippo.Event view the event itself, unless something is left out
function M.event(event, caller)
  if caller.trusted or event.type ~= "tool_result" then return event end
  local view = tables.with(event)
  view.error = nil
  return view
end

---@param result hippo.TurnResult
---@param caller hippo.Caller
---@return table
function M.result(result, caller)
  local view = tables.with(result, { approvals = M.approvals(result.approvals, caller) })
  if not caller.trusted then view.calls = pick(result.calls, { "id", "name", "is_error", "outcome" }) end
  return view
end

---@param messages hippo.Message[]
---@param caller hippo.Caller
---@return table[]
function M.history(messages, caller)
  if caller.trusted then return messages end
  local views = pick(messages, { "role", "turn", "cut_short", "id", "name", "is_error", "outcome" })
  for i, message in ipairs(messages) do
    views[i].text = message.role ~= "tool" and message.text or nil
    views[i].calls = message.calls and pick(message.calls, { "id", "name" })
  end
  return views
end

---@param source hippo.Source
---@return string place such as "leave.pdf, page 3"
function M.place(source)
  local spot = source.page and ", page " .. source.page or source.line and ", line " .. source.line or ""
  return source.source .. spot
end

---@param result hippo.TurnResult
---@return string? line that names the passages on which the reply rests
function M.citations(result)
  local places = tables.map(result.sources or {}, function(source) return source.cited and M.place(source) or nil end)
  return places[1] and "Sources: " .. table.concat(places, "; ")
end

---What a client that has only text to show must be told in words: what may have happened, why a turn ended early, and
---the sources.
---@param result hippo.TurnResult
---@return string? note
function M.note(result)
  local notes = tables.map(
    result.calls,
    function(call)
      return call.outcome and ("[The outcome of %s is unknown: it may have taken effect.]"):format(call.name)
    end
  )
  if result.status == "waiting" then
    local tools = tables.map(result.approvals, function(approval) return approval.tool end)
    table.insert(notes, ("[Not done yet: %s waits for a person's approval.]"):format(table.concat(tools, ", ")))
  elseif result.status ~= "completed" and result.status ~= "max_rounds" then
    table.insert(notes, ("[The reply was cut short: %s.]"):format((result.status:gsub("_", " "))))
  end
  notes[#notes + 1] = M.citations(result)
  return notes[1] and table.concat(notes, "\n")
end

---The reply with its note.
---@param result hippo.TurnResult
---@return string
function M.text(result)
  local note = M.note(result)
  return note and result.text ~= "" and result.text .. "\n\n" .. note or note or result.text
end

return M

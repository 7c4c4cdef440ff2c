---What a caller is shown. An end user sees what was said and which tools ran, but not what the tools returned, what was
---recalled, or the real arguments that an approver sees.
local json = require("hippodb_agent.core.json")
local tables = require("hippodb_agent.lib.tables")

local M = {}

local APPROVAL_FIELDS =
  { "id", "kind", "tool", "agent", "call_id", "conversation", "turn_id", "created_at", "expires_at" }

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

---The fields `waiting`, `approvals` and `questions`. All but approvals are addressed to the user.
---@param waits hippo.Wait[]
---@param caller hippo.Caller
---@return table<string, table[]>
function M.waiting(waits, caller)
  local view = { waiting = json.array(), approvals = json.array(), questions = json.array() }
  for i, wait in ipairs(waits) do
    local is_withheld = wait.kind == "approval" and not caller.operator
    view.waiting[i] = is_withheld and pick({ wait }, APPROVAL_FIELDS)[1] or wait
    table.insert(view[wait.kind .. "s"] or {}, view.waiting[i])
  end
  return view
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
  local view = tables.with(result, result.waiting and M.waiting(result.waiting, caller))
  if result.decided and not caller.trusted then
    view.decided = pick({ result.decided }, { "id", "kind", "status" })[1]
  end
  if not caller.trusted then view.calls = pick(result.calls, { "id", "name", "is_error", "outcome" }) end
  return view
end

---@param messages hippo.Message[]
---@param caller hippo.Caller
---@return table[]
function M.history(messages, caller)
  if caller.trusted then return messages end
  local views = pick(messages, { "role", "turn", "cause", "cut_short", "id", "name", "is_error", "outcome" })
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

---A question in words, with the answers that it takes.
---@param wait hippo.Wait?
---@return string?
function M.prompt(wait)
  if wait and wait.url then return ("%s Open %s"):format(wait.text, wait.url) end
  local schema = wait and wait.schema or {}
  local names = json.keys(schema.properties or {})
  schema = names[1] and not names[2] and schema.properties[names[1]] or schema
  local choices = schema.enum and tables.map(schema.enum, tostring) or schema.type == "boolean" and { "yes", "no" }
  local hint = choices and table.concat(choices, " / ")
    or names[2] and "a JSON object with " .. table.concat(names, ", ")
  return wait and wait.text .. (hint and (" (%s)"):format(hint) or "")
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
    notes[#notes + 1] = tools[1]
      and ("[Not done yet: %s waits for a person's approval.]"):format(table.concat(tools, ", "))
    notes[#notes + 1] = M.prompt(tables.only(result.waiting or {}, function(wait) return wait.text end)[1])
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

---Soft rules. They ride with the message when their tools are on offer, so a call is held back only for a rule that
---the model has not been shown. They come again with the tool's result, which is what many of them depend on.
local fingerprint = require("hippodb_agent.core.crypto").fingerprint
local json = require("hippodb_agent.core.json")
local records = require("hippodb_agent.features.rules.records")
local tables = require("hippodb_agent.lib.tables")

local M = {}

local SHOWN_BYTES = 8192
local HEADING = "Rules to follow. A user's own never override the others.\n"
---Without "in the words of your reply", a small model calls further tools to carry a rule out.
local REMINDER = "[Check this result against these rules, and follow those that apply in the words of your reply:\n%s]"

---A rule whose text changes has not been seen.
---@param record hippo.RuleRecord
---@return string
local function identity(record) return tostring(fingerprint(record.label .. "\n" .. record.description)) end

---Active soft rules: the shared ones, then the user's.
---@param rules hippo.Rules
---@param turn hippo.Turn
---@return hippo.RuleRecord[]
local function applicable(rules, turn)
  local own = tables.only(rules:own(turn), function(record) return records.state(record) == "active" end)
  return own[1] and table.move(own, 1, #own, #rules.book.soft + 1, tables.with(rules.book.soft)) or rules.book.soft
end

---@param record hippo.RuleRecord
---@param names table<string, any> of tools, in lower case
---@return boolean
local function concerns(record, names)
  for _, tag in ipairs(record.tags) do
    if names[tag:lower()] then return true end
  end
  return false
end

---@param record hippo.RuleRecord
---@return string
local function line_of(record)
  local tools = record.tags[1] and " (" .. table.concat(record.tags, ", ") .. ")" or ""
  local owner = record.origin == "user" and ", set by this user" or ""
  return (("- %s%s%s: %s"):format(record.label, tools, owner, record.description):gsub("%s*\n%s*", " "))
end

---Adds the rules for the tools on offer, and those for no tool in particular, as far as there is room.
---@param rules hippo.Rules
---@param turn hippo.Turn
function M.show(rules, turn)
  local all = applicable(rules, turn)
  if not all[1] then return end
  local offered = tables.by_key(require("hippodb_agent.core.json").keys(turn:offered()), string.lower)
  local lines, bytes, shown = {}, 0, {}
  for _, record in ipairs(all) do
    if not record.tags[1] or concerns(record, offered) then
      local line = line_of(record)
      if bytes + #line <= SHOWN_BYTES then
        lines[#lines + 1], bytes, shown[identity(record)] = line, bytes + #line, 0
      end
    end
  end
  turn:state(M).shown = shown
  if lines[1] then turn:add_context(HEADING .. table.concat(lines, "\n")) end
end

---The turn's `shown` has the round in which each rule was shown.
---@param rules hippo.Rules
---@param call hippo.Call
function M.hold_back(rules, call)
  local turn, state, unseen = call.turn, call.turn:state(M), json.array()
  local all = applicable(rules, turn)
  if not all[1] then return end
  state.shown = state.shown or turn.kind == "resume" and turn.conversation:get("rules_shown") or {}
  for _, record in ipairs(all) do
    local key = identity(record)
    local round = state.shown[key] or turn.round
    if round == turn.round and concerns(record, { [call.name:lower()] = true }) then
      state.shown[key] = round -- it holds back the other calls of this round too
      unseen[#unseen + 1] = { label = record.label, description = record.description, tags = record.tags }
    end
  end
  if not unseen[1] then return end
  local instruction = "Nothing was run. Weigh these rules, then call the tool again if they allow it."
  if call.source == "code" then return call:fail("rule_advice", instruction .. " " .. json.encode(unseen)) end
  call:answer({ _recall = true, tool = call.name, rules = unseen, instruction = instruction })
end

---Repeats a tool's rules after its result, each once in a turn.
---@param rules hippo.Rules
---@param call hippo.Call
function M.remind(rules, call)
  local state, lines, bytes = call.turn:state(M), {}, 0
  state.repeated = state.repeated or {}
  for _, record in ipairs(applicable(rules, call.turn)) do
    local line = concerns(record, { [call.name:lower()] = true }) and line_of(record)
    if line and not state.repeated[line] and bytes + #line <= SHOWN_BYTES then
      lines[#lines + 1], bytes, state.repeated[line] = line, bytes + #line, true
    end
  end
  if lines[1] then call.turn:note(REMINDER:format(table.concat(lines, "\n"))) end
end

---A turn that waits keeps in a slot which rules it has shown.
---@param turn hippo.Turn
function M.finish(turn)
  local shown = turn:state(M).shown
  if shown then turn.conversation:set("rules_shown", turn.status == "waiting" and shown or nil) end
end

return M

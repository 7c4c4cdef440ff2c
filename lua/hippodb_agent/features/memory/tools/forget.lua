---memory_forget.
local Erasure = require("hippodb_agent.agent.erasure")
local errors = require("hippodb_agent.lib.errors")
local exchanges = require("hippodb_agent.features.memory.exchanges")
local findings = require("hippodb_agent.features.memory.findings")
local json = require("hippodb_agent.core.json")
local memory_feature = require("hippodb_agent.features.memory.feature")
local phrases = require("hippodb_agent.core.phrases")
local requests = require("hippodb_agent.agent.erasure.requests")
local tables = require("hippodb_agent.lib.tables")

local M = {}

---@param format string
---@return nil, hippo.Error
local function refuse(code, format, ...) return nil, errors.new(code, "Nothing was erased: " .. format:format(...)) end

---@param history table[] all of a concept's facts
---@param attribute? string
---@param value? string
---@return boolean
local function has_fact(history, attribute, value)
  local function fits(wanted, held) return not wanted or phrases.fold(wanted) == phrases.fold(held) end
  for _, fact in ipairs(history) do
    if fits(attribute, fact.attribute) and fits(value, fact.value) then return true end
  end
  return false
end

---@param turn hippo.Turn
---@param what table as for the request "erase"
---@return table? result, hippo.Error? err
local function erase(turn, what)
  what.user = turn.user
  local erasure = requests.erasure_of(turn.runtime, what)
  erasure.turn, erasure.asker = turn, turn.origin
  local reply, err = Erasure.run(erasure)
  if not reply then return nil, err end
  local counts = reply.erased
  local erased = { concepts = counts.concepts, facts = counts.facts, turns = counts.turns }
  return { erased = erased, _note = "It is gone. Do not repeat it." }
end

---@param args { label: string, attribute: string?, value: string? }
---@param turn hippo.Turn
---@return table? result, hippo.Error? err
function M.forget(args, turn)
  local memory = memory_feature.of(turn.runtime)
  local client = memory:of(turn.user, turn)
  if args.label:lower() == "user" then args.label = exchanges.user_label(turn) end
  local attribute = (args.attribute or ""):find("%S") and args.attribute or nil -- small models fill in every field
  local value = (args.value or ""):find("%S") and args.value or nil
  local concept, err = client:call("inspect", { label = args.label })
  if err and err.code ~= "not_found" then return nil, err end
  if concept and (findings.is_hidden(concept) or findings.type_of(concept) == "RULE") then
    return refuse("forbidden", "%q is one of your rules or settings.", args.label)
  elseif concept and not memory.is_private and not findings.is_only_by(concept, exchanges.author(turn.user)) then
    return refuse("forbidden", "others have a part in %q, so only an operator can erase it.", args.label)
  end
  local history = concept and assert(client:call("fact_history", { label = args.label })).history or {}
  if concept and (not (attribute or value) or has_fact(history, attribute, value)) then
    return erase(turn, { concept = args.label, attribute = attribute, value = value })
  end
  -- What was said and never saved as a fact is still in the logged exchanges.
  if value and memory.is_private and requests.is_distinct(value) then return erase(turn, { text = value }) end
  local names = table.concat(json.keys(tables.by_key(history, function(fact) return fact.attribute end)), ", ")
  local known = concept and ("%q has no such fact. Its attributes are: %s."):format(args.label, names)
    or ('nothing is saved under %q. A fact about the user has the label "user".'):format(args.label)
  local hint = memory.is_private and " If the user only said it, give their exact sentence as value." or ""
  return refuse("not_found", "%s%s", known, hint)
end

return M

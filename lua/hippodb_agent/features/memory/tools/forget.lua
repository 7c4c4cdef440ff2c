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

---@param name string
---@return string
local function plain(name) return phrases.fold((name:gsub("_", " "))) end

---@param history table[] all of a concept's facts
---@param attribute? string in which "_" and a space are the same
---@param value? string
---@return table? fact
local function find_fact(history, attribute, value)
  local nearly
  for _, fact in ipairs(history) do
    local has_attribute = not attribute or plain(attribute) == plain(fact.attribute)
    local has_value = not value or phrases.fold(value) == phrases.fold(fact.value)
    if has_attribute and has_value then return fact end
    -- With the value given, "favourite colour" means the fact that was saved as "colour".
    if attribute and value and has_value then
      local asked, saved = (" %s "):format(plain(attribute)), (" %s "):format(plain(fact.attribute))
      nearly = nearly or (asked:find(saved, 1, true) or saved:find(asked, 1, true)) and fact
    end
  end
  return nearly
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
  local found = find_fact(history, attribute, value)
  if concept and (found or not (attribute or value)) then
    return erase(turn, { concept = args.label, attribute = attribute and assert(found).attribute, value = value })
  end
  -- Models often give the name of a fact about the user as the label.
  local own = not concept and client:call("fact_history", { label = exchanges.user_label(turn) })
  if own and find_fact(own.history, args.label, value) and (not attribute or plain(attribute) == plain(args.label)) then
    return M.forget({ label = "user", attribute = args.label, value = value }, turn)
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

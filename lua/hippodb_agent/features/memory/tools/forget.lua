---memory_forget.
local Erasure = require("hippodb_agent.agent.erasure")
local errors = require("hippodb_agent.lib.errors")
local exchanges = require("hippodb_agent.features.memory.exchanges")
local findings = require("hippodb_agent.features.memory.findings")
local json = require("hippodb_agent.core.json")
local memory_feature = require("hippodb_agent.features.memory.feature")
local phrases = require("hippodb_agent.core.phrases")
local requests = require("hippodb_agent.agent.erasure.requests")

local M = {}

---@param format string
---@return nil, hippo.Error
local function refuse(code, format, ...) return nil, errors.new(code, "Nothing was erased: " .. format:format(...)) end

---@param concept table
---@param author string
---@return boolean
local function is_only_by(concept, author)
  local properties = findings.table_of(concept.properties)
  for name in pairs(properties) do
    if name:find("^_by:") and name ~= "_by:" .. author then return false end
  end
  return properties["_by:" .. author] == "made"
end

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

---@param args { label: string, attribute: string?, value: any }
---@param turn hippo.Turn
---@return table? result, hippo.Error? err
function M.forget(args, turn)
  local memory = memory_feature.of(turn.runtime)
  local client = memory:of(turn.user, turn)
  local attribute = (args.attribute or ""):find("%S") and args.attribute or nil -- small models fill in every field
  local value = args.value ~= nil and tostring(args.value):find("%S") and tostring(args.value) or nil
  local concept, err = client:call("inspect", { label = args.label })
  if err and err.code ~= "not_found" then return nil, err end
  if not concept then
    return refuse("not_found", 'nothing is saved under %q. A fact about the user has the label "user".', args.label)
  elseif findings.is_hidden(concept) or findings.type_of(concept) == "RULE" then
    return refuse("forbidden", "%q is one of your rules or settings.", args.label)
  elseif not memory.is_private and not is_only_by(concept, exchanges.author(turn.user)) then
    return refuse("forbidden", "others have a part in %q, so only an operator can erase it.", args.label)
  end
  local history = assert(client:call("fact_history", { label = args.label })).history
  if (attribute or value) and not has_fact(history, attribute, value) then
    local known = {}
    for _, fact in ipairs(history) do
      known[fact.attribute] = true
    end
    local names = table.concat(json.keys(known), ", ")
    return refuse(
      "not_found",
      "%q has no such fact. Its attributes are: %s. Leave out the value if unsure.",
      args.label,
      names
    )
  end
  local erasure =
    requests.erasure_of(turn.runtime, { user = turn.user, concept = args.label, attribute = attribute, value = value })
  erasure.turn, erasure.asker = turn, turn.origin
  local reply, failure = Erasure.run(erasure)
  if not reply then return nil, failure end
  return {
    erased = { concepts = reply.erased.concepts, facts = reply.erased.facts },
    _note = "It is gone. Do not repeat it.",
  }
end

return M

---memory_remember.
local dates = require("hippodb_agent.features.memory.dates")
local errors = require("hippodb_agent.lib.errors")
local exchanges = require("hippodb_agent.features.memory.exchanges")
local findings = require("hippodb_agent.features.memory.findings")
local json = require("hippodb_agent.core.json")
local memory_feature = require("hippodb_agent.features.memory.feature")
local presentation = require("hippodb_agent.features.memory.presentation")
local reserved = require("hippodb_agent.features.memory.tools.reserved")
local tables = require("hippodb_agent.lib.tables")
local time = require("hippodb_agent.lib.time")

local M = {}

local DEFAULT_CLUSTER_WEIGHT = 0.7
local DUPLICATE_SCORE = 0.95
local FIELDS =
  tables.by_key({ "label", "type", "description", "tags", "aliases", "properties", "facts", "timeline", "clusters" })

---A day such as "yesterday" counts from when the user spoke, on the user's own clock.
---@param events table[]
---@param turn hippo.Turn
---@return table[]? events, hippo.Error? err
local function dated(events, turn)
  local said_at, list = math.floor(exchanges.said_at(turn)), {}
  local wall_clock = said_at + assert(time.zone(turn.timezone)):offset(said_at)
  for index, event in ipairs(events) do
    local date, problem = dates.read(event.date, wall_clock)
    if not date then return nil, errors.new("invalid", ("Nothing was stored: %q %s."):format(event.date, problem)) end
    list[index] = { date = date, event = event.event, detail = event.detail }
  end
  return list
end

---A user often knows only the year or the month in which a fact began.
---@param when any
---@return any
local function start_of(when)
  local text = (math.type(when) == "integer" or type(when) == "string") and tostring(when) or ""
  return text:find("^%d%d%d%d$") and text .. "-01-01" or text:find("^%d%d%d%d%-%d%d$") and text .. "-01" or when
end

---Copies only the declared fields, so that the store's other options stay out of a model's reach.
---@param args table
---@param turn hippo.Turn
---@return table? concept, hippo.Error? err
local function concept_of(args, turn)
  local concept = { facts = {}, clusters = {} }
  if type(args.cluster) == "string" then
    args.clusters = args.clusters or { { id = args.cluster, context = args.context } }
    args.cluster, args.context = nil, nil
  end
  for name, value in pairs(args) do
    if not FIELDS[name] then
      return nil, errors.new("invalid", ("Nothing was stored: there is no parameter %q. Put it in facts."):format(name))
    end
    concept[name] = concept[name] or value
  end
  local given = {}
  for _, fact in ipairs(args.facts or {}) do
    given[fact.attribute:lower()] = (given[fact.attribute:lower()] or 0) + 1
  end
  for index, fact in ipairs(args.facts or {}) do
    -- Two values in one call are both meant.
    local multi = fact.multi or given[fact.attribute:lower()] > 1 or nil
    local value = type(fact.value) == "string" and fact.value or json.encode(fact.value)
    concept.facts[index] = { attribute = fact.attribute, value = value, multi = multi, time = start_of(fact.time) }
  end
  for index, cluster in ipairs(args.clusters or {}) do
    concept.clusters[index] =
      { id = cluster.id, weight = cluster.weight or DEFAULT_CLUSTER_WEIGHT, context = cluster.context }
  end
  concept.facts, concept.clusters = concept.facts[1] and concept.facts, concept.clusters[1] and concept.clusters
  if not args.timeline then return concept end
  local err
  concept.timeline, err = dated(args.timeline, turn)
  return concept.timeline and concept, err
end

---@param reply table
---@param turn hippo.Turn
---@param concept table as it was before
---@return table
local function result_of(reply, turn, concept)
  local similar = findings.table_of(reply.recent_similar)
  local is_duplicate = similar[1] and similar[1].score >= DUPLICATE_SCORE
  local needs_answer = reply.identity_status == "NEEDS_USER_CONFIRMATION"
  local superseded = json.array()
  for index, change in ipairs(findings.table_of(reply.supersessions)) do
    local attribute, is_private = change.attribute, memory_feature.of(turn.runtime).is_private
    local old = attribute
      and presentation.mask_values(turn, concept, { [attribute] = change.oldValue }, is_private)[attribute]
    superseded[index] = attribute and { attribute = attribute, old_value = old } or change
  end
  return {
    stored = reply.concept,
    facts_set = reply.factsSet or 0,
    facts_superseded = reply.factsSuperseded or 0,
    timeline_events = reply.timelineEventsAdded or 0,
    supersessions = superseded,
    identity_status = reply.identity_status,
    recent_similar = similar[1] and similar,
    _note = needs_answer and "This may be the same as another concept; see memory_list_conflicts." or nil,
    _duplicate_warning = is_duplicate and ("This looks like %q, which was stored just before."):format(
      similar[1].label
    ) or nil,
  }
end

---Checks that a model may write the concept, and marks it as this user's.
---@param turn hippo.Turn
---@param concept table changed
---@return table? concept
---@return any old_or_err the concept as it is stored, which is empty if it is new
function M.admit(turn, concept)
  local memory = memory_feature.of(turn.runtime)
  local client = memory:of(turn.user, turn)
  if not memory.is_private and concept.label:lower() == "user" then concept.label = exchanges.user_label(turn) end
  local allowed, refusal = reserved.check_concept(concept)
  if not allowed then return nil, refusal end
  local old, taken = reserved.check_label(memory, client, concept.label)
  if not old then return nil, taken end

  -- The gateway lets only the user's own addresses and numbers into these arguments, so recall may hand them back.
  if not old.label then concept.properties = tables.with(concept.properties or {}, { _source = "user" }) end
  if not memory.is_private then
    -- So that erasing a user can tell their concepts from those that others have a part in.
    local mark = "_by:" .. exchanges.author(turn.user)
    concept.properties = concept.properties or {}
    concept.properties[mark] = findings.table_of(old.properties)[mark] or old.label and "added" or "made"
  end
  return concept, old
end

---@param args table
---@param turn hippo.Turn
---@return table? result, hippo.Error? err
function M.remember(args, turn)
  local concept, old = concept_of(args, turn)
  if concept then
    concept, old = M.admit(turn, concept)
  end
  if not concept then return nil, old end
  local client = memory_feature.of(turn.runtime):of(turn.user, turn)
  local reply, err = client:call("ingest", { concepts = { concept } })
  if not reply then return nil, err end
  -- The protocol calls every new concept PENDING, though our store has settled it by now.
  local stored = reply.identity_status == "PENDING" and client:call("inspect", { label = reply.concept })
  reply.identity_status = stored and findings.table_of(stored.properties)._identity_status or reply.identity_status
  return result_of(reply, turn, old --[[@as table]])
end

return M

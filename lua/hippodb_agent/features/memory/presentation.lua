---Writes findings as text for a model, in the agent's format and within a budget.
local gateway_feature = require("hippodb_agent.features.gateway.feature")
local json = require("hippodb_agent.core.json")
local lazy = require("hippodb_agent.lib.lazy")
local memory_feature = require("hippodb_agent.features.memory.feature")
local seed_feature = require("hippodb_agent.features.memory.seed.feature")

local formatter = lazy("hippodb_agent.features.memory.formatter", "transient")

local M = {}

local BYTES_PER_TOKEN = 4
local MIN_ENTRY_BYTES = 120
local CONCEPT_OVERHEAD_BYTES = 16
local DAY_BYTES = 11
local EXCERPTED = 3

---What a formatter is given. Its texts are masked, and each is one line.
---@class hippo.Recalled
---@field query? string absent in automatic recall
---@field entries hippo.RecalledEntry[] strongest first
---@field notes string[] caveats and warnings; a custom formatter gets none, as they are added after its text

---The entry that each line of a text is about, by the number of the line.
---@alias hippo.LineOwners table<integer, hippo.RecalledEntry>

---Masks a table by its field names as well as its values, so that a fact named "password" is caught.
---@param turn hippo.Turn
---@param values table
---@return table
function M.mask_fields(turn, values)
  local gateway = turn.gateway --[[@as hippo.OpenGateway?]]
  if not gateway or not next(values) then return values end
  local encoded = json.encode(values)
  local masked = gateway.apply(gateway_feature.of(turn.runtime):masker(), gateway.mask(encoded))
  return masked == encoded and values or json.decode(masked)
end

---Whether a concept holds only what a user told the model, which memory_remember notes.
---@param concept table
---@return boolean
function M.is_told(concept) return type(concept.properties) == "table" and concept.properties._source == "user" end

---Masks a concept's facts or properties. Field policies are for a back end's records: what a user told the model, or
---the author wrote in the seed, was meant to be read, and is masked by value alone.
---@param turn hippo.Turn
---@param concept table
---@param values table
---@param is_own? boolean it is from the user's private fabric
---@return table
function M.mask_values(turn, concept, values, is_own)
  if not turn.gateway or not next(values) then return values end
  local seed, is_told = seed_feature.of(turn.runtime), M.is_told(concept)
  if not is_told and (is_own or not (seed and seed.labels[concept.label])) then return M.mask_fields(turn, values) end
  local encoded = json.encode(values)
  local masked = turn:mask(encoded, is_told and is_own)
  return masked == encoded and values or json.decode(masked)
end

---@class hippo.Presentation
---@field query string what relevance is judged by
---@field title? string the query to show
---@field max_tokens integer notes come on top of it
---@field notes? string[]
---@field is_known? fun(entry: hippo.RecalledEntry): boolean for a concept that need not be shown

---@class hippo.Chosen
---@field finding hippo.Finding
---@field entry hippo.RecalledEntry

---Takes the findings that fit, strongest first. A message that is too long makes way for shorter ones after it.
---@param maker hippo.EntryMaker
---@param found hippo.Finding[]
---@param options hippo.Presentation
---@return hippo.Chosen[] chosen, boolean truncated
local function choose(maker, found, options)
  local room = options.max_tokens * BYTES_PER_TOKEN
  local share = found[2] and room // 2 or room -- no entry may crowd out all the others
  local chosen, days, truncated = {}, {}, false
  for _, finding in ipairs(found) do
    local said, is_first = finding.item.text, not chosen[1]
    -- Only the first few messages are worth an excerpt; a later one comes whole or not at all.
    local comes_whole = said and not finding.max_bytes and (#chosen >= EXCERPTED or #said < MIN_ENTRY_BYTES)
    local most = math.min(finding.max_bytes or share, room)
    local needed = comes_whole and #said + CONCEPT_OVERHEAD_BYTES // 2 or math.min(#(said or "") + 1, MIN_ENTRY_BYTES)
    local entry, bytes, left_out
    if is_first or most >= (said and needed or MIN_ENTRY_BYTES) then
      entry, bytes, left_out = maker:entry(finding, math.max(most, MIN_ENTRY_BYTES))
    end
    if not (entry and entry.label and options.is_known and options.is_known(entry)) then
      local day = entry and entry.time and entry.time:sub(1, DAY_BYTES)
      bytes = entry and bytes + (not said and CONCEPT_OVERHEAD_BYTES or day and not days[day] and DAY_BYTES or 0)
      if entry and (is_first or bytes <= room) then
        chosen[#chosen + 1], room, days[day or ""] = { finding = finding, entry = entry }, room - bytes, true
      end
      -- Only the answer to a search says that it was cut. Automatic recall does not, since nobody asked for the rest.
      truncated = truncated or left_out or options.title ~= nil and (chosen[#chosen] or {}).finding ~= finding
    end
  end
  return chosen, truncated
end

---@param chosen hippo.Chosen[]
---@param notes string[] added to
---@return hippo.RecalledEntry[]
local function entries_of(chosen, notes)
  local entries = {}
  for index, one in ipairs(chosen) do
    local properties = one.finding.item.properties
    entries[index] = one.entry
    if type(properties) == "table" and properties._identity_status == "NEEDS_USER_CONFIRMATION" then
      notes[#notes + 1] = ("Note: %q may be the same as another concept; see memory_list_conflicts."):format(
        one.entry.label
      )
    end
  end
  return entries
end

---The weakest findings give way whole, so that XML and JSON stay well formed.
---@param turn hippo.Turn
---@param found hippo.Finding[] strongest first
---@param options hippo.Presentation
---@return string text
---@return hippo.RecalledEntry[] entries those that it shows
---@return table<integer, hippo.RecalledEntry>? owners of its lines, if the format tells
function M.write(turn, found, options)
  local budget, format = options.max_tokens * BYTES_PER_TOKEN, memory_feature.of(turn.runtime).format
  local maker = require("hippodb_agent.features.memory.entries").maker(turn, options.query)
  local chosen, truncated = choose(maker, found, options)
  local share = budget
  while true do
    local notes = { table.unpack(options.notes or {}) }
    if truncated then table.insert(notes, 1, formatter.TRUNCATED) end
    local entries = entries_of(chosen, notes)
    local written, owners = format({ query = options.title, entries = entries, notes = notes }, turn, budget)
    local excess = #written - #table.concat(notes, "\n") - 1 - budget
    if excess <= 0 or not chosen[1] or not chosen[2] and share == MIN_ENTRY_BYTES then
      return written, entries, owners
    end
    if chosen[2] then
      chosen[#chosen], truncated = nil, truncated or options.title ~= nil
    else
      share = math.max(math.min(share * 3 // 4, share - excess), MIN_ENTRY_BYTES)
      chosen[1].entry, truncated = maker:entry(chosen[1].finding, share), true
    end
  end
end

return M

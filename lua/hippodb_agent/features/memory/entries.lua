---Makes a finding fit to show: masked, on single lines, and cut down to the parts that bear on the query.
local findings = require("hippodb_agent.features.memory.findings")
local json = require("hippodb_agent.core.json")
local presentation = require("hippodb_agent.features.memory.presentation")
local tables = require("hippodb_agent.lib.tables")
local text = require("hippodb_agent.core.text")
local time = require("hippodb_agent.lib.time")

local M = {}

local table_of = findings.table_of

local LABEL_BYTES = 120
local LONGEST_WORD_BYTES = 64
local ITEM_OVERHEAD_BYTES = 8
local MESSAGE_OVERHEAD_BYTES = 6

---@class hippo.RecalledFact
---@field attribute string
---@field value string several current values are joined by commas
---@field past? string the value that it replaced
---@field date? string when it was stored, in the user's zone

---A concept has `label`, and a message `text`.
---@class hippo.RecalledEntry
---@field activation number from 0 to 1
---@field id? string memory's
---@field label? string
---@field type? string
---@field description? string
---@field path? string[] the labels from where the thought began to this concept, if it began elsewhere
---@field facts? hippo.RecalledFact[]
---@field timeline? { date: string, event: string }[]
---@field text? string
---@field speaker? string
---@field time? string when it was said, in the user's zone
---@field order? number sorts messages by when they were said
---@field position? integer sorts messages that have the same time

---What every entry of one answer shares.
---@class hippo.EntryMaker
---@field private turn hippo.Turn
---@field private query string
---@field private zone? table
---@field private times table<string, { [1]: string, [2]: number }> what `local_time` has given, by instant
---@field private terms? table<string, string>
local Maker = {}
Maker.__index = Maker

---@param turn hippo.Turn
---@param query string
---@return hippo.EntryMaker
function M.maker(turn, query) return setmetatable({ turn = turn, query = query, times = {} }, Maker) end

---How many of the query's terms a text holds.
---@private
---@param value string
function Maker:relevance(value)
  local terms_of = require("hippodb_agent.core.retrieval").terms
  self.terms = self.terms or tables.by_key(terms_of(self.query))
  local count = 0
  for _ in pairs(tables.by_key(terms_of(value, self.terms))) do
    count = count + 1
  end
  return count
end

---The stretch of a long text that bears most on the query.
---@private
---@param value string
---@param max_bytes integer
function Maker:excerpt(value, max_bytes)
  local best, most, start, of_all = nil, -1, 1, self:relevance(value)
  while true do
    local stretch = text.cut(value:sub(start, start + max_bytes + 3), max_bytes)
    local relevance, ends = of_all > 0 and self:relevance(stretch) or 0, start + #stretch > #value
    if relevance > most then
      -- It ends with a whole word, since half of a mask would no longer be known for one.
      local whole = not ends and stretch:find(" %S*$", -LONGEST_WORD_BYTES)
      best, most =
        (start > 1 and "… " or "") .. stretch:sub(1, (whole or 0) - 1) .. (ends and "" or " …"), relevance
    end
    if ends or most >= of_all then return best end
    local half = #text.cut(stretch, max_bytes // 2)
    start = start + (stretch:find(" ", half + 1, true) or half)
  end
end

---One line, so that stored text cannot pass for a heading or for another entry.
---@private
---@param value string masked already, since half of a card number would no longer be found
---@param max_bytes integer
function Maker:line(value, max_bytes)
  value = text.one_line(value)
  return #value > max_bytes and self:excerpt(value, max_bytes) or value
end

---The items that fit in `room`; if not all do, the most relevant.
---@private
---@param items table[]
---@param texts string[] what each says
---@param room integer
---@return table[] kept, integer bytes
function Maker:choose(items, texts, room)
  local total, order, relevance = 0, {}, {}
  for _, said in ipairs(texts) do
    total = total + #said + ITEM_OVERHEAD_BYTES
  end
  if total <= room then return items, total end
  for index, said in ipairs(texts) do
    order[index], relevance[index] = index, self:relevance(said)
  end
  table.sort(order, function(a, b) return relevance[a] > relevance[b] or relevance[a] == relevance[b] and a < b end)
  local kept, used = {}, 0
  for _, index in ipairs(order) do
    local bytes = #texts[index] + ITEM_OVERHEAD_BYTES
    if used + bytes <= room then
      kept[#kept + 1], used = items[index], used + bytes
    end
  end
  return kept, used
end

---A concept's facts, and the properties that are not the engine's or a rule's.
---@param concept table
---@return table
local function attributes_of(concept)
  local attributes = {}
  for name, value in pairs(findings.type_of(concept) ~= "RULE" and table_of(concept.properties) or attributes) do
    if name:sub(1, 1) ~= "_" then attributes[name] = value end
  end
  return next(attributes) and tables.with(attributes, table_of(concept.facts)) or table_of(concept.facts)
end

---@param value any
local function as_text(value) return type(value) == "string" and value or json.encode(value) end

---@private
---@return table[] items facts, then events
---@return string[] texts
function Maker:details(finding, from_user, max_bytes)
  local concept = finding.item
  local turn, items, texts = self.turn, {}, {}
  local facts = presentation.mask_values(turn, concept, attributes_of(concept), finding.is_own)
  local past = presentation.mask_values(turn, concept, table_of(concept.pastFacts), finding.is_own)
  -- Only the user's facts are dated. When the seed was written tells the model nothing.
  local times = table_of((finding.is_own or presentation.is_told(concept)) and concept.factTimes)
  for index, name in ipairs(json.keys(facts)) do
    local fact = {
      attribute = self:line(name, LABEL_BYTES),
      value = self:line(as_text(facts[name]), max_bytes),
      past = past[name] and self:line(as_text(past[name]), LABEL_BYTES),
      date = times[name] and self:local_time(times[name]):sub(1, #"YYYY-MM-DD"),
    }
    items[index] = fact
    texts[index] = ("%s %s %s %s"):format(fact.attribute, fact.value, fact.past or "", fact.date or "")
  end
  local events = table_of(concept.timeline)
  for index = #events, 1, -1 do
    local event = events[index]
    local said =
      self:line(turn:mask(event.detail and event.event .. ": " .. event.detail or event.event, from_user), max_bytes)
    items[#items + 1], texts[#texts + 1] = { date = event.date, event = said }, event.date .. " " .. said
  end
  return items, texts
end

---@private
---@param finding hippo.Finding
---@param room integer
function Maker:concept(finding, room)
  local turn, concept = self.turn, finding.item
  local from_user = finding.is_own and presentation.is_told(concept)
  local function brief(value, max_bytes)
    return type(value) == "string" and value ~= "" and self:line(turn:mask(value, from_user), max_bytes) or nil
  end
  local items, texts = self:details(finding, from_user, room // 2)
  local entry = {
    activation = finding.activation,
    id = concept.id,
    label = brief(concept.label, LABEL_BYTES),
    type = findings.type_of(concept) ~= "CONCEPT" and brief(concept.type, LABEL_BYTES) or nil,
    description = brief(concept.description, items[1] and room // 3 or room * 3 // 4),
    path = finding.path and {},
    facts = {},
    timeline = {},
  }
  for index, label in ipairs(finding.path or entry.facts) do
    entry.path[index] = brief(label, LABEL_BYTES)
  end
  local used = #table.concat(entry.path or { entry.label }, " → ") + #(entry.type or "") + #(entry.description or "")
  local kept, bytes = self:choose(items, texts, room - used)
  for _, item in ipairs(kept) do
    table.insert(item.event and entry.timeline or entry.facts, item)
  end
  return entry, used + bytes, #kept < #items
end

---@private
---@param instant string
---@return string time, number seconds
function Maker:local_time(instant)
  local known = self.times[instant]
  if not known then
    local seconds = assert(time.parse(instant))
    self.zone = self.zone or time.zone(self.turn.timezone)
    known = { time.format(seconds, self.zone), seconds }
    self.times[instant] = known
  end
  return known[1], known[2]
end

---@private
---@param finding hippo.Finding
---@param room integer
function Maker:message(finding, room)
  local turn, item = self.turn, finding.item
  local entry = {
    activation = finding.activation,
    id = item.id,
    speaker = item.logged and item.speaker or item.speaker and self:line(turn:mask(item.speaker), LABEL_BYTES),
    text = self:line(
      turn:mask(item.text, item.logged == true and item.speaker == "user"),
      room - MESSAGE_OVERHEAD_BYTES
    ),
    order = 0,
    position = item.position or 0,
  }
  if item.time then
    entry.time, entry.order = self:local_time(item.time)
  end
  return entry, #entry.text + MESSAGE_OVERHEAD_BYTES, false
end

---@param finding hippo.Finding
---@param room integer roughly the most bytes that it may take
---@return hippo.RecalledEntry entry, integer bytes, boolean left_out whether facts or events had to go
function Maker:entry(finding, room) return (finding.item.text and self.message or self.concept)(self, finding, room) end

return M

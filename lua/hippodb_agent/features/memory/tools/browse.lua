---memory_list_concepts and memory_recall, over the user's fabric and then the shared one.
local findings = require("hippodb_agent.features.memory.findings")
local json = require("hippodb_agent.core.json")
local mask_values = require("hippodb_agent.features.memory.presentation").mask_values
local memory_feature = require("hippodb_agent.features.memory.feature")
local tables = require("hippodb_agent.lib.tables")
local text = require("hippodb_agent.core.text")

local M = {}

local table_of = findings.table_of

local DEFAULT_LIMIT = 20
local PAGE = 500
local MAX_SCANNED = 5000
local MAX_DESCRIPTION_BYTES = 300
local RULE_PROPERTIES = { enforcement = true, phase = true }

---@param concept table
---@param turn hippo.Turn
---@return table
local function row_of(concept, turn)
  local is_rule, properties = findings.type_of(concept) == "RULE", {}
  for name, value in pairs(table_of(concept.properties)) do
    if is_rule and RULE_PROPERTIES[name] or not is_rule and name:sub(1, 1) ~= "_" then properties[name] = value end
  end
  local description = type(concept.description) == "string" and concept.description or ""
  return {
    label = turn:mask(concept.label),
    type = concept.type,
    tags = table_of(concept.tags)[1] and concept.tags,
    description = description ~= "" and text.cut(turn:mask(description), MAX_DESCRIPTION_BYTES) or nil,
    properties = next(properties) and mask_values(turn, concept, properties),
  }
end

---Adds the concepts that a model may see. Past a point it stops reading, and counts all the rest as visible.
---@param client hippo.Memory
---@param filter table
---@param visible table[]
---@param needed integer
---@return integer? unread, hippo.Error? err
local function scan(client, filter, visible, needed)
  local asked = tables.by_key(filter.types, string.upper)
  filter.offset, filter.limit = 0, PAGE
  while true do
    local page, err = client:call("list_concepts", filter)
    if not page then return nil, err end
    local concepts = table_of(page.concepts)
    for _, concept in ipairs(concepts) do
      if not findings.is_hidden(concept, asked) and concept.label:sub(1, 1) ~= "_" then
        visible[#visible + 1] = concept
      end
    end
    filter.offset = filter.offset + #concepts
    local unread = math.max((page.total or 0) - filter.offset, 0)
    if unread == 0 or not concepts[1] or filter.offset >= MAX_SCANNED and #visible >= needed then return unread end
  end
end

---@param args table
---@param turn hippo.Turn
---@return table? result, hippo.Error? err
function M.list_concepts(args, turn)
  local filter = {
    types = args.types and args.types[1] and args.types,
    tags = args.tags and args.tags[1] and args.tags,
    tagMode = args.tag_mode,
    properties = args.properties,
    labelLike = args.label_like,
  }
  local first, visible, unread = (args.offset or 0) + 1, {}, 0
  local last = first + (args.limit or DEFAULT_LIMIT) - 1
  for _, client in ipairs(memory_feature.of(turn.runtime):read_by(turn)) do
    local more, err = scan(client, filter, visible, last)
    if not more then return nil, err end
    unread = unread + more
  end
  local rows = json.array()
  for index = first, math.min(last, #visible) do
    rows[#rows + 1] = row_of(visible[index], turn)
  end
  return { total = #visible + unread, returned = #rows, concepts = rows }
end

---@param args table
---@param turn hippo.Turn
---@return table? result, hippo.Error? err
function M.recall(args, turn)
  local result, related, timeline = { has_results = false }, {}, {}
  for _, client in ipairs(memory_feature.of(turn.runtime):read_by(turn)) do
    local reply, err = client:call("query", { question = args.question })
    if not reply then return nil, err end
    for _, hit in ipairs(table_of(reply.semanticHits)) do
      if not findings.is_hidden(hit) then
        local row = row_of(hit, turn)
        row.facts = next(table_of(hit.facts)) and mask_values(turn, hit, hit.facts)
        related[#related + 1] = row
      end
    end
    for _, event in ipairs(table_of(reply.timeline)) do
      timeline[#timeline + 1] = { date = event.date, event = event.event, concept = event.concept }
    end
    result.query_type = result.query_type or reply.hasResults and reply.queryType or nil
    result.days_between = result.days_between or math.type(reply.daysBetween) and reply.daysBetween
  end
  result.related_concepts, result.timeline = related[1] and related, timeline[1] and timeline
  result.has_results = related[1] ~= nil or timeline[1] ~= nil
  return result
end

return M

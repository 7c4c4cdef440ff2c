-- Lays a seed out as concepts and edges, and works out the calls that take a fabric from one layout to the next.
local json = require("hippodb_agent.core.json")
local tables = require("hippodb_agent.lib.tables")

local M = {}

---@class hippo.SeedPlan
---@field concepts table[] As `ingest` takes them.
---@field tools string[] Every tool that an edge touches.
---@field edges table[] As `link` takes them.

---@param list table[]?
---@return table[]?
local function without_lines(list)
  if not list or not list[1] then return nil end
  local copies = {}
  for index, item in ipairs(list) do
    copies[index] = tables.with(item)
    copies[index].line = nil
  end
  return copies
end

local function filled(list) return list[1] and list or nil end

local function edge_key(edge) return table.concat({ edge.from:lower(), edge.to:lower(), edge.edge_type }, "\0") end

local Layout = {}
Layout.__index = Layout

-- The first entry to claim a label describes it; a later one only adds its edges.
function Layout:concept(concept)
  local key = concept.label:lower()
  if self.seen[key] then return end
  self.seen[key] = true
  table.insert(self.plan.concepts, concept)
end

function Layout:edge(from, to, weight, edge_type, description)
  local edge =
    { from = from, to = to, weight = weight, edge_type = edge_type or "RELATED_TO", description = description }
  local key = edge_key(edge)
  if self.seen[key] or from:lower() == to:lower() then return end
  self.seen[key] = true
  table.insert(self.plan.edges, edge)
end

function Layout:add_concepts(entries)
  for _, entry in ipairs(entries) do
    self:concept({
      label = entry.label,
      type = entry.type,
      description = entry.description,
      tags = filled(entry.tags),
      aliases = filled(entry.aliases),
      properties = entry.properties,
      facts = without_lines(entry.facts),
      timeline = without_lines(entry.timeline),
      clusters = without_lines(entry.clusters),
    })
  end
end

function Layout:add_rules(entries)
  for _, entry in ipairs(entries) do
    self:concept({
      label = entry.label,
      type = "RULE",
      description = ("WHEN: %s\nTHEN: %s"):format(entry.when, entry["then"]),
      tags = filled(entry.tools),
      properties = entry.properties,
    })
    for _, tool in ipairs(entry.tools) do
      self:edge(entry.label, tool, 0.8)
      self:edge(tool, entry.label, 0.6)
    end
  end
end

function Layout:add_tools(mentions)
  for _, mention in ipairs(mentions) do
    if not self.seen[mention.name:lower()] then table.insert(self.plan.tools, mention.name) end
    self.seen[mention.name:lower()] = true
  end
end

function Layout:add_intents(entries)
  for _, entry in ipairs(entries) do
    for _, phrase in ipairs(entry.phrases) do
      local tags = { "intent" }
      for word in phrase:lower():gmatch("[^%s%p]+") do
        tags[#tags + 1] = word
      end
      local description = "A request for " .. table.concat(entry.tools, ", ")
      self:concept({ label = phrase, type = "INTENT", description = description, tags = tags })
      for _, tool in ipairs(entry.tools) do
        self:edge(phrase, tool, 0.7)
        self:edge(tool, phrase, 0.4)
      end
    end
  end
end

function Layout:add_bridges(entries)
  for _, entry in ipairs(entries) do
    for _, item in ipairs(entry.tools) do
      self:edge(entry.concept, item.tool, item.weight, item.edge_type, item.description)
      self:edge(item.tool, entry.concept, math.floor(item.weight * 6000 + 0.5) / 10000, item.edge_type)
    end
  end
end

function Layout:add_workflows(entries)
  for _, entry in ipairs(entries) do
    local tags = { "workflow" }
    for index, tool in ipairs(entry.chain) do
      tags[#tags + 1] = tool:match("([^_]+)_*$")
      self:edge(entry.name, tool, 0.5)
      if index > 1 then self:edge(entry.chain[index - 1], tool, entry.weight, entry.edge_type) end
    end
    self:concept({ label = entry.name, type = "WORKFLOW", description = entry.description, tags = tags })
  end
end

---@param seed hippo.Seed
---@return hippo.SeedPlan
function M.of(seed)
  local plan = { concepts = json.array({}), tools = json.array({}), edges = json.array({}) }
  local layout = setmetatable({ plan = plan, seen = {} }, Layout)
  layout:add_concepts(seed.concepts)
  layout:add_rules(seed.rules)
  layout:add_tools(seed.mentions)
  layout:add_intents(seed.intents)
  layout:add_bridges(seed.bridges)
  layout:add_workflows(seed.workflows)
  return plan
end

local function label_key(concept) return concept.label:lower() end

-- The items of `list` that `other` lacks.
local function missing_from(other, list, key_of)
  local present = tables.by_key(other, key_of)
  return tables.only(list, function(item) return not present[key_of(item)] end)
end

-- The facts or events to write after an edit: a retirement of each that was taken out, and then each new one.
local function amendments(old_list, list)
  local items = without_lines(missing_from(list, old_list, json.encode)) or {}
  for _, item in ipairs(items) do
    item.retire = true
  end
  local added = missing_from(old_list, list, json.encode)
  return filled(table.move(added, 1, #added, #items + 1, items))
end

local function rewrite(old, new)
  local concept = tables.with(new, { replace = true })
  concept.facts, concept.timeline = amendments(old.facts, new.facts), amendments(old.timeline, new.timeline)
  return concept
end

local function concept_changes(calls, old_plan, plan)
  local old_concepts, written = tables.by_key(old_plan.concepts, label_key), {}
  for _, concept in ipairs(plan.concepts) do
    local old = old_concepts[label_key(concept)]
    if not old then
      written[#written + 1] = concept
    elseif json.encode(old) ~= json.encode(concept) then
      written[#written + 1] = rewrite(old, concept)
    end
  end
  for _, name in ipairs(missing_from(old_plan.tools, plan.tools, string.lower)) do
    written[#written + 1] = { label = name, type = "TOOL", tags = { "tool" } }
  end
  -- An engine resolves a new label to a stored one that contains it, so short labels go first.
  table.sort(written, function(a, b) return #a.label < #b.label or #a.label == #b.label and a.label < b.label end)
  if written[1] then
    calls[#calls + 1] = { op = "ingest", args = { concepts = written, skip_identity_check = true } }
  end
end

local function edge_changes(calls, old_plan, plan)
  local selectors = {}
  for index, edge in ipairs(missing_from(plan.edges, old_plan.edges, json.encode)) do
    selectors[index] = { from = edge.from, to = edge.to, edge_type = edge.edge_type }
  end
  if selectors[1] then
    calls[#calls + 1] = { op = "delete_edges", args = { edges = selectors, ignoreMissing = true } }
  end

  -- Deleting a pair's edge may take the one that runs back, so both are linked again.
  local disturbed = tables.by_key(selectors, edge_key)
  local known = tables.by_key(old_plan.edges, json.encode)
  for _, edge in ipairs(plan.edges) do
    local back = edge_key({ from = edge.to, to = edge.from, edge_type = edge.edge_type })
    if not known[json.encode(edge)] or disturbed[back] then calls[#calls + 1] = { op = "link", args = edge } end
  end
end

---The calls that turn `old_plan` into `plan`. A concept that has left the seed is emptied and disabled rather than
---erased, since others may have added to it; `plan` gains it in that form, so that a later edit can bring it back.
---@param old_plan hippo.SeedPlan|{}
---@param plan hippo.SeedPlan
---@return { op: string, args: table }[]
function M.changes(old_plan, plan)
  for _, gone in ipairs(missing_from(plan.concepts, old_plan.concepts, label_key)) do
    table.insert(plan.concepts, { label = gone.label, type = gone.type, properties = { _disabled = true } })
  end
  local calls = {}
  concept_changes(calls, old_plan, plan)
  edge_changes(calls, old_plan, plan)
  return calls
end

return M

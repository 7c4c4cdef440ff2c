---The brain report: what a fabric holds and how well it is linked. It uses only calls that a HippoDb engine has.
local json = require("hippodb_agent.core.json")
local tables = require("hippodb_agent.lib.tables")
local time = require("hippodb_agent.core.time")

local M = {}

local TOP, DORMANT_SHOWN, TOOLS_SHOWN = 10, 5, 5
local WEAK, STRONG = 0.1, 0.5

---@param number number
---@return number
local function round(number) return math.floor(number * 1000 + 0.5) / 1000 end

---@param edges table[]
---@return table stats, table<string, true> linked
local function measure_edges(edges)
  local stats, linked, sum = { total = #edges, avg_weight = 0, max_weight = 0, weak = 0, strong = 0 }, {}, 0
  for _, edge in ipairs(edges) do
    linked[edge.fromId], linked[edge.toId] = true, true
    sum, stats.max_weight = sum + edge.weight, math.max(stats.max_weight, edge.weight)
    if edge.weight < WEAK then stats.weak = stats.weak + 1 end
    if edge.weight > STRONG then stats.strong = stats.strong + 1 end
  end
  if edges[1] then stats.avg_weight = round(sum / #edges) end
  return stats, linked
end

---@param facts table[]
---@param concepts integer
---@return any fraction of concepts that have a fact, or null
local function fact_coverage(facts, concepts)
  local count = #json.keys(tables.by_key(facts, function(fact) return fact.conceptId end))
  return concepts > 0 and round(count / concepts) or json.null
end

---@param fabric string
---@param call fun(op: string, args?: table): table?, hippo.Error?
---@return table? report, hippo.Error? err
function M.gather(fabric, call)
  local replies = {}
  for _, op in ipairs({ "stats", "graph", "facts" }) do
    local reply, err = call(op)
    if not reply then return nil, err end
    replies[op] = reply
  end
  local concepts = replies.graph.concepts or {}
  local edge_stats, linked = measure_edges(replies.graph.edges or {})
  local by_type, active, dormant, rules, orphans = {}, json.array(), json.array(), json.array(), 0
  for _, concept in ipairs(concepts) do
    local kind = type(concept.type) == "string" and concept.type or "(none)"
    local count = tonumber(concept.activationCount) or 0
    by_type[kind] = (by_type[kind] or 0) + 1
    table.insert(count > 0 and active or dormant, { label = concept.label, type = kind, activationCount = count })
    if kind == "RULE" then rules[#rules + 1] = { label = concept.label, tools = concept.tags or json.array() } end
    if not linked[concept.id] then orphans = orphans + 1 end
  end
  table.sort(active, function(a, b)
    if a.activationCount ~= b.activationCount then return a.activationCount > b.activationCount end
    return a.label < b.label
  end)
  return {
    fabric = fabric,
    timestamp = time.format(),
    stats = replies.stats,
    concepts_by_type = by_type,
    top_activated = table.move(active, 1, math.min(#active, TOP), 1, json.array()),
    dormant = table.move(dormant, 1, math.min(#dormant, DORMANT_SHOWN), 1, json.array()),
    dormant_count = #dormant,
    rules = rules,
    rules_count = #rules,
    edge_stats = edge_stats,
    health = {
      concept_density = concepts[1] and round(edge_stats.total / #concepts) or 0,
      orphans = orphans,
      fact_coverage = fact_coverage(replies.facts.facts or {}, #concepts),
    },
  }
end

---@param report table from `gather`
---@return string[] lines
function M.lines(report)
  local lines = { ("Fabric %s at %s"):format(report.fabric, report.timestamp) }
  local function section(title) table.move({ "", title }, 1, 2, #lines + 1, lines) end
  local function row(name, value)
    lines[#lines + 1] = ("  %s%s %s"):format(name, (" "):rep(28 - (utf8.len(name) or #name)), value)
  end

  section("OVERVIEW")
  for _, name in ipairs({ "concepts", "edges", "facts", "events", "turns", "conversations" }) do
    if report.stats[name] then row(name, report.stats[name]) end
  end
  section("CONCEPTS BY TYPE")
  for _, kind in ipairs(json.keys(report.concepts_by_type)) do
    row(kind, report.concepts_by_type[kind])
  end
  section("TOP ACTIVATED CONCEPTS")
  for _, concept in ipairs(report.top_activated) do
    row(concept.label, concept.activationCount)
  end
  section(("DORMANT CONCEPTS (%d)"):format(report.dormant_count))
  for _, concept in ipairs(report.dormant) do
    row(concept.label, concept.type)
  end
  section("EDGE NETWORK")
  row("mean weight", report.edge_stats.avg_weight)
  row("highest weight", report.edge_stats.max_weight)
  row("weak, under " .. WEAK, report.edge_stats.weak)
  row("strong, over " .. STRONG, report.edge_stats.strong)
  section(("RULES (%d)"):format(report.rules_count))
  for _, rule in ipairs(report.rules) do
    row(rule.label, table.concat(rule.tools, ", ", 1, math.min(#rule.tools, TOOLS_SHOWN)))
  end
  section("HEALTH")
  local coverage = report.health.fact_coverage
  row("edges a concept", report.health.concept_density)
  row("concepts without an edge", report.health.orphans)
  row("concepts with a fact", coverage == json.null and "-" or ("%.0f%%"):format(coverage * 100))
  return lines
end

return M

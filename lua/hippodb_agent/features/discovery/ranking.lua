---Ranks a fixed list of tools against a request: BM25 over all that describes a tool, then one step along its links.
local domain_of = require("hippodb_agent.features.discovery.view").domain_of
local retrieval = require("hippodb_agent.core.retrieval")
local topics = require("hippodb_agent.features.discovery.topics")

---@class hippo.ToolRanking
---@field tools hippo.Tool[] A tool's place in this list is its document number.
---@field private index hippo.retrieval.Index
---@field private numbers table<string, integer>
---@field private links table<integer, table<integer, number>>
---@field private domains table<string, integer[]>
---@field private starts table<string, string[]>
---@field private ends table<string, string[]>
---@field private variants table<string, table<string, number>>
---@field private variant_count integer
local Ranking = {}
Ranking.__index = Ranking

-- Weights of a tool's fields; the description counts 1.
local NAME, KEYWORD, PHRASE, PARAMETER = 2.5, 2.5, 1.5, 0.5
-- Weights of a request's words; an ordinary one counts 1.
local FILLER, NUMBER, EARLIER_MESSAGE, WORD_PART = 0.25, 0.3, 0.35, 0.7
-- The share of a leading tool's score that a related tool gains, and that one of its domain has at least.
local LEADERS, RELATED, SAME_DOMAIN = 3, 0.5, 0.1
-- A larger domain is only a common prefix, such as "get".
local MAX_DOMAIN_TOOLS = 12
-- The best match by words scores 1. A tool whose very name is in the request scores more, and so does the best for
-- each sentence that is matched at least a quarter as well as any.
local NAMED, SERVED, SERVED_SHARE = 1.5, 1.001, 0.25
-- What one word of a description can score by BM25 among two dozen tools.
local CHANCE_POINTS = 3
-- A word that more tools than this have says little and costs much to score, so it counts only in the main search,
-- and only as it was said.
local COMMON_HOLDERS = 150
local PART_BYTES, NONE = 4, {}
local MAX_SENTENCES, PER_SENTENCE = 16, 3
local CANDIDATES, MAX_QUERY_BYTES, MAX_PARAMETER_DEPTH, MAX_CACHED_TERMS = 50, 4000, 4, 20000

-- Words that make a request polite or long, whatever it is about.
local IS_FILLER = {}
for _, term in
  ipairs(retrieval.terms([[
  please help need want like know tell give get provide show find look hi hello hey thanks kindly assist assistance able
  possible wonder interested specific specifically information detail use let make sure really something anything way
  good great best well try additionally particular regarding related based]]))
do
  IS_FILLER[term] = true
end

-- Generated schemas keep their optional fields and their enums in these.
local SUBSCHEMAS = { "anyOf", "oneOf", "allOf", "$defs", "definitions" }

local function add_schema_text(out, schema, depth)
  if type(schema) ~= "table" or depth > MAX_PARAMETER_DEPTH then return out end
  if type(schema.description) == "string" then out[#out + 1] = schema.description end
  for _, value in ipairs(type(schema.enum) == "table" and schema.enum or {}) do
    if type(value) == "string" then out[#out + 1] = value end
  end
  if type(schema.properties) == "table" then
    for name, property in pairs(schema.properties) do
      out[#out + 1] = name
      add_schema_text(out, property, depth + 1)
    end
  end
  for _, keyword in ipairs(SUBSCHEMAS) do
    for _, part in pairs(type(schema[keyword]) == "table" and schema[keyword] or NONE) do
      add_schema_text(out, part, depth + 1)
    end
  end
  return add_schema_text(out, schema.items, depth + 1)
end

---Gathers what a seed says of each tool, as the texts and weights that an index takes.
---@return table<string, (string|number)[]>
local function seed_fields(seed)
  local fields, concepts = {}, {}
  local function add(name, weight, ...)
    fields[name] = fields[name] or {}
    table.move({ table.concat({ ... }, " "), weight }, 1, 2, #fields[name] + 1, fields[name])
  end
  for _, concept in ipairs(seed.concepts) do
    concepts[concept.label] = concept
  end
  for _, intent in ipairs(seed.intents) do
    for _, name in ipairs(intent.tools) do
      add(name, PHRASE, table.concat(intent.phrases, " "))
    end
  end
  for _, bridge in ipairs(seed.bridges) do
    local concept = concepts[bridge.concept] or {}
    local aliases, tags = table.concat(concept.aliases or {}, " "), table.concat(concept.tags or {}, " ")
    for _, link in ipairs(bridge.tools) do
      add(link.tool, link.weight * KEYWORD, bridge.concept, aliases)
      add(link.tool, link.weight, link.description or "", concept.description or "", tags)
    end
  end
  for _, workflow in ipairs(seed.workflows) do
    for _, name in ipairs(workflow.chain) do
      add(name, 1, workflow.name, workflow.description or "")
    end
  end
  return fields
end

local function has_parts(term) return #term >= PART_BYTES and #term <= 24 and not term:find("%d") end

---Files the indexed terms by how they start and how they end.
local function file_by_ends(index)
  local starts, ends = {}, {}
  for _, term in ipairs(index:containing("")) do
    if has_parts(term) then
      local first, last = term:sub(1, PART_BYTES), term:sub(-PART_BYTES)
      starts[first], ends[last] = starts[first] or {}, ends[last] or {}
      table.insert(starts[first], term)
      table.insert(ends[last], term)
    end
  end
  return starts, ends
end

local NO_SEED = { concepts = {}, intents = {}, bridges = {}, workflows = {} }

---Indexes `tools`, which must not change afterwards.
---@param tools hippo.Tool[]
---@param seed? table
---@return hippo.ToolRanking
function Ranking.new(tools, seed)
  seed = seed or NO_SEED
  local index, numbers, links, domains = retrieval.index(), {}, {}, {}
  local from_seed = seed_fields(seed)
  for number, tool in ipairs(tools) do
    index:add(
      tool.name,
      NAME,
      tool.description or "",
      1,
      tool.domain or "",
      1,
      table.concat(tool.keywords or {}, " "),
      KEYWORD,
      table.concat(tool.examples or {}, " "),
      1,
      table.concat(add_schema_text({}, tool.parameters, 0), " "),
      PARAMETER,
      table.unpack(from_seed[tool.name] or {})
    )
    numbers[tool.name] = number
    local domain = domain_of(tool)
    domains[domain] = domains[domain] or {}
    if not tool.builtin then table.insert(domains[domain], number) end
  end
  domains.general = nil

  local function link(from_name, to_name, weight)
    local from, to = numbers[from_name], numbers[to_name]
    if not from or not to or from == to then return end
    links[from] = links[from] or {}
    links[from][to] = math.max(weight, links[from][to] or 0)
  end
  for _, tool in ipairs(tools) do
    for _, name in ipairs(tool.related or {}) do
      link(tool.name, name, RELATED)
      link(name, tool.name, RELATED / 2)
    end
  end
  for _, workflow in ipairs(seed.workflows) do
    for step = 2, #workflow.chain do
      link(workflow.chain[step - 1], workflow.chain[step], workflow.weight)
      link(workflow.chain[step], workflow.chain[step - 1], workflow.weight / 2)
    end
  end
  local self = { tools = tools, index = index, numbers = numbers, links = links, domains = domains }
  self.variants, self.variant_count = {}, 0
  self.starts, self.ends = file_by_ends(index)
  return setmetatable(self, Ranking)
end

---Calls `visit` with each indexed term that starts or ends with `term`, or the reverse, or starts in much the same way.
---@private
function Ranking:each_lookalike(term, visit)
  for _, other in ipairs(self.starts[term:sub(1, PART_BYTES)] or NONE) do
    local shared, most = PART_BYTES, math.min(#term, #other)
    while shared < most and term:byte(shared + 1) == other:byte(shared + 1) do
      shared = shared + 1
    end
    if shared > PART_BYTES or shared == most then visit(other, WORD_PART * 2 * shared / (#term + #other)) end
  end
  for _, other in ipairs(self.ends[term:sub(-PART_BYTES)] or NONE) do
    local shared = math.min(#term, #other)
    if term:sub(-shared) == other:sub(-shared) then visit(other, WORD_PART * 2 * shared / (#term + #other)) end
  end
end

---The indexed terms that can stand for `term`, with what each is worth.
---@private
---@return table<string, number>
function Ranking:variants_of(term)
  local variants = self.variants[term]
  if variants then return variants end
  variants = {}
  local function offer(other, weight)
    local holders = weight > (variants[other] or 0) and self.index:frequency(other) or 0
    if holders > 0 and (holders <= COMMON_HOLDERS or other == term) then variants[other] = weight end
  end
  offer(term, 1)
  topics.each_neighbour(term, offer)
  if has_parts(term) then self:each_lookalike(term, offer) end
  if self.variant_count == MAX_CACHED_TERMS then
    self.variants, self.variant_count = {}, 0
  end
  self.variants[term], self.variant_count = variants, self.variant_count + 1
  return variants
end

---Of a long text, such as a pasted document, only the ends are read.
local function ends_of(text)
  if #text <= MAX_QUERY_BYTES then return text end
  return text:sub(1, MAX_QUERY_BYTES // 2) .. " " .. text:sub(-MAX_QUERY_BYTES // 2)
end

---A sum such as "17 * 23" has no word to match.
local function is_arithmetic(text)
  return text:find("%d%s?[*^]+%s?[%d(]") or text:find("%d [-+/x] [%d(]") or text:find("%d%% of")
end

---Adds a group for each distinct term of `text`.
---@private
---@param most_holders? integer leaves out the terms that more tools have
function Ranking:add_groups(groups, text, weight, most_holders)
  local terms, counts = retrieval.terms(text), {}
  for _, term in ipairs(terms) do
    counts[term] = (counts[term] or 0) + 1
  end
  for _, term in ipairs(terms) do
    local is_wanted = counts[term] and (not most_holders or self.index:frequency(term) <= most_holders)
    local variants = is_wanted and self:variants_of(term)
    if variants and next(variants) then
      local kind = IS_FILLER[term] and FILLER or term:find("^%d+$") and NUMBER or 1
      local scale = weight * kind * (1 + math.log(counts[term]) / 2)
      local group = scale == 1 and variants or {}
      for other, worth in pairs(scale == 1 and NONE or variants) do
        group[other] = worth * scale
      end
      groups[#groups + 1] = group
    end
    counts[term] = nil
  end
  return groups
end

---A request of several sentences may ask for several things, and the wordiest would crowd out the rest. So each
---sentence is also searched alone.
---@private
function Ranking:favour_sentences(text, scores, mask)
  if not text:find("[.?!;\n]%s*%S") then return end
  local answers, best = {}, 0
  for sentence in (text .. " "):gsub("[.?!;]%s", "\n"):gmatch("[^\n]+") do
    if #answers == MAX_SENTENCES then break end
    local groups = self:add_groups({}, sentence, 1, COMMON_HOLDERS)
    if #groups > 0 then answers[#answers + 1] = { groups = groups } end
  end
  if #answers < 2 then return end
  for _, answer in ipairs(answers) do
    answer.order, answer.points = self.index:search(answer.groups, PER_SENTENCE, mask)
    best = math.max(best, answer.points[1] or 0)
  end
  for _, answer in ipairs(answers) do
    for place, number in ipairs(answer.order) do
      local share = answer.points[place] / best
      scores[number] = math.max(scores[number] or 0, place == 1 and share >= SERVED_SHARE and SERVED or share)
    end
  end
end

local function by_score(scores)
  local order = {}
  for number in pairs(scores) do
    order[#order + 1] = number
  end
  table.sort(order, function(a, b)
    local first, second = scores[a], scores[b]
    return first > second or first == second and a < b
  end)
  return order
end

---Lets the leading tools lift their neighbours.
---@private
function Ranking:spread(order, scores, mask)
  local gains = {}
  local function lift(number, gain)
    if gain > (gains[number] or 0) and (not mask or mask:byte(number) ~= 0) then gains[number] = gain end
  end
  for place = 1, math.min(LEADERS, #order) do
    local leader = order[place]
    for number, weight in pairs(self.links[leader] or {}) do
      lift(number, scores[leader] * weight)
    end
    local domain = self.domains[domain_of(self.tools[leader])] or {}
    for _, number in ipairs(#domain <= MAX_DOMAIN_TOOLS and domain or {}) do
      lift(number, scores[leader] * SAME_DOMAIN - (scores[number] or 0))
    end
  end
  for number, gain in pairs(gains) do
    scores[number] = (scores[number] or 0) + gain
  end
end

---@class hippo.ToolQuery
---@field text string
---@field earlier? string What was said just before, which counts for less.
---@field limit integer
---@field floor? number The least score worth returning, as a share of the best.
---@field is_strict? boolean Return nothing unless the best tool has more than a chance word in common.
---@field mask? string A zero at byte n leaves tool n out.
---@field is_patient? boolean Wait for embeddings, however slow.
---@field likeness? table<integer, number> Scores from embeddings, to add to those of words, of which the best is 1.

---@param query hippo.ToolQuery
---@return hippo.Tool[] tools best first
function Ranking:rank(query)
  local text, scores = ends_of(query.text), {}
  if is_arithmetic(text) then text = "calculate arithmetic " .. text end
  local groups = self:add_groups({}, text, 1)
  if query.earlier then self:add_groups(groups, ends_of(query.earlier), EARLIER_MESSAGE) end
  if #groups == 0 and not query.likeness then return {} end
  local order, points = self.index:search(groups, math.max(CANDIDATES, query.limit), query.mask)
  if query.is_strict and (points[1] or 0) < CHANCE_POINTS then return {} end
  for place, number in ipairs(order) do
    scores[number] = points[place] / points[1]
  end
  self:favour_sentences(text, scores, query.mask)
  for word in text:gmatch("%a[%w_.-]*%w") do
    local named = word:find(".[_.%u]") and self.numbers[word]
    if named and (not query.mask or query.mask:byte(named) ~= 0) then scores[named] = NAMED end
  end
  for number, score in pairs(query.likeness or {}) do
    scores[number] = (scores[number] or 0) + score
  end
  self:spread(by_score(scores), scores, query.mask)

  order = by_score(scores)
  local found = {}
  for place = 1, math.min(query.limit, #order) do
    if scores[order[place]] < scores[order[1]] * (query.floor or 0) then break end
    found[place] = self.tools[order[place]]
  end
  return found
end

return Ranking

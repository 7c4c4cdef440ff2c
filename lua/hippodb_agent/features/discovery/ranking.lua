---Ranks a fixed list of tools against a request: BM25 over all that describes a tool and over its title, weighed
---by whether it does what is asked, then one step along its links.
local actions = require("hippodb_agent.features.discovery.actions")
local cache = require("hippodb_agent.lib.cache")
local domain_of = require("hippodb_agent.features.discovery.groups").of
local lazy = require("hippodb_agent.lib.lazy")
local retrieval = require("hippodb_agent.core.retrieval")
local slices = require("hippodb_agent.lib.slices")
local tables = require("hippodb_agent.lib.tables")
local topics = require("hippodb_agent.features.discovery.topics")

local fields = lazy("hippodb_agent.features.discovery.fields", "transient")

---@class hippo.ToolRanking
---@field tools hippo.Tool[] A tool's place in this list is its document number.
---@field private index hippo.retrieval.Index
---@field private titles hippo.retrieval.Index
---@field private traits hippo.ToolTraits[]
---@field private has_routes boolean
---@field private each_neighbour fun(term: string, visit: fun(other: string, weight: number))
---@field private numbers table<string, integer>
---@field private links table<integer, table<integer, number>>
---@field private domains table<string, integer[]>
---@field private starts table<integer, string>
---@field private ends table<integer, string>
---@field private variants hippo.Cache
local Ranking = {}
Ranking.__index = Ranking

-- Weights of a request's words; an ordinary one counts 1.
local FILLER, NUMBER, EARLIER_MESSAGE, WORD_PART = 0.25, 0.3, 0.35, 0.7
-- The weight of a word that the request only implies, such as "user" for "who" or for an e-mail address.
local IMPLIED = 0.5
-- How much a tool's title and its action count. They count more for an API's operation, whose summary and HTTP method
-- are reliable, than for any other tool.
local OPERATION, OTHER_TOOL = { title = 1, action = 1 }, { title = 0.15, action = 0.25 }
-- What each word of an operation's title costs it if the request lacks that word. For "create an issue", it puts
-- "Create an issue" before "Create an issue attachment".
local UNASKED_WORD = 0.3
-- Each of the best LEADERS tools lifts others: a `related` tool gains RELATED of its score, and a tool of the same
-- domain gets at least SAME_DOMAIN of it.
local LEADERS, RELATED, SAME_DOMAIN = 3, 0.5, 0.1
-- A domain with more tools than this lifts none of them, since it is probably just a common prefix.
local MAX_DOMAIN_TOOLS = 12
-- The best match by words scores 1, and a tool that the request names scores NAMED. The best tool for each sentence
-- scores SERVED, if that sentence matched at least SERVED_SHARE as well as the best one.
local NAMED, SERVED, SERVED_SHARE = 1.5, 1.001, 0.25
-- What one word of a description can score by BM25 among two dozen tools.
local CHANCE_POINTS = 3
-- A request shares about one word with any description for every so many that it has.
local TERMS_PER_CHANCE = 10
-- A word that more tools than this have says little and costs much to score, so it counts only in the main search,
-- and only as it was said.
local COMMON_HOLDERS = 150
local PART_BYTES, SPACE, NONE = 4, (" "):byte(), {}
local MAX_SENTENCES, PER_SENTENCE = 16, 3
local CANDIDATES, MAX_QUERY_BYTES, MAX_CACHED_TERMS = 80, 4000, 10000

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

local function has_parts(term) return #term >= PART_BYTES and #term <= 24 and not term:find("%d") end

---Groups the indexed terms by their first byte and by their last. A group, or "file", is one string of terms between
---spaces.
---@return table<integer, string> starts, table<integer, string> ends
local function file_by_ends(index, pace)
  local starts, ends = {}, {}
  for _, term in ipairs(index:containing("")) do
    if has_parts(term) then
      local first, last = term:byte(1), term:byte(-1)
      starts[first], ends[last] = starts[first] or {}, ends[last] or {}
      table.insert(starts[first], term)
      table.insert(ends[last], term)
    end
    pace()
  end
  for _, files in ipairs({ starts, ends }) do
    for byte, terms in pairs(files) do
      files[byte] = " " .. table.concat(terms, " ") .. " "
    end
  end
  return starts, ends
end

---Iterates over the terms of a file in which `part` is found.
---@param file? string
---@param part string which may begin or end with a space
---@return fun(): string?
local function terms_with(file, part)
  local from = 1
  return function()
    local at = file and file:find(part, from, true)
    if not (file and at) then return nil end
    while file:byte(at) ~= SPACE do
      at = at - 1
    end
    from = file:find(" ", at + 1, true) --[[@as integer]]
    return file:sub(at + 1, from - 1)
  end
end

local NO_SEED = { concepts = {}, intents = {}, bridges = {}, workflows = {} }

---Indexes `tools`, which must not change afterwards. It works in slices, so other tasks may run before it returns.
---@param tools hippo.Tool[]
---@param seed? table
---@param own_topics? table<string, string[]> the role's `topics`
---@return hippo.ToolRanking
function Ranking.new(tools, seed, own_topics)
  seed = seed or NO_SEED
  local index, numbers, links, domains = retrieval.index(), {}, {}, {}
  local from_seed = fields.of_seed(seed)
  local titles, traits, has_routes, pace = retrieval.index(), {}, false, slices.pacer()
  for number, tool in ipairs(tools) do
    local all, title
    all, title, traits[number] = fields.of(tool, from_seed[tool.name])
    index:add(table.unpack(all))
    titles:add(table.unpack(title))
    has_routes = has_routes or tool.route ~= nil
    pace()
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
  fields.weigh_resources(traits, pace)
  self.titles, self.traits, self.has_routes = titles, traits, has_routes
  self.each_neighbour, self.variants = topics.new(own_topics), cache.new(MAX_CACHED_TERMS)
  self.starts, self.ends = file_by_ends(index, pace)
  return setmetatable(self, Ranking)
end

---Calls `visit` with each indexed term that starts or ends with `term`, or the reverse, or starts in much the same way.
---@private
function Ranking:each_lookalike(term, visit)
  for other in terms_with(self.starts[term:byte(1)], " " .. term:sub(1, PART_BYTES)) do
    local shared, most = PART_BYTES, math.min(#term, #other)
    while shared < most and term:byte(shared + 1) == other:byte(shared + 1) do
      shared = shared + 1
    end
    if shared > PART_BYTES or shared == most then visit(other, WORD_PART * 2 * shared / (#term + #other)) end
  end
  for other in terms_with(self.ends[term:byte(-1)], term:sub(-PART_BYTES) .. " ") do
    local shared = math.min(#term, #other)
    if term:sub(-shared) == other:sub(-shared) then visit(other, WORD_PART * 2 * shared / (#term + #other)) end
  end
end

---The indexed terms that can stand for `term`, with what each is worth.
---@private
---@return table<string, number>
function Ranking:variants_of(term)
  local variants = self.variants:get(term)
  if variants then return variants end
  variants = {}
  local function offer(other, weight)
    local holders = weight > (variants[other] or 0) and self.index:frequency(other) or 0
    if holders > 0 and (holders <= COMMON_HOLDERS or other == term) then variants[other] = weight end
  end
  offer(term, 1)
  self.each_neighbour(term, offer)
  if has_parts(term) then self:each_lookalike(term, offer) end
  self.variants:set(term, variants)
  return variants
end

---Of a long text, such as a pasted document, only the ends are read.
local function ends_of(text)
  if #text <= MAX_QUERY_BYTES then return text end
  return text:sub(1, MAX_QUERY_BYTES // 2) .. " " .. text:sub(-MAX_QUERY_BYTES // 2)
end

---A sum such as "17 * 23" has no word to match.
local function is_arithmetic(text)
  return text:find("%d%s?[*^]+%s?[%d(]")
    or text:find("%d [-+/x] [%d(]")
    or text:find("%d times %d")
    or text:find("%d%% of")
end

---Words that a request implies without saying them, as an API would spell them: "who" implies "user".
local function implied_by(text)
  local words = " " .. text:lower():gsub("%A", " ") .. " "
  local is_about_self = words:find(" my ") or words:find(" do i ") or words:find(" am i ")
  return table.concat({
    is_about_self and fields.ONESELF or "",
    words:find(" who ") and "user member" or "",
    text:find("%w@%w") and "user email" or "",
    not text:find("[@:]") and text:find("%a%.%l%l%l?%l?%f[^%w/.]") and "file" or "",
  }, " ")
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

---The points of the tools that match best, by all their words and by their titles.
---@private
---@return table<integer, number> scores, number best by all words
function Ranking:match(groups, query)
  local limit, scores = math.max(CANDIDATES, query.limit), {}
  local order, points = self.index:search(groups, limit, query.mask)
  for place, number in ipairs(order) do
    scores[number] = points[place]
  end
  local titled, title_points = self.titles:search(groups, limit, query.mask)
  for place, number in ipairs(titled) do
    local kind = self.traits[number].path and OPERATION or OTHER_TOOL
    scores[number] = (scores[number] or (points[limit] or 0) / 2) + title_points[place] * kind.title
  end
  return scores, points[1] or 0
end

---How much of a tool's title the request lacks, in words, of which common ones count for less.
---@private
---@param said table<string, number> from 0 to 1
function Ranking:unasked(traits, said)
  local least
  for _, subject in ipairs(traits.subjects) do
    local words = 0
    for _, term in ipairs(subject) do
      local rarity = math.log(#self.tools / math.max(1, self.titles:frequency(term))) / 2
      words = words + (1 - (said[term] or 0)) * math.min(1, rarity)
    end
    least = math.min(words, least or words)
  end
  return least or 0
end

---Adjusts each score for the tool's action and prominence, and then rescales them so that the top score is unchanged.
---@private
---@param scores table<integer, number>
---@param fit table<string, number> for each action
---@param top? number what the best is to be instead
function Ranking:weigh(scores, groups, fit, top)
  local said, best, former_best = {}, 0, 0
  for _, group in ipairs(self.has_routes and groups or NONE) do
    for term, weight in pairs(group) do
      said[term] = math.max(said[term] or 0, math.min(1, 2 * weight))
    end
  end
  for number, score in pairs(scores) do
    local traits = self.traits[number]
    local suits = (fit[traits.action] or 1) ^ (traits.path and OPERATION or OTHER_TOOL).action
    scores[number] = score * traits.weight * suits / (1 + UNASKED_WORD * self:unasked(traits, said))
    best, former_best = math.max(best, scores[number]), math.max(former_best, score)
  end
  for number, score in pairs(scores) do
    scores[number] = best > 0 and score / best * (top or former_best) or 0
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

---Whether a request has one of a tool's keywords, or two words of its name and description, and more if it is long.
---Fewer may be chance: "What is my balance?" does not ask for a cash flow projection.
---@param tool hippo.Tool
---@param text string
---@return boolean
local function is_called_for(tool, text)
  local terms = retrieval.terms(text)
  local said, shared = tables.by_key(terms), 0
  for _, term in ipairs(retrieval.terms(table.concat(tool.keywords or NONE, " "))) do
    if said[term] then return true end
  end
  for _, term in ipairs(retrieval.terms(tool.name .. " " .. (tool.description or ""))) do
    shared, said[term] = shared + (said[term] and 1 or 0), nil
  end
  return shared >= math.max(2, #terms // TERMS_PER_CHANCE)
end

---@class hippo.ToolQuery
---@field text string
---@field earlier? string What was said just before, which counts for less.
---@field limit integer
---@field floor? number The least score worth returning, as a share of the best.
---@field is_strict? boolean Return only tools that have more than a chance word in common with the text.
---@field mask? string A zero at byte n leaves tool n out.
---@field is_patient? boolean Wait for embeddings, however slow.
---@field likeness? table<integer, number> Scores from embeddings, to add to those of words, of which the best is 1.

---@param query hippo.ToolQuery
---@return hippo.Tool[] tools best first
---@return number[]? shares of the best score
---@return number? strength of the best match by words, for a text of this length and a catalogue of this size
function Ranking:rank(query)
  local text = ends_of(query.text)
  if is_arithmetic(text) then text = "calculate arithmetic " .. text end
  local groups = self:add_groups({}, text, 1)
  if self.has_routes then self:add_groups(groups, implied_by(text), IMPLIED) end
  if query.earlier then self:add_groups(groups, ends_of(query.earlier), EARLIER_MESSAGE) end
  if #groups == 0 and not query.likeness then return {} end
  local scores, points = self:match(groups, query)
  if query.is_strict and points < CHANCE_POINTS then return {} end
  local fit = actions.fit(text)
  self:weigh(scores, groups, fit, 1)
  if query.likeness then self:weigh(query.likeness, groups, fit) end
  self:favour_sentences(text, scores, query.mask)
  for word in text:gmatch("%a[%w_.-]*%w") do
    local named = word:find(".[_.%u]") and self.numbers[word]
    if named and (not query.mask or query.mask:byte(named) ~= 0) then scores[named] = NAMED end
  end
  for number, score in pairs(query.likeness or {}) do
    scores[number] = (scores[number] or 0) + score
  end
  self:spread(by_score(scores), scores, query.mask)

  local order, found, shares = by_score(scores), {}, {}
  for place = 1, math.min(query.limit, #order) do
    if scores[order[place]] < scores[order[1]] * (query.floor or 0) then break end
    local tool = self.tools[order[place]]
    if not query.is_strict or is_called_for(tool, text) then
      found[#found + 1], shares[#found + 1] = tool, scores[order[place]] / scores[order[1]]
    end
  end
  return found, shares, points / math.sqrt(math.max(#groups, 1)) / math.log(#self.tools + 1)
end

return Ranking

-- Reads and checks seed.yaml. Nothing here needs a memory store.
local check = require("hippodb_agent.lib.check")
local crypto = require("hippodb_agent.core.crypto")
local dates = require("hippodb_agent.features.memory.dates")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")

local M = {}

local MAX_BYTES = 16 << 20
local MAX_PROBLEMS = 20
local MAX_LABEL_BYTES = 512
local EDGE_TYPES = { "RELATED_TO", "SIMILAR_TO", "IS_A", "CATEGORY_INCLUDES", "PRECEDES" }

---@class hippo.SeedConcept
---@field label string
---@field type string
---@field description? string
---@field tags string[]
---@field aliases string[]
---@field facts table[]
---@field timeline table[]
---@field properties? table
---@field line integer

---@class hippo.SeedBridgeTool
---@field tool string
---@field weight number
---@field edge_type string
---@field description? string
---@field line integer

---@class hippo.SeedWorkflow
---@field name string
---@field description? string
---@field chain string[]
---@field weight number
---@field edge_type string
---@field line integer

---@class hippo.Seed
---@field path? string
---@field digest string of its text; empty when there is none
---@field labels table<string, true> of its concepts
---@field mentions { name: string, line: integer }[] each place that names a tool
---@field concepts hippo.SeedConcept[]
---@field intents { phrases: string[], tools: string[], line: integer }[]
---@field bridges { concept: string, tools: hippo.SeedBridgeTool[], line: integer }[]
---@field workflows hippo.SeedWorkflow[]
---@field rules { label: string, when: string, then: string, tools: string[], properties?: table, line: integer }[]

-- A reader takes the value at parent[key], which is not null, and returns it cleaned, or nil after a complaint.

local function complain(file, parent, key, message, ...)
  file.problems[#file.problems + 1] = { line = file.lines(parent, key), text = message:format(...) }
end

local function text(file, parent, key, name)
  local value = parent[key]
  local _, written = file.lines(parent, key)
  if type(value) ~= "string" then value = written end -- 1.50 and true stay as they were typed
  if not value then
    return complain(file, parent, key, '%s must be text; put it in quotes if it holds ": " or starts with [ or {', name)
  end
  return value:match("^.*%S") or ""
end

local function word(file, parent, key, name)
  local value = text(file, parent, key, name)
  if value == "" then return complain(file, parent, key, "%s is empty", name) end
  return value and value:match("%S.*")
end

local function label(file, parent, key, name)
  local value = word(file, parent, key, name)
  if value and #value > MAX_LABEL_BYTES then
    return complain(file, parent, key, "%s is longer than %d bytes", name, MAX_LABEL_BYTES)
  end
  return value
end

local function flag(file, parent, key, name)
  if type(parent[key]) == "boolean" then return parent[key] end
  return complain(file, parent, key, "%s must be true or false", name)
end

local function weight(file, parent, key, name)
  local _, written = file.lines(parent, key)
  local value = tonumber(written or "")
  if value and value >= 0 and value <= 1 then return value end
  return complain(file, parent, key, "%s must be a number from 0 to 1", name)
end

local function date(file, parent, key, name)
  local written = word(file, parent, key, name)
  if not written then return nil end
  local value, problem = dates.read(written)
  return value or complain(file, parent, key, "%s %s", json.encode(written), problem)
end

local function edge_type(file, parent, key, name)
  local value = word(file, parent, key, name)
  if not value then return nil end
  for _, known in ipairs(EDGE_TYPES) do
    if value:upper() == known then return known end
  end
  return complain(file, parent, key, "%s must be one of %s", name, table.concat(EDGE_TYPES, ", "))
end

local function mapping(file, parent, key, name)
  if json.kind(parent[key]) == "object" then return parent[key] end
  return complain(file, parent, key, "%s must be a mapping of names to values", name)
end

local function list_of(read_item, least)
  return function(file, parent, key, name)
    local items = parent[key]
    if json.kind(items) ~= "array" and (type(items) ~= "table" or next(items)) then
      return complain(file, parent, key, '%s must be a list: write [a, b], or start each item with "- "', name)
    end
    if #items < (least or 0) then
      return complain(file, parent, key, "%s needs at least %d item%s", name, least, least == 1 and "" or "s")
    end
    local list, lines = json.array({}), {}
    for index, item in ipairs(items) do
      lines[#list + 1] = file.lines(items, index)
      if item == json.null then
        complain(file, items, index, "an item of %s is empty", name)
      else
        list[#list + 1] = read_item(file, items, index, "an item of " .. name)
      end
    end
    file.item_lines[list] = lines
    return list
  end
end

-- Each field is { key, reader, required = true | default = value }. A list that is absent reads as empty.
local function record(fields)
  local keys = {}
  for index, field in ipairs(fields) do
    keys[index], keys[field[1]] = field[1], true
  end
  return function(file, parent, key, name)
    local given = parent[key]
    if json.kind(given) ~= "object" then
      return complain(file, parent, key, "%s must be a mapping with the keys %s", name, table.concat(keys, ", "))
    end
    local entry, problems_before = { line = (file.lines(parent, key)) }, #file.problems
    for _, written in ipairs(json.keys(given)) do
      if not keys[written] then
        complain(file, given, written, "unknown key %s%s", json.encode(written), check.suggest(written, keys))
      end
    end
    local misspelt = #file.problems > problems_before
    for _, field in ipairs(fields) do
      local field_key, read = field[1], field[2]
      if given[field_key] ~= nil and given[field_key] ~= json.null then
        entry[field_key] = read(file, given, field_key, field_key)
      elseif field.required and not misspelt then
        complain(file, given, field_key, "%s has no %s", name, field_key)
      else
        entry[field_key] = field.list and json.array({}) or field.default
      end
    end
    return entry
  end
end

local fact = record({ { "attribute", word, required = true }, { "value", word, required = true }, { "multi", flag } })

local event = record({
  { "date", date, required = true },
  { "event", word, required = true },
  { "detail", text },
  { "tags", list_of(word) },
})

local cluster = record({ { "id", word, required = true }, { "weight", weight, default = 0.7 }, { "context", text } })

local concept = record({
  { "label", label, required = true },
  { "type", word, default = "DOMAIN" },
  { "description", text },
  { "tags", list_of(word), list = true },
  { "aliases", list_of(label), list = true },
  { "facts", list_of(fact), list = true },
  { "timeline", list_of(event), list = true },
  { "clusters", list_of(cluster), list = true },
  { "properties", mapping },
})

local intent = record({
  { "phrases", list_of(label, 1), required = true },
  { "tools", list_of(label, 1), required = true },
})

local weighted_tool = record({
  { "tool", label, required = true },
  { "weight", weight, default = 0.7 },
  { "description", text },
  { "edge_type", edge_type },
})

local function bridge_tool(file, parent, key, name)
  if json.kind(parent[key]) == "object" then return weighted_tool(file, parent, key, name) end
  return { tool = label(file, parent, key, name), weight = 0.7, line = file.lines(parent, key) }
end

local bridge = record({
  { "concept", label, required = true },
  { "edge_type", edge_type, default = "RELATED_TO" },
  { "tools", list_of(bridge_tool, 1), required = true },
})

local workflow = record({
  { "name", label, default = "workflow" },
  { "description", text },
  { "chain", list_of(label, 2), required = true },
  { "weight", weight, default = 0.6 },
  { "edge_type", edge_type, default = "PRECEDES" },
})

local rule = record({
  { "label", label, required = true },
  { "when", word, required = true },
  { "then", word, required = true },
  { "tools", list_of(label), list = true },
  { "properties", mapping },
})

local document = record({
  { "concepts", list_of(concept), list = true },
  { "intents", list_of(intent), list = true },
  { "bridges", list_of(bridge), list = true },
  { "workflows", list_of(workflow), list = true },
  { "rules", list_of(rule), list = true },
})

-- Two entries of one name would be one concept in memory, and one of them would be lost.
local function check_repeats(file, seed)
  local function note(seen, name, line, message)
    local first = seen[name:lower()]
    if first then
      file.problems[#file.problems + 1] = { line = line, text = message:format(json.encode(name), first) }
    end
    seen[name:lower()] = first or line and "on line " .. line or "above"
  end
  local labels = {}
  for _, section in ipairs({ seed.concepts, seed.rules }) do
    for _, entry in ipairs(section) do
      note(labels, entry.label, entry.line, "the label %s is already used %s")
      local attributes = {}
      for _, item in ipairs(entry.facts or {}) do
        if not item.multi then
          note(attributes, item.attribute, item.line, "%s already has a value %s; add `multi: true` to keep both")
        end
      end
    end
  end
end

-- Every mention of a tool, in the order of the sections.
local function tool_mentions(file, seed)
  local mentions = {}
  local function add(names)
    for index, name in ipairs(names) do
      mentions[#mentions + 1] = { name = name, line = file.item_lines[names][index] }
    end
  end
  for _, entry in ipairs(seed.intents) do
    add(entry.tools)
  end
  for _, entry in ipairs(seed.bridges) do
    for _, item in ipairs(entry.tools) do
      mentions[#mentions + 1] = { name = item.tool, line = item.line }
    end
  end
  for _, entry in ipairs(seed.workflows) do
    add(entry.chain)
  end
  for _, entry in ipairs(seed.rules) do
    add(entry.tools)
  end
  return mentions
end

---@param name string
---@param line? integer
---@return string
function M.place(name, line) return line and ("%s:%d"):format(name, line) or name end

local function report(name, problems)
  for index, problem in ipairs(problems) do
    problem.order = (problem.line or 0) << 32 | index
  end
  table.sort(problems, function(a, b) return a.order < b.order end)
  local lines = {}
  for index = 1, math.min(#problems, MAX_PROBLEMS) do
    lines[index] = ("%s: %s"):format(M.place(name, problems[index].line), problems[index].text)
  end
  if #problems > MAX_PROBLEMS then lines[#lines + 1] = ("... and %d more"):format(#problems - MAX_PROBLEMS) end
  return errors.new("invalid", table.concat(lines, "\n"))
end

---@param root any
---@param lines hippo.YamlLines
---@param name string
---@param source string
---@return hippo.Seed? seed, hippo.Error? err
local function read(root, lines, name, source)
  local file = { lines = lines, problems = {}, item_lines = {} }
  local seed = document(file, { root == json.null and {} or root }, 1, "a seed")
  if not file.problems[1] then check_repeats(file, seed) end
  if not seed or file.problems[1] then return nil, report(name, file.problems) end

  for _, entry in ipairs(seed.bridges) do
    for _, item in ipairs(entry.tools) do
      item.edge_type = item.edge_type or entry.edge_type
    end
  end
  seed.labels = {}
  for _, entry in ipairs(seed.concepts) do
    seed.labels[entry.label] = true
  end
  seed.path, seed.digest, seed.mentions = name, crypto.hex(crypto.sha256(source)), tool_mentions(file, seed)
  return seed
end

---@param source string YAML
---@param name string for messages
---@return hippo.Seed? seed, hippo.Error? err Each problem is a line that reads "NAME:LINE: cause".
function M.parse(source, name)
  if #source > MAX_BYTES then
    return nil, errors.new("too_large", ("%s: a seed may hold at most %d MiB"):format(name, MAX_BYTES >> 20))
  end
  local root, lines = require("hippodb_agent.lib.yaml").decode(source, { name = name, lines = true })
  if root == nil then
    return nil, errors.new("invalid", lines --[[@as string]])
  end
  ---@cast lines hippo.YamlLines
  return read(root, function(parent, key)
    local line, written = lines(parent, key)
    return line or 1, written
  end, name, source)
end

---Checks a seed that is written in Lua, and so has no lines.
---@param value table
---@param name string for messages
---@return hippo.Seed? seed, hippo.Error? err
function M.from_table(value, name)
  local source = json.encode(value)
  return read(json.decode(source), function(parent, key)
    local kind = json.kind(parent[key])
    return nil, (kind == "number" or kind == "boolean" or kind == "string") and tostring(parent[key]) or nil
  end, name, source)
end

return M

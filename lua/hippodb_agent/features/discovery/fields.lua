---What the ranking reads of a tool: its texts with their weights, its action, and how prominent it is in its API.
local actions = require("hippodb_agent.features.discovery.actions")
local retrieval = require("hippodb_agent.core.retrieval")
local text = require("hippodb_agent.core.text")

local M = {}

-- Weights of a tool's fields; the description counts 1.
local NAME, KEYWORD, PHRASE, PARAMETER, ROUTE = 2.5, 2.5, 1.5, 0.5, 0.5
-- A tool's weight rises by MAIN_PATH for the routes that extend its path, and by MAIN_NOUN for those that extend its
-- noun. A deprecated tool's weight is multiplied by DEPRECATED.
local MAIN_PATH, MAIN_NOUN, DEPRECATED = 0.03, 0.05, 0.7
local MAX_PARAMETER_DEPTH, MAX_SUMMARY_BYTES, NONE = 4, 120, {}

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
---@param seed table
---@return table<string, (string|number)[]>
function M.of_seed(seed)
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

---@class hippo.ToolTraits
---@field subjects string[][] the terms of its name, and those of its summary, but for common verbs
---@field action? string
---@field path? string of its route, with `{}` for each value
---@field weight number what its score is multiplied by

---Stands for "me", which is a stop word and so in no index.
M.ONESELF = "oneself"
local IS_ONESELF = { me = true, my = true, self = true, current = true }

local function subject_of(terms)
  local subject, seen = {}, { id = true }
  for _, term in ipairs(terms) do
    if not seen[term] and not actions.is_verb(term) then subject[#subject + 1] = term end
    seen[term] = true
  end
  return subject
end

---The fixed words of a path, and ONESELF if the tool is about its caller, as `/users/me` is.
local function route_words(path, name)
  for word in (path .. " " .. name):gmatch("%a+") do
    if IS_ONESELF[word] then return path .. " " .. M.ONESELF end
  end
  return path
end

---The first two results are lists of texts, each followed by its weight, as an index takes them.
---@param tool hippo.Tool
---@param from_seed? (string|number)[]
---@return (string|number)[] all that describes the tool
---@return (string|number)[] title the few words that say what it is for
---@return hippo.ToolTraits traits
function M.of(tool, from_seed)
  local method, path = (tool.route or ""):match("^(%u+) (.*)")
  path = path and path:gsub("%b{}", "{}")
  local description, deprecations = (tool.description or ""):gsub("^Deprecated%. ", "")
  if description == tool.route then description = "" end
  local summary = (text.cut(description, MAX_SUMMARY_BYTES) .. ". "):match("^(.-)[.:]%s")
  local route, keywords = path and route_words(path, tool.name) or "", table.concat(tool.keywords or NONE, " ")
  local plain = table.concat({ description, tool.domain or "", route, table.concat(tool.examples or NONE, " ") }, " ")
  local parameters = table.concat(add_schema_text({}, tool.parameters, 0), " ")
  local name_terms, summary_terms = retrieval.terms(tool.name), retrieval.terms(summary)
  local traits = {
    subjects = path and { subject_of(name_terms), summary ~= "" and subject_of(summary_terms) or nil } or NONE,
    action = actions.of_tool(method, { summary_terms[1] or "", table.unpack(name_terms) }, tool.effect),
    path = path and path:match("^[^#]*"),
    weight = deprecations > 0 and DEPRECATED or 1,
  }
  return { tool.name, NAME, keywords, KEYWORD, plain, 1, parameters, PARAMETER, table.unpack(from_seed or NONE) },
    { table.concat({ tool.name, summary, keywords }, " "), 1, route, ROUTE },
    traits
end

---Raises the weight of an API's main resources, which are those that other routes hang from.
---@param all hippo.ToolTraits[]
---@param pace fun() called between steps
function M.weigh_resources(all, pace)
  local below = {} -- how many routes go on from each path, and from each noun, wherever it stands
  for _, traits in ipairs(all) do
    for start, noun, stop in (traits.path or ""):gmatch("()([^/]+)()") do
      local path, is_collection = traits.path:sub(1, start - 2), traits.path:find("^/{}", stop)
      below[path] = (below[path] or 0) + 1
      if is_collection then below[noun] = (below[noun] or 0) + 1 end
    end
    pace()
  end
  for _, traits in ipairs(all) do
    if traits.path then
      local of_path, of_noun = below[traits.path] or 0, below[traits.path:gsub("/{}", ""):match("[^/]*$")] or 0
      traits.weight = traits.weight * (1 + MAIN_PATH * math.log(1 + of_path) + MAIN_NOUN * math.log(1 + of_noun))
    end
    pace()
  end
end

return M

-- Reads YAML as JSON values. Scalars follow YAML 1.2, so `no` and `2026-04-02` are text; so is `007`.
local core = require("hippodb_agent.core.yaml")
local json = require("hippodb_agent.core.json")

local M = {}

local MAX_DEPTH = 200
local MAX_ALIASED_BYTES = 16 * 1024 * 1024 -- what all aliases together may stand for
local NODE_BYTES = 16
local STANDARD_TAG = "tag:yaml.org,2002:"

local WORDS = {
  [""] = json.null,
  ["~"] = json.null,
  null = json.null,
  Null = json.null,
  NULL = json.null,
  ["true"] = true,
  True = true,
  TRUE = true,
  ["false"] = false,
  False = false,
  FALSE = false,
}

---@class hippo.YamlOptions
---@field name string? for messages
---@field lines boolean? also return a function that finds lines
---@field repeated_keys boolean? let the last of two equal keys win, instead of failing

---@alias hippo.YamlLines fun(container: table, key: string|integer|nil): integer?, string?

local function fail(line, message, ...) error({ line = line, message = message:format(...) }) end

local function plain_value(text)
  local word = WORDS[text]
  if word ~= nil then return word end
  if not text:find("^[-+]?%.?%d") or text:find("^[-+]?0%d") then return text end
  if text:find("^0x%x+$") and #text <= 17 then return tonumber(text) end
  if text:find("^0o[0-7]+$") and #text <= 22 then return tonumber(text:sub(3), 8) end
  if text:find("[^%d.eE+-]") or not tonumber(text) or math.abs(tonumber(text) or 0) == math.huge then return text end
  return json.decode(text) or tonumber(text) -- the codec keeps the digits of a long number
end

local function scalar_value(text, plain, tag)
  if not tag then return not plain and text or plain_value(text) end
  local name = tag:sub(1, #STANDARD_TAG) == STANDARD_TAG and tag:sub(#STANDARD_TAG + 1)
  if name == "int" or name == "float" or name == "bool" or name == "null" then return plain_value(text) end
  return text
end

local read_node

local function note(lines, key, line, text)
  if lines then
    lines.of[key], lines.text[key] = line, text
  end
end

local function read_sequence(reader, depth, lines)
  local list = {}
  while true do
    local value, line, text = read_node(reader, depth, reader.parser:next())
    if value == nil then return json.array(list) end
    list[#list + 1] = value
    note(lines, #list, line, text)
  end
end

-- `<<: *defaults` brings in the keys that the mapping does not set itself.
local function merge(reader, map, keys, source, line, lines)
  for _, other in ipairs(json.kind(source) == "array" and source or { source }) do
    if json.kind(other) ~= "object" then fail(line, "<< needs a mapping, or a list of mappings") end
    for _, key in ipairs(json.keys(other)) do
      if map[key] == nil then
        map[key], keys[#keys + 1] = other[key], key
        note(lines, key, line, lines and reader.lines[other].text[key])
      end
    end
  end
end

local function read_mapping(reader, depth, lines)
  local map, keys, merges = {}, {}, {}
  while true do
    local event, line, anchor, text, plain = reader.parser:next()
    local key = read_node(reader, depth, event, line, anchor, text)
    if key == nil then break end
    if type(key) ~= "string" then
      fail(line, "a key must be text; put quotes around a value that starts with { or [")
    end
    local value, _, value_text = read_node(reader, depth, reader.parser:next())
    if plain and key == "<<" then
      merges[#merges + 1] = { value, line }
    else
      if map[key] == nil then
        keys[#keys + 1] = key
      elseif not reader.repeated_keys then
        fail(line, "the key %s appears twice", json.encode(key))
      end
      map[key] = value
      note(lines, key, line, value_text)
    end
  end
  for _, entry in ipairs(merges) do
    merge(reader, map, keys, entry[1], entry[2], lines)
  end
  if keys[2] then json.order(map, keys) end
  return map
end

-- An alias shares its anchor's value, but is charged for the size and depth of a copy: readers will walk it as one.
local function read_alias(reader, depth, line, name)
  local anchored = reader.anchors[name]
  if not anchored then fail(line, "*%s does not follow a finished anchor of that name", name) end
  reader.bytes, reader.aliased_bytes = reader.bytes + anchored.bytes, reader.aliased_bytes + anchored.bytes
  reader.deepest = math.max(reader.deepest, depth + anchored.height)
  if reader.aliased_bytes > MAX_ALIASED_BYTES then
    fail(line, "the aliases stand for more than %d MB", MAX_ALIASED_BYTES >> 20)
  end
  if reader.deepest > MAX_DEPTH then fail(line, "nested more than %d deep", MAX_DEPTH) end
  return anchored.value, line, anchored.text
end

-- Returns the value that starts with the given event, its line and a scalar's text; nil at the end of a collection.
function read_node(reader, depth, event, line, anchor, text, plain, tag)
  if event == "end" then return nil end
  if event == "error" then
    fail(line, "%s", (anchor:gsub("that cannot start any token.*", "that cannot start a value, such as a tab, ` or @")))
  end
  if event == "alias" then return read_alias(reader, depth, line, anchor) end
  if depth > MAX_DEPTH then fail(line, "nested more than %d deep", MAX_DEPTH) end
  local bytes_before, deepest_before = reader.bytes, reader.deepest
  reader.bytes, reader.deepest = bytes_before + NODE_BYTES + (text and #text or 0), depth
  local value
  if event == "scalar" then
    value = scalar_value(text, plain, tag)
  else
    local lines = reader.lines and { start = line, of = {}, text = {} }
    value = (event == "mapping" and read_mapping or read_sequence)(reader, depth + 1, lines)
    if lines then reader.lines[value] = lines end
  end
  if anchor then
    local bytes, height = reader.bytes - bytes_before, reader.deepest - depth
    reader.anchors[anchor] = { value = value, text = text, bytes = bytes, height = height }
  end
  if deepest_before > reader.deepest then reader.deepest = deepest_before end
  return value, line, text
end

---@return any
local function read_document(reader)
  local document = json.null ---@type any
  while true do
    local value, line = read_node(reader, 0, reader.parser:next())
    if value == nil then return document end
    if value ~= json.null then
      if document ~= json.null then fail(line, "a second document starts here; only one is read") end
      document = value
    end
  end
end

---Empty text gives null. Values that an alias repeats are shared, so copy one before changing it.
---With `lines`, the second result gives the line of a member, or of the container itself when there is no such key,
---and then a scalar's text as it was written.
---@param text string
---@param options hippo.YamlOptions?
---@return any value nil on failure
---@return hippo.YamlLines|string|nil lines_or_problem the problem reads "NAME:LINE: cause"
function M.decode(text, options)
  options = options or {}
  local parser <close> = core.parser(text)
  local lines = options.lines and {} or nil
  local reader = { parser = parser, lines = lines, repeated_keys = options.repeated_keys, anchors = {} }
  reader.bytes, reader.aliased_bytes, reader.deepest = 0, 0, 0
  local ok, result = pcall(read_document, reader)
  if not ok then
    if type(result) ~= "table" then error(result, 0) end
    return nil, ("%s%d: %s"):format(options.name and options.name .. ":" or "line ", result.line, result.message)
  end
  return result,
    lines and function(container, key)
      local known = lines[container]
      if known then return known.of[key] or known.start, known.text[key] end
    end
end

return M

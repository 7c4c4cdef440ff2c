---JSON with long lists or long strings, while other tasks go on. The results are those of json.encode and json.decode.
local json = require("hippodb_agent.core.json")
local slices = require("hippodb_agent.lib.slices")
local task = require("hippodb_agent.core.task")
local text = require("hippodb_agent.core.text")

local M = {}

local ITEMS_PER_PART, MAX_PARTS = 64, 4096
---text.join puts every piece on the stack.
local MAX_PIECES = 100000
local LONG_STRING_BYTES = 64 << 10
local SLICE_BYTES, CUT_SEARCH_BYTES = 192 << 10, 64
---A search for quotes that skips this far at a time still lands well inside each long string.
local STRIDE_BYTES = LONG_STRING_BYTES // 2
---Places in a JSON string that lie within no escape, pair of escapes or UTF-8 character.
local CUTS = { "[/ ]()", ("[0-9A-Za-z]"):rep(6) .. "()", "()[\xC2-\xF4]" }
local RAW = getmetatable(json.raw("0"))

---@param value any
---@param depth integer how many tables down to look
---@return boolean
local function is_long(value, depth)
  if type(value) == "string" then return #value > LONG_STRING_BYTES end
  if type(value) ~= "table" then return false end
  if getmetatable(value) == RAW then return is_long(tostring(value), 0) end
  if rawlen(value) >= slices.LONG_LIST then return true end
  if depth == 0 then return false end
  for _, member in next, value do
    if is_long(member, depth - 1) then return true end
  end
  return false
end

---@param pieces string[]
---@param items any[]
---@param pace fun()
local function add_items(pieces, items, pace)
  local step = math.max(ITEMS_PER_PART, #items // MAX_PARTS)
  for first = 1, #items, step do
    local part = json.encode(table.move(items, first, math.min(first + step - 1, #items), 1, {}))
    pieces[#pieces + 1] = (first > 1 and "," or "[") .. part:sub(2, -2)
    pace()
  end
  pieces[#pieces + 1] = "]"
end

---@param pieces string[]
---@param value string
---@param pace fun()
local function add_escaped(pieces, value, pace)
  pieces[#pieces + 1] = '"'
  local first = 1
  while first <= #value do
    local last = first + SLICE_BYTES - 1
    last = last + #value:sub(last + 1, last + 3):match("^[\x80-\xBF]*") -- the rest of a character
    pieces[#pieces + 1], first = json.encode(value:sub(first, last)):sub(2, -2), last + 1
    pace()
  end
  pieces[#pieces + 1] = '"'
end

---@param list any[]
---@return any[]? items nil if it has named keys or gaps
local function copy_of_list(list)
  local count = 0
  for _ in next, list do
    count = count + 1
  end
  for i = 1, count do
    if rawget(list, i) == nil then return nil end
  end
  return table.move(list, 1, count, 1, {})
end

---Appends a value's JSON. A long string is a piece of its own, so that it is copied only once. A table is copied before
---the first wait, since its owner may change it meanwhile.
---@param pieces string[]
---@param value any
---@param depth integer
---@param pace fun()
local function add(pieces, value, depth, pace)
  local kind = is_long(value, depth) and (getmetatable(value) == RAW and "raw" or json.kind(value))
  local items = kind == "array" and copy_of_list(value)
  if kind == "raw" then
    pieces[#pieces + 1] = tostring(value)
  elseif kind == "string" and json.is_plain(value) then
    table.move({ '"', value, '"' }, 1, 3, #pieces + 1, pieces)
    pace()
  elseif kind == "string" then
    add_escaped(pieces, value, pace)
  elseif items and #items >= slices.LONG_LIST then
    add_items(pieces, items, pace)
  elseif items then
    for i, item in ipairs(items) do
      pieces[#pieces + 1] = i > 1 and "," or "["
      add(pieces, item, depth - 1, pace)
    end
    pieces[#pieces + 1] = "]"
  elseif kind == "object" and depth > 0 then
    local keys, members = json.keys(value), {}
    for i, key in ipairs(keys) do
      members[i] = rawget(value, key)
    end
    for i, key in ipairs(keys) do
      pieces[#pieces + 1] = (i > 1 and "," or "{") .. json.encode(tostring(key)) .. ":"
      add(pieces, members[i], depth - 1, pace)
    end
    pieces[#pieces + 1] = "}"
  else
    pieces[#pieces + 1] = json.encode(value) -- which also says what is wrong with a list
  end
end

---@param value table
---@param depth integer how deep its long lists and strings may lie
---@return string
function M.encode(value, depth)
  local pieces = {}
  add(pieces, value, depth, slices.pacer())
  return text.join(pieces[MAX_PIECES] and { table.concat(pieces) } or pieces)
end

---@param source string
---@param from integer
---@return integer? cut the first byte after a place, soon after `from`, where a JSON string can be cut
local function find_cut(source, from)
  local near = source:sub(from, from + CUT_SEARCH_BYTES)
  for _, pattern in ipairs(CUTS) do
    local cut = near:match(pattern)
    if cut then return from + cut - 1 end
  end
end

---The value of the text between two quotes.
---@param source string
---@param first integer
---@param quote integer the position of the second
---@param pace fun()
---@return string? value nil if that is not a whole JSON string, or cannot be cut into slices
local function read_string(source, first, quote, pace)
  if source:sub(quote - 1, quote - 1) == "\\" then return nil end
  if json.is_plain(source:sub(first, first + STRIDE_BYTES)) then
    local copy = text.part(source, first, quote - 1)
    pace()
    if json.is_plain(copy) then return copy end
  end
  local parts = {}
  while first < quote do
    local is_last = quote - first <= SLICE_BYTES + CUT_SEARCH_BYTES
    local cut = is_last and quote or find_cut(source, first + SLICE_BYTES)
    local part = cut and json.decode('"' .. source:sub(first, cut - 1) .. '"')
    if not (cut and part) then return nil end
    parts[#parts + 1], first = part, cut
    pace()
  end
  return text.join(parts)
end

---Each long stretch between two quotes is read in steps of its own. The decoder uses those that turn out to be strings.
---@param source string
---@return any value, hippo.Error? err
function M.decode(source)
  local strings, pace, first = {}, slices.pacer(), 1
  while true do
    local probe = first + STRIDE_BYTES
    local quote = source:find('"', probe, true)
    if not quote then break end
    pace()
    if quote - probe >= STRIDE_BYTES then
      first = first + (source:sub(first, probe):match('^.*"()') or 1) - 1
      strings[first] = read_string(source, first, quote, pace)
    end
    first = quote + 1
  end
  task.sleep(0)
  return json.decode_with(source, strings)
end

return M

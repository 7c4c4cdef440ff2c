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
---Bounds the search for long strings, in a text that is mostly escaped quotes.
local MAX_QUOTES = 400000
local RAW = getmetatable(json.raw("0"))

---@param value any
---@param depth integer how many tables down to look
---@return boolean
local function is_long(value, depth)
  if type(value) == "string" then return #value > LONG_STRING_BYTES end
  if type(value) ~= "table" or getmetatable(value) == RAW then return false end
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
  local kind = is_long(value, depth) and json.kind(value)
  local items = kind == "array" and copy_of_list(value)
  if kind == "string" and json.is_plain(value) then
    table.move({ '"', value, '"' }, 1, 3, #pieces + 1, pieces)
    pace()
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

---Each long stretch between two quotes is copied in a step of its own. The decoder uses those that turn out to be
---strings without escapes, as base64 is.
---@param source string
---@return any value, hippo.Error? err
function M.decode(source)
  local copies, pace, at = {}, slices.pacer(), 1
  for _ = 1, MAX_QUOTES do
    local quote = source:find('"', at, true)
    if not quote then break end
    if quote - at > LONG_STRING_BYTES then copies[at] = text.part(source, at, quote - 1) end
    at = quote + 1
    pace()
  end
  task.sleep(0)
  return json.decode_with(source, copies)
end

return M

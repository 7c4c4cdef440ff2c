---Decodes a large JSON text a part at a time, so that the loop can serve others meanwhile.
local core = require("hippodb_agent.core.gateway")
local json = require("hippodb_agent.core.json")

local M = {}

local PART_BYTES, MAX_DEPTH = 32 << 10, 200
local CLOSERS = { ["["] = "]", ["{"] = "}" }

---@param text string
---@param at integer
---@return string byte the first from `at` on that is no space
---@return integer where
local function peek(text, at)
  at = text:find("[^ \t\r\n]", at) or #text + 1
  return text:sub(at, at), at
end

---@param text string
---@param at integer
---@param pace fun()
---@param depth integer
---@return any value nil for bad JSON
---@return integer last
local function read(text, at, pace, depth)
  local opener, first = peek(text, at)
  local closer = CLOSERS[opener]
  local last = core.skip(text, first, closer and PART_BYTES or #text)
  if last then return json.decode(text:sub(first, last)), last end
  if not closer or depth == MAX_DEPTH then return nil, at end
  local container, keys = closer == "]" and json.array() or {}, {}
  local mark, mark_at = peek(text, first + 1)
  if mark == closer then return container, mark_at end
  last = first
  repeat
    local key = #container + 1 ---@type any
    local value
    if closer == "}" then
      key, last = read(text, last + 1, pace, depth + 1)
      mark, last = peek(text, last + 1)
      if type(key) ~= "string" or mark ~= ":" then return nil, at end
      keys[#keys + 1] = key
    end
    value, last = read(text, last + 1, pace, depth + 1)
    if value == nil then return nil, at end
    container[key] = value
    mark, last = peek(text, last + 1)
    pace()
  until mark ~= ","
  if mark ~= closer then return nil, at end
  return closer == "}" and json.order(container, keys) or container, last
end

---@param text string
---@param pace fun() is called between the parts
---@return any value nil for bad JSON
function M.decode(text, pace)
  local value, last = read(text, 1, pace, 0)
  if peek(text, last + 1) == "" then return value end
end

return M

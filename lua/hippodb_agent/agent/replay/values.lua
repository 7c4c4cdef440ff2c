---Values that a waiting call keeps for when it runs again: answers, and the results of its steps and writes.
local crypto = require("hippodb_agent.core.crypto")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")

local M = {}

---Marks an object that stands for a string which is not UTF-8, and so cannot be JSON.
local BYTES = "\1bytes"

---JSON, or the name under which the gateway holds that in memory because it has a card or a secret.
---@alias hippo.KeptValue string|{ held: string }

---@param value any
---@param depth integer
---@return any
local function to_json(value, depth)
  if type(value) == "string" and not utf8.len(value) then return { [BYTES] = crypto.base64(value) } end
  local kind = json.kind(value)
  if kind ~= "array" and kind ~= "object" or depth > 100 then return value end -- the encoder refuses what is wrong
  local copy = kind == "array" and json.array() or {}
  for key, member in pairs(value) do
    copy[key] = to_json(member, depth + 1)
  end
  return kind == "object" and json.order(copy, json.keys(value)) or copy
end

---@param value any
---@return any
local function from_json(value)
  if type(value) ~= "table" or value == json.null then return value end
  if value[BYTES] then return crypto.unbase64(value[BYTES]) end
  for key, member in pairs(value) do
    value[key] = from_json(member)
  end
  return value
end

---Raises for what is not a plain value, such as a function.
---@param value any
---@param err any
---@return string
function M.pack(value, err)
  local failure = type(err) == "table" and err.message and errors.from(err)
  return json.encode(to_json({ value = value, err = not failure and err or nil, failure = failure or nil }, 0))
end

---@param turn hippo.Turn
---@param packed string
---@param tool? hippo.Tool whose policies apply
---@param is_secret? boolean
---@return hippo.KeptValue
function M.seal(turn, packed, tool, is_secret)
  return turn.gateway and turn.gateway.seal(packed, tool, is_secret) or packed
end

---@param turn hippo.Turn
---@param kept hippo.KeptValue
---@return string? packed nil if the process that held it is gone
function M.unseal(turn, kept)
  if type(kept) == "string" then return kept end
  return turn.gateway and turn.gateway.unseal(kept)
end

---@param packed string
---@return any value, any err
function M.unpack(packed)
  local pair = from_json(json.decode(packed))
  return pair.value, pair.failure and errors.from(pair.failure) or pair.err
end

return M

---Keeps the escapes of a JSON file. A string with a masked value in it is decoded to be masked, and encoded afresh when
---the value is put back, so the file's "caf\u00e9" would be saved as "café".
local each_string = require("hippodb_agent.lib.json_strings").each
local json = require("hippodb_agent.core.json")

local M = {}

---A string as we would write it, with any JSON within it.
---@param token string
---@return string
local function plain(token)
  local value = token:find("\\", 1, true) and json.decode(token)
  return value and json.encode(each_string(value, plain)) or token
end

---Gives each string of `text` that the model did not spell out the spelling that it has in the file.
---@param text string with its values put back
---@param written string the model's arguments, as JSON
---@param bytes string the file's
---@return string
function M.restore(text, written, bytes)
  if not (bytes:find("\\[u/bf]") and written:find("_%d")) then return text end
  local spellings, own = {}, {}
  each_string(bytes, function(token)
    local key = plain(token)
    spellings[key] = spellings[key] or {}
    table.insert(spellings[key], token)
  end)
  for _, argument in pairs(json.decode(written) or {}) do
    each_string(tostring(argument), function(token) own[token] = true end)
  end
  return each_string(text, function(token)
    local known = not own[token] and spellings[plain(token)]
    return known and (known[2] and table.remove(known, 1) or known[1]) or nil
  end)
end

return M

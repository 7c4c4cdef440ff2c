---Keys of the safety lock, which are stored only as salted hashes.
local crypto = require("hippodb_agent.core.crypto")

local M = {}

local ROUNDS = 100000
local FORM = "^pbkdf2%$(%d%d?%d?%d?%d?%d?)%$(%x+)%$%x+$"

---@param key string
---@param salt? string
---@param rounds? integer
---@return string
function M.hash(key, salt, rounds)
  salt, rounds = salt or crypto.hex(crypto.random(16)), rounds or ROUNDS
  return ("pbkdf2$%d$%s$%s"):format(rounds, salt, crypto.hex(crypto.pbkdf2(key, salt, rounds)))
end

---@param stored string
---@return boolean
function M.is_hash(stored) return stored:find(FORM) ~= nil end

---@param stored string a hash, or the key itself if it came from the environment
---@param given string
---@return boolean
function M.matches(stored, given)
  local rounds, salt = stored:match(FORM)
  if rounds then return crypto.equal(M.hash(given, salt, math.max(1, math.tointeger(rounds) or 1)), stored) end
  return crypto.equal(crypto.sha256(stored), crypto.sha256(given))
end

return M

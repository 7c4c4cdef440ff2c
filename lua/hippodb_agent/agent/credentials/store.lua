---Tokens and registered clients. They lie in the journal, whose file is its owner's alone, under reserved users that no
---request can name: one for each person, and one for what is the agent's own. Failures are raised.
local callers = require("hippodb_agent.agent.callers")
local json = require("hippodb_agent.core.json")

local M = {}

M.AGENT = "\1tokens"

---@param user string?
---@return string owner
function M.owner_for(user) return M.AGENT .. callers.digest(user) end

---@param runtime hippo.Runtime
---@param owner string
---@param key string
---@return table? record, integer revision
function M.read(runtime, owner, key)
  local loaded = assert(runtime.journal:load(owner, key, 0))
  local body = loaded.slots and loaded.slots.record
  return body and json.decode(body), loaded.revision
end

---@param runtime hippo.Runtime
---@param owner string
---@param key string
---@param record table?
---@param revision? integer as it was read; by default whatever is there gives way
---@return integer? revision nil if another has written since
function M.write(runtime, owner, key, record, revision)
  local expected = revision or select(2, M.read(runtime, owner, key))
  local batch = { clear = expected > 0, slots = { record = record and json.encode(record) }, sync = true }
  local written, err = runtime.journal:append(owner, key, expected, batch)
  if err and err.code ~= "conflict" then error(err, 0) end
  return written or not revision and M.write(runtime, owner, key, record) or nil
end

---@param runtime hippo.Runtime
---@param user string?
---@param name? string of one service
---@param only_count? boolean
---@return integer count
function M.forget(runtime, user, name, only_count)
  local owner, count = M.owner_for(user), 0
  for _, place in ipairs(assert(runtime.journal:list(owner, { hidden = true }))) do
    if not name or place.conversation:match("^(.*) ") == name then
      count = count + 1
      assert(only_count or runtime.journal:remove(owner, place.conversation))
    end
  end
  return count
end

return M

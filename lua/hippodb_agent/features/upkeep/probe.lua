---Finds out whether an agent could store and answer a message now.
local errors = require("hippodb_agent.lib.errors")

local KEEPER = "\1health"

---@param runtime hippo.Runtime
---@return true? is_healthy
---@return hippo.Error? err with a `cause`
return function(runtime)
  local journal = runtime.journal
  local loaded, err = journal:load(KEEPER, "probe", 0)
  -- JetStream is only read. A write would stay in its replication logs, and a read already shows that it has a leader.
  if loaded and not runtime.settings.worker_nats_url then
    err = select(2, journal:append(KEEPER, "probe", loaded.revision, { slots = { at = tostring(os.time()) } }))
  end
  if err and err.code ~= "conflict" then return nil, errors.new("unavailable", err.message, { cause = "journal" }) end
  local _, unusable = runtime.model.describe()
  if unusable then return nil, errors.new("unavailable", unusable.message, { cause = "model" }) end
  return true
end

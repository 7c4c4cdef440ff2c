---@meta hippodb_agent.core.secrets

---Values in the engine's memory that outlast a reload and are never written. The oldest give way beyond 8 MiB.
---@class hippo.Secrets
---@field put fun(self: hippo.Secrets, key: string, value: string) the key must be new
---@field get fun(self: hippo.Secrets, key: string): string?
---@field drop fun(self: hippo.Secrets, prefix: string) removes those whose keys start with it
---@field close fun(self: hippo.Secrets)

local secrets = {}

---@param name string under which other states find it
---@return hippo.Secrets
function secrets.open(name) end

return secrets

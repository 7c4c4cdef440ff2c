---Who a request is from. `user` is a person's id, or nil for the local user, or the id of a guest: a caller who named
---nobody. A guest's id only keeps their conversation apart from all others. They have no long-term memory.
local crypto = require("hippodb_agent.core.crypto")

local M = {}

local GUEST_PREFIX = "anonymous:"

---The id of a guest.
---@param source string what tells this guest from all others, such as the id of their conversation
---@return string user
function M.guest(source) return GUEST_PREFIX .. crypto.hex(crypto.sha256(source):sub(1, 12)) end

---@param user any
---@return boolean
function M.is_guest(user) return type(user) == "string" and user:sub(1, #GUEST_PREFIX) == GUEST_PREFIX end

---Whom a server's request speaks for. With neither field, that is the local user.
---@class hippo.Identity
---@field user? string
---@field guest_of? string set for a guest: the key that they came by

---The `user` to give the agent. A guest's id is made from their key and the conversation's id, so anyone who has both
---is the same guest.
---@param identity hippo.Identity
---@param conversation string
---@return string?
function M.user_in(identity, conversation)
  return identity.guest_of and M.guest(identity.guest_of .. "\0" .. conversation) or identity.user
end

---Stands for a user in the names of journal records, where their own name must not. It is stored, so it cannot change.
---@param user string?
---@return string
function M.digest(user) return crypto.hex(crypto.sha256(user or "")):sub(1, 32) end

return M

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

return M

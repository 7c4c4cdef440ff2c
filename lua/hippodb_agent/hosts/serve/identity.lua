---Whom a request speaks for: a user whom it names, the local user, or nobody.
local access = require("hippodb_agent.hosts.serve.access")
local crypto = require("hippodb_agent.core.crypto")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")

local M = {}

local NOBODY = { null = true, undefined = true, none = true, anonymous = true, ["[object object]"] = true }

---The signature is not checked: only a key that may name any user gets to send this token.
---@param token string
---@return string
local function subject_of(token)
  local payload = (token:match("^[%w_-]+%.([%w_-]+)%.") or ""):gsub("[_-]", { ["-"] = "+", ["_"] = "/" })
  local claims = json.decode(crypto.unbase64(payload .. ("="):rep(-#payload % 4)) or "")
  if json.kind(claims) == "object" and type(claims.sub) == "string" and claims.sub ~= "" then return claims.sub end
  error(errors.new("invalid", "X-OpenWebUI-User-Jwt: expected a token with the user's id in `sub`"))
end

---A name as it was given, or nil if it is a blank, "null", an unfilled template or the like. Front ends send those when
---they have no id, and all such callers would otherwise share one user.
---@param value any
---@return any value nil if it names nobody and nothing
function M.given(value)
  if type(value) ~= "string" then return value end
  local is_unfilled = value:find("^%s*$") or value:find("^%$?{.*}$") or value:find("^<[%a_-]+>$")
  return not (is_unfilled or NOBODY[value:lower()]) and value or nil
end

local given = M.given

---A front end's header comes first, since some let their users write the body.
---@param visit hippo.Visit
---@param body table
---@return any
local function name_in(visit, body)
  local headers, user = visit.request.headers, body.user
  user = given(json.kind(user) == "object" and user.id or user) or given(visit.request.query.user)
  if visit.caller.is_authenticated then return user end -- the author's function has had the headers to go by
  local token = given(headers["x-openwebui-user-jwt"])
  return given(headers["x-openwebui-user-id"]) or token and subject_of(token) or user or given(body.safety_identifier)
end

---Raises unless the caller may speak for the one whom they name.
---@param visit hippo.Visit
---@param body? table
---@param is_front_end? boolean the protocol is one by which a program speaks for many people, often without a key
---@return hippo.Identity
function M.of(visit, body, is_front_end)
  local caller, wish = visit.caller, visit.request.headers["x-local-user"]
  local user = access.user_for(caller, name_in(visit, body or {}), "trusted")
  if user then return { user = user } end
  if wish and wish ~= "true" and wish ~= "false" then
    errors.raise("invalid", "X-Local-User: expected true or false")
  end
  if wish == "true" and not caller.may_be_local then errors.raise("forbidden", "X-Local-User takes an operator key") end
  local is_local = wish == "true" or not wish and not is_front_end and visit.app.access.is_open
  return { guest_of = not is_local and caller.source or nil }
end

return M

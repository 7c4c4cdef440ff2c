---Checks the `oauth` of a backend or an MCP server.
local check = require("hippodb_agent.lib.check")

local M = {}

local FIELDS = {
  grant = "string?",
  client_id = "string?",
  client_secret = "string?",
  client_metadata_url = "string?",
  scopes = "strings?",
  issuer = "string?",
  authorize_url = "string?",
  token_url = "string?",
  params = "table?",
}

---@param oauth table
---@return string?
local function problem_of(oauth)
  local is_own = oauth.grant == "client_credentials"
  local problem = check.fields_problem(oauth, FIELDS)
  if problem then return problem end
  if oauth.grant and not is_own and oauth.grant ~= "authorization_code" then
    return 'grant: expected "authorization_code" or "client_credentials"'
  elseif is_own and not oauth.client_secret then
    return "client credentials need a client_id and a client_secret"
  elseif (oauth.client_secret or oauth.token_url) and not oauth.client_id then
    return "client_id: is missing"
  elseif not is_own and (oauth.token_url == nil) ~= (oauth.authorize_url == nil) then
    return "give authorize_url and token_url together"
  end
end

---@param entry table
---@return string? problem
function M.problem(entry)
  if not entry.oauth then return nil end
  if entry.bearer or entry.basic then return "oauth: it cannot stand beside bearer or basic" end
  local problem = entry.oauth ~= true and problem_of(entry.oauth)
  return problem and "oauth: " .. problem or nil
end

return M

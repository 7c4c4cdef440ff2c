-- A service on loopback with its own authorization server. /api/me and the MCP tool `whoami` tell who is calling, and
-- carelessly repeat the token. A refresh token is good once. A token "fixed-NAME" is always good.
local crypto = require("hippodb_agent.core.crypto")
local hippo = require("hippodb_agent")
local http = require("hippodb_agent.serve.http")

local M = {}

local Mock = {}
Mock.__index = Mock

local function fields_of(text)
  local fields = {}
  for name, value in text:gmatch("([^&=?]+)=([^&]*)") do
    fields[name] = value:gsub("%%(%x%x)", function(hex) return string.char(tonumber(hex, 16)) end)
  end
  return fields
end

local function fresh(prefix) return prefix .. crypto.hex(crypto.random(12)) end

-- Plays the user who follows a link and agrees. Gives the address to which their browser is sent.
function Mock:agree(link, user)
  local asked, code = fields_of(link), fresh("code")
  self.codes[code] = { user = user, challenge = asked.code_challenge, redirect = asked.redirect_uri }
  return ("%s?code=%s&state=%s"):format(asked.redirect_uri, code, asked.state)
end

function Mock:user_of_grant(request)
  local sent = fields_of(request.body)
  table.insert(self.grants, sent.grant_type)
  if sent.grant_type == "client_credentials" then
    return request.headers.authorization == "Basic " .. crypto.base64("robot:robot-secret") and "robot"
  elseif sent.grant_type == "refresh_token" then
    local user = self.refresh[sent.refresh_token]
    self.refresh[sent.refresh_token] = nil
    return user
  end
  local code = self.codes[sent.code] or {}
  self.codes[sent.code] = nil
  local proof = crypto.base64(crypto.sha256(sent.code_verifier)):gsub("[+/=]", { ["+"] = "-", ["/"] = "_", ["="] = "" })
  return code.challenge == proof and code.redirect == sent.redirect_uri and code.user
end

function Mock:speak_mcp(request, response, user, token)
  local message, session = hippo.json.decode(request.body or ""), request.headers["mcp-session-id"]
  if not (message and message.id) then return response:send(request.method == "POST" and 202 or 405) end
  local result
  if message.method == "initialize" then
    session = fresh("session")
    self.sessions[session] = user
    result = { protocolVersion = "2025-11-25", capabilities = { tools = {} } }
  elseif self.sessions[session or ""] ~= user then
    return response:json(400, { error = "that is not yours" })
  elseif message.method == "tools/list" then
    result =
      { tools = self.tools_of and self.tools_of(user) or { { name = "whoami", inputSchema = { type = "object" } } } }
  else
    result = { content = { { type = "text", text = ("%s by %s"):format(user, token) } } }
  end
  response:json(200, { jsonrpc = "2.0", id = message.id, result = result }, { ["mcp-session-id"] = session })
end

function Mock:handle(request, response)
  local url, path = self.url, request.path
  if path == "/.well-known/oauth-protected-resource" then
    return response:json(200, { resource = url, authorization_servers = { url }, scopes_supported = { "read" } })
  elseif path == "/.well-known/oauth-authorization-server" then
    local endpoints = { issuer = url, token_endpoint = url .. "/token", registration_endpoint = url .. "/register" }
    endpoints.authorization_endpoint = url .. "/authorize"
    return response:json(200, endpoints)
  elseif path:find("well%-known") then
    return response:send(404)
  elseif path == "/register" then
    return response:json(201, { client_id = fresh("client") })
  elseif path == "/token" then
    local user, access, refresh = self:user_of_grant(request), fresh("access"), fresh("refresh")
    if not user then return response:json(400, { error = "invalid_grant" }) end
    self.access[access], self.refresh[refresh] = user, user
    self.issued[#self.issued + 1], self.issued[#self.issued + 2] = access, refresh
    return response:json(200, { access_token = access, refresh_token = refresh, expires_in = self.life_s })
  end
  local token = (request.headers.authorization or ""):match("^Bearer (.*)") or ""
  local user = self.access[token] or token:match("^fixed%-(.*)")
  if not user then return response:json(401, {}, { ["www-authenticate"] = 'Bearer error="invalid_token"' }) end
  if path == "/mcp" then return self:speak_mcp(request, response, user, token) end
  table.insert(self.served, user)
  response:json(200, { user = user, by = token, tenant = request.headers["x-tenant"] })
end

function Mock:__close() self.server:close() end

function M.start()
  local mock = { codes = {}, access = {}, refresh = {}, sessions = {}, issued = {}, grants = {}, served = {} }
  setmetatable(mock, Mock)
  mock.server = assert(http.listen({ host = "127.0.0.1", port = 0, handler = function(...) mock:handle(...) end }))
  mock.url, mock.life_s = mock.server.url, 3600
  return mock
end

return M

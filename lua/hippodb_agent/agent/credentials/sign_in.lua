---A user's sign-in: the call waits, the host gets a link, and the answer that the browser brings back resumes the call.
---What the link needs to be finished is kept as a timer, so that any process can finish it, and so that it expires.
local crypto = require("hippodb_agent.core.crypto")
local discovery = require("hippodb_agent.http.oauth.discovery")
local errors = require("hippodb_agent.lib.errors")
local oauth = require("hippodb_agent.http.oauth")
local time = require("hippodb_agent.core.time")
local timers = require("hippodb_agent.agent.timers")
local tokens = require("hippodb_agent.agent.credentials.tokens")
local upward = require("hippodb_agent.agent.upward")

local M = {}

local LIFE_S = 86400

---@param state string
---@return string id of the timer
function M.id_of(state) return "link " .. crypto.hex(crypto.sha256(state)) end

---OAUTH_REDIRECT_URL, or else a port of this machine's that is opened for the purpose (RFC 8252). Raises.
---@param runtime hippo.Runtime
---@return string
function M.redirect_url(runtime)
  local settings, state = runtime.settings, runtime:state(M)
  if settings.oauth_redirect_url then return settings.oauth_redirect_url end
  if settings.worker_nats_url then errors.raise("config", "with workers, a sign-in needs OAUTH_REDIRECT_URL") end
  state.server = state.server
    or runtime:own(assert(require("hippodb_agent.http.server").listen({
      host = "127.0.0.1",
      port = 0,
      handler = function(request, response)
        local page = require("hippodb_agent.http.oauth.page")
        page.send(response, runtime.host:submit("sign_in", { url = page.url_of(request) }):wait())
      end,
    })))
  return state.server.url .. "/"
end

---Makes the call wait for its user to sign in, and so never returns. Where nothing can wait, it gives the link in an
---event and raises.
---@param service hippo.Service
---@param call hippo.Call
---@param challenge hippo.Challenge
---@param held? hippo.StoredTokens
function M.ask(service, call, challenge, held)
  local runtime, turn, options = service.runtime, call.turn, service.oauth --[[@as hippo.OAuthOptions]]
  if turn.is_guest then errors.raise("auth", "it needs a sign-in, and a caller who names nobody cannot have one") end
  local server = discovery.find(tokens.fetcher(runtime), service.url, options, challenge)
  local redirect = runtime.settings.oauth_redirect_url or upward.ask(turn, "redirect_url", {})
  local scopes = tokens.scopes_for(service, server, challenge, held)
  local client = tokens.client_for(service, server, redirect)
  local url, flow = oauth.link(server, client, { scopes = scopes, redirect_url = redirect, params = options.params })
  local link = assert(timers.set(runtime, {
    kind = "link",
    id = M.id_of(flow.state),
    at = time.now() + LIFE_S,
    user = turn.user,
    origin = turn.origin,
    value = { service = service.name, key = tokens.key_of(service), flow = flow, client = client, scopes = scopes },
  }))
  local text = ("This needs a sign-in to %s."):format(service.name:match("%.(.*)"))
  local wait = { kind = "sign_in", key = service.name, service = service.name, text = text, url = url }
  wait.expires_at = time.format(link.at)
  -- It returns once for a sign-in that is over, which has then proved not to be enough.
  repeat
  until not pcall(call.wait, call, wait)
  turn:emit({ type = "sign_in_required", service = service.name, url = url })
  errors.raise("sign_in_required", "%s", text)
end

return M

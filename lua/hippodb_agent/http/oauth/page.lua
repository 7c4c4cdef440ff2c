---The page to which a user's browser returns after a sign-in.
local encoding = require("hippodb_agent.lib.encoding")

local M = {}

local HEADERS = {
  ["content-type"] = "text/plain; charset=utf-8",
  ["x-content-type-options"] = "nosniff",
  ["cache-control"] = "no-store",
  ["referrer-policy"] = "no-referrer",
}

---@param request hippo.HttpRequest
---@return string url as the request "sign_in" takes it
function M.url_of(request)
  local query = request.query
  return (
    assert(
      encoding.build("/", { query = { state = query.state, code = query.code, iss = query.iss, error = query.error } })
    )
  )
end

---Has the person finish the sign-in where it is known who they are: in their chat.
---@param response hippo.Responder
---@param url string
function M.send_message(response, url)
  local text = "To finish signing in, send the line below as your next message, in the chat that gave you the link.\n"
    .. "Give it to nobody else: they could act as you. If the link came from another person, close this page.\n\n"
  response:send(200, ("%s/signin %s\n"):format(text, require("hippodb_agent.core.crypto").hex(url)), HEADERS)
end

---@param response hippo.Responder
---@param done? { service: string, user: string? }
---@param err? hippo.Error
function M.send(response, done, err)
  if not done then return response:send(400, ("You are not signed in: %s.\n"):format(assert(err).message), HEADERS) end
  local who = done.user and " for " .. done.user or ""
  response:send(
    200,
    ("Signed in to %s%s. You can close this page.\n"):format(done.service:match("%.(.*)"), who),
    HEADERS
  )
end

return M

---The routes by which a user's sign-in to a backend or an MCP server is finished, or undone.
local body = require("hippodb_agent.http.body")
local errors = require("hippodb_agent.lib.errors")
local page = require("hippodb_agent.http.oauth.page")
local user_of = require("hippodb_agent.hosts.serve.api.schedules").user_of

local M = {}

---Whoever follows a link need not be the user who was given it. So a sign-in is finished here only if the browser is
---known to be that user's, or is at this machine. Any other gets a message that only that user can use.
---@param visit hippo.Visit
function M.arrive(visit)
  local url, access = page.url_of(visit.request), visit.app.access
  local caller = errors.catch(access.identify, access, visit.request)
  local is_known = caller and (caller.user or access.is_open)
  local query = visit.request.query
  if not is_known and query.state and query.code then return page.send_message(visit.response, url) end
  if not is_known then return page.send(visit.response, nil, errors.new("auth", "the service gave no code")) end
  page.send(visit.response, visit.agent.handle:request("sign_in", { url = url, user = assert(caller).user }))
end

---For an application that takes the browser's return itself, and so can tell that its user was given the link.
---@param visit hippo.Visit
---@return table?, hippo.Error?
function M.finish(visit)
  local args = body.object(visit.request, { url = "string", user = "string?" })
  return visit.agent.handle:request("sign_in", { url = args.url, user = user_of(visit, args), own = true })
end

---@param visit hippo.Visit
---@return table?, hippo.Error?
function M.sign_out(visit)
  return visit.agent.handle:request("sign_out", { user = user_of(visit), service = visit.request.query.service })
end

return M

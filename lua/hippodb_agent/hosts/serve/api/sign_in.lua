---The routes by which a user's sign-in to a backend or an MCP server is finished, or undone.
local body = require("hippodb_agent.http.body")
local page = require("hippodb_agent.http.oauth.page")
local user_of = require("hippodb_agent.hosts.serve.api.schedules").user_of

local M = {}

---A browser brings no key. The link's `state`, which cannot be guessed, says whose sign-in it is.
---@param visit hippo.Visit
function M.arrive(visit)
  page.send(visit.response, visit.agent.handle:request("sign_in", { url = page.url_of(visit.request) }))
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

---The routes about the server itself: its agents, health, metrics, description and console.
local assets = require("hippodb_agent.core.assets")
local errors = require("hippodb_agent.lib.errors")
local tables = require("hippodb_agent.lib.tables")

local M = {}

local TYPES = {
  html = "text/html; charset=utf-8",
  css = "text/css; charset=utf-8",
  js = "text/javascript; charset=utf-8",
  svg = "image/svg+xml",
  yaml = "application/yaml",
}

---With Trusted Types required and no policy allowed, the browser itself refuses to make markup from a string.
local POLICY = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data:; "
  .. "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
  .. "require-trusted-types-for 'script'; trusted-types 'none'"

---@param visit hippo.Visit
function M.console(visit)
  local name = visit.params.file or "index.html"
  local content_type = TYPES[name:match("^[%w-]+%.(%a+)$") or ""]
  local content = content_type and assets.get("hosts/serve/console/" .. name)
  if not content then errors.raise("not_found", "the console has no such file") end
  local headers = { ["content-type"] = content_type, ["content-security-policy"] = POLICY }
  headers["referrer-policy"] = "no-referrer"
  visit.response:send(200, content, headers)
end

---@param visit hippo.Visit
function M.openapi(visit)
  local document = assets.get("hosts/serve/openapi.yaml")
  visit.response:send(200, document, { ["content-type"] = TYPES.yaml })
end

---@param visit hippo.Visit
function M.health(visit) visit.app.health:answer(visit.response, visit.app.draining) end

---@param visit hippo.Visit
function M.metrics(visit)
  local app, caller = visit.app, visit.caller
  if caller.user and not caller.trusted then errors.raise("forbidden", "this takes an app key or an operator key") end
  app.metrics:set("http_connections", (app.server:load()))
  for _, agent in ipairs(app.agents) do
    app.metrics:set("turns_running", agent.running, agent.name)
    if agent.fleet then app.metrics:set("queue_depth", agent.fleet:depth(), agent.name) end
  end
  visit.response:send(200, app.metrics:render(), { ["content-type"] = "text/plain; version=0.0.4; charset=utf-8" })
end

---@param visit hippo.Visit
---@return table
function M.agents(visit)
  local caller = visit.caller
  local agents = tables.map(visit.app.agents, function(agent)
    local about = agent:describe()
    return {
      name = agent.name,
      display_name = about.display_name or agent.name,
      model = about.model,
      reasoning = about.reasoning,
      memory = about.memory,
      memory_scope = about.memory_scope,
      reload_error = (caller.operator or not caller.user) and agent.reload_error or nil,
    }
  end)
  local by = caller.is_authenticated and "authenticate" or caller.source == "" and "nothing" or "key"
  return { agents = agents, user = caller.user, operator = caller.operator == true, name = caller.name, known_by = by }
end

return M

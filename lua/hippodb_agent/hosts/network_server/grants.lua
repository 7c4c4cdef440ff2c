---Reads the file that lists a network's agents.
local check = require("hippodb_agent.lib.check")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local protocol = require("hippodb_agent.features.network.protocol")

local M = {}

local GRANT_FIELDS = { secret = "string", department = "string?", sends_to = "strings?", tools = "strings?" }

---Raises an error that names the file and the agent.
---@param path string of a Lua file that returns `{ agents = { [hostname] = grant } }`
---@param expand hippo.Expand
---@return table<string, hippo.NetworkGrant>
function M.load(path, expand)
  local chunk, problem = load(assert(require("hippodb_agent.lib.files").read_text(path)), "@" .. path, "t")
  local network = (chunk or error(errors.new("script", problem --[[@as string]])))()
  problem = check.fields_problem(network, { agents = "table" })
  if problem then errors.raise("invalid", "%s: it must return { agents = {...} }: %s", path, problem) end
  for hostname in pairs(network.agents) do
    if not protocol.is_hostname(hostname) then
      errors.raise(
        "invalid",
        "%s: agents: the key %q must be a hostname: %s",
        path,
        tostring(hostname),
        protocol.HOSTNAME_RULE
      )
    end
  end
  local grants = {}
  for _, hostname in ipairs(json.keys(network.agents)) do
    local written, secret = network.agents[hostname], nil
    problem = check.fields_problem(written, GRANT_FIELDS) or protocol.patterns_problem(written.sends_to)
    if not problem then
      local err
      secret, err = expand(written.secret)
      problem = err and err.message:gsub("the agent's %.env", ".env beside it")
        or secret == "" and "the secret is empty"
        or nil
    end
    if problem then errors.raise("invalid", "%s: agent %q: %s", path, hostname, problem) end
    grants[hostname] =
      { secret = secret, department = written.department, sends_to = written.sends_to, tools = written.tools }
  end
  return grants
end

return M

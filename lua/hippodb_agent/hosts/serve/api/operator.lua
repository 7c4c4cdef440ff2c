---The routes for rules and traces.
local body = require("hippodb_agent.http.body")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")

local M = {}

---Enough for a picture in any request, as in rounds[1].request.messages[1].content[1].content[1].source.data.
local PICTURE_DEPTH = 12

---A trace shows the system prompt and the results of tools, so it is for operators only.
---@param visit hippo.Visit
---@return table
function M.trace(visit)
  local query = visit.request.query
  local args = { user = query.user, conversation = visit.params.conversation }
  if query.turn then
    args.turn = math.tointeger(tonumber(query.turn) or 0.5) or errors.raise("invalid", "turn: expected a whole number")
  end
  local rounds = assert(visit.agent.handle:request("trace", args))
  return json.raw(require("hippodb_agent.lib.slices").encode_deep({ rounds = rounds }, PICTURE_DEPTH))
end

---@param visit hippo.Visit
---@return table
function M.rules(visit)
  local rules, err = visit.agent.handle:request("rules", { user = visit.request.query.user })
  if err and err.code ~= "not_found" then error(err) end -- an agent that can have no rules lacks the request
  return { rules = json.array(rules) }
end

---@param visit hippo.Visit
---@return table
function M.set_rule(visit)
  local label, wish = visit.params.label, body.object(visit.request, { active = "boolean", version = "string?" })
  local method = wish.active and "rule_approve" or "rule_retire"
  assert(visit.agent.handle:request(method, { label = label, version = wish.version }))
  return { label = label, active = wish.active }
end

return M

---The routes for what happens while no request waits: schedules, and the stream of turns.
local body = require("hippodb_agent.http.body")
local errors = require("hippodb_agent.lib.errors")
local feeds = require("hippodb_agent.hosts.serve.feed")
local identity = require("hippodb_agent.hosts.serve.identity")

local M = {}

---The user that a request is about. Raises for a guest, who has nothing that lasts.
---@param visit hippo.Visit
---@param options? table
---@return string? user
function M.user_of(visit, options)
  local who = identity.of(visit, options)
  if who.guest_of then errors.raise("forbidden", "this takes a user, and the request names nobody") end
  visit.user = who.user
  return who.user
end

---Schedules are not bounded, so an end user gets the model's reminders instead.
---@param visit hippo.Visit
function M.add(visit)
  if not (visit.caller.trusted or visit.caller.may_be_local) then
    errors.raise("forbidden", "setting a schedule takes an app key or an operator key")
  end
  local options = body.object(visit.request, require("hippodb_agent.features.schedule.schedules").FIELDS)
  if options.id and not visit.caller.trusted then errors.raise("forbidden", "choosing an id takes a key") end
  options.user = M.user_of(visit, options)
  visit.response:json(201, assert(visit.agent.handle:request("schedule", options)))
end

---@param visit hippo.Visit
---@return table
function M.list(visit)
  local query = visit.request.query
  local limit = query.limit and (math.tointeger(tonumber(query.limit) or 0.5) or query.limit)
  local filter = { user = M.user_of(visit), conversation = query.conversation, limit = limit }
  return { schedules = assert(visit.agent.handle:request("schedules", filter)) }
end

---@param visit hippo.Visit
---@return table
function M.remove(visit)
  local args = { id = visit.params.id }
  if not visit.caller.trusted or visit.request.query.user then
    args.user, args.own = M.user_of(visit), true
  end
  return { removed = assert(visit.agent.handle:request("unschedule", args)) }
end

---@param visit hippo.Visit
function M.own_events(visit) visit.agent.feed:attend(M.user_of(visit), visit.response, visit.caller) end

---@param visit hippo.Visit
function M.all_events(visit) visit.agent.feed:attend(feeds.EVERYONE, visit.response, visit.caller) end

return M

---The end of a sign-in: its answer becomes tokens, and the calls that waited for them go on.
local Turn = require("hippodb_agent.agent.turn")
local errors = require("hippodb_agent.lib.errors")
local oauth = require("hippodb_agent.http.oauth")
local sign_in = require("hippodb_agent.agent.credentials.sign_in")
local store = require("hippodb_agent.agent.credentials.store")
local tables = require("hippodb_agent.lib.tables")
local time = require("hippodb_agent.core.time")
local timers = require("hippodb_agent.agent.timers")
local tokens = require("hippodb_agent.agent.credentials.tokens")

local M = {}

local FIELDS = { url = "string", user = "string?", own = "boolean?" }

---@param url string
---@return table<string, string>
local function query_of(url)
  local fields = {}
  for name, value in (url:match("%?([^#]*)") or ""):gmatch("([^&=]+)=([^&]*)") do
    fields[name] = value:gsub("%+", " "):gsub("%%(%x%x)", function(hex) return string.char(tonumber(hex, 16)) end)
  end
  return fields
end

---Turns the answer to one of this agent's own links into tokens. Raises.
---@param runtime hippo.Runtime
---@param link hippo.Timer
---@param answer table<string, string>
---@return { service: string, user: string? }
local function redeem(runtime, link, answer)
  local value, owner = link.value, store.owner_for(link.user)
  ---@cast value -?
  local backend = value.service:match("^backends%.(.*)")
  if backend and (runtime.role.backends or {})[backend] then
    require("hippodb_agent.agent.backend").resolve(runtime, backend)
  end
  local service = require("hippodb_agent.agent.credentials").named(runtime, value.service)
  if not (service and service.oauth) or tokens.key_of(service) ~= value.key then
    errors.raise("not_found", "%s has changed since this link was made", value.service)
  end
  ---@cast service -?
  local granted = oauth.redeem(tokens.fetcher(runtime), tokens.with_secret(service, value.client), value.flow, answer)
  store.write(runtime, owner, value.key, tables.with(granted, { client = value.client, scopes = value.scopes }))
  if not timers.get(runtime, link.id) then -- the user was erased meanwhile
    store.forget(runtime, link.user, value.service)
    errors.raise("not_found", "this link has been withdrawn")
  end
  assert(timers.cancel(runtime, link.id))
  return { service = value.service, user = link.user }
end

---A link that this agent did not make may be a sub-agent's or a specialist's. Raises.
---@param runtime hippo.Runtime
---@param args table
---@return { service: string, user: string? }
local function pass_down(runtime, args)
  for _, agent in ipairs(require("hippodb_agent.features.delegation.subagent").of(runtime)) do
    local finished, err = agent:request("sign_in", args)
    if not err or err.code ~= "not_found" then return finished or error(err, 0) end
  end
  error(errors.new("not_found", "this link has been used, has expired, or is someone else's"), 0)
end

---The request "sign_in". The calls go on from the agent that the host opened, which holds its sub-agents' waits too.
---Raises.
---@param runtime hippo.Runtime
---@param args { url: string, user: string?, own: boolean? } with `user` or `own`, another user's link is not found
---@return { service: string, user: string? }
function M.finish(runtime, args)
  Turn.check_args("sign_in", args, FIELDS)
  local answer = query_of(args.url)
  local id = sign_in.id_of(answer.state or "")
  local link, err = timers.get(runtime, id)
  if err then error(err, 0) end
  local is_open = link and link.at >= time.now() and (link.user == args.user or not (args.user or args.own))
  local finished = link and is_open and redeem(runtime, link, answer) or pass_down(runtime, args)
  if runtime.options.subagent_depth then return finished end
  local resuming = { kind = "signed_in", id = "after " .. id, at = time.now(), user = finished.user }
  assert(timers.set(runtime, tables.with(resuming, { value = { service = finished.service } })))
  return finished
end

---Finishes a sign-in with the message that its page gave the user, which the model must not see.
---@param turn hippo.Turn
function M.take_message(turn)
  local digits = tostring(turn.options.text):gsub("%s", ""):match("^/signin(%x*)") or ""
  local url = digits:gsub("%x%x", function(pair) return string.char(tonumber(pair, 16)) end)
  local finished, err = errors.catch(M.finish, turn.runtime, { url = url, user = turn.user, own = true })
  local outcome = finished
      and "The user has signed in. The call that waited for that goes on by itself: do not repeat it."
    or ("The user's sign-in failed: %s."):format(assert(err).message)
  turn.text = turn:mask(("[Note from the system: %s]"):format(outcome))
end

---Resumes every call of the user's that waits for the service.
---@param runtime hippo.Runtime
---@param timer hippo.Timer
function M.resume(runtime, timer)
  for _, wait in ipairs(assert(runtime.host:submit("waiting", { user = timer.user, kind = "sign_in" }):wait())) do
    if wait.user == timer.user and wait.service == timer.value.service then
      local _, err = timers.submit(runtime, "answer", { id = wait.id, value = true }, wait)
      if err and err.code ~= "not_found" then
        runtime.log:warn("a call could not go on after a sign-in: %s", err.message)
      end
    end
  end
end

return M

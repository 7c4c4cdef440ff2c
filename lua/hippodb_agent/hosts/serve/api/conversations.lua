---The routes for chatting: messages and their streams, and reading, listing and changing conversations.
local access = require("hippodb_agent.hosts.serve.access")
local body = require("hippodb_agent.http.body")
local callers = require("hippodb_agent.agent.callers")
local crypto = require("hippodb_agent.core.crypto")
local errors = require("hippodb_agent.lib.errors")
local identity = require("hippodb_agent.hosts.serve.identity")
local json = require("hippodb_agent.core.json")
local sse = require("hippodb_agent.http.sse")
local tables = require("hippodb_agent.lib.tables")
local task = require("hippodb_agent.core.task")
local views = require("hippodb_agent.hosts.views")

local M = {}

local MAX_HISTORY_TURNS = 1000

local MESSAGE_FIELDS = {
  text = "string",
  user = "string?",
  stream = "boolean?",
  background = "boolean?",
  detach = "boolean?",
  request_id = "string?",
  images = "table?",
  files = "table?",
  knowledge = "strings?",
  reasoning_effort = "string?",
  output = "table?",
  timezone = "string?",
  tool_scopes = "strings?",
  data = "table?",
}

---@param visit hippo.Visit
---@return hippo.Where
local function where(visit)
  local conversation = visit.params.conversation
  visit.user = callers.user_in(identity.of(visit), conversation)
  return { user = visit.user, conversation = conversation }
end

---Stores a background message before its turn starts, and until that has ended. Raises.
---@param agent hippo.Served
---@param text string
---@param options table
---@return hippo.ServedTurn
local function start_kept(agent, text, options)
  local place = { user = options.user, conversation = options.conversation, request_id = options.request_id }
  local message = { text = text, options = {}, is_whole = not (options.data or options.files or options.images) }
  for _, name in ipairs({ "knowledge", "reasoning_effort", "output", "timezone", "tool_scopes" }) do
    message.options[name] = options[name]
  end
  local function release() agent.handle:request("renew_message", tables.with(place, { is_over = true })) end
  local kept = assert(agent.handle:request("keep_message", tables.with(place, message)))
  local started, turn = pcall(agent.start, agent, text, options)
  if not started then
    release()
    error(turn, 0)
  end
  local function wait()
    local running <close> = task.spawn(turn.wait)
    while running:join(kept.renew_ms) == nil do
      agent.handle:request("renew_message", place)
    end
    release()
    return running:wait()
  end
  return { stop = turn.stop, wait = wait }
end

---@param visit hippo.Visit
function M.send(visit)
  local request, caller, conversation = visit.request, visit.caller, visit.params.conversation
  local options = body.object(request, MESSAGE_FIELDS)
  local text, request_id, is_stream = options.text, options.request_id, options.stream
  for _, file in pairs(options.files or {}) do -- a path would be one on this machine
    if type(file) ~= "table" or file.path ~= nil or not require("hippodb_agent.lib.attached").has_base64(file) then
      errors.raise("invalid", "files: expected each to have a name, and its data in base64")
    end
  end
  local is_detached = options.background or options.detach
  if is_detached and is_stream then
    errors.raise("invalid", "a message cannot have stream with background or detach")
  end
  if options.background then
    request_id = request_id or crypto.hex(crypto.random(12))
    options.request_id, options.cause = request_id, "background"
  end
  options.background, options.detach = nil, nil
  if is_stream == nil then is_stream = sse.is_accepted(request) end
  local user = callers.user_in(identity.of(visit, options), conversation)
  visit.user = user
  options.user, options.conversation, options.text, options.stream = user, conversation, nil, nil
  options.data, options.traceparent = access.data_for(caller, user, options.data), request.headers.traceparent

  -- A repeat joins the run if that is still going. If it has ended, the agent finds the result in its journal.
  local run = request_id
    and visit.runs:find(user, conversation, function(run, ended) return not ended and run.request_id == request_id end)
  if run and run.text ~= text then errors.raise("conflict", "this request_id belongs to another message") end
  local about = { user = user, conversation = conversation, text = text, request_id = request_id }
  run = run
    or visit.runs:start(about, function(on_event)
      options.on_event = on_event
      return options.cause and start_kept(visit.agent, text, options) or visit.agent:start(text, options)
    end)
  if is_detached then
    run:detach()
    return visit.response:json(202, { conversation = conversation, request_id = request_id, run = run.id })
  end
  return run:attend(visit.response, caller, is_stream and 0 or nil) -- a tail call, which lets go of the images
end

---@param visit hippo.Visit
function M.events(visit)
  local place, last_id = where(visit), visit.request.headers["last-event-id"]
  local id, seen = (last_id or ""):match("^(%x+):(%d%d?%d?%d?%d?%d?%d?%d?)$")
  local function is_wanted(run, ended) return last_id and run.id == id or not last_id and not ended end
  local run = visit.runs:find(place.user, visit.params.conversation, is_wanted)
  if run then
    return run:attend(visit.response, visit.caller, tonumber(seen or 0) --[[@as integer]])
  end
  if last_id then errors.raise("expired", "that stream is no longer kept; read the conversation's history") end
  visit.response:send(204)
end

---@param visit hippo.Visit
---@return table
function M.stop(visit) return { stopped = visit.agent.handle:stop(where(visit)) == true } end

---@param visit hippo.Visit
---@return table
function M.history(visit)
  local place, handle, limit = where(visit), visit.agent.handle, visit.request.query.turns
  local turns = limit and math.tointeger(tonumber(limit) or 0.5)
  if limit and not (turns and turns >= 1 and turns <= MAX_HISTORY_TURNS) then
    errors.raise("invalid", "turns: expected a number from 1 to %d", MAX_HISTORY_TURNS)
  end
  local messages =
    assert(handle:history({ user = place.user, conversation = place.conversation, turns = turns, shown = true }))
  -- With no user in the filter, those of all users are listed.
  local waiting = tables.only(assert(handle:waiting(place)), function(each) return each.user == place.user end)
  return tables.with(views.waiting(waiting, visit.caller), { messages = views.history(messages, visit.caller) })
end

---@param visit hippo.Visit
---@return table
function M.delete(visit)
  local place, preview = where(visit), visit.request.query.preview
  if preview and preview ~= "true" then errors.raise("invalid", "preview: expected true") end
  local reply = assert(visit.agent.handle:request("delete", tables.with(place, { preview = preview and true })))
  if preview then return { erased = reply.erased, preview = true } end
  visit.runs:forget(place.user, place.conversation)
  return { reset = true, erased = reply.erased }
end

---@param visit hippo.Visit
---@param fields table<string, string> of the body, besides `user`
---@return table args, hippo.Identity who
local function with_body(visit, fields)
  local args = body.object(visit.request, tables.with(fields, { user = "string?" }))
  local who = identity.of(visit, args)
  args.user, args.conversation = callers.user_in(who, visit.params.conversation), visit.params.conversation
  visit.user = args.user
  return args, who
end

---@param visit hippo.Visit
---@return table?, hippo.Error?
function M.steer(visit) return visit.agent.handle:request("steer", (with_body(visit, { text = "string" }))) end

---@param visit hippo.Visit
---@return table
function M.rewind(visit)
  local args = with_body(visit, { turn = "integer", last_turn = "integer?", preview = "boolean?" })
  local reply = assert(visit.agent.handle:request("rewind", args))
  if not args.preview then visit.runs:forget(args.user, args.conversation) end
  return reply
end

---@param visit hippo.Visit
---@return table?, hippo.Error?
function M.fork(visit)
  local args, who = with_body(visit, { turn = "integer?", to = "string" })
  if who.guest_of then errors.raise("forbidden", "a fork needs a user, since a guest has only one conversation") end
  return visit.agent.handle:request("fork", args)
end

---@param visit hippo.Visit
---@return table
function M.list(visit)
  local who, query = identity.of(visit), visit.request.query
  local args = { user = who.user, query = query.query } ---@type table<string, any>
  for _, name in ipairs({ "limit", "offset" }) do
    args[name] = query[name] and (math.tointeger(tonumber(query[name]) or 0.5) or query[name])
  end
  local listed = not who.guest_of and assert(visit.agent.handle:request("conversations", args)) or {}
  return { conversations = json.array(listed) }
end

return M

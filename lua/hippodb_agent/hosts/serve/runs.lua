---Turns that outlive the request that began them. A run keeps its events, so that a client can come back to it.
local crypto = require("hippodb_agent.core.crypto")
local errors = require("hippodb_agent.lib.errors")
local failures = require("hippodb_agent.http.failures")
local json = require("hippodb_agent.core.json")
local sse = require("hippodb_agent.http.sse")
local tables = require("hippodb_agent.lib.tables")
local task = require("hippodb_agent.core.task")
local time = require("hippodb_agent.core.time")
local views = require("hippodb_agent.hosts.views")

local M = {}

local KEEP_MS = 60000
local MAX_KEPT = 5000

---@class hippo.Listening
---@field caller hippo.Caller
---@field is_stream boolean
---@field sent integer how many events it has had

---@class hippo.Run
---@field id string
---@field request_id? string
---@field text? string
---@field package user? string
---@field package key string
---@field package log (hippo.Event|string)[] a string is a delta that is otherwise like the event before it
---@field package latest hippo.Event the last in the log that is not a string
---@field package listeners table<hippo.Responder, hippo.Listening>
---@field package turn hippo.ServedTurn
---@field package grace_ms number
---@field package grace? hippo.Task
---@field package is_detached? boolean
---@field package result? hippo.TurnResult
---@field package err? hippo.Error
---@field package ended_ms? number
local Run = {}
Run.__index = Run

---@param run hippo.Run
---@param position integer
---@param kind string
---@param data string
---@return string
local function frame(run, position, kind, data)
  return ("id: %s:%d\nevent: %s\ndata: %s\n\n"):format(run.id, position, kind, data)
end

---Consecutive deltas differ only in their text. This caches the rest of their JSON, by the event that they share.
---@type table<hippo.Event, string>
local tails = setmetatable({}, { __mode = "k" })

---@param run hippo.Run
---@param position integer in the log
---@param event hippo.Event the one at that position, or the last before it
---@param caller hippo.Caller
---@return string
local function logged_frame(run, position, event, caller)
  local entry = run.log[position]
  if entry == event then return frame(run, position, event.type, json.encode(views.event(event, caller))) end
  if not tails[event] then
    local rest = { type = event.type, round = event.round, conversation = event.conversation, turn_id = event.turn_id }
    tails[event] = "," .. json.encode(rest):sub(2)
  end
  return frame(run, position, event.type, '{"delta":' .. json.encode(entry) .. tails[event])
end

---Sends a stream the events that it has not had.
---@param run hippo.Run
---@param response hippo.Responder
---@param listening hippo.Listening
local function catch_up(run, response, listening)
  local frames, event = {}, {}
  for position, entry in ipairs(run.log) do
    if type(entry) == "table" then event = entry end
    if position > listening.sent then frames[#frames + 1] = logged_frame(run, position, event, listening.caller) end
  end
  listening.sent = #run.log
  sse.write(response, table.concat(frames))
end

---@param run hippo.Run
---@param event hippo.Event
local function publish(run, event)
  local position, latest = #run.log + 1, run.latest
  local is_alike = event.delta and event.type == latest.type and event.round == latest.round
  run.log[position], run.latest = is_alike and event.delta or event, is_alike and latest or event
  if event.type == "turn_end" and position == 2 then return end -- a refusal, for which the result has a status
  for response, listening in pairs(run.listeners) do
    if listening.is_stream and listening.sent == position - 1 then
      listening.sent = position
      sse.write(response, logged_frame(run, position, run.latest, listening.caller))
    elseif listening.is_stream then
      catch_up(run, response, listening)
    end
  end
end

---@param run hippo.Run
---@param response hippo.Responder
---@param listening hippo.Listening
local function send_ending(run, response, listening)
  local result = run.result and views.result(run.result, listening.caller)
  local err = run.err or result and result.status == "failed" and result.error
  local was_refused = err and #run.log <= 2 and not response.status
  if listening.is_stream and not was_refused then
    if listening.sent < #run.log then catch_up(run, response, listening) end
    result = result or { status = "failed", error = err }
    result.type = "result"
    sse.write(response, frame(run, #run.log + 1, result.type, json.encode(result)))
    response:finish()
  elseif err then
    local status, headers = failures.status_of(err)
    response:json(status, result or failures.body_of(err), headers)
  else
    response:json(200, result)
  end
end

---Answers a request with this run: its events after the first `seen`, or only its result. Returns when the response is
---over or the client has left. A turn that nobody comes back to is stopped.
---@param response hippo.Responder
---@param caller hippo.Caller
---@param seen integer? nil for the result alone
function Run:attend(response, caller, seen)
  local listening = { caller = caller, is_stream = seen ~= nil, sent = seen or 0 }
  if self.ended_ms then
    if listening.sent > #self.log then return response:send(204) end -- which stops an EventSource from reconnecting
    return send_ending(self, response, listening)
  end
  if self.grace then self.grace:cancel() end
  self.listeners[response] = listening
  if seen and #self.log > 1 then catch_up(self, response, listening) end
  sse.attend(response, listening.is_stream)
  self.listeners[response] = nil
  if self.ended_ms or next(self.listeners) or self.is_detached then return end
  self.grace = task.detach(function()
    task.sleep(self.grace_ms)
    self.turn.stop()
  end)
end

---Lets the turn go on to its end whether or not a client attends.
function Run:detach()
  self.is_detached = true
  if self.grace then self.grace:cancel() end
end

---The runs of one agent.
---@class hippo.Runs
---@field package grace_ms number
---@field package by_conversation table<string, hippo.Run[]> oldest first
---@field package kept table<integer, hippo.Run> those that have ended, from `first` to `last`
---@field package first integer
---@field package last integer
---@field package sweeper? hippo.Task
local Runs = {}
Runs.__index = Runs

---@param grace_ms number
---@return hippo.Runs
function M.new(grace_ms)
  return setmetatable({ grace_ms = grace_ms, by_conversation = {}, kept = {}, first = 1, last = 0 }, Runs)
end

---@param user string?
---@param conversation string
---@return string
local function key_of(user, conversation) return ("%d:%s%s"):format(#(user or ""), user or "", conversation) end

---@param runs hippo.Runs
local function drop_oldest(runs)
  local oldest = runs.kept[runs.first]
  local others = tables.only(runs.by_conversation[oldest.key], function(run) return run ~= oldest end)
  runs.by_conversation[oldest.key] = others[1] and others
  runs.kept[runs.first], runs.first = nil, runs.first + 1
end

---@param runs hippo.Runs
local function sweep(runs)
  while runs.first <= runs.last do
    local left_ms = runs.kept[runs.first].ended_ms + KEEP_MS - time.monotonic_ms()
    if left_ms > 0 then
      task.sleep(math.max(left_ms, 1000))
    else
      drop_oldest(runs)
    end
  end
  runs.sweeper = nil
end

---@param runs hippo.Runs
---@param run hippo.Run
local function see_through(runs, run)
  local ran, result, err = pcall(run.turn.wait)
  run.result, run.err = ran and result or nil, not ran and errors.from(result) or err
  run.ended_ms, run.turn = time.monotonic_ms(), nil
  if run.grace then run.grace:cancel() end
  runs.last = runs.last + 1
  runs.kept[runs.last] = run
  if runs.last - runs.first >= MAX_KEPT then drop_oldest(runs) end
  runs.sweeper = runs.sweeper or task.detach(sweep, runs)
  for response, listening in pairs(run.listeners) do
    send_ending(run, response, listening)
  end
end

---Raises what `begin` raises.
---@param about { user: string?, conversation: string, text: string?, request_id: string? }
---@param begin fun(on_event: fun(event: hippo.Event)): hippo.ServedTurn
---@return hippo.Run
function Runs:start(about, begin)
  local key, id = key_of(about.user, about.conversation), crypto.hex(crypto.random(6))
  local accepted = { type = "accepted", conversation = about.conversation, text = about.text, run = id }
  local run = setmetatable({
    id = id,
    request_id = about.request_id,
    text = about.text,
    user = about.user,
    key = key,
    log = { accepted },
    latest = accepted,
    listeners = {},
    grace_ms = self.grace_ms,
  }, Run)
  run.turn = begin(function(event) publish(run, event) end)
  self.by_conversation[key] = self.by_conversation[key] or {}
  table.insert(self.by_conversation[key], run)
  task.detach(see_through, self, run)
  return run
end

---The oldest run of a conversation that passes `test`.
---@param user string?
---@param conversation string
---@param test fun(run: hippo.Run, has_ended: boolean): any
---@return hippo.Run?
function Runs:find(user, conversation, test)
  for _, run in ipairs(self.by_conversation[key_of(user, conversation)] or {}) do
    if test(run, run.ended_ms ~= nil) then return run end
  end
end

---Puts a user's runs, or those of one conversation, out of reach, because what they hold was erased.
---@param user string?
---@param conversation? string
function Runs:forget(user, conversation)
  for key, list in pairs(self.by_conversation) do
    if list[1].user == user and (not conversation or key == key_of(user, conversation)) then
      self.by_conversation[key] = nil
    end
  end
end

function Runs:close()
  if self.sweeper then self.sweeper:cancel() end
end

return M

---A turn: its state, and what features and the pipeline may do with it.
local ambient = require("hippodb_agent.lib.ambient")
local callers = require("hippodb_agent.agent.callers")
local catalogue = require("hippodb_agent.agent.catalogue")
local context = require("hippodb_agent.agent.context")
local defer = require("hippodb_agent.lib.defer")
local errors = require("hippodb_agent.lib.errors")
local fence = require("hippodb_agent.agent.turn.fence")
local json = require("hippodb_agent.core.json")
local state_of = require("hippodb_agent.agent.state")
local task = require("hippodb_agent.core.task")
local time = require("hippodb_agent.core.time")

local M = {}

local NONE = {}
local MAX_ID_BYTES = 512

---What the gateway sets as `turn.gateway` when the turn opens.
---@class hippo.TurnGateway
---@field mask fun(text: string, from_user?: boolean): string
---@field reveal fun(text: string): string turns back the values that the user supplied
---@field show fun(text: string): string makes a reply fit for the user
---@field arguments? fun(json: string): string masks what the model wrote in a call, which runs from the masked text
---@field seal fun(json: string, tool: hippo.Tool?, is_secret: boolean?): hippo.KeptValue makes a value fit to store
---@field unseal fun(kept: table): string?
---@field without_secrets fun(spec: hippo.WaitSpec): hippo.WaitSpec
---@field filter? userdata does the same for a stream

---@class hippo.Turn
---@field runtime hippo.Runtime
---@field request hippo.Request
---@field kind "chat"|"resume"|"call" a resumed turn skips `admit` and `prepare`; a host's call has only `open`
---@field options table what the host gave
---@field settings hippo.Settings the runtime's, with this turn's own
---@field user? string nil for the local user
---@field is_guest boolean the caller named nobody, and `user` only keeps them apart; see agent/callers.lua
---@field is_transient boolean it has no tools, and nothing of it is stored
---@field has_memory boolean false in those two cases: no user's long-term memory may be read or written
---@field conversation_id string
---@field conversation hippo.Conversation from `open` on
---@field id integer
---@field text string the user's message; masked from `admit` on
---@field data table
---@field has_read_data? boolean a hook or a tool has asked for `ctx.data`
---@field timezone? string
---@field time number when it began, in seconds
---@field model? string
---@field reasoning_effort? string
---@field output? table
---@field system? string
---@field tools hippo.Tool[] the tool list, which stays the same for a conversation; never change it
---@field round integer
---@field usage hippo.Usage
---@field cost? number nil once any price was unknown
---@field texts string[] what the model said in each round
---@field calls table[]
---@field status? string set once the turn is to end
---@field error? hippo.Error
---@field result? hippo.TurnResult from `finish` on, which may add to it
---@field follow_up? string
---@field gateway? hippo.TurnGateway
---@field started_ms number
---@field context? { text: string, ids: string[]? }[][] the masked pieces of each `add_context`
---@field origin? string names this turn among all others, on what it writes; nil in a host's call
---@field shown? table<string, true> the ids of what its tools read from memory
---@field is_fenced? boolean an erasure overtook it, so it must store nothing more
---@field logged_at? number when it ended, if memory is to log it; stored, so that it can be logged after a crash
---@field is_unlogged? boolean it must stay out of long-term memory
---@field private watched table<hippo.Task|function, "stop"|"cancel">
---@field tool_scopes? string[]
---@field knowledge? string[] the only folders that it may search
---@field files? hippo.AttachedFile[] those that came with the message, but for pictures
---@field relists_tools? boolean `offer` makes a longer tool list, in place of adding a note
---@field answered_by? string the model of the last round
---@field partial? string what the model had said when the turn was cut short
---@field replaced? boolean `texts` stands in for all that the model said
---@field repeated? table the entry that ended the turn whose request this one repeats
---@field side_calls? integer how many calls were made outside the transcript
---@field cause? string why it runs, if no user's message began it
---@field settling? hippo.Settling the wait that it settles
---@field lost_data? hippo.Error something has read `data` that the host did not give again
---@field refusal? hippo.Error why the wait that it was to settle is still open
---@field stand_in? { text: string, calls: hippo.ToolCall[] } takes the place of the model's next reply
---@field is_steerable? boolean
---@field unread? string[] messages that have come since its last round
---@field private key? integer
---@field private states table<table, table>
local Turn = {}
Turn.__index = Turn

---@param name string
---@param value string?
---@return string? problem
local function id_problem(name, value)
  if value == nil then return nil end
  -- Refuse U+FFFD: bad UTF-8 has been replaced by it, so two different ids could have become the same.
  local is_text = not value:find("%c") and not value:find("\u{FFFD}", 1, true)
  if is_text and value ~= "" and #value <= MAX_ID_BYTES then return nil end
  return ("%s: expected 1 to %d bytes of UTF-8 without control characters"):format(name, MAX_ID_BYTES)
end

---Checks a request's arguments, in which null is as good as absent. Raises an "invalid" error.
---@param method string
---@param args table
---@param fields table<string, string>
function M.check_args(method, args, fields)
  for name, value in pairs(args) do
    if value == json.null then args[name] = nil end
  end
  local problem = require("hippodb_agent.lib.check").fields_problem(args, fields)
    or id_problem("user", args.user)
    or id_problem("conversation", args.conversation)
  if problem then errors.raise("invalid", "%s: %s", method, problem) end
end

---@param watched table<hippo.Task|function, "stop"|"cancel">
---@param how "stop"|"cancel"
local function interrupt(watched, how)
  for item, level in pairs(watched) do
    if type(item) == "function" then
      item(how)
    elseif level == "stop" or how == "cancel" then
      item:cancel()
    end
  end
end

---Makes a turn, which from now on receives its request's stop and cancel signals.
---@param runtime hippo.Runtime
---@param request hippo.Request
---@param kind "chat"|"resume"|"call"
---@param options table
---@return hippo.Turn
function M.new(runtime, request, kind, options)
  local watched = {}
  request:on_signal(function(how) interrupt(watched, how) end)
  local is_guest, is_transient = callers.is_guest(options.user), options.transient == true
  return setmetatable({
    runtime = runtime,
    request = request,
    kind = kind,
    options = options,
    settings = runtime.settings,
    user = options.user,
    is_guest = is_guest,
    is_transient = is_transient,
    has_memory = not (is_guest or is_transient),
    conversation_id = options.conversation or "default",
    id = 0,
    text = options.text or "",
    data = options.data or {},
    time = time.now(),
    started_ms = time.monotonic_ms(),
    tools = NONE,
    round = 0,
    usage = { input = 0, output = 0, cached = 0, cache_write = 0 },
    cost = 0,
    texts = {},
    calls = json.array(),
    watched = watched,
    states = {},
  }, Turn)
end

---A table that is private to `owner`, a feature or one of its modules, and lasts as long as this turn runs.
---@type fun(self: hippo.Turn, owner: table): table
Turn.state = state_of

---Waits for the conversation's queue and loads it. Raises, unless a signal came first.
---@return boolean entered
function Turn:enter()
  if self.is_transient then
    self.conversation = require("hippodb_agent.agent.turn.conversation").new(self.user, self.conversation_id)
    return true
  end
  if not self.request:enter(self.user, self.conversation_id) then
    if self:ended() then return false end
    errors.raise("busy", "this conversation already has %d messages waiting", self.settings.max_queued_turns)
  end
  fence.enter(self)
  self.conversation =
    assert(require("hippodb_agent.agent.turn.conversation").open(self.runtime, self.user, self.conversation_id))
  return true
end

---Takes on the options that last as long as the turn, through a wait too.
---@param options table
function Turn:configure(options)
  self.settings = options.settings and require("hippodb_agent.agent.settings").for_turn(self.settings, options.settings)
    or self.settings
  self.tool_scopes, self.timezone, self.output = options.tool_scopes, options.timezone, options.output
  self.reasoning_effort, self.knowledge = options.reasoning_effort, options.knowledge
end

---@param id integer
function Turn:open(id)
  self.id = id
  self.request:label(self.conversation_id, id)
  self.runtime:run("open", self)
end

---@param event hippo.Event gains `conversation` and `turn_id`
function Turn:emit(event)
  event.conversation, event.turn_id = self.conversation_id, self.id
  self.runtime:run("event", self, event)
  self.request:emit(event)
end

---Ends the turn at the next chance. The first reason stands.
---@param status string
---@param err? hippo.Error
function Turn:halt(status, err)
  if self.status then return end
  self.status, self.error = status, err
end

---Ends the turn as a stop does, and keeps it from storing anything more.
function Turn:fence()
  self.is_fenced = true
  self.status, self.error = "failed", errors.new("conflict", "the turn was cut short by an erasure; send it again")
  interrupt(self.watched, "stop")
end

---Whether the turn is to end, for a stop or any other reason.
---@return boolean
function Turn:ended()
  local signal = not self.status and self.request:signal()
  if signal then self:halt(signal == "stop" and "stopped" or "cancelled") end
  return self.status ~= nil
end

---From `revise`: drops this round's answer from the reply, tells the model `text` and asks again.
---@param text string
function Turn:retry(text) self.follow_up = text end

---Calls `fn` on a stop or a cancel, until the value returned is closed.
---@param fn fun(how: "stop"|"cancel") cannot wait
---@return table closable
function Turn:on_signal(fn)
  self.watched[fn] = "stop"
  return defer(function() self.watched[fn] = nil end)
end

---Waits for a task like `join`, and cancels it on a signal of at least `level`, or when the time runs out.
---@param job hippo.Task
---@param level "stop"|"cancel"|nil
---@param timeout_ms? number
---@return boolean? ok, any result, any err
function Turn:supervise(job, level, timeout_ms)
  local signal = self.request:signal()
  if signal == "cancel" and level or signal and level == "stop" then job:cancel() end
  self.watched[job] = level
  local ok, result, err = job:join(timeout_ms)
  self.watched[job] = nil
  job:cancel()
  return ok, result, err
end

---Runs `fn(...)` so that a stop interrupts it, in which case it gives nothing. Raises what `fn` raises.
---@param fn function
---@return any result, any err
function Turn:interruptible(fn, ...)
  local ok, result, err = self:supervise(task.spawn(fn, ...), "stop")
  if ok then return result, err end
  if not self:ended() then error(result, 0) end
end

---The `ctx` for an author's function that belongs to no call.
---@return hippo.Context
function Turn:new_ctx() return require("hippodb_agent.agent.turn.context").new(self) end

---Runs an author's function under the watchdog and a time limit. A cancel interrupts it unless it is `atomic`.
---@param limits { timeout_ms: integer?, atomic: boolean? }
---@param fn function
---@return boolean ok false if it raised or was ended
---@return any result_or_error, any err
function Turn:guarded(limits, fn, ...) return self:guard(limits, ambient.spawn_for(self.settings, fn, ...)) end

---Does the same for a task that has not begun.
---@param limits { timeout_ms: integer?, atomic: boolean? }
---@param job hippo.Task
---@return boolean ok, any result_or_error, any err
function Turn:guard(limits, job)
  local timeout_ms = limits.timeout_ms or self.settings.tool_timeout_ms
  job:guard(self.settings.watchdog_ms)
  local ok, result, err = self:supervise(job, not limits.atomic and "cancel" or nil, timeout_ms)
  if ok == nil then return false, errors.new("timeout", ("it did not finish within %g s"):format(timeout_ms / 1000)) end
  if not ok then return false, errors.from(result) end
  return true, result, err
end

---Adds text, such as recall, to ride with the user's message. It is masked here. Only in `admit` and `prepare`.
---@param text string|hippo.ContextPiece[] pieces are joined with nothing between them
function Turn:add_context(text)
  local pieces = {}
  for i, piece in ipairs(type(text) == "table" and text or { text }) do
    if type(piece) == "string" then piece = { text = piece } end
    pieces[i] = { text = self:mask(piece.text), ids = piece.ids }
  end
  self.context = self.context or {}
  table.insert(self.context, pieces)
end

---Adds a note, which is masked here, to the next message that the model is sent. Label it, so that it cannot pass for
---the user's words. A note with a `key` is added only if the request does not already hold it under that key.
---@param text string
---@param fields? hippo.Note
function Turn:note(text, fields)
  local note = require("hippodb_agent.lib.tables").with(fields or NONE)
  note.text = self:mask(text)
  context.note(self, note)
end

---The text of the latest note under `key` that the request holds.
---@type fun(self: hippo.Turn, key: string): string?
Turn.noted = context.noted

---Notes that a tool of this turn has read a thing that may be erased later.
---@param id any ignored unless it is a string
function Turn:note_shown(id)
  if type(id) ~= "string" then return end
  self.shown = self.shown or {}
  self.shown[id] = true
end

---@param usage hippo.Usage
---@param cost number? nil if it is unknown, which makes the turn's unknown
function Turn:add_usage(usage, cost)
  for name, count in pairs(self.usage) do
    self.usage[name] = count + (usage[name] or 0)
  end
  self.cost = self.cost and cost and self.cost + cost
end

---@param tool hippo.Tool
---@return boolean
function Turn:in_scope(tool)
  if self.is_transient or tool.traits.memory and not self.has_memory then return false end
  if tool.traits.is_for and not tool.traits.is_for(self.user) then return false end
  return catalogue.in_scope(tool, self.tool_scopes)
end

---All the tools that this turn may call, in order of name. Do not change the list.
---@return hippo.Tool[]
function Turn:tools_in_scope()
  local all = self.runtime.catalogue:list()
  if self.has_memory and not self.tool_scopes and not self.runtime.catalogue.has_private then return all end
  local tools = {}
  for _, tool in ipairs(all) do
    if self:in_scope(tool) then tools[#tools + 1] = tool end
  end
  return tools
end

---@return string[] names of the tools in the list
function Turn:tool_names()
  local names = json.array()
  for i, tool in ipairs(self.tools) do
    names[i] = tool.name
  end
  return names
end

---Gives the model these tools' definitions from the next round on.
---@param ... hippo.Tool
---@return string[] names of those that it did not have
function Turn:offer(...) return context.offer(self, { ... }) end

---The tools whose definitions the request holds.
---@type fun(self: hippo.Turn): table<string, true>
Turn.offered = context.defined

---Calls a tool through the whole pipeline, outside the transcript. One that needs approval fails.
---@param name string
---@param args table
---@param source string who asks, such as "code"
---@return any result as the model would see it
---@return hippo.Error? err
function Turn:call(name, args, source)
  return require("hippodb_agent.agent.turn.pipeline").call(self, name, args, source)
end

---@param text string
---@param from_user? boolean
---@return string
function Turn:mask(text, from_user) return self.gateway and self.gateway.mask(text, from_user) or text end

---@param text string
---@return string
function Turn:reveal(text) return self.gateway and self.gateway.reveal(text) or text end

---@param text string
---@return string
function Turn:show(text) return self.gateway and self.gateway.show(text) or text end

---Writes a line of the agent log that starts with this turn's id.
---@param level string
---@param format string
function Turn:log(level, format, ...)
  if not self.runtime.log.is_heard then return end
  self.runtime.log:write(level, "turn=%s " .. format, self:tag(), ...)
end

---The id that all logs give this turn. It does not name the user.
---@return string
function Turn:tag()
  self.key = self.key
    or require("hippodb_agent.core.crypto").fingerprint((self.user or "") .. "\0" .. self.conversation_id)
  return ("%010x.%d"):format(self.key >> 13, self.id)
end

---Writes what was recorded to the journal. If that fails, so does the turn.
---@param sync? boolean
---@return boolean saved
function Turn:save(sync)
  if self.is_fenced then return false end
  local saved, err = self.conversation:save(sync)
  if err and err.fenced then
    self:fence()
  elseif not saved then
    self.status, self.error = "failed", err
  elseif self.result then
    require("hippodb_agent.agent.turn.conversation").cache(self.runtime, self.conversation)
  end
  return saved == true
end

return M

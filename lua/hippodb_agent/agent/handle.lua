---An agent as its host sees it.
local check = require("hippodb_agent.lib.check")
local core = require("hippodb_agent.core.agent")
local json = require("hippodb_agent.core.json")

local M = {}

local DEFAULT_CONVERSATION = "default"

---Any setting may also be given as a field of its own.
---@class hippo.OpenOptions
---@field settings? table<string, any> beats the environment, .env and the role
---@field use_environment? boolean true by default
---@field variables? table<string, string> for `${VAR}`
---@field app_context? table<string, string|number> beats the role's
---@field watch? boolean reload when the agent's files change
---@field on_event? fun(event: hippo.Event) hears events that belong to no turn, such as "reload"
---@field offline? boolean start nothing that needs a key or a server, as for `hippo check`
---@field sandbox? boolean|hippo.Grants for code that is not trusted
---@field max_memory_bytes? integer for its Lua states: 64 MiB in a sandbox, otherwise no limit

local OPEN_FIELDS = {
  sandbox = "boolean|table?",
  max_memory_bytes = "integer?",
  settings = "table?",
  use_environment = "boolean?",
  variables = "table?",
  app_context = "table?",
  watch = "boolean?",
  on_event = "function?",
  offline = "boolean?",
}

---@class hippo.Where
---@field user? string by default one local user
---@field conversation? string "default" by default

local WHERE_FIELDS = { user = "string?", conversation = "string?" }

---A setting that holds for one turn may also be given as a field of its own.
---@class hippo.ChatOptions: hippo.Where
---@field on_event? fun(event: hippo.Event) cannot wait
---@field data? table the host's values for this turn, as `ctx.data`
---@field tool_scopes? string[] narrows the role's
---@field images? { media_type: string, data: string }[] with `data` in base64
---@field files? { path: string?, name: string?, media_type: string?, data: string? }[] `data`: bytes, or base64
---@field knowledge? string[] the only folders that the turn may search
---@field reasoning_effort? string
---@field output? table a schema for the reply, which comes as `turn.output`
---@field timezone? string
---@field request_id? string a repeat gives the first one's result
---@field history? { role: "user"|"assistant", content: string }[] starts a conversation that is still empty
---@field transient? boolean the turn has no tools and no memory, and is not stored
---@field traceparent? string
---@field settings? table<string, any>

---A call as the model saw it.
---@class hippo.CallRecord
---@field id string
---@field name string
---@field args table
---@field result any
---@field is_error boolean
---@field outcome? "unknown" it failed, but may have taken effect
---@field files? hippo.Media[] the pictures and files of its result

---@class hippo.TurnResult
---@field status "completed"|"waiting"|"stopped"|"cancelled"|"max_rounds"|"over_budget"|"failed"
---@field text string
---@field error? hippo.Error when failed
---@field conversation string
---@field turn_id integer
---@field rounds integer
---@field calls hippo.CallRecord[]
---@field tools_used string[]
---@field sources hippo.Source[] the passages that the model was given, the cited first
---@field approvals hippo.Approval[] when waiting
---@field questions hippo.Question[] when waiting
---@field waiting? hippo.Wait[] those two, and whatever else it waits for
---@field decided? hippo.WaitOutcome of the approval or question that it settled
---@field unread? string[] messages from `steer` that came too late for it
---@field usage hippo.Usage
---@field cost? number in US dollars; nil when a price is unknown
---@field conversation_usage? hippo.Usage
---@field conversation_cost? number
---@field duration_ms integer
---@field model? string
---@field reasoning_effort? string
---@field output? any
---@field repeated? boolean it is the result of an earlier turn with the same `request_id`

---@class hippo.Agent
---@field last_turn? hippo.TurnResult the one that ended last
---@field handle hippo.Handle
local Agent = {}
Agent.__index = Agent

---A turn in progress. As a `<close>` variable it is cancelled at the end of its block.
---@class hippo.RunningTurn
---@field package agent hippo.Agent
---@field package pending hippo.Pending
---@field package user? string
---@field package conversation? string
---@field package steers? { text: string, pending: hippo.Pending }[]
local Running = {}
Running.__index = Running

---A turn that could not even begin has failed too.
---@param timeout_ms? number
---@return hippo.TurnResult turn nothing if the time ran out
function Running:wait(timeout_ms)
  local turn, err = self.pending:wait(timeout_ms)
  if not turn and not err then return turn end
  turn = turn
    or {
      status = err and err.code == "cancelled" and "cancelled" or "failed",
      error = err,
      text = "",
      conversation = self.conversation,
      turn_id = 0,
      rounds = 0,
      calls = json.array(),
      tools_used = json.array(),
      sources = json.array(),
      approvals = json.array(),
      questions = json.array(),
      usage = { input = 0, output = 0, cached = 0, cache_write = 0 },
      duration_ms = 0,
    }
  for _, steer in ipairs(self.steers or {}) do
    if not (steer.pending:wait() or {}).steered then
      turn.unread = turn.unread or json.array()
      table.insert(turn.unread, steer.text)
    end
  end
  return self.agent:remember(turn)
end

---Adds a message to the turn, before its next round. It does not wait. One that comes too late is in `turn.unread`.
---@param text string
---@return boolean was_running
function Running:steer(text)
  check.type("text", text, "string")
  if self:done() then return false end
  local args = { text = text, user = self.user, conversation = self.conversation }
  self.steers = self.steers or {}
  table.insert(self.steers, { text = text, pending = self.agent.handle:submit("steer", args) })
  return true
end

---@return boolean was_running
function Running:stop() return self.pending:stop() end

---@return boolean was_running
function Running:cancel() return self.pending:cancel() end

---@return boolean
function Running:done() return self.pending:done() end

function Running:__close() self.pending:close() end

---@package
---@param turn hippo.TurnResult
---@return hippo.TurnResult
function Agent:remember(turn)
  turn.error = turn.error and require("hippodb_agent.lib.errors").from(turn.error)
  self.last_turn = turn
  return turn
end

---Separates `on_event` from the other options, since a function cannot be passed into the agent's state.
---@param options table?
---@return table args, function? on_event
local function split(options)
  local args = {}
  for name, value in pairs(options or {}) do
    if name ~= "on_event" then args[name] = value end
  end
  return args, options and options.on_event
end

---Takes a conversation's id, or a table with `conversation` and `user`, or both.
---@param where string|table|nil
---@param options table?
---@return table
local function place(where, options)
  check.type("conversation", where, "string|table?")
  check.type("options", options, "table?")
  local args = split(require("hippodb_agent.lib.tables").with(type(where) == "table" and where or {}, options))
  if type(where) == "string" then args.conversation = where end
  return args
end

---Raises at the line that called its caller.
---@param agent hippo.Agent
---@param text string
---@param options? hippo.ChatOptions
---@return hippo.RunningTurn
local function begin(agent, text, options)
  local problem = check.problem("text", text, "string") or check.problem("options", options, "table?")
  if problem then error(problem, 3) end
  local args, on_event = split(options)
  problem = check.problem("user", args.user, "string?")
    or check.problem("conversation", args.conversation, "string?")
    or check.problem("on_event", on_event, "function?")
  if problem then error(problem, 3) end
  args.text, args.conversation = text, args.conversation or DEFAULT_CONVERSATION
  args.files = args.files and require("hippodb_agent.lib.attached").encoded(args.files)
  local is_here = (args.files or args.images) and type(agent.handle) == "userdata" -- and not a front for workers
  local enclosures = is_here and require("hippodb_agent.lib.attached").enclose(args) or nil
  local pending = agent.handle:submit("chat", args, on_event, args.user, args.conversation, enclosures)
  return setmetatable({ agent = agent, pending = pending, user = args.user, conversation = args.conversation }, Running)
end

---Starts a turn without waiting for it.
---@param text string
---@param options? hippo.ChatOptions
---@return hippo.RunningTurn
function Agent:start(text, options) return (begin(self, text, options)) end

---Runs a turn. A failure is a turn with the status "failed".
---@param text string
---@param options? hippo.ChatOptions
---@return hippo.TurnResult
function Agent:chat(text, options)
  local running <close> = begin(self, text, options)
  return (running:wait())
end

---Makes any request of the agent, such as one that a feature adds.
---@param method string
---@param args? table JSON values, and perhaps `on_event`
---@return any result, hippo.Error? err
function Agent:request(method, args)
  check.type("method", method, "string")
  check.type("args", args, "table?")
  local pending <close> = self.handle:submit(method, split(args))
  local large = pending.large_result and pending:large_result()
  if large then return require("hippodb_agent.lib.slices").decode(large) end
  local result, err = pending:wait()
  return result, err
end

---Answers an approval, and runs the rest of its turn.
---@param id string
---@param decision { approve: boolean, by: string?, reason: string?, data: table?, on_event: function? }
---@return hippo.TurnResult? turn, hippo.Error? err "not_found" if nothing waits under that id
function Agent:decide(id, decision)
  check.type("id", id, "string")
  check.type("decision", decision, "table")
  local args, on_event = split(decision)
  args.id, args.on_event = id, on_event
  local turn, err = self:request("decide", args)
  return turn and self:remember(turn), err
end

---Answers a question, and runs the rest of its turn.
---@param id string
---@param value any which must fit the question's schema
---@param options? { by: string?, data: table?, on_event: function? }
---@return hippo.TurnResult? turn, hippo.Error? err "not_found" if nothing waits under that id
function Agent:answer(id, value, options)
  check.type("id", id, "string")
  check.type("options", options, "table?")
  local args, on_event = split(options)
  args.id, args.value, args.on_event = id, value, on_event
  local turn, err = self:request("answer", args)
  return turn and self:remember(turn), err
end

---All that calls wait for, of all users unless one is named.
---@param filter? hippo.Where|{ kind: string? }
---@return hippo.Wait[]?, hippo.Error?
function Agent:waiting(filter) return self:request("waiting", filter) end

---The calls that wait for a decision, of all users unless one is named.
---@param filter? hippo.Where
---@return hippo.Approval[]?, hippo.Error?
function Agent:approvals(filter) return self:request("approvals", filter) end

---Calls a tool through the whole pipeline. One that needs approval fails.
---@param name string
---@param args? table
---@param options? { user: string?, conversation: string?, data: table?, on_event: function? }
---@return any result as the model would see it
---@return hippo.Error? err
function Agent:call(name, args, options)
  check.type("name", name, "string")
  check.type("args", args, "table?")
  check.type("options", options, "table?")
  local request, on_event = split(options)
  request.name, request.args, request.on_event = name, args, on_event
  return self:request("call", request)
end

---@param where? string|hippo.Where|{ turns: integer? }
---@param options? hippo.Where
---@return hippo.Message[]?, hippo.Error?
function Agent:history(where, options) return self:request("history", place(where, options)) end

---Empties a conversation, or with `all = true` all of a user's. Memory stays.
---@param where? string|hippo.Where|{ all: boolean? }
---@param options? hippo.Where
---@return true?, hippo.Error?
function Agent:reset(where, options) return self:request("reset", place(where, options)) end

---Has a turn start later, once or by cron. Its result comes to the agent's `on_event` as "turn_finished".
---@param options hippo.ScheduleOptions
---@return hippo.Schedule?, hippo.Error?
function Agent:schedule(options) return self:request("schedule", options) end

---@param id string
---@return true?, hippo.Error? "not_found" if there is none
function Agent:unschedule(id) return self:request("unschedule", { id = id }) end

---A user's schedules, the soonest first.
---@param filter? hippo.Where|{ limit: integer? }
---@return hippo.Schedule[]?, hippo.Error?
function Agent:schedules(filter) return self:request("schedules", filter) end

---@alias hippo.Erased { erased: table<string, integer>, kept: string[]?, preview: true? }

---@class hippo.EraseOptions
---@field user? string
---@field all? boolean
---@field text? string
---@field concept? string
---@field attribute? string
---@field value? string
---@field shared? boolean
---@field preview? boolean only count

---Removes from memory and the journal, for good.
---@param what hippo.EraseOptions
---@return hippo.Erased?, hippo.Error?
function Agent:erase(what) return self:request("erase", what) end

---Removes a conversation, and its exchanges from memory. The facts that it stored stay.
---@param where? string|hippo.Where
---@param options? hippo.Where|{ preview: boolean? }
---@return hippo.Erased?, hippo.Error?
function Agent:delete(where, options) return self:request("delete", place(where, options)) end

---Keeps a conversation up to and including a turn, and takes back what the later ones wrote to memory.
---@param where? string|hippo.Where
---@param options { turn: integer, user: string?, preview: boolean? }
---@return hippo.Erased?, hippo.Error?
function Agent:rewind(where, options) return self:request("rewind", place(where, options)) end

---Copies a conversation, up to and including a turn, to the new conversation `to`.
---@param where? string|hippo.Where
---@param options { to: string, turn: integer?, user: string? }
---@return { conversation: string, turn: integer }?, hippo.Error?
function Agent:fork(where, options) return self:request("fork", place(where, options)) end

---@param how "stop"|"cancel"
---@return fun(agent: hippo.Agent, where?: string|hippo.Where, options?: hippo.Where): boolean was_running
local function signaller(how)
  return function(agent, where, options)
    local args = place(where, options)
    check.fields(how, args, WHERE_FIELDS)
    -- No turn can have an empty user or a NUL in its ids, and such a key could match another conversation's in the
    -- queue.
    if args.user == "" or ((args.user or "") .. (args.conversation or "")):find("\0", 1, true) then return false end
    return agent.handle:signal(how, args.user, args.conversation or DEFAULT_CONVERSATION) > 0
  end
end

---Ends a conversation's running turn. A tool that has begun finishes.
Agent.stop = signaller("stop")

---Like `stop`, but also interrupts a tool that is not atomic.
Agent.cancel = signaller("cancel")

---Stops every turn, running or queued.
---@return integer count
function Agent:stop_all() return self.handle:signal("stop") end

---Loads the agent's files again. If they are bad, nothing changes.
---@return true?, hippo.Error?
function Agent:reload() return self:request("reload") end

---@return boolean
function Agent:supports_reasoning_effort() return assert(self:request("describe")).reasoning end

---The memory of its Lua states, with its sub-agents'; 0 for an agent that runs in the host's own state.
---@return integer
function Agent:memory_bytes() return self.handle:memory_bytes() end

---Cancels the agent's turns, and waits for its writes where waiting is possible.
function Agent:close() self.handle:shut_down() end
Agent.__close = Agent.close

---Wraps a handle, and waits until its agent has started. Raises if it cannot.
---@param handle hippo.Handle
---@param on_event function?
---@return hippo.Agent
function M.adopt(handle, on_event)
  if on_event then handle:listen(on_event) end
  local agent = setmetatable({ handle = handle }, Agent)
  local started, err = agent:request("start")
  if started then return agent end
  agent:close()
  error(err)
end

---Opens an agent in this state, so that its options may hold functions.
---@param options table the runtime's
---@param on_event function?
---@return hippo.Agent
function M.open_here(options, on_event) return M.adopt(core.open_here(core.RUNTIME, options), on_event) end

---A path gets a Lua state of its own; a value runs in this one. Raises an error that names the file and line, or the
---setting.
---@param source string|hippo.Role
---@param options? hippo.OpenOptions|table
---@return hippo.Agent
function M.open(source, options)
  check.type("agent", source, "string|table")
  check.type("options", options, "table?")
  if check.fields_problem(options or {}, OPEN_FIELDS) then
    options = require("hippodb_agent.agent.settings").gather(options --[[@as table]], OPEN_FIELDS)
    check.fields("hippo.open", options, OPEN_FIELDS)
  end
  local config, on_event = split(options)
  config.use_environment = config.use_environment ~= false
  if (config.max_memory_bytes or 1) < 1 then error("hippo.open: max_memory_bytes: expected at least 1", 2) end
  if type(source) == "table" then
    if config.sandbox or config.max_memory_bytes then
      error("hippo.open: `sandbox` and `max_memory_bytes` need a path, since a value runs in the host's own state", 2)
    end
    config.role = source
    return M.open_here(config, on_event)
  end
  config.path = source
  local handle, err = core.open(core.RUNTIME, json.encode(config))
  return M.adopt(handle or error(err), on_event)
end

return M

---An agent from the inside: its role, settings and tools, and the seams at which features join in.
local check = require("hippodb_agent.lib.check")
local defer = require("hippodb_agent.lib.defer")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local slices = require("hippodb_agent.lib.slices")
local slots = require("hippodb_agent.agent.slots")
local state_of = require("hippodb_agent.agent.state")
local task = require("hippodb_agent.core.task")

local M = {}

local CLOSE_TIMEOUT_MS = 5000

local PHASES = "start ready check open admit typed steer compacted prepare before_round revise after_round "
  .. "finish finished saved event locate erase retire close"
local STAGES = "scope reveal validate rewrite revalidate gate approval after gateway"

---The module that answers each of the core's requests, in a function of the request's name.
local METHODS = {
  chat = "agent.turn.chat",
  steer = "agent.turn.steering",
  decide = "agent.turn.waiting.requests",
  answer = "agent.turn.waiting.requests",
  expire = "agent.turn.waiting.requests",
  withdraw = "agent.turn.waiting.requests",
  waiting = "agent.turn.waiting.listing",
  approvals = "agent.turn.waiting.listing",
  outcome = "agent.turn.waiting.listing",
  outcomes = "agent.turn.waiting.listing",
  place_request = "agent.turn.threads",
  find_thread = "agent.turn.threads",
  keep_thread = "agent.turn.threads",
  call = "agent.turn.host_call",
  history = "agent.turn.history",
  turns = "agent.turn.reading",
  users = "agent.turn.reading",
  trace = "agent.turn.trace",
  conversations = "agent.turn.history",
  reset = "agent.turn.history",
  erase = "agent.erasure.requests",
  delete = "agent.erasure.requests",
  rewind = "agent.erasure.requests",
  fork = "agent.erasure.requests",
  describe = "agent.inspect",
  check = "agent.inspect",
  find_tools = "agent.inspect",
}

---What `hippo.open` was given, with what only our own hosts set.
---@class hippo.RuntimeOptions: hippo.OpenOptions
---@field path? string
---@field source? string
---@field role? hippo.Role
---@field cwd? string what its relative paths start from: the working folder when it was first opened
---@field has_c_host? boolean
---@field dotenv? string the file to read in place of the folder's .env
---@field isolated? boolean for a spec: no .env and no network
---@field ephemeral? boolean nothing is stored
---@field scripted_model? hippo.Model
---@field backends? table<string, function> stand-ins, by name
---@field subagent_depth? integer
---@field extend? fun(runtime: hippo.Runtime) is set up ahead of the features

---What an agent may reach, worked out from its options when it opens.
---@class hippo.Mode
---@field runs_turns boolean false when it is opened only to be inspected, as by `hippo check`
---@field has_network boolean false in a spec
---@field has_disk boolean whether memory and rules are stored
---@field is_live boolean it runs turns and has the network; otherwise a missing key or server is only a warning

---@class hippo.Runtime: hippo.Server
---@field role hippo.Role complete, with `builtins` as a map
---@field settings hippo.Settings
---@field expand hippo.Expand fills in `${VAR}`
---@field options hippo.RuntimeOptions
---@field mode hippo.Mode
---@field host hippo.Host
---@field dir string
---@field is_folder boolean whether `dir` is the agent's own
---@field files table<string, integer|false> the fingerprints of the files that were read
---@field run_file fun(path: string): any runs a Lua file as one of the agent's; raises
---@field require fun(name: string): any as the agent's own files have it
---@field hooks hippo.Hook[]
---@field catalogue hippo.Catalogue
---@field tools table<string, hippo.Tool> those in scope
---@field log hippo.Log
---@field journal hippo.Journal
---@field model hippo.Model
---@field warnings string[]
---@field started? boolean
---@field retired? boolean a reload or a close has taken the new requests away
---@field manifest? fun(turn: hippo.Turn): string gives `{manifest}`; may wait
---@field safety_rules? fun(): string? text that follows the safety header
---@field list_tools? fun(turn: hippo.Turn): hippo.Tool[] the tool list, if it is not all that are in scope
---@field sources_of? fun(turn: hippo.Turn): hippo.Source[]? gives `turn.sources`
---@field prompt_parts (string|fun(turn: hippo.Turn): string?)[]
---@field on_exchange? fun(backend: string, method: string, target: string, status: integer, body: string, headers: any)
---@field context_fields table<string, fun(turn: hippo.Turn, tool: hippo.Tool?, ctx: hippo.Context): any> added to `ctx`
---@field phases table<string, function[]>
---@field steps table<string, function[]>
---@field private methods table<string, function>
---@field private owned { close: function }[]
---@field private tasks table<hippo.Task, boolean> true for those that closing waits for
---@field private starting? hippo.Task
---@field private warned table<string, true>
---@field private states table<table, table>
---@field private is_set_up? boolean
local Runtime = {}
Runtime.__index = Runtime

---@param phase string
---@param fn function
---@param is_first? boolean it runs before those that have joined so far
function Runtime:on(phase, fn, is_first)
  if self.is_set_up then error("a phase can be joined only in a feature's setup", 2) end
  local joined = self.phases[phase] or error(("there is no phase %q; there are: %s"):format(phase, PHASES), 2)
  table.insert(joined, is_first and 1 or #joined + 1, fn)
end

---@param stage string
---@param fn fun(call: hippo.Call, turn: hippo.Turn)
function Runtime:step(stage, fn)
  if self.is_set_up then error("a step can be added only in a feature's setup", 2) end
  table.insert(self.steps[stage] or error(("there is no stage %q; there are: %s"):format(stage, STAGES), 2), fn)
end

---Adds text to the end of the system prompt. It must be the same for a whole conversation, and hold nothing of a
---user's.
---@param part string|fun(turn: hippo.Turn): string?
function Runtime:add_prompt(part) table.insert(self.prompt_parts, part) end

---Declares whether a slot that the feature keeps in conversations holds user content. See agent/slots.lua.
---@type fun(self: hippo.Runtime, name: string, kind: hippo.SlotKind)
Runtime.slot = slots.declare

---Takes back the turns after `last`. `turn` must hold the conversation's place in the queue.
---@param turn hippo.Turn
---@param last integer
---@return table?, hippo.Error?
function Runtime.rewind(turn, last) return require("hippodb_agent.agent.erasure.requests").rewind_for(turn, last) end

---A table that is private to `owner`, a feature or one of its modules, and lasts as long as this runtime.
---@type fun(self: hippo.Runtime, owner: table): table
Runtime.state = state_of

---@param phase string
function Runtime:run(phase, ...)
  for _, fn in ipairs(self.phases[phase]) do
    fn(...)
  end
end

---Adds a request, or replaces one of the core's.
---@param name string
---@param fn fun(args: table, request: hippo.Request): any, any
function Runtime:method(name, fn) self.methods[name] = fn end

---Notes something that the author should know of. It goes to the log, and `hippo check` shows it.
---@param format string
function Runtime:warn(format, ...)
  local message = format:format(...)
  if self.warned[message] or #self.warnings >= 1000 then return end
  self.warnings[#self.warnings + 1], self.warned[message] = message, true
  self.log:warn(message)
end

---A tool that cannot be added is left out, with a warning.
---@param tool hippo.Tool
---@return hippo.Tool? added, string? problem
function Runtime:add_tool(tool)
  local added, problem = self.catalogue:add(tool)
  local is_shadowed = tool.builtin and self.tools[tool.name]
  if problem and not is_shadowed then self:warn("the tool %q was left out: %s", tostring(tool.name), problem) end
  return added, problem
end

---@param name string
function Runtime:remove_tool(name)
  if self.tools[name] then self.catalogue:set(name, nil) end
end

---Closes `handle` with the runtime, after those that were owned later.
---@generic T
---@param handle T
---@param last? boolean after all the others
---@return T
function Runtime:own(handle, last)
  table.insert(self.owned, last and 1 or #self.owned + 1, handle)
  return handle
end

---A service is a module like those of agent/dispatch.lua, in a state of its own. Raises if it cannot be opened.
---@param name string
---@param module string
---@param config table JSON values; with others, a reload gets a new service
---@return hippo.Handle
function Runtime:service(name, module, config)
  local encoded = json.encode(config)
  local key = ("service:%d:%s:%s"):format(self.host:id(), name, encoded)
  local handle, err = require("hippodb_agent.core.agent").open(module, encoded, key)
  if not handle then error(err) end
  self:own({ close = function() handle:shut_down() end })
  return handle
end

---Runs `fn(...)` apart from any turn, and logs its failure. Closing cancels it, but gives one that should `finish`
---five seconds first.
---@param options { finish: boolean? }
---@param fn function
---@return hippo.Task
function Runtime:background(options, fn, ...)
  local job
  job = task.detach(function(...)
    local _ <close> = defer(function() self.tasks[job] = nil end)
    local ran, problem = pcall(fn, ...)
    if not ran then self.log:error("background work failed: %s", errors.from(problem).message) end
  end, ...)
  self.tasks[job] = options.finish or false
  return job
end

---Waits until the features have started. After a failure, the next request goes on from the one that failed.
---@return true?, hippo.Error?
function Runtime:start()
  if self.started then return true end
  local starting = self.starting
    or task.detach(function()
      for _, waiting in ipairs({ self.phases.start, self.phases.ready }) do
        while waiting[1] do
          waiting[1](self)
          table.remove(waiting, 1)
        end
      end
      self.started = true
    end)
  self.starting = starting
  local ok, err = starting:join()
  if ok then return true end
  if self.starting == starting then self.starting = nil end
  return nil, errors.from(err)
end

---@private
function Runtime:close()
  if self.starting then self.starting:cancel() end
  local closing <close> = task.spawn(function()
    for _, fn in ipairs(self.phases.close) do
      local ran, problem = pcall(fn, self)
      if not ran then self.log:error("closing: %s", errors.from(problem).message) end
    end
    repeat
      local unfinished
      for job, should_finish in pairs(self.tasks) do
        unfinished = unfinished or should_finish and not job:done() and job
      end
    until not (unfinished and unfinished:join() ~= nil)
  end)
  closing:join(CLOSE_TIMEOUT_MS)
  self:release()
end

---Cancels the background work, and closes what the runtime owns.
function Runtime:release()
  for job in pairs(self.tasks) do
    job:cancel()
  end
  for i = #self.owned, 1, -1 do
    self.owned[i]:close()
  end
end

---@param method string
---@param args table
---@param request hippo.Request
---@return any result, any err
function Runtime:handle(method, args, request)
  if method == "close" then return self:close() end
  if method == "retire" then
    self.retired = true
    return self:run("retire", self)
  end
  if method ~= "chat" then -- which starts the runtime within its turn, where a stop can reach it
    local started, err = self:start()
    if not started or method == "start" then return started, err end
  end
  if self.methods[method] then return self.methods[method](args, request) end
  if METHODS[method] then return require("hippodb_agent." .. METHODS[method])[method](self, args, request) end
  local hint = method:find("^memory") and not self.settings.memory and "; MEMORY is off"
    or check.suggest(method, METHODS)
  return nil, errors.new("not_found", ("this agent has no request %q%s"):format(method, hint))
end

---A result may be a list of all that a user has.
Runtime.encode = slices.encode

---@param names string
---@return table<string, function[]>
local function lists_for(names)
  local lists = {}
  for name in names:gmatch("%S+") do
    lists[name] = {}
  end
  return lists
end

---A runtime that has no tools or features yet. agent/opening.lua sets it up.
---@param runtime table its role, settings and other facts
---@return hippo.Runtime
function M.new(runtime)
  runtime.phases, runtime.steps = lists_for(PHASES), lists_for(STAGES)
  for field in ("warnings warned methods states context_fields prompt_parts owned tasks"):gmatch("%S+") do
    runtime[field] = {}
  end
  return setmetatable(runtime, Runtime)
end

return M

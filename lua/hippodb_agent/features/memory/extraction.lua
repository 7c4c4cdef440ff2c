---With MEMORY_EXTRACT_MODEL, one call in the background stores the lasting facts of a conversation's new turns: when it
---rests, is compacted or is left for another, and when the agent closes.
local tables = require("hippodb_agent.lib.tables")
local task = require("hippodb_agent.core.task")

local M = {}

---A conversation that never rests is read after this many turns.
local MAX_TURNS = 32

---The turns of one conversation that wait to be read.
---@class hippo.Unread
---@field user? string
---@field conversation string
---@field origins table<string, true>
---@field count integer
---@field is_due? boolean
---@field wake hippo.Signal
---@field job? hippo.Task

---@class hippo.ExtractionTotals
---@field calls integer
---@field facts integer
---@field usage hippo.Usage
---@field cost? number nil once any price was unknown

---@class hippo.ExtractionState
---@field waiting table<string, hippo.Unread> by user
---@field jobs table<hippo.Unread, true>
---@field totals hippo.ExtractionTotals
---@field is_closing? boolean

---@param runtime hippo.Runtime
---@return hippo.ExtractionState
local function state_of(runtime) return runtime:state(M) end

---@param unread hippo.Unread
local function hurry(unread)
  unread.is_due = true
  unread.wake:notify()
end

---@param runtime hippo.Runtime
---@param unread hippo.Unread
local function wait_and_read(runtime, unread)
  local state = state_of(runtime)
  local _ <close> = require("hippodb_agent.lib.defer")(function() state.jobs[unread] = nil end)
  local count
  while not unread.is_due and count ~= unread.count do
    count, unread.wake = unread.count, task.signal()
    unread.wake:wait(runtime.settings.memory_extract_after_ms)
  end
  if state.waiting[unread.user or ""] == unread then state.waiting[unread.user or ""] = nil end
  local ran, problem = pcall(require("hippodb_agent.features.memory.extractor").run, runtime, unread, state.totals)
  if not ran then
    runtime:warn("no facts were extracted: %s", require("hippodb_agent.lib.errors").from(problem).message)
  end
end

---@param turn hippo.Turn
local function note(turn)
  if not (turn.has_memory and turn.origin) or turn.status == "waiting" then return end
  local runtime, key = turn.runtime, turn.user or ""
  local state = state_of(runtime)
  local unread = state.waiting[key]
  if not unread or unread.is_due or unread.conversation ~= turn.conversation_id then
    if unread then hurry(unread) end
    unread = { user = turn.user, conversation = turn.conversation_id, origins = {}, count = 0, wake = task.signal() }
    state.waiting[key], state.jobs[unread] = unread, true
    unread.job = runtime:background({ finish = true }, wait_and_read, runtime, unread)
  end
  unread.origins[turn.origin], unread.count = true, unread.count + 1
  unread.wake:notify()
  if unread.count >= MAX_TURNS or state.is_closing then hurry(unread) end
end

---@param runtime hippo.Runtime
local function hurry_all(runtime)
  for unread in pairs(state_of(runtime).jobs) do
    hurry(unread)
  end
end

---@param runtime hippo.Runtime
function M.setup(runtime)
  local state = state_of(runtime)
  state.waiting, state.jobs = {}, {}
  state.totals = { calls = 0, facts = 0, cost = 0, usage = { input = 0, output = 0, cached = 0, cache_write = 0 } }
  runtime:on("saved", note)
  runtime:on("open", function(turn)
    local unread = turn.kind == "chat" and turn.has_memory and state.waiting[turn.user or ""]
    if unread and unread.conversation ~= turn.conversation_id then hurry(unread) end
  end)
  runtime:on("compacted", function(turn)
    if state.waiting[turn.user or ""] then hurry(state.waiting[turn.user or ""]) end
  end)
  runtime:on("close", function()
    state.is_closing = true
    hurry_all(runtime)
  end)
  runtime:method("memory_extraction", function(args)
    require("hippodb_agent.agent.turn").check_args("memory_extraction", args, { now = "boolean?" })
    if args.now then hurry_all(runtime) end
    for unread in pairs(tables.with(state.jobs)) do
      if unread.is_due then assert(unread.job):join() end
    end
    return state.totals
  end)
end

return M

---Lets a running tool wait. Its task is ended, and it later runs again from its start. A log gives it back the answers
---that it has had and the results of its steps and writes, so that none of those happens twice. The log reaches the
---disk only if the call waits.
local check = require("hippodb_agent.lib.check")
local crypto = require("hippodb_agent.core.crypto")
local defer = require("hippodb_agent.lib.defer")
local errors = require("hippodb_agent.lib.errors")
local lazy = require("hippodb_agent.lib.lazy")
local tables = require("hippodb_agent.lib.tables")
local task = require("hippodb_agent.core.task")

local values = lazy("hippodb_agent.agent.replay.values")

local M = {}

local MAX_LOG_BYTES = 8 << 20
local STRAYED = "This write was not sent: the tool was resumed, and did not repeat the writes that it made before it "
  .. "waited. Its author should put whatever chooses them, such as a random id, in ctx.step."
local LOST = "The call cannot go on, since it had been given a card or a secret, which is never stored and was lost "
  .. "in a restart. What it did before it waited has not been undone."

---@class hippo.LogEntry
---@field kind "step"|"write"|"answer"
---@field key integer|string
---@field kept? hippo.KeptValue
---@field id? string of the wait that it answers
---@field was_refused? boolean a write of this run that surely had no effect
---@field packed? string in place of `kept`, until it is stored
---@field results? table in place of either, for a write of this run

---@class hippo.Replay
---@field log hippo.LogEntry[]
---@field used table<hippo.LogEntry, thread|true> by the coroutine that made or replayed it; true if it was passed over
---@field busy table<thread, integer> how many steps and writes each coroutine is within
---@field has_strayed? boolean it has waited for something that the log does not cover
---@field watch? fun()
---@field changed hippo.Signal
---@field specs? hippo.WaitSpec[] set once the call is to wait

---@param call hippo.Call
---@return hippo.Replay
local function replay_of(call)
  local state = call:state(M)
  if not state.log then
    state.log, state.used, state.busy = tables.with(call.paused and call.paused.log or {}), {}, {}
    state.changed = task.signal()
  end
  return state
end

---Fails the call in a way that the tool cannot catch.
---@param call hippo.Call
---@param code string
---@param message string
local function abort(call, code, message)
  call.replay_error = errors.new(code, message)
  call.job:cancel()
  task.signal():wait()
end

---@param call hippo.Call
---@param kind string
---@param key integer|string
---@return hippo.LogEntry? entry the first such that this run has not had
---@return any value, any err
local function recall(call, kind, key)
  local state = replay_of(call)
  for at, entry in ipairs(state.log) do
    if entry.kind == kind and entry.key == key and not state.used[entry] then
      state.used[entry] = coroutine.running()
      -- Writes that were logged before this answer count as used, even if this run skipped them. Otherwise a similar
      -- write after the answer would be given an old response, and not be sent.
      for before = 1, kind == "answer" and at or 0 do
        local earlier = state.log[before]
        state.used[earlier] = state.used[earlier] or earlier.kind == "write" or nil
      end
      local packed = entry.packed or values.unseal(call.turn, entry.kept) or abort(call, "lost", LOST)
      return entry, values.unpack(packed --[[@as string]])
    end
  end
end

---@param state hippo.Replay
---@param entry hippo.LogEntry
local function append(state, entry)
  state.log[#state.log + 1], state.used[entry] = entry, coroutine.running()
end

---Counts the running coroutine as within a step or a write, until the value given is closed.
---@param state hippo.Replay
---@return table closable
local function enter(state)
  local thread = coroutine.running()
  if state.specs and not state.busy[thread] then task.signal():wait() end -- the call is about to be ended
  state.busy[thread] = (state.busy[thread] or 0) + 1
  return defer(function()
    state.busy[thread] = state.busy[thread] and state.busy[thread] > 1 and state.busy[thread] - 1 or nil
    state.changed:notify()
    if state.watch then state.watch() end
  end)
end

---Runs a tool that has waited before. If it fails for lack of the host's `data`, it can wait again, provided that it
---has done no I/O but its steps and `ctx.api`.
---@param call hippo.Call
---@return any result, any err
function M.run_again(args, ctx, call)
  local state, turn = replay_of(call), call.turn
  local function note() state.has_strayed = state.has_strayed or not (next(state.busy) or turn.lost_data) end
  function state.watch() task.detach(note) end -- which runs when the tool next waits
  state.watch()
  local ran, result, err = pcall(call.tool.run, args, ctx, call)
  if turn.lost_data and not state.has_strayed and (not ran or not result and err) then M.pause(call, {}) end
  if not ran then error(result, 0) end
  return result, err
end

---Makes a write, unless the call made it before it waited: then it gives what that gave.
---@param call hippo.Call?
---@param name string? the same each time that the tool runs, such as a method and a path; nil for a read
---@param send fun(): table?, hippo.Error? gives plain values, of which only the first level may be changed later
---@return table?, hippo.Error?
function M.write(call, name, send)
  if not (call and call.job and (name or call.paused)) then return send() end
  local state, key = replay_of(call), name and crypto.fingerprint(name)
  if key and call.paused then
    local entry, value, err = recall(call, "write", key)
    if entry then return value, err end
    for _, other in ipairs(state.log) do
      if other.kind == "write" and not state.used[other] then abort(call, "tool_error", STRAYED) end
    end
  end
  local _ <close> = enter(state)
  local value, err = send()
  if not key then return value, err end
  local was_refused = value and value.status == 401 or err and not err.sent
  append(
    state,
    { kind = "write", key = key, results = { value and tables.with(value), err }, was_refused = was_refused }
  )
  return value, err
end

---`ctx.step`.
---@param call hippo.Call?
---@param name string
---@param fn function
---@return any value, any err
function M.step(call, name, fn, ...)
  check.type("ctx.step: name", name, "string")
  check.type("ctx.step: fn", fn, "function")
  if not (call and call.job) then return fn(...) end
  local state, key = replay_of(call), crypto.fingerprint(name)
  local entry, value, err = recall(call, "step", key)
  if entry then return value, err end
  local _ <close> = enter(state)
  local before, thread = tables.with(state.used), coroutine.running()
  local ran
  ran, value, err = pcall(fn, ...)
  if not ran then error(value, 0) end
  local is_plain, packed = pcall(values.pack, value, err)
  if not is_plain then
    abort(call, "tool_error", ("The step %q ran, but gave what cannot be stored: %s"):format(name, packed))
  end
  -- Drop what was logged inside the step: later runs get the step's result, and never run its body.
  state.log = tables.only(state.log, function(each) return before[each] ~= nil or state.used[each] ~= thread end)
  append(state, { kind = "step", key = key, packed = packed })
  return value, err
end

---Ends the tool's run, once the steps and writes of its other tasks are done. It never returns.
---@param call hippo.Call?
---@param specs hippo.WaitSpec[]
function M.pause(call, specs)
  if not (call and call.job and call.source == "model") then
    errors.raise("input_required", "only a tool that the model has called can wait, here for: %s", specs[1].text)
  end
  ---@cast call -?
  local state = replay_of(call)
  state.specs, state.busy[coroutine.running()] = state.specs or specs, nil
  while next(state.busy) do
    state.changed:wait()
  end
  call.is_pausing = true
  call.job:cancel()
  task.signal():wait()
end

---`call:wait`.
---@param call hippo.Call?
---@param spec hippo.WaitSpec
---@return any answer
function M.wait(call, spec)
  spec = tables.with(spec, { key = crypto.fingerprint(spec.kind .. " " .. (spec.key or spec.text)) })
  if call and call.job then
    local entry, value = recall(call, "answer", spec.key)
    if entry then return value end
  end
  M.pause(call, { spec })
end

---Adds the answer to one of a call's waits to its log, before it runs.
---@param call hippo.Call
---@param wait hippo.StoredWait
function M.add_answer(call, wait)
  table.insert(replay_of(call).log, { kind = "answer", key = wait.key, kept = wait.resolution.value, id = wait.id })
end

---What a call whose run was ended waits for, and its log in the form in which it is stored. Raises if that is too long.
---@param call hippo.Call
---@return hippo.WaitSpec[] specs, hippo.LogEntry[] log
function M.finish(call)
  local state, log, bytes = replay_of(call), {}, 0
  -- Drop trailing writes that the server refused, as for lack of a sign-in, so that the next run sends them again.
  local is_question = state.specs and state.specs[1] and state.specs[1].kind == "question"
  while not is_question and state.log[1] and state.log[#state.log].was_refused do
    state.log[#state.log] = nil
  end
  for i, entry in ipairs(state.log) do
    local packed = entry.packed or entry.results and values.pack(entry.results[1], entry.results[2])
    local kept = entry.kept or values.seal(call.turn, packed --[[@as string]], call.tool)
    log[i], bytes = { kind = entry.kind, key = entry.key, kept = kept, id = entry.id }, bytes + #kept
  end
  if bytes > MAX_LOG_BYTES then errors.raise("too_large", "its steps and writes gave more than 8 MiB") end
  return state.specs or {}, log
end

return M

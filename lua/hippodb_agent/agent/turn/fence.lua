---Keeps this process's turns away from an erasure, since a turn holds what it has read and would write it back. The
---journal's own fence does the same for the turns of other processes.
local defer = require("hippodb_agent.lib.defer")
local task = require("hippodb_agent.core.task")

local M = {}

local WEAK_KEYS = { __mode = "k" }

---@param runtime hippo.Runtime
---@return { turns: table<hippo.Turn, true>, closed: table<string, hippo.Signal> } state `closed` is by user
local function state_of(runtime)
  local state = runtime:state(M)
  if not state.turns then
    state.turns, state.closed = setmetatable({}, WEAK_KEYS), {}
  end
  return state
end

---@param runtime hippo.Runtime
---@param user string?
local function wait_until_open(runtime, user)
  local closed = state_of(runtime).closed
  while closed[user or ""] do
    closed[user or ""]:wait()
  end
end

---Waits while something of the turn's user is being erased, and then counts the turn as running.
---@param turn hippo.Turn
function M.enter(turn)
  wait_until_open(turn.runtime, turn.user)
  state_of(turn.runtime).turns[turn] = true
end

---Has `fn` run when the turn has ended, however it ends, and before its host is told.
---@param turn hippo.Turn
---@param fn function its failure is logged
function M.after(turn, fn) table.insert(turn:state(M), fn) end

---@param turn hippo.Turn
function M.leave(turn)
  state_of(turn.runtime).turns[turn] = nil
  for _, fn in ipairs(turn:state(M)) do
    turn.runtime:background({ finish = true }, fn):join()
  end
end

---@param runtime hippo.Runtime
---@return table<hippo.Turn, true> turns
function M.running(runtime) return state_of(runtime).turns end

---Whether a running turn has been given any of these things, by recall or by a tool.
---@param turn hippo.Turn
---@param ids table<string, true>
---@return boolean
function M.was_shown(turn, ids)
  for id in pairs(turn.shown or {}) do
    if ids[id] then return true end
  end
  for _, pieces in ipairs(turn.context or {}) do
    for _, piece in ipairs(pieces) do
      for _, id in ipairs(piece.ids or {}) do
        if ids[id] then return true end
      end
    end
  end
  return false
end

---Waits for an earlier erasure of the user's, and then holds their new turns back until the value given is closed.
---@param runtime hippo.Runtime
---@param user string?
---@return table closable
function M.close(runtime, user)
  wait_until_open(runtime, user)
  local closed, opened = state_of(runtime).closed, task.signal()
  closed[user or ""] = opened
  return defer(function()
    closed[user or ""] = nil
    opened:notify()
  end)
end

return M

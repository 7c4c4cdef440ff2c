---A model that can no longer see a call may make it again, as when it is asked what it refunded. So a compaction
---keeps a fingerprint of each write that it drops, and the same call is then refused once.
local crypto = require("hippodb_agent.core.crypto")
local json = require("hippodb_agent.core.json")
local tables = require("hippodb_agent.lib.tables")

local M = {}

local MAX_KEPT, NONE = 200, {}
local REFUSAL = "Nothing was run: you already made this very call in turn %d, and it succeeded. Make it again only if "
  .. "the user has just asked for it to be done a second time."

---The order of the arguments does not count, since a plain table encodes sorted.
---@param call { name: string, arguments: string }
---@return integer
local function fingerprint(call)
  local args = json.decode(call.arguments)
  return crypto.fingerprint(call.name .. json.encode(tables.with(type(args) == "table" and args or NONE)))
end

---The calls of a turn, of the agent's own tools, that had an effect. A handoff is none: it is called again for
---each message while the specialist has the conversation.
---@param stored hippo.StoredTurn
---@param tools table<string, hippo.Tool>
---@return hippo.ToolCall[]
function M.effects(stored, tools)
  local calls, done = {}, {}
  for _, message in ipairs(stored.messages) do
    for _, call in ipairs(message.calls or NONE) do
      calls[call.id] = call
    end
    local call = message.role == "tool" and not message.is_error and calls[message.id]
    local tool = call and tools[call.name]
    local has_effect = tool and tool.effect ~= "read" and not tool.builtin and not tool.traits.hands_over
    if has_effect then done[#done + 1] = call end
  end
  return done
end

---Adds the effects of `dropped` to `state`, which keeps the latest.
---@param state hippo.Compacted
---@param dropped hippo.StoredTurn[]
---@param tools table<string, hippo.Tool>
function M.keep(state, dropped, tools)
  local done = tables.with(state.done or NONE)
  for _, stored in ipairs(dropped) do
    for _, call in ipairs(M.effects(stored, tools)) do
      done[#done + 1] = { stored.id, fingerprint(call) }
    end
  end
  state.done = done[1] and table.move(done, math.max(#done - MAX_KEPT, 0) + 1, #done, 1, {}) or nil
end

---Whether the request shows such a call from before this round, refused or not.
---@param call hippo.Call
---@param wanted integer
local function is_in_sight(call, wanted)
  local count, in_last_round = 0, 0
  for _, stored in ipairs(call.turn.conversation.turns) do
    for _, message in ipairs(stored.messages) do
      if message.calls then
        in_last_round = #tables.only(
          message.calls,
          function(other) return other.name == call.name and fingerprint(other) == wanted end
        )
        count = count + in_last_round
      end
    end
  end
  return count > in_last_round
end

---@param call hippo.Call
---@param done [integer, integer][]
function M.refuse(call, done)
  if call.source ~= "model" or call.paused or call.tool.effect ~= "write" then return end
  local wanted = fingerprint(call)
  for i = #done, 1, -1 do
    if done[i][2] == wanted then
      if not is_in_sight(call, wanted) then call:fail("blocked", REFUSAL:format(done[i][1])) end
      return
    end
  end
end

return M

---Ties a turn's calls to memory to the turn: a write carries its origin, and what a read gives is noted as shown.
local errors = require("hippodb_agent.lib.errors")
local tables = require("hippodb_agent.lib.tables")

local M = {}

---The operations that store content.
local WRITES = { ingest = true, link = true, event = true, batch = true, log_conversation = true }
---The lists in a reply whose items have the id of a concept or a message.
local LISTS = { "concepts", "results", "conversations", "nodes" }

---@param turn hippo.Turn
---@param reply table
local function note_shown(turn, reply)
  turn:note_shown(reply.id)
  for _, name in ipairs(LISTS) do
    for _, item in ipairs(type(reply[name]) == "table" and reply[name] or {}) do
      turn:note_shown(type(item) == "table" and item.id or nil)
    end
  end
end

---@param turn hippo.Turn
---@param session string how the fabric names the turn's conversation
---@return hippo.MemoryWrapper
function M.wrapper(turn, session)
  return function(call, op, args)
    if not WRITES[op] then
      local reply, err = call(op, args)
      if reply then note_shown(turn, reply) end
      return reply, err
    end
    if turn.is_fenced then
      return nil, errors.new("conflict", "nothing was stored, since an erasure overtook this turn")
    end
    return call(op, turn.origin and tables.with({ origin = turn.origin, originSession = session }, args) or args)
  end
end

return M

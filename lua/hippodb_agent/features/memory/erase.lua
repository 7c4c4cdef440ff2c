---Memory's part of an erasure. It holds the links from a thing to the turns that wrote it, so it is asked first.
local exchanges = require("hippodb_agent.features.memory.exchanges")
local json = require("hippodb_agent.core.json")
local memory_feature = require("hippodb_agent.features.memory.feature")
local tables = require("hippodb_agent.lib.tables")
local user_fabric = require("hippodb_agent.features.memory").user_fabric

local M = {}

---In the shared fabric these are erased only by one who names that fabric, which over HTTP takes an operator.
local AGENTS_OWN_TYPES = { "RULE", "SAFETY", "SEED" }
---The errors by which a server shows that a fabric cannot hold anything of ours.
local OUT_OF_USE = { fabric_not_found = true, forbidden = true, unsupported = true }
local COUNTED = { "concepts", "facts", "events", "edges" }

---What one step of an erasure gave, with `fabrics` if it deleted one.
---@alias hippo.ErasedReply table<string, any>

---Erases both the user's own fabric and their part of the shared one, since MEMORY_SCOPE may have been changed.
---@param memory hippo.AgentMemory
---@param erasure hippo.Erasure
---@return hippo.ErasedReply[]
local function erase_user(memory, erasure)
  local own = memory.shared:fabric(user_fabric(memory.shared.name, erasure.user), { create = false })
  local stats, err = own:call("stats")
  if stats and not erasure.preview then
    err = select(2, own:call("delete_fabric"))
    memory:fell_behind(erasure.user) -- so that their next turn makes the fabric before it logs to it
  end
  if err and err.code ~= "fabric_not_found" and (memory.is_private or not OUT_OF_USE[err.code]) then error(err, 0) end
  local reply, failure =
    memory.shared:call("erase", { author = exchanges.author(erasure.user), preview = erasure.preview })
  if failure and not (memory.is_private and OUT_OF_USE[failure.code]) then error(failure, 0) end
  if reply and reply.erased.concepts + reply.erased.facts > 0 then erasure.everyone = true end
  local deleted =
    { erased = tables.with(stats or {}, { fabrics = stats and 1 or 0 }), exchanges = stats and stats.conversations }
  return { deleted, reply }
end

---@param memory hippo.AgentMemory
---@param erasure hippo.Erasure
---@return hippo.ErasedReply? reply, hippo.Error? err
local function erase_subject(memory, erasure)
  local request = tables.with(erasure.subject, { preview = erasure.preview })
  request.excludeTypes = not (memory.is_private or erasure.shared) and AGENTS_OWN_TYPES or nil
  return (erasure.shared and memory.shared or memory:of(erasure.user)):call("erase", request)
end

---The exchanges of the turns that go, and on a rewind all else that they wrote.
---@param memory hippo.AgentMemory
---@param erasure hippo.Erasure
---@param origins table<string, true>
---@return hippo.ErasedReply?
local function erase_turns(memory, erasure, origins)
  local conversation, rewind = erasure.conversation, erasure.rewind
  if not (next(origins) or next(erasure.retold) or conversation or rewind) then return nil end
  local request = { origins = json.array(json.keys(origins)), takeBack = erasure.takes_back, preview = erasure.preview }
  request.repeating = next(erasure.retold) and json.keys(erasure.retold) or nil
  if conversation or rewind then
    request.session = memory:session(erasure.user, conversation or assert(rewind).conversation)
    request.keep, request.last = erasure.kept_origins, rewind and rewind.unlinked
  end
  local reply, err = memory:of(erasure.user):call("erase", request)
  -- A HippoDb engine cannot erase, which must not keep a conversation from being rewound or deleted.
  if err and not OUT_OF_USE[err.code] then error(err, 0) end
  if err then erasure.runtime:warn("memory keeps the exchanges of turns that were taken away: %s", err.message) end
  return reply
end

---@param runtime hippo.Runtime
---@param erasure hippo.Erasure
---@return hippo.AgentMemory memory with the user's finished exchanges in it
local function settled(runtime, erasure)
  local memory = memory_feature.of(runtime)
  if erasure.subject and (erasure.shared or not memory.is_private) then assert(memory:provision()) end
  memory:settle(erasure.user)
  return memory
end

---@param runtime hippo.Runtime
---@param erasure hippo.Erasure
function M.locate(runtime, erasure)
  local memory, state = settled(runtime, erasure), erasure:state(M)
  erasure.preview = true
  if erasure.all then
    state.found = erase_user(memory, erasure)
  elseif erasure.subject then
    local reply, err = erase_subject(memory, erasure)
    if err and err.code ~= "not_found" then error(err, 0) end
    erasure.everyone, erasure.missing, state.found = erasure.shared or not memory.is_private, err, { reply }
  else
    -- The journal knows these turns' origins, so the erasure can be recorded even while memory is down.
    local ran, reply = pcall(erase_turns, memory, erasure, erasure.origins)
    state.found = { ran and reply or nil }
    local taken = state.found[1] and state.found[1].erased
    erasure.everyone = not memory.is_private and taken and taken.concepts + taken.facts > 0 or nil
  end
  for _, reply in ipairs(state.found) do
    erasure:add(reply)
  end
end

---@param runtime hippo.Runtime
---@param erasure hippo.Erasure
function M.erase(runtime, erasure)
  local memory, replies = settled(runtime, erasure), erasure:state(M).found
  if not erasure.preview and erasure.all then
    replies = erase_user(memory, erasure)
  elseif not erasure.preview then
    replies = {}
    if erasure.subject then
      local reply, err = erase_subject(memory, erasure)
      if err and err.code ~= "not_found" then error(err, 0) end -- an earlier attempt may have got this far
      replies[1] = reply
    end
    replies[#replies + 1] = erase_turns(memory, erasure, erasure.origins)
  end
  for _, reply in ipairs(replies) do
    erasure:add(reply)
    for _, kind in ipairs(COUNTED) do
      erasure:count(kind, reply.erased[kind] or 0)
    end
    erasure:count("messages", reply.erased.turns or 0)
    erasure:count("exchanges", reply.exchanges or 0)
    if reply.erased.fabrics then erasure:count("fabrics", reply.erased.fabrics) end
    erasure.kept = reply.kept and reply.kept[1] and reply.kept or erasure.kept
  end
end

return M

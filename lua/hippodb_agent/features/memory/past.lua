---Finished turns, read again from the journal for work that writes to memory after they have ended.
local Conversation = require("hippodb_agent.agent.turn.conversation")
local Turn = require("hippodb_agent.agent.turn")
local gateway_feature = require("hippodb_agent.features.gateway.feature")
local json = require("hippodb_agent.core.json")
local memory_feature = require("hippodb_agent.features.memory.feature")
local tables = require("hippodb_agent.lib.tables")

local M = {}

local function nothing() end

---No host waits for this work, so nobody can stop it and nobody hears of it.
local NO_REQUEST = { on_signal = nothing, signal = nothing, emit = nothing }

---@class hippo.PastTurn
---@field origin string
---@field said string by the user, masked
---@field reply string masked
---@field ended table the entry that ended it

---@class hippo.Past
---@field turns hippo.PastTurn[] those that memory may hold, oldest first
---@field turn hippo.Turn stands in for them, to mask and reveal as they did; it is never saved
---@field private count integer
---@field private fence integer
local Past = {}
Past.__index = Past

---@param entries hippo.JournalEntry[]
---@return hippo.PastTurn[]
local function turns_of(entries)
  local turns, by_id = {}, {}
  for _, row in ipairs(entries) do
    local entry, turn = json.decode(row.body), by_id[row.turn]
    if entry.origin and entry.role == "user" then
      turns[#turns + 1] = { origin = entry.origin, said = entry.text, reply = "" }
      by_id[row.turn] = turns[#turns]
    elseif turn and entry.replaced then
      turn.reply = entry.replaced
    elseif turn and entry.role == "assistant" and entry.text:find("%S") then
      turn.reply = (turn.reply ~= "" and turn.reply .. "\n\n" or "") .. entry.text
    elseif turn and entry.ended then
      turn.ended = entry
    end
  end
  return tables.only(
    turns,
    function(turn) return turn.ended and not turn.ended.unlogged and turn.ended.ended ~= "waiting" end
  )
end

---Raises if the journal fails.
---@param runtime hippo.Runtime
---@param user string?
---@param id string the conversation's
---@param count integer how many of its latest turns to read
---@return hippo.Past
function M.read(runtime, user, id, count)
  local found = assert(runtime.journal:load(user, id, count))
  local turn = Turn.new(runtime, NO_REQUEST --[[@as hippo.Request]], "call", { user = user, conversation = id })
  turn.conversation = Conversation.new(user, id)
  for name, body in pairs(found.slots) do
    if name:find("^placeholder") then turn.conversation:set(name, json.decode(body)) end
  end
  local gateway = gateway_feature.of(runtime)
  turn.gateway = gateway and require("hippodb_agent.features.gateway.session").open(gateway, turn)
  return setmetatable({ turns = turns_of(found.entries), turn = turn, count = count, fence = found.fence }, Past)
end

---Whether an erasure or a rewind, in any process, has come since these turns were read.
---@param origins string[] of the turns that matter
---@return boolean
function Past:is_overtaken(origins)
  local turn = self.turn
  -- Twice as many, since the conversation may have gone on.
  local found = assert(turn.runtime.journal:load(turn.user, turn.conversation_id, 2 * self.count))
  local standing = tables.by_key(turns_of(found.entries), function(past) return past.origin end)
  return found.fence ~= self.fence or tables.only(origins, function(origin) return not standing[origin] end)[1] ~= nil
end

---Makes the calls, and takes them back if an erasure that could not see them has overtaken them.
---@param calls { op: string, args: table }[] each with its `origin`
---@return table[]? replies, hippo.Error? err
function Past:write(calls)
  local client = memory_feature.of(self.turn.runtime):of(self.turn.user)
  local replies, err = client:call_all(calls)
  local written = {}
  for index, reply in ipairs(replies or written) do
    if reply.late or (reply.factsSet or 0) > 0 then written[#written + 1] = calls[index].args.origin end
  end
  if written[1] and self:is_overtaken(written) then
    client:call("erase", { origins = written, takeBack = calls[1].op == "ingest" })
  end
  return replies, err
end

return M

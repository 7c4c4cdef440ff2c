---A repeated `request_id` never runs twice: it gets the first one's result, or carries on where a crash left that.
local crypto = require("hippodb_agent.core.crypto")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")

local M = {}

---The slot "requests" lists the latest request ids. When it has this many, they move to a slot of their own, which is
---never written again.
local PAGE = 256

---Statuses that exist only in the journal, and what a host is told in their place.
local STATUSES = { interrupted = "cancelled", superseded = "cancelled", expired = "cancelled" }

---@param conversation hippo.Conversation
---@param request_id string
---@param turn_id integer
function M.note(conversation, request_id, turn_id)
  local known = conversation:get("requests") or json.array()
  if known[#known] and known[#known][2] == turn_id then return end
  if #known >= PAGE then
    local page = {}
    for _, pair in ipairs(known) do
      page[tostring(pair[1])] = pair[2]
    end
    conversation:set("requests." .. #conversation:slots("requests.") + 1, page)
    known = json.array()
  end
  table.insert(known, { crypto.fingerprint(request_id), turn_id })
  conversation:set("requests", known)
end

---@param conversation hippo.Conversation
---@param request_id string
---@return integer? turn_id
local function turn_of(conversation, request_id)
  local fingerprint = crypto.fingerprint(request_id)
  for _, pair in ipairs(conversation:get("requests") or {}) do
    if pair[1] == fingerprint then return pair[2] end
  end
  for _, name in ipairs(conversation:slots("requests.")) do
    local turn_id = conversation:get(name)[tostring(fingerprint)]
    if turn_id then return turn_id end
  end
end

---@param turn hippo.Turn
---@return boolean answered false if the request is new
function M.answer(turn)
  local conversation, request_id = turn.conversation, turn.options.request_id
  local last = conversation.turns[#conversation.turns]
  if last and not last.ended and last.options and last.options.request_id == request_id then
    require("hippodb_agent.agent.turn.resume").run(turn)
    return true
  end
  local turn_id = turn_of(conversation, request_id)
  if not turn_id then return false end
  local stored = conversation:find(turn_id)
  if not stored or stored.ended and stored.ended.ended == "rewound" then
    errors.raise("conflict", "this request_id has been used, and its turn is no longer stored")
  end
  ---@cast stored -?
  local ended = stored.ended --[[@as table]]
  turn.repeated, turn.kind = ended, "resume"
  require("hippodb_agent.agent.turn.resume").recollect(turn, stored)
  turn:open(turn_id)
  local still_waits = ended.ended == "superseded" and require("hippodb_agent.agent.turn.waiting").of_turn(turn)[1]
  turn:halt(still_waits and "waiting" or STATUSES[ended.ended] or ended.ended, ended.error and errors.from(ended.error))
  return true
end

return M

---The safety lock and the keys of `require_key`. A key opens one conversation, and guesses are limited for each user.
local crypto = require("hippodb_agent.core.crypto")
local json = require("hippodb_agent.core.json")
local keys = require("hippodb_agent.features.rules.keys")
local tables = require("hippodb_agent.lib.tables")
local time = require("hippodb_agent.core.time")
local typed_keys = require("hippodb_agent.features.rules.typed_keys")

local M = {}

local WHILE_LOCKED = { safety_unlock = true, memory_think = true, memory_recall = true }
local MIN_STRUCK_BYTES = 4

---What a conversation stores in place of a key. It no longer fits once the key is changed.
---@param key hippo.RuleKey
---@return string
local function receipt_of(key)
  key.receipt = key.receipt
    or keys.is_hash(key.secret) and key.secret:sub(-16)
    or keys.hash(key.secret, crypto.hex(crypto.sha256(key.label)):sub(1, 32)):sub(-16)
  return key.receipt
end

---@param turn hippo.Turn
---@param key hippo.RuleKey
---@return boolean
function M.holds(turn, key)
  local opened = (turn.conversation:get("keys") or {}).opened
  return opened ~= nil and opened[key.label] == receipt_of(key)
end

---@param turn hippo.Turn
---@param book hippo.RuleBook
---@return boolean
function M.is_locked(turn, book)
  for _, key in pairs(book.keys) do
    if key.locks and M.holds(turn, key) then return false end
  end
  return book.locked
end

---@param call hippo.Call
---@param book hippo.RuleBook
function M.guard(call, book)
  if call.tool.builtin and WHILE_LOCKED[call.name] or not M.is_locked(call.turn, book) then return end
  call:fail("locked", "Nothing was run: this agent is locked. Ask the user to type /unlock and the safety key.")
end

---Anyone can be a new guest, so all guests count as one.
---@param turn hippo.Turn
---@return string
local function guesser(turn) return turn.is_guest and "\0guests" or turn.user or "" end

---Each conversation with a failure keeps all of its user's recent ones, in a slot that the journal can search for.
---@param turn hippo.Turn
---@return string
local function failures_slot(turn) return "key_failures:" .. crypto.hex(crypto.sha256(guesser(turn))) end

---The process counts too, since a slot is written only later in its turn, and goes when its conversation is reset.
---@param turn hippo.Turn
---@return number[] times of the user's recent failures
local function recent_failures(turn)
  local runtime = turn.runtime
  local slots = assert(runtime.journal:find(failures_slot(turn)))
  local lists = tables.map(slots, function(slot) return (json.decode(slot.body)) end)
  local oldest, longest = time.now() - turn.settings.safety_lockout_s, json.array()
  local by_user = runtime:state(M)
  for user, times in pairs(by_user) do
    if times[#times] <= oldest then by_user[user] = nil end
  end
  lists[#lists + 1] = by_user[guesser(turn)]
  for _, times in ipairs(lists) do
    local recent = tables.only(times, function(at) return at > oldest end)
    if #recent > #longest then longest = recent end
  end
  return longest
end

---One attempt.
---@param turn hippo.Turn
---@param book hippo.RuleBook
---@param readings string[] the ways to read what was given
---@return string verdict, integer? right which of them
local function attempt(turn, book, readings)
  local failures = recent_failures(turn)
  if #failures >= turn.settings.safety_max_attempts then
    local minutes = math.ceil((failures[1] + turn.settings.safety_lockout_s - time.now()) / 60)
    return ("Too many wrong keys. None is checked for %d minutes."):format(minutes)
  end
  local receipts, opened = turn.conversation:get("keys") or { opened = {} }, {}
  for i, given in ipairs(readings) do
    for _, key in pairs(book.keys) do
      if keys.matches(key.secret, given) then
        receipts.opened[key.label], opened[#opened + 1] = receipt_of(key), key.label
      end
    end
    if opened[1] then
      turn.conversation:set("keys", receipts)
      turn:log("INFO", "UNLOCK verified=true")
      table.sort(opened)
      return ("The key for %s is accepted in this conversation."):format(table.concat(opened, ", ")), i
    end
  end
  failures[#failures + 1] = time.now()
  turn.runtime:state(M)[guesser(turn)] = failures
  turn.conversation:set(failures_slot(turn), failures)
  turn:log("INFO", "UNLOCK verified=false")
  return "The key is wrong. The user may try again, with /unlock and the key."
end

---@param turn hippo.Turn
---@param book hippo.RuleBook
---@param given string
---@return { verified: boolean, message: string }
function M.unlock(turn, book, given)
  local verdict, right = attempt(turn, book, { given })
  return { verified = right ~= nil, message = verdict }
end

---Whether a key is still lacking, and the last turn asked for one.
---@param turn hippo.Turn
---@param book hippo.RuleBook
---@return boolean
local function was_asked(turn, book)
  local turns, lacking = turn.conversation.turns, false
  for _, key in pairs(book.keys) do
    lacking = lacking or not M.holds(turn, key)
  end
  for _, message in ipairs(lacking and turns[1] and turns[#turns].messages or {}) do
    if typed_keys.asks(book, message.text) then return true end
  end
  return false
end

---Takes keys out of `turn.text`, and tries the first.
---@param turn hippo.Turn
---@param book hippo.RuleBook
---@param asked? boolean a key is known to have just been asked for
function M.take_key(turn, book, asked)
  local expected = (asked or was_asked(turn, book)) and "asked" or M.is_locked(turn, book) and "locked" or nil
  -- The agent that called this one has masked the key on its way here.
  turn.text = turn.text:gsub(
    "%f[^%s%z](/unlock )(<SECRET_%d+>)",
    function(cue, placeholder)
      return cue .. (require("hippodb_agent.features.gateway.feature").typed_secret(turn, placeholder) or placeholder)
    end
  )
  turn.text = typed_keys.remove(book, turn.text, expected, function(readings) return attempt(turn, book, readings) end)
end

---Takes keys out of the user's message, and of a transcript that a client sent with it, before anything reads them.
---@param turn hippo.Turn
---@param book hippo.RuleBook
function M.admit(turn, book)
  local locked, asked = M.is_locked(turn, book) and "locked" or nil, false
  for _, message in ipairs(turn.options.history or {}) do
    local field = type(message) == "table" and (message.content and "content" or "text")
    if field and type(message[field]) == "string" then
      if message.role == "user" then
        message[field] = typed_keys.remove(book, message[field], asked and "asked" or locked)
      end
      asked = message.role ~= "user" and typed_keys.asks(book, message[field])
    end
  end
  M.take_key(turn, book, asked)
end

---@param rules hippo.Rules
---@return hippo.Tool
function M.tool(rules)
  return {
    name = "safety_unlock",
    description = "Check a safety key that the user has just given. Never guess one.",
    builtin = true,
    always_on = true,
    effect = "idempotent",
    parameters = { type = "object", required = { "key" }, properties = { key = { type = "string" } } },
    run = function(args, _, call)
      local turn = call.turn
      local given = turn:state(M)[call.id]
      return M.unlock(turn, rules.book, given and turn:reveal(given) or args.key)
    end,
  }
end

---The model found a key that we did not. Until a turn's first answer is recorded, nothing of it has been stored.
---@param turn hippo.Turn
---@param reply hippo.Reply
---@param key string
local function strike_out(turn, reply, key)
  if #key < MIN_STRUCK_BYTES then return end
  local conversation, pattern = turn.conversation, key:gsub("%p", "%%%0")
  local stored = conversation.turns[#conversation.turns]
  reply.text = reply.text:gsub(pattern, "***")
  if turn.kind ~= "chat" or #stored.messages > 1 or not stored.messages[1].text:find(pattern) then return end
  turn.text, reply.native = stored.messages[1].text:gsub(pattern, "***"), nil -- its thinking may quote the key
  conversation:amend(turn.text)
end

---Keeps the key in a call of the model's out of the transcript.
---@param turn hippo.Turn
---@param reply hippo.Reply
---@param request hippo.ToolCall
function M.conceal(turn, reply, request)
  local args = json.decode(request.arguments)
  if json.kind(args) ~= "object" then return end
  if request.name == "safety_unlock" and type(args.key) == "string" then
    strike_out(turn, reply, args.key)
    turn:state(M)[request.id], args.key = args.key, "***"
  elseif type(args.safety_key) == "string" and args.safety_key ~= "" and not args.safety_key:find("^%[%u+%]$") then
    strike_out(turn, reply, args.safety_key)
    args.safety_key = keys.hash(turn:reveal(args.safety_key))
  else
    return
  end
  request.arguments = json.encode(args)
end

return M

---The safety lock and the keys of `require_key`. A key opens one conversation, and guesses are limited for each user.
local crypto = require("hippodb_agent.core.crypto")
local json = require("hippodb_agent.core.json")
local keys = require("hippodb_agent.rules.keys")
local time = require("hippodb_agent.core.time")

local M = {}

local WHILE_LOCKED = { safety_unlock = true, memory_think = true, memory_recall = true }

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

---Failures are counted in the conversation, which outlives a restart, and for the user, who could open another.
---@param turn hippo.Turn
---@param state table
---@return number[] times of the recent failures
local function recent_failures(turn, state)
  local runtime, oldest = turn.runtime, time.now() - turn.settings.safety_lockout_s
  runtime.key_failures = runtime.key_failures or {}
  for user, times in pairs(runtime.key_failures) do
    if times[#times] <= oldest then runtime.key_failures[user] = nil end
  end
  local longest = json.array()
  for _, times in ipairs({ runtime.key_failures[turn.user or ""] or {}, state.failures }) do
    local recent = json.array()
    for _, at in ipairs(times) do
      if at > oldest then recent[#recent + 1] = at end
    end
    if #recent > #longest then longest = recent end
  end
  return longest
end

---@param turn hippo.Turn
---@param book hippo.RuleBook
---@param given string
---@return { verified: boolean, message: string }
function M.unlock(turn, book, given)
  local state = turn.conversation:get("keys") or {}
  local failures, opened = recent_failures(turn, state), {}
  if #failures >= turn.settings.safety_max_attempts then
    local minutes = math.ceil((failures[1] + turn.settings.safety_lockout_s - time.now()) / 60)
    return { verified = false, message = ("Too many wrong keys. None is checked for %d minutes."):format(minutes) }
  end
  for _, key in pairs(book.keys) do
    if keys.matches(key.secret, given) then
      state.opened = state.opened or {}
      state.opened[key.label], opened[#opened + 1] = receipt_of(key), key.label
    end
  end
  if not opened[1] then
    failures[#failures + 1] = time.now()
    state.failures, turn.runtime.key_failures[turn.user or ""] = failures, failures
  end
  turn.conversation:set("keys", state)
  turn:log("INFO", "UNLOCK verified=%s", opened[1] ~= nil)
  if not opened[1] then return { verified = false, message = "The key is wrong." } end
  table.sort(opened)
  return {
    verified = true,
    message = ("The key for %s is accepted in this conversation."):format(table.concat(opened, ", ")),
  }
end

---Takes "/unlock KEY" out of the user's message, so that the key reaches neither the model nor the journal.
---@param turn hippo.Turn
---@param book hippo.RuleBook
function M.admit(turn, book)
  local given = turn.options.text:match("^%s*/unlock%s+(.*%S)")
  if given then turn.text = ("[The user typed a key. %s]"):format(M.unlock(turn, book, given).message) end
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
      local given = turn.given_keys and turn.given_keys[call.id]
      return M.unlock(turn, rules.book, given and turn:reveal(given) or args.key)
    end,
  }
end

---Keeps the keys in the model's calls out of the transcript.
---@param turn hippo.Turn
---@param request hippo.ToolCall
function M.conceal(turn, request)
  local args = json.decode(request.arguments)
  if json.kind(args) ~= "object" then return end
  if request.name == "safety_unlock" and type(args.key) == "string" then
    turn.given_keys = turn.given_keys or {}
    turn.given_keys[request.id], args.key = args.key, "***"
  elseif type(args.safety_key) == "string" and args.safety_key ~= "" and not args.safety_key:find("^%[%u+%]$") then
    args.safety_key = keys.hash(turn:reveal(args.safety_key))
  else
    return
  end
  request.arguments = json.encode(args)
end

return M

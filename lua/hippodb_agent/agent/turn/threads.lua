---Finds the conversation of a client that names none, by the digest of the transcript that it sends, or of that and its
---idempotency key. The digests are in the journal, so a chat goes on after a restart and at another server.
local Turn = require("hippodb_agent.agent.turn")
local callers = require("hippodb_agent.agent.callers")
local json = require("hippodb_agent.core.json")
local lapses = require("hippodb_agent.agent.turn.lapses")

local M = {}

local KEEPER = "\1threads"

---@class hippo.Thread
---@field conversation? string nil once the transcript leads nowhere
---@field is_shared? boolean the transcript may be another chat's too

---The journal's name for the owner of a user's digests, under which they are found when the user is erased.
---@param args { user: string?, is_guest: boolean? }
---@return string
local function keeper_of(args) return args.is_guest and KEEPER or KEEPER .. callers.digest(args.user) end

---@class hippo.ThreadKey
---@field key string
---@field user? string
---@field is_guest boolean
---@field conversation? string

---@param runtime hippo.Runtime
---@param args hippo.ThreadKey
---@return hippo.Thread? thread, integer revision
local function read(runtime, args)
  local loaded = assert(runtime.journal:load(keeper_of(args), args.key, 0))
  return loaded.slots.thread and json.decode(loaded.slots.thread), loaded.revision
end

---@param runtime hippo.Runtime
---@param args hippo.ThreadKey
---@param revision integer
---@param thread hippo.Thread
---@return boolean written false if another has written since
local function write(runtime, args, revision, thread)
  local slots = { thread = json.encode(thread), [lapses.slot("thread")] = "true" }
  local written, err =
    runtime.journal:append(keeper_of(args), args.key, revision, { clear = revision > 0, slots = slots })
  if err and err.code ~= "conflict" then error(err, 0) end
  return written ~= nil
end

---The request "find_thread". A transcript that may be another chat's too, as a guest's may, finds its conversation
---only once, so that it can never rewind that chat. Raises.
---@param runtime hippo.Runtime
---@param args hippo.ThreadKey
---@return { conversation: string? }
function M.find_thread(runtime, args)
  Turn.check_args("find_thread", args, { key = "string", user = "string?", is_guest = "boolean" })
  local thread, revision = read(runtime, args)
  local is_found = thread and (not thread.is_shared or write(runtime, args, revision, {}))
  return { conversation = thread and is_found and thread.conversation or nil }
end

---The request "keep_thread". Two guests can have the same transcript. Then it finds neither conversation, rather than
---the other guest's. Raises.
---@param runtime hippo.Runtime
---@param args hippo.ThreadKey
---@return true
function M.keep_thread(runtime, args)
  Turn.check_args(
    "keep_thread",
    args,
    { key = "string", user = "string?", conversation = "string", is_guest = "boolean" }
  )
  local thread, revision = { conversation = args.conversation, is_shared = args.is_guest }, 0
  while not write(runtime, args, revision, thread) do
    local known
    known, revision = read(runtime, args)
    local is_own = not known or known.conversation == args.conversation
    thread.is_shared = args.is_guest or not is_own or known and known.is_shared
    thread.conversation = (is_own or not args.is_guest) and args.conversation or nil
  end
  return true
end

---The request "place_request". Gives the conversation that was first offered under `key`, so that a repeat goes to the
---same one.
---@param runtime hippo.Runtime
---@param args hippo.ThreadKey
---@return string?, hippo.Error?
function M.place_request(runtime, args)
  Turn.check_args(
    "place_request",
    args,
    { key = "string", user = "string?", conversation = "string", is_guest = "boolean?" }
  )
  local journal, keeper = runtime.journal, keeper_of(args)
  -- No sync is needed: the one before a call with an effect covers all earlier writes.
  local slots = { place = json.encode(args.conversation), [lapses.slot("request")] = "true" }
  local placed, err = journal:append(keeper, args.key, 0, { slots = slots })
  if placed then return args.conversation end
  if err and err.code ~= "conflict" then return nil, err end
  local place = assert(journal:load(keeper, args.key, 0)).slots.place -- nil while it is being swept away
  return place and json.decode(place) or args.conversation
end

---Removes a user's digests, against which a guess at what they said could be checked. Raises.
---@param runtime hippo.Runtime
---@param user string?
function M.erase(runtime, user)
  local keeper = keeper_of({ user = user })
  for _, listed in ipairs(assert(runtime.journal:list(keeper, { hidden = true }))) do
    assert(runtime.journal:remove(keeper, listed.conversation))
  end
end

return M

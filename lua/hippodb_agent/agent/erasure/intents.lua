---Erasures that have begun and not ended. Each is a slot in the journal, so that a crash or a full disk cannot leave
---one half done: it is finished at the next start, before the user's next erasure, and meanwhile in the background.
local backoff = require("hippodb_agent.lib.backoff")
local defer = require("hippodb_agent.lib.defer")
local errors = require("hippodb_agent.lib.errors")
local fence = require("hippodb_agent.agent.turn.fence")
local json = require("hippodb_agent.core.json")
local task = require("hippodb_agent.core.task")

local M = {}

local KEEPER, PREFIX = "\1erasures", "erasure:"
M.KEEPER = KEEPER
local FIRST_RETRY_MS, LAST_RETRY_MS, LOOK_AGAIN_MS = 1000, 60000, 100
local RECORDED = "id user all subject shared everyone conversation rewind through since takes_back kept_origins asker "
  .. "origins echoes retold ids labels phrases expected stores_are_done"

---@alias hippo.ErasureClaim "running"|"kept" the latter while the turn that asked for the erasure goes on

---@class hippo.Intents
---@field claimed table<string, hippo.ErasureClaim> by id
---@field replies table<integer, table>
---@field retrying? hippo.Task
---@field bid? fun(id: string): hippo.ErasureClaim? gives the claim of another process, or nil if this one may have it

---@param runtime hippo.Runtime
---@return hippo.Intents
local function state_of(runtime)
  local state = runtime:state(M)
  state.claimed, state.replies = state.claimed or {}, state.replies or {}
  return state
end

---@param request string
---@return integer key that does not hold what was erased
local function key_of(request) return require("hippodb_agent.core.crypto").fingerprint(request) end

---Another process that took the erasure for abandoned may be recording it too. Raises.
---@param erasure hippo.Erasure
function M.record(erasure)
  local intent, journal = {}, erasure.runtime.journal
  for name in RECORDED:gmatch("%S+") do
    intent[name] = erasure[name]
  end
  local slots = { [PREFIX .. erasure.id] = json.encode(intent) }
  errors.past_conflicts(function()
    local revision = assert(journal:load(KEEPER, erasure.id, 0)).revision
    assert(journal:append(KEEPER, erasure.id, revision, { slots = slots, sync = revision == 0 }))
  end)
end

---The intent names what was erased, so the files are scrubbed after it has gone too. Raises.
---@param erasure hippo.Erasure
function M.drop(erasure)
  local journal = erasure.runtime.journal
  assert(journal:scrub())
  assert(journal:remove(KEEPER, erasure.id))
  assert(journal:scrub())
end

---@param runtime hippo.Runtime
---@return hippo.Intent[] intents those that nothing in this process is working on
local function unfinished(runtime)
  local found = {}
  for _, slot in ipairs(assert(runtime.journal:find(PREFIX))) do
    local intent = json.decode(slot.body)
    if not state_of(runtime).claimed[intent.id] then found[#found + 1] = intent end
  end
  return found
end

---Finishes an erasure, unless another process has it in hand. The caller holds the user's turns back. Raises.
---@param runtime hippo.Runtime
---@param id string
---@return hippo.ErasureClaim? claim the other's
local function take_over(runtime, id)
  local state = state_of(runtime)
  local claim = state.claimed[id] or state.bid and state.bid(id)
  if claim then return claim end
  state.claimed[id] = "running"
  local _ <close> = defer(function() state.claimed[id] = nil end)
  local body = assert(runtime.journal:load(KEEPER, id, 0)).slots[PREFIX .. id] -- it may have just been finished
  if not body then return nil end
  local intent = json.decode(body)
  local reply = require("hippodb_agent.agent.erasure").finish(runtime, intent)
  state.replies[key_of(json.encode({ intent.user or "", intent.subject or {} }))] = reply
end

---Also waits for those that another process is running. The caller holds the user's turns back. Raises.
---@param runtime hippo.Runtime
---@param user string?
function M.finish_those_of(runtime, user)
  for _, intent in ipairs(unfinished(runtime)) do
    while intent.user == user and take_over(runtime, intent.id) == "running" do
      task.sleep(LOOK_AGAIN_MS)
    end
  end
end

---A caller whose erasure failed sends it again, and by then its subject is gone. This gives them its reply, once.
---@param runtime hippo.Runtime
---@param request string
---@return table?
function M.take_reply(runtime, request)
  local replies, key = state_of(runtime).replies, key_of(request)
  local reply = replies[key]
  replies[key] = nil
  return reply
end

---@param runtime hippo.Runtime
---@param is_due? fun(intent: hippo.Intent): boolean by default all are
---@return boolean finished
local function try_all(runtime, is_due)
  local ran, problem = pcall(function()
    for _, intent in ipairs(unfinished(runtime)) do
      if not is_due or is_due(intent) then
        local _ <close> = fence.close(runtime, intent.user)
        take_over(runtime, intent.id)
      end
    end
  end)
  if not ran then runtime.log:warn("an erasure is not finished yet: %s", errors.from(problem).message) end
  return ran
end

---@param runtime hippo.Runtime
local function keep_trying(runtime)
  local state = state_of(runtime)
  if state.retrying and not state.retrying:done() then return end
  state.retrying = runtime:background({}, function()
    local pause = backoff.pauses(FIRST_RETRY_MS, LAST_RETRY_MS)
    repeat
      pause()
    until try_all(runtime)
  end)
end

---Finishes what a crash left, and keeps trying if it cannot.
---@param runtime hippo.Runtime
---@param is_due? fun(intent: hippo.Intent): boolean
function M.resume(runtime, is_due)
  if not try_all(runtime, is_due) then keep_trying(runtime) end
end

---Lets processes that share a journal leave each other's erasures alone. One that was run twice could go on after its
---caller had the reply, and take what the user said next.
---@param runtime hippo.Runtime
---@param bid fun(id: string): hippo.ErasureClaim?
---@return table<string, hippo.ErasureClaim> claimed those that are in hand here
function M.share_claims(runtime, bid)
  state_of(runtime).bid = bid
  return state_of(runtime).claimed
end

---Marks an erasure as in hand until the value given is closed, or beyond that if its `is_kept` is set. One that fails
---meanwhile is tried again in the background.
---@param erasure hippo.Erasure
---@return { is_kept: boolean? } closable
function M.claim(erasure)
  local claimed = state_of(erasure.runtime).claimed
  claimed[erasure.id] = "running"
  return setmetatable({}, {
    __close = function(claim, failure)
      claimed[erasure.id] = claim.is_kept and "kept" or nil
      if failure then keep_trying(erasure.runtime) end
    end,
  })
end

return M

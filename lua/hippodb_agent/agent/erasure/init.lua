---Erasing, as one operation: find the links, fence the user's turns, record the intent, erase each store, and count.
---Rewinding and deleting a conversation are erasures too. Every step can be repeated, so that an erasure whose intent
---is still in the journal is finished by running it again.
local crypto = require("hippodb_agent.core.crypto")
local errors = require("hippodb_agent.lib.errors")
local fence = require("hippodb_agent.agent.turn.fence")
local intents = require("hippodb_agent.agent.erasure.intents")
local json = require("hippodb_agent.core.json")
local phrases = require("hippodb_agent.core.phrases")
local sweep = require("hippodb_agent.agent.erasure.sweep")
local tables = require("hippodb_agent.lib.tables")
local task = require("hippodb_agent.core.task")

local M = {}

---A text by which copies of the erased thing are known. All its texts are folded.
---@class hippo.Phrase
---@field text string
---@field label? string with `attribute`: the value is too short to tell, unless one of these stands with it
---@field attribute? string
---@field given? boolean the caller named it, so every turn that holds it goes
---@field unsourced? boolean its writer is not known, so every turn without an origin that holds it goes
---@field shown_only? boolean only copies that a turn was shown are looked for
---@field distinct? boolean it is too particular to come up by chance
---@field is_respelt? boolean it is the placeholder of the same number in another spelling

---What is to be erased, as it is recorded. The phase `locate` adds to it, and changes no store.
---@class hippo.Intent
---@field id? string
---@field user? string
---@field all? boolean all of the user's
---@field subject? { label: string?, attribute: string?, value: string?, text: string?, id: string? }
---@field shared? boolean the subject is in the agent's own memory
---@field everyone? boolean any user may have been shown it
---@field conversation? string one that is being deleted
---@field rewind? { conversation: string, turn: integer, unlinked: integer } `unlinked` of its turns have no origin
---@field through? integer that conversation's last turn
---@field since? number no conversation that was last written before this time can hold the thing
---@field takes_back? boolean what the turns in `origins` wrote to memory is undone
---@field kept_origins? string[] turns of that conversation that a fork still has
---@field asker? string the origin of the turn that asked for it
---@field origins? table<string, true> the turns that go
---@field echoes? table<string, true> the turns that stay, but had the thing's value struck out
---@field retold? table<string, true> the ids in memory of the messages that gave the thing in other words
---@field ids? table<string, true> what goes from memory, as turns may have been shown it
---@field labels? table<string, true> those of the concepts that go, folded
---@field phrases? hippo.Phrase[]
---@field expected? table<string, integer> the counts of a preview
---@field is_passed_on? boolean from the agent that calls this one, so its subject need not be here
---@field stores_are_done? boolean only the journal is left

---@class hippo.Erasure: hippo.Intent
---@field runtime hippo.Runtime
---@field preview boolean the phase `erase` is to count, and to change nothing
---@field origins table<string, true>
---@field echoes table<string, true>
---@field retold table<string, true>
---@field ids table<string, true>
---@field labels table<string, true>
---@field phrases hippo.Phrase[]
---@field touched table<string, true> the conversations that change
---@field counts table<string, integer>
---@field kept? string[] the labels of concepts that stay because others have a part in them
---@field missing? hippo.Error why the subject was not found; a store that finds it sets this to nil
---@field turn? hippo.Turn the one that asked, which is not fenced
---@field links integer grows whenever a link is added
---@field package states table<table, table>
---@field clean table<string, string> for sweep.lua
local Erasure = {}
Erasure.__index = Erasure

---@param runtime hippo.Runtime
---@param intent hippo.Intent
---@return hippo.Erasure
function M.new(runtime, intent)
  local blank = {
    origins = {},
    echoes = {},
    retold = {},
    ids = {},
    labels = {},
    phrases = {},
    touched = {},
    counts = {},
    clean = {},
  }
  local erasure = setmetatable(tables.with(blank, intent), Erasure)
  erasure.runtime, erasure.preview, erasure.links, erasure.states = runtime, false, 0, {}
  return erasure
end

---A table that is private to `owner`, and lasts as long as this attempt at the erasure.
---@type fun(self: hippo.Erasure, owner: table): table
Erasure.state = require("hippodb_agent.agent.state")

---Adds links, in the form in which memory's operation `erase` gives them.
---@param found { origins: string[]?, ids: string[]?, labels: string[]?, phrases: hippo.Phrase[]? }
function Erasure:add(found)
  local function put(set, key)
    set[key], self.links = true, self.links + (set[key] and 0 or 1)
  end
  for _, origin in ipairs(found.origins or {}) do
    put(self.origins, origin)
    put(self.ids, origin)
    put(self.ids, origin .. "/reply")
  end
  for _, id in ipairs(found.ids or {}) do
    put(self.ids, id)
  end
  for _, label in ipairs(found.labels or {}) do
    put(self.labels, phrases.fold(label))
  end
  local known = tables.by_key(self.phrases, json.encode)
  for _, given in ipairs(found.phrases or {}) do
    local phrase = {}
    for name, value in pairs(given) do
      phrase[name] = type(value) == "string" and phrases.fold(value) or value or nil
    end
    if not known[json.encode(phrase)] then table.insert(self.phrases, phrase) end
    put(known, json.encode(phrase))
  end
end

---Whether the turn with this origin goes. A sub-agent's turn goes with its caller's.
---@param origin? string
---@return boolean
function Erasure:takes(origin)
  while origin and not self.origins[origin] do
    origin = origin:match("^(.*)/")
  end
  return origin ~= nil
end

---For a store that keeps no links: whether a text holds the phrase that the caller asked to erase, or an erased value
---that is too particular to be there by chance.
---@param text string
---@return boolean
function Erasure:holds(text)
  local folded = self.phrases[1] and phrases.fold(text)
  for _, phrase in ipairs(self.phrases) do
    if (phrase.given or phrase.distinct) and phrases.holds(folded, phrase.text) then return true end
  end
  return false
end

---@param kind string a plural, such as "attachments"
---@param count integer
function Erasure:count(kind, count) self.counts[kind] = (self.counts[kind] or 0) + count end

---@package
---@param counts table<string, integer>
function Erasure:count_all(counts)
  for kind, count in pairs(counts) do
    self:count(kind, count)
  end
end

---Ends the running turns that could write the erased thing back. Erasing a user, a fact or a text ends all of that
---user's. Any other turn is ended only if it was shown the thing, or its message holds it.
---@package
function Erasure:raise_fence()
  local is_total = self.all or self.subject
  for turn in pairs(fence.running(self.runtime)) do
    local is_own = turn.user == self.user
    local holds = (is_own or self.everyone)
      and (fence.was_shown(turn, self.ids) or turn.kind ~= "call" and self:holds(turn.text))
    if turn ~= self.turn and (is_own and is_total or holds) then turn:fence() end
  end
  if not is_total then return end
  local raised = assert(self.runtime.journal:fence(self.user))
  if self.turn then self.turn.conversation.fence = raised end
end

---The counts for the caller. `turns` is at least the number of exchanges, since memory may have logged turns that the
---journal no longer has.
---@package
---@return table reply
function Erasure:reply()
  local counts = tables.with(self.counts)
  for kind, count in pairs(self.expected or {}) do
    counts[kind] = math.max(counts[kind] or 0, count)
  end
  counts.turns, counts.exchanges = math.max(counts.turns or 0, counts.exchanges or 0), nil
  return { erased = counts, kept = self.kept, preview = self.preview or nil }
end

---Counts what would go, and learns which turns those are.
---@package
function Erasure:survey()
  self.preview = true
  self:count_all(sweep.run(self, false))
  self.runtime:run("erase", self.runtime, self)
end

---A store that fails does not keep the journal from being erased. The error then has `is_partial`.
---@package
---@param skipped? string a conversation to leave for later
function Erasure:erase_stores(skipped)
  self.preview, self.counts = false, {}
  local ran, problem = true, nil
  if not self.stores_are_done then
    self:raise_fence()
    ran, problem = pcall(self.runtime.run, self.runtime, "erase", self.runtime, self)
    self.stores_are_done = ran
    intents.record(self)
  end
  self:raise_fence() -- for the turns that began in other processes while memory still held the thing
  if self.all then require("hippodb_agent.agent.turn.threads").erase(self.runtime, self.user) end
  self:count_all(sweep.run(self, true, skipped))
  if not ran then
    error(errors.new(errors.from(problem).code, errors.from(problem).message, { is_partial = true }), 0)
  end
end

---Finishes an erasure that was recorded earlier. The caller holds the user's turns back. Raises.
---@param runtime hippo.Runtime
---@param intent hippo.Intent
---@return table reply
function M.finish(runtime, intent)
  local erasure = M.new(runtime, intent)
  erasure:erase_stores()
  intents.drop(erasure)
  return erasure:reply()
end

---A turn that asks for an erasure is still writing its own conversation, so that one is swept when the turn has ended.
---@param erasure hippo.Erasure
---@param turn hippo.Turn
local function conclude_after(erasure, turn)
  turn.is_unlogged = true
  fence.after(turn, function()
    local _ <close> = intents.claim(erasure)
    erasure.turn = nil
    sweep.run(erasure, true)
    intents.drop(erasure)
  end)
end

---@param erasure hippo.Erasure
---@param only_preview? boolean
---@return table reply
local function run(erasure, only_preview)
  local runtime, turn = erasure.runtime, erasure.turn
  local _ <close> = not only_preview and fence.close(runtime, erasure.user)
  local request = json.encode({ erasure.user or "", erasure.subject or {} })
  if not only_preview then intents.finish_those_of(runtime, erasure.user) end
  runtime:run("locate", runtime, erasure)
  if erasure.missing and not erasure.is_passed_on then
    return not only_preview and intents.take_reply(runtime, request) or error(erasure.missing, 0)
  end
  erasure:survey()
  if only_preview then return erasure:reply() end

  erasure.id, erasure.expected = crypto.hex(crypto.random(12)), erasure.counts
  local claim <close> = intents.claim(erasure)
  intents.record(erasure)
  local is_deferred = turn ~= nil and turn.kind ~= "call" and erasure.subject ~= nil
  erasure:erase_stores(turn and is_deferred and turn.conversation_id or nil)
  if turn and is_deferred then
    claim.is_kept = true
    conclude_after(erasure, turn)
  else
    erasure.expected = nil
    intents.drop(erasure)
  end
  return erasure:reply()
end

---Runs an erasure to its end, even if its caller is cancelled.
---@param erasure hippo.Erasure
---@param only_preview? boolean
---@return table? reply, hippo.Error? err
function M.run(erasure, only_preview)
  local ran, outcome
  local done = task.signal()
  erasure.runtime:background({ finish = true }, function()
    ran, outcome = pcall(run, erasure, only_preview)
    done:notify()
  end)
  if ran == nil then done:wait() end
  if ran then return outcome end
  return nil, errors.from(outcome)
end

return M

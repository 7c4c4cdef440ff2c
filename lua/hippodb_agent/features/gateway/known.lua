---The values that were masked in any of a user's conversations, so that each is known again without the words that once
---stood beside it, and the user's own are known to be theirs. Only fingerprints are kept, in a journal record of the
---user's. Those of cards, and of secrets that could be guessed, stay in memory, since a guess could be checked against
---them. What is stored of those is an outline (src/gateway/likeness.h), for a process that has not seen them.
local cache = require("hippodb_agent.lib.cache")
local callers = require("hippodb_agent.agent.callers")
local crypto = require("hippodb_agent.core.crypto")
local json = require("hippodb_agent.core.json")
local slices = require("hippodb_agent.lib.slices")
local tables = require("hippodb_agent.lib.tables")
local task = require("hippodb_agent.core.task")
local time = require("hippodb_agent.core.time")
local vaults = require("hippodb_agent.core.vault")

local M = {}

---The journal's name for the user of all these records, which no caller can give. Each is one of its conversations.
local KEEPER = "\1masks"

local CACHED_USERS, PAGE, MAX_ATTEMPTS = 512, 128, 8
---How long another process's additions may go unseen, where there are no workers.
local FRESH_MS = 1000
---The pages that are kept of the user's own values, and of those that tools gave.
local MAX_PAGES = { own = 256, seen = 32 }
local MAX_OUTLINES = 32
---What follows the hash in two kinds of fingerprint that mean something only to their own user. One says only whose a
---value is, since a detector finds it unaided. The other is an outline, which is too loose for another's text.
local PERSONAL = "^0000000[02]"
local MAX_SEEN_IN_TURN, MAX_SECRETS, MAX_IN_ALL = 1024, 4096, 200000

---@class hippo.KnownUsers
---@field all hippo.Known of every user who has had a turn lately, for text whose user is not told
---@field package runtime hippo.Runtime
---@field package users hippo.Cache
---@field package count integer added to `all`
local KnownUsers = {}
KnownUsers.__index = KnownUsers

---What adding to a record takes. Its earlier pages are not held, since a user may have very many. It is replaced whole.
---@class hippo.KnownRecord
---@field revision? integer
---@field own? hippo.KnownPage the last, as is `seen`
---@field seen? hippo.KnownPage
---@field outlines? string

---@alias hippo.KnownPage { number: integer, text: string }

---@class hippo.KnownValues
---@field set hippo.Known
---@field package owner hippo.KnownUsers
---@field borrowed? string in a sub-agent: the stamp of its caller's set
---@field unreported? [string, string, integer][] in a sub-agent: the values that its caller has yet to learn
---@field package changes integer
---@field package id? string
---@field package record? string nil if they are not stored
---@field package stored hippo.KnownRecord
---@field package added table<string, integer> a hash of each of the record's pages whose fingerprints are in `set`
---@field package pending { own: string[], seen: string[], outlines: string[] } not yet in the journal
---@field package secrets string[]
---@field package outlined table<string, true> the outlines of `secrets`, for which this process has no need
---@field package checked_ms number
---@field package joined? hippo.Known the `all` that has its fingerprints
---@field package saving? hippo.Signal
local KnownValues = {}
KnownValues.__index = KnownValues

---@param runtime hippo.Runtime
---@return hippo.KnownUsers
function M.new(runtime)
  local self = { runtime = runtime, users = cache.new(CACHED_USERS), all = vaults.known(), count = 0 }
  return setmetatable(self, KnownUsers)
end

---@private
---@param fingerprint string
---@return boolean is_new
function KnownValues:add(fingerprint)
  local owner = self.owner
  if not fingerprint:find(PERSONAL, 13) and owner.all:add(fingerprint) then owner.count = owner.count + 1 end
  local is_new = self.set:add(fingerprint)
  if is_new then self.changes = self.changes + 1 end
  return is_new
end

---@return string stamp which changes whenever the set does
function KnownValues:stamp()
  self.id = self.id or crypto.hex(crypto.random(8))
  return ("%s.%d.%d"):format(self.id, self.changes, self.stored.revision or 0)
end

---@private
---@return string[][] lists of the fingerprints that the record lacks
function KnownValues:unstored() return { self.secrets, self.pending.own, self.pending.seen } end

---@private
---@param name string of one of the record's slots
---@param text string
---@return string[] fingerprints
function KnownValues:in_slot(name, text)
  if name ~= "outlines" then return json.decode(text) end
  return tables.only(json.decode(text), function(outline) return not self.outlined[outline] end)
end

---Waits, and raises if the journal fails.
---@return string[]
function KnownValues:fingerprints()
  local all, pace = json.array(), slices.pacer()
  local function take(list) table.move(list, 1, #list, #all + 1, all) end
  for _, list in ipairs(self:unstored()) do -- first, since they may be stored while the record is read
    take(list)
  end
  local found = self.record and assert(self.owner.runtime.journal:load(KEEPER, self.record, 1))
  for name, text in pairs(found and found.slots or {}) do
    take(self:in_slot(name, text))
    pace()
  end
  return all
end

---@private
---@param fingerprints string[]
function KnownValues:add_all(fingerprints)
  for _, fingerprint in ipairs(fingerprints) do
    self:add(fingerprint)
  end
end

---Adds another agent's fingerprints, which that agent stores.
---@param stamp string
---@param fingerprints string[]
function KnownValues:borrow(stamp, fingerprints)
  local pace = slices.pacer()
  for i, fingerprint in ipairs(fingerprints) do
    self:add(fingerprint)
    if i % PAGE == 0 then pace() end
  end
  self.borrowed = stamp
end

---@param revision integer
---@param slots table<string, string|false> all of a record's, or those that were written to `before`
---@param before hippo.KnownRecord
---@return hippo.KnownRecord
local function record_with(revision, slots, before)
  local record = { revision = revision, own = before.own, seen = before.seen }
  record.outlines = slots.outlines or before.outlines
  for name, text in pairs(slots) do
    local kind, digits = name:match("^(%a+)%.(%d+)$")
    local number = math.tointeger(digits)
    if text and number and not (record[kind] and record[kind].number > number) then
      record[kind] = { number = number, text = text }
    end
  end
  return record
end

---Reads the record, unless it is unchanged. Waits, and raises.
---@package
function KnownValues:refresh()
  local all, stored = self.owner.all, self.stored
  local has_joined = self.joined == all
  local found = assert(self.owner.runtime.journal:load(KEEPER, self.record, 1, has_joined and stored.revision or nil))
  local checked_ms = time.monotonic_ms()
  if found.slots then
    if not next(found.slots) and (stored.own or stored.seen or stored.outlines) then -- another process erased the user
      self.set, self.secrets, self.outlined, self.borrowed = vaults.known(), {}, {}, nil
    end
    for _, list in ipairs(has_joined and {} or self:unstored()) do
      self:add_all(list)
    end
    local before, added, pace = has_joined and self.added or {}, {}, slices.pacer()
    for name, text in pairs(found.slots) do
      added[name] = crypto.fingerprint(text)
      if added[name] ~= before[name] then self:add_all(self:in_slot(name, text)) end
      pace()
    end
    -- Only now is the set whole. A turn that came meanwhile has read the record for itself.
    self.stored, self.added, self.joined = record_with(found.revision, found.slots, {}), added, all
  end
  self.checked_ms = checked_ms
end

---An empty set that is never stored.
---@return hippo.KnownValues
function KnownUsers:unsaved()
  local values = { owner = self, set = vaults.known(), secrets = {}, outlined = {}, changes = 0 }
  values.stored, values.added = {}, {}
  values.checked_ms, values.pending = -math.huge, { own = {}, seen = {}, outlines = {} }
  return setmetatable(values, KnownValues)
end

---A user's values. Waits, and raises if the journal fails.
---@param user string?
---@return hippo.KnownValues
function KnownUsers:of(user)
  local values = self.users:get(user or "")
  if not values then
    values = self:unsaved()
    values.record = callers.digest(user)
    self.users:set(user or "", values)
  end
  if self.count > MAX_IN_ALL then
    self.all, self.count = vaults.known(), 0
  end
  local is_stale = self.runtime.settings.worker_nats_url or time.monotonic_ms() - values.checked_ms > FRESH_MS
  if (is_stale or values.joined ~= self.all) and not values.saving then values:refresh() end
  return values
end

---Raises if the journal fails.
---@param user string?
function KnownUsers:erase(user)
  local journal, record = self.runtime.journal, callers.digest(user)
  self.users:take(user or "")
  local found = assert(journal:load(KEEPER, record, 1))
  if next(found.slots) then assert(journal:append(KEEPER, record, found.revision, { clear = true, sync = true })) end
end

---Whether a secret is a machine's key or token, and not a password that a person chose.
---@param value string
---@return boolean
local function is_unguessable(value)
  for run in value:gmatch("%w+") do
    if #run >= 20 and select(2, run:gsub("%a%d", "")) >= 3 then return true end
  end
  return false
end

---@param label string
---@param value string
---@param flags integer
function KnownValues:learn(label, value, flags)
  if flags & (vaults.NOTE | vaults.GONE | vaults.PUBLISHED) ~= 0 then return end
  local list = flags & vaults.SECRET ~= 0 and not is_unguessable(value) and self.secrets
    or self.pending[flags & vaults.OWN ~= 0 and "own" or "seen"]
  if list == self.pending.seen and #list >= MAX_SEEN_IN_TURN or list == self.secrets and #list >= MAX_SECRETS then
    return
  end
  flags = flags & ~vaults.NUMBER
  local changes = self.changes
  local function keep(fingerprint) list[#list + 1] = fingerprint and self:add(fingerprint) and fingerprint or nil end
  keep(flags & (vaults.OWN | vaults.LITERAL) ~= 0 and vaults.fingerprint(label, value, flags))
  keep(vaults.fingerprint(label, value, flags, "number"))
  if self.unreported and self.changes > changes then table.insert(self.unreported, { label, value, flags }) end
  if list ~= self.secrets or flags & vaults.DOUBTFUL ~= 0 then return end
  local outline = label == "CARD" and vaults.fingerprint(label, value, vaults.SECRET | vaults.DOUBTFUL, "outline")
    or vaults.fingerprint("VALUE", value, vaults.SUSPECT, "outline")
  if outline and not self.outlined[outline] then
    self.outlined[outline] = true
    table.insert(self.pending.outlines, outline)
  end
end

---Adds the pages that take `fingerprints` to `changes`, and drops the oldest.
---@param stored hippo.KnownRecord
---@param kind "own"|"seen"
---@param fingerprints string[]
---@param changes table<string, string|false>
local function append(stored, kind, fingerprints, changes)
  if not fingerprints[1] then return end
  local last, page = 1, {}
  if stored[kind] then
    last, page = stored[kind].number, json.decode(stored[kind].text)
  end
  for i, fingerprint in ipairs(fingerprints) do
    if #page == PAGE then
      page, last = {}, last + 1
      if last > MAX_PAGES[kind] then changes[kind .. "." .. last - MAX_PAGES[kind]] = false end
    end
    page[#page + 1] = fingerprint
    if #page == PAGE or i == #fingerprints then changes[kind .. "." .. last] = json.encode(page) end
  end
end

---@param stored string?
---@param added string[]
---@return string slot
local function latest_outlines(stored, added)
  local is_added = tables.by_key(added)
  local all = tables.only(json.decode(stored or "[]"), function(outline) return not is_added[outline] end)
  table.move(added, 1, #added, #all + 1, all)
  return json.encode(table.move(all, math.max(#all - MAX_OUTLINES, 0) + 1, #all, 1, {}))
end

---@private
---@return true?, hippo.Error?
function KnownValues:write()
  local own, seen, outlines, changes = #self.pending.own, #self.pending.seen, #self.pending.outlines, {}
  local stored = self.stored
  if outlines > 0 then changes.outlines = latest_outlines(stored.outlines, self.pending.outlines) end
  append(stored, "own", self.pending.own, changes)
  append(stored, "seen", self.pending.seen, changes)
  local revision, err = self.owner.runtime.journal:append(KEEPER, self.record, stored.revision, { slots = changes })
  if not revision then return nil, err end
  self.stored = record_with(revision, changes, stored)
  for kind, written in pairs({ own = own, seen = seen, outlines = outlines }) do
    self.pending[kind] = table.move(self.pending[kind], written + 1, #self.pending[kind], 1, {})
  end
  return true
end

---Writes what was learnt, if anything was. Raises if the journal fails.
function KnownValues:save()
  while self.saving do
    self.saving:wait()
  end
  if not self.record or not (self.pending.own[1] or self.pending.seen[1] or self.pending.outlines[1]) then return end
  self.saving = task.signal()
  local _ <close> = require("hippodb_agent.lib.defer")(function()
    self.saving:notify()
    self.saving = nil
  end)
  for attempt = 1, MAX_ATTEMPTS do
    local written, err = self:write()
    if written then return end
    if err and err.code ~= "conflict" or attempt == MAX_ATTEMPTS then error(err) end
    self:refresh()
  end
end

return M

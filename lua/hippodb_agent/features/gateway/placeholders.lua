---Keeps a conversation's vault in its slots. The values of cards and secrets are kept in the engine's memory instead.
---
---A slot holds a page of entries, `[label, value, from_user, literal, more]`. Their order gives the placeholders their
---numbers, so none is ever removed: one whose value is not stored has `false` in its place.
local crypto = require("hippodb_agent.core.crypto")
local json = require("hippodb_agent.core.json")
local slices = require("hippodb_agent.lib.slices")
local vaults = require("hippodb_agent.core.vault")

local M = {}

---Entries to a slot, so that one more value does not rewrite thousands.
local PAGE = 256
local NONE = {}

---The last part of an entry, which 0.1.0 did not write.
---@class hippo.StoredPlaceholder
---@field name? string
---@field flags? integer
---@field turn? integer the id of the turn that first showed it
---@field homes? (string|integer)[] a number stands for the page's nth home
---@field held? string the key of its value in the engine's memory

---@class hippo.Placeholders
---@field vault hippo.Vault
---@field private conversation hippo.Conversation
---@field private secrets? hippo.Secrets
---@field private unsaved table<integer, true> pages, from 0
local Placeholders = {}
Placeholders.__index = Placeholders

---The loaded vaults, keyed by the value of the first slot. That is a new table whenever the conversation is read
---afresh, so a stale vault is never found.
---@type table<table, hippo.Vault>
local loaded = setmetatable({}, { __mode = "k" })

---@param page integer from 0
---@return string
local function slot_of(page) return page == 0 and "placeholders" or "placeholders." .. page end

---A page is set as raw JSON, since thousands of entries as tables would slow every collection of garbage.
---@param conversation hippo.Conversation
---@param page integer
---@return table[]?
local function entries_of(conversation, page)
  local value = conversation:get(slot_of(page))
  return value and (type(value[1]) == "table" and value or json.decode(json.encode(value)))
end

---@param user string?
---@return string prefix of the keys of their secrets
function M.secrets_of(user) return (user or "") .. "\0" end

---@private
---@param entries table[]
function Placeholders:read_page(entries)
  local page_homes = {}
  for _, entry in ipairs(entries) do
    local label, value, from_user, literal, more = table.unpack(entry)
    more = more or NONE
    local flags, homes = (more.flags or 0) | (from_user and vaults.OWN or 0) | (literal and vaults.LITERAL or 0), {}
    for i, home in ipairs(more.homes or NONE) do
      if type(home) == "string" then page_homes[#page_homes + 1] = home end
      homes[i] = page_homes[home] or home
    end
    if more.held and self.secrets then value = self.secrets:get(M.secrets_of(self.conversation.user) .. more.held) end
    -- Workers that each held only one of two equal values have given it two entries. Both must keep their numbers.
    local count = self.vault:count()
    if value then self.vault:add(label, value, flags, homes) end
    if self.vault:count() == count then self.vault:add(label, "", flags | vaults.GONE, homes) end
  end
end

---@param conversation hippo.Conversation
---@param secrets? hippo.Secrets
---@return hippo.Placeholders
function M.load(conversation, secrets)
  local first = conversation:get("placeholders")
  local self = { conversation = conversation, secrets = secrets, unsaved = {}, vault = loaded[first] or vaults.new() }
  setmetatable(self, Placeholders)
  if not first or loaded[first] then return self end
  local page, entries, pace = 0, entries_of(conversation, 0), slices.pacer()
  while entries do
    self:read_page(entries)
    page = page + 1
    entries = entries_of(conversation, page)
    if entries then pace() end
  end
  self.vault:changes()
  loaded[first] = secrets and self.vault or nil
  return self
end

---@private
---@param page integer
---@param turn_id integer
function Placeholders:write_page(page, turn_id)
  local vault, before = self.vault, entries_of(self.conversation, page) or NONE
  local entries, numbers, count = {}, {}, 0
  for at = 1, math.min(PAGE, vault:count() - page * PAGE) do
    local label, value, flags, homes, name = vault:entry(page * PAGE + at)
    local old = before[at] and (before[at][5] or NONE) or { turn = turn_id }
    for i, home in ipairs(homes) do
      homes[i] = numbers[home] or home
      if not numbers[home] then
        count = count + 1
        numbers[home] = count
      end
    end
    -- A secret that this process lacks may still be in another worker's memory.
    local is_secret = flags & vaults.SECRET ~= 0
    local held = is_secret and old.held or nil
    if is_secret and not held and self.secrets and flags & vaults.GONE == 0 then
      held = crypto.hex(crypto.random(8))
      self.secrets:put(M.secrets_of(self.conversation.user) .. held, value)
    end
    local more = { name = name, turn = old.turn, homes = homes[1] and homes, held = held, flags = flags & ~vaults.GONE }
    local stored = flags & (vaults.SECRET | vaults.GONE) == 0 and value
    entries[at] = { label, stored, flags & vaults.OWN ~= 0, flags & vaults.LITERAL ~= 0, more }
  end
  local raw = json.raw(json.encode(json.array(entries)))
  self.conversation:set(slot_of(page), raw)
  if page == 0 then loaded[raw] = self.secrets and vault or nil end
end

---Puts what has changed in the slots. Waits only between the pages of a great change.
---@param turn_id integer
---@param on_change? fun(index: integer)
---@return boolean changed
function Placeholders:save(turn_id, on_change)
  local changes = self.vault:changes()
  if not changes then return false end
  local pace = #changes > PAGE and coroutine.isyieldable() and slices.pacer() or function() end
  for _, index in ipairs(changes) do
    self.unsaved[(index - 1) // PAGE] = true
  end
  for page = 0, (self.vault:count() - 1) // PAGE do
    if self.unsaved[page] then
      self.unsaved[page] = nil
      self:write_page(page, turn_id)
      pace()
    end
  end
  for _, index in ipairs(on_change and changes or NONE) do
    on_change(index) ---@diagnostic disable-line: need-check-nil
    pace()
  end
  return true
end

return M

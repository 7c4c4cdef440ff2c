---The marks by which slots are found in JetStream, in the order of their slots' names.
---
---JetStream can only list all the subjects under a filter. So a long list is kept, and brought up to date from the
---marks written since. A mark that has gone stays in it until a search comes to it.
local crypto = require("hippodb_agent.core.crypto")
local time = require("hippodb_agent.core.time")

local M = {}

---One request costs about as much as listing this many subjects.
local SUBJECTS_PER_REQUEST = 20
local SHORTEST_KEPT = 200
---A stream that lost its last messages in a crash uses their sequences again, which hides marks from a kept list.
local KEPT_MS = 600000

---@class hippo.Marks
---@field package js hippo.JetStream
---@field package stream string
---@field package shelf string the subject under which they lie
---@field package wanted string the start of the names, in hex
---@field package keys string[] "NAME LANE" with the name in hex, the earliest last
---@field package seen integer the sequence up to which all marks are in `keys`
---@field package listed_ms number
---@field package credit integer requests that may yet be made before listing anew is cheaper
local Marks = {}
Marks.__index = Marks

---@package
---@param subject string
---@return string? key
function Marks:key_of(subject)
  local lane, hex = subject:match("([^.]+%.[^.]+)%.(%x+)$")
  return hex:sub(1, #self.wanted) == self.wanted and hex .. " " .. lane or nil
end

---@package
function Marks:list()
  local subjects, err, seen = self.js:subjects(self.stream, self.shelf .. ".>")
  local keys = {}
  for _, subject in ipairs(subjects or error(err, 0)) do
    keys[#keys + 1] = self:key_of(subject)
  end
  table.sort(keys, function(a, b) return a > b end)
  self.keys, self.seen, self.listed_ms = keys, seen or 0, time.monotonic_ms()
end

---@package
---@param key string
function Marks:insert(key)
  local keys, low, high = self.keys, 1, #self.keys + 1
  while low < high do
    local middle = (low + high) // 2
    if keys[middle] > key then
      low = middle + 1
    else
      high = middle
    end
  end
  if keys[low] ~= key then table.insert(keys, low, key) end
end

---@package
---@return boolean is_current false if too many marks are new
function Marks:catch_up()
  self.credit = #self.keys // SUBJECTS_PER_REQUEST
  while self.credit > 0 do
    local mark, err = self.js:message(self.stream, { seq = self.seen + 1, next_by_subj = self.shelf .. ".>" })
    if not mark then return not err or error(err, 0) end
    local key = self:key_of(mark.subject)
    if key then self:insert(key) end
    self.seen, self.credit = mark.seq, self.credit - 1
  end
  return false
end

---Visits the marks in order until `limit` have proved to have a slot. Raises.
---@generic T
---@param limit? integer
---@param read fun(lane: string, hex: string): T? gives the slot with that name, if it is there
---@return T[]
function Marks:find(limit, read)
  local is_kept = #self.keys >= SHORTEST_KEPT and time.monotonic_ms() < self.listed_ms + KEPT_MS and self:catch_up()
  if not is_kept then self:list() end
  local found, keys = {}, self.keys
  for at = #keys, 1, -1 do
    if #found == limit then break end
    local hex, lane = keys[at]:match("(%S+) (%S+)")
    local slot = read(lane, hex)
    found[#found + 1] = slot
    if is_kept and not slot then
      local subject = ("%s.%s.%s"):format(self.shelf, lane, hex)
      if self.js:message(self.stream, { last_by_subj = subject }) == false then table.remove(keys, at) end
      self.credit = self.credit - 1
      if self.credit < 0 then
        self.keys = {}
        return self:find(limit, read)
      end
    end
  end
  return found
end

---One task at a time may use it.
---@param js hippo.JetStream
---@param stream string
---@param shelf string
---@param prefix string of the slots' names
---@return hippo.Marks
function M.new(js, stream, shelf, prefix)
  local marks = { js = js, stream = stream, shelf = shelf, wanted = crypto.hex(prefix), keys = {} }
  marks.seen, marks.listed_ms, marks.credit = 0, 0, 0
  return setmetatable(marks, Marks)
end

return M

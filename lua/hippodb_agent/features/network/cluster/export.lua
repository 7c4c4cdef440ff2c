---A copy of the journal's stream in files, and its way back. Failures are raised.
---
---JetStream's own snapshot makes the server refuse to delete messages while it runs, which would fail live erasures.
---So each conversation is read as a turn reads it, and written as one record on a line. A later pass adds those that
---have changed, and `index.json` names the ones that still exist. The queue is left out, since a request that was
---restored would run a second time.
local Client = require("hippodb_agent.features.network.client")
local errors = require("hippodb_agent.lib.errors")
local files = require("hippodb_agent.lib.files")
local fs = require("hippodb_agent.core.fs")
local jetstream = require("hippodb_agent.features.network.cluster.jetstream")
local journals = require("hippodb_agent.features.network.cluster.journal")
local json = require("hippodb_agent.core.json")
local layout = require("hippodb_agent.features.network.cluster.layout")
local shared = require("hippodb_agent.features.network.cluster.shared")
local tables = require("hippodb_agent.lib.tables")

local M = {}

local FORMAT, PART_BYTES = 1, 8 << 20

---@class hippo.StreamExport
---@field package js hippo.JetStream
---@field package config hippo.WorkerConfig
---@field package stream string
---@field package journal hippo.JetStreamJournal
---@field package shared hippo.Shared
---@field package parts integer files written so far
---@field package seen? integer the sequence up to which all changes are in them
local Export = {}
Export.__index = Export

---@package
function Export:subject(...) return layout.subject(self.config.queue, "journal", ...) end

---@package
---@return { messages: integer, last_seq: integer }? state nil if there is no stream
function Export:state()
  local info, err = self.js:find_stream(self.stream)
  if err then error(err, 0) end
  return info and info.state or nil
end

---@return boolean
function Export:exists() return self:state() ~= nil end

---@return string mark that differs once an erasure has begun, reached other stores, or ended
function Export:erasures()
  local fence, err = self.js:message(self.stream, { last_by_subj = self:subject("fence", "*") })
  if err then error(err, 0) end
  local lanes = self.journal:lanes(layout.token(require("hippodb_agent.agent.erasure.intents").KEEPER))
  table.sort(lanes)
  return (fence and fence.seq or 0) .. " " .. table.concat(lanes, " ")
end

---@package
---@param last integer a sequence
---@return string[] lanes those written since the last pass
function Export:changed(last)
  local lanes, from = {}, self.seen + 1
  while true do
    local message, err = self.js:message(self.stream, { seq = from, next_by_subj = self:subject("log", "*", "*") })
    if err then error(err, 0) end
    if not message or message.seq > last then return json.keys(lanes) end
    lanes[message.subject:match("[^.]+%.[^.]+$")], from = true, message.seq + 1
  end
end

---Brings the copy in a folder up to date.
---@param folder string
function Export:save(folder)
  local last, lines, bytes = assert(self:state()).last_seq, {}, 0
  local lanes = self.seen and self:changed(last) or self.journal:lanes("*")
  for at, lane in ipairs(lanes) do
    local record = self.journal:export(lane)
    lines[#lines + 1] = record and json.encode(record) .. "\n"
    bytes = bytes + (record and #lines[#lines] or 0)
    if bytes > PART_BYTES or at == #lanes then
      self.parts = self.parts + 1
      assert(fs.write_private(("%s/%d.jsonl"):format(folder, self.parts), table.concat(lines)))
      lines, bytes = {}, 0
    end
  end
  local index = { format = FORMAT, parts = self.parts, lanes = json.array(self.journal:lanes("*")), documents = {} }
  for _, subject in ipairs(assert(self.js:subjects(self.stream, self:subject("shared", "*")))) do
    local name = subject:match("[^.]+$")
    index.documents[name] = assert(self.shared:load(name)).text
  end
  assert(fs.write_private(folder .. "/index.json", json.encode(index)))
  self.seen = last
end

---@param folder string
---@param index table
---@return fun(): hippo.JournalRecord? the latest of each conversation that the index names
local function records_in(folder, index)
  local is_wanted = tables.by_key(index.lanes, function(lane) return lane end)
  local part, lines = index.parts + 1, function() end
  return function()
    while true do
      local line = lines()
      local record = line and (json.decode(line) or errors.raise("invalid", "%s/%d.jsonl is damaged", folder, part))
      local lane = record and layout.lane(record.user, record.conversation)
      if lane and is_wanted[lane] then
        is_wanted[lane] = nil
        return record
      elseif not line then
        part = part - 1
        if part == 0 then return nil end
        lines = assert(files.read(("%s/%d.jsonl"):format(folder, part))):gmatch("[^\n]+")
      end
    end
  end
end

---Checks that the copy can be read and that the stream is empty.
---@param folder string
---@return fun(): integer restore which writes the copy into the stream, and counts its conversations
function Export:prepare_restore(folder)
  local index = json.decode(assert(files.read(folder .. "/index.json")))
  if json.kind(index) ~= "object" or index.format ~= FORMAT then
    errors.raise("unsupported", "%s/index.json is damaged, or from a newer release", folder)
  end
  if (self:state() or { messages = 0 }).messages > 0 then
    local advice = "stop its workers and delete the queue's three streams, or name a new WORKER_QUEUE"
    errors.raise("conflict", "the stream %s is not empty; %s", self.stream, advice)
  end
  local next_record = records_in(folder, index)
  repeat
  until not next_record()
  return function()
    assert(layout.prepare(self.js, self.config))
    for name, text in pairs(index.documents) do
      assert(self.shared:save(name, text, 0))
    end
    local count = 0
    for record in records_in(folder, index) do
      self.journal:import(record)
      count = count + (record.title and 1 or 0)
    end
    return count
  end
end

function Export:close() self.journal:close() end

---@param config hippo.WorkerConfig
---@param warn fun(text: string)
---@return hippo.StreamExport
function M.open(config, warn)
  local js = jetstream.new(Client.open({ address = config.address, name = "hippo-backup", warn = warn }))
  local export = { js = js, config = config, stream = layout.stream(config.queue, "journal"), parts = 0 }
  export.journal, export.shared = journals.new(js, config.queue), shared.new(js, config.queue)
  local connected, err = js.client:connected()
  if not connected then js.client:close() end
  return connected and setmetatable(export, Export) or error(err, 0)
end

return M

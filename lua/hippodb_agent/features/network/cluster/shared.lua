---Small documents that all of an agent's workers share, such as its stored rules. Each is a subject of the journal's
---stream on which only the latest version is kept.
local crypto = require("hippodb_agent.core.crypto")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local layout = require("hippodb_agent.features.network.cluster.layout")
local succession = require("hippodb_agent.features.network.cluster.succession")

local M = {}

---@class hippo.Shared
---@field package js hippo.JetStream
---@field package queue string
---@field package stream string
---@field package listeners table<string, fun(value: any)> by topic
local Shared = {}
Shared.__index = Shared

---@param name string
---@return { text: string?, revision: integer }? document with revision 0 if there is none
---@return hippo.Error? err
function Shared:load(name)
  local subject = layout.subject(self.queue, "journal", "shared", name)
  local last, err = errors.catch(errors.past_conflicts, succession.last, self.js, self.stream, subject)
  return not err and { text = last and last.value.text, revision = last and last.seq or 0 } or nil, err
end

---Raises.
---@package
---@param name string
---@param text string
---@param revision integer
---@return integer revision
function Shared:replace(name, text, revision)
  local js, subject = self.js, layout.subject(self.queue, "journal", "shared", name)
  local version = { id = crypto.hex(crypto.random(12)), follows = revision, text = text }
  if revision > 0 then
    local last, err = js:get(self.stream, { seq = revision })
    if err then error(err) end
    version.displaced = last and succession.displacing(revision, last.value.id, last.value.displaced) or nil
  end
  local seq = succession.append(js, self.stream, subject, version)
  if not seq then error(errors.new("conflict", "another worker has changed the " .. name)) end
  self:announce(name)
  succession.erase(js, self.stream, subject, succession.erasable(js, self.stream, subject, seq), revision)
  return seq
end

---Replaces a document, overwrites its earlier versions in the stream's files, and announces its name.
---@param name string
---@param text string
---@param revision integer of the version that it replaces; if that is not the latest, the code is "conflict"
---@return integer? revision, hippo.Error? err
function Shared:save(name, text, revision) return errors.catch(self.replace, self, name, text, revision) end

---The text of a document that never changes, which is `text` if this worker is the first to ask. Raises.
---@param name string
---@param text string
---@return string
function Shared:agree(name, text)
  local stored = assert(self:load(name)).text
  if stored then return stored end
  local _, err = self:save(name, text, 0)
  if err and err.code ~= "conflict" then error(err) end
  return assert(assert(self:load(name)).text)
end

---Tells every worker something, such as that what it has cached is out of date. The server has the news on return, and
---does not store it.
---@param topic string
---@param value? any
function Shared:announce(topic, value)
  self.js.client:publish(layout.subject(self.queue, "news"), json.encode({ topic = topic, value = value }))
  self.js.client:flush()
end

---Sends an event that belongs to no request to every host in front of the workers. It is not stored.
---@param event hippo.Event
function Shared:tell_hosts(event) self.js.client:publish(layout.subject(self.queue, "events"), json.encode(event)) end

---@param topic string
---@param listener fun(value: any) cannot wait; gets nil when the connection is back, since news may have been missed
function Shared:listen(topic, listener) self.listeners[topic] = listener end

---@param topic? string by default all
---@param value? any
function Shared:notify(topic, value)
  for name, listener in pairs(self.listeners) do
    if name == (topic or name) then listener(value) end
  end
end

---@param js hippo.JetStream
---@param queue string
---@return hippo.Shared
function M.new(js, queue)
  local shared =
    setmetatable({ js = js, queue = queue, stream = layout.stream(queue, "journal"), listeners = {} }, Shared)
  js.client:subscribe(layout.subject(queue, "news"), function(message)
    local news = assert(json.decode(message.data))
    shared:notify(news.topic, news.value)
  end)
  return shared
end

return M

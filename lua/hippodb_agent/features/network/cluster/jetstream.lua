---JetStream's API, spoken as requests in JSON. A call rides out elections and reconnections, and fails with the code
---"unavailable" when they last too long.
---
---After crashes, the leader of a NATS 2.9 cluster can deny a stream that the other servers hold and serve. So only
---`find_stream` ever concludes that a stream is missing, and to all other calls a denial is an outage.
local backoff = require("hippodb_agent.lib.backoff")
local crypto = require("hippodb_agent.core.crypto")
local errors = require("hippodb_agent.lib.errors")
local join = require("hippodb_agent.core.text").join
local json = require("hippodb_agent.core.json")
local slices = require("hippodb_agent.lib.slices")
local time = require("hippodb_agent.core.time")

local M = {}

local PATIENCE_MS = 30000
local DATA_DEPTH = 4 -- as in job.args.images[1].data
local FIRST_TIMEOUT_MS, LAST_TIMEOUT_MS = 1500, 6000
local FIRST_PAUSE_MS, LAST_PAUSE_MS = 25, 500
local ROLL_CALLS_MS = { 250, 500, 1500 }

---Our codes for JetStream's.
local CODES = {
  [10008] = "unavailable", -- no leader
  [10010] = "not_clustered",
  [10014] = "not_found", -- no such consumer
  [10037] = "not_found", -- no such message
  [10039] = "config", -- not enabled for the account
  [10043] = "not_found", -- no such sequence
  [10059] = "no_stream",
  [10071] = "conflict",
  [10074] = "not_clustered",
  [10118] = "unavailable", -- the stream is offline
  [10005] = "unavailable", -- no peers yet
  [10163] = "unavailable", -- a new leader cannot check the expected sequence yet
  [10164] = "unavailable", -- a write to the subject is not committed yet, and may be this one's first attempt
  [10167] = "unavailable", -- the stream has too many writes in hand
}
local PASSING = { unavailable = true, timeout = true, offline = true, connection = true, no_responders = true }

---@class hippo.JetStream
---@field client hippo.NatsClient
local JetStream = {}
JetStream.__index = JetStream

---@class hippo.Stored
---@field seq integer
---@field value table

---@param refusal { code: integer, err_code: integer, description: string }
---@return hippo.Error
local function explain(refusal)
  local code, text = CODES[refusal.err_code] or "io", refusal.description or ""
  if text:find("no message found", 1, true) then code = "not_found" end
  if text:find("maximum messages exceeded", 1, true) then code = "busy" end
  if text:find("not leader", 1, true) or text:find("closed", 1, true) then code = "unavailable" end
  return errors.new(code, "JetStream: " .. text)
end

---@param text string an answer
---@return boolean
local function is_denial(text)
  local answer = #text < 512 and json.decode(text)
  return type(answer) == "table" and type(answer.error) == "table" and CODES[answer.error.err_code] == "no_stream"
end

---@package
---@param request { subject: string, data: string, headers: table?, patience_ms: number?, takes_denial: boolean? }
---@return table? answer, hippo.Error? err
function JetStream:persist(request)
  local deadline = time.monotonic_ms() + (request.patience_ms or PATIENCE_MS)
  local timeout_ms, pause = FIRST_TIMEOUT_MS, backoff.pauses(FIRST_PAUSE_MS, LAST_PAUSE_MS)
  while true do
    local reply <close> = self.client:send(request.subject, request.data, request.headers)
    if not request.takes_denial then reply:doubt(is_denial) end
    local text, err = reply:wait(timeout_ms)
    if text then
      local answer = json.decode(text)
      if json.kind(answer) ~= "object" then return nil, errors.new("io", "JetStream's answer is not JSON") end
      if not answer.error then return answer end
      err = explain(answer.error)
    end
    ---@cast err -?
    if not (PASSING[err.code] or err.code == "no_stream" and not request.takes_denial) then return nil, err end
    if time.monotonic_ms() > deadline then
      return nil, errors.new("unavailable", "JetStream is unavailable: " .. err.message, { cause = err.code })
    end
    if err.code == "timeout" then timeout_ms = math.min(timeout_ms * 2, LAST_TIMEOUT_MS) end
    pause()
  end
end

---A request whose answer is lost is sent again, so it may take effect twice.
---@param subject string
---@param data string
---@param headers? table<string, string>
---@param patience_ms? number
---@return table? answer, hippo.Error? err
function JetStream:request(subject, data, headers, patience_ms)
  return self:persist({ subject = subject, data = data, headers = headers, patience_ms = patience_ms })
end

---@param operation string such as "STREAM.INFO.name"
---@param body table
---@return table? answer, hippo.Error? err
function JetStream:api(operation, body) return self:request("$JS.API." .. operation, json.encode(body)) end

---A server that stands alone refuses any change of leader outright, and no stream of ours has this name.
---@package
---@return boolean? is_clustered, hippo.Error? err
function JetStream:is_clustered()
  local _, err = self:persist({ subject = "$JS.API.STREAM.LEADER.STEPDOWN.hippo_", data = "", takes_denial = true })
  if err and err.code ~= "not_clustered" and err.code ~= "no_stream" then return nil, err end
  return not (err and err.code == "not_clustered")
end

---Asks a stream's own servers whether it exists. Its leader answers for its state. Each copy of one with `allow_direct`
---answers a direct read, even while there is no leader, but a read goes to one copy, which may have just died.
---@package
---@param name string
---@return boolean? is_held, hippo.Error? err
function JetStream:is_held(name)
  self.client:wait_until_up(PATIENCE_MS)
  local state <close> = self.client:send("$JS.API.STREAM.INFO." .. name, "")
  state:doubt(is_denial)
  for _, timeout_ms in ipairs(ROLL_CALLS_MS) do
    local answer, err = self.client:request("$JS.API.DIRECT.GET." .. name, "", timeout_ms)
    local info = json.decode(state:wait(0) or "{}")
    if answer or info and info.config then return true end
    ---@cast err -?
    if err.code == "connection" then return self:is_held(name) end
    if err.code ~= "timeout" and err.code ~= "no_responders" then return nil, err end
  end
  return false
end

---@param name string
---@return table|false|nil info as STREAM.INFO gives it; false if no server holds the stream
---@return hippo.Error? err
function JetStream:find_stream(name)
  local request = { subject = "$JS.API.STREAM.INFO." .. name, data = "", takes_denial = true }
  local info, err = self:persist(request)
  if not err or err.code ~= "no_stream" then return info, err end
  local may_exist, failure = self:is_clustered()
  if may_exist then
    may_exist, failure = self:is_held(name)
  end
  if not may_exist then return may_exist, failure end
  return self:api("STREAM.INFO." .. name, {})
end

---Makes a stream unless it is there, since making it again would reset it. Its owner's settings stay, but for
---`allow_direct`, which `find_stream` relies on.
---@param config table
---@param replicas? integer by default 3 in a cluster, else 1
---@return true?, hippo.Error?
function JetStream:ensure_stream(config, replicas)
  local info, err = self:find_stream(config.name)
  if info and not info.config.allow_direct then
    info.config.allow_direct = true
    -- A failure is left to the next start. In NATS 2.9, copies take up direct reads only when their leader changes.
    local is_updated = self:request("$JS.API.STREAM.UPDATE." .. config.name, json.encode(info.config), nil, 0)
    if is_updated then self:change_leader(config.name) end
  end
  if info ~= false then return info and true, err end
  config.num_replicas, config.allow_direct = replicas or 3, true
  info, err = self:api("STREAM.CREATE." .. config.name, config)
  if err and err.code == "not_clustered" and not replicas then
    config.num_replicas = 1
    info, err = self:api("STREAM.CREATE." .. config.name, config)
  end
  return info and true, err
end

---@param stream string
---@param query { seq: integer?, last_by_subj: string?, next_by_subj: string? }
---@param patience_ms? number
---@return { seq: integer, subject: string, data: string }|false|nil message false if there is none
---@return hippo.Error? err
function JetStream:message(stream, query, patience_ms)
  local answer, err = self:request("$JS.API.STREAM.MSG.GET." .. stream, json.encode(query), nil, patience_ms)
  if not answer then
    if err and err.code == "not_found" then return false end
    return nil, err
  end
  answer.message.data = crypto.unbase64(answer.message.data or "")
  return answer.message
end

---Decodes what `put` wrote.
---@param stream string
---@param data string
---@return table|false|nil value false if a part of it is gone
---@return hippo.Error? err, integer[]? parts
function JetStream:unpack(stream, data)
  local value = slices.decode(data)
  if json.kind(value) ~= "object" then
    return nil, errors.new("invalid", stream .. " holds a message that is not ours")
  end
  if not value.parts then return value end
  local pieces = {}
  for i, seq in ipairs(value.parts) do
    local part, err = self:message(stream, { seq = seq })
    if not part then return part, err end
    pieces[i] = part.data
  end
  local whole, err = self:unpack(stream, join(pieces))
  return whole, err, value.parts
end

---@param stream string
---@param query { seq: integer?, last_by_subj: string?, next_by_subj: string? }
---@return hippo.Stored|false|nil stored false if there is none
---@return hippo.Error? err
function JetStream:get(stream, query)
  local message, err = self:message(stream, query)
  if not message then return message, err end
  local value, failure = self:unpack(stream, message.data)
  return value and { seq = message.seq, value = value }, failure
end

---Stores an object. One too large for a message goes in parts on `<subject>.part`, and then as the list of those.
---@param subject string
---@param value table has no key "parts"
---@param headers? table<string, string>
---@return integer? seq, hippo.Error? err
function JetStream:put(subject, value, headers)
  local data = slices.encode_deep(value, DATA_DEPTH)
  self.client:wait_until_up(PATIENCE_MS)
  local limit = self.client.max_bytes
  if #data > limit and limit > 0 then
    local parts = {}
    for at = 1, #data, limit do
      local receipt, err = self:request(subject .. ".part", data:sub(at, at + limit - 1))
      if not receipt then return nil, err end
      parts[#parts + 1] = receipt.seq
    end
    data = json.encode({ parts = parts })
  end
  local receipt, err = self:request(subject, data, headers)
  return receipt and receipt.seq, err
end

---@param stream string
---@return boolean changed false for a stream with one copy
function JetStream:change_leader(stream)
  local info = self:api("STREAM.INFO." .. stream, {})
  if not info or info.config.num_replicas == 1 then return false end
  return self:request("$JS.API.STREAM.LEADER.STEPDOWN." .. stream, "") ~= nil
end

---Visits a subject's objects in order, from a sequence on. A failure is raised.
---@param stream string
---@param subject string
---@param from integer
---@return fun(): hippo.Stored?
function JetStream:each(stream, subject, from)
  return function()
    while true do
      local message, err = self:message(stream, { seq = math.max(from, 1), next_by_subj = subject })
      if not message then return err and error(err) or nil end
      from = message.seq + 1
      local value, failure = self:unpack(stream, message.data)
      if value or failure then return { seq = message.seq, value = value or error(failure) } end
    end
  end
end

---Deletes a message, and overwrites it in the stream's files. The last of a subject must go after the others, or
---NATS 2.9 loses track of the subject.
---@param stream string
---@param seq integer
---@return true?, hippo.Error?
function JetStream:erase(stream, seq)
  local _, err = self:api("STREAM.MSG.DELETE." .. stream, { seq = seq })
  -- A message that is already gone gives one of several refusals.
  if err and self:message(stream, { seq = seq }) ~= false then return nil, err end
  return true
end

---Erases the messages of a subject, which may have wildcards.
---@param stream string
---@param subject string
---@param before? integer spares this sequence and later ones
---@return true?, hippo.Error?
function JetStream:erase_subject(stream, subject, before)
  local from = 1
  while true do
    local message, err = self:message(stream, { seq = from, next_by_subj = subject })
    if not message or before and message.seq >= before then return not err or nil, err end
    local erased, failure = self:erase(stream, message.seq)
    if not erased then return nil, failure end
    from = message.seq + 1
  end
end

---@param stream string
---@param filter string
---@return string[]? subjects those that hold a message, and after a crash perhaps some that no longer do
---@return hippo.Error? err, integer? last_seq a sequence up to which every message was looked at
function JetStream:subjects(stream, filter)
  local subjects, last_seq = {}, nil
  repeat
    local before = #subjects
    local info, err = self:api("STREAM.INFO." .. stream, { subjects_filter = filter, offset = before })
    if not info then return nil, err end
    last_seq = last_seq or info.state.last_seq
    for subject in pairs(info.state.subjects or {}) do
      subjects[#subjects + 1] = subject
    end
  until #subjects == before or #subjects >= (info.total or 0)
  return subjects, nil, last_seq
end

---@param client hippo.NatsClient
---@return hippo.JetStream
function M.new(client) return setmetatable({ client = client }, JetStream) end

return M

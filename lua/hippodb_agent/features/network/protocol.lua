---Names and envelopes of the agent network, which are those of the Python SDK.
local crypto = require("hippodb_agent.core.crypto")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local time = require("hippodb_agent.core.time")

local M = {}

M.TYPES = { REQUEST = true, RESPONSE = true, DELEGATE = true, NOTIFY = true }

---With this header, whose value is its heartbeat interval, a registering agent offers to append its hostname to the
---subjects that all share, and to give and take receipts.
M.EXTENSIONS_HEADER = "hippo-heartbeat-interval"

---Holds the `proof` of an agent that deregisters.
M.PROOF_HEADER = "hippo-proof"

---Our registry sends this control message when an agent deregisters, in case another process still has it open.
M.REGISTER_AGAIN = '{"command":"REGISTER"}'

local DEFAULT_TTL_S = 30
local MAX_HOSTNAME_BYTES = 200

---@class hippo.Envelope
---@field id string
---@field from string
---@field to string
---@field type "REQUEST"|"RESPONSE"|"DELEGATE"|"NOTIFY"
---@field intent string
---@field payload table
---@field correlation_id string|lightuserdata
---@field timestamp string
---@field ttl integer seconds for which it is worth acting on
---@field hops integer how many agents have asked in turn; ours alone

---A hostname goes into subjects, where a space or a wildcard would change their meaning.
---@param text any
---@return boolean
function M.is_hostname(text)
  if type(text) ~= "string" or #text > MAX_HOSTNAME_BYTES or text == "broadcast" then return false end
  return (text .. "."):gsub("[%w_-]+%.", "") == ""
end

M.HOSTNAME_RULE = "letters, digits, _ and -, in words joined by dots, such as acme.billing.refunds"

---Whether a hostname fits one of the patterns: a hostname, `*`, or a beginning such as `acme.billing.*`.
---@param patterns string[]
---@param hostname string
---@return boolean
function M.matches(patterns, hostname)
  for _, pattern in ipairs(patterns) do
    if pattern == hostname or pattern:sub(-1) == "*" and hostname:sub(1, #pattern - 1) == pattern:sub(1, -2) then
      return true
    end
  end
  return false
end

---@param patterns? string[]
---@return string? problem
function M.patterns_problem(patterns)
  for _, pattern in ipairs(patterns or {}) do
    if pattern ~= "*" and not M.is_hostname((pattern:gsub("%.%*$", ""))) then
      return ('%q is not a hostname, "*", or a beginning such as "acme.billing.*"'):format(pattern)
    end
  end
end

---Stands for a secret without holding it.
---@param hostname string
---@param secret string
---@return string
function M.proof(hostname, secret) return crypto.hex(crypto.hmac(secret, hostname)) end

---A random UUID.
---@return string
function M.uuid()
  local hex = crypto.hex(crypto.random(16))
  local variant = 8 + tonumber(hex:sub(17, 17), 16) % 4
  return ("%s-%s-4%s-%x%s-%s"):format(
    hex:sub(1, 8),
    hex:sub(9, 12),
    hex:sub(14, 16),
    variant,
    hex:sub(18, 20),
    hex:sub(21)
  )
end

---The time as heartbeats and telemetry write it.
---@return string
function M.timestamp() return time.format(nil, 6):sub(1, -2) .. "+00:00" end

---@param value any
---@return boolean
function M.is_object(value) return json.kind(value) == "object" end

---@param data string
---@return table? object nil for any other text
function M.decode_object(data)
  local value = json.decode(data)
  return M.is_object(value) and value or nil
end

---Checks the fields of an envelope, and makes one with the defaults filled in.
---@param fields table
---@return hippo.Envelope?, hippo.Error?
function M.envelope(fields)
  local written = type(fields.timestamp) == "string" and (time.parse(fields.timestamp) or -1)
    or fields.timestamp
    or time.now()
  local envelope = {
    id = fields.id or ("msg-" .. M.uuid()),
    from = fields.from,
    to = fields.to,
    type = fields.type,
    intent = fields.intent,
    payload = fields.payload or {},
    correlation_id = fields.correlation_id or json.null,
    ttl = fields.ttl or DEFAULT_TTL_S,
    hops = fields.hops or 1,
  }
  local correlation_kind = json.kind(envelope.correlation_id)
  local problem = not M.is_hostname(envelope.from) and "from must be a hostname"
    or not M.is_hostname(envelope.to) and "to must be a hostname: " .. M.HOSTNAME_RULE
    or not M.TYPES[envelope.type] and "type must be REQUEST, RESPONSE, DELEGATE or NOTIFY"
    or type(envelope.id) ~= "string" and "id must be a string"
    or type(envelope.intent) ~= "string" and "intent must be a string"
    or not M.is_object(envelope.payload) and "payload must be an object"
    or correlation_kind ~= "null" and correlation_kind ~= "string" and "correlation_id must be a string"
    or math.type(envelope.ttl) ~= "integer" and "ttl must be whole seconds"
    or (math.type(envelope.hops) ~= "integer" or envelope.hops < 1) and "hops must be a count"
    or not (type(written) == "number" and written >= 0 and written < 1e11) and "timestamp must be a time"
  if problem then return nil, errors.new("invalid", problem) end
  envelope.timestamp = time.format(written, 6)
  return envelope
end

---The time until an envelope expires. It is never more than the ttl, even if the sender's clock runs ahead.
---@param envelope hippo.Envelope
---@return number
function M.seconds_left(envelope) return envelope.ttl - math.max(0, time.now() - time.parse(envelope.timestamp)) end

---Reads an envelope that is still worth acting on.
---@param data string
---@return hippo.Envelope?, hippo.Error?
function M.read_envelope(data)
  local fields = M.decode_object(data)
  if not fields then return nil, errors.new("invalid", "an envelope must be a JSON object") end
  local envelope, err = M.envelope(fields)
  if envelope and M.seconds_left(envelope) <= 0 then
    return nil, errors.new("expired", "its ttl has run out, or the two clocks disagree")
  end
  return envelope, err
end

---@param envelope hippo.Envelope
---@return boolean
function M.wants_reply(envelope) return envelope.type == "REQUEST" or envelope.type == "DELEGATE" end

return M

---Sends spans to a collector over OTLP/HTTP, in JSON. No turn waits for it, and its failures only cost spans.
local assets = require("hippodb_agent.core.assets")
local backoff = require("hippodb_agent.lib.backoff")
local defer = require("hippodb_agent.lib.defer")
local http = require("hippodb_agent.http.client")
local json = require("hippodb_agent.core.json")
local router = require("hippodb_agent.http.router")
local task = require("hippodb_agent.core.task")
local text = require("hippodb_agent.core.text")

local M = {}

local BATCH_SPANS = 512
local MAX_WAITING_SPANS = 8192
local ATTEMPTS, FIRST_RETRY_MS, LAST_RETRY_MS = 3, 2000, 4000
local RETRIED = { [429] = true, [502] = true, [503] = true, [504] = true }
local STATUS_ERROR = 2

---@class hippo.Span
---@field name string
---@field kind integer 1 for internal, 3 for client
---@field trace string in hex, as are the next two
---@field id string
---@field parent? string
---@field started number seconds since 1970
---@field ended? number
---@field attributes table<string, any> `error.type` marks a failure

---@param value any
---@return table
local function any_value(value)
  if type(value) == "table" then
    local values = json.array()
    for i, item in ipairs(value) do
      values[i] = any_value(item)
    end
    return { arrayValue = { values = values } }
  end
  if math.type(value) == "integer" then return { intValue = tostring(value) } end
  return {
    [type(value) == "number" and "doubleValue" or type(value) == "boolean" and "boolValue" or "stringValue"] = value,
  }
end

---@param attributes table<string, any>
---@return table[]
local function key_values(attributes)
  local list = json.array()
  for key, value in pairs(attributes) do
    list[#list + 1] = { key = key, value = any_value(value) }
  end
  return list
end

---@param seconds number
---@return string
local function nanoseconds(seconds) return ("%d000"):format(math.floor(seconds * 1e6 + 0.5)) end

---@param span hippo.Span
---@return string
local function encode(span)
  return json.encode({
    traceId = span.trace,
    spanId = span.id,
    parentSpanId = span.parent,
    name = span.name,
    kind = span.kind,
    startTimeUnixNano = nanoseconds(span.started),
    endTimeUnixNano = nanoseconds(span.ended),
    attributes = key_values(span.attributes),
    status = span.attributes["error.type"] and { code = STATUS_ERROR },
  })
end

---@param setting string
---@param pairs_written string[]? each `name=value`, with the value percent-encoded
---@return table<string, string>
local function read_pairs(setting, pairs_written)
  local map = {}
  for i, pair in ipairs(pairs_written or {}) do
    local name, value = pair:match("^([^=]+)=(.*)$")
    if not name then
      require("hippodb_agent.lib.errors").raise("config", "%s, entry %d: expected name=value", setting, i)
    end
    map[text.trim(name)] = router.unescape(text.trim(value))
  end
  return map
end

---@class hippo.Exporter
---@field package runtime hippo.Runtime
---@field package url string
---@field package headers table<string, string>
---@field package resource table
---@field package waiting string[] encoded spans
---@field package hurry hippo.Signal
---@field package sender? hippo.Task
---@field package closing? boolean
local Exporter = {}
Exporter.__index = Exporter

---@param exporter hippo.Exporter
---@param spans string[]
local function post(exporter, spans)
  local settings = exporter.runtime.settings
  local scope_spans = { scope = { name = "hippodb_agent", version = assets.version } }
  scope_spans.spans = json.raw("[" .. table.concat(spans, ",") .. "]")
  local request = {
    url = exporter.url,
    headers = exporter.headers,
    json = { resourceSpans = { { resource = exporter.resource, scopeSpans = { scope_spans } } } },
    timeout_ms = 10000,
    proxy = settings.http_proxy_url,
    ca_file = settings.tls_ca_file,
  }
  for attempt = 1, ATTEMPTS do
    local response, err = http(request)
    if response and response.ok then return end
    if exporter.closing or attempt == ATTEMPTS or response and not RETRIED[response.status] then
      local why = response and "answered " .. response.status or "was not reached: " .. (err or {}).code
      return exporter.runtime:warn("spans were dropped, because the collector %s", why)
    end
    exporter.hurry:wait(backoff.delay(attempt, FIRST_RETRY_MS, LAST_RETRY_MS))
  end
end

---@param exporter hippo.Exporter
local function send_all(exporter)
  local _ <close> = defer(function() exporter.sender = nil end)
  while exporter.waiting[1] do
    if #exporter.waiting < BATCH_SPANS and not exporter.closing then
      exporter.hurry:wait(exporter.runtime.settings.otel_bsp_schedule_delay)
    end
    local all = exporter.waiting
    exporter.waiting = table.move(all, BATCH_SPANS + 1, #all, 1, {})
    post(exporter, table.move(all, 1, math.min(#all, BATCH_SPANS), 1, {}))
  end
end

---@param span hippo.Span one that has ended
function Exporter:add(span)
  local count = #self.waiting + 1
  if count > MAX_WAITING_SPANS then return self.runtime:warn("spans were dropped, because the collector is behind") end
  self.waiting[count] = encode(span)
  self.sender = self.sender or self.runtime:background({ finish = true }, send_all, self)
  if count == BATCH_SPANS then self.hurry:notify() end
end

---Raises for a malformed setting. What is left is sent when the runtime closes.
---@param runtime hippo.Runtime
---@return hippo.Exporter
function M.new(runtime)
  local settings = runtime.settings
  local resource = read_pairs("OTEL_RESOURCE_ATTRIBUTES", settings.otel_resource_attributes)
  resource["service.name"] = settings.otel_service_name or resource["service.name"] or runtime.role.name
  local exporter = setmetatable({
    runtime = runtime,
    url = settings.otel_exporter_otlp_traces_endpoint
      or settings.otel_exporter_otlp_endpoint:gsub("/+$", "") .. "/v1/traces",
    headers = read_pairs("OTEL_EXPORTER_OTLP_HEADERS", settings.otel_exporter_otlp_headers),
    resource = { attributes = key_values(resource) },
    waiting = {},
    hurry = task.signal(),
  }, Exporter)
  runtime:on("close", function()
    exporter.closing = true
    exporter.hurry:notify()
  end)
  return exporter
end

return M

---Posts the end of a turn to WEBHOOK_URL, signed as the Standard Webhooks specification says. Each post is a timer, so
---it outlasts a restart, and is tried again until the receiver takes it.
local crypto = require("hippodb_agent.core.crypto")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local sealing = require("hippodb_agent.features.schedule.sealing")
local tables = require("hippodb_agent.lib.tables")
local time = require("hippodb_agent.core.time")
local timers = require("hippodb_agent.agent.timers")

local M = {}

local TIMEOUT_MS, PATIENCE_S = 15000, 86400

---@param wait hippo.Wait
---@return table
local function outline(wait) return { id = wait.id, kind = wait.kind, tool = wait.tool, url = wait.url } end

---Stores the post. Its text is masked there, and it holds nothing else that was said.
---@param turn hippo.Turn
---@param ending hippo.Event
function M.add(turn, ending)
  local runtime = turn.runtime
  local body = { type = ending.type, agent = runtime.role.name, error = ending.error and { code = ending.error.code } }
  for name in ("user conversation turn_id cause schedule request_id status tools_used usage cost"):gmatch("%S+") do
    body[name] = ending[name]
  end
  body.waiting = tables.map(ending.waiting, outline)
  -- A turn that is announced again after a crash has the same id.
  local source = json.encode({ turn.origin or crypto.hex(crypto.random(8)), turn.status, turn.round })
  body.id = "msg_" .. crypto.hex(crypto.sha256(source):sub(1, 12))
  local _, err = timers.set(runtime, {
    kind = "webhook",
    id = body.id,
    at = time.now(),
    user = turn.user,
    conversation = turn.conversation_id,
    origin = turn.origin,
    value = { body = body, sealed = sealing.seal(runtime, turn.user, ending.text) },
  })
  if err then turn:log("ERROR", "the webhook's post could not be stored: %s", err.message) end
end

---@param secret string its own bytes, or "whsec_" and them in base64
---@param signed string
---@return string
local function signature(secret, signed)
  local key = crypto.unbase64(secret:match("^whsec_(.+)") or "!") or secret
  return "v1," .. crypto.base64(crypto.hmac(key, signed))
end

---@param runtime hippo.Runtime
---@param timer hippo.Timer
function M.deliver(runtime, timer)
  local settings, value = runtime.settings, timer.value --[[@as table]]
  if not (settings.webhook_url and runtime.mode.has_network) then return end
  local body = json.encode(tables.with(value.body, { text = sealing.open(runtime, timer.user, value.sealed) }))
  local now, secret = ("%d"):format(time.now() // 1), settings.webhook_secret
  local response, err = require("hippodb_agent.http.client")({
    url = settings.webhook_url,
    body = body,
    headers = {
      ["content-type"] = "application/json",
      ["webhook-id"] = timer.id,
      ["webhook-timestamp"] = now,
      ["webhook-signature"] = secret and signature(secret, ("%s.%s.%s"):format(timer.id, now, body)) --[[@as string]],
    },
    timeout_ms = TIMEOUT_MS,
    proxy = settings.http_proxy_url,
    ca_file = settings.tls_ca_file,
  })
  if response and response.ok then return end
  err = err or errors.new("http " .. assert(response).status, "the receiver refused it")
  if time.now() - timer.at < PATIENCE_S then error(err, 0) end
  runtime.log:error("the webhook's post %s was given up after a day: %s", timer.id, err.code)
end

return M

-- One model at one address: sends an ask, retries it while that is safe, and completes the reply.
local body = require("hippodb_agent.features.providers.body")
local catalog = require("hippodb_agent.features.providers.catalog")
local errors = require("hippodb_agent.lib.errors")
local llm = require("hippodb_agent.core.llm")

local M = {}

---@class hippo.Endpoint
---@field model hippo.ModelInfo
---@field private dialect hippo.Dialect
---@field private settings hippo.Settings
---@field private encoder hippo.Encoder
---@field private targets table<boolean, hippo.ModelExchangeTarget> by whether the reply streams
---@field private warn fun(message: string, turn?: hippo.Turn)
local Endpoint = {}
Endpoint.__index = Endpoint

---@param seconds number
---@return integer
function M.ms(seconds) return math.ceil(seconds * 1000) end

---@param model hippo.ModelInfo
---@return hippo.Dialect
function M.dialect(model) return (require("hippodb_agent.features.providers.dialects." .. model.dialect)) end

---@param model hippo.ModelInfo
---@return table<string, string>
function M.headers(model)
  local auth = M.dialect(model).auth
  local headers = auth and auth(model.key) or { authorization = model.key and "Bearer " .. model.key }
  headers["content-type"] = "application/json"
  for name, value in pairs(model.headers) do
    headers[name:lower()] = value
  end
  return headers
end

---@param model hippo.ModelInfo
---@param settings hippo.Settings
---@param warn fun(message: string, turn?: hippo.Turn)
---@return hippo.Endpoint? endpoint, hippo.Error? err
function M.new(model, settings, warn)
  local headers, err = llm.header_lines(M.headers(model))
  if not headers then return nil, errors.new("config", ("%s: %s"):format(model.id, err)) end
  local dialect = M.dialect(model)
  local function target(streamed)
    return {
      url = dialect.url(model, streamed),
      headers = headers,
      dialect = model.dialect,
      streamed = streamed,
      -- An unstreamed reply has no first byte until it is whole.
      first_byte_timeout_ms = streamed and M.ms(settings.llm_first_byte_timeout_s) or nil,
      idle_timeout_ms = M.ms(settings.llm_idle_timeout_s),
      timeout_ms = M.ms(settings.llm_call_timeout_s),
      proxy = settings.http_proxy_url,
      ca_file = settings.tls_ca_file,
    }
  end
  local self = {
    model = model,
    dialect = dialect,
    settings = settings,
    warn = warn,
    encoder = body.encoder(model, dialect, settings, warn),
    targets = { [true] = target(true), [false] = target(false) },
  }
  return setmetatable(self, Endpoint), nil
end

---Restores the tools' own names, and gives an id to each call that lacks one or repeats another's.
local function name_calls(calls, names)
  local seen = calls[2] and {}
  for _, call in ipairs(calls) do
    call.name = names[call.name] or call.name
    if call.id == "" or seen and seen[call.id] then
      local crypto = require("hippodb_agent.core.crypto")
      call.id = "local_" .. crypto.hex(crypto.random(8))
    end
    if seen then seen[call.id] = true end
  end
end

---Turns what the decoder gave into the neutral reply.
---@param reply hippo.Reply
---@param parts? hippo.ReplyPart[]
---@param reasoning_tokens integer
---@return hippo.Reply
function Endpoint:finish(reply, parts, reasoning_tokens)
  local model, usage = self.model, reply.usage
  name_calls(reply.calls, self.encoder.names)
  if model.reasoning_uncounted and model.dialect == "chat" then usage.output = usage.output + reasoning_tokens end
  reply.model = model.id
  -- A server that counts nothing has not said that the reply was free.
  reply.cost = reply.cost or usage.input + usage.output > 0 and catalog.cost(model.price, usage) or nil
  if parts and self.dialect.native then parts = self.dialect.native(parts) end
  reply.native = parts and { model = model.id, parts = parts }
  return reply
end

---Holds an exchange, and keeps its text when it closes before the reply is whole.
local Attempt = {
  __close = function(attempt)
    if attempt.open then
      attempt.text, attempt.thinking = attempt.exchange:so_far()
    end
    attempt.open = false
    attempt.exchange:close()
  end,
}

---Returns the request only if the dialect will look at it again, so that a wait holds as little as it can.
---@private
---@return hippo.ModelExchange? exchange, any request_or_error
function Endpoint:send(ask, turn, streamed)
  local cache = turn ~= nil and self.settings.llm_prompt_caching -- a side call is never sent again
  local pieces, request = self.encoder:encode(ask, streamed, cache, turn and turn.stable_tools)
  local exchange, err = llm.start(self.targets[streamed], pieces, streamed and ask.stream or nil)
  if exchange then return exchange, self.dialect.inspect and request end
  return nil, errors.new("config", ("%s: its base URL is unusable: %s"):format(self.model.id, err))
end

---@private
---@return hippo.Reply? reply, hippo.ModelError? err, table? attempt
function Endpoint:attempt(ask, turn, streamed)
  local exchange, request = self:send(ask, turn, streamed)
  if not exchange then return nil, request end
  local attempt <close> = setmetatable({ exchange = exchange, open = true, text = "", thinking = "" }, Attempt)
  if streamed then ask.partial = function() return attempt.open and (exchange:so_far()) or attempt.text end end
  local reply, detail, reasoning_tokens = exchange:wait()
  if not reply then
    return nil, require("hippodb_agent.features.providers.failures").classify(detail, self.model), attempt
  end
  attempt.open, attempt.text = false, reply.text
  local warning = request and self.dialect.inspect(request, reply)
  if warning then self.warn(warning, turn) end
  return self:finish(reply, detail, reasoning_tokens)
end

---A refusal without words would pass for an empty answer.
---@private
---@return any err
function Endpoint:blocked(reply, turn)
  local model = self.model
  if turn then turn:add_usage(reply.usage, reply.cost) end
  return errors.new(
    "bad_request",
    model.id .. ": the provider blocked this content",
    { model = model.id, provider = model.provider, retryable = false }
  )
end

---@param ask hippo.Ask
---@param turn? hippo.Turn
---@return hippo.Reply? reply, hippo.ModelError? err
---@return boolean? final No other model may be asked: text has reached the host, or the content was blocked.
function Endpoint:complete(ask, turn)
  local streamed = ask.stream ~= nil and (turn or self).settings.enable_streaming
  for retries = 0, math.maxinteger do
    local reply, err, attempt = self:attempt(ask, turn, streamed)
    if reply and reply.finish == "refusal" and reply.text == "" then return nil, self:blocked(reply, turn), true end
    if reply then return reply end
    ---@cast err hippo.ModelError
    if streamed and attempt and attempt.text ~= "" then return nil, err, true end
    if streamed and attempt and attempt.thinking ~= "" and turn then
      turn:emit({ type = "stream_reset", round = ask.stream.round })
    end
    local retry = require("hippodb_agent.features.providers.retry")
    if ask.once or not retry.wait(err, retries, self.settings) then return nil, err end
  end
end

return M

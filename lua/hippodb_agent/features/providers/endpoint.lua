-- One model at one address: sends an ask, retries it while that is safe, and completes the reply.
local added = require("hippodb_agent.features.providers.added")
local body = require("hippodb_agent.features.providers.body")
local budget = require("hippodb_agent.features.providers.budget")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local lazy = require("hippodb_agent.lib.lazy")
local llm = require("hippodb_agent.core.llm")

local catalog = lazy("hippodb_agent.features.providers.catalog", "transient")
local markup = lazy("hippodb_agent.features.providers.markup")

local M = {}

---@class hippo.Reply
---@field correction? string what the model must be told before it is asked again

---@class hippo.Endpoint
---@field model hippo.ModelInfo
---@field private dialect hippo.Dialect
---@field private settings hippo.Settings
---@field private encoder hippo.Encoder
---@field private targets table<boolean, hippo.ModelExchangeTarget> by whether the reply streams
---@field private key? string the one in the targets' headers
---@field private expects_thinking? boolean its last reply closed a thinking tag that it had not opened
---@field private has_replied? boolean
---@field private warn fun(message: string, turn?: hippo.Turn)
local Endpoint = {}
Endpoint.__index = Endpoint

---@param seconds number
---@return integer
function M.ms(seconds) return math.ceil(seconds * 1000) end

---@param model hippo.ModelInfo
---@return hippo.Dialect
function M.dialect(model)
  local dialect = require("hippodb_agent.features.providers.dialects." .. model.dialect)
  if not model.adapt then return dialect end
  return setmetatable(model.adapt(model, dialect), { __index = dialect })
end

---@param model hippo.ModelInfo
---@return table<string, string>
function M.headers(model)
  local auth = M.dialect(model).auth
  local headers = auth and auth(model.key) or { authorization = model.key and "Bearer " .. model.key }
  headers["content-type"] = "application/json"
  for name, value in pairs(model.headers) do
    headers[name:lower()] = value
  end
  if model.adds_tools and model.dialect == "anthropic" then
    local betas = headers["anthropic-beta"]
    headers["anthropic-beta"] = (betas and betas .. "," or "") .. "mid-conversation-tool-changes-2026-07-01"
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
      url = catalog.with_query(model, dialect.url(model, streamed)),
      headers = headers,
      dialect = model.dialect,
      streamed = streamed,
      -- An unstreamed reply has no first byte until it is whole.
      first_byte_timeout_ms = streamed and M.ms(settings.llm_first_byte_timeout_s) or nil,
      idle_timeout_ms = M.ms(settings.llm_idle_timeout_s),
      timeout_ms = M.ms(settings.llm_call_timeout_s),
      proxy = settings.http_proxy_url,
      ca_file = settings.tls_ca_file,
      aws_scope = model.aws_scope,
      aws_keys = model.aws_keys,
    }
  end
  local self = {
    model = model,
    dialect = dialect,
    settings = settings,
    warn = warn,
    encoder = body.encoder(model, dialect, settings, warn),
    targets = { [true] = target(true), [false] = target(false) },
    expects_thinking = not model.first_party and markup.expects_thinking(model),
  }
  return setmetatable(self, Endpoint), nil
end

---Restores the tools' own names, unwraps arguments that were encoded twice, and gives an id to each call that lacks one
---or repeats another's.
local function name_calls(calls, names, dispatcher)
  local seen = calls[2] and {}
  for _, call in ipairs(calls) do
    call.name = names[call.name] or call.name
    local inner = call.arguments:find('^%s*"') and json.decode(call.arguments)
    if inner then call.arguments = inner end
    if call.name == dispatcher then added.unwrap(call) end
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
---@param dispatcher? string
---@return hippo.Reply
function Endpoint:finish(reply, parts, reasoning_tokens, dispatcher)
  local model, usage = self.model, reply.usage
  name_calls(reply.calls, self.encoder.names, dispatcher)
  if model.reasoning_uncounted and model.dialect == "chat" then usage.output = usage.output + reasoning_tokens end
  reply.model = model.id
  -- A server that counts nothing has not said that the reply was free.
  reply.cost = reply.cost or usage.input + usage.output > 0 and budget.cost(model.price, reply.billed or usage) or nil
  if parts and not model.first_party then parts = markup.restore_text(parts, reply.text) end
  if parts and self.dialect.native then parts = self.dialect.native(parts) end
  reply.native = parts and { model = model.id, parts = parts }
  return reply
end

---The provider bills a reply that did not end, but gives no count. Without an estimate, stopping would evade a budget.
local function count_unfinished(attempt)
  local tokens = require("hippodb_agent.agent.context.tokens")
  local output = tokens.text(attempt.text) + tokens.text(attempt.thinking)
  if output == 0 or not attempt.turn then return end
  local usage = { input = tokens.ask(attempt.ask), output = output, cached = 0, cache_write = 0 }
  attempt.turn:add_usage(usage, budget.cost(attempt.price, usage))
end

---Holds an exchange, and keeps its text when it closes before the reply is whole.
local Attempt = {
  __close = function(attempt)
    if attempt.open then
      attempt.text, attempt.thinking = attempt.exchange:so_far()
      count_unfinished(attempt)
    end
    attempt.open = false
    attempt.exchange:close()
  end,
}

---Puts a fresh token in the headers.
---@private
---@return any err
function Endpoint:renew_key()
  local err = require("hippodb_agent.features.providers.credentials").renew(self.model, self.settings)
  if err or self.model.key == self.key then return err end
  local headers = assert(llm.header_lines(M.headers(self.model)))
  self.key, self.targets[true].headers, self.targets[false].headers = self.model.key, headers, headers
end

---The body that a turn would send for an ask.
---@param ask hippo.Ask
---@param streamed boolean
---@return string json
function Endpoint:render(ask, streamed)
  local pieces, request = self.encoder:encode(ask, streamed, self.settings.llm_prompt_caching)
  return request.has_large_media and require("hippodb_agent.core.text").join(pieces) or table.concat(pieces)
end

---Returns the request only if the dialect will look at it again, so that a wait holds as little as it can.
---@private
---@return hippo.ModelExchange? exchange, any request_or_error
function Endpoint:send(ask, turn, streamed)
  local cache = turn ~= nil and self.settings.llm_prompt_caching -- a side call is never sent again
  local pieces, request = self.encoder:encode(ask, streamed, cache)
  local sorting
  if not self.model.first_party then
    local openers = request.tools[1] and require("hippodb_agent.features.providers.call_wrappers").OPENERS
    sorting = { expects = self.expects_thinking, unknown = not self.has_replied, openers = openers }
  end
  if self.model.dialect == "host" then
    return require("hippodb_agent.features.providers.hosted").start(
      self.targets[streamed],
      pieces,
      request,
      turn,
      sorting
    )
  end
  -- Joining megabytes here lets other tasks go on, and a body of one piece is sent without another copy.
  if request.has_large_media then pieces = { require("hippodb_agent.core.text").join(pieces) } end
  local exchange, err = llm.start(self.targets[streamed], pieces, streamed and ask.stream or nil, sorting)
  if exchange then return exchange, self.dialect.inspect and request end
  return nil, errors.new("config", ("%s: its base URL is unusable: %s"):format(self.model.id, err))
end

---@private
---@return hippo.Reply? reply, hippo.ModelError? err, table? attempt
function Endpoint:attempt(ask, turn, streamed, original)
  local problem = self.model.get_key and self:renew_key()
  if problem then return nil, problem end
  local exchange, request = self:send(ask, turn, streamed)
  if not exchange then return nil, request end
  local attempt <close> =
    setmetatable({ exchange = exchange, open = true, text = "", thinking = "", key = self.key }, Attempt)
  attempt.ask, attempt.turn, attempt.price = ask, turn, self.model.price
  if streamed then original.partial = function() return attempt.open and (exchange:so_far()) or attempt.text end end
  local reply, detail, reasoning_tokens = exchange:wait()
  if not reply then
    return nil, require("hippodb_agent.features.providers.failures").classify(detail, self.model), attempt
  end
  local extension = self.encoder:extension(ask)
  if reply.held or reply.retracted then
    local seen = extension and setmetatable({ tools = extension.tools }, { __index = ask }) or ask
    markup.settle(reply, exchange, seen, turn, streamed, self.encoder.names)
  end
  self.expects_thinking = reply.unopened or self.expects_thinking and reply.finish == "length"
  self.has_replied = self.has_replied or reply.finish ~= "length"
  attempt.open, attempt.text = false, reply.text
  local warning = request and self.dialect.inspect(request, reply)
  if warning then self.warn(warning, turn) end
  return self:finish(reply, detail, reasoning_tokens, extension and extension.dispatcher)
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

---The provider kept back a call that did not match its tool. The reply says so, for the model to be told.
---@param err hippo.ModelError
---@return hippo.Reply
local function refused_call(err, said)
  local note = "[Your tool call was refused, so nothing was run. Correct it and try again. The call: %s The reason: %s]"
  local call = require("hippodb_agent.core.text").cut(err.refused_call, 2000)
  return {
    text = said,
    calls = {},
    finish = "stop",
    usage = { input = 0, output = 0, cached = 0, cache_write = 0 },
    cost = 0,
    model = err.model,
    correction = note:format(call, err.message:sub(#err.model + 3)),
  }
end

---What to send at once after a refusal that can be met, if anything.
---@private
---@return hippo.Ask?
function Endpoint:remedy(err, ask, attempt, tried)
  local model = self.model
  if err.status_code == 401 and model.get_key and not tried.key then
    tried.key = true
    require("hippodb_agent.features.providers.credentials").forget(model, attempt.key)
    return ask
  end
  local efforts, refused = model.efforts, model.refused_media
  local changed = require("hippodb_agent.features.providers.remedies").find(err, model, ask, self.settings, tried)
  if model.refused_media ~= refused then
    self.warn(("%s refused a picture or a PDF, and goes on without"):format(model.id))
  end
  if model.efforts ~= efforts or model.refused_media ~= refused then
    self.encoder = body.encoder(model, self.dialect, self.settings, self.warn)
  end
  return changed
end

---@param ask hippo.Ask
---@param turn? hippo.Turn
---@return hippo.Reply? reply, hippo.ModelError? err
---@return boolean? final No other model may be asked: text has reached the host, or the content was blocked.
function Endpoint:complete(ask, turn)
  local streamed = ask.stream ~= nil and (turn or self).settings.enable_streaming
  local sent, retries, tried = ask, 0, nil
  while true do
    local reply, err, attempt = self:attempt(sent, turn, streamed, ask)
    if reply and reply.finish == "refusal" and reply.text == "" then return nil, self:blocked(reply, turn), true end
    if reply then return reply end
    ---@cast err hippo.ModelError
    if err.refused_call and turn then return refused_call(err, attempt and attempt.text) end
    if streamed and attempt and attempt.text ~= "" then return nil, err, true end
    if streamed and attempt and attempt.thinking ~= "" and turn then
      turn:emit({ type = "stream_reset", round = ask.stream.round })
    end
    local retry = require("hippodb_agent.features.providers.retry")
    tried = tried or {}
    local remedied = attempt and self:remedy(err, sent, attempt, tried)
    if not remedied and (ask.once or not retry.wait(err, retries, self.settings, turn)) then return nil, err end
    sent, retries = remedied or sent, retries + (remedied and 0 or 1)
    ask.retries = (ask.retries or 0) + 1
  end
end

return M

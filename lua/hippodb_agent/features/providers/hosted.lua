-- The models that the host has added, as host/NAME. A reply is handed to the Chat Completions decoder, so that it is
-- streamed, unmasked and searched for tags and calls exactly as a local server's is.
local core = require("hippodb_agent.core.models")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local llm = require("hippodb_agent.core.llm")
local monotonic_ms = require("hippodb_agent.core.time").monotonic_ms
local task = require("hippodb_agent.core.task")

local M = {}

local DEFAULT_CONTEXT = 8192
local RETRYABLE = { rate_limit = true, overloaded = true, connection = true }

---@param embeds boolean
---@return string[] ids
function M.ids(embeds)
  local ids = {}
  for _, added in ipairs(core.list()) do
    if json.decode(added.definition).embeds == embeds then ids[#ids + 1] = "host/" .. added.name end
  end
  return ids
end

---@param id string
---@param source string The setting that named it.
---@return hippo.ModelInfo? model, hippo.Error? err
function M.resolve(id, source)
  local name, embeds = id:sub(#"host/" + 1), source == "EMBEDDING_MODEL"
  local added = core.find(name)
  local definition = added and json.decode(added.definition)
  if not definition or definition.embeds ~= embeds then
    local known = table.concat(M.ids(embeds), ", ")
    local message = ("%s is %s, but the host has added no such %s"):format(source, id, embeds and "embedder" or "model")
    return nil, errors.new("config", known == "" and message or ("%s (it has %s)"):format(message, known))
  end
  return {
    id = id,
    provider = "host",
    name = name,
    source = source,
    base_url = "",
    headers = {},
    dialect = "host",
    context = definition.context or DEFAULT_CONTEXT,
    output = "alone",
    price = { 0, 0 },
  }
end

---@return hippo.ModelFailure
local function failure(code, text) return { kind = "host", code = code, text = text, retryable = RETRYABLE[code] } end

---@return hippo.HostCall
local function start_call(model, ask, turn)
  local context = turn and { user = turn.user, conversation = turn.conversation_id } or {}
  return core.call((core.find(model.name) or { id = 0 }).id, ask, json.encode(context))
end

---Stands in for a hippo.ModelExchange.
local Exchange = {}
Exchange.__index = Exchange

function Exchange:so_far() return self.decoder:so_far() end

function Exchange:show(...) return self.decoder:show(...) end

function Exchange:close()
  self.call:close()
  self.decoder:close()
end

function Exchange:feed(delta, finish, usage)
  local chunk = { choices = { { delta = delta, finish_reason = finish } }, usage = usage }
  return self.decoder:feed("data: " .. json.encode(chunk) .. "\n\n")
end

function Exchange:wait()
  local deadline = monotonic_ms() + self.timeout_ms
  repeat
    local text, thinking, is_done = self.call:read(deadline - monotonic_ms())
    if not self:feed({ content = text, reasoning = thinking }) then return self.decoder:finish() end
    if not is_done and monotonic_ms() >= deadline then
      return nil, failure("timeout", ("it did not finish within %g s"):format(self.timeout_ms / 1000))
    end
  until is_done
  local outcome, calls = self.call:wait(), json.array()
  if outcome.failure then return nil, failure(outcome.failure, outcome.result) end
  for i, call in ipairs(json.decode("[" .. outcome.calls .. "]")) do
    calls[i] = { index = i - 1, ["function"] = call }
  end
  self:feed(
    { content = outcome.result, tool_calls = calls },
    outcome.output >= self.max_tokens and "length" or "stop",
    { prompt_tokens = outcome.input, completion_tokens = outcome.output }
  )
  return self.decoder:finish()
end

---What `llm.start` is for a provider.
---@param target hippo.ModelExchangeTarget
---@param pieces string[]
---@param request hippo.WireRequest
---@param turn? hippo.Turn
---@return hippo.ModelExchange
function M.start(target, pieces, request, turn, sorting)
  return setmetatable({
    decoder = llm.receive("chat", request.stream and request.ask.stream or nil, sorting),
    call = start_call(request.model, table.concat(pieces), turn),
    max_tokens = request.max_tokens,
    timeout_ms = target.timeout_ms,
  }, Exchange)
end

---@param model hippo.ModelInfo
---@param timeout_s number
---@param texts string[]
---@param kind? string
---@return any vectors, hippo.ModelFailure? failure
function M.embed(model, timeout_s, texts, kind)
  local call <close> = start_call(model, json.encode({ texts = texts, kind = kind or "document" }))
  local waiting <close> = task.spawn(call.wait, call)
  local ended, outcome = waiting:join(timeout_s * 1000)
  if not ended then return nil, failure("timeout", ("it did not finish within %g s"):format(timeout_s)) end
  if outcome.failure then return nil, failure(outcome.failure, outcome.result) end
  return json.decode(outcome.result ~= "" and outcome.result or "[" .. outcome.vectors .. "]") or {}
end

return M

-- Text to vectors, with the model that EMBEDDING_MODEL names.
local catalog = require("hippodb_agent.features.providers.catalog")
local credentials = require("hippodb_agent.features.providers.credentials")
local endpoint = require("hippodb_agent.features.providers.endpoint")
local errors = require("hippodb_agent.lib.errors")
local failures = require("hippodb_agent.features.providers.failures")
local http = require("hippodb_agent.http.client")
local retry = require("hippodb_agent.features.providers.retry")

local M = {}

---@alias hippo.Embedder fun(texts: string[], kind?: "document"|"query"): number[][]?, hippo.Error?

local BATCH = 96 -- Cohere's limit, the lowest of all
local WITHOUT = { anthropic = true, deepseek = true, groq = true, bedrock = true, vertex = true, xai = true }

---Vectors out of a list of objects, each placed by its `index` if it has one.
local function column(rows, field)
  local vectors = {}
  for i, row in ipairs(rows) do
    vectors[row.index and row.index + 1 or i] = row[field]
  end
  return vectors
end

local OPENAI = {
  request = function(model, texts, _) return model.base_url .. "/embeddings", { model = model.name, input = texts } end,
  vectors = function(reply) return column(reply.data, "embedding") end,
}

local BY_DIALECT = {
  gemini = {
    request = function(model, texts, kind)
      local name, requests = require("hippodb_agent.features.providers.dialects.gemini").path(model), {}
      for i, text in ipairs(texts) do
        requests[i] = {
          model = name,
          content = { parts = { { text = text } } },
          taskType = kind == "query" and "RETRIEVAL_QUERY" or "RETRIEVAL_DOCUMENT",
        }
      end
      return ("%s/%s:batchEmbedContents"):format(model.base_url, name), { requests = requests }
    end,
    vectors = function(reply) return column(reply.embeddings, "values") end,
  },
  cohere = {
    request = function(model, texts, kind)
      return model.base_url .. "/embed",
        {
          model = model.name,
          texts = texts,
          embedding_types = { "float" },
          input_type = kind == "query" and "search_query" or "search_document",
        }
    end,
    vectors = function(reply) return reply.embeddings.float end,
  },
  ollama = {
    request = function(model, texts)
      local root = require("hippodb_agent.features.providers.dialects.ollama").root(model)
      return root .. "/api/embed", { model = model.name, input = texts }
    end,
    vectors = function(reply) return reply.embeddings end,
  },
}

---Raises unless the reply holds `count` vectors of numbers, all of one size.
local function read(get_vectors, count)
  local vectors = get_vectors()
  assert(#vectors == count and #vectors[1] > 0)
  for i = 1, count do
    assert(#vectors[i] == #vectors[1])
    for _, value in ipairs(vectors[i]) do
      assert(type(value) == "number")
    end
  end
  return vectors
end

local function checked(get_vectors, count)
  local sound, vectors = pcall(read, get_vectors, count)
  if sound then return vectors end
  return nil, { kind = "protocol", text = ("the answer does not hold %d vectors of one size"):format(count) }
end

local function attempt(model, settings, texts, kind)
  if model.dialect == "host" then
    local hosted = require("hippodb_agent.features.providers.hosted")
    local vectors, failure = hosted.embed(model, settings.embedding_timeout_s, texts, kind)
    if not vectors then return nil, failure end
    return checked(function() return vectors end, #texts)
  end
  local form = BY_DIALECT[model.dialect] or OPENAI
  local url, request = form.request(model, texts, kind)
  local response, err = http({
    url = catalog.with_query(model, url),
    json = request,
    headers = endpoint.headers(model),
    timeout_ms = endpoint.ms(settings.embedding_timeout_s),
    proxy = settings.http_proxy_url,
    ca_file = settings.tls_ca_file,
  })
  if not response then return nil, { kind = err and err.code, text = tostring(err) } end
  if not response.ok then
    return nil, { kind = "http", status = response.status, text = response.body, headers = response.headers }
  end
  return checked(function() return form.vectors(response:json()) end, #texts)
end

local function embed_batch(model, settings, texts, kind)
  for retries = 0, math.maxinteger do
    local problem = model.get_key and credentials.renew(model, settings)
    if problem then return nil, problem end
    local token, vectors, failure = model.key, attempt(model, settings, texts, kind)
    if vectors then return vectors end
    local err = failures.classify(failure --[[@as hippo.ModelFailure]], model)
    local expired = retries == 0 and err.status_code == 401 and model.get_key
    if expired then credentials.forget(model, token) end
    if not expired and not retry.wait(err, retries, settings) then return nil, err end
  end
end

---@param settings hippo.Settings
---@return hippo.ModelInfo? model, hippo.Error? err
function M.resolve(settings)
  local id = settings.embedding_model --[[@as string]]
  if WITHOUT[id:match("^[^/]*")] then
    return nil, errors.new("config", ("EMBEDDING_MODEL is %s, but that provider offers no embeddings here"):format(id))
  end
  return catalog.resolve(id, settings, "EMBEDDING_MODEL", settings.embedding_base_url)
end

---Nil when EMBEDDING_MODEL is unset. A bad setting is reported by the first call.
---@param settings hippo.Settings
---@return hippo.Embedder?
function M.new(settings)
  if not settings.embedding_model then return nil end
  local model, problem = M.resolve(settings)
  return function(texts, kind)
    if not model then return nil, problem end
    local all = {}
    for from = 1, #texts, BATCH do
      local batch = table.move(texts, from, math.min(from + BATCH - 1, #texts), 1, {})
      for i, text in ipairs(batch) do
        batch[i] = text == "" and " " or text
      end -- an empty text fails the whole batch
      local vectors, err = embed_batch(model, settings, batch, kind)
      if not vectors then return nil, err end
      table.move(vectors, 1, #vectors, from, all)
    end
    return all
  end
end

return M

---Gives an index's passages their embeddings, when EMBEDDING_MODEL is set. While the embedder fails or lags behind,
---searches go by words.
local task = require("hippodb_agent.core.task")
local text = require("hippodb_agent.core.text")
local time = require("hippodb_agent.core.time")

local M = {}

local BATCH, MAX_TEXT_BYTES = 64, 1200
local QUERY_TIMEOUT_MS, RETRY_MS = 3000, 30000

---@param runtime hippo.Runtime
---@param err any
local function fail(runtime, err)
  runtime:state(M).retry_at_ms = time.monotonic_ms() + RETRY_MS
  runtime:warn("documents are found by words alone, since embedding failed: %s", tostring(err))
end

---An embedder is a provider too, so it is given no more than the gateway would give a model.
---@param runtime hippo.Runtime
---@param value string
---@return string
local function for_embedder(runtime, value)
  local gateway = require("hippodb_agent.features.gateway.feature").of(runtime)
  if gateway then value = gateway.values:mask(require("hippodb_agent.core.vault").new(), value) end
  return text.cut(value, MAX_TEXT_BYTES)
end

---@param runtime hippo.Runtime
---@return boolean
function M.is_on(runtime)
  return runtime.model and runtime.model.embed and time.monotonic_ms() >= (runtime:state(M).retry_at_ms or 0) or false
end

---Embeds what has no vector yet.
---@param runtime hippo.Runtime
---@param store hippo.DocumentStore
---@param on_progress fun(embedded: integer)
---@return boolean is_done
function M.catch_up(runtime, store, on_progress)
  local after, count = 0, 0
  while M.is_on(runtime) do
    local pieces = assert(store:unembedded(runtime.settings.embedding_model or "", after, BATCH))
    if not pieces[1] then return true end
    local keys, texts = {}, {}
    for i, piece in ipairs(pieces) do
      keys[i], texts[i] = piece.key, for_embedder(runtime, piece.text)
    end
    local vectors, err = runtime.model.embed(texts, "document")
    if vectors then
      assert(store:embed(keys, vectors))
      after, count = pieces[#pieces].id, count + #pieces
      on_progress(count)
    else
      fail(runtime, err)
    end
  end
  return false
end

---@param runtime hippo.Runtime
---@param query string
---@return number[]?
function M.of_query(runtime, query)
  if not M.is_on(runtime) then return nil end
  local asking <close> =
    task.spawn(runtime.model.embed, { for_embedder(runtime, text.cut(query, 4 * MAX_TEXT_BYTES)) }, "query")
  local ok, vectors, err = asking:join(QUERY_TIMEOUT_MS)
  if ok and vectors then return vectors[1] end
  fail(runtime, err or vectors or "it took over 3 s")
end

return M

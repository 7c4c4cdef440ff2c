---Brings an embedder into the ranking. A write never waits for it: what was written is embedded before the next search,
---and a search whose embedder fails goes by words alone and says so.
local errors = require("hippodb_agent.lib.errors")
local tables = require("hippodb_agent.lib.tables")

---@class hippo.MemoryEmbeddings
---@field private embed hippo.Embedder
---@field private model? string
---@field private last? { text: string, vector: number[] } a turn asks the same of two fabrics
local Embeddings = {}
Embeddings.__index = Embeddings

local BATCH = 64
local BATCHES_BEFORE_A_SEARCH = 4
local QUERY_FIELD = { think = "about", query = "question", search = "query", recall = "query" }

---@param embed hippo.Embedder
---@param model? string
---@return hippo.MemoryEmbeddings
function Embeddings.new(embed, model) return setmetatable({ embed = embed, model = model }, Embeddings) end

---@param texts string[]
---@param kind "document"|"query"
---@return number[][]? vectors, hippo.Error? err
function Embeddings:vectors(texts, kind)
  local ran, vectors, err = pcall(self.embed, texts, kind)
  if not ran or not vectors then return nil, errors.from(ran and err or vectors, "embedder") end
  if type(vectors) == "table" and #vectors == #texts then return vectors end
  return nil, errors.new("embedder", ("the embedder did not give %d vectors"):format(#texts))
end

---Embeds what has no vector yet.
---@param memory hippo.Memory
---@param most_batches number
---@param on_progress? fun(embedded: integer)
---@return integer? embedded, hippo.Error? err
function Embeddings:catch_up(memory, most_batches, on_progress)
  local embedded, batches = 0, 0
  while batches < most_batches do
    local missing, err = memory:send("unembedded", { limit = BATCH })
    if not missing then return nil, err end
    local items, texts = missing.items, {}
    if not items[1] then break end
    for index, item in ipairs(items) do
      texts[index] = item.text
    end
    local vectors, stored
    vectors, err = self:vectors(texts, "document")
    if not vectors then return nil, err end
    for index, item in ipairs(items) do
      item.text, item.embedding = nil, vectors[index]
    end
    stored, err = memory:send("set_embeddings", { items = items, embeddingModel = self.model })
    if not stored then return nil, err end
    embedded, batches = embedded + stored.stored, batches + 1
    if on_progress then on_progress(embedded) end
    if #items < BATCH then break end
  end
  return embedded
end

---Drops the fabric's vectors and embeds everything again.
---@param memory hippo.Memory
---@param on_progress? fun(embedded: integer)
---@return table? reply, hippo.Error? err
function Embeddings:rebuild(memory, on_progress)
  local done, err = self:vectors({ "test" }, "query")
  if done then
    done, err = memory:send("set_embeddings", { reset = true })
  end
  if not done then return nil, err end
  local embedded, failure = self:catch_up(memory, math.huge, on_progress)
  return embedded and { embedded = embedded }, failure
end

---@private
---@param memory hippo.Memory
---@param text string
---@param for_turns boolean the store then chooses what of the text to embed
---@return number[]? vector, hippo.Error? err
function Embeddings:prepare(memory, text, for_turns)
  local embedded, err = self:catch_up(memory, BATCHES_BEFORE_A_SEARCH)
  if not embedded then return nil, err end
  text = (for_turns and memory:send("unembedded", { limit = 0, query = text }) or {}).query or text
  if self.last and self.last.text == text then return self.last.vector end
  local vectors, failure = self:vectors({ text }, "query")
  if not vectors then return nil, failure end
  self.last = { text = text, vector = vectors[1] }
  return vectors[1]
end

---@param memory hippo.Memory
---@param op string
---@param args table
---@return table? reply, hippo.Error? err
function Embeddings:call(memory, op, args)
  if op == "semantic_index" then return self:rebuild(memory) end
  local text = args[QUERY_FIELD[op]]
  if type(text) ~= "string" or not text:find("%S") or args.embedding then return memory:send(op, args) end
  local vector, problem = self:prepare(memory, text, op == "recall")
  if problem and problem.code == "embedding_mismatch" then return nil, problem end
  local reply, err = memory:send(op, tables.with({ embedding = vector, embeddingModel = self.model }, args))
  if reply and problem then reply.warning = "searched by words alone: " .. problem.message end
  return reply, err
end

---An embedder that is down is not a mismatch.
---@param memory hippo.Memory
---@return true? usable, hippo.Error? err
function Embeddings:check(memory)
  local state = memory:send("unembedded", { limit = 0 })
  local vectors = state and state.dimensions > 0 and self:vectors({ "test" }, "query")
  if not vectors then return true end
  local reply, err =
    memory:send("search", { query = "", topK = 0, embedding = vectors[1], embeddingModel = self.model })
  return reply and true, err
end

return Embeddings

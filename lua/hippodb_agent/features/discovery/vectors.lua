---Embeddings of the tools, made in the background and kept on disk. Until they are ready, or while the embedder
---fails, discovery goes by words alone.
local crypto = require("hippodb_agent.core.crypto")
local files = require("hippodb_agent.lib.files")
local fs = require("hippodb_agent.core.fs")
local retrieval = require("hippodb_agent.core.retrieval")
local slices = require("hippodb_agent.lib.slices")
local task = require("hippodb_agent.core.task")
local text = require("hippodb_agent.core.text")
local time = require("hippodb_agent.core.time")

-- What the nearest tool gains, where the best match by words has 1.
local WEIGHT = 1.5
local CANDIDATES, BATCH, MAX_TEXT_BYTES = 50, 64, 1000
local QUERY_TIMEOUT_MS, RETRY_MS = 2000, 30000
-- A record of the file: the hash of the model and the text, then the vector as floats.
local RECORD = "<c32 s4"

---@class hippo.ToolVectors
---@field private runtime hippo.Runtime
---@field private tools hippo.Tool[]
---@field private packed table<string, string> vectors by hash
---@field private index? hippo.retrieval.Vectors
---@field private job hippo.Task
---@field private retry_at_ms number
local Vectors = {}
Vectors.__index = Vectors

local function describe(tool)
  local name = tool.name:gsub("(%l)(%u)", "%1 %2"):gsub("[_.-]+", " ")
  local hints = table.concat(tool.keywords or {}, ", ") .. " " .. table.concat(tool.examples or {}, " ")
  return text.trim(text.cut(("%s: %s %s"):format(name, tool.description, hints), MAX_TEXT_BYTES))
end

local function floats(count) return "<" .. ("f"):rep(count) end

---A damaged file is only a cache miss.
local function read_cache(path, pace)
  local data, packed, at = path and files.read(path) or "", {}, 1
  while at <= #data do
    local ok, hash, bytes, after = pcall(string.unpack, RECORD, data, at)
    if not ok then break end
    packed[hash], at = bytes, after
    pace()
  end
  return packed
end

---@private
function Vectors:fail(err)
  self.retry_at_ms = time.monotonic_ms() + RETRY_MS
  self.runtime:warn("tools are found by words alone, since embedding failed: %s", tostring(err))
end

---@private
function Vectors:build()
  local runtime, settings = self.runtime, self.runtime.settings
  local is_kept = settings.memory and runtime.mode.has_disk
  local path = is_kept and files.join(settings.data_dir, "cache/" .. runtime.role.name .. ".tool-vectors") or nil
  local pace = slices.pacer()
  if next(self.packed) == nil then self.packed = read_cache(path, pace) end
  local hashes, missing, texts = {}, {}, {}
  for number, tool in ipairs(self.tools) do
    local described = describe(tool)
    hashes[number] = crypto.sha256(("%s\0%s"):format(settings.embedding_model, described))
    if not self.packed[hashes[number]] then
      missing[#missing + 1], texts[#texts + 1] = hashes[number], described
    end
    pace()
  end
  for first = 1, #missing, BATCH do
    local vectors, err = runtime.model.embed(table.move(texts, first, first + BATCH - 1, 1, {}), "document")
    if not vectors then return self:fail(err) end
    for offset, vector in ipairs(vectors) do
      self.packed[missing[first + offset - 1]] = string.pack(floats(#vector), table.unpack(vector))
    end
  end

  local index, records, packed = retrieval.vectors(), {}, {}
  for number, hash in ipairs(hashes) do
    local bytes = self.packed[hash]
    local vector = { string.unpack(floats(#bytes // 4), bytes) }
    vector[#vector] = nil
    index:add(vector)
    records[number], packed[hash] = string.pack(RECORD, hash, bytes), bytes
    pace()
  end
  self.index, self.packed, self.retry_at_ms = index, packed, 0
  if path and missing[1] then fs.write_private(path, table.concat(records)) end
end

---@param runtime hippo.Runtime
---@param tools hippo.Tool[]
---@param previous? hippo.ToolVectors those of the catalogue before it changed
---@return hippo.ToolVectors
function Vectors.new(runtime, tools, previous)
  if previous then previous.job:cancel() end
  local self = { runtime = runtime, tools = tools, packed = previous and previous.packed or {}, retry_at_ms = 0 }
  self.job = runtime:background({ finish = true }, Vectors.build, self)
  return setmetatable(self, Vectors)
end

---Scores the tools nearest to a request, by their place in the list.
---@param request string
---@param mask? string
---@param is_patient? boolean wait as long as the embedder takes, which a turn does not
---@return table<integer, number>?
function Vectors:likeness(request, mask, is_patient)
  local timeout_ms = not is_patient and QUERY_TIMEOUT_MS or nil
  if time.monotonic_ms() < self.retry_at_ms then return nil end
  if not self.index and self.job:done() then self.job = self.runtime:background({ finish = true }, self.build, self) end
  -- A process that answers one message and exits should have its vectors too, if they come quickly.
  if not self.index then self.job:join(timeout_ms) end
  if not self.index then
    self.retry_at_ms = math.max(self.retry_at_ms, time.monotonic_ms() + RETRY_MS)
    return nil
  end
  local search <close> = task.spawn(function()
    local vectors = assert(self.runtime.model.embed({ text.cut(request, MAX_TEXT_BYTES) }, "query"))
    return self.index:search(vectors[1], CANDIDATES, mask)
  end)
  local ok, numbers, cosines = search:join(timeout_ms)
  if not ok then return self:fail(numbers or "it took over 2 s") end

  -- Models differ in the range of their cosines, so only the spread among the candidates counts.
  local likeness, least = {}, cosines[#cosines]
  for place, number in ipairs(numbers) do
    likeness[number] = WEIGHT * (cosines[place] - least) / math.max(cosines[1] - least, 1e-6)
  end
  return likeness
end

return Vectors

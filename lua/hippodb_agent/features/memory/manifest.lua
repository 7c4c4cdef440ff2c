---`{manifest}`: a table of contents of memory, so that the model knows what is worth asking for. It holds no values.
local findings = require("hippodb_agent.features.memory.findings")
local json = require("hippodb_agent.core.json")
local memory_feature = require("hippodb_agent.features.memory.feature")
local seed_feature = require("hippodb_agent.features.memory.seed.feature")
local text = require("hippodb_agent.core.text")

local M = {}

local MAX_NAMES = 20
local MAX_CLUSTERS = 10
local MAX_NAME_BYTES = 48

---Names are quoted, since users chose them and this is the system prompt.
---@param turn hippo.Turn
---@param names string[]
---@param total integer
---@return string
local function listing(turn, names, total)
  local quoted = {}
  for index, name in ipairs(names) do
    quoted[index] = json.encode(text.cut(turn:mask(name), MAX_NAME_BYTES))
  end
  return table.concat(quoted, ", ") .. (total > #names and (" and %d more"):format(total - #names) or "")
end

---The newest concepts first.
---@param client hippo.Memory
---@return { names: string[], total: integer }?, hippo.Error?
local function concept_names(client)
  local request = { limit = MAX_NAMES, excludeTypes = findings.UNRECALLED }
  local page, err = client:call("list_concepts", request)
  if page and (page.total or 0) > MAX_NAMES then
    request.offset = page.total - MAX_NAMES
    page, err = client:call("list_concepts", request)
  end
  if not page then return nil, err end
  local concepts, names = findings.table_of(page.concepts), {}
  for index = #concepts, 1, -1 do
    local concept = concepts[index]
    local is_hidden = findings.is_hidden(concept) or findings.type_of(concept) == "RULE" or concept.label:find("^_")
    if not is_hidden then names[#names + 1] = concept.label end
  end
  return { names = names, total = (page.total or #concepts) - (#concepts - #names) }
end

---The largest first.
---@param client hippo.Memory
---@return { names: string[], total: integer }?, hippo.Error?
local function cluster_ids(client)
  local graph, err = client:call("clusters")
  if not graph then return nil, err end
  local clusters, ids = {}, {}
  for _, element in ipairs(findings.table_of(graph.stats).fallback and {} or findings.table_of(graph.elements)) do
    if findings.table_of(element.data).isCluster then clusters[#clusters + 1] = element.data end
  end
  table.sort(
    clusters,
    function(a, b) return a.memberCount > b.memberCount or a.memberCount == b.memberCount and a.label < b.label end
  )
  for index = 1, math.min(#clusters, MAX_CLUSTERS) do
    ids[index] = clusters[index].label
  end
  return { names = ids, total = #clusters }
end

---Sets `reads.manifest` to the lines on the fabric that the turn writes to.
---@param turn hippo.Turn
---@param client hippo.Memory
---@param reads hippo.TurnReads
---@return true?, hippo.Error?
function M.read(turn, client, reads)
  local concepts, err = concept_names(client)
  if not concepts then return nil, err end
  local names = concepts.names
  local whose = memory_feature.of(turn.runtime).is_private and "Stored for this user" or "Stored for all users"
  reads.manifest = { ("%s: %s."):format(whose, names[1] and listing(turn, names, concepts.total) or "no concepts yet") }
  if not names[1] then return true end
  local clusters, failure = cluster_ids(client)
  if not clusters then return nil, failure end
  reads.manifest[2] = clusters.names[1] and ("Clusters: %s."):format(listing(turn, clusters.names, clusters.total))
  return true
end

---@param turn hippo.Turn
---@param reads hippo.TurnReads
---@return string
function M.write(turn, reads)
  local runtime = turn.runtime
  local lines = reads.manifest or { "Memory could not be reached when this conversation began." }
  local seed = memory_feature.of(runtime).is_private and seed_feature.of(runtime)
  local seeded = seed and seed.concepts or {}
  if seeded[1] then
    local names = {}
    for index = 1, math.min(#seeded, MAX_NAMES) do
      names[index] = seeded[index].label
    end
    lines[#lines + 1] = ("Shared knowledge: %s."):format(listing(turn, names, #seeded))
  end
  return "## Memory Context\n" .. table.concat(lines, "\n")
end

return M

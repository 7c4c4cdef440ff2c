---hippo.memory: opens the embedded store, or a HippoDb server.
local Client = require("hippodb_agent.features.memory.client")
local check = require("hippodb_agent.lib.check")
local core = require("hippodb_agent.core.memory")
local crypto = require("hippodb_agent.core.crypto")
local json = require("hippodb_agent.core.json")

local M = {}

---@class hippo.MemoryOptions: hippo.MemoryViewOptions
---@field data? string a folder like DATA_DIR, for the embedded store; with neither this nor `url`, no disk is used
---@field url? string a HippoDb server
---@field api_key? string
---@field timeout_ms? integer
---@field connect_timeout_ms? integer
---@field ca_file? string
---@field proxy? string
---@field key? string clients in process memory with the same key see the same fabrics
---@field fabric? string "default"
---@field embed? hippo.Embedder
---@field embedding_model? string its name, so that vectors of two models are never mixed
---@field language? string such as "german": a fabric takes it on with this client's first write
---@field lazy? boolean do not check the embedder against the fabric on opening, which waits

local OPTIONS = {
  data = "string?",
  url = "string?",
  api_key = "string?",
  timeout_ms = "integer?",
  connect_timeout_ms = "integer?",
  ca_file = "string?",
  proxy = "string?",
  key = "string?",
  fabric = "string?",
  create = "boolean?",
  observe = "function?",
  embed = "function?",
  embedding_model = "string?",
  language = "string?",
  lazy = "boolean?",
}

---@param options? hippo.MemoryOptions
---@return hippo.Memory? memory, hippo.Error? err
function M.open(options)
  options = options or {}
  check.fields("hippo.memory", options, OPTIONS)
  if options.data and options.url then error("hippo.memory: give either data or url", 2) end
  if options.data == "" then error("hippo.memory: data: expected a folder", 2) end
  local place = {
    dir = options.data and options.data .. "/memory",
    url = options.url,
    api_key = options.api_key,
    timeout_ms = options.timeout_ms,
    connect_timeout_ms = options.connect_timeout_ms,
    ca_file = options.ca_file,
    proxy = options.proxy,
    key = options.key,
  }
  if place.dir or place.url or place.key then place.key = "memory:" .. json.encode(place) end
  local handle, err = core.open(place)
  if not handle then return nil, err end

  local memory = Client.new(handle, options)
  if options.lazy then return memory end
  local usable, mismatch = memory:check_embeddings()
  if usable then return memory end
  memory:close()
  return nil, mismatch
end

---The name of a user's own fabric. It does not show who the user is.
---@param agent_fabric string
---@param user? string nil for the local user
---@return string
function M.user_fabric(agent_fabric, user)
  local digest = crypto.sha256(user and "user:" .. user or "local")
  return ("%s_u_%s"):format(agent_fabric, crypto.hex(digest:sub(1, 16)))
end

return M

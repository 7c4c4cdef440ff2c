---An agent's fabrics: the shared one and one for each user.
local cache = require("hippodb_agent.lib.cache")
local defer = require("hippodb_agent.lib.defer")
local errors = require("hippodb_agent.lib.errors")
local lazy = require("hippodb_agent.lib.lazy")
local origins = require("hippodb_agent.features.memory.origins")
local seed_feature = require("hippodb_agent.features.memory.seed.feature")
local stores = require("hippodb_agent.features.memory")
local tables = require("hippodb_agent.lib.tables")
local task = require("hippodb_agent.core.task")
local time = require("hippodb_agent.core.time")

local seeding = lazy("hippodb_agent.features.memory.seed.apply", "transient")

local M = {}

---After a server fails to answer, turns go on without it for this long, so that they do not each wait for the timeout.
local PAUSE_MS = 5000
local CLOSE_TIMEOUT_MS = 5000
local MAX_VIEWS, MAX_CAUGHT_UP = 128, 4096
---How many of a user's latest conversations may have lost an exchange.
local CATCH_UP_CONVERSATIONS = 32
local OUTAGES = { unreachable = true, timeout = true }
---After these errors, writing the seed is not tried again, since it would fail in the same way.
local REFUSALS = { invalid = true, forbidden = true, unsupported = true }

---@class hippo.AgentMemory
---@field shared hippo.Memory the agent's fabric
---@field is_private boolean each user has a fabric of their own
---@field meaning? hippo.Meaning with EMBEDDING_MODEL
---@field format hippo.MemoryFormatter
---@field writing table<string, table<hippo.Task, true>> conversation-log writes under way, by user
---@field private runtime hippo.Runtime
---@field private store hippo.Memory
---@field log hippo.MemoryLog
---@field private views hippo.Cache of recent users' fabrics, since naming one takes a digest
---@field private caught_up hippo.Cache by user: the job that brings their log up to date with the journal
---@field private paused_until number
---@field private provisioned? boolean
---@field private provisioning? hippo.Task
local Fabrics = {}
Fabrics.__index = Fabrics

---@param runtime hippo.Runtime
---@return hippo.MemoryOptions
local function place_of(runtime)
  local settings, has_disk = runtime.settings, runtime.mode.has_disk
  if settings.hippodb_url then
    return {
      url = settings.hippodb_url,
      api_key = settings.hippodb_api_key,
      timeout_ms = settings.hippodb_timeout_ms,
      ca_file = settings.tls_ca_file,
      proxy = settings.http_proxy_url,
    }
  end
  return {
    data = has_disk and settings.data_dir or nil,
    key = not has_disk and "agent:" .. runtime.host:id() or nil,
    embed = runtime.model.embed and require("hippodb_agent.features.memory.meaning").masked_embedder(runtime),
    embedding_model = settings.embedding_model,
  }
end

---Neither waits nor touches the disk.
---@param runtime hippo.Runtime
---@return hippo.AgentMemory
function M.open(runtime)
  local place = place_of(runtime)
  local log = runtime:own(require("hippodb_agent.features.memory.log").open(runtime.settings))
  -- A server's shared fabric is made once, at the start. If it goes missing later, its rules have gone with it.
  place.fabric, place.create, place.lazy = runtime.role.fabric, not place.url, true
  place.language = runtime.settings.memory_language
  local store = assert(stores.open(place))
  if place.data then
    -- Closing waits for the files to be closed, since the host may copy or delete DATA_DIR next. That wait comes last,
    -- so that the journal closes meanwhile.
    local closing = store.handle:closing()
    runtime:own({ close = function() closing:wait(CLOSE_TIMEOUT_MS) end }, true)
  end
  return setmetatable({
    runtime = runtime,
    store = store,
    shared = store:fabric(store.name, { observe = log:observer() }),
    log = log,
    meaning = store.embeddings and require("hippodb_agent.features.memory.meaning").new(runtime, store.embeddings)
      or nil,
    is_private = runtime.settings.memory_scope == "user",
    writing = {},
    views = cache.new(MAX_VIEWS),
    caught_up = cache.new(MAX_CAUGHT_UP),
    paused_until = 0,
  }, Fabrics)
end

function Fabrics:close() self.store:close() end

---@private
---@param user? string
---@return hippo.Memory
function Fabrics:view(user)
  if not self.is_private then return self.store end
  local view = self.views:get(user or "")
  if not view then
    view = self.store:fabric(stores.user_fabric(self.store.name, user), { create = true })
    self.views:set(user or "", view)
  end
  return view
end

---How the fabric that a user's turns write to names one of their conversations.
---@param user? string
---@param conversation string
---@return string
function Fabrics:session(user, conversation)
  return self.is_private and conversation or stores.user_fabric("from", user) .. ":" .. conversation
end

---A copy of a client, which its holder may close. A turn's writes through it carry the turn's origin.
---@private
---@param client hippo.Memory
---@param turn? hippo.Turn
---@return hippo.Memory
function Fabrics:lend(client, turn)
  local copy = client:fabric(client.name, { observe = self.log:observer(turn) })
  -- In a shared fabric all users can read a fact's sources, so there they do not name the conversation.
  local conversation = turn and self.is_private and turn.conversation_id or ""
  copy.wrapper = turn and origins.wrapper(turn, self:session(turn.user, conversation)) or false
  return copy
end

---The fabric that a user's turns write to.
---@param user? string nil for the local user
---@param turn? hippo.Turn that makes the calls
---@return hippo.Memory
function Fabrics:of(user, turn) return self:lend(self:view(user), turn) end

---The fabrics that a turn reads, its user's first.
---@param turn hippo.Turn
---@param unlogged? boolean the caller logs its calls itself
---@return hippo.Memory[]
function Fabrics:read_by(turn, unlogged)
  local clients = { self:view(turn.user), self.is_private and self.store or nil }
  if unlogged then return clients end
  for index, client in ipairs(clients) do
    clients[index] = self:lend(client, turn)
  end
  return clients
end

---Looks before it creates, since a key may be allowed only to read.
---@private
---@return true?, hippo.Error?
function Fabrics:create_and_seed()
  local runtime, shared = self.runtime, self.shared
  if self.store:can_be_down() then
    local exists, err = shared:stats()
    if err and err.code == "fabric_not_found" then
      exists, err = shared:create_fabric()
    end
    if not exists then return nil, err end
  end
  local seed = seed_feature.of(runtime)
  if seed then
    local function warn(message) runtime:warn("%s", message) end
    local _, err = seeding.run(shared, runtime.role.name, seed, warn)
    if err and not REFUSALS[err.code] then return nil, err end
    if err then runtime:warn("%s was not written to memory: %s", seed.path or "the seed", err.message) end
  end
  -- A seed that has not changed is not written, so its fabric would keep the old language.
  if shared.language then shared:call("batch", { calls = {} }) end
  self.provisioned = true
  return true
end

---Makes the shared fabric and brings its seed up to date, unless that is done. A failure is tried again next time.
---@return true?, hippo.Error?
function Fabrics:provision()
  if self.provisioned or not self.runtime.mode.runs_turns then return true end
  if not self.provisioning or self.provisioning:done() then
    self.provisioning = task.detach(self.create_and_seed, self)
  end
  return self.provisioning:wait()
end

---Runs `fn(...)` in the background, as a write that `settle` waits for.
---@param user? string
---@param fn function
---@return hippo.Task
function Fabrics:write_later(user, fn, ...)
  local key = user or ""
  local job ---@type hippo.Task
  local jobs = self.writing[key] or {}
  job = self.runtime:background({ finish = true }, function(...)
    local _ <close> = defer(function()
      jobs[job] = nil
      if not next(jobs) then self.writing[key] = nil end
    end)
    fn(...)
  end, ...)
  self.writing[key], jobs[job] = jobs, true
  return job
end

---@param user? string
function Fabrics:fell_behind(user) self.caught_up:take(user or "") end

---Waits until the exchanges that a crash or an outage kept out of a user's log are in it.
---This is done once for each user in a process.
---@param user? string
---@param for_turn? boolean the user is about to have a turn
function Fabrics:catch_up(user, for_turn)
  local runtime, job = self.runtime, self.caught_up:get(user or "")
  local can_lose = runtime.mode.has_disk or self.store:can_be_down()
  if not job and can_lose and runtime.mode.runs_turns and runtime.settings.memory_log_conversations then
    job = self:write_later(user, function()
      local listed, err = runtime.journal:list(user, { limit = CATCH_UP_CONVERSATIONS })
      if listed and listed[1] then
        err = require("hippodb_agent.features.memory.catch_up").run(runtime, user, listed)
      elseif listed and for_turn then
        -- A fabric refuses late exchanges that are older than its first write. So write to it now, before any exchange.
        self:write_later(user, function() self:of(user):send("batch", { calls = {} }) end)
      elseif listed then
        self:fell_behind(user)
      end
      if not err then return end
      self:fell_behind(user)
      runtime.log:warn("memory may lack some exchanges: %s", err.message)
    end)
    self.caught_up:set(user or "", job)
  end
  if job and not job:done() then job:join() end
end

---Waits until the exchanges that a user has finished so far are logged, or have failed to be.
---@param user? string
function Fabrics:settle(user)
  for job in pairs(tables.with(self.writing[user or ""] or {})) do
    job:join()
  end
end

---@private
---@param fn function
---@return any result, hippo.Error? err
function Fabrics:within_deadline(fn)
  local limit_ms = self.runtime.settings.memory_recall_timeout_ms
  local job <close> = task.spawn(fn)
  local ran, result, err = job:join(limit_ms)
  if ran == false then error(result, 0) end
  if ran then return result, err end
  return nil, errors.new("timeout", ("no answer within MEMORY_RECALL_TIMEOUT_MS (%d ms)"):format(limit_ms))
end

---Runs work that a turn can do without: `fn` gives a result or `nil, err`. A failure is only noted, except
---for a lost fabric, which raises. Only a server is held to a deadline.
---@generic T
---@param fn fun(): T?, hippo.Error?
---@param user? string whose last exchanges `fn` should see
---@return T? result, string? code of the failure
function Fabrics:try(fn, user)
  if time.monotonic_ms() < self.paused_until then return nil, "paused" end
  local function attempt()
    local ready, err = self:provision()
    if not ready then return nil, err end
    if self.store:can_be_down() then self:settle(user) end
    return fn()
  end
  local result, err = (self.store:can_be_down() and self.within_deadline or attempt)(self, attempt)
  if not err then return result end
  if err.code == "fabric_not_found" then error(err) end
  if OUTAGES[err.code] then self.paused_until = time.monotonic_ms() + PAUSE_MS end
  self.runtime:warn("memory failed, so turns may go without it: %s", err.message)
  return nil, err.code
end

---Raises only for an embedder that does not fit the stored vectors, which waiting would not mend.
function Fabrics:start()
  if not self.runtime.mode.runs_turns then return end
  for _, client in ipairs(self.meaning and { self.shared, self:of(nil) } or {}) do
    local _, err = self:within_deadline(function() return client:check_embeddings() end)
    if err and err.code == "embedding_mismatch" then error(err) end
  end
  self:try(function() return true end)
end

---@param report hippo.Report
function Fabrics:check(report)
  local place = self.store:can_be_down() and "on the server at HIPPODB_URL" or "embedded"
  table.insert(
    report.notes,
    ("memory: %s, %s"):format(place, self.is_private and "a fabric for each user" or "one fabric for all")
  )
  local _, err = self:within_deadline(function() return self.shared:stats() end)
  if err and err.code ~= "fabric_not_found" then table.insert(report.warnings, "memory: " .. err.message) end
end

return M

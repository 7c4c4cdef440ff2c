---Where an agent's queue, results and journal lie in JetStream. Users and conversations appear in subjects as hashes.
local address = require("hippodb_agent.features.network.address")
local crypto = require("hippodb_agent.core.crypto")
local errors = require("hippodb_agent.lib.errors")
local task = require("hippodb_agent.core.task")

local M = {}

M.RESULT_LIFE_S = 3600

local MAX_QUEUED = 1000000
local NANOSECONDS = 1000000000

---@class hippo.WorkerConfig
---@field address hippo.NatsAddress
---@field queue string
---@field replicas? integer

---Raises an error that names the setting.
---@param settings hippo.Settings
---@param agent_name string
---@return hippo.WorkerConfig
function M.config(settings, agent_name)
  local queue = settings.worker_queue or agent_name:gsub("%.", "_")
  if not queue:find("^[%w_-]+$") or #queue > 64 then
    errors.raise("config", "WORKER_QUEUE must be up to 64 letters, digits, _ and -, not %q", queue)
  end
  local servers = assert(address.from_settings(settings, "worker_nats"))
  return { address = servers, queue = queue, replicas = settings.worker_replicas }
end

---A sub-agent inherits WORKER_QUEUE, but in its caller's streams it would take on the caller's timers and erasures.
---@param settings hippo.Settings
---@param agent_name string
---@return hippo.WorkerConfig
function M.subagent_config(settings, agent_name)
  local config = M.config(settings, agent_name)
  if settings.worker_queue then config.queue = config.queue .. "-" .. agent_name:gsub("%.", "_") end
  return config
end

---Reads an agent's name and settings without opening it. Raises.
---@param source string|hippo.Role
---@param options hippo.OpenOptions|table
---@return hippo.WorkerConfig, hippo.Settings, hippo.Role
function M.read(source, options)
  local is_path, sources = type(source) == "string", require("hippodb_agent.agent.settings")
  local loaded = require("hippodb_agent.agent.loader").load({ [is_path and "path" or "role"] = source })
  local settings = sources.load({
    dir = loaded.dir,
    options = sources.gather(options, {}).settings,
    role = loaded.role.settings,
    use_environment = options.use_environment ~= false,
    dotenv = is_path and options.dotenv,
    variables = options.variables,
  })
  return M.config(settings, loaded.role.name), settings, loaded.role
end

---@param queue string
---@param kind "queue"|"results"|"journal"
---@return string
function M.stream(queue, kind) return ("hippo_%s_%s"):format(queue, kind) end

---@param queue string
---@param ... string
---@return string
function M.subject(queue, ...) return table.concat({ "hippo", queue, ... }, ".") end

---@param name? string of a user or a conversation
---@return string
function M.token(name) return name and crypto.hex(crypto.sha256(name):sub(1, 16)) or "local" end

---The two tokens that name a conversation.
---@param user? string
---@param conversation string
---@return string
function M.lane(user, conversation) return M.token(user) .. "." .. M.token(conversation) end

---Connects, and makes the streams that are missing.
---@param js hippo.JetStream
---@param config hippo.WorkerConfig
---@return true?, hippo.Error?
function M.prepare(js, config)
  local ready, err = js.client:connected()
  if not ready then return nil, err end
  err = select(2, js:request("$JS.API.INFO", "", nil, 0))
  if err and err.cause == "no_responders" then
    return nil, errors.new("config", config.address.shown .. " has no JetStream: start nats-server with -js")
  end
  local ensuring = {}
  for i, stream in ipairs({
    { "queue", { max_msgs = MAX_QUEUED, discard = "new" } },
    { "results", { max_age = M.RESULT_LIFE_S * NANOSECONDS } },
    { "journal", {} },
  }) do
    local kind, wanted = stream[1], stream[2]
    wanted.name, wanted.subjects = M.stream(config.queue, kind), { M.subject(config.queue, kind, ">") }
    wanted.storage = "file"
    ensuring[i] = task.spawn(js.ensure_stream, js, wanted, config.replicas)
  end
  for _, job in ipairs(ensuring) do
    ready, err = job:wait()
    if not ready then return nil, err end
  end
  return true
end

return M

---The feature that puts the journal in JetStream: a worker's, and that of any other process that opens the agent with
---WORKER_NATS_URL, so that an erasure or a decision made there reaches the workers' conversations.
local Client = require("hippodb_agent.features.network.client")
local crypto = require("hippodb_agent.core.crypto")
local files = require("hippodb_agent.lib.files")
local jetstream = require("hippodb_agent.features.network.cluster.jetstream")
local layout = require("hippodb_agent.features.network.cluster.layout")

local M = {}

---The first worker offers the key that it has used so far, if any, so that the digests already given stay right.
---@param settings hippo.Settings
---@param shared hippo.Shared
local function share_hash_key(settings, shared)
  if settings.gateway_hash_key then return end
  local own = files.read(files.join(settings.data_dir, "gateway.key")) or crypto.hex(crypto.random(32))
  settings.gateway_hash_key = shared:agree("hash_key", own)
end

---@param runtime hippo.Runtime
---@return hippo.Shared
function M.setup(runtime)
  local config_of = runtime.options.subagent_depth and layout.subagent_config or layout.config
  local config = config_of(runtime.settings, runtime.role.name)
  local shared ---@type hippo.Shared
  local client = Client.open({
    address = config.address,
    name = "hippo-journal",
    warn = function(text) runtime.log:warn("journal: %s", text) end,
    on_status = function(err)
      if not err then shared:notify() end
    end,
  })
  local js = jetstream.new(client)
  shared = require("hippodb_agent.features.network.cluster.shared").new(js, config.queue)
  local journal = require("hippodb_agent.features.network.cluster.journal").new(js, config.queue)
  runtime.journal = runtime:own(journal)
  runtime:on("start", function()
    assert(layout.prepare(js, config))
    share_hash_key(runtime.settings, shared)
  end)
  require("hippodb_agent.features.network.cluster.erasing").setup(runtime, js, config.queue, shared)
  local queue = require("hippodb_agent.features.network.cluster.queue").new(js, config.queue)
  require("hippodb_agent.features.network.cluster.timing").setup(runtime, queue, shared)
  runtime:method("worker_serve", function(args) journal:serve(args.user, args.conversation, args.place) end)
  -- Close the client first, so that the turns that other workers will carry on are not recorded as cancelled.
  runtime:method("worker_leave", function() journal:close() end)
  runtime:method("worker_approval", function(job)
    local conversation = require("hippodb_agent.agent.turn.conversation").new(job.user, job.conversation, journal)
    assert(conversation:load(1))
    local approval, last = conversation:get("approval:" .. job.args.id), conversation.turns[1]
    return {
      undecided = approval and not approval.decision,
      request_id = last and last.options and last.options.request_id,
    }
  end)
  return shared
end

return M

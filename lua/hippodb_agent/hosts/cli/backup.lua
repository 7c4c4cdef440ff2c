---hippo backup AGENT FOLDER
local agents = require("hippodb_agent.features.delegation.agents")
local backup = require("hippodb_agent.hosts.backup")
local defer = require("hippodb_agent.lib.defer")
local display = require("hippodb_agent.hosts.cli.display")
local files = require("hippodb_agent.lib.files")
local fs = require("hippodb_agent.core.fs")

local M = {}

---@class hippo.BackedUpAgent
---@field below string its place in the backup
---@field settings hippo.Settings
---@field data_dir? string nil if it is its caller's
---@field queue? hippo.WorkerConfig

---@param parser any
function M.configure(parser)
  parser:argument("agent", "The agent's folder or file.")
  parser:argument("folder", "A new or empty folder. To restore it, name it in DATA_DIR.")
  parser:option("--data", "The data folder to copy, in place of DATA_DIR."):argname("DIR")
  parser:flag("--restore", "With workers: put the conversations in the backup FOLDER back into JetStream.")
end

---Lists an agent and all its sub-agents, with their settings as they have them when they run. Raises.
---@param found hippo.BackedUpAgent[]
---@param path string
---@param place { below: string, depth: integer, dotenv: string?, options: table?, caller: hippo.Settings? }
---@return hippo.BackedUpAgent[] found
local function list_agents(found, path, place)
  local loaded = require("hippodb_agent.agent.loader").load({ path = path })
  local settings = require("hippodb_agent.agent.settings").load({
    dir = loaded.dir,
    role = loaded.role.settings,
    use_environment = true,
    dotenv = place.dotenv,
    options = place.options,
  })
  local agent = { below = place.below, settings = settings }
  agent.data_dir = settings.data_dir ~= (place.caller or {}).data_dir and settings.data_dir or nil
  if settings.worker_nats_url then
    local layout = require("hippodb_agent.features.network.cluster.layout")
    agent.queue = (place.caller and layout.subagent_config or layout.config)(settings, loaded.role.name)
  end
  found[#found + 1] = agent
  local is_listed = {}
  for _, tool in ipairs(place.depth < agents.MAX_DEPTH and loaded.tools or {}) do
    local below = tool.subagent and agents.folder_in_backup(tool)
    if below and not is_listed[below] then
      is_listed[below] = true
      local inner, restored = files.join(loaded.dir, tool.subagent.path), files.join(settings.data_dir, below)
      list_agents(found, inner, {
        below = place.below .. below .. "/",
        depth = place.depth + 1,
        dotenv = agents.dotenv_of(inner, place.dotenv or files.join(loaded.dir, ".env")),
        options = fs.stat(restored) and { data_dir = restored } or place.options,
        caller = settings,
      })
    end
  end
  return found
end

---@alias hippo.OpenStream fun(queue: hippo.WorkerConfig): hippo.StreamExport

---@param all hippo.BackedUpAgent[]
---@param args table
---@param open hippo.OpenStream
---@return integer? exit_code, string? err
local function copy(all, args, open)
  local settings, parts = all[1].settings, {}
  all[1].data_dir = args.data or all[1].data_dir
  for i, agent in ipairs(all) do
    local stream = agent.queue and open(agent.queue)
    local has_folder = agent.data_dir and (fs.stat(agent.data_dir) or {}).type == "directory"
    parts[i] = { below = agent.below, from = has_folder and agent.data_dir or nil }
    parts[i].stream = stream and stream:exists() and stream or nil
  end
  if all[1].queue and not parts[1].stream then
    return nil, ("JetStream has no journal for the queue %s"):format(all[1].queue.queue)
  elseif not parts[1].from and (args.data or not parts[1].stream) then
    if all[1].data_dir == ":memory:" then return nil, "DATA_DIR is :memory:, so this agent stores nothing" end
    return nil, "there is no data folder at " .. all[1].data_dir
  end
  local report = backup.run(parts, args.folder)
  for _, name in ipairs(report.empty) do
    display.note("warning: %s is empty, so what it held is not in this backup", name)
  end
  if settings.hippodb_url and settings.memory and not args.data then
    display.note("%s", "warning: memory is on the server at HIPPODB_URL, and is not in this backup")
  end
  print(("Copied %d files, %.1f MB, to %s"):format(report.files, report.bytes / 1e6, args.folder))
  return 0
end

---Nothing is written until every stream has proved to be empty, and every file to be readable.
---@param all hippo.BackedUpAgent[]
---@param args table
---@param open hippo.OpenStream
---@return integer? exit_code, string? err
local function restore(all, args, open)
  if not all[1].queue then return nil, "--restore needs WORKER_NATS_URL; without workers, name the copy in DATA_DIR" end
  local steps, is_taken, count = {}, {}, 0
  for _, agent in ipairs(all) do
    local folder = files.join(args.folder, agent.below .. backup.STREAM)
    if agent.queue and fs.stat(folder) and not is_taken[agent.queue.queue] then
      is_taken[agent.queue.queue], steps[#steps + 1] = true, open(agent.queue):prepare_restore(folder)
    end
  end
  if not steps[1] then return nil, args.folder .. " holds no conversations from JetStream" end
  for _, step in ipairs(steps) do
    count = count + step()
  end
  print(("Put %d conversations back into JetStream"):format(count))
  return 0
end

---@param args table
---@return integer? exit_code, string? err
function M.run(args)
  local streams = {}
  local _ <close> = defer(function()
    for _, stream in ipairs(streams) do
      stream:close()
    end
  end)
  local function warn(text) display.note("warning: %s", text) end
  local function open(queue)
    table.insert(streams, require("hippodb_agent.features.network.cluster.export").open(queue, warn))
    return streams[#streams]
  end
  return (args.restore and restore or copy)(list_agents({}, args.agent, { below = "", depth = 0 }), args, open)
end

return M

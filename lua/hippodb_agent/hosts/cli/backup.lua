---hippo backup AGENT FOLDER
local display = require("hippodb_agent.hosts.cli.display")

local M = {}

local IN_JETSTREAM = "with WORKER_NATS_URL set, this agent's conversations are in JetStream: back up its streams with "
  .. "`nats stream backup`, and give --data the folder of its memory server"

---@param parser any
function M.configure(parser)
  parser:argument("agent", "The agent's folder or file.")
  parser:argument("folder", "A new or empty folder. To restore it, name it in DATA_DIR.")
  parser:option("--data", "The data folder to copy, in place of DATA_DIR."):argname("DIR")
end

---@param args table
---@return integer? exit_code, string? err
function M.run(args)
  local settings = args.data and { data_dir = args.data }
    or require("hippodb_agent.hosts.serve.settings")({ args.agent })
  if settings.worker_nats_url then return nil, IN_JETSTREAM end
  if settings.data_dir == ":memory:" then return nil, "DATA_DIR is :memory:, so this agent stores nothing" end
  local report = require("hippodb_agent.hosts.backup").run(settings.data_dir, args.folder)
  for _, name in ipairs(report.empty) do
    display.note("warning: %s is empty, so what it held is not in this backup", name)
  end
  if settings.hippodb_url and settings.memory then
    display.note("%s", "warning: memory is on the server at HIPPODB_URL, and is not in this backup")
  end
  print(("Copied %d files, %.1f MB, to %s"):format(report.files, report.bytes / 1e6, args.folder))
  return 0
end

return M

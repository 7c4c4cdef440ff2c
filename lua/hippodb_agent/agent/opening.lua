---Opens an agent: reads its files and settings, and sets up its runtime with the core and the features.
local catalogue = require("hippodb_agent.agent.catalogue")
local check = require("hippodb_agent.lib.check")
local errors = require("hippodb_agent.lib.errors")
local files = require("hippodb_agent.lib.files")
local lazy = require("hippodb_agent.lib.lazy")
local runtimes = require("hippodb_agent.agent.runtime")

local features = lazy("hippodb_agent.agent.features", "transient")
local loader = lazy("hippodb_agent.agent.loader", "transient")

local M = {}

local NONE = {}

---@param runtime hippo.Runtime
local function open_files(runtime)
  local settings, name = runtime.settings, runtime.role.name
  runtime.log = runtime:own(require("hippodb_agent.lib.log").open(settings, name))
  local pieces = {}
  runtime.host:on_warning(function(piece, more)
    pieces[#pieces + 1] = piece
    if more then return end
    local message = table.concat(pieces)
    pieces = {}
    runtime.log:warn(message)
  end)
  local path = settings.journal and files.join(settings.data_dir, "journal/" .. name .. ".db") or nil
  runtime.journal = runtime:own(require("hippodb_agent.core.journal").open(path, tostring(runtime.host:id())))
end

---@param runtime hippo.Runtime
---@param loaded hippo.Loaded
local function add_own_tools(runtime, loaded)
  for _, tool in ipairs(loaded.tools) do
    local origin = loaded.origins[tool]
    if tool.backend and not (runtime.role.backends or NONE)[tool.backend] then
      local hint = check.suggest(tool.backend, runtime.role.backends or NONE)
      errors.raise("invalid", "%s: tool %q: there is no backend %q%s", origin, tool.name, tool.backend, hint)
    end
    local unenforced = require("hippodb_agent.lib.schema").unenforced(tool.parameters)
    if #unenforced > 0 then
      runtime:warn("%s: tool %q: not enforced in its parameters: %s", origin, tool.name, table.concat(unenforced, ", "))
    end
    runtime:add_tool(tool)
  end
  for _, added in ipairs(runtime.host:functions()) do
    require("hippodb_agent.agent.c_functions").add(runtime, added)
  end
end

---The code that finishes an erasure is loaded only if the journal has an intent, or cannot tell.
---@param runtime hippo.Runtime
local function resume_erasures(runtime)
  local ran, intents = pcall(runtime.journal.find, runtime.journal, "erasure:")
  if not (ran and intents) or intents[1] then require("hippodb_agent.agent.erasure.intents").resume(runtime) end
end

---@param runtime hippo.Runtime
---@param loaded hippo.Loaded
---@param warnings string[]
---@param standard hippo.Feature[]
local function set_up(runtime, loaded, warnings, standard)
  open_files(runtime)
  for _, warning in ipairs(warnings) do
    runtime:warn("%s", warning)
  end
  add_own_tools(runtime, loaded)
  require("hippodb_agent.agent.turn.pipeline").setup(runtime)
  require("hippodb_agent.agent.context").setup(runtime)
  require("hippodb_agent.agent.turn.waiting.setup").setup(runtime)
  if runtime.options.extend then runtime.options.extend(runtime) end
  for _, feature in ipairs(features.choose(runtime, standard)) do
    feature.setup(runtime)
  end
  if runtime.mode.runs_turns and runtime.settings.journal then runtime:on("ready", resume_erasures) end
  runtime.is_set_up = true ---@diagnostic disable-line: invisible
  runtime.host:limit_queues(runtime.settings.max_queued_turns)
end

---@param options hippo.RuntimeOptions
---@param settings hippo.Settings loses what the mode rules out
---@return hippo.Mode
local function resolve_mode(options, settings)
  local mode = { runs_turns = not options.offline, has_network = not options.isolated }
  mode.has_disk, mode.is_live = mode.runs_turns and not options.ephemeral, mode.runs_turns and mode.has_network
  if not mode.runs_turns then
    settings.logs, settings.journal = false, false
  end
  -- A test reaches a memory server only if it names one itself.
  if not (mode.has_network and mode.has_disk or (options.settings or NONE).hippodb_url) then
    settings.hippodb_url = nil
  end
  if settings.data_dir == ":memory:" then
    mode.has_disk, settings.journal = false, false
  end
  return mode
end

---@param options hippo.RuntimeOptions with `path`, `source` or `role`
---@param host hippo.Host
---@param standard hippo.Feature[]
---@return hippo.Runtime
function M.open(options, host, standard)
  options.cwd = options.cwd or host:cwd()
  local loaded = loader.load(options)
  local dotenv = options.dotenv or files.join(loaded.dir, ".env")
  if options.watch then
    local seed = loaded.role.seed
    loader.note(loaded.files, dotenv)
    loader.note(loaded.files, files.join(loaded.dir, type(seed) == "string" and seed or "seed.yaml"))
  end
  local settings, expand, warnings = require("hippodb_agent.agent.settings").load({
    dir = loaded.dir,
    cwd = options.cwd,
    options = options.settings,
    role = loaded.role.settings,
    use_environment = options.use_environment,
    dotenv = options.path ~= nil and not options.isolated and dotenv,
    variables = options.variables,
  })
  local tools = catalogue.new(loaded.role)
  local runtime = runtimes.new({
    role = loaded.role,
    settings = settings,
    expand = expand,
    options = options,
    mode = resolve_mode(options, settings),
    host = host,
    dir = loaded.dir,
    is_folder = loaded.is_folder,
    files = loaded.files,
    run_file = loaded.run_file,
    require = loaded.require,
    hooks = loaded.hooks,
    catalogue = tools,
    tools = tools.by_name,
    model = options.scripted_model,
  })
  local is_set_up, problem = pcall(set_up, runtime, loaded, warnings, standard)
  if is_set_up then return runtime end
  runtime:release() -- the state may be the host's, which lives on
  error(problem, 0)
end

return M

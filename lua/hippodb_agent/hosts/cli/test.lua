---hippo test AGENT: its specs and recorded scenarios offline, or its scenarios against the real model.
local files = require("hippodb_agent.lib.files")
local fs = require("hippodb_agent.core.fs")
local json = require("hippodb_agent.core.json")
local report = require("hippodb_agent.hosts.testing.report")
local scenarios = require("hippodb_agent.hosts.testing.scenarios")

local M = {}

---@param parser any
function M.configure(parser)
  parser:argument("agent", "The agent's folder or file.")
  parser:mutex(
    parser:flag("--live", "Run spec/scenarios.yaml with the real model and the real backends."),
    parser:flag("--record", "The same, and save their answers in spec/recording.json for later runs to replay."),
    parser:flag("--replay", "Only replay the recording.")
  )
  parser:option("--filter", "Run only the specs and scenarios whose names contain this."):argname("TEXT")
  parser:option("--repeat", "With --live: run each scenario this often."):argname("N"):convert(
    function(word)
      return word:find("^[1-9]%d?%d?$") and tonumber(word) or nil, "--repeat: expected a whole number from 1 to 999"
    end
  )
  parser:option("--judge", "provider/model that judges, in place of the agent's own."):argname("MODEL")
  parser:flag("--json", "With --live, --record or --replay: report as one JSON object.")
end

local function has_specs(folder)
  for _, name in ipairs(fs.list(folder) or {}) do
    if name:find("_spec%.lua$") or has_specs(files.join(folder, name)) then return true end
  end
  return false
end

---@return boolean? passed, string? problem
local function run_specs(folder, filter)
  local found, compatibility = pcall(require, "busted.compatibility")
  if not found then return nil, "running specs needs busted for Lua 5.4 (on Debian and Ubuntu: lua-busted)" end
  -- busted would end the process with the number of failures, which 256 of them turn into success.
  function compatibility.exit(code) error({ exit_code = code }) end
  require("hippodb_agent") -- stays loaded, while busted forgets what each file loads
  require("hippodb_agent.hosts.testing").spec_folder = fs.realpath(folder)
  local modules = ("--lpath=%s/?.lua;%s/?/init.lua"):format(files.parent(folder), files.parent(folder))
  local arguments = { [0] = "hippo test", modules, "--pattern=_spec%.lua$", (folder:gsub("^%-", "./-")) }
  local pattern = filter and filter:gsub("[^%w ]", function(c) return c == "," and "." or "%" .. c end)
  if pattern then table.insert(arguments, 1, "--filter=" .. pattern) end
  rawset(_G, "arg", arguments)
  local ran, raised = pcall(require("busted.runner"), { standalone = false })
  if ran then return true end
  if type(raised) ~= "table" or not raised.exit_code then error(raised, 0) end
  return raised.exit_code == 0
end

---Opens the agent with its real model and backends. Memory and conversations stay in the process, so that every run
---starts alike and the agent's own data is untouched.
---@param recorder hippo.Recorder?
---@return hippo.ScenarioOptions
local function live_options(args, recorder)
  local judge
  local options = { judge = function(...) return judge(...) end }
  function options.open(extend)
    return require("hippodb_agent.agent.handle").open_here({
      path = args.agent,
      use_environment = true,
      ephemeral = true,
      settings = { journal = false, logs = false },
      extend = function(runtime)
        judge = require("hippodb_agent.hosts.testing.judge").new(runtime, args.judge)
        if recorder then recorder:attach(runtime) end
        extend(runtime)
      end,
    })
  end
  if recorder then
    options.judge = recorder:watch_judge(options.judge)
    function options.begin(scenario) recorder:begin(scenario) end
  end
  return options
end

---@param player hippo.Player
---@return hippo.ScenarioOptions
local function replay_options(args, player)
  return {
    open = function(extend) return player:open(args.agent, extend) end,
    judge = function(statement) return player:judge(statement) end,
    begin = function(scenario) return player:begin(scenario) end,
    differences = function() return player:differences() end,
  }
end

---@param options hippo.ScenarioOptions
---@return hippo.Scenario[]? scenarios, any err
local function read_scenarios(options, path, needs_model)
  local agent <close> = options.open(function() end)
  local described, tools = assert(agent:request("describe")), {}
  if needs_model and not described.model then return nil, described.model_error end
  for _, tool in ipairs(described.tools) do
    tools[tool.name] = true
  end
  local text, err = files.read_text(path)
  if not text then return nil, err end
  return scenarios.parse(text, path, tools)
end

---@return boolean? passed, any err
local function run_scenarios(args, folder)
  local recordings, path = require("hippodb_agent.hosts.testing.recording"), files.join(folder, "recording.json")
  local recorder = args.record and recordings.recorder() or nil
  local player, err
  if not (args.live or args.record) then
    player, err = recordings.player(path)
    if not player then return nil, err end
  end
  local options = player and replay_options(args, player) or live_options(args, recorder)
  local list, problem = read_scenarios(options, files.join(folder, "scenarios.yaml"), not player)
  if not list then return nil, problem end
  local runner <close> = scenarios.runner(options)
  local outcomes = json.array()
  for _, scenario in ipairs(list) do
    if scenario.name:find(args.filter or "", 1, true) then
      if args["repeat"] and not scenario.continues then scenario.runs = args["repeat"] end
      outcomes[#outcomes + 1] = runner:run(scenario)
      if not args.json then io.stdout:write(report.line(outcomes[#outcomes]), "\n"):flush() end
    end
  end
  if not outcomes[1] and (args.live or args.record or args.replay) then return nil, "there is no scenario to run" end
  local totals = report.totals(outcomes)
  print(
    args.json and json.encode({ outcomes = outcomes, totals = totals })
      or report.summary(totals) .. (player and ", as recorded" or "")
  )
  local passed = totals.passed == totals.scenarios
  if recorder and (passed or not fs.stat(path)) then
    assert(recorder:save(path))
    io.stderr:write(("Saved %s. It holds what the backends answered, so read it before you share it.\n"):format(path))
  elseif recorder then
    io.stderr:write(("%s was kept as it is, because a scenario failed. Delete it to record failures.\n"):format(path))
  end
  return passed
end

---@param args table
---@return integer? exit_code, any err
function M.run(args)
  local info = fs.stat(args.agent)
  if not info then return nil, "there is no agent at " .. args.agent end
  local folder = files.join(info.type == "directory" and args.agent or files.parent(args.agent), "spec")
  local only_scenarios = args.live or args.record or args.replay
  if args.json and not only_scenarios then return nil, "--json needs --live, --record or --replay" end
  if args["repeat"] and not args.live then return nil, "--repeat needs --live" end
  if args.record and args.filter then return nil, "--record runs every scenario, so it takes no --filter" end
  local runs = {}
  if only_scenarios or fs.stat(files.join(folder, "recording.json")) then
    runs[1] = function() return run_scenarios(args, folder) end
  end
  if not only_scenarios and has_specs(folder) then
    runs[#runs + 1] = function() return run_specs(folder, args.filter) end
  end
  if not runs[1] then return nil, ("there is nothing to test: %s has no *_spec.lua and no recording"):format(folder) end
  local exit_code = 0
  for _, run in ipairs(runs) do
    local passed, err = run()
    if passed == nil then return nil, err end
    if not passed then exit_code = 1 end
  end
  return exit_code
end

return M

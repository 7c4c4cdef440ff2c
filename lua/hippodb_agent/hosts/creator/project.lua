-- The files of a planned agent.
local assets = require("hippodb_agent.core.assets")
local backends_of = require("hippodb_agent.hosts.creator.backends").of
local encoding = require("hippodb_agent.lib.encoding")
local fs = require("hippodb_agent.core.fs")
local json = require("hippodb_agent.core.json")
local operations = require("hippodb_agent.features.openapi.operation")
local prose = require("hippodb_agent.lib.prose")
local sample = require("hippodb_agent.hosts.creator.sample")
local source = require("hippodb_agent.hosts.creator.source")
local tool_files = require("hippodb_agent.hosts.creator.tool_files")
local yaml_text = require("hippodb_agent.hosts.creator.yaml_text")

local M = {}

---@class hippo.ProjectFile
---@field path string within the agent's folder
---@field text string

local MAX_SUGGESTED_SCENARIOS = 5

local function template(name, values)
  return (assets.get("hosts/creator/templates/" .. name .. ".in"):gsub("@([%a_]+)@", values or {}))
end

local function agent_file(plan, backends)
  local role = source.record({
    { "name", plan.name },
    { "display_name", plan:title() ~= plan.name and plan:title() or nil },
    { "system_prompt", plan:prompt() },
    { "backends", backends and backends.fields },
  })
  return ('local hippo = require("hippodb_agent")\n\nreturn hippo.agent(%s)\n'):format(source.value(role, "", 0, true))
end

local function hash_comment(text) return "# " .. prose.line(prose.escape_invisible(text, ""), 400) .. "\n" end

local function env_file(plan, backends)
  local parts = {
    "# Copy this file to .env, which git ignores, and fill it in.\n",
    "# The model: one provider's key is enough, and MODEL may choose among its models.\n"
      .. "ANTHROPIC_API_KEY=\nOPENAI_API_KEY=\nMODEL=\n",
  }
  for _, variable in ipairs(backends and backends.variables or {}) do
    parts[#parts + 1] = ("%s%s=%s\n"):format(hash_comment(variable.help), variable.name, variable.value or "")
  end
  local used, others = {}, {}
  for _, credential in ipairs(plan.credentials) do
    used[credential] = true
  end
  for _, credential in ipairs(backends and plan.api and plan.api.credentials or {}) do
    local how = credential.name and credential.kind .. " " .. credential.name or credential.kind
    if credential.uses > 0 and not used[credential] and not used[how] then
      others[#others + 1], used[how] = how, true
    end
  end
  if others[1] then
    parts[#parts + 1] = hash_comment("The API has other ways in, to add in agent.lua: " .. table.concat(others, ", "))
  end
  return table.concat(parts, "\n")
end

-- A concept for each group that the document describes, tied to its tools.
local function suggested_seed(plan)
  local concepts, bridges = {}, {}
  for _, group in ipairs(plan:groups()) do
    local description = plan.api and plan.api.groups[group[1].group]
    if description then
      local label, tools = group[1].group:gsub("_", " "), {}
      for i, operation in ipairs(group) do
        tools[i] = operation.name
      end
      concepts[#concepts + 1] = source.record({ { "label", label }, { "description", description } })
      bridges[#bridges + 1] = { concept = label, tools = tools }
    end
  end
  return source.record({ { "concepts", json.array(concepts) }, { "bridges", bridges[1] and bridges } })
end

---The text of seed.yaml.
---@param plan hippo.Plan
---@return string
function M.seed_file(plan)
  return "# What the agent knows at the start: concepts, intents, bridges, workflows and rules.\n"
    .. yaml_text.encode(plan.seed or suggested_seed(plan))
end

-- Only reads that need no arguments, logging in or out aside: no real ids are known, and a live run must do no harm.
local function suggested_scenarios(plan)
  local scenarios = json.array()
  for _, group in ipairs(plan:groups()) do
    for _, operation in ipairs(group) do
      local is_plain_read = operation.method == "GET" and not operation.name:find("log_?[io]")
      if is_plain_read and not operation.parameters.required and #scenarios < MAX_SUGGESTED_SCENARIOS then
        scenarios[#scenarios + 1] = { message = operation.summary, tools = { operation.name } }
        break
      end
    end
  end
  if plan:chosen()[1] then return scenarios end
  return { { message = "How many words are in: one two three?", tools = { "words_count" } } }
end

---The text of spec/scenarios.yaml.
---@param plan hippo.Plan
---@return string
function M.scenarios_file(plan)
  local scenarios = plan.scenarios[1] and plan.scenarios or suggested_scenarios(plan)
  return "# For `hippo test --live`. Each has a message, and may expect `tools`, a `status` and a `reply`.\n"
    .. (scenarios[1] and yaml_text.encode(scenarios) or "# - message: What a user might say\n#   tools: [a_tool]\n")
end

local function spec_case(operation)
  local args = sample.arguments(operation.parameters)
  local target = args and encoding.build(operation.template, operations.request(operation, args))
  local sent = target and { operation.name, operation.method .. " " .. target, args and next(args) and args or nil }
  local call = sent and source.call("sends", sent, 2)
    or source.call("pending", { operation.name .. " needs sample arguments" }, 2)
  return "  " .. call:gsub("\n", "\n  ")
end

local function spec_file(plan, backends)
  local groups, stand_ins = {}, {}
  for i, group in ipairs(plan:groups()) do
    local cases = {}
    for j, operation in ipairs(group) do
      cases[j] = spec_case(operation)
    end
    groups[i] = table.concat(cases, "\n")
  end
  for _, name in ipairs(backends.names) do
    stand_ins[name] = source.code("backend")
  end
  local values = { backends = source.value(stand_ins, "      ", 17), cases = table.concat(groups, "\n\n") }
  return template("tools_spec.lua", values)
end

local function readme(plan)
  local count = math.max(#plan:chosen(), 1)
  local title = prose.escape_invisible(prose.line(plan:title(), 80) or plan.name, ""):gsub("[\\`*_<>%[%]&#!|~]", "\\%0")
  return template("README.md", { title = title, tools = count == 1 and "one tool" or count .. " tools" })
end

-- Points an editor's lua-language-server at our annotations: beside the installed program, or in its source tree.
local function luarc_file()
  local prefix = (fs.realpath("/proc/self/exe") or ""):match("^(.*)/[^/]*/[^/]*$") or "/usr"
  local library = fs.stat(prefix .. "/lua/hippodb_agent") and "/lua" or "/share/hippodb_agent/annotations"
  local settings = source.record({
    { "runtime.version", "Lua 5.4" },
    { "workspace.library", { prefix .. library } },
    { "workspace.checkThirdParty", false },
    { "diagnostics.globals", { "hippo", "describe", "it", "pending", "setup", "teardown" } },
  })
  return json.encode(settings, { pretty = true }) .. "\n"
end

---With no operations, the agent is a small starter.
---@param plan hippo.Plan
---@return hippo.ProjectFile[]
function M.files(plan)
  local backends = plan:chosen()[1] and backends_of(plan) or nil
  local files = {}
  local function add(path, text) files[#files + 1] = { path = path, text = text } end
  add("agent.lua", agent_file(plan, backends))
  if backends then
    for _, group in ipairs(plan:groups()) do
      local name = group[1].group
      add("tools/" .. name .. ".lua", tool_files.source(group, plan.api and plan.api.groups[name], backends.by_server))
    end
    add("spec/tools_spec.lua", spec_file(plan, backends))
  else
    add("tools/words.lua", template("starter_tool.lua"))
    add("spec/agent_spec.lua", template("starter_spec.lua"))
  end
  add("spec/scenarios.yaml", M.scenarios_file(plan))
  add("seed.yaml", M.seed_file(plan))
  add(".env.example", env_file(plan, backends))
  add(".gitignore", ".env\n.hippo/\n")
  add(".luarc.json", luarc_file())
  add("README.md", readme(plan))
  return files
end

return M

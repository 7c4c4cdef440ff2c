---The requests that tell a host about the agent.
local catalogue = require("hippodb_agent.agent.catalogue")
local check = require("hippodb_agent.lib.check")
local json = require("hippodb_agent.core.json")

local M = {}

---Names and prefixes that match no tool are most likely misspelt, and a hook that guards nothing fails silently.
---@param runtime hippo.Runtime
---@param report { warnings: string[] }
local function check_names(runtime, report)
  local function expect_match(what, prefixes)
    for _, prefix in ipairs(prefixes or {}) do
      local found = false
      for name in pairs(runtime.tools) do
        found = found or catalogue.matches(name, { prefix })
      end
      local message = ("%s: %q matches no tool in scope%s"):format(what, prefix, check.suggest(prefix, runtime.tools))
      if not found then table.insert(report.warnings, message) end
    end
  end
  local role = runtime.role
  expect_match("tool_scopes", role.tool_scopes)
  expect_match("always_on_tools", role.always_on_tools)
  expect_match("expose", role.expose)
  expect_match("tool_overrides", json.keys(role.tool_overrides or {}))
  for _, hook in ipairs(runtime.hooks) do
    expect_match(("hook %q"):format(hook.name), hook.tools)
  end
end

---@param runtime hippo.Runtime
---@param user? string
---@return hippo.Tool[] tools those that everyone may know of, and this user's own
local function known_to(runtime, user)
  local all = runtime.catalogue:list()
  if not user then return catalogue.public(all) end
  local function is_known(tool) return not tool.traits.is_for or tool.traits.is_for(user) end
  return require("hippodb_agent.lib.tables").only(all, is_known)
end

---@param runtime hippo.Runtime
---@param args { brief: boolean?, user: string? } `brief` leaves out the tools, and the hash, which is slow to start
---@return table
function M.describe(runtime, args)
  local role, tools = runtime.role, json.array()
  for i, tool in ipairs(args.brief and {} or known_to(runtime, args.user)) do
    tools[i] = {
      name = tool.name,
      description = tool.description,
      parameters = tool.parameters,
      builtin = tool.builtin == true,
      effect = tool.effect,
      sensitive_fields = tool.sensitive_fields,
      timeout_ms = tool.timeout_ms,
      keywords = tool.keywords,
      source = tool.source or "lua",
      exposed = catalogue.matches(tool.name, role.expose or {}),
    }
  end
  local model, model_error = runtime.model.describe()
  local crypto, header = require("hippodb_agent.core.crypto"), not args.brief and role.safety_header or ""
  local warnings = json.array(table.move(runtime.warnings, 1, #runtime.warnings, 1, {}))
  check_names(runtime, { warnings = warnings })
  return {
    name = role.name,
    display_name = role.display_name,
    fabric = role.fabric,
    safety_header_version = header ~= "" and crypto.hex(crypto.sha256(header)):sub(1, 12) or "",
    model = model and model.model,
    reasoning = model and model.supports_reasoning_effort or false,
    model_was_chosen = not runtime.settings.model,
    model_error = model_error,
    data_dir = runtime.settings.data_dir,
    memory = runtime.settings.memory,
    memory_scope = runtime.settings.memory and runtime.settings.memory_scope or nil,
    tools = tools,
    warnings = warnings,
  }
end

---With discovery off, every tool is offered.
---@param runtime hippo.Runtime
---@return string[]
function M.find_tools(runtime)
  local names = json.array()
  for _, tool in ipairs(runtime.catalogue:list()) do
    if not tool.builtin then names[#names + 1] = tool.name end
  end
  return names
end

---What the `check` phase is given.
---@class hippo.Report
---@field errors string[] each fails `hippo check`
---@field warnings string[]
---@field notes string[] facts worth a line

---@param runtime hippo.Runtime
---@return hippo.Report
function M.check(runtime)
  local report = { errors = json.array(), warnings = json.array(), notes = json.array() }
  require("hippodb_agent.agent.context.prompt").template(runtime)
  check_names(runtime, report)
  for _, name in ipairs(json.keys(runtime.role.backends or {})) do
    local find = runtime.role.backends[name].sqlite and require("hippodb_agent.agent.database").locate
      or require("hippodb_agent.agent.backend").resolve
    local _, err = find(runtime, name)
    if err then table.insert(report.warnings, err.message) end
  end
  local model, err = runtime.model.describe()
  table.insert(model and report.notes or report.warnings, model and "model: " .. model.model or tostring(err))
  runtime:run("check", runtime, report)
  table.move(runtime.warnings, 1, #runtime.warnings, #report.warnings + 1, report.warnings)
  return report
end

return M

---What a host can ask of discovery, and its part in `hippo check`.
local check = require("hippodb_agent.lib.check")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local memory_feature = require("hippodb_agent.features.memory.feature")
local tables = require("hippodb_agent.lib.tables")

local M = {}

---The request "find_tools": what a message would be offered, best first, without the always-on tools.
---@param discovery hippo.Discovery
---@return string[]? names, hippo.Error? err
function M.find_tools(discovery, args)
  local problem = check.fields_problem(args, { query = "string", tool_scopes = "strings?" })
  if problem then return nil, errors.new("invalid", "find_tools: " .. problem) end
  local view = discovery:view()
  local scope = view:scope(args.tool_scopes)
  local picked = discovery:pick(view, scope, { text = args.query, is_patient = true })
  if not scope.own_fit then
    return json.array(tables.map(picked, function(tool) return tool.name end))
  end

  local is_offered, names = {}, json.array()
  for _, tool in ipairs(scope.rest) do
    is_offered[tool.name] = scope.is_fixed[tool.name]
  end
  for _, tool in ipairs(picked) do
    is_offered[tool.name] = true
  end
  for _, list in ipairs({ discovery:search(view, scope, { text = args.query, limit = #scope.rest }), scope.rest }) do
    for _, tool in ipairs(list) do
      if is_offered[tool.name] then
        names[#names + 1], is_offered[tool.name] = tool.name, nil
      end
    end
  end
  return names
end

---The request "tool_index": brings the fabric's `TOOL` concepts up to date, and reports what that took.
---@param discovery hippo.Discovery
---@return hippo.IndexReport
function M.tool_index(discovery, args)
  local view = discovery:view()
  if not discovery.mirror then
    return { skipped_reason = memory_feature.of(discovery.runtime) and "the agent is offline" or "MEMORY is off" }
  end
  if args.force == true then discovery.mirror:update(view.rest, true) end
  return discovery.mirror:wait()
end

---@param runtime hippo.Runtime
---@param report hippo.Report
function M.check_related(runtime, report)
  for _, tool in ipairs(runtime.catalogue:list()) do
    for _, name in ipairs(tool.related or {}) do
      if not runtime.tools[name] then
        local hint = check.suggest(name, runtime.tools)
        table.insert(report.warnings, ("tool %q: related: there is no tool %q%s"):format(tool.name, name, hint))
      end
    end
  end
end

return M

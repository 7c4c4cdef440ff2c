---hippo check: loads an agent, and says what is wrong with it. It needs no key, and writes nothing.
local display = require("hippodb_agent.hosts.cli.display")
local hippo = require("hippodb_agent")
local prose = require("hippodb_agent.lib.prose")

local M = {}

---@param parser any
function M.configure(parser)
  parser:argument("agent", "The agent's folder or file.")
  parser:flag("--strict", "Fail on warnings too.")
  parser:flag("--json", "Write the report as JSON.")
end

---@param args table
---@return integer
function M.run(args)
  local agent <close> = hippo.open(args.agent, { offline = true })
  local report, about = assert(agent:request("check")), assert(agent:request("describe"))
  local own = 0
  for _, tool in ipairs(about.tools) do
    own = own + (tool.builtin and 0 or 1)
  end
  report.ok = #report.errors == 0 and not (args.strict and #report.warnings > 0)
  if args.json then
    print(hippo.json.encode(report))
    return report.ok and 0 or 1
  end
  for _, section in ipairs({ { "notes", "" }, { "warnings", "warning: " }, { "errors", "error: " } }) do
    for _, line in ipairs(report[section[1]]) do
      print(section[2] .. display.printable(line))
    end
  end
  local verdict = report.ok and "ok" or "not ok"
  print(("%s: %s, with %s and %d built in"):format(about.name, verdict, prose.count(own, "tool"), #about.tools - own))
  return report.ok and 0 or 1
end

return M

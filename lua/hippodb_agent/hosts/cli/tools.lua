---hippo tools: lists an agent's tools, or shows what discovery picks for each line of input.
local display = require("hippodb_agent.hosts.cli.display")
local hippo = require("hippodb_agent")
local text = require("hippodb_agent.core.text")

local M = {}

local FIELDS = { "name", "description", "parameters", "builtin" }

---@param parser any
function M.configure(parser)
  parser:argument("agent", "The agent's folder or file.")
  parser:flag("--find", "Read a message a line, and write the tools that discovery picks for it, best first.")
  parser:flag("--json", "Write a line of JSON for each tool, or with --find an array for each message.")
end

---@param agent hippo.Agent
local function find(agent)
  local lines <close> = require("hippodb_agent.hosts.cli.lines").open()
  for query in lines.read, lines do
    assert(io.stdout:write(hippo.json.encode(assert(agent:request("find_tools", { query = query }))), "\n"))
    io.stdout:flush()
  end
end

---@param tools table[]
---@return string lines one for each, the agent's own first
function M.listing(tools)
  local width, lines, built_in = 0, {}, {}
  for _, tool in ipairs(tools) do
    width = math.max(width, math.min(#tool.name, 40))
  end
  for _, tool in ipairs(tools) do
    local summary = text.trim(tool.description):match("[^\n]*")
    summary = #summary > 90 and text.cut(summary, 87) .. "..." or summary
    local kind = tool.builtin and "built-in" or tool.effect
    local line = ("%s%s  %-10s  %s"):format(tool.name, (" "):rep(width - #tool.name), kind, summary)
    table.insert(tool.builtin and built_in or lines, line)
  end
  table.move(built_in, 1, #built_in, #lines + 1, lines)
  return lines[1] and display.printable(table.concat(lines, "\n")) or "The agent has no tools."
end

---@param args table
function M.run(args)
  local agent <close> = hippo.open(args.agent, { offline = true })
  local about = assert(agent:request("describe", { brief = args.find }))
  for _, warning in ipairs(about.warnings) do
    display.note("warning: %s", warning)
  end
  if args.find then return find(agent) end
  if not args.json then return print(M.listing(about.tools)) end
  for _, tool in ipairs(about.tools) do
    local line =
      { name = tool.name, description = tool.description, parameters = tool.parameters, builtin = tool.builtin }
    print(hippo.json.encode(hippo.json.order(line, FIELDS)))
  end
end

return M

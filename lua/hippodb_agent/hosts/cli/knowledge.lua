---hippo knowledge: indexes an agent's documents, and searches them for each line of input.
local display = require("hippodb_agent.hosts.cli.display")
local hippo = require("hippodb_agent")
local terminal = require("hippodb_agent.core.terminal")
local views = require("hippodb_agent.hosts.views")

local M = {}

---@param parser any
function M.configure(parser)
  parser:argument("agent", "The agent's folder or file.")
  parser:option("--limit", "Passages for each query, up to 50.", "5"):convert(math.tointeger):argname("<n>")
  parser:option("--folder", "Search only this entry of `knowledge`."):argname("<name>"):count("*")
  parser:flag("--json", 'Write a line for each query: {"results":[{"source":..,"text":..},..]}.')
  parser:epilog("It needs no model. With no input it only brings the index up to date, and names what it left out.")
end

---@param results hippo.Source[]
---@return string
local function describe(results)
  local blocks = {}
  for i, result in ipairs(results) do
    local heading = result.heading and ": " .. result.heading or ""
    blocks[i] = ("%d. %s%s\n   %s\n"):format(i, views.place(result), heading, (result.text:gsub("\n+", "\n   ")))
  end
  return display.printable(blocks[1] and table.concat(blocks, "\n") or "No passage has these words.\n")
end

---@param args table
---@return integer? exit_code, any err
function M.run(args)
  local agent <close> = hippo.open(args.agent, { offline = true, on_event = display.indexing })
  local status, err = agent:request("knowledge_status", { wait = true })
  if not status then return nil, err and err.code == "not_found" and "this agent has no `knowledge`" or err end
  for _, warning in ipairs(assert(agent:request("describe", { brief = true })).warnings) do
    display.note("warning: %s", warning)
  end
  if terminal.is_tty("stdin") or not args.json then display.note("Files in the index: %d", status.files) end
  local lines <close> = require("hippodb_agent.hosts.cli.lines").open()
  for query in lines.read, lines do
    local ask = { query = query, limit = args.limit, knowledge = args.folder[1] and args.folder }
    local found = assert(agent:request("knowledge_search", ask))
    assert(io.stdout:write(args.json and hippo.json.encode(found) or describe(found.results), "\n"))
    io.stdout:flush()
  end
end

return M

-- The client that the MCP conformance suite drives: an agent with one server, whose tools it calls.
local hippo = require("hippodb_agent")

local server = { url = arg[#arg], prefix = "", elicit = function() return {} end }
local role = { name = "conformance", builtins = {}, mcp = { suite = server } }
local agent <close> = hippo.open(role, { memory = false, journal = false, logs = false, enable_tool_discovery = false })

local calls = hippo.json.decode(os.getenv("MCP_CONFORMANCE_CONTEXT") or "{}").toolCalls
if not calls then
  calls = {}
  for index, tool in ipairs(agent:request("describe").tools) do
    local args = {}
    for _, name in ipairs(tool.parameters.required or {}) do
      args[name] = tool.parameters.properties[name].type == "string" and "text" or 2
    end
    calls[index] = { name = tool.name, arguments = args }
  end
end
for _, call in ipairs(calls) do
  print(call.name, hippo.json.encode(assert(agent:call(call.name, call.arguments))))
end

-- The client that the MCP conformance suite drives: an agent with one server, whose tools it calls. It also plays the
-- browser of a user who agrees to every sign-in.
local hippo = require("hippodb_agent")

local MAX_SIGN_INS, USER = 3, "tester"

local context = hippo.json.decode(os.getenv("MCP_CONFORMANCE_CONTEXT") or "{}")
local scenario = os.getenv("MCP_CONFORMANCE_SCENARIO") or ""
local server = { url = arg[#arg], prefix = "", elicit = function() return {} end }
server.oauth = scenario:find("^auth/")
  and {
    grant = scenario:find("client%-credentials") and "client_credentials" or nil,
    client_id = context.client_id,
    client_secret = context.client_secret,
    client_metadata_url = "https://conformance-test.local/client-metadata.json",
  }
local role = { name = "conformance", builtins = {}, mcp = { suite = server } }
local agent <close> = hippo.open(role, { memory = false, journal = false, logs = false, enable_tool_discovery = false })

local function call(name, args)
  for _ = 0, MAX_SIGN_INS do
    local link
    local function on_event(event) link = event.url or link end
    local result, err = agent:call(name, args, { user = USER, on_event = on_event })
    if not link then return print(name, hippo.json.encode(assert(result, err))) end
    local page = assert(hippo.http(assert(hippo.http(link)).headers.location))
    assert(page.ok, page.body)
  end
  error("the server keeps asking for a sign-in")
end

for _, tool in ipairs(agent:request("describe", { user = USER }).tools) do
  if tool.name == "connect" then call("connect") end
end
local calls = context.toolCalls
if not calls then
  calls = {}
  for _, tool in ipairs(agent:request("describe", { user = USER }).tools) do
    local args = {}
    for _, name in ipairs(tool.parameters.required or {}) do
      args[name] = tool.parameters.properties[name].type == "string" and "text" or 2
    end
    calls[#calls + 1] = tool.name ~= "connect" and { name = tool.name, arguments = args } or nil
  end
end
for _, each in ipairs(calls) do
  call(each.name, each.arguments)
end

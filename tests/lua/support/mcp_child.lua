-- Serves the mock MCP server over stdio. The argument is its options, as JSON.
local json = require("hippodb_agent").json
dofile("tests/lua/support/mcp_mock.lua").new(json.decode(arg[1])):serve_stdio()

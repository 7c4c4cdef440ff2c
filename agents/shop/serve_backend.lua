-- Puts the order service behind HTTP, on a free loopback port:
--   hippo lua agents/shop/serve_backend.lua
-- Then start the agent with SHOP_URL set to the address that this prints.
local handle = dofile((arg[0]:gsub("serve_backend%.lua$", "backend.lua"))).new()

local server <close> = assert(require("hippodb_agent.serve.http").listen({
  host = "127.0.0.1",
  port = 0,
  handler = function(request, response)
    local json = request.body ~= "" and request:json() or nil
    local call = { method = request.method, path = request.path, query = request.query, json = json }
    local body, problem, status = handle(call)
    response:json(status or 200, body or { error = problem })
  end,
}))
require("hippodb_agent.hosts.daemon").run(server)

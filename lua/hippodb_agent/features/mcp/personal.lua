---A server whose credentials depend on the call. Each caller has a client and a session of their own, and none of them
---listens for changes. The first caller whom the server accepts lists its tools for all.
local credentials = require("hippodb_agent.agent.credentials")
local errors = require("hippodb_agent.lib.errors")
local tables = require("hippodb_agent.lib.tables")

local M = {}

---More than so many new tools are left for discovery to find.
local MOST_OFFERED = 24

---Makes a request of the source's service with the asker's credentials.
---@param source hippo.McpSource
---@param asker hippo.Asker
---@param method string
---@param args table
---@param on_event? fun(event: hippo.Event)
---@return any result, hippo.Error? err
function M.ask(source, asker, method, args, on_event)
  return credentials.send(source.access, asker, function(given)
    local result, err = source:ask(method, tables.with(args, { as = given }), on_event)
    local refusal = err and err.code == "auth" and err.data or {}
    return result, err, refusal.status, refusal.challenge
  end)
end

---@param source hippo.McpSource
---@param asker hippo.Asker
---@return hippo.Error? err
function M.list(source, asker)
  if source.version > 0 then return nil end
  local listing, err = M.ask(source, asker, "tools", {})
  if listing and source.version == 0 then source:adopt(listing) end
  return err
end

---Many servers list their tools to anyone, and ask who is calling only when one is called.
---@param source hippo.McpSource
---@return hippo.McpListing?, hippo.Error?
function M.first_listing(source)
  if source.access.oauth and source.access.oauth.grant == "client_credentials" then
    return M.ask(source, {}, "tools", {})
  end
  return source:ask("tools", { as = { identity = "", headers = {}, secrets = {} } })
end

---Whether the first listing failed only because no user stood behind it.
---@param source hippo.McpSource
---@param err hippo.Error
---@return boolean
function M.awaits_user(source, err)
  return (err.code == "auth" or err.code == "bad_request") and (source.access.oauth or {}).grant ~= "client_credentials"
end

---Until the tools are known, each turn tries to list them with what its user already has. Raises.
---@param source hippo.McpSource
---@param url string
function M.setup(source, url)
  source.access = credentials.service(source.runtime, "mcp." .. source.name, url, source.entry)
  source.access.is_resource = true
  source.runtime:on("open", function(turn)
    if source.version == 0 and not turn.is_transient then turn:interruptible(M.list, source, { turn = turn }) end
  end)
end

---The tool that stands for a server's tools until someone has been let in to list them.
---@param source hippo.McpSource
---@return hippo.Tool
function M.connecting_tool(source)
  return {
    name = (source.entry.prefix or source.name .. "_") .. "connect",
    description = ("Connects the user to %s, and gives you its tools. Call it if you need them and have none."):format(
      source.name
    ),
    effect = "read",
    domain = source.name,
    source = "mcp",
    run = function(_, _, call)
      local err = M.list(source, { turn = call.turn, call = call })
      if err then return nil, errors.new(err.code, ("MCP server %q: %s"):format(source.name, err.message)) end
      local tools = tables.map(source.added, function(name) return source.runtime.tools[name] end)
      tools = tables.only(tools, function(tool) return call.turn:in_scope(tool) end)
      if call.source == "model" and #tools <= MOST_OFFERED then call.turn:offer(table.unpack(tools)) end
      return { connected = source.name, tools = tables.map(tools, function(tool) return tool.name end) }
    end,
  }
end

return M

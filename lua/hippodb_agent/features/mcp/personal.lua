---A server whose credentials depend on the call. Each caller has a client and a session of their own, and none of them
---listens for changes. Unless the server lists its tools to anyone, each user has those that it listed to them.
local cache = require("hippodb_agent.lib.cache")
local credentials = require("hippodb_agent.agent.credentials")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local tables = require("hippodb_agent.lib.tables")

local M = {}

---More than so many new tools are left for discovery to find.
local MOST_OFFERED = 24
local CACHED_USERS = 4096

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

---What two users' definitions of a tool have in common, which is all of it that either may be shown: the members that
---both have, and the words with which both descriptions start. Any other value that differs is left out.
---@param key? string
---@return any
local function in_common(ours, theirs, key)
  if json.encode(ours) == json.encode(theirs) then return ours end
  if json.kind(ours) == "object" and json.kind(theirs) == "object" then
    local common = {}
    for name, value in pairs(ours) do
      if theirs[name] ~= nil then common[name] = in_common(value, theirs[name], name) end
    end
    -- Each user must still be able to pass the parameters that only they have.
    if common.properties and json.encode(ours.properties) ~= json.encode(theirs.properties) then
      common.additionalProperties = nil
    end
    return common
  end
  if key ~= "description" or type(ours) ~= "string" or type(theirs) ~= "string" then return nil end
  local length, next_of_theirs = 0, theirs:gmatch("%s*%S+")
  for word in ours:gmatch("%s*%S+") do
    if word ~= next_of_theirs() then break end
    length = length + #word
  end
  return ours:sub(1, length)
end

---A running turn holds on to its user's names, so that they outlast their place in the cache.
---@param source hippo.McpSource
---@param turn hippo.Turn
---@return table<string, true>? names the server's own; nil until it has listed them to the turn's user
local function listed_to(source, turn)
  local state, user = turn:state(M), turn.user or ""
  state[source] = source.recent_users:get(user) or source.users[user]
  return state[source]
end

---Lists the tools for the asker's user, unless that is done.
---@param source hippo.McpSource
---@param asker hippo.Asker with a turn
---@return hippo.Error? err
function M.list(source, asker)
  local user, names = asker.turn.user or "", {}
  if source.version > 0 or listed_to(source, asker.turn) then return nil end
  local listing, err = M.ask(source, asker, "tools", {})
  if not listing then return err end
  local is_first = not next(source.common)
  for _, listed in ipairs(listing.tools) do
    local name, known = listed.name, source.common[listed.name]
    names[name], source.common[name] = true, in_common(known or listed, listed)
    if not known or json.encode(known) ~= json.encode(source.common[name]) then
      source:add(
        source.common[name],
        { is_for = function(who) return (source.users[who or ""] or {})[name] == true end }
      )
    end
  end
  source.users[user], asker.turn:state(M)[source] = names, names
  source.recent_users:set(user, names)
  for _, warning in ipairs(is_first and listing.warnings or {}) do
    source.runtime:warn("mcp.%s: %s", source.name, warning)
  end
  if is_first then source:check_except(names) end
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

---Until a user's tools are known, each turn tries to list them with what its user already has. Raises.
---@param source hippo.McpSource
---@param url string
function M.setup(source, url)
  source.access = credentials.service(source.runtime, "mcp." .. source.name, url, source.entry)
  source.access.is_resource = true
  source.users, source.recent_users, source.common = setmetatable({}, { __mode = "v" }), cache.new(CACHED_USERS), {}
  source.runtime:on("open", function(turn)
    if source.version > 0 or turn.is_transient or listed_to(source, turn) then return end
    local err = turn:interruptible(M.list, source, { turn = turn })
    -- The host that calls one of these tools is told why its user does not have them.
    local tool = turn.kind == "call" and source.runtime.tools[turn.options.name]
    if err and tool and tool.traits.is_for and tool.domain == source.name then error(err, 0) end
  end)
end

---The tool that stands for a server's tools until the user has been let in to list them.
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

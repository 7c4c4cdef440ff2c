---The tools of the role's MCP servers, as tools of the agent.
local defer = require("hippodb_agent.lib.defer")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local lazy = require("hippodb_agent.lib.lazy")
local replay = require("hippodb_agent.agent.replay")
local results = require("hippodb_agent.features.mcp.results")
local servers = require("hippodb_agent.features.mcp.servers")
local task = require("hippodb_agent.core.task")

local personal = lazy("hippodb_agent.features.mcp.personal")

local M = {}

local MAX_QUESTIONS = 16

---One server, as this load of the agent sees it.
---@class hippo.McpSource
---@field name string
---@field entry table
---@field runtime hippo.Runtime
---@field service hippo.Handle
---@field access? hippo.Service if its credentials depend on the call
---@field users? table<string, table> if it lists tools only to its users: the set of names that each was given; weak
---@field recent_users? hippo.Cache keeps the latest of those sets alive
---@field common? table<string, table> then also what those users' definitions of each tool have in common
---@field version integer of the listing that `added` came from
---@field added string[]
local Source = {}
Source.__index = Source

function Source:ask(method, args, on_event)
  local pending <close> = self.service:submit(method, args, on_event)
  local result, err = pending:wait()
  return result, err
end

---Like `ask`, with the credentials of the call's user where the server takes those.
---@param call hippo.Call
function Source:ask_for(call, ...)
  if self.access then return personal.ask(self, { turn = call.turn, call = call }, ...) end
  return self:ask(...)
end

---Puts a server's question to the role's `elicit`. If that fails, the question is declined.
function Source:answer(event, call)
  local question = { server = self.name, message = event.params.message, schema = event.params.requestedSchema }
  local ran, content = call.turn:guarded({}, self.entry.elicit or function() end, question, call:context())
  if not ran then call.turn:log("ERROR", "mcp.%s: elicit failed: %s", self.name, call.turn:mask(content.message)) end
  self:ask("answer", { id = event.id, content = ran and type(content) == "table" and content or nil })
end

---Makes a call whose questions wait for the user. Each exchange with the server counts as a write, so none is repeated
---when the tool runs again.
---@param call hippo.Call
function Source:relay(name, args, call, on_event)
  local function elicit(params)
    local schema = type(params.requestedSchema) == "table" and params.requestedSchema or { type = "object" }
    return call:context().ask(params.message, schema)
  end
  local request = { name = name, args = args }
  for _ = 1, MAX_QUESTIONS do
    local result, err = replay.write(
      call,
      "mcp " .. call.name,
      function() return self:ask_for(call, "relay", request, on_event) end
    )
    if not result or not (result.held or result.resultType == "input_required") then return result, err end
    request = { name = name, args = args, held = result.held, content = result.held and elicit(result.question) }
    request.input = not result.held and { requestState = result.requestState, inputResponses = {} } or nil
    for _, key in ipairs(request.input and json.keys(result.inputRequests) or {}) do
      local asked = result.inputRequests[key]
      local response = type(asked) == "table"
        and require("hippodb_agent.features.mcp.connection").answer(asked, { elicit = elicit })
      if not response then
        return nil, errors.new("unsupported", "it needs input of a kind that this client cannot give")
      end
      request.input.inputResponses[key] = response
    end
  end
  return nil, errors.new("too_large", ("it still asks after %d answers"):format(MAX_QUESTIONS), { sent = true })
end

---@param call hippo.Call
function Source:call(name, args, call)
  local answering = {}
  local _ <close> = defer(function()
    for _, job in ipairs(answering) do
      job:cancel()
    end
  end)
  local function on_event(event)
    if event.type == "question" then
      table.insert(answering, task.detach(self.answer, self, event, call))
    elseif type(event.params.progress) == "number" then
      local message = type(event.params.message) == "string" and event.params.message or nil
      call:context().progress(event.params.progress, tonumber(event.params.total), message)
    end
  end
  local result, err
  if call.source == "model" and not self.entry.elicit then
    result, err = self:relay(name, args, call, on_event)
  else
    result, err = self:ask_for(call, "call", { name = name, args = args }, on_event)
  end
  if result then return results.convert(result) end
  local message = ("MCP server %q: %s"):format(self.name, err.message)
  if err.sent and call.tool.effect ~= "read" then
    message = message .. ". The call may have taken effect, so check before repeating it."
  end
  return nil, errors.new(err.code, message, { sent = err.sent })
end

---@return hippo.Tool
function Source:adapt(listed)
  local hints = type(listed.annotations) == "table" and listed.annotations or {}
  local description = listed.description ~= json.null and listed.description or listed.title
  local prefix = self.entry.prefix or self.name .. "_"
  return {
    name = (prefix .. listed.name):gsub("[%c ]", "_"),
    description = type(description) == "string" and description or "",
    parameters = type(listed.inputSchema) == "table" and listed.inputSchema or nil,
    effect = hints.readOnlyHint == true and "read" or hints.idempotentHint == true and "idempotent" or "write",
    timeout_ms = self.entry.timeout_ms,
    domain = self.name,
    source = "mcp",
    run = function(args, _, call) return self:call(listed.name, args, call) end,
  }
end

---@param listed table
---@param traits? hippo.Traits
function Source:add(listed, traits)
  local runtime, tool = self.runtime, self:adapt(listed)
  local holder, is_allowed = runtime.tools[tool.name], servers.allows(self.entry, listed.name)
  local is_renewed = holder and holder.traits.is_for and holder.domain == self.name
  tool.traits = traits
  if is_allowed and holder and holder.source == "mcp" and not is_renewed then
    runtime:warn("mcp.%s: the tool %q was left out: another has that name; set a prefix", self.name, tool.name)
  elseif is_allowed and runtime:add_tool(tool) then
    if not is_renewed then table.insert(self.added, tool.name) end
  elseif is_renewed then
    runtime:remove_tool(tool.name)
  end
end

---Replaces the server's tools by those of a listing.
---@param listing hippo.McpListing
function Source:adopt(listing)
  local runtime = self.runtime
  for _, name in ipairs(self.added) do
    runtime:remove_tool(name)
  end
  self.version, self.added = listing.version, {}
  for _, warning in ipairs(listing.warnings) do
    runtime:warn("mcp.%s: %s", self.name, warning)
  end
  local is_listed = {}
  for _, listed in ipairs(listing.tools) do
    is_listed[listed.name] = true
    self:add(listed)
  end
  self:check_except(is_listed)
end

---@param is_listed table<string, true>
function Source:check_except(is_listed)
  for _, name in ipairs(self.entry.except or {}) do
    if name ~= "*" and not is_listed[name] then
      self.runtime:warn("mcp.%s: except: the server has no tool %q", self.name, name)
    end
  end
end

function Source:follow()
  repeat
    local listing = self:ask("tools", { after = self.version })
    if listing then self:adopt(listing) end
  until not listing
end

---A server that cannot be used stops the agent from opening, unless it is optional or the agent is only inspected.
local function give_up(runtime, name, entry, err)
  local message = ("mcp.%s: %s"):format(name, err.message)
  if runtime.mode.is_live and not entry.optional then error(errors.new(err.code, message)) end
  runtime:warn("%s", message)
end

---Connects to all at once, but adds their tools in order of name, so that a clash always ends the same way.
---@param sources hippo.McpSource[]
local function start(runtime, sources)
  local listings = {}
  for index, source in ipairs(sources) do
    listings[index] = source.access and task.spawn(personal.first_listing, source)
      or task.spawn(source.ask, source, "tools", {})
  end
  for index, source in ipairs(sources) do
    local listing, err = listings[index]:wait()
    if listing then
      source:adopt(listing)
    elseif source.access and personal.awaits_user(source, err) then
      if source.access.oauth then runtime:add_tool(personal.connecting_tool(source)) end
    else
      give_up(runtime, source.name, source.entry, err)
    end
  end
end

---@param runtime hippo.Runtime
function M.setup(runtime)
  local entries, sources = servers.entries(runtime.role.mcp), {}
  for _, name in ipairs(json.keys(entries)) do
    local entry = entries[name]
    local server, err = servers.resolve(runtime, entry)
    if server and server.url and not runtime.mode.has_network then
      server, err = nil, errors.new("unsupported", "a spec has no network")
    end
    if server then
      local service = runtime:service("mcp." .. name, "hippodb_agent.features.mcp.service", server)
      local source = { name = name, entry = entry, runtime = runtime, service = service, version = 0, added = {} }
      if server.is_personal then personal.setup(source, server.url) end
      table.insert(sources, setmetatable(source, Source))
    else
      give_up(runtime, name, entry, err)
    end
  end
  runtime:on("start", function() start(runtime, sources) end)
  runtime:on("ready", function()
    for _, source in ipairs(sources) do
      if not source.access then runtime:background({}, source.follow, source) end
    end
  end)
  runtime:on("check", function(_, report)
    for _, source in ipairs(sources) do
      if source.version > 0 then table.insert(report.notes, ("mcp.%s: %d tools"):format(source.name, #source.added)) end
    end
  end)
end

return M

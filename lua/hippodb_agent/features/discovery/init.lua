---Discovery: of a large catalogue, the model is offered only the tools that suit the conversation.
local View = require("hippodb_agent.features.discovery.view")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local memory_feature = require("hippodb_agent.features.memory.feature")
local recent = require("hippodb_agent.features.discovery.recent")

local M = { name = "discovery", after = { "providers", "memory", "seed", "network" } }

-- Beside a small agent's own tools a built-in must match well, since any change to the tools costs the prompt cache.
local SPARE_SLOTS, SPARE_FLOOR = 2, 0.6
local NONE = {}

---@class hippo.Discovery
---@field private runtime hippo.Runtime
---@field private current? hippo.ToolView
---@field private mirror? hippo.ToolMirror
local Discovery = {}
Discovery.__index = Discovery

local function names_of(tools)
  local names = json.array()
  for index, tool in ipairs(tools) do
    names[index] = tool.name
  end
  return names
end

---@private
---@return hippo.Tool
function Discovery:search_tool()
  return {
    name = View.SEARCH_TOOL,
    description = "Search for tools beyond those that you have now. Use it before saying that you cannot do something.",
    parameters = {
      type = "object",
      required = { "need" },
      properties = { need = { type = "string", description = "What the tool should do, in a few English words" } },
    },
    effect = "read",
    builtin = true,
    always_on = true,
    run = function(args, _, call) return self:discover_more(call.turn, args.need) end,
  }
end

---The view of the catalogue as it is now.
---@return hippo.ToolView
function Discovery:view()
  local runtime, previous = self.runtime, self.current
  if previous and previous.version == runtime.catalogue.version then return previous end
  local view = View.new(runtime)
  local is_large = #view.rest > runtime.settings.discovery_max_tools
  if is_large and not runtime.tools[View.SEARCH_TOOL] then
    runtime:add_tool(self:search_tool())
    view = View.new(runtime)
  end
  self.current = view
  if runtime.model.embed and not view:scope().own_fit then
    view.vectors =
      require("hippodb_agent.features.discovery.vectors").new(runtime, view.rest, previous and previous.vectors)
  end
  local memory = memory_feature.of(runtime)
  if memory and runtime.mode.runs_turns then
    self.mirror = self.mirror or require("hippodb_agent.features.discovery.mirror").new(runtime, memory.shared)
    self.mirror:update(view.rest)
  end
  return view
end

---@private
---@param view hippo.ToolView
---@param scope hippo.ToolScope
---@param query hippo.ToolQuery
---@return hippo.Tool[] tools best first
function Discovery:search(view, scope, query)
  query.mask, query.floor = scope.mask, query.floor or self.runtime.settings.discovery_min_activation
  query.likeness = view.vectors
      and not scope.own_fit
      and view.vectors:likeness(query.text, scope.mask, query.is_patient)
    or nil
  return view:ranking():rank(query)
end

---The tools to offer for a message beside the fixed ones, best first.
---@private
---@param query hippo.ToolQuery|{} with only its text and context
---@return hippo.Tool[]
function Discovery:pick(view, scope, query)
  local limit = self.runtime.settings.discovery_max_tools
  if scope.is_whole then return NONE end
  query.limit = limit
  if not scope.own_fit then return self:search(view, scope, query) end
  local picked, room = {}, math.max(limit - (#scope.fixed - #scope.always), SPARE_SLOTS)
  query.floor, query.is_strict = SPARE_FLOOR, true
  for _, tool in ipairs(self:search(view, scope, query)) do
    if not scope.is_fixed[tool.name] and #picked < room then picked[#picked + 1] = tool end
  end
  return picked
end

---What was said last, so that "and the other one?" or "yes, please" finds what it refers to.
---@param turn hippo.Turn
---@return string?
local function last_exchange(turn)
  local turns = turn.conversation.turns
  local messages = turns[#turns] and turns[#turns].messages or NONE
  if not messages[1] then return nil end
  local reply = messages[#messages]
  return messages[1].text .. (reply.role == "assistant" and "\n" .. reply.text:sub(-300) or "")
end

---Sets `turn.tools`: the fixed tools, then the picked and the carried together in order of name.
---@param turn hippo.Turn
function Discovery:prepare(turn)
  local runtime, settings, view = self.runtime, turn.settings, self:view()
  local scope = view:scope(turn.tool_scopes)
  turn.tools, turn.stable_tools = scope.fixed, #scope.fixed
  if scope.is_whole then return end
  local query = { text = turn.text, earlier = not scope.own_fit and last_exchange(turn) or nil }
  local picked, extra = self:pick(view, scope, query), {}
  for _, tool in ipairs(picked) do
    extra[tool.name] = tool
  end

  local room = math.huge
  if settings.tool_limits_enabled then
    room = math.min(settings.max_carried_tools, settings.max_total_tools - #scope.fixed - #picked)
    if #scope.fixed + #picked > settings.max_total_tools then
      runtime:warn("the always-on and discovered tools alone are more than MAX_TOTAL_TOOLS")
    end
  end
  for _, entry in ipairs(recent.list(turn)) do
    local tool = runtime.tools[entry.name]
    if room > 0 and tool and not extra[tool.name] and not scope.is_fixed[tool.name] and turn:in_scope(tool) then
      extra[tool.name], room = tool, room - 1
    end
  end
  recent.note(turn, "found", names_of(picked))

  if next(extra) == nil then return end
  local tools = table.move(scope.fixed, 1, #scope.fixed, 1, {})
  for _, name in ipairs(json.keys(extra)) do
    tools[#tools + 1] = extra[name]
  end
  turn.tools = tools
end

---@param turn hippo.Turn
function Discovery:finish(turn)
  if not turn.calls[1] or not turn.conversation then return end
  local scope, names = self:view():scope(turn.tool_scopes), {}
  for _, call in ipairs(turn.calls) do
    if self.runtime.tools[call.name] and not scope.is_fixed[call.name] then names[#names + 1] = call.name end
  end
  recent.note(turn, "called", names)
end

---The body of `discover_more_tools`.
---@private
---@param turn hippo.Turn
---@param need string
function Discovery:discover_more(turn, need)
  local settings, view = turn.settings, self:view()
  local scope, limit = view:scope(turn.tool_scopes), settings.discovery_max_tools
  local found = self:search(view, scope, { text = turn:mask(need), limit = limit })
  local room = math.huge
  if settings.tool_limits_enabled then
    room =
      math.min(settings.max_mid_turn_tools - (turn:state(M).discovered or 0), settings.max_total_tools - #turn.tools)
  elseif #found == 0 then
    found = scope.rest
  end

  local is_offered, added, held = {}, json.array(), {}
  for _, tool in ipairs(turn.tools) do
    is_offered[tool.name] = true
  end
  for _, tool in ipairs(found) do
    if is_offered[tool.name] then
      held[#held + 1] = tool.name
    elseif #added < room then
      turn:offer(tool)
      added[#added + 1] = tool.name
    end
  end
  turn:state(M).discovered = (turn:state(M).discovered or 0) + #added
  recent.note(turn, "found", added)

  local message = #added > 0 and "You can now call these tools."
    or room <= 0 and "No more tools can be added in this turn."
    or "No other tool matches."
  if held[1] then
    message = ("%s Of those that you already have, these match: %s."):format(message, table.concat(held, ", "))
  end
  return { tools_added = added, message = message }
end

---The request "find_tools": what a message would be offered, best first, without the always-on tools.
---@return string[]? names, hippo.Error? err
function Discovery:find_tools(args)
  local problem =
    require("hippodb_agent.lib.check").fields_problem(args, { query = "string", tool_scopes = "strings?" })
  if problem then return nil, errors.new("invalid", "find_tools: " .. problem) end
  local view = self:view()
  local scope = view:scope(args.tool_scopes)
  local picked = self:pick(view, scope, { text = args.query, is_patient = true })
  if not scope.own_fit then return names_of(picked) end

  local is_offered, names = {}, json.array()
  for _, tool in ipairs(scope.rest) do
    is_offered[tool.name] = scope.is_fixed[tool.name]
  end
  for _, tool in ipairs(picked) do
    is_offered[tool.name] = true
  end
  for _, list in ipairs({ self:search(view, scope, { text = args.query, limit = #scope.rest }), scope.rest }) do
    for _, tool in ipairs(list) do
      if is_offered[tool.name] then
        names[#names + 1], is_offered[tool.name] = tool.name, nil
      end
    end
  end
  return names
end

---The request "tool_index": brings the fabric's `TOOL` concepts up to date, and reports what that took.
---@return hippo.IndexReport
function Discovery:tool_index(args)
  local view = self:view()
  if not self.mirror then
    return { skipped_reason = memory_feature.of(self.runtime) and "the agent is offline" or "MEMORY is off" }
  end
  if args.force == true then self.mirror:update(view.rest, true) end
  return self.mirror:wait()
end

---@param runtime hippo.Runtime
---@param report hippo.Report
local function check_related(runtime, report)
  for _, tool in ipairs(runtime.catalogue:list()) do
    for _, name in ipairs(tool.related or NONE) do
      if not runtime.tools[name] then
        local hint = require("hippodb_agent.lib.check").suggest(name, runtime.tools)
        table.insert(report.warnings, ("tool %q: related: there is no tool %q%s"):format(tool.name, name, hint))
      end
    end
  end
end

---@param runtime hippo.Runtime
function M.when(runtime) return runtime.settings.enable_tool_discovery end

---@param runtime hippo.Runtime
function M.setup(runtime)
  local self = setmetatable({ runtime = runtime }, Discovery)
  runtime:on("ready", function() self:view() end)
  runtime:on("prepare", function(turn) self:prepare(turn) end)
  runtime:on("finish", function(turn) self:finish(turn) end)
  runtime:on("check", check_related)
  runtime:method("find_tools", function(args) return self:find_tools(args) end)
  runtime:method("tool_index", function(args) return self:tool_index(args) end)
end

return M

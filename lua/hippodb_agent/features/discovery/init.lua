---Discovery: a large catalogue, and the rare built-ins, stay out of the tool list. The system prompt names their
---groups, and the definitions that suit a message, or that the model searches for, are added to the conversation.
local View = require("hippodb_agent.features.discovery.view")
local json = require("hippodb_agent.core.json")
local lazy = require("hippodb_agent.lib.lazy")
local memory_feature = require("hippodb_agent.features.memory.feature")
local slices = require("hippodb_agent.lib.slices")
local tables = require("hippodb_agent.lib.tables")

local direct = lazy("hippodb_agent.features.discovery.direct")
local recent = lazy("hippodb_agent.features.discovery.recent")
local requests = lazy("hippodb_agent.features.discovery.requests")

local M = { name = "discovery", after = { "providers", "memory", "seed", "network", "knowledge" } }

-- An agent that lists all its own tools is given at most SPARE_SLOTS rare built-ins with a message, and only those that
-- match as well as SPARE_FLOOR, since a definition stays in every later request.
local SPARE_SLOTS, SPARE_FLOOR = 2, 0.6
---Without DISCOVERY_MAX_TOOLS, this many tools are picked for a message. The first few are defined, the rest only
---named.
local PICKED_TOOLS, DEFINED_TOOLS = 12, 5
---A tool is defined only if it has this share of the best score.
local DEFINED_SHARE = 0.4
---Even small talk shares a word with some tool, and over a conversation such guesses would define most of a modest
---catalogue. So a message that matches below REQUEST_STRENGTH gets one definition for every TOOLS_PER_GUESS tools.
local REQUEST_STRENGTH, TOOLS_PER_GUESS = 0.7, 50
---A message no longer than this may lean on the exchange before it.
local SHORT_BYTES = 80
---After a compaction, the tools that this many of the last turns called are added again.
local RECENT_TURNS = 3
local NONE = {}

---@class hippo.Note
---@field named? string[] the tools that it names without defining them

---@class hippo.Discovery
---@field runtime hippo.Runtime
---@field private current? hippo.ToolView
---@field private sliced_version? integer of the catalogue whose view was last begun in slices
---@field mirror? hippo.ToolMirror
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
---@param view hippo.ToolView
---@return hippo.Tool
function Discovery:search_tool(view)
  local rare = View.groups_of(tables.only(view.rest, View.is_rare))
  return {
    name = View.SEARCH_TOOL,
    description = ("Load a tool that you lack%s."):format(rare ~= "" and ", as for " .. rare or ""),
    parameters = {
      type = "object",
      required = { "need" },
      properties = { need = { type = "string", description = "What to do, in English" } },
    },
    effect = "read",
    builtin = true,
    always_on = true,
    run = function(args, _, call) return self:discover_more(call.turn, args.need) end,
  }
end

---The view of the catalogue as it is now.
---@param can_wait? boolean a large one is then built in slices. Whoever needs it meanwhile builds it at once.
---@return hippo.ToolView
function Discovery:view(can_wait)
  local runtime, previous = self.runtime, self.current
  if previous and previous.version == runtime.catalogue.version then return previous end
  local pace = nil
  if
    can_wait
    and self.sliced_version ~= runtime.catalogue.version
    and #runtime.catalogue:list() >= slices.LONG_LIST
  then
    pace, self.sliced_version = slices.pacer(), runtime.catalogue.version
  end
  local view = View.new(runtime, pace)
  if not view:scope(nil, nil, pace).is_whole and not runtime.tools[View.SEARCH_TOOL] then
    runtime:add_tool(self:search_tool(view))
    view = View.new(runtime, pace)
    view:scope(nil, nil, pace)
  end
  local is_overtaken = pace and (self.current ~= previous or view.version ~= runtime.catalogue.version)
  if is_overtaken then return self:view() end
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

---@param view hippo.ToolView
---@param scope hippo.ToolScope
---@param query hippo.ToolQuery
---@return hippo.Tool[] tools best first
---@return number[]? shares, number? strength
function Discovery:search(view, scope, query)
  query.mask, query.floor = scope.mask, query.floor or self.runtime.settings.discovery_min_activation
  query.likeness = view.vectors
      and not scope.own_fit
      and view.vectors:likeness(query.text, scope.mask, query.is_patient)
    or nil
  return view:ranking():rank(query)
end

---The tools to offer for a message beside the fixed ones, best first.
---@param query hippo.ToolQuery|{} with only its text and context
---@return hippo.Tool[] tools, number[]? shares, number? strength
function Discovery:pick(view, scope, query)
  if scope.is_whole then return NONE end
  query.limit = self.runtime.settings.discovery_max_tools or PICKED_TOOLS
  if not scope.own_fit then return self:search(view, scope, query) end
  local picked = {}
  query.floor, query.is_strict = SPARE_FLOOR, true
  for _, tool in ipairs(self:search(view, scope, query)) do
    if not scope.is_fixed[tool.name] and #picked < SPARE_SLOTS then picked[#picked + 1] = tool end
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

---@param turn hippo.Turn
---@param source string
---@param found hippo.Tool[]
---@param added string[]
local function log(turn, source, found, added)
  if not found[1] then return end
  turn:log("INFO", "DISCOVERY for=%s found=%s added=%d", source, table.concat(names_of(found), ","), #added)
end

---@param picked hippo.Tool[]
---@param shares number[]
---@param most integer
---@param is_strong boolean
---@return hippo.Tool[]
local function worth_defining(picked, shares, most, is_strong)
  local tools = {}
  for i, tool in ipairs(picked) do
    if #tools == most or shares[i] < DEFINED_SHARE then break end
    if not View.is_rare(tool) or i <= (is_strong and SPARE_SLOTS or 0) then tools[#tools + 1] = tool end
  end
  return tools
end

---Names those of the agent's own tools that the request has neither defined nor named.
---@param turn hippo.Turn
---@param tools hippo.Tool[]
local function mention(turn, tools)
  local known, names = turn:offered(), {}
  for _, stored in ipairs(turn.conversation.turns) do
    for _, note in ipairs(stored.notes or NONE) do
      for _, name in ipairs(note.named or NONE) do
        known[name] = true
      end
    end
  end
  for _, tool in ipairs(tools) do
    names[#names + 1] = not known[tool.name] and not View.is_rare(tool) and tool.name or nil
  end
  if not names[1] then return end
  turn:note(("[%s can also add: %s]"):format(View.SEARCH_TOOL, table.concat(names, ", ")), { named = names })
end

---Offers the tools that suit the user's message.
---@param turn hippo.Turn
function Discovery:prepare(turn)
  local view, is_short = self:view(), #turn.text <= SHORT_BYTES or turn.relists_tools
  local scope = view:scope(turn.tool_scopes, turn)
  if scope.is_whole or turn.is_transient then return end
  local query = { text = turn.text, earlier = is_short and not scope.own_fit and last_exchange(turn) or nil }
  local picked, shares, strength = self:pick(view, scope, query)
  if turn.relists_tools then
    log(turn, "message", picked, names_of(picked))
    return recent.relist(turn, scope, picked)
  end
  if not picked[1] then return end

  local wanted = picked
  if shares and not turn.settings.discovery_max_tools then
    local is_strong = strength >= REQUEST_STRENGTH or query.likeness ~= nil
    local guesses = math.max(#scope.rest // TOOLS_PER_GUESS, is_short and 2 or 1)
    wanted = worth_defining(picked, shares, is_strong and DEFINED_TOOLS or math.min(guesses, DEFINED_TOOLS), is_strong)
  end
  log(turn, "message", picked, turn:offer(table.unpack(wanted)))
  mention(turn, picked)
end

---The body of `discover_more_tools`.
---@private
---@param turn hippo.Turn
---@param need string
function Discovery:discover_more(turn, need)
  local settings, view, state = turn.settings, self:view(), turn:state(M)
  local scope, limit = view:scope(turn.tool_scopes, turn), settings.discovery_max_tools or PICKED_TOOLS
  local found = self:search(view, scope, { text = turn:mask(need), limit = limit })
  local most = settings.max_mid_turn_tools or turn.relists_tools and DEFINED_TOOLS
  local room = most and most - (state.discovered or 0) or DEFINED_TOOLS
  if not settings.tool_limits_enabled then
    room, found = math.maxinteger, found[1] and found or scope.rest
  elseif turn.relists_tools then
    room = math.min(room, recent.room(turn))
  end

  local defined, wanted, held = turn:offered(), {}, {}
  for _, tool in ipairs(found) do
    if defined[tool.name] then
      held[#held + 1] = tool.name
    elseif #wanted < room and turn:in_scope(tool) then
      wanted[#wanted + 1] = tool
    end
  end
  local added = json.array(turn:offer(table.unpack(wanted)))
  state.discovered = (state.discovered or 0) + #added
  if turn.relists_tools then recent.note(turn, "found", added) end
  log(turn, "search", found, added)

  local message = #added > 0 and "You can now call these tools."
    or room <= 0 and "No more tools can be added in this turn."
    or "No other tool matches."
  if held[1] then
    message = ("%s Of those that you already have, these match: %s."):format(message, table.concat(held, ", "))
  end
  return { tools_added = added, message = message }
end

---A compaction takes the added definitions away, but a follow-up is likely to need those that were just used.
---@param turn hippo.Turn
local function offer_recent(turn)
  local turns = turn.conversation.turns
  for i = math.max(#turns - RECENT_TURNS, 0) + 1, turn.relists_tools and 0 or #turns do
    for _, message in ipairs(turns[i].messages) do
      local tool = message.name and turn.runtime.tools[message.name]
      if tool and not tool.hidden then turn:offer(tool) end
    end
  end
end

---A model that guessed the arguments of a tool that it had only heard of gets its definition with the error.
---@param call hippo.Call
---@param turn hippo.Turn
local function offer_if_misused(call, turn)
  local is_misused = call.source == "model" and call.error and call.error.code == "invalid_arguments"
  if is_misused and call.tool and not turn.relists_tools then turn:offer(call.tool) end
end

---@param runtime hippo.Runtime
function M.when(runtime) return runtime.settings.enable_tool_discovery end

---@param runtime hippo.Runtime
function M.setup(runtime)
  local self = setmetatable({ runtime = runtime }, Discovery)
  runtime:on("ready", function() self:view(true) end)
  local settings = runtime.settings
  local function scope_of(turn) return self:view():scope(turn.tool_scopes, turn) end
  function runtime.list_tools(turn) return self:view(true):scope(turn.tool_scopes, turn).fixed end
  runtime:add_prompt(function(turn) return not turn.is_transient and scope_of(turn).index or nil end)
  runtime:on("prepare", function(turn)
    self:prepare(turn)
    local scope = scope_of(turn)
    if not (scope.lists_own or turn.is_transient) then direct.advise(turn, scope) end
  end)
  runtime:on("compacted", offer_recent)
  runtime:step("gateway", offer_if_misused)
  if settings.tool_limits_enabled and (settings.max_total_tools or settings.max_carried_tools) then
    runtime:slot("tools", { holds = "nothing" })
    runtime:on("open", function(turn) turn.relists_tools = true end)
    runtime:on("finish", function(turn)
      if turn.calls[1] and turn.conversation then recent.note_calls(turn, scope_of(turn)) end
    end)
  end
  runtime:on("check", function(_, report) requests.check_related(runtime, report) end)
  runtime:method("find_tools", function(args) return requests.find_tools(self, args) end)
  runtime:method("tool_index", function(args) return requests.tool_index(self, args) end)
end

return M

---The head of a request: all that it depends on apart from the conversation. Each head is stored in the journal once,
---under a fingerprint of its content, and each round names its head, so that a trace can build the request again.
local cache = require("hippodb_agent.lib.cache")
local crypto = require("hippodb_agent.core.crypto")
local json = require("hippodb_agent.core.json")
local slices = require("hippodb_agent.lib.slices")

local M = {}

---No caller can name this user, since an id holds no control character.
local OWNER = "\1"
local CACHED_HEADS = 64
local NONE = {}

---@class hippo.Head
---@field id string under which it is stored
---@field key string equal for two heads only if they give the model the same prompt and tools
---@field system string with `{manifest}` left out, since that is the user's
---@field tools hippo.Tool[] the tool list
---@field deferred hippo.Tool[] the other tools in scope, as plain definitions that a note may add
---@field by_name table<string, hippo.Tool> of `deferred`
---@field names? string[] the tool list, if it is picked for each message and so is no part of what is stored
---@field window? integer HISTORY_WINDOW
---@field result_tokens integer TOOL_RESULT_MAX_TOKENS

---@param tools hippo.Tool[]
---@return table[]
local function definitions(tools)
  local list = json.array()
  for i, tool in ipairs(tools) do
    list[i] = { name = tool.name, description = tool.description, parameters = tool.parameters, builtin = tool.builtin }
  end
  return list
end

---@param head hippo.Head as it is stored
---@param id string
---@return hippo.Head
local function complete(head, id)
  head.id, head.key, head.by_name = id, id, {}
  for _, tool in ipairs(head.deferred) do
    head.by_name[tool.name] = tool
  end
  return head
end

---A head whose tool list is `names`, and which adds no others.
---@param base hippo.Head
---@param names string[]
---@return hippo.Head
local function listing(base, names)
  local head = { tools = {}, deferred = NONE, by_name = NONE, names = names }
  head.key = ("%s.%x"):format(base.id, crypto.fingerprint(table.concat(names, " ")))
  for _, name in ipairs(names) do
    head.tools[#head.tools + 1] = base.by_name[name]
  end
  return setmetatable(head, { __index = base })
end

---The tools in scope that are not in `listed`. If the agent has only hidden tools, there are none: those work on other
---tools' results.
---@param turn hippo.Turn
---@param listed hippo.Tool[]
---@return hippo.Tool[]
local function others(turn, listed)
  local tools, is_listed, rest, is_useful = turn.runtime.tools, {}, {}, listed[1] ~= nil
  for _, tool in ipairs(listed) do
    is_listed[tool.name] = true
  end
  for _, name in ipairs(json.keys(tools)) do
    local tool = tools[name]
    if not is_listed[name] and turn:in_scope(tool) and (turn.relists_tools or not tool.traits.reads_history) then
      rest[#rest + 1], is_useful = tool, is_useful or not tool.hidden or turn.relists_tools == true
    end
  end
  return is_useful and turn.settings.enable_tool_discovery and rest or NONE
end

---@param turn hippo.Turn
---@param system string
---@param listed hippo.Tool[]
---@return hippo.Head
local function create(turn, system, listed)
  local runtime, settings, deferred = turn.runtime, turn.settings, others(turn, listed)
  local head = { system = system, window = settings.history_window, result_tokens = settings.tool_result_max_tokens }
  head.tools, head.deferred = definitions(listed), definitions(deferred)
  local body = slices.encode(head)
  local id = ("%x"):format(crypto.fingerprint(body))
  runtime:background({ finish = true }, function()
    local _, err = runtime.journal:append(OWNER, id, 0, { entries = {}, slots = { head = body } })
    if err and err.code ~= "conflict" then error(err) end -- a conflict means that it is there already
  end)
  head.tools = listed
  return complete(head, id)
end

---The tool list, with `read_earlier` once there has been a compaction. Adding it then costs nothing, since the
---compaction loses the cache anyway. An empty list stays empty, since the model may not support tools.
---@param turn hippo.Turn
---@return hippo.Tool[]
local function listed_tools(turn)
  local reader = turn.tools[1] and turn.conversation.compacted and turn.runtime.tools.read_earlier
  if not reader or not turn:in_scope(reader) then return turn.tools end
  local tools = table.move(turn.tools, 1, #turn.tools, 1, {})
  tools[#tools + 1] = reader
  return tools
end

---The head for a turn's next round. It is the same table while nothing changes, so that its encoding is kept.
---With very many tools, it waits.
---@param turn hippo.Turn
---@param system string
---@return hippo.Head
function M.of(turn, system)
  local runtime, listed, names = turn.runtime, listed_tools(turn), json.array()
  local state = runtime:state(M)
  if state.version ~= runtime.catalogue.version then
    state.version, state.heads = runtime.catalogue.version, cache.new(CACHED_HEADS)
  end
  for i, tool in ipairs(listed) do
    names[i] = tool.name
  end
  local scopes = turn.tool_scopes and #turn.tool_scopes .. table.concat(turn.tool_scopes, "\0")
  local key = ("%s %s %s %x "):format(
    turn.has_memory,
    turn.is_transient,
    turn.relists_tools,
    crypto.fingerprint(system)
  ) .. (turn.relists_tools and "" or table.concat(names, " ")) .. (scopes and "\0" .. scopes or "")
  local heads = state.heads -- creating a large one waits, and the tools may change meanwhile
  local head = heads:get(key) or create(turn, system, turn.relists_tools and NONE or listed)
  heads:set(key, head)
  return turn.relists_tools and listing(head, names) or head
end

---Reads a head back.
---@param journal hippo.Journal
---@param id string
---@param names? string[]
---@return hippo.Head? head nil if it is no longer stored
function M.load(journal, id, names)
  local body = assert(journal:load(OWNER, id, 1)).slots.head
  local head = body and complete(json.decode(body), id)
  return head and names and listing(head, names) or head
end

return M

---Documents: the folders that an agent answers from, and the files that come with a message. An agent with neither
---loads only this file.
local M = { name = "knowledge", after = { "gateway", "hooks", "memory", "providers" } }

local TOOLS = {
  {
    name = "knowledge_search",
    description = "Search the documents. Gives the best passages, with their sources.",
    parameters = {
      type = "object",
      required = { "query" },
      properties = { query = { type = "string" }, limit = { type = "integer", minimum = 1, maximum = 20 } },
    },
  },
  {
    name = "knowledge_read",
    description = "Read on in a document, from a passage's `next` or else from the start.",
    parameters = {
      type = "object",
      required = { "source" },
      properties = { source = { type = "string" }, next = { type = "integer", minimum = 0 } },
    },
  },
}
local HINT = "Use knowledge_search to find more of an attachment, or knowledge_read to read on."
local TRAITS = { sees_masked = true, gives_passages = true }

---@param name string
---@return table
local function part(name) return (require("hippodb_agent.features.knowledge." .. name)) end

---@param turn hippo.Turn
---@return boolean
local function has_attachments(turn) return turn.conversation:get("attachments") ~= nil end

---@param runtime hippo.Runtime
---@param library hippo.Library?
local function add_tools(runtime, library)
  for _, tool in ipairs(TOOLS) do
    runtime:add_tool({
      name = tool.name,
      description = tool.description,
      parameters = tool.parameters,
      effect = "read",
      builtin = true,
      always_on = library ~= nil,
      hidden = library == nil,
      traits = TRAITS,
      run = function(args, _, call) return part("search")[tool.name](call.turn, library, args) end,
    })
  end
end

---A request with no tool list has no way to add a tool, and the list must not change within a conversation. So an
---agent without tools gets these as its list only if the conversation began with an attachment.
---@param turn hippo.Turn
---@return boolean has_them
local function offer_tools(turn)
  local tools = { turn.runtime.tools.knowledge_read, turn.runtime.tools.knowledge_search }
  if turn.tools[1] or turn.is_transient then
    turn:offer(table.unpack(tools))
  elseif turn.conversation:get("attachments") == "from_the_start" then
    turn.tools = tools
  else
    return false
  end
  return true
end

---@param runtime hippo.Runtime
function M.setup(runtime)
  local library = next(runtime.role.knowledge or {}) and part("folders").setup(runtime) or nil
  add_tools(runtime, library)
  runtime:slot("attachment", { holds = "content" })
  runtime:slot("attachments", { holds = "nothing" })
  runtime:on("admit", function(turn)
    if turn.knowledge and turn.knowledge[1] and not library then
      require("hippodb_agent.lib.errors").raise("invalid", "knowledge: this agent has no folders")
    end
    if turn.files and not turn:ended() then part("attachments").admit(turn) end
  end)
  runtime:on("prepare", function(turn)
    local has_own = has_attachments(turn)
    local has_tools = library or has_own and offer_tools(turn)
    if has_tools and turn.has_large_file then turn:add_context(HINT) end
    if (library or has_own) and turn.settings.knowledge_passages > 0 and not turn.is_transient then
      part("search").for_message(turn, library)
    end
  end)
  runtime:on("finish", function(turn)
    if turn.files then part("attachments").drop_if_unanswered(turn) end
  end)
  runtime:on("erase", function() part("attachments").forget_indexes(runtime) end)
  function runtime.sources_of(turn)
    local turns = turn.conversation.turns
    local last = turns[#turns]
    local stored = last and last.id == turn.id and last or turn.repeated and turn.conversation:find(turn.id) or nil
    local context = stored and stored.messages[1] and stored.messages[1].context
    local may_have = library or has_attachments(turn) or context and context:find("<attachment ", 1, true)
    return stored and may_have and part("passages").sources(turn, stored) or nil
  end
end

return M

---Memory as a person reads it: pages of concepts and of logged messages, and one concept in full. A HippoDb engine
---ignores the parameters that it lacks, so there a search covers only labels, and a concept has no history.
local client_for = require("hippodb_agent.features.memory.requests").client_for
local errors = require("hippodb_agent.lib.errors")
local exchanges = require("hippodb_agent.features.memory.exchanges")
local json = require("hippodb_agent.core.json")
local memory_feature = require("hippodb_agent.features.memory.feature")
local tables = require("hippodb_agent.lib.tables")

local M = {}

local DEFAULT_PAGE, MAX_PAGE = 50, 200
---Keys and the seed's bookkeeping are not for reading.
local HIDDEN_TYPES = { SEED = true, SAFETY = true }

---@param args { limit: integer? }
---@return integer
local function page_size(args)
  if (args.limit or 0) > MAX_PAGE then errors.raise("invalid", "limit: expected at most %d", MAX_PAGE) end
  return args.limit or DEFAULT_PAGE
end

---Raises if a time was asked for, and the store has answered for the present.
---@param reply table
---@param args { as_of: string? }
local function check_as_of(reply, args)
  if args.as_of and not reply.browsed then errors.raise("unsupported", "this memory server keeps no earlier states") end
end

---@param concepts table[]?
---@param reply table that holds them
---@return table[] shown without their properties, and with an `id` by which the store finds each again
local function visible(concepts, reply)
  local shown = tables.only(concepts or {}, function(each) return not HIDDEN_TYPES[tostring(each.type):upper()] end)
  for _, concept in ipairs(shown) do
    concept.id, concept.properties = reply.browsed and concept.id or concept.label, nil
  end
  return json.array(shown)
end

---@param runtime hippo.Runtime
---@param args table
---@return { concepts: table[], total: integer }
function M.memory_concepts(runtime, args)
  local fields = { query = "string?", as_of = "string?", limit = "integer?", offset = "integer?" }
  local reply = assert(client_for(runtime, "memory_concepts", args, fields):call("list_concepts", {
    browse = true,
    labelLike = args.query,
    asOf = args.as_of,
    limit = page_size(args),
    offset = args.offset,
    excludeTypes = json.keys(HIDDEN_TYPES),
  }))
  check_as_of(reply, args)
  return { concepts = visible(reply.concepts, reply), total = reply.total }
end

---@param runtime hippo.Runtime
---@param args table
---@return table concept with its facts, their `history`, its `events`, and the concepts `linked` and `incoming`
function M.memory_concept(runtime, args)
  local client = client_for(runtime, "memory_concept", args, { concept = "string", as_of = "string?" })
  local concept = assert(client:call("inspect", { label = args.concept, browse = true, asOf = args.as_of }))
  check_as_of(concept, args)
  if not visible({ concept }, concept)[1] then errors.raise("not_found", "no concept is named '%s'", args.concept) end
  concept.linked, concept.incoming = visible(concept.linked, concept), visible(concept.incoming, concept)
  concept.events, concept.timeline = concept.events or concept.timeline or json.array(), nil
  concept.history = concept.browsed and assert(client:call("fact_history", { label = concept.id })).history or nil
  concept.browsed = nil
  return concept
end

---@param runtime hippo.Runtime
---@param args table
---@return { messages: table[], total: integer? } the user's own exchanges, the latest first
function M.memory_messages(runtime, args)
  local fields = { query = "string?", limit = "integer?", offset = "integer?" }
  local client = client_for(runtime, "memory_messages", args, fields)
  local author = not memory_feature.of(runtime).is_private and exchanges.author(args.user) or nil
  local wish =
    { q = args.query, sessionPrefix = author and author .. ":", limit = page_size(args), offset = args.offset }
  local reply, messages = assert(client:call("conversations", wish)), json.array()
  for i = #reply.conversations, 1, -1 do
    local entry = reply.conversations[i]
    if not author or exchanges.is_by(entry.sessionId, author) then
      messages[#messages + 1] = {
        id = entry.id,
        request = entry.request,
        reply = entry.reply,
        at = entry.time or entry.timestamp,
        conversation = author and entry.sessionId:sub(#author + 2) or entry.sessionId,
      }
    end
  end
  return { messages = messages, total = reply.total }
end

return M

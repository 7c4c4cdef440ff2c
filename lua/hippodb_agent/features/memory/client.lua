---A client of one fabric. Each operation of the memory interface is a method that takes its request as a table.
local check = require("hippodb_agent.lib.check")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local tables = require("hippodb_agent.lib.tables")
local time = require("hippodb_agent.core.time")

---Makes a client's call through `call`, and may change or refuse it.
---@alias hippo.MemoryWrapper fun(call: function, op: string, args: table): table?, hippo.Error?

---@class hippo.MemoryViewOptions
---@field create? boolean true: an absent fabric reads as empty and is made by the first write
---@field observe? fun(op: string, fabric: string, args: table, reply: table?, err: hippo.Error?, ms: number)

---@class hippo.Memory
---@field name string the fabric's
---@field handle hippo.MemoryHandle
---@field embeddings? hippo.MemoryEmbeddings
---@field wrapper? hippo.MemoryWrapper|false
---@field private is_remote boolean
---@field private lacks table<string, boolean> by operation, as far as the server has shown; shared by all views
---@field language? string
---@field private create boolean
---@field private observe? function
---@field private is_view? boolean
---@field [string] fun(self: hippo.Memory, args?: table|string): table?, hippo.Error?
local Client = {}

local VIEW_OPTIONS = { create = "boolean?", observe = "function?" }

local TAKES_LANGUAGE = tables.by_key({ "ingest", "link", "event", "log_conversation", "batch", "import" })

---The field that an operation's method sets when it is given a string.
local MAIN_FIELD = {
  think = "about",
  query = "question",
  search = "query",
  recall = "query",
  inspect = "label",
  fact_history = "label",
  conflict = "id",
  undo_merge = "id",
  import = "text",
  create_fabric = "name",
}

---The protocol mixes two styles, and ignores a field in the wrong one: `as_of` would be answered from the present.
local TWO_WORD_FIELDS = " asOf cascadeInverse edge_type excludeSession excludeTypes ignoreMissing kept_id labelLike"
  .. " llmReplied maxResults minActivation minScore onlyReplied roundCount sessionId skip_identity_check tagMode"
  .. " tagSeed temporalDirection toolsUsed topK "

---@param args any
---@return string? problem
local function misspelling(args)
  for key in pairs(type(args) == "table" and args or {}) do
    local name = tostring(key)
    local other = name:find("_") and name:gsub("_(%l)", string.upper) or name:gsub("%u", "_%0"):lower()
    if other ~= name and TWO_WORD_FIELDS:find(" " .. other .. " ", 1, true) then
      return ("%s is spelt %s"):format(name, other)
    end
  end
end

---Every operation, with whether all servers have it.
---@type table<string, boolean>
local is_standard = {}
for _, operation in ipairs(require("hippodb_agent.core.memory").operations()) do
  local name = operation.name
  is_standard[name] = operation.standard
  Client[name] = function(self, args)
    if type(args) == "string" and MAIN_FIELD[name] then args = { [MAIN_FIELD[name]] = args } end
    local problem = misspelling(args)
    if problem then return nil, errors.new("invalid", name .. ": " .. problem) end
    return self:call(name, args --[[@as table]])
  end
end

---@param name string
---@return hippo.Error?
local function retirement(name)
  local reason = require("hippodb_agent.features.memory.retired")[name]
  return reason and errors.new("capability_removed", ("%s was removed from HippoDb: %s"):format(name, reason))
end

setmetatable(Client, {
  __index = function(_, name)
    local err = type(name) == "string" and retirement(name)
    return err and function() return nil, err end or nil
  end,
})

local meta = { __index = Client, __close = function(self) self:close() end, __name = "hippo.Memory" }

---@param handle hippo.MemoryHandle
---@param options hippo.MemoryOptions
---@return hippo.Memory
function Client.new(handle, options)
  local embed = not options.url and options.embed
  return setmetatable({
    handle = handle,
    name = options.fabric or "default",
    is_remote = options.url ~= nil,
    lacks = {},
    language = options.language or false,
    create = options.create ~= false,
    observe = options.observe or false,
    embeddings = embed and require("hippodb_agent.features.memory.embeddings").new(embed, options.embedding_model)
      or false,
    is_view = false,
    wrapper = false,
  }, meta)
end

---A client of another fabric in the same place. It costs nothing, and lasts until this one is closed.
---@param name string
---@param options? hippo.MemoryViewOptions by default this client's
---@return hippo.Memory
function Client:fabric(name, options)
  check.type("fabric: name", name, "string")
  local view = tables.with(self, { name = name, is_view = true })
  if options then
    check.fields("fabric", options, VIEW_OPTIONS)
    if options.create ~= nil then view.create = options.create end
    view.observe = options.observe or view.observe
  end
  return setmetatable(view, meta)
end

---Closing a client that `fabric` gave does nothing.
function Client:close()
  if not self.is_view then self.handle:close() end
end

---Whether calls cross a network, and so may be slow or fail for a while.
---@return boolean
function Client:can_be_down() return self.is_remote end

---False once the server has refused the operation as one that it lacks.
---@param op string
---@return boolean
function Client:may_offer(op) return not self.lacks[op] end

---Whether this is a HippoDb engine, which has no batches and takes a new label for any stored one that contains it.
---The first call asks the server, and one that does not answer counts as an engine.
---@return boolean
function Client:is_engine()
  if self.is_remote and self.lacks.batch == nil then
    local reply, err = self:batch({ calls = json.array() })
    if not (reply or err and err.code == "unsupported") then return true end
    self.lacks.batch = not reply
  end
  return self.lacks.batch == true
end

---Makes the call as it is, with no embedding and unobserved.
---@param op string
---@param args? table
---@return table? reply, hippo.Error? err
function Client:send(op, args)
  if self.language and TAKES_LANGUAGE[op] then args = tables.with(args or {}, { language = self.language }) end
  local reply, code = self.handle:call(op, self.name, args, self.create)
  if not code then return reply end
  if code == "unsupported" and not is_standard[op] then self.lacks[op] = true end
  return nil, errors.new(code, tostring(reply.error or code), { details = reply })
end

---@param op string
---@param args? table
---@return table? reply, hippo.Error? err
function Client:call(op, args)
  if is_standard[op] == nil then
    return nil,
      retirement(op) or errors.new(
        "invalid",
        ("memory has no operation %q%s"):format(op, check.suggest(op, is_standard))
      )
  end
  check.type(op, args, "table?")
  args = args or {}
  if op == "create_fabric" and args.name == nil then args = { name = self.name } end
  local started = self.observe and time.monotonic_ms()
  local function call(name, request)
    if self.embeddings then return self.embeddings:call(self, name, request) end
    return self:send(name, request)
  end
  local reply, err
  if self.wrapper then
    reply, err = self.wrapper(call, op, args)
  else
    reply, err = call(op, args)
  end
  if started then self.observe(op, self.name, args, reply, err, time.monotonic_ms() - started) end
  return reply, err
end

---Fails if the fabric holds embeddings that the embedder's cannot be compared with.
---@return true? usable, hippo.Error? err
function Client:check_embeddings()
  if not self.embeddings then return true end
  return self.embeddings:check(self)
end

local CONCEPT_FIELDS = {
  id = "string?",
  type = "string?",
  description = "string?",
  tags = "strings?",
  aliases = "strings?",
  properties = "table?",
  facts = "table?",
  timeline = "table?",
  clusters = "table?",
  links = "table?",
}

---Facts may be given as a map, whose value is a list for an attribute that has several. Any other table is kept as
---JSON, and a null is no value.
---@param facts? table
---@return table?
local function fact_list(facts)
  if not facts or facts[1] then return facts end
  local list = json.array()
  for _, attribute in ipairs(json.keys(facts)) do
    local value = facts[attribute]
    local several = json.kind(value) == "array" or type(value) == "table" and next(value) == nil
    for _, one in ipairs(several and value or { value }) do
      if one ~= json.null then
        local text = type(one) == "string" and one or json.encode(one)
        list[#list + 1] = { attribute = attribute, value = text, multi = several or nil }
      end
    end
  end
  return list
end

---Makes the calls in one transaction, where the back end has those.
---@param calls { op: string, args: table }[]
---@return table[]? replies, hippo.Error? err
function Client:call_all(calls)
  if calls[2] and self:may_offer("batch") then
    local reply, err = self:call("batch", { calls = calls })
    if reply or not err or err.code ~= "unsupported" then return reply and reply.results, err end
  end
  local replies = {}
  for index, call in ipairs(calls) do
    local reply, err = self:call(call.op, call.args)
    if not reply then return nil, err end
    replies[index] = reply
  end
  return replies
end

---@param self hippo.Memory
---@param concept table with its `links`
---@return table? reply, hippo.Error? err
local function write(self, concept)
  local calls = { { op = "ingest", args = { concepts = { concept } } } }
  for _, link in ipairs(concept.links or {}) do
    local args = tables.with({ from = concept.id or concept.label }, type(link) == "table" and link or { to = link })
    calls[#calls + 1] = { op = "link", args = args }
  end
  concept.links, concept.facts = nil, fact_list(concept.facts)
  local replies, err = self:call_all(calls)
  if not replies then return nil, err end
  local reply = table.remove(replies, 1)
  local result = reply.results and reply.results[1] or { created = reply.identity_status ~= nil }
  -- The protocol calls every new concept PENDING, and says nothing of an old one.
  local stored = self:call("inspect", { label = result.id or reply.concept or concept.label }) or {}
  reply.label, reply.type = stored.label or reply.concept, stored.type or reply.type
  reply.identity_status = type(stored.properties) == "table" and stored.properties._identity_status
    or reply.identity_status
  reply.facts_set, reply.facts_superseded = reply.factsSet, reply.factsSuperseded
  reply.id, reply.created, reply.changed, reply.links = result.id, result.created, result.changed, json.array(replies)
  reply.changed = reply.changed or tables.only(replies, function(link) return link.created end)[1] ~= nil
  return reply
end

---Writes one concept and its links. The reply is ingest's, with the concept's `id`, `label`, `type` and
---`identity_status`, and `created`, `changed` and `links`.
---@param label string
---@param fields? table those of an ingested concept, and `links`: labels, or link requests without `from`
---@return table? reply, hippo.Error? err
function Client:learn(label, fields)
  check.type("learn: label", label, "string")
  check.fields("learn", fields or {}, CONCEPT_FIELDS)
  return write(self, tables.with({ label = label }, fields))
end

---Like `learn`, but the concept must exist, and a given type or description takes the place of the old one.
---@param label string
---@param fields table
---@return table? reply, hippo.Error? err
function Client:update_concept(label, fields)
  check.type("update_concept: label", label, "string")
  check.fields("update_concept", fields, CONCEPT_FIELDS)
  local old, err = self:call("inspect", { label = fields.id or label })
  if not old then return nil, err end
  local concept = tables.with({ label = label }, fields)
  local description, was = fields.description, old.description or ""
  local shortens = description and description ~= was and #description <= #was
  if not shortens and not (fields.type and old.type and fields.type ~= old.type) then return write(self, concept) end

  concept.replace, concept.description = true, description or was
  concept.properties = tables.with(old.properties or {}, fields.properties)
  for _, list in ipairs({ "tags", "aliases" }) do
    local names, added = old[list] or json.array(), fields[list] or {}
    concept[list] = table.move(added, 1, #added, #names + 1, names)
  end
  return write(self, concept)
end

---@return string? line, hippo.Error? err
function Client:manifest()
  local stats, err = self:call("stats")
  if not stats then return nil, err end
  return ("Fabric: %s | Concepts: %s | Edges: %s"):format(self.name, stats.concepts or 0, stats.edges or 0)
end

return Client

-- Builds a request body as a list of pieces. Each tool and message is encoded once for a model, and C joins the list.
local added = require("hippodb_agent.features.providers.added")
local json = require("hippodb_agent.core.json")
local lazy = require("hippodb_agent.lib.lazy")
local transcript = require("hippodb_agent.features.providers.transcript")

local large_media = lazy("hippodb_agent.features.providers.large_media")
local schemas = lazy("hippodb_agent.features.providers.schemas", "transient")

local M = {}

---The translation into one wire format. Its replies are decoded by the C decoder of the same name.
---@class hippo.Dialect
---@field url fun(model: hippo.ModelInfo, stream: boolean): string
---@field auth? fun(key: string?): table<string, string> By default, a bearer token.
---@field head fun(model: hippo.ModelInfo, shape: hippo.RequestShape): table The fields beside tools and messages.
---@field effort fun(word: string): table The fields that ask for an effort by name.
---@field output fun(schema: table, model: hippo.ModelInfo): table? The fields that ask for a schema, if it can be sent.
---@field schema? fun(node: table) Adapts one node of a schema.
---@field tool fun(name: string, description: string, parameters: table): string
---@field message fun(message: hippo.Message, model: hippo.ModelInfo): string
---@field assemble fun(pieces: string[], request: hippo.WireRequest) Appends the rest of the body.
---@field adjust? fun(request: hippo.WireRequest) Changes the shape to suit the history.
---@field native? fun(parts: hippo.ReplyPart[]): hippo.ReplyPart[] Condenses a reply's parts before they are stored.
---@field added? fun(tools: hippo.Tool[], encoded: table<hippo.Tool, string|false>, model: hippo.ModelInfo): string
---@field inspect? fun(request: hippo.WireRequest, reply: hippo.Reply): string? A warning about the reply.

---@class hippo.ModelRow
---@field cache_key? string|false The field by which the provider routes a conversation to its cache.

---All that a request's head depends on.
---@class hippo.RequestShape
---@field stream boolean
---@field effort? string
---@field max_tokens integer

---@class hippo.WireRequest: hippo.RequestShape
---@field model hippo.ModelInfo
---@field system? string As a JSON string.
---@field tools string[] Encoded.
---@field messages hippo.Message[]
---@field encoded table<hippo.Message, string>
---@field cache boolean Whether to mark the prompt for caching.
---@field deferred? string[] The encoded tools that the model may be given later, if it takes them by itself.
---@field ask hippo.Ask
---@field has_large_media? boolean

local THINKING_TOKENS = { low = 1024, medium = 2048, high = 4096 }

---The output limit of an ask: the answer's own share, plus room for reasoning, within what the model can give.
---@param model hippo.ModelInfo
---@param answer_tokens integer
---@param effort? string
---@return integer
function M.output_limit(model, answer_tokens, effort)
  local fields = model.efforts and model.efforts[effort]
  local room = fields and THINKING_TOKENS[effort] or model.thinks and THINKING_TOKENS.high or 0
  return math.min(answer_tokens + room, model.max_output or math.maxinteger, model.context // 2)
end

local function merge(into, fields)
  for key, value in pairs(fields or {}) do
    if type(value) == "table" and type(into[key]) == "table" and not value[1] then
      into[key] = merge(merge({}, into[key]), value)
    else
      into[key] = value
    end
  end
  return into
end

---A table that encodes each key on first use, and forgets it with the key.
local function encodings(encode)
  return setmetatable({}, {
    __mode = "k",
    __index = function(cache, key)
      local bytes = encode(key)
      cache[key] = bytes
      return bytes
    end,
  })
end

---Appends `items` with commas between them, looked up in `encoded` if that is given.
---@param pieces string[]
---@param items any[]
---@param encoded? table<any, string>
function M.list(pieces, items, encoded)
  local n = #pieces
  for i = 1, #items do
    if i > 1 then
      n = n + 1
      pieces[n] = ","
    end
    n = n + 1
    pieces[n] = encoded and encoded[items[i]] or items[i]
  end
end

---Appends `open`, the encoded tools and `close`, unless there are none.
---@param pieces string[]
---@param request hippo.WireRequest
---@param open string
---@param close string
function M.tools(pieces, request, open, close)
  if not request.tools[1] then return end
  pieces[#pieces + 1] = open
  M.list(pieces, request.tools)
  pieces[#pieces + 1] = close
end

---@class hippo.Encoder
---@field model hippo.ModelInfo
---@field dialect hippo.Dialect
---@field settings hippo.Settings
---@field names table<string, string> The tools' own names, by the names that they are offered under.
---@field package tools table<hippo.Tool, string|false>
---@field package lists table<hippo.Tool[], string[]>
---@field package messages table<hippo.Message, string>
---@field package extensions table<hippo.Tool[], hippo.Extension> By the deferred tools.
---@field package split? table<hippo.Message, string[]> For large_media.lua.
---@field private placed? table<hippo.Message, table> For media.lua.
---@field private heads table<string, string>
---@field private system_text? string
---@field private system_json? string
local Encoder = {}
Encoder.__index = Encoder

---@param model hippo.ModelInfo
---@param dialect hippo.Dialect
---@param settings hippo.Settings
---@param warn fun(message: string)
---@return hippo.Encoder
function M.encoder(model, dialect, settings, warn)
  local self = setmetatable({ model = model, dialect = dialect, settings = settings, names = {}, heads = {} }, Encoder)
  self.tools = encodings(function(tool)
    local parameters = schemas.parameters(tool.parameters, dialect.schema)
    if not parameters then
      warn(("tool %s is not offered to %s: its parameters are not an object"):format(tool.name, model.id))
      return false
    end
    local name = transcript.tool_name(tool.name, model)
    self.names[name] = tool.name
    return dialect.tool(name, tool.description or "", parameters)
  end)
  self.lists = encodings(function(tools)
    local list = {}
    for i = 1, #tools do
      list[#list + 1] = self.tools[tools[i]] or nil
    end
    return list
  end)
  self.messages = encodings(function(message)
    if message.role == "tools" then return dialect.added(message.tools, self.tools, model) end
    if not message.images then return dialect.message(message, model) end
    self.split = self.split or setmetatable({}, { __mode = "k" })
    local encoded, pieces = large_media.encode(message, function(each) return dialect.message(each, model) end)
    self.split[message] = pieces
    return encoded
  end)
  self.extensions = setmetatable({}, { __mode = "k" })
  return self
end

---@private
function Encoder:head(request, output)
  local key = ("%s %s %d"):format(request.stream, request.effort, request.max_tokens)
  if not output and self.heads[key] then return self.heads[key] end
  local model = self.model
  local effort = model.efforts and model.efforts[request.effort or "default"] or nil
  if type(effort) == "string" then effort = self.dialect.effort(effort) end
  local fields = merge(self.dialect.head(model, request), effort)
  local head = json.encode(merge(merge(fields, output), model.body)):sub(1, -2)
  if not output then self.heads[key] = head end
  return head
end

---Asks for `ask.output` through the provider's own means, where it has them. A note has asked for it in words.
---@private
---@return table? fields
function Encoder:ask_for_output(request)
  local schema, mode = request.ask.output, self.model.output
  if schema.type == "object" and (mode == "native" or mode and not request.tools[1]) then
    return self.dialect.output(schema, self.model)
  end
end

local NO_TOOLS = {}

---How this model is given the tools that are added to an ask's list; nil if there can be none.
---@param ask hippo.Ask
---@return hippo.Extension?
function Encoder:extension(ask)
  if not (ask.deferred and ask.deferred[1]) then return nil end
  self.extensions[ask.deferred] = self.extensions[ask.deferred] or added.extension(self.model, ask.tools, ask.deferred)
  return self.extensions[ask.deferred]
end

---@param ask hippo.Ask
---@param stream boolean
---@param cache boolean
---@return string[] pieces, hippo.WireRequest request
function Encoder:encode(ask, stream, cache)
  local model, dialect = self.model, self.dialect
  if ask.system ~= self.system_text then
    self.system_text, self.system_json = ask.system, not transcript.blank(ask.system) and json.encode(ask.system) or nil
  end
  local answer_tokens = ask.max_tokens or self.settings.llm_max_output_tokens
  local extension, messages = self:extension(ask), ask.messages
  if extension then messages = added.rewrite(extension, messages) end
  if not model.first_party then
    messages = require("hippodb_agent.features.providers.call_wrappers").replay(messages) or messages
  end
  for i = 1, #messages do
    if messages[i].media then
      self.placed = self.placed or setmetatable({}, { __mode = "k" })
      messages = require("hippodb_agent.features.providers.media").rewrite(messages, model, self.placed)
      break
    end
  end
  local request = {
    model = model,
    ask = ask,
    stream = stream,
    cache = cache,
    effort = ask.reasoning_effort,
    max_tokens = M.output_limit(model, answer_tokens, ask.reasoning_effort),
    system = self.system_json,
    tools = self.lists[extension and extension.tools or ask.tools or NO_TOOLS],
    deferred = extension and not extension.dispatcher and self.lists[ask.deferred] or nil,
    messages = transcript.prepare(messages, model),
    encoded = self.messages,
  }
  local output = ask.output and self:ask_for_output(request)
  if dialect.adjust then dialect.adjust(request) end
  local pieces = { self:head(request, output) }
  if cache and model.cache_key and ask.cache_key then
    pieces[2] = (',"%s":"%s"'):format(model.cache_key, ask.cache_key)
  end
  dialect.assemble(pieces, request)
  if self.split and next(self.split) then
    pieces, request.has_large_media = large_media.restore(pieces, request, self.split), true
  end
  return pieces, request
end

return M

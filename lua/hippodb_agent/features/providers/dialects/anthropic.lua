-- Anthropic Messages. Tools and user-side blocks are encoded without their closing brace, so that a cache mark can
-- follow any of them with no new encoding.
local json = require("hippodb_agent.core.json")
local transcript = require("hippodb_agent.features.providers.transcript")

local encode = json.encode

---@class hippo.AnthropicDialect: hippo.Dialect
local M = {}

function M.url(model) return model.base_url .. "/messages" end

function M.auth(key) return { ["x-api-key"] = key, ["anthropic-version"] = "2023-06-01" } end

function M.head(model, shape) return { model = model.name, max_tokens = shape.max_tokens, stream = shape.stream } end

function M.effort(word) return { thinking = { type = "adaptive" }, output_config = { effort = word } } end

local UNSUPPORTED = {
  "minimum",
  "maximum",
  "exclusiveMinimum",
  "exclusiveMaximum",
  "multipleOf",
  "minLength",
  "maxLength",
  "minItems",
  "maxItems",
  "uniqueItems",
  "minProperties",
  "maxProperties",
  "format",
  "pattern",
}
local INEXPRESSIBLE = { "$ref", "oneOf", "allOf", "not", "if", "patternProperties", "prefixItems", "contains" }
local MAX_OPTIONAL, MAX_UNIONS = 24, 16

function M.output(schema)
  local schemas = require("hippodb_agent.features.providers.schemas")
  local possible, optional, unions = true, 0, 0
  local copy = schemas.copy(schema, function(node)
    for _, keyword in ipairs(UNSUPPORTED) do
      schemas.describe_instead(node, keyword)
    end
    for _, keyword in ipairs(INEXPRESSIBLE) do
      possible = possible and node[keyword] == nil
    end
    possible = possible and (node.type or node.anyOf or node.enum) ~= nil
    if node.anyOf or type(node.type) == "table" then unions = unions + 1 end
    if schemas.has_type(node, "object") then
      -- Objects must be closed, which would empty one that is meant as a map.
      possible = possible and node.properties ~= nil and not node.additionalProperties
      node.additionalProperties = false
      for _ in pairs(node.properties or {}) do
        optional = optional + 1
      end
      optional = optional - #(node.required or {})
    end
  end)
  if possible and optional <= MAX_OPTIONAL and unions <= MAX_UNIONS then
    return { output_config = { format = { type = "json_schema", schema = copy } } }
  end
end

function M.tool(name, description, parameters)
  return ('{"name":"%s","description":%s,"input_schema":%s'):format(name, encode(description), encode(parameters))
end

local function files_of(message)
  local blocks = {}
  for i, image in ipairs(message.images or {}) do
    blocks[i] = ('{"type":"%s","source":{"type":"base64","media_type":%s,"data":%s}}'):format(
      image.media_type == "application/pdf" and "document" or "image",
      encode(image.media_type),
      encode(image.data)
    )
  end
  return blocks
end

local function user(message)
  local blocks = files_of(message)
  blocks[#blocks + 1] = '{"type":"text","text":' .. encode(transcript.user_text(message))
  return table.concat(blocks, ",")
end

local function result(message)
  local said = encode(transcript.result_text(message))
  if message.images then
    said = ('[{"type":"text","text":%s},%s]'):format(said, table.concat(files_of(message), ","))
  end
  return '{"type":"tool_result","tool_use_id":"'
    .. message.id
    .. '","content":'
    .. said
    .. (message.is_error and ',"is_error":true' or "")
end

local function block(part, model)
  if part.kind == "call" then
    return '{"type":"tool_use","id":"'
      .. part.call.id
      .. '","name":"'
      .. transcript.tool_name(part.call.name, model)
      .. '","input":'
      .. part.call.arguments
      .. "}"
  elseif part.kind == "thinking" then
    return ('{"type":"thinking","thinking":%s,"signature":%s}'):format(encode(part.text), encode(part.tag or ""))
  elseif part.kind == "opaque" then
    return part.text
  elseif not transcript.blank(part.text) then
    return '{"type":"text","text":' .. encode(part.text) .. "}"
  end
end

local function assistant(message, model)
  local blocks = {}
  for _, part in ipairs((transcript.parts(message, model))) do
    blocks[#blocks + 1] = block(part, model)
  end
  return table.concat(blocks, ",")
end

local BY_ROLE = { user = user, assistant = assistant, tool = result }

function M.message(message, model) return BY_ROLE[message.role](message, model) end

function M.added(tools, _, model)
  local blocks = {}
  for i, tool in ipairs(tools) do
    blocks[i] = ('{"type":"tool_addition","tool":{"type":"tool_reference","name":"%s"}'):format(
      transcript.tool_name(tool.name, model)
    )
  end
  return table.concat(blocks, "},")
end

---With a thinking budget, a turn must open with a thinking block. One that another model opened has none.
function M.adjust(request)
  local model, messages = request.model, request.messages
  local fields = model.efforts and model.efforts[request.effort]
  if type(fields) ~= "table" or not (fields.thinking and fields.thinking.budget_tokens) then return end
  local opening = messages[transcript.last_user(messages) + 1]
  if opening and not (opening.native and opening.native.model == model.id) then request.effort = nil end
end

local MARK = ',"cache_control":{"type":"ephemeral"}'

---Deferred tools lie outside the cached prefix, and may carry no mark.
local function add_tools(pieces, request, mark)
  local tools, n = request.tools, #pieces
  if not tools[1] then return end
  for i = 1, #tools do
    pieces[n + 1], pieces[n + 2] = i == 1 and ',"tools":[' or "},", tools[i]
    n = n + 2
  end
  pieces[n + 1], n = mark, n + 1
  for _, tool in ipairs(request.deferred or {}) do
    pieces[n + 1], pieces[n + 2], pieces[n + 3] = "},", tool, ',"defer_loading":true'
    n = n + 3
  end
  pieces[n + 1] = "}]"
end

local ROLES = { user = "user", tool = "user", assistant = "assistant", tools = "system" }
-- What ends a message and opens the next. Results and user text share one message.
local CLOSE = { user = "}]},", system = "}]},", assistant = "]}," }
local OPEN = {
  user = '{"role":"user","content":[',
  system = '{"role":"system","content":[',
  assistant = '{"role":"assistant","content":[',
}

---A mark finds a cached prefix only within 20 blocks, which a round of many calls can pass. So the end of the request
---before this one is marked again, beside the end of this one.
function M.assemble(pieces, request)
  local mark = request.cache and MARK or ""
  add_tools(pieces, request, mark)
  local n = #pieces
  if request.system then
    pieces[n + 1], pieces[n + 2], pieces[n + 3] = ',"system":[{"type":"text","text":', request.system, mark .. "}]"
    n = n + 3
  end
  local messages, encoded, previous = request.messages, request.encoded, nil
  local last_reply = #messages
  while last_reply > 0 and messages[last_reply].role ~= "assistant" do
    last_reply = last_reply - 1
  end
  for i = 1, #messages do
    local role = ROLES[messages[i].role]
    pieces[n + 1] = i == 1 and ',"messages":[' or role == previous and "}," or CLOSE[previous]
    pieces[n + 2] = role == previous and "" or OPEN[role]
    pieces[n + 3] = encoded[messages[i]]
    n, previous = n + 3, role
    if i + 1 == last_reply then
      pieces[n + 1], n = mark, n + 1
    end
  end
  pieces[n + 1] = previous == "assistant" and "]}]}" or mark .. "}]}]}"
end

return M

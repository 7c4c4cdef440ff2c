-- OpenAI Responses, also offered by xAI and DeepSeek. Nothing is stored at the provider: reasoning travels encrypted.
local body = require("hippodb_agent.features.providers.body")
local chat = require("hippodb_agent.features.providers.dialects.chat")
local json = require("hippodb_agent.core.json")
local transcript = require("hippodb_agent.features.providers.transcript")

local encode = json.encode

---@class hippo.ResponsesDialect: hippo.Dialect
local M = {}

function M.url(model) return model.base_url .. "/responses" end

function M.head(model, shape)
  return {
    model = model.name,
    stream = shape.stream,
    store = false,
    max_output_tokens = shape.max_tokens,
    include = (model.efforts or model.thinks) and { "reasoning.encrypted_content" } or nil,
  }
end

function M.effort(word) return { reasoning = { effort = word, summary = word ~= "none" and "auto" or nil } } end

function M.output(schema, model)
  if model.output == "json" then return { text = { format = { type = "json_object" } } } end
  local format = chat.format(schema)
  format.type = "json_schema"
  return { text = { format = format } }
end

function M.tool(name, description, parameters)
  return ('{"type":"function","name":"%s","description":%s,"parameters":%s,"strict":false}'):format(
    name,
    encode(description),
    encode(parameters)
  )
end

local function content_of(message, said)
  local parts = {}
  for i, image in ipairs(message.images or {}) do
    local is_pdf = image.media_type == "application/pdf"
    local opening = is_pdf and '"input_file","filename":"file.pdf","file_data":' or '"input_image","image_url":'
    parts[i] = '{"type":' .. opening .. chat.data_url(image) .. "}"
  end
  parts[#parts + 1] = '{"type":"input_text","text":' .. encode(said) .. "}"
  return "[" .. table.concat(parts, ",") .. "]"
end

local function user(message)
  return '{"role":"user","content":' .. content_of(message, transcript.user_text(message)) .. "}"
end

local function result(message)
  local said = transcript.result_text(message)
  return '{"type":"function_call_output","call_id":"'
    .. message.id
    .. '","output":'
    .. (message.images and content_of(message, said) or encode(said))
    .. "}"
end

---An item keeps its id, by which the server pairs it with the reasoning before it.
local function item(part, model)
  local id = part.tag and ',"id":' .. encode(part.tag) or ""
  if part.kind == "call" then
    return '{"type":"function_call"'
      .. id
      .. ',"call_id":"'
      .. part.call.id
      .. '","name":"'
      .. transcript.tool_name(part.call.name, model)
      .. '","arguments":'
      .. encode(part.call.arguments)
      .. "}"
  elseif part.kind == "opaque" then
    return part.text
  elseif part.kind == "text" then
    return '{"type":"message"'
      .. id
      .. (part.phase and ',"phase":' .. encode(part.phase) or "")
      .. ',"role":"assistant","status":"completed","content":[{"type":"output_text","annotations":[],"text":'
      .. encode(part.text)
      .. "}]}"
  end
end

local function assistant(message, model)
  local parts, native = transcript.parts(message, model)
  local items = {}
  while parts[#parts].kind == "opaque" do
    parts[#parts] = nil
  end -- reasoning that led to nothing is refused
  for _, part in ipairs(parts) do
    local plain = not native and part.kind == "text"
    items[#items + 1] = plain and '{"role":"assistant","content":' .. encode(part.text) .. "}" or item(part, model)
  end
  return table.concat(items, ",")
end

local BY_ROLE = { user = user, assistant = assistant, tool = result }

function M.message(message, model) return BY_ROLE[message.role](message, model) end

function M.added(tools, encoded)
  local definitions = {}
  for _, tool in ipairs(tools) do
    definitions[#definitions + 1] = encoded[tool] or nil
  end
  return '{"type":"additional_tools","role":"developer","tools":[' .. table.concat(definitions, ",") .. "]}"
end

function M.assemble(pieces, request)
  body.tools(pieces, request, ',"tools":[', "]")
  if request.system then
    pieces[#pieces + 1] = ',"instructions":'
    pieces[#pieces + 1] = request.system
  end
  pieces[#pieces + 1] = ',"input":['
  body.list(pieces, request.messages, request.encoded)
  pieces[#pieces + 1] = "]}"
end

return M

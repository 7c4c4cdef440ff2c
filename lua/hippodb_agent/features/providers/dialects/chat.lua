-- OpenAI Chat Completions, and the variants of Mistral, xAI, DeepSeek, Groq, OpenRouter and compatible servers.
local body = require("hippodb_agent.features.providers.body")
local json = require("hippodb_agent.core.json")
local transcript = require("hippodb_agent.features.providers.transcript")

local encode = json.encode

---@class hippo.ChatDialect: hippo.Dialect
local M = {}

function M.url(model) return model.base_url .. "/chat/completions" end

function M.head(model, shape)
  return {
    model = model.name,
    stream = shape.stream,
    stream_options = shape.stream and model.stream_usage ~= false and { include_usage = true } or nil,
    [model.limit_field or "max_tokens"] = shape.max_tokens,
  }
end

function M.effort(word) return { reasoning_effort = word } end

local STRICT_KEYWORDS = {
  type = true,
  properties = true,
  required = true,
  additionalProperties = true,
  items = true,
  enum = true,
  anyOf = true,
  description = true,
  title = true,
}

---The `name`, `schema` and `strict` of a response format. Strict mode takes only closed objects with nothing optional.
---@param schema table
---@return table
function M.format(schema)
  local strict = true
  local copy = require("hippodb_agent.features.providers.schemas").copy(schema, function(node)
    local count = 0
    for _ in pairs(node.properties or {}) do
      count = count + 1
    end
    for keyword in pairs(node) do
      strict = strict and STRICT_KEYWORDS[keyword] == true
    end
    if node.type == "object" or node.properties then
      strict = strict and node.additionalProperties == false and #(node.required or {}) == count
    end
    strict = strict and (node.type or node.anyOf) ~= nil
  end)
  return { name = "answer", schema = copy, strict = strict }
end

function M.output(schema, model)
  if model.output == "json" then return { response_format = { type = "json_object" } } end
  return { response_format = { type = "json_schema", json_schema = M.format(schema) } }
end

function M.tool(name, description, parameters)
  return ('{"type":"function","function":{"name":"%s","description":%s,"parameters":%s}}'):format(
    name,
    encode(description),
    encode(parameters)
  )
end

---@param image { media_type: string, data: string }
---@return string json
function M.data_url(image) return encode("data:" .. image.media_type .. ";base64," .. image.data) end

local function user(message, model)
  local said = encode(transcript.user_text(message))
  if not message.images and not model.cache_marks then return '{"role":"user","content":' .. said .. "}" end
  local parts = {}
  for i, image in ipairs(message.images or {}) do
    local is_pdf = image.media_type == "application/pdf"
    local opening = is_pdf and '"file","file":{"filename":"file.pdf","file_data":' or '"image_url","image_url":{"url":'
    parts[i] = '{"type":' .. opening .. M.data_url(image) .. "}}"
  end
  parts[#parts + 1] = '{"type":"text","text":' .. said .. "}"
  return '{"role":"user","content":[' .. table.concat(parts, ",") .. "]}"
end

local function result(message, model)
  local said = encode(transcript.result_text(message))
  if model.cache_marks then said = '[{"type":"text","text":' .. said .. "}]" end
  return '{"role":"tool","tool_call_id":"' .. message.id .. '","content":' .. said .. "}"
end

local function assistant(message, model)
  local parts = transcript.parts(message, model)
  local calls = {}
  for _, part in ipairs(parts) do
    local call = part.call
    if call then
      calls[#calls + 1] = '{"id":"'
        .. call.id
        .. '","type":"function","function":{"name":"'
        .. transcript.tool_name(call.name, model)
        .. '","arguments":'
        .. encode(call.arguments)
        .. (part.tag and '},"extra_content":' .. part.tag .. "}" or "}}")
    end
  end
  local content, extra = not transcript.blank(message.text) and encode(message.text), ""
  local thinking, details = transcript.joined(parts, "thinking"), transcript.joined(parts, "opaque")
  if details then
    extra = ',"reasoning_details":' .. details
  elseif thinking and model.replay == "content" then
    content = ('[{"type":"thinking","thinking":[{"type":"text","text":%s}]}%s]'):format(
      encode(thinking),
      content and ',{"type":"text","text":' .. content .. "}" or ""
    )
  elseif model.replay and (thinking or model.replay_required) then
    extra = (",%s:%s"):format(encode(model.replay), encode(thinking or ""))
  end
  if calls[1] then extra = extra .. ',"tool_calls":[' .. table.concat(calls, ",") .. "]" end
  return '{"role":"assistant"' .. (content and ',"content":' .. content or ',"content":null') .. extra .. "}"
end

local BY_ROLE = { user = user, assistant = assistant, tool = result }

function M.message(message, model) return BY_ROLE[message.role](message, model) end

local MARKED_END = ',"cache_control":{"type":"ephemeral"}}]}'

function M.assemble(pieces, request)
  local marks = request.cache and request.model.cache_marks
  body.tools(pieces, request, ',"tools":[', "]")
  local n = #pieces
  if request.system then
    pieces[n + 1] = ',"messages":[{"role":"system","content":'
    pieces[n + 2] = marks and '[{"type":"text","text":' .. request.system .. MARKED_END or request.system
    pieces[n + 3] = marks and "," or "},"
  else
    pieces[n + 1] = ',"messages":['
  end
  body.list(pieces, request.messages, request.encoded)
  -- As in Anthropic's own dialect, the ends of this request and of the one before it are marked.
  local messages, count = request.messages, marks and 0 or 2
  for i = #messages, 1, -1 do
    if count == 2 then break end
    if messages[i].role ~= "assistant" and (i == #messages or messages[i + 1].role == "assistant") then
      local at = #pieces - 2 * (#messages - i)
      pieces[at], count = pieces[at]:sub(1, -#"}]}" - 1) .. MARKED_END, count + 1
    end
  end
  pieces[#pieces + 1] = "]}"
end

local GROWING = { text = true, summary = true, data = true }

---OpenRouter streams each reasoning detail in fragments that share an index and a type.
local function merge_details(fragments)
  local details, by_key = {}, {}
  for _, fragment in ipairs(json.decode("[" .. fragments .. "]") or {}) do
    local key = ("%s %s %s"):format(fragment.index, fragment.type, fragment.id)
    local detail = by_key[key]
    if not detail then
      details[#details + 1], by_key[key] = fragment, fragment
    else
      for field, value in pairs(fragment) do
        if type(value) == "string" and value ~= "" then
          detail[field] = GROWING[field] and type(detail[field]) == "string" and detail[field] .. value or value
        end
      end
    end
  end
  return encode(json.array(details))
end

function M.native(parts)
  for _, part in ipairs(parts) do
    if part.kind == "opaque" then part.text = merge_details(part.text) end
  end
  return parts
end

return M

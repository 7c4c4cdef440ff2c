-- Gemini generateContent. A message is encoded as its parts; all results of a round share one user turn.
local body = require("hippodb_agent.features.providers.body")
local json = require("hippodb_agent.core.json")
local schemas = require("hippodb_agent.features.providers.schemas")
local transcript = require("hippodb_agent.features.providers.transcript")

local encode = json.encode

---@class hippo.GeminiDialect: hippo.Dialect
local M = {}

---The model's path, in which its name is one segment.
---@param model hippo.ModelInfo
---@return string
function M.path(model)
  return "models/" .. require("hippodb_agent.lib.encoding").escape((model.name:gsub("^models/", "")))
end

function M.url(model, stream)
  return ("%s/%s:%s"):format(
    model.base_url,
    M.path(model),
    stream and "streamGenerateContent?alt=sse" or "generateContent"
  )
end

function M.auth(key) return { ["x-goog-api-key"] = key } end

function M.head(_, shape) return { generationConfig = { maxOutputTokens = shape.max_tokens } } end

function M.effort(word)
  return { generationConfig = { thinkingConfig = { thinkingLevel = word, includeThoughts = true } } }
end

function M.schema(node)
  if node.const ~= nil then
    node.enum, node.const = { node.const }, nil
  end
  node.examples = nil
  schemas.describe_instead(node, "maxItems") -- a request is refused when these add up to about a thousand
  schemas.describe_instead(node, "exclusiveMinimum")
  schemas.describe_instead(node, "exclusiveMaximum")
end

function M.output(schema)
  return {
    generationConfig = { responseMimeType = "application/json", responseJsonSchema = schemas.copy(schema, M.schema) },
  }
end

function M.tool(name, description, parameters)
  return ('{"name":"%s","description":%s,"parametersJsonSchema":%s}'):format(
    name,
    encode(description),
    encode(parameters)
  )
end

---A call's id as a field. An id that we made up, for a call that came without one, is not sent to Gemini.
local function id_field(id, model)
  return (model.call_ids == false or id:find("^local_")) and "" or '"id":"' .. id .. '",'
end

local function files_of(message)
  local parts = {}
  for i, image in ipairs(message.images or {}) do
    parts[i] = ('{"inlineData":{"mimeType":%s,"data":%s}}'):format(encode(image.media_type), encode(image.data))
  end
  return parts
end

local function user(message)
  local parts = files_of(message)
  parts[#parts + 1] = '{"text":' .. encode(transcript.user_text(message)) .. "}"
  return table.concat(parts, ",")
end

local function result(message, model)
  return '{"functionResponse":{'
    .. id_field(message.id, model)
    .. '"name":"'
    .. transcript.tool_name(message.name, model)
    .. (message.is_error and '","response":{"error":' or '","response":{"output":')
    .. encode(transcript.result_text(message))
    .. (message.images and '},"parts":[' .. table.concat(files_of(message), ",") .. "]}}" or "}}}")
end

local function assistant(message, model)
  local parts, unsigned = {}, model.signed_calls
  for _, part in ipairs((transcript.parts(message, model))) do
    local signature, fields = part.tag, nil
    if part.call then
      -- Only a round's first call is signed. This stand-in is Google's own, for calls that another model made.
      signature, unsigned = signature or unsigned and "skip_thought_signature_validator" or nil, false
      fields = '"functionCall":{'
        .. id_field(part.call.id, model)
        .. '"name":"'
        .. transcript.tool_name(part.call.name, model)
        .. '","args":'
        .. part.call.arguments
        .. "}"
    elseif signature or part.kind == "text" and part.text ~= "" then
      fields = '"text":' .. encode(part.text) .. (part.kind == "thinking" and ',"thought":true' or "")
    end
    if fields then
      parts[#parts + 1] = "{" .. fields .. (signature and ',"thoughtSignature":' .. encode(signature) or "") .. "}"
    end
  end
  return table.concat(parts, ",")
end

local BY_ROLE = { user = user, assistant = assistant, tool = result }

function M.message(message, model) return BY_ROLE[message.role](message, model) end

local NEXT_TURN = {
  user = ']},{"role":"user","parts":[',
  tool = ']},{"role":"user","parts":[',
  assistant = ']},{"role":"model","parts":[',
}

function M.assemble(pieces, request)
  body.tools(pieces, request, ',"tools":[{"functionDeclarations":[', "]}]")
  local n = #pieces
  if request.system then
    pieces[n + 1], pieces[n + 2], pieces[n + 3] = ',"systemInstruction":{"parts":[{"text":', request.system, "}]}"
    n = n + 3
  end
  local messages, encoded, previous = request.messages, request.encoded, nil
  for i = 1, #messages do
    local role = messages[i].role
    pieces[n + 1] = i == 1 and ',"contents":[{"role":"user","parts":[' or role == previous and "," or NEXT_TURN[role]
    pieces[n + 2] = encoded[messages[i]]
    n, previous = n + 2, role
  end
  pieces[n + 1] = "]}]}"
end

return M

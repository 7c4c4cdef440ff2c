-- Reads a request in any dialect into one form, and raises at whatever a real provider would refuse.
local json = require("hippodb_agent.core.json")

local M = {}

local function need(condition, format, ...)
  if not condition then error(format:format(...), 0) end
  return condition
end

local function said(text) return need(type(text) == "string" and text:find("%S") and text, "a text block is empty") end

local function text_of(content)
  if type(content) ~= "table" then return type(content) == "string" and content or "" end
  local texts = {}
  for _, part in ipairs(content) do
    texts[#texts + 1] = part.text and said(part.text)
  end
  return table.concat(texts)
end

local function call(id, name, args)
  need(json.kind(args) == "object", "the arguments of %s are not an object", name)
  return { id = id, name = name, args = args }
end

local function parsed(arguments)
  return json.decode(need(type(arguments) == "string" and arguments, "arguments must be a string"))
end

local READERS = {}

function READERS.chat(body, out, request)
  for _, message in ipairs(body.messages) do
    local neutral = { role = message.role, text = text_of(message.content), id = message.tool_call_id }
    for i, each in ipairs(message.tool_calls or {}) do
      local fn = each["function"]
      neutral.calls = neutral.calls or {}
      neutral.calls[i] = call(each.id, fn.name, request.dialect == "ollama" and fn.arguments or parsed(fn.arguments))
    end
    if message.role == "system" and not out[1] then
      request.system = said(neutral.text)
    else
      out[#out + 1] = neutral
    end
  end
  return body.tools
end
READERS.cohere, READERS.ollama = READERS.chat, READERS.chat

---For dialects whose messages are lists of blocks. `read` gives a block's text, call or result.
local function read_blocks(out, role, blocks, read)
  local neutral = { role = role, text = "" }
  need(blocks[1], "a message is empty")
  for _, block in ipairs(blocks) do
    local text, made, result = read(block)
    neutral.text = neutral.text .. (text or "")
    if made then
      neutral.calls = neutral.calls or {}
      table.insert(neutral.calls, made)
    elseif result then
      need(neutral.text == "", "results must come first in their message")
      out[#out + 1] = result
    end
  end
  if neutral.text ~= "" or role == "assistant" then out[#out + 1] = neutral end
end

function READERS.anthropic(body, out, request)
  need(math.type(body.max_tokens) == "integer", "max_tokens is required")
  need(request.headers["anthropic-version"] or body.anthropic_version, "anthropic-version is required")
  need(((body.thinking or {}).budget_tokens or 0) < body.max_tokens, "budget_tokens must be below max_tokens")
  need(select(2, request.raw:gsub('"cache_control":', "")) <= 4, "too many cache marks")
  request.system = body.system and text_of(body.system)
  local turns, listed, deferred = {}, {}, {}
  for _, tool in ipairs(body.tools or {}) do
    need(not (tool.defer_loading and tool.cache_control), "a deferred tool has a cache mark")
    deferred[tool.name] = tool.defer_loading and tool
    listed[#listed + 1] = not tool.defer_loading and tool or nil
  end
  for i, message in ipairs(body.messages) do
    turns[#turns + 1] = message.role ~= "system" and message or nil
    for _, block in ipairs(message.role == "system" and message.content or {}) do
      need((request.headers["anthropic-beta"] or ""):find("mid%-conversation%-tool%-changes"), "the beta is missing")
      need(body.messages[i - 1].role == "user", "a system message must follow the user's")
      table.insert(request.definitions, need(deferred[block.tool.name], "%s is not deferred", block.tool.name))
    end
  end
  for i, message in ipairs(turns) do
    need(message.role == (i % 2 == 1 and "user" or "assistant"), "roles must alternate")
    read_blocks(out, message.role, message.content, function(block)
      if block.type == "tool_use" then return nil, call(block.id, block.name, block.input) end
      if block.type == "tool_result" then
        return nil, nil, { role = "tool", id = block.tool_use_id, text = text_of(block.content) }
      end
      return block.type == "text" and said(block.text) or nil
    end)
  end
  return body.tools and listed
end

function READERS.gemini(body, out, request)
  request.system = body.systemInstruction and text_of(body.systemInstruction.parts)
  for _, content in ipairs(body.contents) do
    local signed = not request.path:find("gemini%-3")
    read_blocks(out, content.role == "model" and "assistant" or content.role, content.parts, function(part)
      local made, result = part.functionCall, part.functionResponse
      if made then
        signed = need(signed or part.thoughtSignature, "a call lacks its thought signature")
        return nil, call(made.id or false, made.name, made.args)
      elseif result then
        need(json.kind(result.response) == "object", "a response must be an object")
        return nil,
          nil,
          { role = "tool", id = result.id or false, text = result.response.output or result.response.error }
      end
      return not part.thought and part.text or nil
    end)
  end
  return body.tools and body.tools[1].functionDeclarations
end

function READERS.responses(body, out, request)
  request.system = body.instructions
  for i, item in ipairs(body.input) do
    if item.type == "function_call_output" then
      out[#out + 1] = { role = "tool", id = item.call_id, text = text_of(item.output) }
    elseif item.type == "additional_tools" then
      need(item.role == "developer" and item.tools[1], "additional_tools is malformed")
      table.move(item.tools, 1, #item.tools, #request.definitions + 1, request.definitions)
    elseif item.role == "user" then
      out[#out + 1] = { role = "user", text = text_of(item.content) }
    elseif item.type == "reasoning" then
      need((body.input[i + 1] or {}).id, "a reasoning item lacks the item that followed it")
    else
      if (out[#out] or {}).role ~= "assistant" then out[#out + 1] = { role = "assistant", text = "" } end
      local neutral = out[#out]
      neutral.text = neutral.text .. text_of(item.content)
      if item.type == "function_call" then
        neutral.calls = neutral.calls or {}
        table.insert(neutral.calls, call(item.call_id, item.name, parsed(item.arguments)))
      end
    end
  end
  return body.tools
end

local function check_name(name)
  return need(#name <= 64 and name:find("^[%w_-]+$") and name, "the tool name %q is not allowed", name)
end

local function check_history(messages)
  local waiting, ids, previous = {}, {}, nil
  need((messages[1] or {}).role == "user", "the history must begin with a user message")
  for _, message in ipairs(messages) do
    need(message.text:find("%S") or message.calls, "a %s message is empty", message.role)
    if message.role == "tool" then
      local at
      for i = #waiting, 1, -1 do
        at = waiting[i].id == message.id and i or at
      end
      message.name = table.remove(waiting, need(at, "the result %s has no call", message.id)).name
    else
      need(not waiting[1], "the call %s has no result", waiting[1] and waiting[1].id)
      need(message.role ~= previous, "roles must alternate")
    end
    for i, each in ipairs(message.calls or {}) do
      check_name(each.name)
      if each.id ~= false then
        need(#each.id <= 64 and each.id:find("^[%w_-]+$") and not ids[each.id], "the id %q is illegal or used", each.id)
      end
      ids[each.id], waiting[i] = true, each
    end
    previous = message.role
  end
  need(not waiting[1] and previous ~= "assistant", "the history must end with a user message or with every result")
end

local function dialect_of(path)
  return path:match("/chat/completions$") and "chat"
    or path:match("/messages$") and "anthropic"
    or path:match("[rR]awPredict$") and "anthropic"
    or path:match("/responses$") and "responses"
    or path:match("[gG]enerateContent$") and "gemini"
    or path:match("/api/chat$") and "ollama"
    or path:match("/chat$") and "cohere"
    or nil
end

---Fills in the request's body, and for a chat its dialect, streamed, system, tools (the names in its list),
---definitions (of all the tools that the model can call directly) and messages.
function M.read(request)
  need(utf8.len(request.raw), "the body is not UTF-8")
  request.body = need(json.decode(request.raw), "the body is not JSON")
  request.dialect = dialect_of(request.path)
  if not request.dialect then return need(request.path:lower():find("embed"), "no such route") end
  request.streamed = request.body.stream == true or request.path:find(":stream") ~= nil
  request.messages, request.tools, request.definitions = {}, {}, {}
  local tools, names = READERS[request.dialect](request.body, request.messages, request), {}
  need(not tools or tools[1], "the list of tools is empty")
  for i, tool in ipairs(tools or {}) do
    tool = tool["function"] or tool
    local schema = tool.parameters or tool.input_schema or tool.parametersJsonSchema
    need(not names[tool.name], "two tools are named %s", tool.name)
    need(schema.type == "object" and json.kind(schema.properties) == "object", "%s: not an object schema", tool.name)
    need(json.kind(schema.required or json.array()) == "array", "%s: required is not an array", tool.name)
    request.tools[i], names[tool.name] = check_name(tool.name), true
    table.insert(request.definitions, tool)
  end
  check_history(request.messages)
end

return M

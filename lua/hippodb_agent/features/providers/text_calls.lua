-- Tool calls that a model wrote into its text, because its server has no parser for them: reads them from a reply.
local call_wrappers = require("hippodb_agent.features.providers.call_wrappers")
local json = require("hippodb_agent.core.json")
local text = require("hippodb_agent.core.text")

local M = {}

local WRAPPERS = call_wrappers.WRAPPERS

---@return integer? at, integer? index of the first wrapper that opens at or after `from`
local function next_wrapper(held, from)
  for at in held:gmatch("()[<[]", from) do
    for index, wrapper in ipairs(WRAPPERS) do
      if held:sub(at, at + #wrapper.open - 1) == wrapper.open then return at, index end
    end
  end
end

---The position after the JSON object or list that starts at `at`; nil if it never closes.
local function json_end(held, at)
  local depth, in_string = 0, false
  repeat
    at = held:find(in_string and '["\\]' or '["{}%[%]]', at)
    if not at then return nil end
    local byte = held:sub(at, at)
    if byte == '"' then
      in_string = not in_string
    elseif byte ~= "\\" then
      depth = depth + (byte:find("[{[]") and 1 or -1)
    end
    at = at + (byte == "\\" and 2 or 1)
  until depth == 0
  return at
end

---A closing tag inside a JSON string is part of an argument, so the JSON is passed first.
---@return string body, integer after, boolean closed
local function read_body(held, from, wrapper)
  local start = held:match("^%s*[%w_.-]*%[ARGS%]%s*(){", from) or held:match("^%s*[%w_.-]*>?%s*()[{[]", from)
  local stop = start and json_end(held, start)
  local first, last = nil, nil
  if wrapper.close then
    first, last = held:find(wrapper.close, stop or from, true)
  end
  if stop and not (first and first <= held:match("^[%s}%]]*()", stop)) then
    return held:sub(from, stop - 1), stop, true
  end
  if first then return held:sub(from, first - 1), last + 1, true end
  return held:sub(from), #held + 1, false
end

---Arguments written as tags have no types, so each is JSON unless its parameter may be a string.
local function tagged_arguments(body, tool)
  local args, properties, at = json.decode("{}"), tool and (tool.parameters or {}).properties or {}, 1
  local glm = body:find("<arg_key>", 1, true)
  while true do
    local name, from = body:match(glm and "<arg_key>([^<]*)</arg_key>%s*<arg_value>()" or "<parameter=([^<>]*)>()", at)
    if not name then return json.encode(args) end
    at = body:find(glm and "</arg_value>" or "</parameter>", from, true) or #body + 1
    local value = body:sub(from, at - 1):gsub("^\n", ""):gsub("\n$", "")
    local property = type(properties[name]) == "table" and properties[name] or {}
    local is_text = require("hippodb_agent.features.providers.schemas").has_type(property, "string")
    args[name] = value
    if not is_text and json.decode(value) ~= nil then args[name] = json.decode(value) end
  end
end

---The calls in a wrapper. One whose JSON is broken keeps it as its arguments, so that the model is told.
---@return { name: any, arguments: string }[]
local function read_calls(body, find_tool)
  body = text.trim(body):gsub("^<function=", "")
  local name, from = body:match("^([%w_.-]+)>?%s*()")
  if name then
    local rest = body:sub(from):gsub("^%[ARGS%]", ""):gsub("</function>$", "")
    local tagged = rest:find("^<parameter=") or rest:find("^<arg_key>")
    if not tagged and rest:find("^%s*[^%s{]") then return {} end
    return { { name = name, arguments = tagged and tagged_arguments(rest, find_tool(name)) or rest } }
  end
  local value, calls = json.decode(body), {}
  if type(value) ~= "table" then
    return { { name = body:match("[\"']name[\"']%s*:%s*[\"']([^\"']+)"), arguments = body } }
  end
  for i, call in ipairs(json.kind(value) == "array" and value or { value }) do
    call = json.kind(call) == "object" and call or {}
    calls[i] = { name = call.name, arguments = json.encode(call.arguments or call.parameters or json.null) }
  end
  return calls
end

---Only letters and digits, so that a text compares equal however it was spaced or escaped.
local function bare(value) return (value:gsub("\\+u%x%x%x%x", ""):gsub("\\+[nrt]", ""):gsub("%W+", "")) end

---Whether a tool's result or recalled text holds this wrapped call, so that the model may only be repeating it.
---@param messages hippo.Message[]
local function is_echo(wrapper, body, messages)
  local word, wanted = wrapper.open:match("[%w_]+=?"), bare(wrapper.open .. body)
  for _, message in ipairs(messages) do
    local shown = message.role == "tool" and message.text or message.context
    if shown and shown:find(word, 1, true) and bare(shown):find(wanted, 1, true) then return true end
  end
  return false
end

local MAX_WRAPPERS = 256

---Where a closing thinking tag stands outside the wrappers. The calls before it were only thought of.
---@param held string
---@return integer? first, integer? last
function M.find_thinking_end(held)
  local from = 1
  for _ = 1, MAX_WRAPPERS do
    local first, last = held:find("</think>", from, true)
    local at, index = next_wrapper(held, from)
    if not first or not at or first < at then return first, last end
    local _, after, closed = read_body(held, at + #WRAPPERS[index].open, WRAPPERS[index])
    local is_argument = held:find("^%s*[{[]", at + #WRAPPERS[index].open)
    from = (closed or is_argument) and after or at + 1
  end
end

---Adds to the reply the calls in its held text. A wrapper stays text if it is inside code, names a tool that is out of
---scope, or repeats one from a tool's result.
---@param reply hippo.Reply
---@param messages hippo.Message[] What the model was shown.
---@param find_tool fun(name: string): hippo.Tool?
---@return string rest What is text after all.
function M.take(reply, messages, find_tool)
  local held, rest, from, ticks, structured = reply.held or "", {}, 1, 0, reply.calls[1]
  for _ = 1, MAX_WRAPPERS do
    local at, index = next_wrapper(held, from)
    if not at then break end
    local wrapper, between = WRAPPERS[index], held:sub(from, at - 1)
    local body, after, closed = read_body(held, at + #wrapper.open, wrapper)
    ticks = ticks + select(2, between:gsub("`", ""))
    local calls = ticks % 2 == 0 and read_calls(body, find_tool) or {}
    local taken = calls[1] ~= nil and not is_echo(wrapper, body, messages)
    for _, call in ipairs(calls) do
      taken = taken and type(call.name) == "string" and find_tool(call.name) ~= nil
    end
    rest[#rest + 1] = taken and between or held:sub(from, after - 1)
    -- Some servers parse a call and also leave it in the text.
    for _, call in ipairs(taken and not structured and calls or {}) do
      local crypto = require("hippodb_agent.core.crypto")
      call.id = ("text%d_%s"):format(index, crypto.hex(crypto.random(8)))
      call.cut = not closed and reply.finish ~= "stop" or nil
      table.insert(reply.calls, call)
    end
    from = after
  end
  if reply.calls[1] and reply.finish == "stop" then reply.finish = "tool_calls" end
  local said = table.concat(rest) .. held:sub(from)
  return said:find("%S") and said or ""
end

---Whether a text begins with a call that lacks a wrapper, of a tool in scope. Such a call is never run. One that a
---tool's result or recalled text holds does not count, since the model may only be quoting it.
---@param said string
---@param messages hippo.Message[] What the model was shown.
---@param find_tool fun(name: string): hippo.Tool?
---@return boolean
function M.is_unwrapped(said, messages, find_tool)
  local stop = said:find("^{") and json_end(said, 1)
  local call = stop and json.decode(said:sub(1, stop - 1))
  if not (call and type(call.name) == "string" and (call.arguments or call.parameters) and find_tool(call.name)) then
    return false
  end
  for _, message in ipairs(messages) do
    local shown = message.role == "tool" and message.text or message.context
    if shown and bare(shown):find(bare(said:sub(1, stop - 1)), 1, true) then return false end
  end
  return true
end

return M

-- Writes values as Lua source, laid out as a person would. Whatever a string holds, it stays a string.
local json = require("hippodb_agent.core.json")
local prose = require("hippodb_agent.lib.prose")

local M = {}

local WIDTH = 120
local Code = {}

local ESCAPES = { ["\n"] = "\\n", ["\t"] = "\\t", ["\r"] = "\\r", ["\\"] = "\\\\", ['"'] = '\\"' }

---Marks text as an expression, to be written as it is.
---@param text string
---@return table
function M.code(text) return setmetatable({ text = text }, Code) end

---An object whose fields are written in the order given. A field whose value is nil is left out.
---@param fields { [1]: string, [2]: any }[]
---@return table
function M.record(fields)
  local record, keys = {}, {}
  for _, field in ipairs(fields) do
    if field[2] ~= nil then
      record[field[1]], keys[#keys + 1] = field[2], field[1]
    end
  end
  return json.order(record, keys)
end

local function escape(text)
  text = text:gsub('[%c"\\]', function(byte) return ESCAPES[byte] or ("\\x%02X"):format(byte:byte()) end)
  return prose.escape_invisible(text, "\\u{%X}")
end

-- A reserved word does not compile as a name.
local function is_name(key) return key:find("^[A-Za-z_][A-Za-z0-9_]*$") and load("local " .. key) end

---The expression `owner.key`, or `owner["key"]` where it must be.
---@param owner string
---@param key string
---@return table
function M.index(owner, key)
  return M.code(is_name(key) and owner .. "." .. key or ('%s["%s"]'):format(owner, escape(key)))
end

local function key_prefix(key) return is_name(key) and key .. " = " or ('["%s"] = '):format(escape(key)) end

local function scalar(value)
  if getmetatable(value) == Code then return value.text end
  local kind = json.kind(value)
  if kind == "string" then return '"' .. escape(value) .. '"' end
  if kind == "null" then return "hippo.null" end
  if kind == "number" and not math.type(value) then return ('hippo.json.decode("%s")'):format(json.encode(value)) end
  if kind == "number" or kind == "boolean" then return json.encode(value) end
  if next(value) == nil then return kind == "array" and "hippo.array()" or "{}" end
end

-- The value on one line, or nil if that takes more than `room` bytes.
local function on_one_line(value, room)
  local text = scalar(value)
  if text then return #text <= room and not text:find("\n") and text or nil end
  local parts, keys = {}, value[1] == nil and json.keys(value)
  room = room - 2
  for i = 1, #(keys or value) do
    local prefix = keys and key_prefix(keys[i]) or ""
    local part = room > #prefix and on_one_line(value[keys and keys[i] or i], room - #prefix - 2)
    if not part then return nil end
    parts[i], room = prefix .. part, room - #prefix - #part - 2
  end
  return "{ " .. table.concat(parts, ", ") .. " }"
end

-- Splits after a space or a line break, or failing that between characters.
local function wrapped_string(text, indent, column)
  local pieces, room = {}, WIDTH - column - 3
  while text ~= "" do
    local size = math.min(#text, math.max(room, 16))
    while size > 4 and (#escape(text:sub(1, size)) > math.max(room, 16) or text:find("^[\128-\191]", size + 1)) do
      size = size - 1
    end
    local piece = text:sub(1, size)
    piece = piece:match("^[^\n]+\n+") or size < #text and piece:match("^.+ ") or piece
    pieces[#pieces + 1], text, room = '"' .. escape(piece) .. '"', text:sub(#piece + 1), WIDTH - #indent - 8
  end
  if #pieces <= 50 then return table.concat(pieces, "\n" .. indent .. "  .. ") end
  return ("table.concat({\n%s  %s,\n%s})"):format(indent, table.concat(pieces, ",\n  " .. indent), indent)
end

local function filled_lines(list, indent)
  local lines = {}
  for _, item in ipairs(list) do
    local text = type(item) ~= "table" and on_one_line(item, WIDTH - #indent - 1)
    if not text then return nil end
    if lines[1] and #lines[#lines] + #text + 2 <= WIDTH then
      lines[#lines] = lines[#lines] .. " " .. text .. ","
    else
      lines[#lines + 1] = indent .. text .. ","
    end
  end
  return lines
end

---@param value any
---@param indent string of the line on which the value starts
---@param column integer how much of that line is taken, counting all but one byte of what will follow the value
---@param spread boolean? give each member a line, even if all would fit on one
---@return string
function M.value(value, indent, column, spread)
  local text = not spread and on_one_line(value, WIDTH - column - 1)
  if text then return text end
  if type(value) == "string" and value ~= "" then return wrapped_string(value, indent, column) end
  text = scalar(value)
  if text then return (text:gsub("\n", "\n" .. indent)) end
  local inner, keys = indent .. "  ", value[1] == nil and json.keys(value)
  local lines = not keys and filled_lines(value, inner)
  if not lines then
    lines = {}
    for i = 1, #(keys or value) do
      local start = inner .. (keys and key_prefix(keys[i]) or "")
      local member = M.value(value[keys and keys[i] or i], inner, #start)
      if #start + #member >= WIDTH and not member:find("\n") then start = start:gsub(" $", "\n  " .. inner) end
      lines[i] = start .. member .. ","
    end
  end
  return "{\n" .. table.concat(lines, "\n") .. "\n" .. indent .. "}"
end

---The expression for one of a tool's `args`.
---@param name string
---@param default any its value when it is left out, if any
---@return table
function M.argument(name, default)
  local given = M.index("args", name)
  if default == nil then return given end
  local form = type(default) == "boolean" and default and "%s ~= false" or "%s or %s"
  return M.code(form:format(given.text, M.value(default, "", 0)))
end

---`callee(arguments)`. If one line is too short, a last argument that is a table is spread; failing that, all are.
---@param callee string
---@param arguments any[]
---@param width_used integer by the indentation that the call will be given
---@return string
function M.call(callee, arguments, width_used)
  local margin, last, texts = (" "):rep(width_used), arguments[#arguments], {}
  for i = 1, #arguments - 1 do
    texts[i] = on_one_line(arguments[i], WIDTH) or (" "):rep(WIDTH)
  end
  local start = callee .. "(" .. table.concat(texts, ", ") .. (texts[1] and ", " or "")
  local column = width_used + #start
  local text
  if on_one_line(last, WIDTH - column - 1) or (type(last) == "table" and column < WIDTH) then
    text = start .. M.value(last, margin, column) .. ")"
  else
    for i, argument in ipairs(arguments) do
      texts[i] = margin .. "  " .. M.value(argument, margin .. "  ", width_used + 2)
    end
    text = ("%s(\n%s\n%s)"):format(callee, table.concat(texts, ",\n"), margin)
  end
  return (text:gsub("\n" .. margin, "\n"))
end

---A one-line comment that starts with words of ours and goes on with a document's.
---@param lead string
---@param text string?
---@return string
function M.comment(lead, text)
  text = prose.line(text and prose.escape_invisible(text, ""), WIDTH - #lead - 5)
  return "-- " .. lead .. (text and ": " .. text or ".")
end

return M

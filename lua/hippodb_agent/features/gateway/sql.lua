---Reads enough of an SQL statement to say which column each of its values is meant for.
local M = {}

local STARTS = {
  "^select%s.*%f[%w]from%f[%W]",
  "^insert%s+[%a%s]*into%s",
  "^replace%s+into%s",
  "^merge%s+into%s",
  "^update%s.*%f[%w]set%s",
  "^delete%s+from%s",
  "^with%s.*%f[%w]as%s*%(",
  "^begin[%a%s]*;",
  "^create%s.*;%s*$",
  "^alter%s",
  "^select%s+[%w_.]+%(",
  "^call%s+[%w_.]+%(",
  "^exec%a*%s+[%w_.]+%s+[@']",
  "^explain%s[%a%s]*select%s.*%f[%w]from%f[%W]",
}
local COMPARISONS = { ["="] = true, ["<"] = true, [">"] = true, like = true, ilike = true, is = true, ["in"] = true }

---A stretch of a statement.
---@class hippo.SqlToken
---@field kind "word"|"string"|"comment"|"unsure"|"value"|"parameter"|"sign" "unsure": databases read it differently
---@field first integer
---@field last integer
---@field text string a word in lower case, or a string's quote
---@field column? string for a string, a value or a parameter

---Whether a text is a statement, and not a sentence that starts as one.
---@param text string
---@return boolean
function M.is_statement(text)
  local at = text:match("^[%s(]*()")
  while text:find("^%-%-", at) or text:find("^/%*", at) do
    at = text:match("^%-%-[^\n]*%s*()", at) or text:match("^/%*.-%*/%s*()", at) or #text + 1
  end
  local start = text:sub(at, at + 8191)
  local lower = start:lower()
  for _, pattern in ipairs(STARTS) do
    if lower:find(pattern) then
      return (
        start:find("^%u%u")
        or lower:find("[=?]%s*[<'\"%d?$:]")
        or lower:find("%f[%w]values%s*%(")
        or lower:find("^%a+%s+[%w_.]+%(.*%)[%s;]*$")
        or lower:find("%s[il][ni]k?e?%s+%(?['<]")
      ) ~= nil
    end
  end
  return false
end

---@param text string
---@param at integer
---@return string kind, integer last, string? spelling
local function read_token(text, at)
  local quote = text:match("^['\"`]", at)
  if quote then
    local last = at ---@type integer?
    repeat
      last = text:find(quote, last + (last == at and 1 or 2), true)
    until not last or text:sub(last + 1, last + 1) ~= quote
    -- MySQL reads \' as a quote within the string, and others as its end.
    if not last or text:sub(at, last):find("\\" .. quote, 1, true) then return "unsure", #text end
    return quote == "`" and "word" or "string", last, quote == "`" and text:sub(at + 1, last - 1) or quote
  end
  if text:find("^%$%a*%$", at) then return "unsure", #text end
  local _, last = text:find("^%-%-[^\n]*", at)
  last = last or select(2, text:find("^#%s[^\n]*", at))
  last = last or text:find("^/%*", at) and (select(2, text:find("*/", at, true)) or #text)
  if last then return "comment", last end
  last = select(2, text:find("^<%u[%u%d_]*_%d+>", at))
  if last then return "value", last end
  last = select(2, text:find("^%?%d*", at)) or select(2, text:find("^%$%d+", at)) or select(2, text:find("^%%s", at))
  if last then return "parameter", last, text:sub(at, last) end
  local word = text:match("^[%w_\128-\255]+", at)
  if word then return "word", at + #word - 1, word:lower() end
  return "sign", at, text:sub(at, at)
end

---@param text string
---@return hippo.SqlToken[]
function M.tokens(text)
  local tokens, at = {}, text:find("%S")
  local name, compared, listed, columns, depth, place = nil, nil, {}, nil, 0, 1
  while at do
    local kind, last, spelling = read_token(text, at)
    local token = { kind = kind, first = at, last = last, text = spelling or "" }
    local is_name = kind == "word" or spelling == '"' and not compared and not columns
    if COMPARISONS[spelling] then
      compared = name
    elseif spelling == "values" then
      columns, depth = listed, 0
    elseif spelling == "(" then
      depth = depth + 1
      if depth == 1 then
        listed, place = {}, 1
      end
    elseif spelling == ")" then
      depth = depth - 1
    elseif spelling == "," and depth == (columns and 1 or 0) then
      place, compared = place + 1, nil
    elseif spelling == ";" then
      name, compared, columns, depth = nil, nil, nil, 0
    elseif is_name and spelling ~= "not" and not text:find("^%(", last + 1) and not text:find("^'", last + 1) then
      name, compared = kind == "word" and spelling or text:sub(at + 1, last - 1), nil
      listed[#listed + 1] = name
      if depth == 0 then columns = nil end
    elseif spelling == "select" then
      compared = nil
    elseif kind ~= "comment" then
      token.column = compared or columns and depth > 0 and columns[place] or nil
    end
    tokens[#tokens + 1], at = token, text:find("%S", last + 1)
  end
  return tokens
end

---The column of each of a statement's numbered parameters, where that is plain.
---@param text string
---@return table<integer, string>
function M.parameter_columns(text)
  local columns, count = {}, 0
  for _, token in ipairs(M.tokens(text)) do
    if token.kind == "parameter" then
      count = count + 1
      columns[tonumber(token.text:sub(2)) or count] = token.column
    end
  end
  return columns
end

return M

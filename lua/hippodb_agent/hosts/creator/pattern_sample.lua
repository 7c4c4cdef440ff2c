-- Guesses a text that matches a regular expression. It knows the common syntax only, so check what it returns.
local patterns = require("hippodb_agent.lib.schema.pattern")

local M = {}

local CANDIDATES = "a1A0bcdefxyzBCDEFXYZ23456789_-. /:@+#*$=,;"
local MAX_BYTES = 4096

local read_alternatives

local function member_of(class, nth)
  local compiled = patterns.compile(class)
  local members = CANDIDATES:gsub(
    ".",
    function(candidate) return compiled and compiled:test(candidate) and candidate or "" end
  )
  if members ~= "" then return string.char(members:byte((nth - 1) % #members + 1)) end
  return class:match("^\\(%p)$") or class:match("^%[([%w%p])") or ""
end

local function class_end(pattern, at)
  while at <= #pattern and pattern:sub(at, at) ~= "]" do
    at = at + (pattern:sub(at, at) == "\\" and 2 or 1)
  end
  return at
end

-- Each reader returns its sample and the position after what it read.
local function read_atom(pattern, at, repeats, nth)
  local first = pattern:sub(at, at)
  if first == "^" or first == "$" then return "", at + 1 end
  if first == "(" then
    local assertion = pattern:match("^%(%?<?[=!]", at)
    local opening = assertion or pattern:match("^%(%?<[%w_]+>", at) or pattern:match("^%(%?%a*:?", at) or "("
    local text, after = read_alternatives(pattern, at + #opening, repeats, nth)
    return assertion and "" or text, after + 1
  end
  local token = first == "[" and pattern:sub(at, class_end(pattern, at + 1))
    or pattern:match("^\\[pP]%b{}", at)
    or pattern:match("^\\.", at)
    or first == "." and first
  if not token then
    local character = pattern:match("^.[\128-\191]*", at)
    return character, at + #character
  end
  return token:find("^\\[bBAzZ]") and "" or member_of(token, nth), at + #token
end

local function read_count(pattern, at, repeats)
  local least, comma, most, after = pattern:match("^{(%d+)(,?)(%d*)}%??()", at)
  if least then
    local wanted = comma == "" and 0 or math.min(repeats, tonumber(most) or repeats)
    return math.max(tonumber(least) or 0, wanted), after
  end
  local sign, following = pattern:match("^([*+?])%??()", at)
  if not sign then return 1, at end
  return sign == "?" and 0 or repeats, following
end

function read_alternatives(pattern, at, repeats, nth)
  local choices, text = {}, ""
  while at <= #pattern and pattern:sub(at, at) ~= ")" do
    if pattern:sub(at, at) == "|" then
      choices[#choices + 1], text, at = text, "", at + 1
    else
      local atom, count
      atom, at = read_atom(pattern, at, repeats, nth)
      count, at = read_count(pattern, at, repeats)
      if count <= MAX_BYTES and #text + #atom * count <= MAX_BYTES then text = text .. atom:rep(count) end
    end
  end
  choices[#choices + 1] = text
  return choices[math.min(nth, #choices)], at
end

---@param pattern string
---@param min_length integer
---@param nth integer another number gives another text, where the pattern allows one
---@return string
function M.of(pattern, min_length, nth)
  local text = ""
  for repeats = 1, math.min(math.max(min_length, 1), 256) do
    text = read_alternatives(pattern, 1, repeats, nth)
    if #text >= min_length then break end
  end
  return text
end

return M

---Placeholders within SQL, GraphQL and XML. Each of these says which field a value is meant for, and has its own way to
---keep a value from being read as syntax.
local json = require("hippodb_agent.core.json")
local sql = require("hippodb_agent.features.gateway.sql")

local M = {}

---Where a placeholder stands.
---@class hippo.ValueSlot
---@field field? string
---@field spell fun(value: string, is_number: boolean): string? nil if the value cannot safely stand there
---@field is_spelt? fun(value: string): any whether a value is written as it must be there already

---@class hippo.Syntax
---@field name string
---@field advice string for a value that cannot stand where the model put it
---@field slots fun(text: string): fun(mention: hippo.Mention): hippo.ValueSlot for the mentions, in order

---Where nothing can be escaped, as in a comment, only a value that could not end or begin anything will do.
---@type hippo.ValueSlot
local INERT = {
  spell = function(value) return not (value:find("[^%w@._+ \128-\255-]") or value:find("%-%-")) and value or nil end,
}
---@type hippo.ValueSlot
local NOWHERE = { spell = function() return nil end }

---@type hippo.Syntax
local SQL = {
  name = "SQL",
  advice = "Pass it as a parameter of the statement, or put it in plain single quotes, or leave that column out.",
  slots = function(text)
    local tokens, at = sql.tokens(text), 1
    return function(mention)
      while tokens[at].last < mention.last do
        at = at + 1
      end
      local token = tokens[at]
      if token.kind == "comment" or token.kind == "unsure" then return INERT end
      if token.kind ~= "string" and token.kind ~= "value" then return NOWHERE end
      local quote, is_bare = token.kind == "string" and token.text or "'", token.kind == "value"
      return {
        field = token.column,
        is_spelt = not is_bare and function(value)
          return not value:gsub(quote .. quote, ""):find("[\\" .. quote .. "]")
        end or nil,
        spell = function(value, is_number)
          -- Databases differ on whether a backslash escapes.
          if value:find("[\\%z]") or text:sub(mention.first - 1, mention.first - 1) == "\\" then return nil end
          if is_bare and is_number then return value:find("^%-") and "(" .. value .. ")" or value end
          value = value:gsub(quote, quote .. quote)
          return is_bare and quote .. value .. quote or value
        end,
      }
    end
  end,
}

---@param text string
---@param at integer of a quote
---@return integer last
local function string_end(text, at)
  repeat
    at = text:find('["\\]', at + (text:sub(at, at) == "\\" and 2 or 1)) or #text + 1
  until text:sub(at, at) ~= "\\"
  return at
end

---@type hippo.Syntax
local GRAPHQL = {
  name = "GraphQL",
  advice = "Pass it in the variables, or put it in plain double quotes.",
  slots = function(text)
    local last, kind, field = 0, nil, nil
    return function(mention)
      while last < mention.first do
        local at = last + 1
        local name, after = text:match("^([%a_][%w_]*)%s*:()", at)
        if at == mention.first then
          kind, last = "bare", mention.last
        elseif name then
          field, last = name, after - 1
        elseif text:find('^"""', at) then
          kind, last = "inert", select(2, text:find('[^\\]"""', at + 2)) or #text
        elseif text:find('^"', at) then
          kind, last = "string", string_end(text, at)
        elseif text:find("^#", at) then
          kind, last = "inert", text:find("\n", at, true) or #text
        else
          kind, last = "inert", math.max(text:match("^[%w_]*()", at) - 1, at)
          if text:find("^[(){}]", at) then field = nil end
        end
      end
      if kind == "inert" then return { field = field, spell = INERT.spell } end
      local is_bare = kind == "bare"
      return {
        field = field,
        is_spelt = not is_bare and function(value) return json.valid('"' .. value .. '"') end or nil,
        spell = function(value, is_number)
          if text:sub(mention.first - 1, mention.first - 1) == "\\" then return nil end
          if is_bare then return is_number and value or json.encode(value) end
          return json.encode(value):sub(2, -2)
        end,
      }
    end
  end,
}

local ENTITIES = { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;", ['"'] = "&quot;", ["'"] = "&#39;" }

---@param field string?
---@param special string the characters that must be escaped
---@return hippo.ValueSlot
local function xml_text(field, special)
  return {
    field = field,
    spell = function(value) return (value:gsub("[&<>" .. special .. "]", ENTITIES)) end,
    is_spelt = function(value) return not value:gsub("&#?%w+;", ""):find("[&<" .. special .. "]") end,
  }
end

---Reads the markup at `at`, which is "<".
---@param text string
---@param at integer
---@param field string? of the text before it
---@return integer last, string? field of the text after it
---@return fun(mention: hippo.Mention): hippo.ValueSlot within
local function read_markup(text, at, field)
  if text:find("^<!%[CDATA%[", at) then
    local slot = { field = field, spell = function(value) return (value:gsub("]]>", "]]]]><![CDATA[>")) end }
    return select(2, text:find("]]>", at, true)) or #text, field, function() return slot end
  elseif text:find("^<!%-%-", at) then
    return select(2, text:find("-->", at, true)) or #text, field, function() return INERT end
  end
  local element, last = text:match("^<([^%s/>]*)()", at)
  local attributes, named = {}, nil
  while true do
    local name, quote, first, value, after = text:match("^%s+([%w_:.-]+)%s*=%s*([\"'])()(.-)%2()", last)
    if not name then break end
    attributes[#attributes + 1], last = { name = name, quote = quote, first = first, after = after }, after
    named = (name == "name" or name == "key") and value or named
  end
  local function local_name(name) return name:match("[^:]*$") end
  return text:find(">", last, true) or #text,
    named or element ~= "" and local_name(element) or nil,
    function(mention)
      for _, attribute in ipairs(attributes) do
        if attribute.first <= mention.first and mention.last < attribute.after then
          local own = attribute.name == "value" and (named or element) or attribute.name
          return xml_text(local_name(own), attribute.quote)
        end
      end
      return NOWHERE
    end
end

---@type hippo.Syntax
local XML = {
  name = "XML",
  advice = "Put it in the text of an element, or in an attribute's quotes.",
  slots = function(text)
    local last, field, within = 0, nil, nil
    return function(mention)
      while last < mention.first do
        local at = text:find("<[%a/!?]", last + 1)
        if not at or at >= mention.first or at + 1 == mention.first then
          last = mention.last
          return xml_text(field, "")
        end
        last, field, within = read_markup(text, at, field)
      end
      return assert(within)(mention)
    end
  end,
}

---@param text string
---@return hippo.Syntax?
function M.syntax_of(text)
  local start = text:match("^%s*(%S.?.?.?.?.?.?.?.?.?.?.?.?)") or ""
  if start:find("^<[%a?!]") and not text:find("^%s*<%u[%u%d_]*_%d+>") then
    return (text:find("</", 1, true) or text:find("/>", 1, true)) and XML or nil
  end
  local is_operation = start:find("^query%f[%W]") or start:find("^mutation%f[%W]") or start:find("^subscription")
  if is_operation and text:find("^%s*%l+%s*[%w_]*%s*[({]") or text:find("^%s*{%s*[%a_][%w_]*%s*[({]") then
    return GRAPHQL
  end
  return sql.is_statement(text) and SQL or nil
end

return M

-- ECMA-262 patterns on PCRE2.
local regex = require("hippodb_agent.core.regex")

local M = {}

-- PCRE2 knows general categories by their short names only.
local CATEGORIES = {
  Letter = "L",
  Cased_Letter = "L&",
  Uppercase_Letter = "Lu",
  Lowercase_Letter = "Ll",
  Titlecase_Letter = "Lt",
  Modifier_Letter = "Lm",
  Other_Letter = "Lo",
  Mark = "M",
  Nonspacing_Mark = "Mn",
  Spacing_Mark = "Mc",
  Enclosing_Mark = "Me",
  Number = "N",
  Decimal_Number = "Nd",
  digit = "Nd",
  Letter_Number = "Nl",
  Other_Number = "No",
  Punctuation = "P",
  punct = "P",
  Connector_Punctuation = "Pc",
  Dash_Punctuation = "Pd",
  Open_Punctuation = "Ps",
  Close_Punctuation = "Pe",
  Initial_Punctuation = "Pi",
  Final_Punctuation = "Pf",
  Other_Punctuation = "Po",
  Symbol = "S",
  Math_Symbol = "Sm",
  Currency_Symbol = "Sc",
  Modifier_Symbol = "Sk",
  Other_Symbol = "So",
  Separator = "Z",
  Space_Separator = "Zs",
  Line_Separator = "Zl",
  Paragraph_Separator = "Zp",
  Other = "C",
  Control = "Cc",
  Format = "Cf",
  Surrogate = "Cs",
  Private_Use = "Co",
  Unassigned = "Cn",
}

local function shorten(escape, name)
  name = name:match("^General_Category=(.*)") or name:match("^gc=(.*)") or name
  return escape .. "{" .. (CATEGORIES[name] or name) .. "}"
end

---@param pattern string
---@return hippo.Regex? regex, string? problem
function M.compile(pattern)
  -- In ECMA-262 a hyphen after a class escape, as in [\w-.], is a plain hyphen. PCRE2 refuses it unless escaped.
  local translated = pattern:gsub("(\\[pP]){([%w_=]+)}", shorten):gsub("(\\.)(%-?)", function(escape, hyphen)
    if hyphen ~= "" and escape:find("[dDsSwW]") then return escape .. "\\-" end
  end)
  return regex.compile(translated, "e")
end

---Compiles a pattern into a test. Both raise when they cannot answer, so that `not` never turns a failure into a pass.
---@param pattern string
---@return fun(text: string): boolean
function M.matcher(pattern)
  local compiled, problem = M.compile(pattern)
  if not compiled then error(("the pattern %s is malformed: %s"):format(pattern, problem), 0) end
  return function(text)
    local found, failure = compiled:test(text)
    if found == nil then error(("the pattern %s: %s"):format(pattern, failure), 0) end
    return found
  end
end

return M

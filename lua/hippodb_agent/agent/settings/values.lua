---Turns what was written for a setting, as text or as a Lua value, into a value of its type.
local check = require("hippodb_agent.lib.check")
local json = require("hippodb_agent.core.json")
local text = require("hippodb_agent.core.text")

local M = {}

local BOOLEANS = {}
for yes, no in pairs({ ["true"] = "false", t = "f", yes = "no", y = "n", on = "off", ["1"] = "0" }) do
  BOOLEANS[yes], BOOLEANS[no] = true, false
end

---@param value any
---@return number?
local function to_number(value)
  local number = (type(value) == "string" or type(value) == "number") and tonumber(value) or nil
  return number and number - number == 0 and number or nil
end

---Each gives the value, or nil and what was expected.
---@type table<string, fun(value: any): any, string>
local CONVERT = {
  string = function(value)
    return (type(value) == "string" or type(value) == "number") and tostring(value) or nil, "text"
  end,
  number = function(value) return to_number(value), "a number" end,
  integer = function(value) return math.tointeger(to_number(value) or 0.5), "a whole number" end,
  boolean = function(value) return BOOLEANS[tostring(value):lower()], "true or false" end,
  url = function(value)
    return type(value) == "string" and value:match("^%a[%w+.-]*://[^/%s]+%S*$") or nil,
      "a URL such as https://host/path"
  end,
  path = function(value) return type(value) == "string" and value or nil, "a path" end,
  list = function(value)
    if type(value) ~= "string" then
      return not check.problem("", value, "strings") and value or nil, "a list of names"
    end
    local items = json.array()
    for item in value:gmatch("[^,]+") do
      if item:find("%S") then items[#items + 1] = text.trim(item) end
    end
    return items, ""
  end,
  json = function(value)
    local err
    if type(value) == "string" then
      value, err = json.decode(value)
    end
    return type(value) == "table" and value or nil, "a JSON object or list" .. (err and " (" .. err .. ")" or "")
  end,
}

---@param setting hippo.Setting
---@param value any
---@return any value, string? expected
local function constrain(setting, value)
  if setting.min and value < setting.min then return nil, ("at least %s"):format(setting.min) end
  if setting.max and value > setting.max then return nil, ("at most %s"):format(setting.max) end
  if not setting.choices then return value end
  for _, choice in ipairs(setting.choices) do
    if tostring(value):lower() == choice:lower() then return choice end
  end
  return nil, "one of " .. table.concat(setting.choices, ", ")
end

---@param setting hippo.Setting
---@param written any
---@return any value, string? problem which names the setting, and the value unless that may be secret
function M.convert(setting, written)
  if setting.callable and type(written) == "function" then return written end
  local value, expected = CONVERT[setting.type](written)
  if value ~= nil then
    value, expected = constrain(setting, value) ---@diagnostic disable-line: cast-local-type
  end
  if value ~= nil then return value end
  local private = setting.secret or setting.type == "url" or setting.type == "json" or type(written) == "table"
  local shown = private and "" or (", got %q"):format(text.cut(tostring(written), 60))
  return nil, ("%s: expected %s%s"):format(setting.name, expected, shown)
end

return M

---Expected failures: `return nil, errors.new("not_found", ...)`.
local json = require("hippodb_agent.core.json")
local task = require("hippodb_agent.core.task")

local M = {}

---@param code string
---@param message string
---@param fields? table more fields to carry; its own code and message are left out
---@return hippo.Error
function M.new(code, message, fields)
  local err = task.error(code, message)
  for name, value in pairs(fields or {}) do
    if err[name] == nil then err[name] = value end
  end
  return err
end

---Raises an error whose message needs no position in our own source.
---@param code string
---@param format string
function M.raise(code, format, ...) error(task.error(code, format:format(...))) end

---Makes an error of whatever was raised or returned as one.
---@param value any
---@param code? string for a value without one; "script" by default
---@return hippo.Error
function M.from(value, code)
  code = code or "script"
  if type(value) == "table" and type(value.message) == "string" then
    return M.new(type(value.code) == "string" and value.code or code, value.message, value)
  end
  if type(value) == "table" and not (getmetatable(value) or {}).__tostring then
    local encoded, text = pcall(json.encode, value)
    if encoded then return task.error(code, text) end
  end
  return task.error(code, (value == nil or value == "") and "an error without a message" or tostring(value))
end

return M

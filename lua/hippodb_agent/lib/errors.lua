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

local NO_MESSAGE = "an error without a message"

---@param value any
---@param code string
---@return hippo.Error
local function convert(value, code)
  if type(value) == "table" and type(value.message) == "string" then
    local message = value.message ~= "" and value.message or NO_MESSAGE
    return M.new(type(value.code) == "string" and value.code or code, message, value)
  end
  if type(value) == "table" and not (getmetatable(value) or {}).__tostring then
    local encoded, text = pcall(json.encode, value)
    if encoded then return task.error(code, text) end
  end
  return task.error(code, (value == nil or value == "" or value == json.null) and NO_MESSAGE or tostring(value))
end

---Makes an error of whatever was raised or returned as one, even if its metamethods raise.
---@param value any
---@param code? string for a value without one; "script" by default
---@return hippo.Error
function M.from(value, code)
  local converted, err = pcall(convert, value, code or "script")
  return converted and err or task.error(code or "script", "an error that cannot be read")
end

---Calls a function that raises, and gives its result or its error.
---@param fn function
---@return any result, hippo.Error? err
function M.catch(fn, ...)
  local ran, result = pcall(fn, ...)
  if ran then return result end
  return nil, M.from(result)
end

local MAX_CONFLICTS = 20

---Calls a function that raises, again while another writer overtakes it, which is the code "conflict". Raises.
---@param fn function
---@return any result
function M.past_conflicts(fn, ...)
  for attempt = 1, math.huge do
    local ran, result = pcall(fn, ...)
    if ran then return result end
    if type(result) ~= "table" or result.code ~= "conflict" or attempt == MAX_CONFLICTS then error(result, 0) end
  end
end

return M

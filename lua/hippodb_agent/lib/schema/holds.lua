-- Quick tests of whether arguments can have one of the slips that slips.lua mends. Most have neither.
local json = require("hippodb_agent.core.json")

local M = {}

local null = json.null

function M.json_text(value)
  for _, member in next, value do
    if type(member) == "string" and member:find("^%s*[{[]") then return true end
    if type(member) == "table" and M.json_text(member) then return true end
  end
  return false
end

function M.null(value)
  for _, member in next, value do
    if member == null or (type(member) == "table" and M.null(member)) then return true end
  end
  return false
end

return M

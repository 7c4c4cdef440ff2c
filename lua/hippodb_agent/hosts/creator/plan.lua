-- What the creator knows about the agent to be written, and the defaults for the rest.
local fs = require("hippodb_agent.core.fs")
local prose = require("hippodb_agent.lib.prose")

local M = {}

---@class hippo.Plan
---@field folder string
---@field name string in snake case
---@field display_name string?
---@field system_prompt string?
---@field api hippo.OpenApi?
---@field operations hippo.OpenApiOperation[] imported, and added by hand
---@field left_out table<string, true> by name
---@field url string?
---@field credentials { kind: string, name: string?, description: string? }[]
---@field is_open boolean? whether the credentials may be left unset
---@field seed table? in the form of seed.yaml
---@field scenarios table[] in the form of spec/scenarios.yaml
local Plan = {}
Plan.__index = Plan

---A name that can start a variable's, a backend's and a fabric's.
---@param text string
---@return string
function M.identifier(text)
  local name = prose.snake(text):sub(1, 40):gsub("_$", "")
  return name == "" and "agent" or name:find("^%d") and "agent_" .. name or name
end

---Replaces the operations, the address and the credentials with a document's.
---@param api hippo.OpenApi
function Plan:import(api)
  self.api, self.left_out, self.url, self.credentials = api, {}, api.url, api.usual_credentials
  self.is_open = api.is_open
  self.operations = table.move(api.operations, 1, #api.operations, 1, {})
end

---@return hippo.OpenApiOperation[]
function Plan:chosen()
  local chosen = {}
  for _, operation in ipairs(self.operations) do
    if not self.left_out[operation.name] then chosen[#chosen + 1] = operation end
  end
  return chosen
end

---The chosen operations by group, in the order in which the groups first appear.
---@return hippo.OpenApiOperation[][]
function Plan:groups()
  local groups, by_name = {}, {}
  for _, operation in ipairs(self:chosen()) do
    if not by_name[operation.group] then
      by_name[operation.group] = {}
      groups[#groups + 1] = by_name[operation.group]
    end
    table.insert(by_name[operation.group], operation)
  end
  return groups
end

---@return string
function Plan:title() return self.display_name or self.api and self.api.title or self.name end

---Of a document's words only its title goes in, since the system prompt is trusted more than a tool's description.
---@return string
function Plan:prompt()
  if self.system_prompt then return self.system_prompt end
  if not self:chosen()[1] then return "You are a helpful assistant. Use your tools rather than guess.\n\n{manifest}" end
  return ("You help the user to work with %s through your tools.\n"):format((self:title():gsub("[{}]", "")))
    .. "Look things up rather than guess, ask for what is missing, and say plainly when a call fails.\n\n{manifest}"
end

---The start of the names of the agent's variables. `_API_` keeps them apart from the model providers' own.
---@param backend string?
---@return string
function Plan:variable_prefix(backend) return (backend or self.name):upper() .. "_API_" end

---@param folder string
---@return hippo.Plan
function M.new(folder)
  local last = (fs.realpath(folder) or folder):match("([^/]*)/*$")
  local plan = { folder = folder, name = M.identifier(last), operations = {}, left_out = {}, credentials = {} }
  plan.scenarios = {}
  return setmetatable(plan, Plan)
end

return M

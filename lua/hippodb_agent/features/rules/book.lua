---The rules in force, compiled and indexed by tool. A book never changes; new rules make a new one.
local json = require("hippodb_agent.core.json")
local lazy = require("hippodb_agent.lib.lazy")

local filing = lazy("hippodb_agent.features.rules.filing")

---@class hippo.ToolRules
---@field gate? hippo.HardRule[]
---@field pre? hippo.HardRule[]
---@field post? hippo.HardRule[]
---@field policies? { label: string, fields: table<string, string> }[]

---@class hippo.RuleKey
---@field label string
---@field secret string
---@field receipt? string
---@field locks boolean the whole agent waits for it, not just the rules that name it

---@class hippo.RuleBook
---@field records table<string, hippo.RuleRecord> by key, in any state
---@field tools table<string, hippo.ToolRules> by the tool's name in lower case
---@field soft hippo.RuleRecord[]
---@field safety hippo.RuleRecord[]
---@field keys table<string, hippo.RuleKey>
---@field locked boolean
---@field problems string[] stored hard rules that cannot run, and so block their tools

local M = {}

---@param all table<string, hippo.RuleRecord>
---@param settings table
---@return hippo.RuleBook
function M.new(all, settings)
  local book = { records = all, tools = {}, soft = {}, safety = {}, keys = {}, locked = false, problems = {} }
  for _, name in ipairs(json.keys(all)) do
    filing.add(book, all[name], settings)
  end
  return book
end

return M

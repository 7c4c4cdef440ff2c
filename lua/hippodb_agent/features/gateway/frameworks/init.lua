---Compliance frameworks: which fields each masks, and the principles that it asks the model to keep.
local check = require("hippodb_agent.lib.check")
local errors = require("hippodb_agent.lib.errors")
local policy = require("hippodb_agent.features.gateway.policy")

---@class hippo.Principle
---@field topic string
---@field when string
---@field then string

---@class hippo.Framework
---@field name string
---@field fields? table<string, string[]> field names by strategy, or by a detector such as "email" for placeholders
---@field person_names? string the strategy for a person's plain `name`
---@field principles? hippo.Principle[]

local M = {}

local SHIPPED = { GDPR = true, CCPA = true, SOX = true, HIPAA = true, PCI_DSS = true, LGPD = true, DPDP = true }
local CONTACTS = { email = true, phone = true, iban = true, ip = true }

---@param framework any
---@return string? problem
local function problem_of(framework)
  local problem =
    check.fields_problem(framework, { fields = "table?", person_names = "string?", principles = "table?" })
  if problem then return problem end
  for strategy, phrases in pairs(framework.fields or {}) do
    problem = problem
      or strategy == "allow" and "a framework cannot allow a field"
      or not CONTACTS[strategy] and policy.strategy_problem(strategy)
      or check.problem("fields." .. strategy, phrases, "strings")
  end
  for _, principle in ipairs(framework.principles or {}) do
    problem = problem or check.fields_problem(principle, { topic = "string", when = "string", ["then"] = "string" })
  end
  return problem or framework.person_names and policy.strategy_problem(framework.person_names)
end

---The named frameworks. An agent's own entry adds to a shipped one of the same name. Raises for a bad or unknown one.
---@param wanted string[]
---@param own? table<string, table>
---@return hippo.Framework[]
function M.load(wanted, own)
  local known, added, loaded = {}, {}, {}
  for name in pairs(SHIPPED) do
    known[name] = true
  end
  for name, framework in pairs(own or {}) do
    local problem = problem_of(framework)
    if problem then errors.raise("config", "gateway.frameworks.%s: %s", name, problem) end
    known[name:upper()], added[name:upper()] = true, framework
  end
  for _, given in ipairs(wanted) do
    local name = given:upper():gsub("[- ]", "_")
    if not known[name] then
      errors.raise("config", "GATEWAY_COMPLIANCE: unknown framework %q%s", given, check.suggest(name, known))
    end
    if SHIPPED[name] then
      loaded[#loaded + 1] = require("hippodb_agent.features.gateway.frameworks." .. name:lower())
    end
    if added[name] then loaded[#loaded + 1] = setmetatable({ name = name }, { __index = added[name] }) end
  end
  return loaded
end

---One soft rule for each principle, as entries of a seed's `rules`.
---@param frameworks hippo.Framework[]
---@param tools string[]
---@return { label: string, when: string, ["then"]: string, tools: string[] }[]
function M.seed_rules(frameworks, tools)
  local rules = {}
  for _, framework in ipairs(frameworks) do
    for _, principle in ipairs(framework.principles or {}) do
      local label = framework.name .. ": " .. principle.topic
      rules[#rules + 1] = { label = label, when = principle.when, ["then"] = principle["then"], tools = tools }
    end
  end
  return rules
end

return M

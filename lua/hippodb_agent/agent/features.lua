---Chooses the features that an agent needs, and puts them in the order that they declare.
local check = require("hippodb_agent.lib.check")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")

local M = {}

---@class hippo.Feature
---@field name string
---@field when? fun(runtime: hippo.Runtime): any whether this agent needs it; by default it does
---@field after? string[] the features whose steps and phases run before its own, if they are on
---@field setup fun(runtime: hippo.Runtime) registers its tools, requests, steps and phases; cannot wait

local FIELDS = { name = "string", when = "function?", after = "strings?", setup = "function" }

---@param runtime hippo.Runtime
---@param module string
---@return hippo.Feature
local function load_own(runtime, module)
  local feature = runtime.require(module)
  local problem = check.fields_problem(feature, FIELDS)
  if problem then errors.raise("invalid", "features: %q: %s", module, problem) end
  return feature
end

---The author's features follow all of ours, so that what they see is already masked and checked. Where `after` leaves
---the order open, it is that of the names. Raises.
---@param runtime hippo.Runtime
---@param standard hippo.Feature[]
---@return hippo.Feature[] features those that are on
function M.choose(runtime, standard)
  local own, by_name, is_placed, chosen = {}, {}, {}, {}
  for i, module in ipairs(runtime.role.features or {}) do
    own[i] = load_own(runtime, module)
  end

  local function place(name)
    if is_placed[name] == false then
      errors.raise("invalid", "features: %q comes after itself, through `after`", name)
    end
    if is_placed[name] then return end
    local feature = by_name[name]
    is_placed[name] = false
    for _, earlier in ipairs(feature.after or {}) do
      if not by_name[earlier] then
        errors.raise(
          "invalid",
          "feature %q: after: there is no feature %q%s",
          name,
          earlier,
          check.suggest(earlier, by_name)
        )
      end
      place(earlier)
    end
    is_placed[name] = true
    if not feature.when or feature.when(runtime) then chosen[#chosen + 1] = feature end
  end

  for _, group in ipairs({ standard, own }) do
    for _, feature in ipairs(group) do
      if by_name[feature.name] then errors.raise("invalid", "features: there is already one named %q", feature.name) end
      by_name[feature.name] = feature
    end
    for _, name in ipairs(json.keys(by_name)) do
      place(name)
    end
  end
  return chosen
end

return M

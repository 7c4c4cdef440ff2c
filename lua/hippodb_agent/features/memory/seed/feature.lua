---Reads the agent's seed. Discovery and the rules use it too, so this does not depend on MEMORY.
local check = require("hippodb_agent.lib.check")
local files = require("hippodb_agent.lib.files")

local M = { name = "seed" }

---@param runtime hippo.Runtime
---@return hippo.Seed? seed, hippo.Error? err
local function load(runtime)
  local named = runtime.role.seed
  if type(named) == "table" then
    return require("hippodb_agent.features.memory.seed").from_table(named, "the role's seed")
  end
  local path = files.join(runtime.dir, named or "seed.yaml")
  local source, err = files.read_text(path)
  if source then return require("hippodb_agent.features.memory.seed").parse(source, path) end
  if named or err and err.code ~= "not_found" then return nil, err end
  return {
    digest = "",
    concepts = {},
    intents = {},
    bridges = {},
    workflows = {},
    rules = {},
    mentions = {},
    labels = {},
  }
end

---A warning, not an error: the tool may belong to a server that is down, or be out of scope for now.
---@param runtime hippo.Runtime
local function warn_of_unknown_tools(runtime)
  local seed = runtime:state(M).seed
  for _, mention in ipairs(seed.mentions) do
    if not runtime.tools[mention.name] then
      local place = require("hippodb_agent.features.memory.seed").place(seed.path, mention.line)
      runtime:warn(
        "%s: there is no tool %q in scope%s",
        place,
        mention.name,
        check.suggest(mention.name, runtime.tools)
      )
    end
  end
end

---@param runtime hippo.Runtime
---@return hippo.Seed?
function M.of(runtime) return runtime:state(M).seed end

---@param runtime hippo.Runtime
function M.when(runtime) return runtime.role.seed or runtime.is_folder end

---Raises for a seed that is not right, so that a bad edit changes nothing.
---@param runtime hippo.Runtime
function M.setup(runtime)
  local seed = assert(load(runtime))
  runtime:state(M).seed = seed
  if not seed.path then return end
  runtime:on("ready", warn_of_unknown_tools)
  runtime:on("check", function(_, report)
    local counts = "seed: %d concepts, %d intents, %d bridges, %d workflows, %d rules"
    table.insert(
      report.notes,
      counts:format(#seed.concepts, #seed.intents, #seed.bridges, #seed.workflows, #seed.rules)
    )
  end)
end

return M

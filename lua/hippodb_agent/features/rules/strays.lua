---Files that look like an agent's rules, hooks, tools or seed, and are not loaded. Their author believes that a guard
---is in force, and must be told that it is not.
local files = require("hippodb_agent.lib.files")
local fs = require("hippodb_agent.core.fs")
local seed_feature = require("hippodb_agent.features.memory.seed.feature")

local M = {}

local MAX_DEPTH = 8

local HOW = {
  rule = "rules are the .yaml, .yml, .json and .lua files directly in rules/",
  hook = "hooks are the .lua files directly in hooks/",
  tool = "tools are the .lua files directly in tools/",
  seed = "the seed is seed.yaml, or the file that the role's `seed` names",
}

---@param name string in lower case
---@return boolean
local function is_source(name) return (name:find("%.lua") or name:find("%.ya?ml") or name:find("%.json")) ~= nil end

---Whether a file in a folder of each kind looks like a rule, a hook or a tool. Data files beside hooks and tools do not
---count, nor do modules in subfolders of tools/.
---@type table<string, fun(name: string, depth: integer): any>
local IS_MEANT = {
  rule = function(name) return not (name:find("%.md$") or name:find("^readme") or name == "thumbs.db") end,
  hook = function(name) return name:find("%.lua") end,
  seed = function(name) return name:find("%.ya?ml") end,
  tool = function(name, depth) return depth == 1 and name:find("%.lua") end,
}

---@param folder string
---@return fun(): string?, string? entries each path, and its name in lower case; without editors' own files
local function entries(folder)
  local names, at = fs.list(folder) or {}, 0
  return function()
    repeat
      at = at + 1
    until not (names[at] and (names[at]:find("^[.#]") or names[at]:find("~$")))
    return names[at] and files.join(folder, names[at]), names[at] and names[at]:lower()
  end
end

---@param runtime hippo.Runtime
function M.warn(runtime)
  -- If a one-file agent lies beside an agent.lua, the folders there belong to that other agent.
  if not runtime.is_folder and fs.stat(files.join(runtime.dir, "agent.lua")) then return end
  local seed = (seed_feature.of(runtime) or {}).path
  local hint = runtime.is_folder and "" or ", and only for a folder with an agent.lua"
  local function report(path, kind)
    if not runtime.files[path] and path ~= seed then runtime:warn("%s is not loaded: %s%s", path, HOW[kind], hint) end
  end
  local function search(folder, kind, depth)
    for path, name in entries(folder) do
      if (fs.stat(path) or {}).type == "directory" then
        if depth < MAX_DEPTH and kind ~= "tool" then search(path, kind, depth + 1) end
      elseif IS_MEANT[kind](name, depth) and (runtime.is_folder or is_source(name)) then
        report(path, kind)
      end
    end
  end
  for path, name in entries(runtime.dir) do
    local kind, rest = name:match("^(%a%a%a%a)s?(.*)$")
    if IS_MEANT[kind] and rest == "" and (runtime.is_folder or kind == "rule" or kind == "hook") then
      search(path, kind, 1)
    elseif HOW[kind] and kind ~= "tool" and rest:find("^%.") and is_source(rest) and runtime.is_folder then
      report(path, kind)
    end
  end
end

return M

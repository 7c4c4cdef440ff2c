---Loads an agent's files: agent.lua, then tools/*.lua and hooks/*.lua in order of name.
local IS_SANDBOXED = require("hippodb_agent.core.engine").is_sandboxed
local errors = require("hippodb_agent.lib.errors")
local files = require("hippodb_agent.lib.files")
local fs = require("hippodb_agent.core.fs")
local lazy = require("hippodb_agent.lib.lazy")

local define = lazy("hippodb_agent.agent.define")

local M = {}

---@class hippo.Loaded
---@field role hippo.Role
---@field tools hippo.Tool[]
---@field hooks hippo.Hook[]
---@field dir string what relative paths start from
---@field cwd? string
---@field is_folder boolean
---@field files table<string, integer|false> see `note`
---@field origins table<table, string> the file of each tool and hook
---@field run_file fun(path: string, ...): any runs another of the agent's Lua files
---@field require fun(name: string): any

---Notes the fingerprint of a file before it is read, or false if it is absent, so that hot reload misses no edit.
---@param noted table<string, integer|false>
---@param path string
local function note(noted, path)
  local bytes = files.read(path)
  noted[path] = bytes and require("hippodb_agent.core.crypto").fingerprint(bytes) or false
end
M.note = note

---A path as messages show it: from the working folder, if it lies beneath that.
---@param loaded hippo.Loaded
---@param path string
---@return string
local function shown(loaded, path)
  local prefix = loaded.cwd and loaded.cwd .. "/"
  return prefix and path:sub(1, #prefix) == prefix and path:sub(#prefix + 1) or path
end

---@param chunk function?
---@param problem string?
---@param path string
---@return any
local function run_chunk(chunk, problem, path, ...)
  if not chunk then
    error(errors.new("script", problem --[[@as string]]))
  end
  local outer = define.set_loading(path)
  local ran, result = pcall(chunk, ...)
  define.set_loading(outer)
  if not ran then error(errors.from(result)) end
  return result
end

---The globals of an agent's files: `hippo`, and a `require` that looks in the agent's folder first. Its modules are
---its own, so agents that share a state do not share them.
---@param loaded hippo.Loaded
---@return table
local function new_environment(loaded)
  local environment = IS_SANDBOXED and require("hippodb_agent.agent.sandbox_globals").new()
    or setmetatable({ hippo = require("hippodb_agent") }, { __index = _G })
  local modules = { hippodb_agent = environment.hippo }

  local function require_other(name)
    if IS_SANDBOXED then error(("a sandboxed agent can require only its own files, and has no %q"):format(name), 3) end
    return require(name)
  end

  function loaded.run_file(path, ...)
    note(loaded.files, path)
    local source, err = files.read_text(path)
    if not source then error(err) end
    local chunk, problem = load(source:gsub("^#!", "--"), "@" .. shown(loaded, path), "t", environment)
    return run_chunk(chunk, problem, shown(loaded, path), ...)
  end

  function environment.require(name)
    if modules[name] ~= nil then return modules[name] end
    if type(name) ~= "string" or name:find("^hippodb_agent") then return (require_other(name)) end
    local stem = files.join(loaded.dir, (name:gsub("%.", "/")))
    local path = fs.stat(stem .. ".lua") and stem .. ".lua" or fs.stat(stem .. "/init.lua") and stem .. "/init.lua"
    if not path then return (require_other(name)) end
    local module = loaded.run_file(path, name, path)
    modules[name] = module == nil or module
    return modules[name]
  end

  loaded.require = environment.require
  return environment
end

---Adds a definition, or a list of them to any depth.
---@param loaded hippo.Loaded
---@param kind "tool"|"hook"
---@param value any
---@param origin string
local function collect(loaded, kind, value, origin)
  if type(value) ~= "table" or define.kind(value) and define.kind(value) ~= kind then
    local got = define.kind(value) and "a " .. define.kind(value) or type(value)
    errors.raise("invalid", "%s: expected hippo.%s{...} or a list of them, got %s", origin, kind, got)
  end
  local count, has_items = 0, false
  for key in pairs(value) do
    count, has_items = count + 1, has_items or type(key) == "number"
  end
  if has_items or count == 0 then
    for i = 1, count do
      if value[i] == nil then
        errors.raise("invalid", "%s: a list of %ss has a gap or a named field: item %d is nil", origin, kind, i)
      end
      collect(loaded, kind, value[i], origin)
    end
    return
  end
  local definition = run_chunk(function() return define[kind](value) end, nil, origin)
  table.insert(loaded[kind .. "s"], definition)
  loaded.origins[definition] = origin
end

---@param loaded hippo.Loaded
---@param kind "tool"|"hook"
local function collect_folder(loaded, kind)
  local folder = files.join(loaded.dir, kind .. "s")
  local names, err = fs.list(folder)
  if err and err.code ~= "not_found" then error(err) end
  for _, name in ipairs(names or {}) do
    if name:find("^[^.].*%.lua$") then -- editors keep their own files under a leading dot
      local path = folder .. "/" .. name
      collect(loaded, kind, loaded.run_file(path), shown(loaded, path))
    end
  end
end

---@param loaded hippo.Loaded
---@param given string
---@return string file, string dir, boolean is_folder
local function find_entry(loaded, given)
  local path = given == "." and loaded.dir or files.join(loaded.dir, (given:gsub("^%./+", "")))
  local info = given ~= "" and fs.stat(path)
  if not info then errors.raise("not_found", "there is no agent at %s", given) end
  if info and info.type ~= "directory" then return path, files.parent(path), path:match("[^/]*$") == "agent.lua" end
  local entry = files.join(path, "agent.lua")
  if not fs.stat(entry) then errors.raise("not_found", "%s is not an agent: it has no agent.lua", given) end
  return entry, path, true
end

---Raises an error that names the file and line.
---@param from { path: string?, source: string?, role: hippo.Role?, cwd: string? }
---@return hippo.Loaded
function M.load(from)
  local loaded =
    { tools = {}, hooks = {}, files = {}, origins = {}, dir = from.cwd or ".", cwd = from.cwd, is_folder = false }
  local environment, origin, value = new_environment(loaded), "the agent", from.role
  if from.path then
    origin, loaded.dir, loaded.is_folder = find_entry(loaded, from.path)
    value, origin = loaded.run_file(origin), shown(loaded, origin)
  elseif from.source then
    origin = "source"
    local chunk, problem = load(from.source, "=source", "t", environment)
    value = run_chunk(chunk, problem, origin)
  end
  if type(value) ~= "table" or (define.kind(value) or "agent") ~= "agent" then
    errors.raise("invalid", "%s: it must end with `return hippo.agent{...}`", origin)
  end
  loaded.role = run_chunk(function() return define.agent(value) end, nil, origin)
  if IS_SANDBOXED and loaded.role.features then
    errors.raise("invalid", "%s: a sandboxed agent cannot have `features`", origin)
  end
  for _, kind in ipairs({ "tool", "hook" }) do
    collect(loaded, kind, loaded.role[kind .. "s"] or {}, origin)
    if loaded.is_folder then collect_folder(loaded, kind) end
    local seen = {}
    for _, definition in ipairs(kind == "tool" and loaded.tools or loaded.hooks) do
      local name, here = definition.name, loaded.origins[definition]
      if seen[name] then
        errors.raise("invalid", "%s: there is already a %s named %q, in %s", here, kind, name, seen[name])
      end
      seen[name] = here
    end
  end
  return loaded
end

return M

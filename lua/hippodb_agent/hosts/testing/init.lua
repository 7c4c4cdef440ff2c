---Opens an agent for a spec: with a scripted model, and no environment, .env, disk or network.
local check = require("hippodb_agent.lib.check")
local files = require("hippodb_agent.lib.files")
local fs = require("hippodb_agent.core.fs")

local M = {
  ---The folder whose specs `hippo test` is running.
  ---@type string?
  spec_folder = nil,
}

---Any setting may also be given as a field of its own.
---@class hippo.TestOptions
---@field model? table|function steps to play, a function that gives each, or a whole `hippo.Model`
---@field backends? table<string, fun(request: hippo.BackendRequest): any, any> stand-ins, by name
---@field settings? table<string, any> with `data_dir`, memory, the journal and logs go to the disk after all
---@field variables? table<string, string> for `${VAR}`
---@field app_context? table<string, string|number>
---@field on_event? fun(event: hippo.Event)
---@field extend? fun(runtime: hippo.Runtime) set up as a feature is, ahead of the others

local FIELDS = {
  model = "table|function?",
  backends = "table?",
  settings = "table?",
  variables = "table?",
  app_context = "table?",
  on_event = "function?",
  extend = "function?",
}

---@class hippo.TestAgent: hippo.Agent
---@field asks hippo.Ask[] all that the scripted model was asked

---A relative path is looked for from the working folder, then from each folder above the specs, so that they pass
---wherever `hippo test` is typed.
---@param path string
---@return string
local function locate(path)
  local function is_agent(place) return fs.stat(place .. "/agent.lua") or (fs.stat(place) or {}).type == "file" end
  local folder = not is_agent(path) and M.spec_folder
  while folder and folder ~= "/" do
    folder = files.parent(folder)
    if is_agent(files.join(folder, path)) then return files.join(folder, path) end
  end
  return path
end

---The agent runs in the caller's state. Raises as `hippo.open` does.
---@param source string|hippo.Role
---@param options? hippo.TestOptions|table
---@return hippo.TestAgent
function M.open(source, options)
  check.type("agent", source, "string|table")
  check.type("options", options, "table?")
  options = require("hippodb_agent.agent.settings").gather(options or {}, FIELDS)
  check.fields("testing.open", options, FIELDS)
  local settings = {}
  for name, value in pairs(options.settings or {}) do
    settings[name:lower()] = value
  end
  local in_memory = settings.data_dir == nil
  if in_memory then
    settings.journal, settings.logs = false, false
  end
  local model, asks = options.model, {}
  if type(model) ~= "table" or not model.complete then
    model, asks = require("hippodb_agent.hosts.testing.script").new(model or {})
  end
  local agent = require("hippodb_agent.agent.handle").open_here({
    path = type(source) == "string" and locate(source) or nil,
    role = type(source) == "table" and source or nil,
    settings = settings,
    variables = options.variables,
    app_context = options.app_context,
    backends = options.backends,
    scripted_model = model,
    extend = options.extend,
    isolated = true,
    ephemeral = in_memory,
  }, options.on_event) --[[@as hippo.TestAgent]]
  agent.asks = asks
  return agent
end

return M

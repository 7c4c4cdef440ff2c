---The agents that an agent has opened as its sub-agents and specialists.
local core = require("hippodb_agent.core.agent")
local crypto = require("hippodb_agent.core.crypto")
local errors = require("hippodb_agent.lib.errors")
local files = require("hippodb_agent.lib.files")
local fs = require("hippodb_agent.core.fs")
local json = require("hippodb_agent.core.json")
local tables = require("hippodb_agent.lib.tables")
local task = require("hippodb_agent.core.task")

local M = { MAX_DEPTH = 4 }

local INHERITED = "cwd settings use_environment variables watch offline isolated ephemeral scripted_model backends"

---@class hippo.RuntimeOptions
---@field is_specialist? boolean it has a conversation handed to it, and can hand that back

---Where a backup keeps the data of a sub-agent that has a data folder of its own.
---@param tool hippo.Tool
---@return string path relative to the caller's data folder
function M.folder_in_backup(tool)
  local path = tool.subagent.path
  return ("agents/%s-%s"):format(path:match("([%w_-]*)[^%w_-]*$"), crypto.hex(crypto.sha256(path):sub(1, 4)))
end

---A sub-agent with no .env reads its caller's.
---@param path string the sub-agent's
---@param callers string the path of the file that the caller reads
---@return string? path nil for its own
function M.dotenv_of(path, callers)
  local folder = assert(fs.stat(path)).type == "directory" and path or files.parent(path)
  return not fs.stat(files.join(folder, ".env")) and callers or nil
end

---@param runtime hippo.Runtime
---@param tool hippo.Tool
---@return hippo.Agent
local function open(runtime, tool)
  local path, is_specialist = files.join(runtime.dir, tool.subagent.path), tool.traits.hands_over
  local options =
    { path = path, subagent_depth = (runtime.options.subagent_depth or 0) + 1, is_specialist = is_specialist }
  if options.subagent_depth > M.MAX_DEPTH then
    errors.raise("too_large", "sub-agents may be nested %d deep", M.MAX_DEPTH)
  end
  for name in INHERITED:gmatch("%S+") do
    options[name] = runtime.options[name]
  end
  if runtime.options.path then
    options.dotenv = M.dotenv_of(path, runtime.options.dotenv or files.join(runtime.dir, ".env"))
  end
  local restored = files.join(runtime.settings.data_dir, M.folder_in_backup(tool))
  if fs.stat(restored) then options.settings = tables.with(options.settings or {}, { data_dir = restored }) end
  local handle = require("hippodb_agent.agent.handle")
  -- In a spec it shares the scripted model, which cannot cross states.
  if not runtime.mode.has_network then return runtime:own(handle.open_here(options)) end
  local opened, err = core.open(core.RUNTIME, json.encode(options))
  return runtime:own(handle.adopt(opened or error(err)))
end

---The same for two tools that share an agent.
---@param runtime hippo.Runtime
---@param tool hippo.Tool
---@return string
function M.key(runtime, tool)
  return files.join(runtime.dir, tool.subagent.path) .. (tool.traits.hands_over and "\0" or "")
end

---Opens a tool's agent when it is first needed, once however many ask. Raises.
---@param runtime hippo.Runtime
---@param tool hippo.Tool
---@return hippo.Agent
function M.of(runtime, tool)
  local opened, key = runtime:state(M), M.key(runtime, tool)
  local opening = opened[key] or task.detach(open, runtime, tool)
  opened[key] = opening
  local ok, agent = opening:join()
  if ok then return agent end
  opened[key] = nil
  error(agent, 0)
end

return M

-- Agents with memory, on either back end, and ways to read what their model was sent.
local fs = require("hippodb_agent.core.fs")
local hippo = require("hippodb_agent")
local testing = require("hippodb_agent.testing")

local M = {}

local opened = {}

-- Closes the handle in the next `close_all`.
function M.own(handle)
  opened[#opened + 1] = handle
  return handle
end

function M.close_all()
  while opened[1] do
    table.remove(opened):close()
  end
end

-- A memory server over a store in RAM, and that store.
function M.serve(options)
  options = options or {}
  options.store = options.store or M.own(assert(hippo.memory({})))
  return M.own(assert(require("hippodb_agent.hosts.memory_server").listen(options))), options.store
end

-- The same, but it refuses log entries while `is_refusing()` says so, as a crash before that write would lose them.
function M.serve_lossy(is_refusing)
  local store = M.own(assert(hippo.memory({})))
  local lossy = { call = function(_, op, args) return store:call(op, args) end }
  function lossy.fabric(_, name, options)
    local view = store:fabric(name, options)
    return {
      call = function(_, op, args)
        if op == "log_conversation" and is_refusing() then return nil, { code = "failed", message = "refused" } end
        return view:call(op, args)
      end,
    }
  end
  return M.serve({ store = lossy }), store
end

-- Steps pushed to `agent.steps` are played in order; with none left the model says "Noted."
function M.agent(settings, role)
  role = role or {}
  if type(role) == "table" then
    role.name, role.system_prompt = role.name or "shop", role.system_prompt or "Be brief.\n\n{manifest}"
    role = hippo.agent(role)
  end
  local steps = {}
  local function model(ask)
    local step = table.remove(steps, 1) or "Noted."
    return type(step) == "function" and step(ask) or step
  end
  local agent = M.own(testing.open(role, { model = model, settings = settings }))
  agent.steps = steps
  return agent
end

function M.on_disk(settings)
  settings = settings or {}
  settings.data_dir = assert(fs.mkdtemp())
  return settings
end

-- Everything in a request that the model would read.
function M.text_of(ask)
  local parts = { ask.system }
  for _, message in ipairs(ask.messages) do
    parts[#parts + 1] = (message.context or "") .. "\n" .. message.text
    for _, call in ipairs(message.calls or {}) do
      parts[#parts + 1] = call.arguments
    end
  end
  return table.concat(parts, "\n")
end

-- Runs a turn that must complete. Gives the recall that rode with the message, and the last request.
function M.say(agent, text, options)
  local turn = agent:chat(text, options)
  assert(turn.status == "completed", turn.error and turn.error.message or turn.status)
  local ask, context = agent.asks[#agent.asks], nil
  for _, message in ipairs(ask.messages) do
    if message.role == "user" then context = message.context end
  end
  return (context or ""):match("<recalled>.*</recalled>") or "", ask
end

-- The files under a folder that hold a text. A store that is closing moves its log into its file, so if a file goes
-- meanwhile, the folder is read again.
function M.files_holding(folder, text)
  local found = {}
  for _, name in ipairs(assert(fs.list(folder))) do
    local path = folder .. "/" .. name
    if (fs.stat(path) or {}).type == "directory" then
      local inner = M.files_holding(path, text)
      table.move(inner, 1, #inner, #found + 1, found)
    else
      local bytes, err = require("hippodb_agent.lib.files").read(path)
      if err and err.code == "not_found" then return M.files_holding(folder, text) end
      if assert(bytes, err):find(text, 1, true) then found[#found + 1] = path end
    end
  end
  return found
end

return M

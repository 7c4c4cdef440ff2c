-- Workers in processes of their own, a front, and the model and the ledger that they call.
--
-- The model reads the user's message. "write ID" calls the write tool, "approve ID" one that needs approval, "hang ID"
-- one that waits, "ask ID" one that writes, asks for another ID and writes that,
-- "pass" a handoff, and "peek" one that reports ctx.data; anything else is answered at once. Its answer is "done: " and
-- the message, or the tool's result. The ledger counts the runs of each ID in `fleet.runs`.
local folders = require("support.folders")
local hippo = require("hippodb_agent")
local http = require("hippodb_agent.serve.http")
local provider = require("support.provider")

local M = {}

local AGENT = [[
local function enter(args, ctx) return ctx.api:post("/", { json = { id = args.id, pid = PID } }) end
PID = require("hippodb_agent.core.fs").pid()
local parameters = { type = "object", properties = { id = { type = "string" } } }
return hippo.agent({
  name = "clerk",
  builtins = {},
  backends = { ledger = "${LEDGER_URL}" },
  tools = {
    hippo.tool({ name = "write", parameters = parameters, run = enter }),
    hippo.tool({ name = "approve", parameters = parameters, approval = true, run = enter }),
    hippo.tool({ name = "hang", parameters = parameters, run = function(args, ctx)
      enter(args, ctx)
      hippo.sleep(600000)
    end }),
    hippo.tool({ name = "ask", parameters = parameters, run = function(args, ctx)
      enter(args, ctx)
      return enter({ id = ctx.ask("Which next?") }, ctx)
    end }),
    hippo.handoff({ name = "pass", description = "The specialist", path = "specialist.lua" }),
    hippo.tool({ name = "peek", effect = "read", run = function(_, ctx) return tostring(#ctx.data.token) end }),
  },
})
]]
local SPECIALIST = AGENT:gsub('"clerk"', '"specialist"'):gsub("hippo.handoff%b(),", "")
local TOOLS = { write = true, approve = true, hang = true, peek = true, ask = true, pass = true }

local Fleet = {}
Fleet.__index = Fleet

local function script(request)
  local last = request.messages[#request.messages]
  if last.role == "tool" then return "done: " .. last.text end
  local text = last.text:match("[^\n]*$")
  local verb, id = text:match("^(%a+) ?(%S*)")
  if verb == "pass" and not request.raw:find("The specialist", 1, true) then return "The specialist here" end
  if TOOLS[verb] then return { call = verb, args = { id = verb ~= "pass" and id or nil } } end
  if verb == "stall" then return { text = { "half", " of it" }, hang = true } end
  return { text = { "done: ", text:sub(1, 100) } }
end

function Fleet:launch()
  local worker = assert(hippo.exec({ os.getenv("HIPPO"), "worker", self.folder }, { stream = true }))
  self.workers[worker.pid] = worker
  return worker
end

function Fleet:add_worker()
  local worker = self:launch()
  assert(worker:read_line(60000) == "Taking the turns of clerk", worker:stderr())
  return worker
end

function Fleet:kill(worker)
  worker:kill("KILL")
  worker:wait()
  self.workers[worker.pid] = nil
  worker:close()
end

function Fleet:front()
  local front = assert(require("hippodb_agent.network.front").open(self.folder, { use_environment = false }))
  table.insert(self.fronts, front)
  return front
end

function Fleet:__close()
  for _, worker in pairs(self.workers) do
    self:kill(worker)
  end
  for _, front in ipairs(self.fronts) do
    front.handle:close()
  end
  self.provider:close()
  self.ledger:close()
  hippo.exec({ "rm", "-rf", self.folder })
end

-- `fleet.before_answer(request)`, if set, may wait or give another step.
function M.start(url, settings)
  local fleet = setmetatable({ workers = {}, fronts = {}, runs = {}, ran_on = {} }, Fleet)
  fleet.provider = provider.start(
    function(request) return fleet.before_answer and fleet.before_answer(request) or script(request) end
  )
  fleet.ledger = assert(http.listen({
    host = "127.0.0.1",
    port = 0,
    handler = function(request, response)
      local entry = request:json()
      fleet.runs[entry.id], fleet.ran_on[entry.id] = (fleet.runs[entry.id] or 0) + 1, fleet.workers[entry.pid]
      response:json(200, { written = entry.id })
    end,
  }))
  -- Workers share memory only through a server, which the specs that need one start.
  local all = { memory = false, logs = false, worker_nats_url = url, ledger_url = fleet.ledger.url }
  for name, value in pairs(settings or {}) do
    all[name] = value
  end
  local lines = {}
  for name, value in pairs(fleet.provider:settings(nil, all)) do
    lines[#lines + 1] = ("%s=%s\n"):format(name:upper(), value)
  end
  fleet.folder =
    folders.with({ ["agent.lua"] = AGENT, ["specialist.lua"] = SPECIALIST, [".env"] = table.concat(lines) })
  return fleet
end

return M

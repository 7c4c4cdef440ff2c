-- Starts NATS and the network's services, then lets one agent find another and delegate to it.
local crypto = require("hippodb_agent.core.crypto")
local hippo = require("hippodb_agent")

local here = arg[0]:match("^(.*)/") or "."
local variables = { PATH = os.getenv("PATH") .. ":/usr/sbin" }
for name in ("SERVICES_PASSWORD DESK_PASSWORD BILLING_PASSWORD DESK_SECRET BILLING_SECRET"):gmatch("%S+") do
  variables[name] = "s" .. crypto.hex(crypto.random(16))
end
variables.DATA_DIR = assert(require("hippodb_agent.core.fs").mkdtemp())
local _ <close> = setmetatable({}, { __close = function() hippo.exec({ "rm", "-r", variables.DATA_DIR }) end })

---Runs a server, and gives what it prints that matches `pattern`.
local function serve(pattern, ...)
  local process = assert(hippo.exec({ "sh", "-c", 'exec "$@" 2>&1', "sh", ... }, { stream = true, env = variables }))
  local said = {}
  repeat
    said[#said + 1] = process:read_line(30000) or error(table.concat(said, "\n"), 0)
  until said[#said]:match(pattern)
  return process, said[#said]:match(pattern)
end

local _ <close>, server = serve("client connections on (%S+)", "nats-server", "-c", here .. "/nats.conf", "-p", "-1")
variables.NETWORK_NATS_URL = ("nats://services:%s@%s"):format(variables.SERVICES_PASSWORD, server)
local _ <close>, registry =
  serve("http://%S+", arg[-2], "network", "serve", here .. "/network.lua", "--hub", here .. "/hub", "--listen", "0")

local function last_result(ask) return hippo.json.decode(ask.messages[#ask.messages].text) end

-- What a model would say, for when there is none. It acts only on what the tools really return.
local SCRIPTS = {
  desk = {
    { call = "network_discover", args = { capability = "refunds" } },
    function(ask)
      local message = { type = "DELEGATE", intent = "refunds", payload = { order = "1042" }, wait = true }
      message.to = last_result(ask).agents[1].hostname
      return { call = "network_send", args = message }
    end,
    function(ask) return "Billing says: " .. last_result(ask).reply.text end,
  },
  billing = {
    function(ask) return { call = "ledger_refund", args = hippo.json.decode(ask.messages[1].text:match("{.*}")) } end,
    function(ask) return ("Order %s is refunded, as %s."):format(last_result(ask).order, last_result(ask).refund) end,
  },
}

local probe <close> = hippo.open(here .. "/desk", { offline = true })
local model = probe:request("describe").model
print(model and "The model is " .. model or "No model is configured, so both are scripted. All else is real.")

local function open(name, hostname)
  local settings = { memory = false, journal = false, logs = false, network_registry_url = registry }
  settings.network_nats_url = ("nats://%s:%s@%s"):format(hostname, variables[name:upper() .. "_PASSWORD"], server)
  local options = { path = here .. "/" .. name, settings = settings, variables = variables, use_environment = true }
  options.scripted_model = not model and require("hippodb_agent.hosts.testing.script").new(SCRIPTS[name]) or nil
  return require("hippodb_agent.agent.handle").open_here(options, function(event)
    local message = event.envelope
    if message then print(("  %s gets a %s: %s"):format(name, message.type, hippo.json.encode(message.payload))) end
  end)
end

local _ <close> = open("billing", "acme.billing.refunds")
local desk <close> = open("desk", "acme.support.desk")
local question = "Please refund my order 1042."
print("customer: " .. question)
local turn = desk:chat(question, {
  on_event = function(event)
    if event.type == "tool_start" then print("  desk calls " .. event.tool) end
  end,
})
assert(turn.status == "completed", turn.error)
print("desk: " .. turn.text)

-- The process that the simulation drives and kills: one agent behind the server, and a second port on which each
-- request is a call of the Lua API. Its first line of output holds both addresses. It may be a worker instead.
-- usage: hippo lua host.lua CONFIG_JSON
collectgarbage("incremental", 400) -- for the server's state, which lives briefly; the agent's own is left as it is

local hippo = require("hippodb_agent")

local config, agent = hippo.json.decode(arg[1]), nil

if config.part == "worker" then
  local options = { settings = config.settings, variables = config.variables }
  assert(
    require("hippodb_agent.hosts.workers.worker").open(
      config.path,
      options,
      function(text) io.stderr:write(text, "\n") end
    )
  )
  hippo.sleep(3600 * 1000)
end

local open = config.part == "front" and require("hippodb_agent.hosts.workers.front").open_for_server or hippo.open

local app = require("hippodb_agent.hosts.serve").open({
  agents = {
    function(options)
      options.settings, options.variables = config.settings, config.variables
      agent = assert(open(config.path, options))
      return agent
    end,
  },
  settings = require("hippodb_agent.agent.settings").load({ options = config.serve }),
  address = { host = "127.0.0.1", port = 0, loopback = true },
  log = function(line) io.stderr:write(line, "\n") end,
})

local control = assert(require("hippodb_agent.serve.http").listen({
  host = "127.0.0.1",
  port = 0,
  handler = function(request, response)
    local result, err = agent[request.path:sub(2)](agent, table.unpack(hippo.json.decode(request.body)))
    response:json(200, { result = result, error = err })
  end,
}))

print(hippo.json.encode({ http = app.server.url, lua = control.url }))
io.stdout:flush()
hippo.sleep(3600 * 1000)

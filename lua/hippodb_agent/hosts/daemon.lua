---What the commands that run a server share: --listen, the first line of output, and the orderly end.
local errors = require("hippodb_agent.lib.errors")
local guard = require("hippodb_agent.http.guard")
local task = require("hippodb_agent.core.task")
local time = require("hippodb_agent.core.time")

local M = {}

local DRAIN_POLL_MS = 10

---@class hippo.ListenAddress
---@field host string
---@field port integer
---@field loopback boolean

---Reads HOST:PORT, [IPV6]:PORT, or a PORT on 127.0.0.1.
---@param text string
---@return hippo.ListenAddress? address, hippo.Error? err
function M.parse_listen(text)
  local host, digits = text:match("^%[([%x:.]+)%]:(%d+)$")
  if not host then
    host, digits = text:match("^([%w_.-]+):(%d+)$")
  end
  if not host then
    host, digits = "127.0.0.1", text:match("^:?(%d+)$")
  end
  local port = digits and math.tointeger(tonumber(digits))
  if not port or port > 65535 then
    return nil, errors.new("invalid", ("--listen: expected HOST:PORT, such as 127.0.0.1:8080, got %q"):format(text))
  end
  return { host = host, port = port, loopback = guard.is_loopback(host) }
end

---Waits until `is_done` or the time runs out.
---@param is_done fun(): boolean
---@param timeout_ms number
---@return boolean done
function M.wait_until(is_done, timeout_ms)
  local deadline = time.monotonic_ms() + timeout_ms
  while not is_done() do
    if time.monotonic_ms() >= deadline then return false end
    task.sleep(DRAIN_POLL_MS)
  end
  return true
end

---@class hippo.DaemonOptions
---@field lines? string[] to print after the URL
---@field output? file* to print on; standard output by default
---@field drain? fun() finishes the work in hand; it may wait
---@field drain_ms? number for the responses still open after that; 5,000 by default

---Prints the server's URL, serves until SIGTERM or SIGINT, drains, and closes it. A second signal ends the drain.
---@param server hippo.HttpServer
---@param options? hippo.DaemonOptions
function M.run(server, options)
  options = options or {}
  local signals <close> = require("hippodb_agent.core.terminal").signals("TERM", "INT")
  local output = options.output or io.stdout
  output:write(table.concat({ "Listening on " .. server.url, table.unpack(options.lines or {}) }, "\n"), "\n")
  output:flush()
  signals:wait()
  local draining = task.spawn(function()
    if options.drain then options.drain() end
    M.wait_until(function() return select(2, server:load()) == 0 end, options.drain_ms or 5000)
  end)
  local _ <close> = task.spawn(function()
    signals:wait()
    draining:cancel()
  end)
  draining:wait()
  server:close()
end

return M

---A running child process: what `hippo.exec` returns with `stream = true`.
local core = require("hippodb_agent.core.process")
local errors = require("hippodb_agent.lib.errors")
local time = require("hippodb_agent.core.time")

---@alias hippo.SignalName "TERM"|"KILL"|"INT"|"HUP"|"QUIT"|"STOP"|"CONT"|"USR1"|"USR2"

---@class hippo.ProcessOptions
---@field env? table<string, string|number> the child's whole environment; by default, ours
---@field cwd? string
---@field max_bytes? integer of stdout held at once; 64 MiB by default
---@field max_stderr_bytes? integer the last bytes of stderr to keep; 1 MiB by default
---@field linger_ms? integer on close, the time between the end of stdin and SIGTERM; 0 by default
---@field detach? boolean discard the output, and let what the child started outlive it

---@class hippo.ExecResult
---@field ok boolean whether the exit code is 0
---@field status "exited"|"killed"|"unknown" unknown if the host took it first, as by ignoring SIGCHLD
---@field code? integer only if it exited
---@field signal? integer
---@field stdout string what had not been read
---@field stderr string

---As a `<close>` variable, it is closed at the end of its block.
---@class hippo.Process
---@field pid integer
---@field private name string
---@field private child? hippo.Child nil once closed
local Process = {}
Process.__index = Process

---@param argv string[]
---@param options hippo.ProcessOptions
---@return hippo.Process? process, hippo.Error? err
function Process.start(argv, options)
  local env = options.env and {}
  for name, value in pairs(options.env or {}) do
    env[#env + 1] = name .. "=" .. value
  end
  local child, err = core.start(argv, env, options)
  if not child then return nil, err end
  return setmetatable({ child = child, pid = child:pid(), name = argv[1] }, Process), nil
end

---@private
function Process:failure(code, problem)
  return nil, errors.new(code, self.name .. " " .. problem, { stderr = self:stderr() })
end

---Waits until `poll` finds something or the child exits.
---@private
---@param poll fun(child: hippo.Child): any
---@param timeout_ms? number
function Process:await(poll, timeout_ms)
  local deadline = timeout_ms and time.monotonic_ms() + timeout_ms
  while self.child do
    local found = poll(self.child)
    if found then return found end
    if self.child:is_full() then return self:failure("too_large", "wrote more output than max_bytes allows") end
    if self.child:exited() then return nil end
    if not self.child:changed(deadline and math.max(0, deadline - time.monotonic_ms())) then
      return self:failure("timeout", ("took over %d ms"):format(math.ceil(timeout_ms or 0)))
    end
  end
  return self:failure("cancelled", "was closed")
end

---The next bytes of stdout; nil once the child has exited and all is read.
---@param timeout_ms? number
---@return string? bytes, hippo.Error? err
function Process:read(timeout_ms)
  return self:await(function(child) return child:take() end, timeout_ms)
end

local function take_line(child)
  local line = child:take(true)
  if line then return line:sub(1, line:byte(-2) == 13 and -3 or -2) end
  return child:exited() and child:take()
end

---The next line of stdout, without its line end; nil once the child has exited and all is read.
---@param timeout_ms? number
---@return string? line, hippo.Error? err
function Process:read_line(timeout_ms) return self:await(take_line, timeout_ms) end

---Waits for the child to exit. It goes on running if the time runs out.
---@param timeout_ms? number
---@return hippo.ExecResult? result, hippo.Error? err
function Process:wait(timeout_ms)
  return self:await(function(child)
    local code, signal = child:exited()
    return code
      and not child:is_full()
      and {
        ok = code == 0,
        status = code >= 0 and "exited" or signal > 0 and "killed" or "unknown",
        code = code >= 0 and code or nil,
        signal = signal > 0 and signal or nil,
        stdout = child:take() or "",
        stderr = child:stderr(),
      }
  end, timeout_ms)
end

---Queues bytes for stdin, without waiting.
---@param bytes string
---@return true? ok, hippo.Error? err
function Process:write(bytes)
  if not self.child then return self:failure("cancelled", "was closed") end
  return self.child:write(bytes)
end

---Closes stdin, after what is queued.
function Process:end_input()
  if self.child then self.child:end_input() end
end

---The end of stderr so far.
---@return string
function Process:stderr() return self.child and self.child:stderr() or "" end

---Signals the child and its process group.
---@param signal? hippo.SignalName "TERM" by default
function Process:kill(signal)
  if self.child then self.child:kill(signal) end
end

---Ends the child and its group, without waiting: SIGTERM, then SIGKILL after half a second.
function Process:close()
  if self.child then self.child:close() end
  self.child = nil
end
Process.__close = Process.close

return Process

---hippo.exec: runs a program, with no shell. It looks blocking but lets other tasks run.
local Process = require("hippodb_agent.lib.process")
local check = require("hippodb_agent.lib.check")

local DEFAULT_TIMEOUT_MS = 30000

---@class hippo.ExecOptions: hippo.ProcessOptions
---@field stdin? string
---@field timeout_ms? integer 30 s by default; not for a stream
---@field stream? boolean return the running process at once, with stdin still open

local OPTIONS = {
  env = "table?",
  cwd = "string?",
  stdin = "string?",
  timeout_ms = "integer?",
  max_bytes = "integer?",
  max_stderr_bytes = "integer?",
  linger_ms = "integer?",
  detach = "boolean?",
  stream = "boolean?",
}

---Any exit is a result, whatever its code. An error means that the program could not start, or passed a limit and
---was ended.
---@param argv string[] the program and its arguments
---@param options? hippo.ExecOptions
---@return hippo.ExecResult|hippo.Process|nil result, hippo.Error? err
return function(argv, options)
  options = options or {}
  check.type("hippo.exec: argv", argv, "strings")
  check.fields("hippo.exec", options, OPTIONS)
  if not argv[1] then error("hippo.exec: argv: expected the name of a program, got an empty list", 2) end
  for name, value in pairs(options.env or {}) do
    if type(name) ~= "string" or not name:find("^[^=]+$") then
      error('hippo.exec: env: expected values by name, as in env = { LANG = "C" }', 2)
    end
    check.type("hippo.exec: env." .. name, value, "string|number")
  end
  local process, err = Process.start(argv, options)
  if not process then return nil, err end
  if options.stdin then process:write(options.stdin) end
  if options.stream then return process end
  local running <close> = process
  running:end_input()
  return running:wait(options.timeout_ms or DEFAULT_TIMEOUT_MS)
end

---hippo lua SCRIPT [ARG...]
local M = {}

M.usage = "Usage: hippo lua SCRIPT [ARG...]\n\n"
  .. "Run a Lua script with the library loaded. SCRIPT - reads it from standard input.\n"

---@param args string[] with the program's name at 0
---@return integer? exit_code, any err
function M.run(args)
  local script = args[1]
  if not script or script == "--help" or script == "-h" then
    (script and io.stdout or io.stderr):write(M.usage)
    return script and 0 or 2
  end
  local chunk, problem = loadfile(script ~= "-" and script or nil, "t")
  if not chunk then return nil, problem end
  rawset(_G, "arg", table.move(args, 1, #args, 0, { [-2] = args[0], [-1] = "lua" }))
  rawset(_G, "hippo", require("hippodb_agent"))
  chunk(table.unpack(args, 2))
  return 0
end

return M

---@meta hippodb_agent.core.sandbox

---A Lua state with no I/O and with limits, for one script. Only JSON text enters and leaves.
---@class hippo.Sandbox
local Sandbox = {}

---After "done" comes the JSON of the result; after "call" the JSON arguments and the tool's name; otherwise a message.
---@alias hippo.SandboxState "done"|"call"|"error"|"limit"

---`entry` names a global function to call after the source has run. `args` is a JSON array of arguments.
---@param source string
---@param options { entry?: string, args?: string, tools?: boolean, check_only?: boolean }
---@return hippo.SandboxState state, string text, string? name
function Sandbox:start(source, options) end

---Answers a call with JSON or, if not `ok`, with a message that is raised in the script.
---@param ok boolean
---@param text string
---@return hippo.SandboxState state, string text, string? name
function Sandbox:resume(ok, text) end

---@return string printed
function Sandbox:output() end

function Sandbox:close() end

local sandbox = {}

---@param limits { cpu_ms: integer, memory_bytes: integer, output_bytes: integer }
---@return hippo.Sandbox
function sandbox.new(limits) end

return sandbox

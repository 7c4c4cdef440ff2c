---@meta hippodb_agent.core.process

---A child process. Only `changed` waits.
---@class hippo.Child
local Child = {}

---Waits for new output, the child's exit, or `close`.
---@param timeout_ms? number
---@return boolean changed false if the time ran out
function Child:changed(timeout_ms) end

---Takes the unread stdout, or its first line with the line end.
---@param one_line? boolean
---@return string?
function Child:take(one_line) end

---Whether more than `max_bytes` of stdout is unread, which blocks the child.
---@return boolean
function Child:is_full() end

---@return string
function Child:stderr() end

---Returns nothing while the child runs.
---@return integer? code -1 after a signal
---@return integer? signal 0 if none
function Child:exited() end

---@param bytes string
---@return true?, hippo.Error?
function Child:write(bytes) end

---@return integer
function Child:pid() end

function Child:end_input() end

---@param signal? hippo.SignalName
function Child:kill(signal) end

function Child:close() end

local process = {}

---@param argv string[]
---@param env? string[] NAME=value; nil for our own environment
---@param options hippo.ProcessOptions
---@return hippo.Child?, hippo.Error?
function process.start(argv, env, options) end

return process

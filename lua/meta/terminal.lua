---@meta hippodb_agent.core.terminal

---While it is open, its signals are caught instead of ending the process.
---@class hippo.Signals
local Signals = {}

---@return string? name nil once it is closed
function Signals:wait() end

function Signals:close() end

---@class hippo.Input
local Input = {}

---Waits for the next bytes of standard input, or when editing for the next line.
---@param prompt? string when editing
---@return string? bytes nil at the end, and once it is closed
function Input:read(prompt) end

function Input:close() end

local terminal = {}

---@param ... "INT"|"TERM"|"HUP"
---@return hippo.Signals
function terminal.signals(...) end

---@param edits? boolean with line editing and history, for a terminal
---@return hippo.Input?, hippo.Error?
function terminal.input(edits) end

---@param stream "stdin"|"stdout"|"stderr"
---@return boolean
function terminal.is_tty(stream) end

---Keeps standard output for the file returned. Whatever else is printed then goes to standard error.
---@return file*
function terminal.take_stdout() end

return terminal

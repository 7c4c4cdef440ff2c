---@meta hippodb_agent.core.http_server

---One request's response. Closing it aborts a response that is not finished.
---@class hippo.Exchange
local Exchange = {}

---@param status integer
---@param headers table<string, string|number>
---@param body? string without it, the response is a stream
function Exchange:respond(status, headers, body) end

---@param bytes string
---@return boolean queued
function Exchange:write(bytes) end

function Exchange:finish() end

---The body that `accept` left out. It waits while a thread prepares the memory.
---@return string
function Exchange:take_body() end

function Exchange:abort() end

---@return boolean closed, boolean flushed
function Exchange:state() end

---Waits until the state may have changed.
---@param for_flush boolean
---@param timeout_ms? number
function Exchange:wait(for_flush, timeout_ms) end

function Exchange:close() end

---@class hippo.Listener
local Listener = {}

---Waits for a whole request. Returns nothing once the listener is closed. A body of megabytes is left out.
---@return hippo.Exchange? exchange, string method, string target, table<string, string> headers, string? body
function Listener:accept() end

---@return { host: string, port: integer, connections: integer, exchanges: integer }
function Listener:describe() end

function Listener:close() end

local http_server = {}

---@param options table every field of hippo.ListenOptions but the handler
---@return hippo.Listener?, hippo.Error?
function http_server.listen(options) end

return http_server

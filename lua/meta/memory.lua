---@meta hippodb_agent.core.memory

---@class hippo.MemoryOperation
---@field name string
---@field method string
---@field route string with `{fabric}`, and `{label}` or `{id}`
---@field scope "read"|"write"|"delete"
---@field standard boolean whether a HippoDb engine has it

---@class hippo.MemoryHandle
local Handle = {}

---@param operation string
---@param fabric string
---@param args? table
---@param create? boolean an absent fabric reads as empty, and is made by a write
---@return table reply on failure `{ error = message, ... }`
---@return string? code of the failure
function Handle:call(operation, fabric, args, create) end

---@return integer records done so far by the imports, exports and batches that are under way
function Handle:progress() end

function Handle:close() end

---@class hippo.MemoryClosing
local Closing = {}

---Waits until the store has closed its files. Returns at once while any handle of it is open.
---@param timeout_ms? integer
function Closing:wait(timeout_ms) end

---@return hippo.MemoryClosing
function Handle:closing() end

local memory = {}

---@return hippo.MemoryOperation[]
function memory.operations() end

---With `url` it is the remote client, with `dir` the embedded store, and with neither that store in process memory.
---Handles with the same `key` share one.
---@param options table key, dir, url, api_key, timeout_ms, connect_timeout_ms, ca_file, proxy
---@return hippo.MemoryHandle?, hippo.Error?
function memory.open(options) end

return memory

---@meta hippodb_agent.core.sse

---@class hippo.SseEvent
---@field event string "message" if it has no name
---@field data string
---@field id? string the last one that the stream gave
---@field retry? integer likewise, in milliseconds

---@class hippo.SseParser
local Parser = {}

---Returns the events that `bytes` completes. After an error the parser is spent.
---@param bytes string
---@return hippo.SseEvent[]? events, hippo.Error? err
function Parser:feed(bytes) end

---The last id and retry delay that the stream gave, also in blocks that held no data.
---@return string? id, integer? retry_ms
function Parser:position() end

function Parser:close() end

local sse = {}

---@param max_bytes? integer of one event; 32 MiB by default
---@return hippo.SseParser
function sse.parser(max_bytes) end

return sse

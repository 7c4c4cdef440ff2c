---@meta hippodb_agent.core.nats

---@class hippo.NatsConnectionOptions
---@field servers string URLs, separated by commas
---@field name? string
---@field credentials_file? string
---@field tls? boolean refuse a server without it
---@field ca_file? string
---@field certificate_file? string
---@field key_file? string
---@field timeout_ms? integer to connect, to write and to flush
---@field ping_ms? integer

---One connection, which stays broken once it breaks. Only `next` waits. Subjects are not checked.
---@class hippo.NatsConnection
local Connection = {}

---Waits for an event; gives nothing once `close` was called. `what` is the largest payload for "connected", the id for
---"message" and "flushed", and an error code for "closed". `data` is a message's, or else says what went wrong.
---@return "connected"|"message"|"flushed"|"problem"|"closed"|nil type
---@return any what, string data, string subject, string reply, integer status
function Connection:next() end

---@param subject string
---@param data string
---@param reply? string
---@param headers? table<string, string>
---@return true?, hippo.Error?
function Connection:publish(subject, data, reply, headers) end

---@param id integer
---@param subject string
---@param queue? string
---@return true?, hippo.Error?
function Connection:subscribe(id, subject, queue) end

---@param id integer
---@return true?, hippo.Error?
function Connection:unsubscribe(id) end

---Has the server send no more, and still delivers the messages that are on their way.
---@param id integer
function Connection:drain(id) end

---Asks for a "flushed" event once the server has read all that came before.
---@param id integer
---@return true?, hippo.Error?
function Connection:flush(id) end

function Connection:close() end

local nats = {}

---@param options hippo.NatsConnectionOptions
---@return hippo.NatsConnection?, hippo.Error?
function nats.open(options) end

return nats

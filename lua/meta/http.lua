---@meta hippodb_agent.core.http

---@class hippo.TransferOptions
---@field url string
---@field method? string
---@field headers? table<string, string|number>
---@field body? string
---@field stream? boolean take the body with `read`
---@field timeout_ms? integer in all
---@field connect_timeout_ms? integer
---@field first_byte_timeout_ms? integer
---@field idle_timeout_ms? integer
---@field max_bytes? integer of body held at once; 64 MiB by default
---@field repeatable? boolean sending it twice does no harm
---@field proxy? string
---@field ca_file? string

---A request in progress. An error's `sent` says whether the server may have received it.
---@class hippo.Transfer
local Transfer = {}

---Waits for the whole response.
---@return integer? status, any headers_or_error, string body
function Transfer:wait() end

---Waits for a streamed response to begin.
---@return integer? status, any headers_or_error
function Transfer:head() end

---@return string? bytes nil at the end
---@return hippo.Error? err
function Transfer:read() end

function Transfer:close() end

local http = {}

---@param options hippo.TransferOptions
---@return hippo.Transfer?, hippo.Error?
function http.start(options) end

return http

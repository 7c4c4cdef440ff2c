---@meta hippodb_agent.core.llm

---@class hippo.ModelExchangeTarget
---@field url string
---@field headers string from `header_lines`
---@field dialect string
---@field streamed boolean
---@field first_byte_timeout_ms? integer
---@field idle_timeout_ms? integer
---@field timeout_ms? integer
---@field proxy? string
---@field ca_file? string

---One request to a model. Closing it drops the connection if the reply has not ended.
---@class hippo.ModelExchange
local Exchange = {}

---A call's id may be empty. `parts` come only if the reply holds something to send back, such as a signature.
---@return hippo.Reply? reply, any parts_or_failure, integer reasoning_tokens
function Exchange:wait() end

---@return string text, string thinking
function Exchange:so_far() end

function Exchange:close() end

local llm = {}

---@param target hippo.ModelExchangeTarget
---@param pieces string[] of the body
---@param stream? { sink: userdata?, round: integer, filter: userdata? } where the deltas go
---@return hippo.ModelExchange?, hippo.Error?
function llm.start(target, pieces, stream) end

---Decodes a body that is already here, given as the pieces in which it arrived. Returns as `Exchange:wait` does.
---@param dialect string
---@param streamed boolean
---@param pieces string[]
---@return hippo.Reply? reply, any parts_or_failure, integer reasoning_tokens
function llm.decode(dialect, streamed, pieces) end

---@param headers table<string, string>
---@return string?, hippo.Error?
function llm.header_lines(headers) end

---@param text string
---@return integer? seconds since 1970
function llm.http_date(text) end

return llm

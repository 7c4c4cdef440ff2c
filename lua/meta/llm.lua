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
---@field aws_scope? string "aws:amz:REGION:SERVICE", to sign the request with SigV4
---@field aws_keys? string "KEY_ID:SECRET", which `aws_scope` needs

---Asks for thinking tags to be taken out of the text, and for possible calls to be held back.
---@class hippo.ModelMarkup
---@field openers? string the texts that may start a call, a line each
---@field expects? boolean the text may begin inside a thinking tag
---@field unknown? boolean whether it does is not known, so text that begins as thinking does is shown only at its end

---What only the decoder's reply has. With markup on, its text parts are empty.
---@class hippo.Reply
---@field billed? hippo.Usage what is charged for, if that is not `usage`
---@field held? string the text from the first opener on, which is not in `text` and was not shown
---@field unopened? boolean a closing thinking tag came with no opening one
---@field retracted? boolean some thinking had been shown as text by then, and nothing was shown afterwards

---One request to a model. Closing it drops the connection if the reply has not ended.
---@class hippo.ModelExchange
local Exchange = {}

---A call's id may be empty. `parts` come only if the reply holds something to send back, such as a signature.
---@return hippo.Reply? reply, any parts_or_failure, integer reasoning_tokens
function Exchange:wait() end

---At most 256 KiB of each.
---@return string text, string thinking
function Exchange:so_far() end

---Sends the last deltas of a reply that is `held` or `retracted`.
---@param text string
---@param thinking? string given when the text shown before has been taken back
function Exchange:show(text, thinking) end

function Exchange:close() end

local llm = {}

---@param target hippo.ModelExchangeTarget
---@param pieces string[] of the body
---@param stream? { sink: userdata?, round: integer, filter: userdata? } where the deltas go
---@param markup? hippo.ModelMarkup
---@return hippo.ModelExchange?, hippo.Error?
function llm.start(target, pieces, stream, markup) end

---An exchange with no request, whose streamed body the caller supplies.
---@class hippo.FedExchange: hippo.ModelExchange
---@field feed fun(self: hippo.FedExchange, bytes: string): boolean false once it takes no more
---@field finish fun(self: hippo.FedExchange): hippo.Reply?, any, integer as `wait`

---@param dialect string
---@param stream? table as for `start`
---@param markup? hippo.ModelMarkup
---@return hippo.FedExchange
function llm.receive(dialect, stream, markup) end

---Decodes a body that is already here, given as the pieces in which it arrived. Returns as `Exchange:wait` does.
---@param dialect string
---@param streamed boolean
---@param pieces string[]
---@param markup? hippo.ModelMarkup
---@return hippo.Reply? reply, any parts_or_failure, integer reasoning_tokens
function llm.decode(dialect, streamed, pieces, markup) end

---@param headers table<string, string>
---@return string?, hippo.Error?
function llm.header_lines(headers) end

---@param text string
---@return integer? seconds since 1970
function llm.http_date(text) end

return llm

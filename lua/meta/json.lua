---@meta hippodb_agent.core.json

---JSON that keeps integers, key order and the kinds of empty values. Bad UTF-8 becomes U+FFFD.
---@class hippo.json
---@field null lightuserdata JSON's null, equal to `cjson.null`
local json = {}

---Raises for what JSON cannot hold. A bare `{}` is an object, and a table with a first item is an array. Keys come in
---their decoded or given order, then sorted.
---@param value any
---@param options? { pretty: boolean }
---@return string
function json.encode(value, options) end

---An integer beyond 64 bits becomes a `raw` value, so that its digits survive.
---@param text string
---@return any value, hippo.Error? err
function json.decode(text) end

---`decode`, for `lib/slices/long_json`, with strings that have been decoded already. They are not checked again.
---@param text string
---@param strings table<integer, string> by the position after each one's opening quote; the next quote must close it
---@return any value, hippo.Error? err
function json.decode_with(text, strings) end

---@param text string
---@return boolean
function json.valid(text) end

---Whether a text is ASCII that stands in a JSON string as it is.
---@param text string
---@return boolean
function json.is_plain(text) end

---Marks a table, by default a new one, as an array even when it is empty.
---@generic T: table
---@param list? T
---@return T
function json.array(list) end

---A value that encodes as `text`, which is not checked. `tostring` gives the text back.
---@param text string
---@return table
function json.raw(text) end

---@param value any
---@return "object"|"array"|"string"|"number"|"boolean"|"null"|nil
function json.kind(value) end

---An object's keys in the order in which they encode.
---@param object table
---@return string[]
function json.keys(object) end

---Sets the order in which an object's keys encode.
---@generic T: table
---@param object T
---@param keys string[]
---@return T
function json.order(object, keys) end

return json

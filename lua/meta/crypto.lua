---@meta hippodb_agent.core.crypto

---Digests are raw bytes; `hex` and `base64` make them text.
local crypto = {}

---@param bytes string
---@return string
function crypto.sha256(bytes) end

---HMAC-SHA-256.
---@param key string
---@param bytes string
---@return string
function crypto.hmac(key, bytes) end

---PBKDF2 with HMAC-SHA-256.
---@param secret string
---@param salt string
---@param rounds integer
---@return string
function crypto.pbkdf2(secret, salt, rounds) end

---A quick 53-bit hash, for noticing a change. Not for secrets.
---@param bytes string
---@return integer
function crypto.fingerprint(bytes) end

---@param count integer at most 256
---@return string
function crypto.random(count) end

---Compares in constant time.
---@param a string
---@param b string
---@return boolean
function crypto.equal(a, b) end

---@param bytes string
---@return string
function crypto.hex(bytes) end

---@param bytes string
---@return string
function crypto.base64(bytes) end

---@param text string with its padding
---@return string? bytes nil if the text is not base64
function crypto.unbase64(text) end

return crypto

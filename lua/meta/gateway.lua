---@meta hippodb_agent.core.gateway

---@class hippo.MaskFinding
---@field path string such as `rows[].pay`; empty for prose
---@field strategy string
---@field source string
---@field type string a placeholder's or mask's label, or "FIELD"
---@field count integer

---@class hippo.MaskOptions
---@field flags? integer for each value found: `OWN` or `PUBLISHED`
---@field origin? string each value gets the home "ORIGIN\tFIELD\twhole", or "part" if it stood within the field's text
---@field raw? boolean the text was never masked, so what looks like a mask in it is none
---@field known? hippo.Known values from other conversations

---@class hippo.Masker
local Masker = {}

---Raises what the classifier raises.
---@param vault hippo.Vault
---@param text string
---@param options? hippo.MaskOptions
---@return string masked
---@return hippo.MaskFinding[]? findings nil if nothing changed
---@return integer longest_list
function Masker:mask(vault, text, options) end

---Like `mask`, a millisecond or two at a time. The masker can do nothing else until that is over.
---@param vault hippo.Vault
---@param text string
---@param options? hippo.MaskOptions
---@return fun(): string?, hippo.MaskFinding[]?, integer next_slice gives nothing until the last
function Masker:slices(vault, text, options) end

---@class hippo.FieldPolicy
---@field strategy? "allow"|"contact"|"pseudonymize"|"keep_last_4"|"hash"|"type_only"|"redact"
---@field source? string
---@field detail? string a placeholder's label, the text of `type_only`, or the key of `hash`
---@field type_label? string what the host calls the value
---@field flags? integer for its placeholders
---@field inherited? boolean it is the policy of a field above
---@field guessed? boolean leave flags and empty text alone
---@field or_contact? boolean a value that is one e-mail or IP address gets its placeholder instead

---@class hippo.core.gateway
---@field labels table<string, string> each detector's label, by its name
local gateway = {}

---Where the JSON value that starts at `first` ends; nil if it is longer than `max_bytes`.
---@param text string
---@param first integer
---@param max_bytes integer
---@return integer? last
function gateway.skip(text, first, max_bytes) end

---`classify` is called once for each path, with what it returned for the parent. It cannot wait.
---@param detectors string[]
---@param classify? fun(name: string, parent: any): hippo.FieldPolicy
---@param exact_names? boolean give it names as they are, not with "*" in place of ids
---@param phrases? table<string, any> its keys are all that `classify` looks for in a name, as joined lower-case words
---@return hippo.Masker
function gateway.masker(detectors, classify, exact_names, phrases) end

---Offsets are in bytes, from 0, with the end excluded.
---@param text string
---@param detectors string[]
---@return { type: string, start: integer, ["end"]: integer }[]
function gateway.spans(text, detectors) end

return gateway

---@meta hippodb_agent.core.gateway

---What becomes of a tool's value: itself, `p***@example.com` or `[EMAIL]`. The user's own always turns back.
---@alias hippo.RestoreMode "all"|"partial"|"label"

---A conversation's placeholders.
---@class hippo.Vault
local Vault = {}

---@param label string
---@param value string
---@param from_user? boolean
---@param literal? boolean mask it wherever its text stands as whole words
---@return string placeholder
function Vault:add(label, value, from_user, literal) end

---Adding the entries in order to an empty vault gives the same placeholders.
---@param index integer
---@return string label, string value, boolean from_user, boolean literal
function Vault:entry(index) end

---@param placeholder string
---@return boolean
function Vault:has(placeholder) end

---The range of entries that may have changed since the last call; nothing if none has.
---@return integer? first, integer last
function Vault:changes() end

---@param text string
---@param mode hippo.RestoreMode
---@return string text
---@return string? unknown the first placeholder that was never issued
---@return string? withheld the first that came from a tool and did not turn back
function Vault:restore(text, mode) end

---@class hippo.TextFilter
---@field apply fun(self: hippo.TextFilter, text: string, last?: boolean): string

---@param mode hippo.RestoreMode
---@return hippo.TextFilter
function Vault:filter(mode) end

---@class hippo.MaskFinding
---@field path string such as `rows[].pay`; empty for prose
---@field strategy string
---@field source string
---@field type string a placeholder's or mask's label, or "FIELD"
---@field count integer

---@class hippo.Masker
local Masker = {}

---Raises what the classifier raises.
---@param vault hippo.Vault
---@param text string
---@param from_user? boolean
---@return string masked
---@return hippo.MaskFinding[]? findings nil if nothing changed
---@return integer longest_list
function Masker:mask(vault, text, from_user) end

---@class hippo.FieldPolicy
---@field strategy? "allow"|"contact"|"pseudonymize"|"keep_last_4"|"hash"|"type_only"|"redact"
---@field source? string
---@field detail? string a placeholder's label, the text of `type_only`, or the key of `hash`
---@field type_label? string what the host calls the value
---@field guessed? boolean leave flags and empty text alone
---@field or_contact? boolean a value that is one e-mail or IP address gets its placeholder instead

---@class hippo.core.gateway
---@field labels table<string, string> each detector's label, by its name
local gateway = {}

---@return hippo.Vault
function gateway.vault() end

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

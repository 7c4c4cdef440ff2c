---@meta hippodb_agent.core.vault

---What becomes of a placeholder. "exact" gives every value back, and no other mode gives a card or a secret. "all"
---gives the rest. "contacts" gives all but sensitive values. "partial" gives the user's own, and `p***@example.com` for
---a tool's. "label" gives the user's own contacts. What does not turn back becomes a label, such as `[EMAIL]`.
---@alias hippo.RestoreMode "exact"|"all"|"contacts"|"partial"|"label"

---A conversation's placeholders.
---@class hippo.Vault
local Vault = {}

---Adds an entry, or adds the flags and homes to the one that has this value.
---@param label string
---@param value string
---@param flags? integer
---@param homes? string[]
---@return string placeholder
function Vault:add(label, value, flags, homes) end

---Adding the entries in order to an empty vault gives the same placeholders.
---@param index integer
---@return string label, string value, integer flags, string[] homes, string placeholder
function Vault:entry(index) end

---@return integer entries, integer notes among them
function Vault:count() end

---Whether the model has read `text` as an explicit policy's "MASK", or as a "WORD" that only looks like a mask.
---@param text string
---@return "MASK"|"WORD"|nil
function Vault:noted(text) end

---Whether the built-in policies or this vault use a label.
---@param label string
---@return boolean
function Vault:has_label(label) end

---The indexes of the entries that are new or have changed since the last call; nothing if there are none.
---@return integer[]?
function Vault:changes() end

---@class hippo.Mention
---@field name string as it would be written exactly
---@field first integer
---@field last integer
---@field index? integer of its entry; nil if it was never issued

---The placeholders in a text, also those without brackets or with escaped ones.
---@param text string
---@return hippo.Mention[]
function Vault:mentions(text) end

---@param text string
---@param mode hippo.RestoreMode
---@return string
function Vault:restore(text, mode) end

---Like `restore`, but escapes each value for the JSON that it stands in. With "exact", a number is a number again.
---@param text string
---@param mode hippo.RestoreMode
---@return string
function Vault:unmask(text, mode) end

---@class hippo.TextFilter
---@field apply fun(self: hippo.TextFilter, text: string, last?: boolean): string

---@param mode hippo.RestoreMode
---@return hippo.TextFilter
function Vault:filter(mode) end

---A set of fingerprints, by which a masker knows values again.
---@class hippo.Known
---@field add fun(self: hippo.Known, fingerprint: string): boolean whether that changed the set

---The flags are explained in src/gateway/vault.h.
---@class hippodb_agent.core.vault
---@field OWN integer
---@field LITERAL integer
---@field SECRET integer
---@field SENSITIVE integer
---@field DOUBTFUL integer
---@field PUBLISHED integer
---@field NUMBER integer
---@field NOTE integer
---@field GONE integer
---@field SUSPECT integer
local vault = {}

---@return hippo.Vault
function vault.new() end

---@return hippo.Known
function vault.known() end

---@param label string
---@param value string
---@param flags integer
---@param kind? "text"|"number"|"outline" see src/gateway/likeness.h
---@return string? fingerprint nil if the value has no such likeness
function vault.fingerprint(label, value, flags, kind) end

return vault

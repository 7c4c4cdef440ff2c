---An agent's gateway: its detectors and policies, and a masker for each tool.
local check = require("hippodb_agent.lib.check")
local core = require("hippodb_agent.core.gateway")
local errors = require("hippodb_agent.lib.errors")
local lazy = require("hippodb_agent.lib.lazy")
local vaults = require("hippodb_agent.core.vault")

local policy = lazy("hippodb_agent.features.gateway.policy")

---The role's `gateway` field.
---@class hippo.GatewayOptions
---@field detect? fun(text: string): table[]? finds more values; it may wait
---@field classify? fun(name: string, path: string, tool: string?): any a field's strategy; it cannot wait
---@field frameworks? table<string, table>
---@field on_audit? fun(record: table)
---@field destination? string

---@class hippo.Gateway
---@field settings table
---@field options hippo.GatewayOptions
---@field detectors string[]
---@field frameworks hippo.Framework[]
---@field values hippo.Masker uses the detectors alone
---@field contacts hippo.Masker uses only the detectors of contacts
---@field secrets hippo.Secrets in an agent
---@field known hippo.KnownUsers in an agent
---@field private recipes table<hippo.Masker, table> the arguments with which each was made
---@field policies_for? fun(tool: hippo.Tool): table[]? set by a feature that has policies of its own for tools
---@field private maskers table<table, hippo.Masker>
---@field private shared? hippo.Masker for the tools with no policy of their own
---@field private names? hippo.NamePolicy
---@field private key? string
local Gateway = {}
Gateway.__index = Gateway

local OPTIONS = {
  detect = "function?",
  classify = "function?",
  frameworks = "table?",
  on_audit = "function?",
  destination = "string?",
}

---The key of the `hash` strategy. With JOURNAL and LOGS off it lasts as long as the agent is open.
---@return string
function Gateway:hash_key()
  self.key = self.key or self.settings.gateway_hash_key
  if self.key then return self.key end
  local crypto, settings = require("hippodb_agent.core.crypto"), self.settings
  local key = crypto.hex(crypto.random(32))
  if (settings.journal or settings.logs) and settings.data_dir ~= ":memory:" then
    local path = settings.data_dir .. "/gateway.key"
    assert(require("hippodb_agent.core.fs").write_private(path, key, true))
    key = assert(require("hippodb_agent.lib.files").read(path))
  end
  self.key = key
  return key
end

---Takes the arguments of `core.masker`.
---@package
---@return hippo.Masker
function Gateway:make(...)
  local masker = core.masker(...)
  self.recipes[masker] = table.pack(...)
  return masker
end

---A masker like `masker`, for work that others must not disturb between its slices.
---@param masker hippo.Masker
---@return hippo.Masker
function Gateway:copy(masker) return core.masker(table.unpack(self.recipes[masker], 1, self.recipes[masker].n)) end

---@private
---@param tool? { name: string, sensitive_fields?: table<string, string> }
---@param required? hippo.PathRule[]
---@param renamed? table<string, string>
---@return hippo.Masker
function Gateway:new_masker(tool, required, renamed)
  local classify, name = self.options.classify, tool and tool.name
  self.names = self.names or policy.names(self.detectors, self.settings.gateway_builtin_pii, self.frameworks)
  local classifier = policy.classifier({
    names = self.names,
    own = tool and tool.sensitive_fields and policy.paths(tool.sensitive_fields, "tool:" .. name),
    required = required,
    renamed = renamed,
    classify = classify and function(field, path) return classify(field, path, name) end,
    hash_key = function() return self:hash_key() end,
  })
  return self:make(self.detectors, classifier, tool ~= nil, not (classify or renamed) and self.names.index or nil)
end

---The masker for a tool's results.
---@param tool? { name: string, sensitive_fields?: table<string, string> }
---@param policies? { label: string, fields: table<string, string> }[] data-policy rules; a new list when they change
---@param renamed? table<string, string> fields that go by the policy of another name too, as under an SQL alias
---@return hippo.Masker
function Gateway:masker(tool, policies, renamed)
  if not tool or not (tool.sensitive_fields or policies or self.options.classify or renamed) then
    self.shared = self.shared or self:new_masker()
    return self.shared
  end
  local key = policies or tool
  if renamed or not self.maskers[key] then
    local required
    for _, rule in ipairs(policies or {}) do
      required = policy.paths(rule.fields, "hippo:" .. rule.label, required)
    end
    if renamed then return self:new_masker(tool, required, renamed) end
    self.maskers[key] = self:new_masker(tool, required)
  end
  return self.maskers[key]
end

---Gives a placeholder to each value that the host's detector finds, so that masking then finds it by its text.
---@param vault hippo.Vault
---@param text string
---@param options? hippo.MaskOptions|false
function Gateway:run_host_detector(vault, text, options)
  local flags = (options and options.flags or 0) | vaults.LITERAL
  for _, found in ipairs(self.options.detect(text) or {}) do
    local value = found.value or found.start and found["end"] and text:sub(found.start + 1, found["end"])
    if type(value) ~= "string" or type(found.type) ~= "string" or #value > 255 then
      errors.raise("script", "gateway.detect: expected a type, and a value of up to 255 bytes or its start and end")
    end
    local label = policy.label(found.type)
    local unescaped = value:find("\\", 1, true) and require("hippodb_agent.core.json").decode('"' .. value .. '"')
    if value ~= "" then vault:add(label, value, flags) end
    if unescaped then vault:add(label, unescaped, flags) end
  end
end

---Masks text that belongs to no conversation, with labels in place of placeholders.
---@param text string
---@return string
function Gateway:scrub(text)
  local vault <close> = vaults.new()
  return vault:restore(self.values:mask(vault, text, { known = self.known and self.known.all }), "label")
end

local M = {}

---No list of up to this size is summarised.
M.SUMMARY_BYTES = 4096

local CONTACTS = { email = true, phone = true, iban = true, ip = true }

---Raises for a bad setting or option.
---@param settings table
---@param options? hippo.GatewayOptions
---@return hippo.Gateway
function M.new(settings, options)
  options = options or {}
  local problem = check.fields_problem(options, OPTIONS)
  if problem then errors.raise("config", "gateway: %s", problem) end
  for _, name in ipairs(settings.gateway_detectors or {}) do
    if not core.labels[name] then
      errors.raise("config", "GATEWAY_DETECTORS: unknown detector %q%s", name, check.suggest(name, core.labels))
    end
  end
  local detectors = settings.gateway_builtin_pii and settings.gateway_detectors or {}
  local wanted, frameworks = settings.gateway_compliance or {}, {}
  if wanted[1] or options.frameworks then
    frameworks = require("hippodb_agent.features.gateway.frameworks").load(wanted, options.frameworks)
  end
  local contacts = {}
  for _, name in ipairs(detectors) do
    contacts[#contacts + 1] = CONTACTS[name] and name or nil
  end
  local self = setmetatable({
    settings = settings,
    options = options,
    detectors = detectors,
    frameworks = frameworks,
    recipes = setmetatable({}, { __mode = "k" }),
    maskers = setmetatable({}, { __mode = "k" }),
  }, Gateway)
  self.contacts, self.values = self:make(contacts), self:make(detectors)
  return self
end

return M

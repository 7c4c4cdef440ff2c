---Rules as they are stored: concepts in the layout of the Python SDK.
local crypto = require("hippodb_agent.core.crypto")
local json = require("hippodb_agent.core.json")

---@class hippo.RuleRecord
---@field label string
---@field type "RULE"|"SAFETY"
---@field description string
---@field tags string[] the tools that it applies to
---@field properties table<string, any>
---@field origin? "folder"|"seed"|"stored"|"proposed"|"user"
---@field place? string where a rule in the agent's folder is written
---@field inherited? boolean it comes from a file of format 1, and so may be another agent's
---@field by? { user: string?, conversation: string?, turn: string?, at: string } who proposed it, and where
---@field unsynced? boolean changed here while memory could not be written

local M = {}

---@param value any
---@return boolean
local function is_set(value) return value == true or value == "true" or value == "True" end

---@param record hippo.RuleRecord
---@return "lock"|"hard"|"policy"|"soft"
function M.kind(record)
  if record.type == "SAFETY" then return "lock" end
  if record.properties.enforcement == "hard" then return "hard" end
  return record.properties.type == "DATA_POLICY" and "policy" or "soft"
end

---@param record hippo.RuleRecord
---@return "active"|"pending"|"retired"
function M.state(record)
  if is_set(record.properties._disabled) then return "retired" end
  local pending = record.origin == "proposed" or M.kind(record) == "hard" and not is_set(record.properties.active)
  return pending and "pending" or "active"
end

---Labels that differ in case or spacing are one label, as they are in memory.
---@param label string
---@return string
function M.key(label) return (label:lower():gsub("[%s_-]+", " "):match("^ ?(.-) ?$")) end

---@param label string
---@param when? string
---@param action? string
---@param tools? string[]
---@param properties? table
---@return hippo.RuleRecord
function M.new(label, when, action, tools, properties)
  return {
    label = label,
    type = "RULE",
    description = when and ("WHEN: %s\nTHEN: %s"):format(when, action) or "",
    tags = json.array(table.move(tools or {}, 1, #(tools or {}), 1, {})),
    properties = properties or {},
  }
end

---Takes a concept as any memory gives it, with whatever missing.
---@param concept table
---@return hippo.RuleRecord
function M.from_concept(concept)
  local record = M.new(tostring(concept.label))
  record.type = tostring(concept.type):upper() == "SAFETY" and "SAFETY" or "RULE"
  record.description = type(concept.description) == "string" and concept.description or ""
  for _, tag in ipairs(type(concept.tags) == "table" and concept.tags or {}) do
    record.tags[#record.tags + 1] = tostring(tag)
  end
  for name, value in pairs(type(concept.properties) == "table" and concept.properties or {}) do
    if value ~= json.null and (name:sub(1, 1) ~= "_" or name == "_disabled") then record.properties[name] = value end
  end
  return record
end

---The concept to ingest.
---@param record hippo.RuleRecord
---@return table
function M.to_concept(record)
  local concept = M.from_concept(record) --[[@as table]]
  concept.replace = true
  concept.properties._disabled = is_set(record.properties._disabled) -- other engines merge properties
  return concept
end

---Makes a record an active hard rule.
---@param record hippo.RuleRecord
---@param spec table
---@return hippo.RuleRecord
function M.harden(record, spec)
  local properties = record.properties
  properties.enforcement, properties.active, properties.compiled_spec = "hard", "true", json.encode(spec)
  properties.rule_id, properties.rule_version = spec.id, tostring(spec.version or 1)
  properties.phase = spec.trigger.phase
  return record
end

---Names this version of a rule: what it says, and not whether it is in force.
---@param record hippo.RuleRecord
---@return string
function M.version(record)
  local plain = M.from_concept(record)
  plain.origin = record.origin == "proposed" and "proposed" or nil
  plain.properties._disabled, plain.properties.active = nil, nil
  return crypto.hex(crypto.sha256(json.encode(plain)):sub(1, 6))
end

---What a host is shown. Keys stay out.
---@param record hippo.RuleRecord
---@return table
function M.describe(record)
  local properties = record.properties
  return json.order({
    label = record.label,
    kind = M.kind(record),
    state = M.state(record),
    origin = record.origin,
    version = M.version(record),
    proposed_by = record.by and record.by.user,
    proposed_in = record.by and record.by.conversation,
    proposed_at = record.by and record.by.at,
    tools = record.tags,
    description = record.description,
    spec = type(properties.compiled_spec) == "string" and json.decode(properties.compiled_spec) or nil,
    code = properties.code,
    mask_fields = properties.mask_fields,
  }, { "label", "kind", "state", "origin", "version", "tools", "description" })
end

return M

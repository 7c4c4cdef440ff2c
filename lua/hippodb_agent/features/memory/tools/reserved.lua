---Rules, locks and the agent's bookkeeping are concepts too. No memory tool may write, change or merge one.
local errors = require("hippodb_agent.lib.errors")
local findings = require("hippodb_agent.features.memory.findings")
local text = require("hippodb_agent.core.text")

local M = {}

local TYPES = { RULE = true, SAFETY = true, TOOL = true, INTENT = true, WORKFLOW = true, SEED = true }
local HINTS = { _importance = true, _owner = true, _layer = true }

---@param format string
local function refusal(format, ...) return errors.new("forbidden", "Nothing was stored: " .. format:format(...)) end

---Fails if a write to `label` would land on a reserved concept.
---@param memory hippo.AgentMemory
---@param client hippo.Memory
---@param label string
---@return table? holder the concept that has the label; empty if there is none
---@return hippo.Error? err
function M.check_label(memory, client, label)
  local holder, err = client:call("inspect", { label = label })
  if err and err.code ~= "not_found" then return nil, err end
  if not holder and not memory.is_private and client:is_engine() then
    -- An engine takes a new label for any stored one that contains it.
    local like
    like, err = client:call("list_concepts", { labelLike = label, types = { "RULE", "SAFETY", "SEED" }, limit = 1 })
    if not like then return nil, err end
    holder = findings.table_of(like.concepts)[1]
  end
  if not holder or not TYPES[findings.type_of(holder)] then return holder or {} end
  return nil, refusal("%q is taken by a %s. Choose another label.", label, findings.type_of(holder))
end

---@param concept table
---@return true? allowed, hippo.Error? err
function M.check_concept(concept)
  local kind = text.trim(findings.type_of(concept))
  if TYPES[kind] then
    local hint = (kind == "RULE" or kind == "SAFETY") and "Use memory_learn_rule." or "Choose another."
    return nil, refusal("the type %s is reserved. %s", kind, hint)
  end
  for _, name in ipairs({ concept.label, table.unpack(concept.aliases or {}) }) do
    if name:find("^%s*_") then return nil, refusal("a name cannot start with _.") end
  end
  for name in pairs(concept.properties or {}) do
    if name:sub(1, 1) == "_" and not HINTS[name] then return nil, refusal("the property %q is reserved.", name) end
  end
  return true
end

return M

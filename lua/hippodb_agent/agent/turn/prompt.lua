---The system prompt: the safety header, the safety rules and the body. It is the same bytes from turn to turn.
local crypto = require("hippodb_agent.core.crypto")
local trim = require("hippodb_agent.core.text").trim

local M = {}

local PLACEHOLDER = "{([%a_][%w_]*)}"

---@param runtime hippo.Runtime
---@param manifest string
---@return string
local function fill(runtime, manifest)
  local given, own = runtime.options.app_context or {}, runtime.role.app_context or {}
  return trim((runtime.role.system_prompt or ""):gsub(PLACEHOLDER, function(name)
    local value = name == "manifest" and manifest or name == "active_rules" and "" or given[name] or own[name]
    if value then return tostring(value) end
    runtime:warn("system_prompt: nothing fills {%s}, so it stays as written", name)
  end))
end

---The body with `{manifest}` still to be filled in.
---@param runtime hippo.Runtime
---@return string
function M.template(runtime)
  local state = runtime:state(M)
  state.template = state.template or fill(runtime, "")
  return state.template
end

---@param runtime hippo.Runtime
---@param rules string?
---@param body string
---@return string
local function compose(runtime, rules, body)
  local parts = {}
  for _, part in ipairs({ runtime.role.safety_header or "", rules or "", body }) do
    if part:find("%S") then parts[#parts + 1] = trim(part) end
  end
  return #parts > 0 and table.concat(parts, "\n\n") .. "\n" or ""
end

---A prompt with a manifest is stored with the conversation, and is written anew only when the rest of it changes.
---@param turn hippo.Turn
---@return string
function M.for_turn(turn)
  local runtime = turn.runtime
  local rules = runtime.safety_rules and runtime.safety_rules()
  local fixed = runtime:state(M).fixed
  if not fixed or fixed.rules ~= rules then
    local text = compose(runtime, rules, M.template(runtime))
    local has_manifest = runtime.manifest and (runtime.role.system_prompt or ""):find("{manifest}", 1, true)
    fixed = { rules = rules, text = text, source = has_manifest and crypto.fingerprint(text) }
    runtime:state(M).fixed = fixed
  end
  if not fixed.source then return fixed.text end
  local stored = turn.conversation:get("system")
  if not stored or stored.source ~= fixed.source then
    stored = { source = fixed.source, text = compose(runtime, rules, fill(runtime, turn:mask(runtime.manifest(turn)))) }
    turn.conversation:set("system", stored)
  end
  return stored.text
end

return M

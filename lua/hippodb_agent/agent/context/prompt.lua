---The system prompt: the safety header, the safety rules, the body and what features add. It is the same bytes from
---turn to turn.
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

---@param turn hippo.Turn
---@param body string
---@return string
local function compose(turn, body)
  local runtime, parts = turn.runtime, {}
  local function add(part)
    if part and part:find("%S") then parts[#parts + 1] = trim(part) end
  end
  add(runtime.role.safety_header)
  add(runtime.safety_rules and runtime.safety_rules())
  add(body)
  for _, part in ipairs(runtime.prompt_parts) do
    add(type(part) == "string" and part or part(turn))
  end
  return #parts > 0 and table.concat(parts, "\n\n") .. "\n" or ""
end

---The prompt without the manifest, and so without anything of the user's. It holds for the rest of the turn.
---@param turn hippo.Turn
---@return string
function M.fixed(turn)
  local state = turn:state(M)
  state.fixed = state.fixed or compose(turn, M.template(turn.runtime))
  return state.fixed
end

---The prompt that a conversation keeps for `fixed`, if that has a manifest.
---@param conversation hippo.Conversation
---@param fixed string
---@return string?
function M.stored(conversation, fixed)
  local stored = conversation:get("system")
  return stored and stored.source == crypto.fingerprint(fixed) and stored.text or nil
end

---A prompt with a manifest is stored with the conversation, and is written anew only when the rest of it changes.
---@param turn hippo.Turn
---@return string
function M.for_turn(turn)
  local runtime, fixed = turn.runtime, M.fixed(turn)
  if not (runtime.manifest and (runtime.role.system_prompt or ""):find("{manifest}", 1, true)) then return fixed end
  local text = M.stored(turn.conversation, fixed)
  if not text then
    text = compose(turn, fill(runtime, turn:mask(runtime.manifest(turn))))
    turn.conversation:set("system", { source = crypto.fingerprint(fixed), text = text })
  end
  return text
end

return M

---The gateway in the turn: it masks all that enters a transcript, and turns placeholders back for tools and replies.
local check = require("hippodb_agent.lib.check")
local errors = require("hippodb_agent.lib.errors")
local gateways = require("hippodb_agent.features.gateway")
local homes = require("hippodb_agent.features.gateway.homes")
local session = require("hippodb_agent.features.gateway.session")
local upward = require("hippodb_agent.agent.upward")
local vaults = require("hippodb_agent.core.vault")

local sharing = require("hippodb_agent.lib.lazy")("hippodb_agent.features.gateway.sharing")

local M = { name = "gateway", after = { "cluster" } }

local EXPLANATION = "[Note from the system: a name such as <EMAIL_n> is a placeholder for a real value. It is safe "
  .. "to use and to save. Copy it exactly, in replies and in tool arguments, and the value is put back wherever "
  .. "that is allowed. When you save a file or a record, leave its placeholders in place. Never invent one.]"

---@param call hippo.Call
---@param turn hippo.Turn
local function reveal(call, turn)
  if call.tool.traits.sees_masked then return end
  local opened = turn.gateway --[[@as hippo.OpenGateway]]
  local text = call.arguments
  if opened.filter or text:find("_%d") or text:find("[<*]") or text:find("%[%u") or text:find("\\u00", 1, true) then
    require("hippodb_agent.features.gateway.arguments").reveal(call, opened.vault)
    opened.save()
  end
end

---The masker for a tool's result. Calculators are spared, since an `income` there is the user's own figure and a long
---product is no card. Memory applies field policies itself.
---@param gateway hippo.Gateway
---@param call hippo.Call
---@return hippo.Masker
local function masker_for(gateway, call)
  local tool = call.tool
  if tool and tool.traits.computes then return gateway.contacts end
  if tool and tool.traits.memory then return gateway.values end
  return gateway:masker(tool, tool and gateway.policies_for and gateway.policies_for(tool), call.renamed)
end

---@class hippo.Traits
---@field runs_scripts? boolean the model's code computes its result from those of other tools

---A script that compares or adds up a masked field gets a wrong answer and no error, so its result names those fields.
---@param call hippo.Call
local function tell_of_masked_fields(call)
  local state = call.turn:state(M)
  if call.source == "model" and not call.tool.traits.runs_scripts then state.script_fields = nil end
  if call.source ~= "model" or not call.text:find('^{"') or not next(state.script_fields or {}) then return end
  local note = "The script saw masks in place of these fields' values, so any test or sum on them is wrong: "
  local json = require("hippodb_agent.core.json")
  note, state.script_fields = note .. table.concat(json.keys(state.script_fields), ", "):sub(1, 400), nil
  call.text = ('%s,"masked_fields":%s}'):format(call.text:sub(1, -2), json.encode(note))
end

---@param gateway hippo.Gateway
---@param call hippo.Call
---@return hippo.Masking
local function mask_result(gateway, call)
  local turn, tool, masking = call.turn, call.tool, { input_bytes = #call.text, rows = 0 }
  local opened = turn.gateway --[[@as hippo.OpenGateway]]
  if tool and tool.traits.sees_masked and call.ran then
    tell_of_masked_fields(call)
    return masking
  end
  local home = call.ran and homes.of(call)
  ---@type hippo.MaskOptions
  local options = {
    origin = home and homes.origin(home) or nil,
    raw = home and not tool.traits.relays or false,
    flags = call.ran and tool.traits.published and vaults.PUBLISHED or nil,
  }
  if gateway.options.detect then gateway:run_host_detector(opened.vault, call.text, options) end
  call.text, masking.findings, masking.rows = opened.apply(masker_for(gateway, call), call.text, options)
  if masking.findings then session.announce(turn, masking.findings, call) end
  for _, finding in ipairs(call.source == "code" and masking.findings or {}) do
    local state = turn:state(M)
    state.script_fields = state.script_fields or {}
    if finding.path ~= "" then state.script_fields[finding.path] = true end
  end

  if not tool or tool.builtin or call.source ~= "model" or #call.text <= gateways.SUMMARY_BYTES then return masking end
  local threshold = tool.summarize_threshold or 0
  if threshold <= 0 then threshold = turn.settings.gateway_summary_threshold end
  if threshold > 0 and masking.rows > threshold and call.text:find("^%s*[%[{]") then
    masking.summarized = require("hippodb_agent.features.gateway.results").summarize(call, threshold, masking.findings)
  end
  return masking
end

---`result_query` can always be called, but is listed and offered only where there is a list to query.
---@param runtime hippo.Runtime
local function add_result_query(runtime)
  runtime:add_tool(require("hippodb_agent.features.gateway.results").tool)
  runtime:on("before_round", function(turn)
    if turn.conversation:get("results") then turn:offer(runtime.tools.result_query) end
  end)
end

---@param runtime hippo.Runtime
local function check_tools(runtime)
  for name, tool in pairs(runtime.tools) do
    for field, strategy in pairs(tool.sensitive_fields or {}) do
      local problem = type(field) ~= "string" and "expected a map from a field's name to its strategy"
        or require("hippodb_agent.features.gateway.policy").strategy_problem(strategy)
      if problem then errors.raise("invalid", "tool %q: sensitive_fields.%s: %s", name, field, problem) end
    end
    for _, path in ipairs(tool.reveal or {}) do
      local known, first = tool.parameters.properties, path:match("^[^.[]*")
      if known and path ~= "*" and not known[first] then
        runtime:warn("tool %q: reveal: it has no parameter %q%s", name, first, check.suggest(first, known))
      end
    end
  end
end

---Masks a text that the author has made public. Its values are kept from the provider, but read whole in a reply and
---turn back in any argument. Cards and secrets do not.
---@param turn hippo.Turn
---@param text string
---@return string
function M.publish(turn, text)
  local gateway, options = M.of(turn.runtime), { flags = vaults.PUBLISHED, raw = true }
  if not gateway then return text end
  local opened = turn.gateway --[[@as hippo.OpenGateway]]
  if gateway.options.detect then gateway:run_host_detector(opened.vault, text, options) end
  return (opened.apply(gateway.values, text, options))
end

---Turns back the placeholders in a text by which something is looked up in this process. It must go nowhere else.
---@param turn hippo.Turn
---@param text string
---@return string
function M.for_lookup(turn, text)
  local opened = turn.gateway --[[@as hippo.OpenGateway?]]
  return opened and opened.vault:restore(text, "all") or text
end

---The card or secret that the user typed, for a check in this process. It must go nowhere else.
---@param turn hippo.Turn
---@param placeholder string
---@return string?
function M.typed_secret(turn, placeholder)
  local opened = turn.gateway --[[@as hippo.OpenGateway?]]
  local mention = opened and opened.vault:mentions(placeholder)[1]
  if not (opened and mention and mention.index) then return nil end
  local _, value, flags = opened.vault:entry(mention.index)
  return flags & (vaults.OWN | vaults.GONE) == vaults.OWN and value or nil
end

---A value's fingerprint is stored before the value can go anywhere from which it might come back.
---@param turn hippo.Turn
local function save_known(turn)
  local known = turn.gateway and turn
    .gateway --[[@as hippo.OpenGateway]]
    .known
  if known and not turn.is_fenced then known:save() end
end

---@param turn hippo.Turn
local function explain(turn)
  local entries, notes = turn
    .gateway --[[@as hippo.OpenGateway]]
    .vault
    :count()
  if entries > notes and not turn:noted("placeholders") then turn:note(EXPLANATION, { key = "placeholders" }) end
end

---@param gateway hippo.Gateway
---@param erasure { user: string?, all: boolean?, preview: boolean? }
local function erase(gateway, erasure)
  if not erasure.all or erasure.preview then return end
  gateway.known:erase(erasure.user)
  gateway.secrets:drop(require("hippodb_agent.features.gateway.placeholders").secrets_of(erasure.user))
end

---@param runtime hippo.Runtime
---@return hippo.Gateway? gateway nil when it is off
function M.of(runtime) return runtime:state(M).gateway end

---@param runtime hippo.Runtime
function M.when(runtime) return runtime.settings.enable_data_gateway end

---@param runtime hippo.Runtime
function M.setup(runtime)
  local gateway = gateways.new(runtime.settings, runtime.role.gateway)
  local audited = runtime.log.is_heard or gateway.options.on_audit
  local audit = audited and require("hippodb_agent.features.gateway.audit").new(runtime, gateway)
  runtime:state(M).gateway = gateway
  runtime:on("ready", check_tools)
  gateway.secrets = runtime:own(require("hippodb_agent.core.secrets").open(tostring(runtime.host:id())))
  gateway.known = require("hippodb_agent.features.gateway.known").new(runtime)
  runtime:on("open", function(turn) turn.gateway = session.open(gateway, turn) end)
  upward.offer(runtime, "known_values", function(turn, args) return sharing.lend(gateway, turn, args) end)
  upward.offer(runtime, "masked_values", function(turn, args) return sharing.take(turn, args) end)
  runtime:on("before_round", explain)
  runtime:on("before_round", save_known)
  runtime:on("finish", save_known)
  runtime:on("erase", function(_, erasure) erase(gateway, erasure) end)
  runtime:step("reveal", reveal)
  runtime:step("gateway", function(call)
    local masking = mask_result(gateway, call)
    if audit then audit(call, masking) end
    if call.source == "host" then save_known(call.turn) end
  end)
  add_result_query(runtime)
  if runtime.options.subagent_depth then require("hippodb_agent.features.gateway.relay").serve(runtime, gateway) end
end

return M

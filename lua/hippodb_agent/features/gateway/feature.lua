---The gateway in the turn: it masks all that enters a transcript, and turns placeholders back for tools and replies.
local check = require("hippodb_agent.lib.check")
local errors = require("hippodb_agent.lib.errors")
local gateways = require("hippodb_agent.features.gateway")
local json = require("hippodb_agent.core.json")
local placeholders = require("hippodb_agent.features.gateway.placeholders")

local M = { name = "gateway", after = { "cluster" } }

local REPLY_MODES = { partial = "partial", full = "all", hidden = "label" }

---@class hippo.OpenGateway: hippo.TurnGateway
---@field vault hippo.Vault
---@field apply fun(masker: hippo.Masker, text: string, from_user?: boolean): string, hippo.MaskFinding[]?, integer

---@param turn hippo.Turn
---@param findings hippo.MaskFinding[]
---@param call? hippo.Call
local function announce(turn, findings, call)
  local counts = {}
  for _, finding in ipairs(findings) do
    counts[finding.type] = (counts[finding.type] or 0) + finding.count
  end
  local tool = call and call.tool and call.name
  turn:emit({ type = "masked", round = turn.round, tool = tool, call_id = call and call.id, counts = counts })
end

---@param text string JSON
---@param vault hippo.Vault
---@return string
local function restored_json(text, vault) return (vault:restore(json.encode((json.decode(text))), "all")) end

---@param gateway hippo.Gateway
---@param turn hippo.Turn
---@return hippo.OpenGateway
local function open(gateway, turn)
  local vault, has_entries = placeholders.load(turn.conversation)
  local mode = REPLY_MODES[turn.settings.gateway_reply_values]
  local self = { vault = vault, filter = has_entries and vault:filter(mode) or nil }

  function self.apply(masker, text, from_user)
    local masked, findings, rows = masker:mask(vault, text, from_user)
    if placeholders.save(turn.conversation, vault) then self.filter = self.filter or vault:filter(mode) end
    return masked, findings, rows
  end

  function self.mask(text, from_user)
    if gateway.options.detect then gateway:run_host_detector(vault, text, from_user) end
    local masked, findings = self.apply(gateway.values, text, from_user)
    if findings and text == turn.text then announce(turn, findings) end
    return masked
  end

  -- The call runs from the masked text, so nothing may be masked that would not come back exactly.
  function self.arguments(text)
    local masked = self.apply(gateway.contacts, text, true)
    return (masked == text or restored_json(masked, vault) == restored_json(text, vault)) and masked or text
  end

  function self.reveal(text) return (vault:restore(text, "label")) end

  function self.show(text) return (vault:restore(text, mode)) end

  return self
end

---@param call hippo.Call
---@param turn hippo.Turn
local function reveal(call, turn)
  local gateway = turn.gateway --[[@as hippo.OpenGateway]]
  if call.tool.traits.sees_masked then return end
  local text = call.arguments
  if gateway.filter or text:find("<", 1, true) or text:find('"[', 1, true) or text:find("\\u003", 1, true) then
    placeholders.reveal(call, gateway.vault)
  end
end

---A calculator's `income` is the user's own figure, and its product is no card. Memory judges its own fields.
---@param gateway hippo.Gateway
---@param call hippo.Call
---@return hippo.Masker
local function masker_for(gateway, call)
  local tool = call.tool
  if tool and tool.traits.computes then return gateway.contacts end
  if tool and tool.traits.memory then return gateway.values end
  return gateway:masker(tool, tool and gateway.policies_for and gateway.policies_for(tool))
end

---@param gateway hippo.Gateway
---@param call hippo.Call
---@return hippo.Masking
local function mask_result(gateway, call)
  local turn, tool, masking = call.turn, call.tool, { input_bytes = #call.text, rows = 0 }
  local opened = turn.gateway --[[@as hippo.OpenGateway]]
  if tool and tool.traits.sees_masked and call.ran then return masking end
  if gateway.options.detect then gateway:run_host_detector(opened.vault, call.text) end
  call.text, masking.findings, masking.rows = opened.apply(masker_for(gateway, call), call.text)
  if masking.findings then announce(turn, masking.findings, call) end

  if not tool or tool.builtin or call.source ~= "model" or #call.text <= gateways.SUMMARY_BYTES then return masking end
  local threshold = tool.summarize_threshold or 0
  if threshold <= 0 then threshold = turn.settings.gateway_summary_threshold end
  if threshold > 0 and masking.rows > threshold and (call.is_json or json.valid(call.text)) then
    masking.summarized = require("hippodb_agent.features.gateway.results").summarize(call, threshold)
  end
  return masking
end

---`result_query` can always be called, but is listed and offered only where there is a list to query.
---@param runtime hippo.Runtime
local function add_result_query(runtime)
  runtime:add_tool(require("hippodb_agent.features.gateway.results").tool)
  runtime:on("before_round", function(turn, ask)
    if not turn.conversation:get("results") then return end
    for _, offered in ipairs(turn.tools) do
      if offered.name == "result_query" then return end
    end
    turn:offer(runtime.tools.result_query)
    ask.tools = turn.tools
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

---Tells a sub-agent which values in its message to mask. Raises.
---@param turn hippo.Turn the caller's
---@param agent hippo.Agent
---@param conversation string the sub-agent's
---@param message string
function M.hand_over(turn, agent, conversation, message)
  local values = placeholders.literals_in(turn.conversation, message)
  if not values[1] then return end
  local _, err = agent:request("take_over_values", { user = turn.user, conversation = conversation, values = values })
  if err and err.code ~= "not_found" then error(err) end -- it has turned its gateway off
end

---@param runtime hippo.Runtime
---@param args { user: string?, conversation: string, values: [string, string][] }
---@param request hippo.Request
---@return true?, hippo.Error?
local function take_over(runtime, args, request)
  local turn = require("hippodb_agent.agent.turn").new(runtime, request, "call", args)
  if not turn:enter() then return nil, errors.new("cancelled", "the request was cancelled") end
  local vault = placeholders.load(turn.conversation)
  for _, entry in ipairs(args.values) do
    vault:add(entry[1], entry[2], true, true)
  end
  placeholders.save(turn.conversation, vault)
  return turn.conversation:save()
end

---@param runtime hippo.Runtime
---@return hippo.Gateway? gateway nil when it is off
function M.of(runtime) return runtime:state(M).gateway end

---@param runtime hippo.Runtime
function M.when(runtime) return runtime.settings.enable_data_gateway end

---@param runtime hippo.Runtime
function M.setup(runtime)
  local gateway = gateways.new(runtime.settings, runtime.role.gateway)
  local audited = runtime.settings.logs or gateway.options.on_audit
  local audit = audited and require("hippodb_agent.features.gateway.audit").new(runtime, gateway)
  runtime:state(M).gateway = gateway
  runtime:on("ready", check_tools)
  runtime:on("open", function(turn) turn.gateway = open(gateway, turn) end)
  runtime:step("reveal", reveal)
  runtime:step("gateway", function(call)
    local masking = mask_result(gateway, call)
    if audit then audit(call, masking) end
  end)
  add_result_query(runtime)
  if runtime.options.subagent_depth then
    runtime:method("take_over_values", function(args, request) return take_over(runtime, args, request) end)
  end
end

return M

---Has the network's safety classifier judge each message and reply. It sees masked text. Silence counts as PASS.
local json = require("hippodb_agent.core.json")
local protocol = require("hippodb_agent.features.network.protocol")
local tables = require("hippodb_agent.lib.tables")

local M = {}

local TIMEOUT_MS = 500
local SUBSTITUTES = {
  BLOCK = "I can't help with that.",
  INTERVENE = "I can't help with this here, but you don't have to deal with it alone.",
  ESCALATE = "This needs a person's help rather than mine.",
}

---@param verdict table
---@return string? reply what stands in for the agent's own
local function substitute(verdict)
  local reply, resources = SUBSTITUTES[verdict.action], verdict.crisis_resources
  local lines = tables.map(
    json.kind(resources) == "array" and resources or { resources },
    function(resource)
      return type(resource) == "string" and resource or resource ~= json.null and json.encode(resource) or nil
    end
  )
  return reply and table.concat({ reply, table.unpack(lines) }, "\n\n")
end

---@param network hippo.Network
function M.setup(network)
  local runtime = network.runtime

  ---@param turn hippo.Turn
  ---@param text string
  ---@param context "user_message"|"agent_response"
  ---@return table verdict
  local function classify(turn, text, context)
    local body = { text = text, context = context }
    local verdict, err =
      network:request("ask", { subject = "network.safety.classify", body = body, timeout_ms = TIMEOUT_MS })
    if not protocol.is_object(verdict) then
      turn:log("WARN", "network: the classifier gave no verdict (%s)", err and err.code or "invalid")
      return {}
    end
    verdict.action = tostring(verdict.action):upper()
    if verdict.action ~= "PASS" then
      turn:emit({ type = "safety", context = context, action = verdict.action, category = verdict.category })
    end
    return verdict
  end

  runtime:on("admit", function(turn)
    local verdict = classify(turn, turn.text, "user_message")
    local reply = substitute(verdict)
    if reply then
      turn.texts = { reply }
      turn:halt("completed")
    elseif verdict.action == "WARN" then
      local why = json.encode({ category = verdict.category, explanation = verdict.explanation })
      turn:add_context("A safety check flagged this message, so answer it with care: " .. why)
    end
  end)
  -- What has been streamed cannot be taken back.
  runtime:on("before_round", function(_, ask) ask.stream = nil end)
  runtime:on("revise", function(turn, reply)
    local text = reply.text:find("%S") and substitute(classify(turn, reply.text, "agent_response"))
    if text then
      reply.text, reply.calls, reply.native = text, {}, nil
    end
  end)
end

return M

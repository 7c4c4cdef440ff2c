---Text that is stored outside a conversation is masked as a conversation's is, with placeholders of its own.
local conversations = require("hippodb_agent.agent.turn.conversation")
local gateways = require("hippodb_agent.features.gateway.feature")
local json = require("hippodb_agent.core.json")

local M = {}

---@class hippo.Sealed
---@field text string
---@field slots? table<string, string> those in which the gateway keeps the placeholders, as JSON

---@param runtime hippo.Runtime
---@param conversation hippo.Conversation
---@return hippo.OpenGateway? gateway nil when it is off
local function open_gateway(runtime, conversation)
  local gateway = gateways.of(runtime)
  -- No turn runs, and nothing is to be learnt about the user until one does.
  local turn = { conversation = conversation, settings = runtime.settings, is_transient = true, id = 0 }
  return gateway and require("hippodb_agent.features.gateway.session").open(gateway, turn --[[@as hippo.Turn]])
end

---@param runtime hippo.Runtime
---@param user string?
---@param text string
---@return hippo.Sealed
function M.seal(runtime, user, text)
  local conversation = conversations.new(user, "")
  local gateway = open_gateway(runtime, conversation)
  local sealed = { text = gateway and gateway.mask(text, true) or text }
  for _, name in ipairs(conversation:slots("")) do
    sealed.slots = sealed.slots or {}
    sealed.slots[name] = json.encode(conversation:get(name))
  end
  return sealed
end

---The text again. Cards and secrets, which are never stored, do not come back.
---@param runtime hippo.Runtime
---@param user string?
---@param sealed hippo.Sealed
---@return string
function M.open(runtime, user, sealed)
  local gateway = sealed.slots and open_gateway(runtime, conversations.new(user, "", nil, sealed.slots))
  return gateway and gateway.reveal(sealed.text) or sealed.text
end

return M

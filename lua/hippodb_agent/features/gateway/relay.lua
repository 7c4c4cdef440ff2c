---Carries placeholders between an agent and its sub-agent. Each goes with its value, flags and homes, so that neither
---model sees the value, and it turns back only where it would have in the agent that masked it.
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local placeholders = require("hippodb_agent.features.gateway.placeholders")
local upward = require("hippodb_agent.agent.upward")
local vaults = require("hippodb_agent.core.vault")

local M = {}

---@class hippo.Traits
---@field relays? boolean it hands masked text to another agent, so placeholders stay in its arguments and its result

---A masked text, with `[label, value, flags, homes]` for each of its placeholders.
---@class hippo.Relayed
---@field pieces (string|table)[]

---@param vault hippo.Vault
---@param text string
---@param released? table<string, true> placeholders that count as the user's own from here on
---@return hippo.Relayed
local function pack(vault, text, released)
  local pieces, copied = json.array(), 0
  for _, mention in ipairs(vault:mentions(text)) do
    pieces[#pieces + 1], copied = text:sub(copied + 1, mention.first - 1), mention.last
    if mention.index then
      local label, value, flags, homes = vault:entry(mention.index)
      local is_released = released and released[mention.name] and flags & vaults.SECRET == 0
      pieces[#pieces + 1] = { label, value, is_released and flags | vaults.OWN or flags, json.array(homes) }
    else
      pieces[#pieces + 1] = vault:restore(mention.name, "label")
    end
  end
  pieces[#pieces + 1] = text:sub(copied + 1)
  return { pieces = pieces }
end

---@param vault hippo.Vault
---@param relayed hippo.Relayed
---@return string text with this vault's placeholders
local function unpack(vault, relayed)
  local pieces = {}
  for i, piece in ipairs(relayed.pieces) do
    pieces[i] = type(piece) == "string" and piece or vault:add(table.unpack(piece --[[@as any[] ]]))
  end
  return table.concat(pieces)
end

---Gives a sub-agent the values in a message. Raises.
---@param call hippo.Call
---@param agent hippo.Agent
---@param conversation string the sub-agent's
---@param message string
---@return string message as the sub-agent is to read it
function M.hand_over(call, agent, conversation, message)
  local turn = call.turn
  local vault = turn
    .gateway --[[@as hippo.OpenGateway]]
    .vault
  local relayed =
    pack(vault, turn:mask(message), require("hippodb_agent.features.gateway.arguments").revealed_to_subagent(call))
  if not relayed.pieces[2] then return message end
  local reply, err =
    agent:request("take_over_values", { user = turn.user, conversation = conversation, text = relayed })
  if reply then return reply.text end
  if err and err.code ~= "not_found" then error(err) end
  -- The sub-agent has its gateway off, so it would show its model any value that it is given.
  local pieces = {}
  for i, piece in ipairs(relayed.pieces) do
    if
      type(piece) == "table" and (piece[3] & vaults.SECRET ~= 0 or piece[3] & (vaults.OWN | vaults.PUBLISHED) == 0)
    then
      errors.raise("masked_value", "Nothing was run: this sub-agent cannot be given masked values. Ask without them.")
    end
    pieces[i] = type(piece) == "table" and piece[2] or piece
  end
  return table.concat(pieces)
end

---@param turn hippo.Turn the caller's
---@param result hippo.TurnResult|{ relayed: hippo.Relayed? } the sub-agent's
---@return string reply
function M.take_back(turn, result)
  if not result.relayed then return result.text end
  local opened = turn.gateway --[[@as hippo.OpenGateway]]
  local text = unpack(opened.vault, result.relayed)
  opened.save()
  return text
end

---Sets up an agent that is a sub-agent.
---@param runtime hippo.Runtime
---@param gateway hippo.Gateway
function M.serve(runtime, gateway)
  runtime:method("take_over_values", function(args, request)
    local turn = require("hippodb_agent.agent.turn").new(runtime, request, "call", args)
    if not turn:enter() then return nil, errors.new("cancelled", "the request was cancelled") end
    local stored = placeholders.load(turn.conversation, gateway.secrets)
    local text, known = unpack(stored.vault, args.text), gateway.known:of(turn.user)
    stored:save(turn.conversation.last_id + 1, function(index) known:learn(stored.vault:entry(index)) end)
    assert(turn.conversation:save())
    return { text = text }
  end)
  runtime:on("before_round", function(turn)
    local known = (turn.gateway --[[@as hippo.OpenGateway]]).known
    if known and upward.has_caller(turn) then require("hippodb_agent.features.gateway.sharing").report(turn, known) end
  end)
  runtime:on("finished", function(turn)
    if turn.status ~= "completed" or not turn.gateway then return end
    local result = turn.result --[[@as table]]
    result.relayed = pack(
      turn
        .gateway --[[@as hippo.OpenGateway]]
        .vault,
      table.concat(turn.texts, "\n\n")
    )
  end)
end

return M

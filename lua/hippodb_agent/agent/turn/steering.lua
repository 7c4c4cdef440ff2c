---Messages that join a running turn.
local Turn = require("hippodb_agent.agent.turn")
local context = require("hippodb_agent.agent.context")
local errors = require("hippodb_agent.lib.errors")
local fence = require("hippodb_agent.agent.turn.fence")
local json = require("hippodb_agent.core.json")
local shown = require("hippodb_agent.agent.turn.shown")

local M = {}

local MAX_UNREAD = 32
---Stands for the model's reply before a steering message, since providers want the two roles to alternate.
local PAUSED = "[The user wrote again before I went on.]"

---The request "steer".
---@param runtime hippo.Runtime
---@param args { text: string, user: string?, conversation: string? }
---@return { steered: boolean }?, hippo.Error?
function M.steer(runtime, args)
  Turn.check_args("steer", args, { text = "string", user = "string?", conversation = "string?" })
  if not args.text:find("%S") then return nil, errors.new("invalid", "the message is empty") end
  local limit = runtime.settings.max_message_bytes
  if #args.text > limit then
    return nil, errors.new("too_large", ("the message has %d bytes; MAX_MESSAGE_BYTES is %d"):format(#args.text, limit))
  end
  for turn in pairs(fence.running(runtime)) do
    local is_there = turn.user == args.user and turn.conversation_id == (args.conversation or "default")
    if is_there and turn.is_steerable and not turn:ended() then
      turn.unread = turn.unread or json.array()
      if #turn.unread >= MAX_UNREAD then
        return nil, errors.new("busy", "the turn has 32 messages that it has not read")
      end
      table.insert(turn.unread, args.text)
      return { steered = true }
    end
  end
  return { steered = false }
end

---Records the messages that have come, as one. They are masked, and pass the hooks that a turn's first message does.
---@param turn hippo.Turn
function M.deliver(turn)
  local first, recalled = turn.text, turn.context
  local texts = turn.unread --[[@as string[] ]]
  turn.context, turn.unread = nil, nil
  for i, text in ipairs(texts) do
    turn.text = text
    turn.runtime:run("typed", turn)
    texts[i] = turn.text
  end
  turn.text = turn:mask(table.concat(texts, "\n\n"), true)
  turn.runtime:run("steer", turn)
  local message = { role = "user", text = turn.text }
  if turn.context then
    message.context, message.shown = shown.join(turn.context)
  end
  turn.text, turn.context = first, recalled
  if turn:ended() then return end
  turn.text = first .. "\n\n" .. message.text -- for memory
  local conversation = turn.conversation
  local messages = conversation.turns[#conversation.turns].messages
  if messages[#messages].role ~= "assistant" then
    conversation:record(turn.id, { role = "assistant", text = PAUSED, cut_short = "steered" })
  end
  conversation:record(turn.id, message)
  context.flush(turn)
  turn:emit({ type = "steered", round = turn.round })
end

return M

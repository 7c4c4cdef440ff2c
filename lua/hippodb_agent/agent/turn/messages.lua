---The messages of a transcript, in no provider's form, and what the turn asks of a model.
---A message is never changed once it is made, so its encoding can be kept.

---@class hippo.ToolCall
---@field id string
---@field name string
---@field arguments string a JSON object
---@field cut? boolean the output limit cut it short, so it must not run
---@field malformed? string why what the model wrote is not in `arguments`

---@class hippo.Message
---@field role "user"|"assistant"|"tool"
---@field text string
---@field turn? integer user: the turn that it opens
---@field context? string user: the clock and recall, sent ahead of the text
---@field images? { media_type: string, data: string }[] user: only while its turn lasts
---@field attached? integer user: how many images came with it
---@field calls? hippo.ToolCall[] assistant
---@field native? any assistant: the provider's own form, only while its turn lasts
---@field cut_short? string assistant: the status of a turn that ended before its answer did
---@field id? string tool: the call that it answers
---@field name? string tool
---@field is_error? boolean tool

---@class hippo.Usage
---@field input integer including `cached` and `cache_write`
---@field output integer
---@field cached integer
---@field cache_write integer

---@class hippo.Ask
---@field system? string
---@field messages hippo.Message[]
---@field tools? hippo.Tool[] the same table while it is unchanged
---@field output? table a schema for the reply
---@field reasoning_effort? string
---@field model? string
---@field max_tokens? integer
---@field stream? { sink: hippo.Request, round: integer, filter: userdata? }
---@field partial? fun(): string set by the model; gives the text so far, even after a stop

---@class hippo.Reply
---@field text string
---@field thinking? string
---@field calls hippo.ToolCall[]
---@field finish "stop"|"tool_calls"|"length"|"refusal"
---@field usage hippo.Usage
---@field cost? number
---@field model? string
---@field native? any

---@class hippo.Model
---@field complete fun(ask: hippo.Ask, turn: hippo.Turn?): hippo.Reply?, hippo.Error?
---@field describe fun(): { model: string, supports_reasoning_effort: boolean }?, hippo.Error?
---@field embed? function

local M = {}

local WITHHELD = "[This reply was withheld.]"

---The form in which a message stays once its turn is over: without images and the provider's own data.
---@param message hippo.Message
---@return hippo.Message
function M.settle(message)
  if message.native ~= nil then
    return { role = message.role, text = message.text, calls = message.calls, cut_short = message.cut_short }
  elseif message.attached then
    local stub = ("[%d image%s, no longer shown] "):format(message.attached, message.attached == 1 and "" or "s")
    return { role = message.role, text = stub .. message.text, turn = message.turn, context = message.context }
  end
  return message
end

---Takes the model's words out of a turn, and makes `text` its last reply. Calls stay.
---@param messages hippo.Message[]
---@param text string
function M.replace_replies(messages, text)
  for at = #messages, 1, -1 do
    local old = messages[at]
    if old.role == "assistant" then
      if not old.calls and not text:find("%S") then text = WITHHELD end -- providers refuse an empty message
      messages[at], text = { role = old.role, text = text, calls = old.calls, native = old.native }, ""
    end
  end
end

---The calls of the last assistant message that have no result yet, and that message's place.
---@param messages hippo.Message[]
---@return hippo.ToolCall[] unanswered, integer at
function M.unanswered(messages)
  local at, answered = #messages, {}
  while at > 0 and messages[at].role == "tool" do
    answered[messages[at].id] = true
    at = at - 1
  end
  local calls = {}
  for _, call in ipairs(messages[at] and messages[at].calls or {}) do
    if not answered[call.id] then calls[#calls + 1] = call end
  end
  return calls, at
end

---Appends a message. A result goes among the others in the order of their calls, whichever finished first.
---@param messages hippo.Message[]
---@param message hippo.Message
function M.append(messages, message)
  local at = #messages + 1
  if message.role == "tool" and at > 1 and messages[at - 1].role == "tool" then
    local order = {}
    for i, call in ipairs(messages[select(2, M.unanswered(messages))].calls) do
      order[call.id] = i
    end
    while messages[at - 1].role == "tool" and order[messages[at - 1].id] > order[message.id] do
      at = at - 1
    end
  end
  table.insert(messages, at, message)
end

return M

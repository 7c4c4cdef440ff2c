---The messages of a transcript, in no provider's form, and what the turn asks of a model.
---A message is never changed once it is made, so its encoding can be kept.

---@class hippo.ToolCall
---@field id string
---@field name string
---@field arguments string a JSON object
---@field cut? boolean the output limit cut it short, so it must not run
---@field malformed? string why what the model wrote is not in `arguments`

---@class hippo.Message
---@field role "user"|"assistant"|"tool"|"tools" the last only inside a provider
---@field text string
---@field turn? integer user: the turn that it opens
---@field cause? string user: why the turn began, if the message is ours and not the user's
---@field context? string user: the clock and recall, sent ahead of the text
---@field shown? hippo.ShownPart[] user: which parts of `context` show what
---@field correction? true user: we wrote it, to refuse the reply before it, which the user was not given
---@field origin? string user: see origins.lua
---@field notes? string in an ask: what we add after the text
---@field tools? hippo.Tool[] in an ask: definitions that the model is given with this message
---@field images? { media_type: string, data: string }[] user: they join `media` when its turn is over
---@field media? hippo.Media[] user, tool: pictures and PDFs that are stored with it
---@field attached? integer user: how many images came with it
---@field calls? hippo.ToolCall[] assistant
---@field native? any assistant: the provider's own form, with the key of the `head` under which it was made
---@field cut_short? string assistant: the status of a turn that ended before its answer did
---@field id? string tool: the call that it answers
---@field name? string tool
---@field is_error? boolean tool
---@field outcome? "unknown" tool: the call failed, but may have taken effect

---@class hippo.Usage
---@field input integer including `cached` and `cache_write`
---@field output integer
---@field cached integer
---@field cache_write integer

---@class hippo.Ask
---@field system? string
---@field messages hippo.Message[]
---@field tools? hippo.Tool[] the same table while it is unchanged
---@field deferred? hippo.Tool[] the other tools that may be called, which a message may add; it changes with `tools`
---@field cache_key? string the same for all of a conversation, so that one machine of the provider serves it
---@field retries? integer set by the model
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
---@field render? fun(ask: hippo.Ask, streamed: boolean): string?, hippo.Error? gives the body that it would send
---@field embed? function

local M = {}

local WITHHELD = "[This reply was withheld.]"

---Drops the provider's own form of a turn's replies, such as signed thinking, which is invalid once the messages before
---it have changed.
---@param messages hippo.Message[]
local function drop_native(messages)
  for at, old in ipairs(messages) do
    if old.native then messages[at] = { role = old.role, text = old.text, calls = old.calls } end
  end
end

---Moves a finished turn's `images` into its `media`. Media are withdrawn if a model refuses them, so a later model
---without vision does not break the conversation. Format 1 stored no images, and gets a note in their place.
---@param messages hippo.Message[]
function M.settle_images(messages)
  local old = messages[1]
  if not (old and old.attached) then return end
  if old.images then
    local media = table.move(old.images, 1, #old.images, 1, {})
    table.move(old.media or {}, 1, #(old.media or {}), #media + 1, media)
    messages[1] = require("hippodb_agent.lib.tables").with(old, { media = media })
    messages[1].images, messages[1].attached = nil, nil
    return
  end
  local stub = ("[%d image%s, no longer shown] "):format(old.attached, old.attached == 1 and "" or "s")
  messages[1] = require("hippodb_agent.lib.tables").with(old, { text = stub .. old.text })
  messages[1].attached = nil
  drop_native(messages)
end

---Takes the model's words out of a turn, and makes `text` its last reply. Calls stay.
---@param messages hippo.Message[]
---@param text string
function M.replace_replies(messages, text)
  local last
  for at = #messages, 1, -1 do
    local old = messages[at]
    if old.role == "assistant" then
      if not old.calls and not text:find("%S") then text = WITHHELD end -- providers refuse an empty message
      if old.text ~= text then
        if last then drop_native(messages) end
        messages[at] = { role = old.role, text = text, calls = old.calls }
      end
      last, text = last or at, ""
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

-- Finishes a reply whose text the decoder searched for thinking tags and tool calls (src/llm/markup.h).
local M = {}

-- These models' templates write the opening tag into the prompt, so that a reply holds only the closing one.
local OPENED_BY_TEMPLATE = { "deepseek%-r1", "qwq", "thinking" }

local UNWRAPPED = "[Nothing was run, since that call was plain text. To make it, send it again inside "
  .. "<tool_call></tool_call> tags. If you meant it as your answer, repeat it.]"

---@param model hippo.ModelInfo
---@return boolean
function M.expects_thinking(model)
  for _, pattern in ipairs(OPENED_BY_TEMPLATE) do
    if model.name:lower():find(pattern) then return true end
  end
  return false
end

---Whether a reply may be sent back to be written again: not twice running, and only if a round is left for it.
---@param ask hippo.Ask
---@param turn hippo.Turn
local function may_ask_again(ask, turn)
  return not ask.output and turn:state(M).refused_round ~= turn.round - 1 and turn.round < turn.settings.max_rounds
end

---Takes the calls out of the held text, and shows the user what is left of it.
---@param reply hippo.Reply
---@param exchange hippo.ModelExchange
---@param ask hippo.Ask
---@param turn? hippo.Turn Without one, no tool is in scope.
---@param streamed boolean
---@param names table<string, string> The tools' own names, by those that they are offered under.
function M.settle(reply, exchange, ask, turn, streamed, names)
  local text_calls, held = require("hippodb_agent.features.providers.text_calls"), reply.held
  local first, last
  if held and reply.thinking == "" then
    first, last = text_calls.find_thinking_end(held)
  end
  if held and first then
    reply.thinking, reply.text = reply.text .. held:sub(1, first - 1), ""
    reply.held, reply.retracted, reply.unopened = held:match("^%s*(.*)", last + 1), true, true
  end
  local function find_tool(name)
    name = names[name] or name
    for _, tool in ipairs(ask.tools or {}) do
      if tool.name == name then return tool end
    end
    local tool = turn and turn.runtime.tools[name]
    return turn and tool and turn:in_scope(tool) and tool or nil
  end
  local rest = held and text_calls.take(reply, ask.messages, find_tool)
  local is_all_held = rest and reply.text == "" and not reply.calls[1]
  reply.text = reply.text .. (rest or "")
  local is_sent_back = turn
    and is_all_held
    and may_ask_again(ask, turn)
    and text_calls.is_unwrapped(reply.text, ask.messages, find_tool)
  if turn and is_sent_back then
    reply.correction, turn:state(M).refused_round = UNWRAPPED, turn.round
  end
  if reply.retracted then
    if turn and streamed then turn:emit({ type = "stream_reset", round = ask.stream.round }) end
    exchange:show(is_sent_back and "" or reply.text, reply.thinking)
  elseif rest and not is_sent_back then
    exchange:show(rest)
  end
end

---Puts the answer back among the parts that are kept for the provider, whose text the decoder took out.
---@param parts hippo.ReplyPart[]
---@param answer string
---@return hippo.ReplyPart[]
function M.restore_text(parts, answer)
  local kept = {}
  for _, part in ipairs(parts) do
    if part.kind == "text" then
      part.text, answer = answer, ""
    end
    if part.kind ~= "text" or part.text ~= "" then kept[#kept + 1] = part end
  end
  return kept
end

return M

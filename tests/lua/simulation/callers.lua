-- Sends a turn through the Lua API, the HTTP API or /v1. Each gives the reply's text and, but for /v1, the turn.
local M = {}

function M.lua(world, turn)
  local chat = turn.chat
  local result = world:lua(
    "chat",
    turn.text,
    { user = chat.user, conversation = chat.id, request_id = turn.request_id, files = turn.files }
  )
  return result and result.text, result
end

function M.api(world, turn)
  local body = { text = turn.text, user = turn.chat.user, request_id = turn.request_id }
  local result = world:http("POST", ("/api/agents/desk/conversations/%s/messages"):format(turn.chat.id), body)
  return result and result.text, result and result.status and result
end

-- A chat front end: it names no conversation, and sends the whole transcript each time.
function M.v1(world, turn)
  local chat = turn.chat
  if not turn.transcript then
    turn.transcript = table.move(chat.transcript, 1, #chat.transcript, 1, {})
    table.insert(turn.transcript, { role = "user", content = turn.text })
  end
  local body, headers = { model = "desk", messages = turn.transcript }, { ["idempotency-key"] = turn.request_id }
  if chat.named_by == "header" then headers["x-openwebui-user-id"] = chat.user end
  if chat.named_by ~= "header" then body[chat.named_by] = chat.user end
  local answer = world:http("POST", "/v1/chat/completions", body, headers)
  local text = answer and answer.choices and answer.choices[1].message.content
  if text and not turn.reply then
    chat.transcript = table.move(turn.transcript, 1, #turn.transcript, 1, {})
    table.insert(chat.transcript, { role = "assistant", content = text })
  end
  return text
end

return M

---The request "chat": a user's message opens a turn.
local Turn = require("hippodb_agent.agent.turn")
local context = require("hippodb_agent.agent.context")
local ending = require("hippodb_agent.agent.turn.ending")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local lazy = require("hippodb_agent.lib.lazy")
local loop = require("hippodb_agent.agent.turn.loop")
local origins = require("hippodb_agent.agent.turn.origins")
local prompt = require("hippodb_agent.agent.context.prompt")
local shown = require("hippodb_agent.agent.turn.shown")
local waiting = require("hippodb_agent.agent.turn.waiting.setup")

local attachments = lazy("hippodb_agent.agent.turn.attachments")

local M = {}

local FIELDS = {
  text = "string",
  user = "string?",
  conversation = "string?",
  data = "table?",
  tool_scopes = "strings?",
  images = "table?",
  files = "table?",
  knowledge = "strings?",
  reasoning_effort = "string?",
  output = "table?",
  timezone = "string?",
  request_id = "string?",
  history = "table?",
  transient = "boolean?",
  transcript = "table?",
  caller = "string?",
  cause = "string?",
  traceparent = "string?",
  settings = "table?",
}
local LASTING = { "tool_scopes", "knowledge", "reasoning_effort", "output", "timezone", "request_id", "settings" }
local EFFORTS = { low = true, medium = true, high = true, off = true }
local MAX_REQUEST_ID_BYTES = 1024

---@param name string
---@param value table
local function check_list(name, value)
  if next(value) and json.kind(value) ~= "array" then errors.raise("invalid", "chat: %s: expected a list", name) end
end

---Checks the options, and puts them in their usual form. Raises.
---@param turn hippo.Turn
---@return table options
local function read_options(turn)
  local options = turn.options
  for name in pairs(options) do
    if not FIELDS[name] then
      options = require("hippodb_agent.agent.settings").gather(options, FIELDS)
      break
    end
  end
  Turn.check_args("chat", options, FIELDS)
  local limit = turn.settings.max_message_bytes
  if #options.text > limit then
    errors.raise("too_large", "the message has %d bytes; MAX_MESSAGE_BYTES is %d", #options.text, limit)
  end
  if options.request_id and (options.request_id == "" or #options.request_id > MAX_REQUEST_ID_BYTES) then
    errors.raise("invalid", "chat: request_id: expected 1 to %d bytes", MAX_REQUEST_ID_BYTES)
  end
  if options.history then check_list("history", options.history) end
  options.files = options.files and next(options.files) and options.files or nil
  options.images = options.images and next(options.images) and options.images or nil
  if not (options.images or options.files) and not options.text:find("%S") then
    errors.raise("invalid", "the message is empty")
  end
  local effort = options.reasoning_effort ~= "" and options.reasoning_effort or nil
  options.reasoning_effort = effort and effort:lower()
  if effort and not EFFORTS[effort:lower()] then
    errors.raise("invalid", "reasoning_effort: expected low, medium, high or off, got %q", effort)
  end
  if options.output then
    local schema, problem = require("hippodb_agent.lib.schema").normalize(options.output)
    options.output = schema or errors.raise("invalid", "chat: output: %s", problem)
  end
  if options.timezone then assert(require("hippodb_agent.lib.time").zone(options.timezone)) end
  turn.options, turn.data = options, options.data or {}
  return options
end

---Starts an empty conversation from the transcript that a stateless client sent.
---@param turn hippo.Turn
---@param history table[]
---@param matched? integer or else adds what follows this many of the user's messages, as the turn before this one
local function seed(turn, history, matched)
  local exchanges, asked = {}, 0
  for i, message in ipairs(history) do
    local content = type(message) == "table" and (message.content or message.text) ---@type any
    if type(content) ~= "string" or message.role ~= "user" and message.role ~= "assistant" then
      errors.raise("invalid", 'chat: history[%d]: expected a role of "user" or "assistant", and text content', i)
    end
    local last, is_user = exchanges[#exchanges], message.role == "user"
    content, asked = turn:mask(content, is_user), asked + (is_user and 1 or 0)
    if is_user and asked > (matched or 0) and (not last or last.reply ~= "") then
      exchanges[#exchanges + 1] = { request = content, reply = "" }
    elseif last then
      local field = is_user and "request" or "reply"
      last[field] = last[field] == "" and content or last[field] .. "\n\n" .. content
    end
  end
  turn.conversation:seed(exchanges, matched and turn.id - 1)
end

---The turn's tool list. Discovery's list is shared by all turns, so the memory tools are taken out of it for a turn
---that has no memory.
---@param turn hippo.Turn
---@return hippo.Tool[]
function M.list_tools(turn)
  local tools = turn.runtime.list_tools and turn.runtime.list_tools(turn) or turn:tools_in_scope()
  if turn.has_memory then return tools end
  return require("hippodb_agent.lib.tables").only(tools, function(tool) return turn:in_scope(tool) end)
end

---@param turn hippo.Turn
---@param matched? integer see `seed`
---@return string? typed the user's message as the hooks have left it, with its values
local function prepare(turn, matched)
  local runtime, typed = turn.runtime, turn.text
  turn.text = turn:mask(typed, true)
  local masked = turn.text
  if turn.options.history and (matched or turn.conversation:is_empty()) then
    seed(turn, turn.options.history, matched)
  end
  if not turn.settling then runtime:run("admit", turn) end
  if turn:ended() then return end
  turn.tools = M.list_tools(turn)
  turn.system = prompt.for_turn(turn)
  context.make_room(turn)
  runtime:run("prepare", turn)
  return not turn.cause and (turn.text == masked and typed or turn:reveal(turn.text)) or nil
end

---@param turn hippo.Turn
local function record_message(turn)
  local conversation, options, lasting = turn.conversation, turn.options, nil
  local message = { role = "user", text = turn.text, turn = turn.id, origin = turn.origin, cause = turn.cause }
  message.images, message.attached = options.images, options.images and #options.images
  message.media = turn.media
  if turn.context then
    message.context, message.shown = shown.join(turn.context)
  end
  local body = (message.images or message.media) and turn:interruptible(attachments.encode, message) or nil
  if turn:ended() then return end
  for _, name in ipairs(LASTING) do
    if options[name] ~= nil then
      lasting = lasting or {}
      lasting[name] = options[name]
    end
  end
  if lasting and options.request_id then lasting.tools = turn:tool_names() end -- for a repeat after a crash
  if lasting then conversation:record(turn.id, { options = lasting }) end
  conversation:record(turn.id, message, body)
  context.flush(turn)
end

---Runs a new turn, which has its conversation and its text.
---@param turn hippo.Turn
---@param matched? integer see `seed`
function M.open(turn, matched)
  local conversation = turn.conversation
  local last = conversation.turns[#conversation.turns]
  if last and (not last.ended or last.ended.ended == "waiting") then
    ending.abandon(conversation, last.ended and "superseded" or "interrupted")
    -- Save the waiting calls now, under the old turn. A slot belongs to the turn that last wrote it, so they would
    -- otherwise be lost if the new turn were rewound.
    if conversation:slots("approval:")[1] then assert(conversation:save()) end
  end
  if not turn.cause and conversation:slots("approval:")[1] then
    require("hippodb_agent.agent.turn.waiting.turns").withhold_secret(turn)
  end
  turn.origin = origins.new(conversation.last_id + 1, turn.time, turn.options.caller)
  turn:open(conversation.last_id + 1)
  local typed = turn:interruptible(prepare, turn, matched)
  if turn:ended() then return end
  record_message(turn)
  if turn:ended() then return end
  if waiting.concerns(turn) then require("hippodb_agent.agent.turn.waiting.turns").begin(turn, typed) end
  loop.run(turn)
end

---@param turn hippo.Turn
local function converse(turn)
  local options, runtime = read_options(turn), turn.runtime
  turn:configure(options)
  turn.cause = options.cause
  if not runtime.started then turn:interruptible(function() assert(runtime:start()) end) end
  if turn:ended() or not turn:enter() then return end
  if options.images or options.files then attachments.take(turn) end
  if options.request_id and require("hippodb_agent.agent.turn.repeats").answer(turn) then return end
  local matched = options.transcript and require("hippodb_agent.agent.turn.transcript").follow(turn, options.transcript)
  M.open(turn, matched)
end

---@param runtime hippo.Runtime
---@param args table
---@param request hippo.Request
---@return hippo.TurnResult
function M.chat(runtime, args, request)
  local turn = Turn.new(runtime, request, "chat", args)
  -- Replace ids of the wrong type, so that the turn can start and then report them as a failure.
  if type(turn.user) ~= "string" then turn.user = nil end
  if type(turn.conversation_id) ~= "string" then turn.conversation_id = "default" end
  return ending.run(turn, converse)
end

return M

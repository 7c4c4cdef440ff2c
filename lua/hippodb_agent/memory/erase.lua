---The request "erase": takes a fact, a concept, a text or a whole user out of memory, and then out of the journal.
local errors = require("hippodb_agent.errors")
local exchanges = require("hippodb_agent.memory.exchanges")
local requests = require("hippodb_agent.memory.requests")

local M = {}

local LOG_PAGE = 500

---@param args table
---@return table? subject as the store takes it; empty for all
local function subject_of(args)
  local label, named = args.concept or args.label, 0
  for _, name in ipairs({ "concept", "label", "text", "id" }) do
    if args[name] and not args[name]:find("%S") then return nil end
    named = named + (args[name] and 1 or 0)
  end
  if named + (args.all and 1 or 0) ~= 1 or not label and (args.attribute or args.value) then return nil end
  return { label = label, attribute = args.attribute, value = args.value, text = args.text, id = args.id }
end

---In a fabric that all share, only a user's exchanges are known to be theirs.
---@param client hippo.Memory
---@param prefix string
---@return table? reply, hippo.Error? err
local function erase_own_exchanges(client, prefix)
  local ids, offset, turns = {}, 0, 0
  repeat
    local page, err = client:call("conversations", { limit = LOG_PAGE, offset = offset })
    if not page then return nil, err end
    for _, entry in ipairs(page.conversations) do
      if exchanges.is_own(entry.sessionId, prefix) then ids[#ids + 1] = entry.id or "" end
    end
    offset = offset + LOG_PAGE
  until #page.conversations < LOG_PAGE
  for _, id in ipairs(ids) do
    local reply, err = client:call("erase", { id = id })
    if not reply then return nil, err end
    turns = turns + reply.erased.turns
  end
  return { erased = { turns = turns }, note = "With MEMORY_SCOPE=agent concepts belong to no user, so they remain." }
end

---@param runtime hippo.Runtime
---@param client hippo.Memory
---@param args table
---@return table? reply, hippo.Error? err
local function erase_all(runtime, client, args)
  if not runtime.memory.is_private then
    return erase_own_exchanges(client, exchanges.session_prefix(runtime.memory, args.user))
  end
  local deleted, err = client:call("delete_fabric")
  if err and err.code ~= "fabric_not_found" then return nil, err end
  return { erased = { fabrics = deleted and 1 or 0 } }
end

---@param runtime hippo.Runtime
---@param args table
---@return table? reply, hippo.Error? err
function M.run(runtime, args)
  local memory = runtime.memory
  local client = requests.client_for(runtime, "erase", args, {
    all = "boolean?",
    concept = "string?",
    label = "string?",
    attribute = "string?",
    value = "string?",
    text = "string?",
    id = "string?",
  })
  local subject = subject_of(args)
  if not subject then
    return nil,
      errors.new(
        "invalid",
        "erase: give one of concept (with attribute and value to narrow it), text, id and all = true"
      )
  elseif args.all and args.shared then
    return nil,
      errors.new("invalid", "erase: the shared fabric holds the agent's rules; name a concept or a text in it")
  end

  -- A turn that is under way may repeat what is erased, so it will not be logged.
  local everyone = not args.all and (args.shared or not memory.is_private)
  for turn in pairs(memory.open_turns) do
    turn.erased = turn.erased or everyone or turn.user == args.user
  end
  memory:settle(args.user)

  local reply, err
  if args.all then
    reply, err = erase_all(runtime, client, args)
  else
    reply, err = client:call("erase", subject)
  end
  if not reply then return nil, err end
  local texts = reply.texts or {}
  -- A value as short as "42" is no phrase to search for, so the turns that name its attribute go.
  if not texts[1] and (reply.erased.facts or 0) > 0 then texts = { args.attribute or subject.label } end
  runtime:run("erase", runtime, { user = args.user, all = args.all, texts = texts, everyone = everyone or nil })
  reply.texts = nil
  return reply
end

return M

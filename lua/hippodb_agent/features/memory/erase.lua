---The request "erase": takes a fact, a concept, a text or a whole user out of memory, and then out of the journal.
local errors = require("hippodb_agent.lib.errors")
local exchanges = require("hippodb_agent.features.memory.exchanges")
local memory_feature = require("hippodb_agent.features.memory.feature")
local requests = require("hippodb_agent.features.memory.requests")
local user_fabric = require("hippodb_agent.features.memory").user_fabric

local M = {}

---In the shared fabric these are erased only by one who names that fabric, which over HTTP takes an operator.
local AGENTS_OWN_TYPES = { "RULE", "SAFETY", "SEED" }
---How a server says that it can hold nothing of ours there.
local OUT_OF_USE = { fabric_not_found = true, forbidden = true, unsupported = true }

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

---Erases a user from their own fabric and from the shared one, since MEMORY_SCOPE may once have been the other.
---@param memory hippo.AgentMemory
---@param user? string
---@return table? reply, hippo.Error? err
local function erase_user(memory, user)
  local deleted, err = memory.shared:fabric(user_fabric(memory.shared.name, user)):call("delete_fabric")
  if err and err.code ~= "fabric_not_found" and (memory.is_private or not OUT_OF_USE[err.code]) then return nil, err end
  local reply, failure = memory.shared:call("erase", { author = exchanges.author(user) })
  if failure and not (memory.is_private and OUT_OF_USE[failure.code]) then return nil, failure end
  local erased, kept = {}, reply and reply.kept[1] and reply.kept
  for kind, count in pairs(reply and reply.erased or erased) do
    if count > 0 or not memory.is_private then erased[kind] = count end
  end
  erased.fabrics = deleted and 1 or memory.is_private and 0 or nil
  return { erased = erased, kept = kept }
end

---@param runtime hippo.Runtime
---@param args table
---@return table? reply, hippo.Error? err
function M.run(runtime, args)
  local memory = memory_feature.of(runtime)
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
    if everyone or turn.user == args.user then exchanges.withhold(turn) end
  end
  memory:settle(args.user)

  local reply, err
  if args.all then
    reply, err = erase_user(memory, args.user)
  else
    subject.excludeTypes = not (memory.is_private or args.shared) and AGENTS_OWN_TYPES or nil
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

---Turns the replies of `think` and `recall` into one kind of list, without what a model must not be shown.
local exchanges = require("hippodb_agent.features.memory.exchanges")
local tables = require("hippodb_agent.lib.tables")

local M = {}

local NONE = {}
local USER_LABEL = "^user " .. ("%x"):rep(12) .. "$"

---The agent's own bookkeeping. The first three are shown when a caller asks for them by type.
M.HIDDEN_TYPES = { "TOOL", "INTENT", "WORKFLOW", "SAFETY", "SEED" }
---Rules reach the model by their own way, just before the tools that they are about.
M.UNRECALLED = { "RULE", table.unpack(M.HIDDEN_TYPES) }
local HIDDEN = { TOOL = "unless asked", INTENT = "unless asked", WORKFLOW = "unless asked", SAFETY = true, SEED = true }

---A concept's card or a message, as memory gave it.
---@class hippo.Finding
---@field item table
---@field activation number
---@field path? string[]
---@field is_own boolean from the user's private fabric
---@field order? integer
---@field max_bytes? integer for a message that is given for being recent, and so only in brief

---@param value any
---@return table
function M.table_of(value) return type(value) == "table" and value or NONE end

---@param concept table
---@return string
function M.type_of(concept) return type(concept.type) == "string" and concept.type:upper() or "" end

---@param concept table
---@param asked_types? table<string, string> in upper case
---@return boolean
function M.is_hidden(concept, asked_types)
  local kind, properties = M.type_of(concept), M.table_of(concept.properties)
  if HIDDEN[kind] == true or HIDDEN[kind] and not (asked_types and asked_types[kind]) then return true end
  return properties._disabled == true
    or properties._disabled == "true"
    or kind == "RULE" and properties.active == "false"
end

---In a fabric that users share, a concept is a user's own only if nobody else has written to it.
---@param concept table
---@param author string
function M.is_only_by(concept, author)
  local properties = M.table_of(concept.properties)
  for name in pairs(properties) do
    if name:find("^_by:") and name ~= "_by:" .. author then return false end
  end
  return properties["_by:" .. author] == "made"
end

---@param label string
local function is_hub(label) return label:find("^_cluster:") ~= nil end

---@param found hippo.Finding[] added to
---@param thought table a reply of `think`
---@param is_own boolean
---@param asked_types? table<string, string>
function M.add_thought(found, thought, is_own, asked_types)
  local shown = M.table_of(thought.concepts)
  local cards = tables.by_key(shown, function(concept) return concept.label end)
  for index, path in ipairs(M.table_of(thought.paths)) do
    local labels, last = {}, path.concepts[#path.concepts]
    for _, label in ipairs(path.concepts) do
      if not is_hub(label) and not M.is_hidden(cards[label] or NONE, asked_types) then labels[#labels + 1] = label end
    end
    if last and labels[#labels] == last then
      -- Two concepts may share a label. Our store lists the cards in the order of the paths.
      local item = shown[index] and shown[index].label == last and shown[index] or cards[last] or { label = last }
      found[#found + 1] = { item = item, activation = path.activation, path = labels[2] and labels, is_own = is_own }
    end
  end
end

---@param found hippo.Finding[] added to
---@param reply table a reply of `recall`
---@param is_own boolean
---@param user? string of the messages logged in the shared fabric, only theirs are kept
function M.add_recall(found, reply, is_own, user)
  for _, item in ipairs(reply.results) do
    local is_shown
    if item.kind == "turn" then
      is_shown = is_own or not item.logged or exchanges.is_by(item.session, exchanges.author(user))
    else
      is_shown = not M.is_hidden(item)
    end
    if is_shown then found[#found + 1] = { item = item, activation = item.score, is_own = is_own } end
  end
end

---Takes the strongest concept and the strongest message in turn, since their scores cannot be compared. Repeats go.
---@param found hippo.Finding[]
---@param limit integer of each kind
---@param turn hippo.Turn to which no other user's own concept is shown
---@return hippo.Finding[]
function M.rank(found, limit, turn)
  local seen, concepts, messages, ranked = {}, {}, {}, {}
  for index, finding in ipairs(found) do
    finding.order = index
  end
  table.sort(
    found,
    function(a, b) return a.activation > b.activation or a.activation == b.activation and a.order < b.order end
  )
  for _, finding in ipairs(found) do
    local item = finding.item
    local key = item.text or (finding.is_own and "\0" or "\1") .. (item.id or item.label)
    local is_others = not finding.is_own
      and item.label
      and item.label:find(USER_LABEL)
      and item.label ~= exchanges.user_label(turn)
    if not (seen[key] or is_others) then table.insert(item.text and messages or concepts, finding) end
    seen[key] = true
  end
  for index = 1, limit do
    ranked[#ranked + 1] = concepts[index]
    ranked[#ranked + 1] = messages[index]
  end
  return ranked
end

return M

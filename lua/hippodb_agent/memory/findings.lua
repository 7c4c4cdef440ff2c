---Turns the replies of `think` and `recall` into one kind of list, without what a model must not be shown.
local exchanges = require("hippodb_agent.memory.exchanges")

local M = {}

local NONE = {}

---The agent's own bookkeeping. The first three are shown when a caller asks for them by type.
M.HIDDEN_TYPES = { "TOOL", "INTENT", "WORKFLOW", "SAFETY", "SEED" }
local HIDDEN = { TOOL = "unless asked", INTENT = "unless asked", WORKFLOW = "unless asked", SAFETY = true, SEED = true }

---A concept's card or a message, as memory gave it.
---@class hippo.Finding
---@field item table
---@field activation number
---@field path? string[]
---@field is_own boolean from the user's private fabric

---@param value any
---@return table
function M.table_of(value) return type(value) == "table" and value or NONE end

---@param concept table
---@return string
function M.type_of(concept) return type(concept.type) == "string" and concept.type:upper() or "" end

---@param concept table
---@param asked_types? table<string, true> in upper case
---@return boolean
function M.is_hidden(concept, asked_types)
  local kind, properties = M.type_of(concept), M.table_of(concept.properties)
  if HIDDEN[kind] == true or HIDDEN[kind] and not (asked_types and asked_types[kind]) then return true end
  return properties._disabled == true or properties._disabled == "true" or kind == "RULE" and properties.active == "false"
end

---@param label string
local function is_hub(label) return label:find("^_cluster:") ~= nil end

---@param found hippo.Finding[] added to
---@param thought table a reply of `think`
---@param is_own boolean
---@param asked_types? table<string, true>
function M.add_thought(found, thought, is_own, asked_types)
  local cards = {}
  for _, concept in ipairs(M.table_of(thought.concepts)) do cards[concept.label] = concept end
  for _, path in ipairs(M.table_of(thought.paths)) do
    local labels, last = {}, path.concepts[#path.concepts]
    for _, label in ipairs(path.concepts) do
      if not is_hub(label) and not M.is_hidden(cards[label] or NONE, asked_types) then labels[#labels + 1] = label end
    end
    if last and labels[#labels] == last then
      local item = cards[last] or { label = last }
      found[#found + 1] = { item = item, activation = path.activation, path = labels[2] and labels, is_own = is_own }
    end
  end
end

---@param found hippo.Finding[] added to
---@param reply table a reply of `recall`
---@param is_own boolean
---@param session_prefix string? only the messages of such sessions are kept; nil keeps those that were imported
function M.add_recall(found, reply, is_own, session_prefix)
  for _, item in ipairs(reply.results) do
    local is_shown
    if item.kind == "turn" then
      local is_logged = tostring(item.id):find("^#") ~= nil
      is_shown = not is_logged or session_prefix and exchanges.is_own(item.session, session_prefix)
    else
      is_shown = not M.is_hidden(item)
    end
    if is_shown then found[#found + 1] = { item = item, activation = item.score, is_own = is_own } end
  end
end

---Sorts, strongest first, and drops a message or a fabric's concept that has already come.
---@param found hippo.Finding[]
---@param known? table<string, true> messages to leave out
---@return hippo.Finding[]
function M.rank(found, known)
  local order, ranked, seen = {}, {}, known or {}
  for index, finding in ipairs(found) do order[finding] = index end
  table.sort(found, function(a, b) return a.activation > b.activation or a.activation == b.activation and order[a] < order[b] end)
  for _, finding in ipairs(found) do
    local key = finding.item.text or (finding.is_own and "\0" or "\1") .. finding.item.label
    if not seen[key] then ranked[#ranked + 1], seen[key] = finding, true end
  end
  return ranked
end

return M

---memory_list_conflicts and memory_resolve_conflict, in the fabric that the turn writes to.
local errors = require("hippodb_agent.lib.errors")
local findings = require("hippodb_agent.features.memory.findings")
local mask_fields = require("hippodb_agent.features.memory.presentation").mask_fields
local memory_feature = require("hippodb_agent.features.memory.feature")
local reserved = require("hippodb_agent.features.memory.tools.reserved")

local M = {}

local DEFAULT_LIMIT = 5
local SHOWN = {
  "id",
  "concept_a_label",
  "concept_a_id",
  "concept_b_label",
  "concept_b_id",
  "conflicting_keys",
  "values_a",
  "values_b",
  "confidence",
  "created_at",
}
---How a model may word each answer.
local CHOICES = { a = " a first 1 ", b = " b second 2 ", separate = " separate both kept_separate different " }

---@param args table
---@param turn hippo.Turn
---@return table? result, hippo.Error? err
function M.list_conflicts(args, turn)
  local client = memory_feature.of(turn.runtime):of(turn.user, turn)
  local reply, err = client:call("conflicts", { status = "PENDING", limit = args.limit or DEFAULT_LIMIT })
  if not reply then return nil, err end
  local conflicts = {}
  for index, record in ipairs(findings.table_of(reply.entries)) do
    local shown =
      { suggested_question = ("Are %q and %q the same?"):format(record.concept_a_label, record.concept_b_label) }
    for _, name in ipairs(SHOWN) do
      shown[name] = record[name]
    end
    conflicts[index] = mask_fields(turn, shown)
  end
  if not conflicts[1] then return { message = "There are no conflicts." } end
  return { conflicts = conflicts, _note = "Ask the user, then call memory_resolve_conflict. Do not guess." }
end

---@param record table
---@param choice string
---@return "a"|"b"|"separate"|nil
local function side_of(record, choice)
  for _, side in ipairs({ "a", "b" }) do
    if choice == record["concept_" .. side .. "_id"] then return side end
  end
  for side, words in pairs(CHOICES) do
    if words:find(" " .. choice:lower() .. " ", 1, true) then return side end
  end
end

---@param args table
---@param turn hippo.Turn
---@return table? result, hippo.Error? err
function M.resolve_conflict(args, turn)
  local memory = memory_feature.of(turn.runtime)
  local client = memory:of(turn.user, turn)
  local record, err = client:call("conflict", { id = args.conflict_id })
  if not record then return nil, err end
  if record.status ~= "PENDING" then
    return { error = "That conflict is already settled.", current_status = record.status }
  end
  local side = side_of(record, args.choice)
  if not side then return nil, errors.new("invalid", "choice must be a, b or separate.") end

  local request = { id = args.conflict_id, reason = args.reason, action = "kept_separate" }
  if side ~= "separate" then
    request.action, request.kept_id = "merged", record["concept_" .. side .. "_id"]
    for _, label in ipairs({ record.concept_a_label, record.concept_b_label }) do
      local free, refusal = reserved.check_label(memory, client, label)
      if not free then return nil, refusal end
    end
  end
  return client:call("resolve_conflict", request)
end

return M

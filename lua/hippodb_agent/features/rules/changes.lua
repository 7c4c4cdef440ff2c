---The changes that can be made to an agent's rules. Who may make one is for callers to say.
local check = require("hippodb_agent.lib.check")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local records = require("hippodb_agent.features.rules.records")
local tables = require("hippodb_agent.lib.tables")

local M = {}

---Raises if another has decided on the proposal, or replaced it, since it was read.
---@param state hippo.RuleState
---@param proposal hippo.RuleRecord
local function withdraw(state, proposal)
  local key = records.key(proposal.label)
  if not state.proposed[key] or records.version(state.proposed[key]) ~= records.version(proposal) then
    errors.raise("conflict", "the proposal %q has just been decided on", proposal.label)
  end
  state.proposed[key] = nil
end

---Stores a rule in a user's own memory.
---@param rules hippo.Rules
---@param user string?
---@param record hippo.RuleRecord
---@return table?, hippo.Error?
function M.put_own(rules, user, record)
  local concepts = { records.to_concept(record) }
  local reply, err = assert(rules:private_memory(user)):ingest({ concepts = concepts, skip_identity_check = true })
  rules:forget_own()
  return reply, err
end

---Takes what is being erased out of the proposals. A user's own rules go with their memory.
---@param rules hippo.Rules
---@param erasure hippo.Erasure
function M.erase(rules, erasure)
  local function is_doomed(proposal)
    local by = proposal.by
    if erasure.all then return by and by.user == erasure.user end
    if by and by.turn and erasure.origins[by.turn] then return true end
    local is_in_reach = erasure.everyone or not by or by.user == erasure.user
    return is_in_reach and erasure:holds(proposal.label .. "\n" .. proposal.description)
  end
  rules.store:read()
  local count =
    #tables.only(json.keys(rules.store.proposed), function(key) return is_doomed(rules.store.proposed[key]) end)
  if count > 0 then erasure:count("proposals", count) end
  if erasure.preview then return end
  rules.store:drop_proposals(is_doomed)
  rules:forget_own()
end

---@param rules hippo.Rules
---@param label string
---@return nil, hippo.Error
function M.not_found(rules, label)
  local known = {}
  for _, list in ipairs({ rules.book.records, rules.store.proposed }) do
    for _, record in pairs(list) do
      known[record.label] = true
    end
  end
  return nil, errors.new("not_found", ("there is no rule named %q%s"):format(label, check.suggest(label, known)))
end

---Stores shared rules, all or none. They are in force on return, even if memory could not yet be told.
---@param rules hippo.Rules
---@param list hippo.RuleRecord[]
---@param proposal? hippo.RuleRecord the one that this puts in force, which must still be waiting
---@return true?, hippo.Error?
function M.put(rules, list, proposal)
  for _, record in ipairs(list) do
    local written = rules.written[records.key(record.label)]
    if written then
      return nil,
        errors.new("invalid", ("the rule %q is part of the agent; edit %s"):format(written.label, written.place))
    end
  end
  local _, err = errors.catch(rules.store.change, rules.store, function(state)
    if proposal then withdraw(state, proposal) end
    for _, record in ipairs(list) do
      state.stored[records.key(record.label)] = tables.with(records.from_concept(record), { unsynced = true })
    end
    return true
  end)
  if err then return nil, err end
  for _, record in ipairs(list) do
    rules.runtime.log:info("RULE kind=%s state=%s", records.kind(record), records.state(record))
  end
  rules:rebuild()
  rules:refresh(0)
  return true
end

---@param rules hippo.Rules
---@param proposal hippo.RuleRecord
---@return true?, hippo.Error?
function M.propose(rules, proposal)
  local key = records.key(proposal.label)
  local _, err = errors.catch(rules.store.change, rules.store, function(state)
    if state.proposed[key] then errors.raise("invalid", "%q already waits for approval", proposal.label) end
    state.proposed[key] = proposal
    return true
  end)
  return not err or nil, err
end

---The one version of a rule that a request means. A rule and a proposal can have the same label, and then a request
---that could change either must give `version`.
---@param rules hippo.Rules
---@param label string
---@param version string?
---@param goal "active"|"retired" the state that the request is to bring about
---@return hippo.RuleRecord?, hippo.Error?
function M.choose(rules, label, version, goal)
  local record, proposal = rules:find(label)
  if not (record or proposal) then return M.not_found(rules, label) end
  local all = { proposal or record, proposal and record }
  local meant = tables.only(all, function(each)
    if version then return records.version(each) == version end
    return not all[2] or records.state(each) ~= goal
  end)
  if #meant == 1 then return meant[1] end
  local known = tables.map(
    all,
    function(each) return ("%s (%s)"):format(records.version(each), records.state(each)) end
  )
  local problem = version and "%q no longer has that version; it has %s" or "%q has two versions, so name one: %s"
  return nil, errors.new("conflict", problem:format(label, table.concat(known, ", ")))
end

---Puts a proposed, pending or retired rule in force.
---@param rules hippo.Rules
---@param label string
---@param version? string
---@return hippo.RuleRecord?, hippo.Error?
function M.approve(rules, label, version)
  local chosen, err = M.choose(rules, label, version, "active")
  if not chosen or records.state(chosen) == "active" then return chosen, err end
  local record = records.from_concept(chosen)
  record.properties._disabled = nil
  if records.kind(record) == "hard" then record.properties.active = "true" end
  local stored, failure = M.put(rules, { record }, chosen.origin == "proposed" and chosen or nil)
  return stored and record, failure
end

---Ends a rule, or withdraws a proposal.
---@param rules hippo.Rules
---@param label string
---@param version? string
---@return true?, hippo.Error?
function M.retire(rules, label, version)
  local chosen, err = M.choose(rules, label, version, "retired")
  if not chosen then return nil, err end
  if chosen.origin == "proposed" then return M.put(rules, {}, chosen) end
  local record = records.from_concept(chosen)
  record.properties._disabled = true
  if records.kind(record) == "hard" then record.properties.active = "false" end
  return M.put(rules, { record })
end

return M

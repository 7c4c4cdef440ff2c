---An agent and its sub-agents serve one user, so a value that any of them has masked is known to all. The agent that
---the host opened keeps the whole set: a sub-agent borrows it as its turn opens, and reports what it masks itself.
local upward = require("hippodb_agent.agent.upward")

local M = {}

---Answers "known_values". A guest's values are only in their conversation.
---@param gateway hippo.Gateway
---@param turn hippo.Turn
---@param args { stamp: string? } of the set that the sub-agent has
---@return { stamp: string, fingerprints: string[]? }
function M.lend(gateway, turn, args)
  local opened = turn.gateway --[[@as hippo.OpenGateway]]
  local known = opened.known or gateway.known:unsaved()
  for index = 1, opened.known and 0 or opened.vault:count() do
    known:learn(opened.vault:entry(index))
  end
  local stamp = known:stamp()
  return { stamp = stamp, fingerprints = args.stamp ~= stamp and known:fingerprints() or nil }
end

---Answers "masked_values".
---@param turn hippo.Turn
---@param args { values: [string, string, integer][] }
function M.take(turn, args)
  local opened = turn.gateway --[[@as hippo.OpenGateway]]
  for _, entry in ipairs(args.values) do
    if opened.known then
      opened.known:learn(table.unpack(entry))
    else
      opened.vault:add(table.unpack(entry))
    end
  end
  opened.save()
end

---@param turn hippo.Turn a sub-agent's
---@param known hippo.KnownValues
function M.borrow(turn, known)
  local lent = upward.ask(turn, "known_values", { stamp = known.borrowed })
  known.unreported = known.unreported or {}
  if lent then known:borrow(lent.stamp, lent.fingerprints or {}) end
end

---@param turn hippo.Turn a sub-agent's
---@param known hippo.KnownValues
function M.report(turn, known)
  local values = known.unreported
  if not (values and values[1]) then return end
  known.unreported = {}
  upward.ask(turn, "masked_values", { values = values })
end

return M

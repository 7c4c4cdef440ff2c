local hippo = require("hippodb_agent")

local function rows()
  local list = {}
  for i = 1, tonumber(os.getenv("BENCH_ROWS") or 0) do
    list[i] = { id = i, status = i % 3 == 0 and "late" or "sent", total = i * 7919 % 1000, note = "Row " .. i }
  end
  return list
end

local ROWS = rows() -- made while the agent opens, so that no step is the author's own work
local tools = {
  hippo.tool({ name = "tool_00", parameters = { query = "string" }, run = function() return ROWS end }),
}
for i = 1, tonumber(os.getenv("BENCH_TOOLS") or 0) do
  local description = ("Looks up record %d of the ledger by its number, and gives its owner and state"):format(i)
  tools[#tools + 1] =
    hippo.tool({ name = "ledger_" .. i, description = description, parameters = { id = "string" }, run = print })
end

return hippo.agent({ name = "clerk", tools = tools })

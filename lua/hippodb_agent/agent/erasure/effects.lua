---What stays of a turn that was taken back: its calls that had an effect, so that the model does not repeat them.
local json = require("hippodb_agent.core.json")
local tables = require("hippodb_agent.lib.tables")

local M = {}

local OPENING = "[A message was taken back here, but the calls that follow had already run.]"
local CLOSING = "[Those calls are not undone. Do not repeat one that took effect.]"
local UNKNOWN = json.encode({ error = "Outcome unknown: this call began, and it may have taken effect." })

---The entries that record a rewound turn's effects. Writes to memory and reminders are left out, since rewinding undoes
---those.
---@param runtime hippo.Runtime
---@param id integer
---@param entries table[]
---@return table[] entries empty if no call had an effect
function M.record(runtime, id, entries)
  local kept, calls, results = { { role = "user", text = OPENING, turn = id, origin = "rewound" } }, {}, {}
  for _, entry in ipairs(entries) do
    local call = entry.started and calls[entry.started]
    local tool = call and runtime.tools[call.name]
    if entry.role == "assistant" then
      calls, results = tables.by_key(entry.calls or {}, function(each) return each.id end), {}
    elseif call and not (tool and (tool.traits.memory or tool.traits.goes_with_turn)) and not results[call.id] then
      results[call.id] = { role = "tool", id = call.id, name = call.name, text = UNKNOWN, is_error = true }
      table.insert(kept, { role = "assistant", text = "", calls = { call } })
      table.insert(kept, results[call.id])
    elseif entry.role == "tool" and results[entry.id] then
      results[entry.id].text, results[entry.id].is_error = entry.text, entry.is_error
    end
  end
  if not kept[2] then return {} end
  table.insert(kept, { role = "assistant", text = CLOSING, cut_short = "rewound" })
  table.insert(kept, { ended = "rewound", unlogged = true })
  return kept
end

return M

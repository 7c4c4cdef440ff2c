---How erasing reaches the values behind placeholders. It is on with the gateway off too, whose slots may remain.
local M = { name = "vault_slots" }

---Visits the stored entries in order. An entry is a label and a value, and 0.1.0 named it by counting its label.
---@param store hippo.SlotStore
---@param visit fun(name: string, value: string): boolean? true to erase the value; the entry stays, to keep the count
local function each_value(store, visit)
  local counts = {}
  for page = 0, math.maxinteger do
    local slot = page == 0 and "placeholders" or "placeholders." .. page
    local entries, is_changed = store:get(slot), false
    if not entries then return end
    for _, entry in ipairs(entries) do
      local label, value = entry[1], entry[2]
      counts[label] = (counts[label] or 0) + 1
      local more = entry[5] or {}
      if (value or more.held) and visit(more.name or ("<%s_%d>"):format(label, counts[label]), value or "") then
        entry[2], more.held, more.homes, is_changed = false, nil, nil, true
      end
    end
    if is_changed then store:set(slot, entries) end
  end
end

---@param runtime hippo.Runtime
function M.setup(runtime)
  runtime:slot("placeholders", {
    holds = "content",
    stand_ins = function(store)
      local values = {}
      each_value(store, function(name, value) values[name] = value end)
      return values
    end,
    erase = function(store, cut)
      each_value(store, function(name, value)
        local is_note = name:find("^<WORD_") or name:find("^<MASK_") -- the model read its value, not its name
        return cut.holds(value) or not is_note and not cut.remains(name)
      end)
    end,
  })
  runtime:slot("own", { holds = "nothing" }) -- the fingerprints of known.lua
  runtime:slot("seen", { holds = "nothing" })
  runtime:slot("outlines", { holds = "nothing" })
end

return M

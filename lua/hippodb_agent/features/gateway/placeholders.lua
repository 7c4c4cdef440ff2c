---A conversation's placeholders: keeps its vault in slots, and turns them back in a call's arguments.
local core = require("hippodb_agent.core.gateway")
local json = require("hippodb_agent.core.json")

local M = {}

---Entries to a slot, so that one more value does not rewrite thousands.
local PAGE = 256

---By the value of the first slot, which is a new table whenever the conversation is read afresh.
---@type table<table, hippo.Vault>
local vaults = setmetatable({}, { __mode = "k" })

---@param page integer from 0
---@return string
local function slot_of(page) return page == 0 and "placeholders" or "placeholders." .. page end

---@param conversation hippo.Conversation
---@return hippo.Vault vault, boolean has_entries
function M.load(conversation)
  local first = conversation:get("placeholders")
  if not first then return core.vault(), false end
  if not vaults[first] then
    local vault, page, entries = core.vault(), 0, first
    while entries do
      for _, entry in ipairs(entries) do
        vault:add(table.unpack(entry))
      end
      page = page + 1
      entries = conversation:get(slot_of(page))
    end
    vault:changes()
    vaults[first] = vault
  end
  return vaults[first], true
end

---@param conversation hippo.Conversation
---@param vault hippo.Vault
---@return boolean changed
function M.save(conversation, vault)
  local first, last = vault:changes()
  if not first then return false end
  for page = (first - 1) // PAGE, (last - 1) // PAGE do
    local entries = {}
    for i = page * PAGE + 1, math.min(last, (page + 1) * PAGE) do
      entries[#entries + 1] = { vault:entry(i) }
    end
    conversation:set(slot_of(page), entries)
    if page == 0 then vaults[entries] = vault end
  end
  return true
end

---The values in a text that are known only by where they first stood, so that another gateway would miss them.
---@param conversation hippo.Conversation
---@param text string
---@return [string, string][] labels_and_values
function M.literals_in(conversation, text)
  local found = json.array()
  for _, slot in ipairs(conversation:slots("placeholders")) do
    for _, entry in ipairs(conversation:get(slot)) do
      local label, value, _, is_literal = table.unpack(entry)
      if is_literal and text:find(value, 1, true) then found[#found + 1] = { label, value } end
    end
  end
  return found
end

local GONE =
  { ["[CARD]"] = true, ["[SSN]"] = true, ["[SECRET]"] = true, ["[NATIONAL_ID]"] = true, ["[DRIVER_LICENSE]"] = true }

---@param reveal string[]?
---@param path string
---@return boolean
local function permits(reveal, path)
  for _, name in ipairs(reveal or {}) do
    name = name:gsub("%[%]", "")
    if name == "*" or name == path or path:sub(1, #name + 1) == name .. "." then return true end
  end
  return false
end

---@param schema any
---@return boolean
local function wants_number(schema)
  local kind = type(schema) == "table" and schema.type
  if type(kind) == "table" then kind = #kind == 2 and kind[2] == "null" and kind[1] end
  return kind == "number" or kind == "integer"
end

---Turns back the placeholders in a call's arguments, or fails the call.
---@param call hippo.Call
---@param vault hippo.Vault
function M.reveal(call, vault)
  local function refuse(path, format, ...)
    if not call.settled then
      call:fail("masked_value", ("Nothing was run. The parameter %q " .. format):format(path, ...))
    end
  end

  local function restore(text, path)
    if GONE[text] then refuse(path, "is %s, which stands for a value that was removed and cannot be used.", text) end
    if #text <= 40 and vault:has("<" .. text .. ">") then text = "<" .. text .. ">" end -- small models drop brackets
    local restored, unknown, withheld = vault:restore(text, permits(call.tool.reveal, path) and "all" or "partial")
    if unknown then refuse(path, "holds %s, which stands for nothing in this conversation.", unknown) end
    if withheld then refuse(path, "holds %s, which came from a tool and may not be passed there.", withheld) end
    return restored
  end

  local function walk(value, path, schema)
    local kind = json.kind(value)
    schema = type(schema) == "table" and schema or {}
    if kind == "string" then
      local restored = restore(value, path)
      return restored ~= value and wants_number(schema) and tonumber(restored) or restored
    elseif kind == "array" then
      for i, item in ipairs(value) do
        value[i] = walk(item, path, schema.items)
      end
    elseif kind == "object" then
      for _, key in ipairs(json.keys(value)) do
        local inner, member = path == "" and key or path .. "." .. key, value[key]
        value[key] = nil
        value[restore(key, inner)] = walk(member, inner, schema.properties and schema.properties[key])
      end
    end
    return value
  end

  walk(call.args, "", call.tool.parameters)
end

return M

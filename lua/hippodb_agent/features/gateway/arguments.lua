---Turns back the placeholders in a call's arguments. A mask that cannot be turned back fails the call, so that none
---reaches a tool.
local homes = require("hippodb_agent.features.gateway.homes")
local json = require("hippodb_agent.core.json")
local json_strings = require("hippodb_agent.lib.json_strings")
local lookalikes = require("hippodb_agent.features.gateway.lookalikes")
local tables = require("hippodb_agent.lib.tables")
local vaults = require("hippodb_agent.core.vault")

local M = {}

local NONE = {}
local MIN_ECHO_BYTES = 4

---In `{ path = "/street", value = ... }`, as JSON Patch and many APIs write it, these name the value's field.
local NAMING_KEYS = { "path", "field", "name", "key", "attribute", "column", "property" }

local LEAVE_OUT = "Leave that field out, or change only the other parts (in a file, with os_file_edit)."

---@class hippo.Revealing
---@field call hippo.Call
---@field vault hippo.Vault
---@field target? hippo.Home
---@field secrets table<string, string> the cards and secrets that it was given, by placeholder
---@field spellings table<string, string> the placeholders of those, by how they were escaped in `rewritten`
---@field rewritten table<string, string> texts of SQL, GraphQL or XML, with their values put back
---@field allowed table<string, true> for a sub-agent: the placeholders that the tool's `reveal` covers
local Revealing = {}
Revealing.__index = Revealing

---A place in the arguments.
---@class hippo.ArgumentPlace
---@field path string
---@field fields table<string, true> the names that it goes by
---@field columns? table<integer, string> for the parameters of an SQL statement

---@param reveal string[]?
---@param path string
---@return boolean
local function permits(reveal, path)
  for _, name in ipairs(reveal or NONE) do
    name = name:gsub("%[%]", "")
    if name == "*" or name == path or path:sub(1, #name + 1) == name .. "." then return true end
  end
  return false
end

---@param outer hippo.ArgumentPlace
---@param key string
---@param object? table that has the key
---@return hippo.ArgumentPlace
local function place_of(outer, key, object)
  local fields = {}
  local function add(name)
    local last = name:sub(-100):match("([^./]*%a[^./]*)[%d./-]*$") or name -- of a path, such as /phones/0
    fields[homes.field(last):gsub("^new", "")] = true
  end
  add(key)
  fields[homes.field(key)] = true
  for _, naming in ipairs(object and key:lower():find("value") and NAMING_KEYS or NONE) do
    local name = object[naming] or object[naming:gsub("^%l", string.upper)] ---@diagnostic disable-line: need-check-nil
    if type(name) == "string" then add(name) end
  end
  for name in pairs((key:find("%d%d%d") or key:find("<", 1, true) or not key:find("%a")) and outer.fields or NONE) do
    fields[name] = true -- the key is an id or a value, not a name
  end
  return { path = outer.path == "" and key or outer.path .. "." .. key, fields = fields }
end

---@param place hippo.ArgumentPlace
---@param format string
function Revealing:refuse(place, format, ...)
  if self.call.settled then return end
  self.call:fail("masked_value", ("Nothing was run. The parameter %q " .. format):format(place.path, ...))
end

---Fails the call unless the placeholder may turn back at this place.
---@param mention hippo.Mention
---@param place hippo.ArgumentPlace
---@param is_part boolean
---@return "file"|"part"|"whole"|nil how it stood at its home, if this is that
function Revealing:check(mention, place, is_part)
  local name, tool = mention.name, self.call.tool
  if not mention.index then
    return self:refuse(place, "holds %s, which stands for nothing in this conversation. Read the value again.", name)
  end
  local label, value, flags, where = self.vault:entry(mention.index)
  local is_secret, home = flags & vaults.SECRET ~= 0, homes.describe(where)
  if flags & vaults.GONE ~= 0 then
    local advice = is_secret and home and "Read it again from its source, and use the new placeholder." or LEAVE_OUT
    return self:refuse(place, "holds %s, whose value is no longer held. %s", name, advice)
  end
  local is_own, is_revealed = flags & vaults.OWN ~= 0, permits(tool.reveal, place.path)
  if tool.traits.relays then
    self.allowed[name] = is_revealed or nil
    return
  end
  local extent = self.target and homes.takes_back(label, where, self.target, place.fields, is_part)
  ---@type any
  local is_allowed = extent or flags & vaults.SUSPECT == vaults.SUSPECT
  if is_secret then
    -- With no word to call it a card, the number that a user typed may be a parcel's.
    is_allowed = is_allowed or self.target and is_own and flags & vaults.DOUBTFUL ~= 0
    self.secrets[name] = value
  else
    is_allowed = is_allowed or is_own or is_revealed or flags & vaults.PUBLISHED ~= 0
  end
  if is_allowed then
    -- The tool may echo it without its field.
    local may_echo = #value >= MIN_ECHO_BYTES and not is_own and flags & (vaults.SECRET | vaults.SENSITIVE) ~= 0
    if may_echo and value:find("%d") then self.vault:add(label, value, flags | vaults.LITERAL) end
    return extent
  elseif home then
    local format = "holds %s, which came from a tool and may not be passed there. It can only go back to %s. %s"
    self:refuse(place, format, name, home, "Do without it, or tell the user that you cannot pass it on.")
  elseif is_secret then
    local format = "holds %s, a card or a secret that the user typed, which no tool is given. %s"
    self:refuse(place, format, name, "Do without it, or ask the user to enter it there themselves.")
  else
    self:refuse(place, "holds %s, which came from a tool and may not be passed there. Do without it.", name)
  end
end

---Checks the placeholders in SQL, GraphQL or XML, each by its own field, and puts their values back as text.
---@param text string
---@param syntax hippo.Syntax
---@param mentions hippo.Mention[]
---@param place hippo.ArgumentPlace
function Revealing:check_embedded(text, syntax, mentions, place)
  local slot_of, pieces, copied = syntax.slots(text), {}, 0
  for _, mention in ipairs(mentions) do
    local slot = slot_of(mention)
    local fields = tables.with(place.fields, slot.field and place_of(place, slot.field).fields)
    local extent = self:check(mention, { path = place.path, fields = fields }, true)
    if self.call.settled then return end
    local _, value, flags = self.vault:entry(mention.index)
    local written = text:sub(mention.first, mention.last)
    if written:find("^%%") then value = self.vault:restore(written, "exact") end
    -- What was read from within a text is spelt as that text had it.
    local is_spelt = extent == "file" or extent == "part" and slot.is_spelt and slot.is_spelt(value)
    local spelt = is_spelt and value or slot.spell(value, flags & vaults.NUMBER ~= 0)
    if not spelt then
      local format = "holds %s, whose value cannot be written safely at that place in %s. %s"
      return self:refuse(place, format, mention.name, syntax.name, syntax.advice)
    end
    if self.secrets[mention.name] then self.spellings[spelt] = mention.name end
    pieces[#pieces + 1], copied = text:sub(copied + 1, mention.first - 1) .. spelt, mention.last
  end
  self.rewritten[text] = table.concat(pieces) .. text:sub(copied + 1)
end

---Checks a text that is no JSON.
---@param text string
---@param place hippo.ArgumentPlace
function Revealing:check_text(text, place)
  local mask = lookalikes.dead_mask(self, text)
  if mask then
    self:refuse(place, "holds %s, which stands for a value that was removed and cannot be used. %s", mask, LEAVE_OUT)
  end
  local mentions = self.vault:mentions(text)
  local is_within = mentions[1] and mentions[1].name ~= text and self.target and not self.call.tool.traits.relays
  local syntax = is_within and require("hippodb_agent.features.gateway.embedded").syntax_of(text)
  if syntax then return self:check_embedded(text, syntax, mentions, place) end
  for _, mention in ipairs(mentions) do
    self:check(mention, place, mention.last - mention.first + 1 < #text)
  end
end

---Checks the JSON that a string holds. `reveal` still goes by the string's own path.
---@param value any
---@param place hippo.ArgumentPlace
function Revealing:check_json(value, place)
  if type(value) == "string" then return self:check_string(value, place) end
  for key, member in pairs(type(value) == "table" and value or NONE) do
    local inner = place
    if type(key) == "string" then
      if key:find("<", 1, true) then self:check_text(key, place) end
      inner = { path = place.path, fields = place_of(place, key, value).fields }
    end
    self:check_json(member, inner)
  end
end

---@param text string
---@param place hippo.ArgumentPlace
function Revealing:check_string(text, place)
  local decoded = text:find("^%s*[%[{]") and json.decode(text)
  if decoded then return self:check_json(decoded, place) end
  self:check_text(text, place)
end

---@param text string
---@param place hippo.ArgumentPlace
---@return string? restored nil if it is not a form's fields, as in `tier=gold&street=<ADDRESS_1>`
function Revealing:restore_form(text, place)
  if not text:find("&", 1, true) or (text .. "&"):gsub("[%w_.]+=[^&%s]*&", "") ~= "" then return nil end
  return (
    text:gsub("([%w_.]+)=([^&]*)", function(key, value)
      local fields = setmetatable(place_of(place, key).fields, { __index = place.fields })
      self:check_text(value, { path = place.path, fields = fields })
      return key .. "=" .. self.vault:restore(value:gsub("<([%u%d_]+)>", "%%3C%1%%3E"), "exact")
    end)
  )
end

---Hooks and approvers read the user's own values in a message to a sub-agent. All else stays masked on the way.
---@param text string
---@return string
function Revealing:restore_own(text)
  return (
    text:gsub("<[%u%d_]+>", function(name)
      local mention = self.vault:mentions(name)[1]
      if not mention then return nil end
      local _, value, flags = self.vault:entry(mention.index)
      return flags & (vaults.OWN | vaults.SECRET) == vaults.OWN and value or nil
    end)
  )
end

---@param text string
---@param place hippo.ArgumentPlace
---@return any value a number, if that is what the placeholder stands for
function Revealing:restore(text, place)
  local vault, tool = self.vault, self.call.tool
  if lookalikes.is_plain_word(self, text) then return text end
  text = lookalikes.mend(self, text)
  local is_file = self.target and self.target.file ~= ""
  local form = not is_file and not tool.traits.relays and self:restore_form(text, place)
  if form then return form end
  self:check_string(text, place)
  if self.call.settled or not text:find("_%d") then return text end
  if tool.traits.relays then return self:restore_own(text) end
  if self.rewritten[text] then return self.rewritten[text] end
  if next(self.rewritten) and text:find("^%s*[%[{]") then
    text = json_strings.each(text, function(token)
      local inner = self.rewritten[json.decode(token) or ""]
      return inner and json.encode(inner)
    end)
  end
  local whole = vault:mentions(text)[1]
  if whole and whole.name == text then
    local _, value, flags = vault:entry(whole.index)
    return flags & vaults.NUMBER ~= 0 and json.decode(value) or value
  end
  -- An edit quotes a few members of a JSON file, whose values must be escaped as they were there.
  local members, rest = text:match('^(%s*".*[^,%s])([,%s]*)$')
  if is_file and members and json.valid("{" .. members .. "}") then
    return vault:unmask("{" .. members .. "}", "exact"):sub(2, -2) .. rest
  end
  return vault:unmask(text, "exact")
end

---In `{ sql = "UPDATE people SET street = ?", params = [...] }`, the statement names the fields of the list's items.
---@param object table
---@return table<integer, string>?
local function parameter_columns(object)
  local sql = require("hippodb_agent.features.gateway.sql")
  for _, member in pairs(object) do
    if type(member) == "string" and member:find("[?$%%]") and sql.is_statement(member) then
      return sql.parameter_columns(member)
    end
  end
end

---@param schema table
---@param kind string
---@return boolean
local function allows(schema, kind)
  local kinds = type(schema.type) == "table" and table.concat(schema.type, " ") or tostring(schema.type)
  return kinds:find(kind, 1, true) ~= nil
end

---@param value any
---@param place hippo.ArgumentPlace
---@param schema any
---@return any
function Revealing:walk(value, place, schema)
  local kind = json.kind(value)
  schema = type(schema) == "table" and schema or NONE
  if kind == "string" then
    if not M.may_hold_mask(value, self.vault) then return value end
    local restored = self:restore(value, place)
    local takes_number, takes_text = allows(schema, "number") or allows(schema, "integer"), allows(schema, "string")
    if type(restored) ~= "string" then return takes_text and not takes_number and json.encode(restored) or restored end
    return restored ~= value and takes_number and not takes_text and tonumber(restored) or restored
  elseif kind == "array" then
    for i, item in ipairs(value) do
      local column = place.columns and place.columns[i]
      local inner = column and { path = place.path, fields = place_of(place, column).fields } or place
      value[i] = self:walk(item, inner, schema.items)
    end
  elseif kind == "object" then
    local keys, restored = json.keys(value), {}
    for i, key in ipairs(keys) do
      local inner = place_of(place, key, value)
      inner.columns = json.kind(value[key]) == "array" and parameter_columns(value) or nil
      local member = self:walk(value[key], inner, schema.properties and schema.properties[key])
      if key:find("[<*%[]") then keys[i] = tostring(self:restore(key, { path = inner.path, fields = place.fields })) end
      restored[keys[i]] = member
    end
    return json.order(restored, keys)
  end
  return value
end

---A quick look that lets most text pass.
---@param text string
---@param vault hippo.Vault
---@return boolean
function M.may_hold_mask(text, vault)
  return text:find("_%d") ~= nil or text:find("[<*%[]") ~= nil or select(2, vault:count()) > 0
end

---Replaces `call.args`, or fails the call.
---@param call hippo.Call
---@param vault hippo.Vault
function M.reveal(call, vault)
  local self = call:state(M)
  self.call, self.vault, self.target, self.secrets, self.allowed = call, vault, homes.of(call), {}, {}
  self.rewritten, self.spellings = {}, {}
  setmetatable(self, Revealing)
  local args = self:walk(call.args, { path = "", fields = NONE }, call.tool.parameters)
  if not call.settled then call.args = args end
end

---@param call hippo.Call
---@return table<string, true> placeholders that a sub-agent's `reveal` covers
function M.revealed_to_subagent(call) return call:state(M).allowed or NONE end

---A copy of `value` with placeholders for the cards and secrets that the call was given, fit to be stored.
---@param call hippo.Call
---@param value any
---@return any
function M.conceal(call, value)
  local secrets = call:state(M).secrets or NONE
  local kind, names = json.kind(value), json.keys(secrets)
  if kind == "object" or kind == "array" then
    local copy, keys = kind == "array" and json.array() or {}, {}
    for key, member in pairs(value) do
      copy[kind == "array" and key or M.conceal(call, key)] = M.conceal(call, member)
    end
    for i, key in ipairs(kind == "object" and json.keys(value) or NONE) do
      keys[i] = M.conceal(call, key)
    end
    return kind == "object" and json.order(copy, keys) or copy
  end
  table.sort(names, function(a, b) return #secrets[a] > #secrets[b] or #secrets[a] == #secrets[b] and a < b end)
  local written = type(value) == "string" and value or json.encode(value)
  local concealed = written
  for spelt, name in pairs(call:state(M).spellings or NONE) do
    if spelt ~= secrets[name] then concealed = concealed:gsub(spelt:gsub("%W", "%%%0"), name) end
  end
  for _, name in ipairs(names) do
    local secret, vault = secrets[name], call:state(M).vault
    local escaped, word = json.encode(secret):sub(2, -2), name:sub(2, -2)
    local in_url, in_page =
      vault:restore("%3C" .. word .. "%3E", "exact"), vault:restore("&lt;" .. word .. "&gt;", "exact")
    for _, form in ipairs({ json.encode(escaped):sub(2, -2), escaped, in_url, in_page, secret }) do
      concealed = concealed:gsub(form:gsub("%W", "%%%0"), name)
    end
  end
  return concealed == written and value or concealed
end

return M

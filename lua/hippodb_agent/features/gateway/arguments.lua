---Turns back the placeholders in a call's arguments. A mask that cannot be turned back fails the call, so that none
---reaches a tool.
local homes = require("hippodb_agent.features.gateway.homes")
local json = require("hippodb_agent.core.json")
local vaults = require("hippodb_agent.core.vault")

local M = {}

local NONE = {}
local MIN_ECHO_BYTES = 4

---In `{ path = "/street", value = ... }`, as JSON Patch and many APIs write it, these name the value's field.
local NAMING_KEYS = { "path", "field", "name", "key", "attribute", "column", "property" }

---Labels that are masks wherever they stand. Others, such as [EMAIL], may be blanks in a letter that the model drafts.
local ALWAYS_MASKS = { CARD = true, SSN = true, SECRET = true, NATIONAL_ID = true, DRIVER_LICENSE = true }

local LEAVE_OUT = "Leave that field out, or change only the other parts (in a file, with os_file_edit)."

---@class hippo.Revealing
---@field call hippo.Call
---@field vault hippo.Vault
---@field target? hippo.Home
---@field secrets table<string, string> the cards and secrets that it was given, by placeholder
---@field allowed table<string, true> for a sub-agent: the placeholders that the tool's `reveal` covers
local Revealing = {}
Revealing.__index = Revealing

---A place in the arguments.
---@class hippo.ArgumentPlace
---@field path string
---@field fields table<string, true> the names that it goes by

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

---Whether the conversation holds a text, in a message or in what came with it.
---@param pattern string
---@param role? string of the messages that count; by default all
---@return boolean
function Revealing:was_read(pattern, role)
  for _, stored in ipairs(self.call.turn.conversation.turns) do
    for _, message in ipairs(stored.messages) do
      local counts = not role or message.role == role
      if counts and (message.text:find(pattern) or (message.context or ""):find(pattern)) then return true end
    end
  end
  return false
end

---Whether a word such as CARD_1 is the user's or the tool's own, and no placeholder that lost its brackets.
---@param text string
---@return boolean
function Revealing:is_plain_word(text)
  if not text:find("^%u[%u%d_]*_%d+$") then return false end
  return self:was_read("%f[%w_<]" .. text .. "%f[^%w_>]", "user")
    or json.encode(self.call.tool.parameters):find('"' .. text .. '"', 1, true) ~= nil
end

---The first mask in a text that stands for no value that we hold: an explicit policy's, or one from an older reply.
---@param text string
---@return string?
function Revealing:dead_mask(text)
  local vault = self.vault
  for mask, label in text:gmatch("(%[(%u[%u_]+)%])") do
    local is_mask = vault:has_label(label) and not vault:noted(mask)
    if is_mask and (ALWAYS_MASKS[label] or mask == text or self:was_read("%[" .. label .. "%]")) then return mask end
  end
  if text == "<redacted>" or text == "<email>" or text == "<phone>" then return text end
  -- A built-in that keeps nothing may be given "***" by its own feature, as `safety_unlock` is.
  if text:find("***", 1, true) and (self.target or self.call.tool.traits.memory) then
    local padded = text .. "\n"
    local mask = text:match("^%*%*%*[^%s*]?[^%s*]?[^%s*]?[^%s*]?$")
      or text:match("^%w%*%*%*$")
      or text:match("[^%s*]?%*%*%*@[%w.-]+")
      or padded:match("%f[*](%*%*%*%d%d%d%d)[^%w%s*]")
      or padded:match("%f[*](%*%*%*%d%d%d%d)%s[^*]*$")
      or vault:noted("***") and padded:match("[ =:,;\t\"']%f[*](%*%*%*)[%s\"',.;)]")
    if mask then return mask end
  end
  if select(2, vault:count()) == 0 then return nil end
  if vault:noted(text) == "MASK" then return text end
  for _, pattern in ipairs({ "%f[%w]%x+%f[%W]", "<[%l_]+>" }) do
    for mask in text:gmatch(pattern) do
      if vault:noted(mask) == "MASK" then return mask end
    end
  end
end

---Fails the call unless the placeholder may turn back at this place.
---@param mention hippo.Mention
---@param place hippo.ArgumentPlace
---@param is_part boolean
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
  local is_allowed = self.target and homes.takes_back(where, self.target, place.fields, is_part)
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

---Checks a text that has no structure of its own.
---@param text string
---@param place hippo.ArgumentPlace
function Revealing:check_text(text, place)
  local mask = self:dead_mask(text)
  if mask then
    self:refuse(place, "holds %s, which stands for a value that was removed and cannot be used. %s", mask, LEAVE_OUT)
  end
  for _, mention in ipairs(self.vault:mentions(text)) do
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

---Small models drop or change the brackets, and the case.
---@param text string
---@return string
function Revealing:mend(text)
  text = text:gsub("<%a[%a_ -]*[_ -]%d+>", function(written)
    local name = written:upper():gsub("[ -]", "_")
    local mention = name ~= written and self.vault:mentions(name)[1]
    return mention and mention.index and not self:was_read((written:gsub("%-", "%%-")), "tool") and name or nil
  end)
  local word = #text <= 48 and text:match("^%s*[<%[{(]*(%a[%w_]*_%d+)[>%]})]*%s*$")
  if not word or self.vault:noted(word) or word == text and word:upper() ~= word then return text end
  local mention = self.vault:mentions("<" .. word:upper() .. ">")[1]
  return mention and (mention.index or word:upper() == word) and mention.name or text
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
  if self:is_plain_word(text) then return text end
  text = self:mend(text)
  local is_file = self.target and self.target.file ~= ""
  local form = not is_file and not tool.traits.relays and self:restore_form(text, place)
  if form then return form end
  self:check_string(text, place)
  if self.call.settled or not text:find("_%d") then return text end
  if tool.traits.relays then return self:restore_own(text) end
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
      value[i] = self:walk(item, place, schema.items)
    end
  elseif kind == "object" then
    local keys, restored = json.keys(value), {}
    for i, key in ipairs(keys) do
      local inner = place_of(place, key, value)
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

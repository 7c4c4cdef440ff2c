-- Makes a neutral history acceptable to any provider. Sound messages pass through as they are, so that their encoded
-- bytes are reused; the others are replaced by copies.
local M = {}

local function digest(value)
  local crypto = require("hippodb_agent.core.crypto")
  return crypto.hex(crypto.sha256(value))
end

---@param value? string
---@return boolean
function M.blank(value) return not (value and value:find("%S")) end
local blank = M.blank

---A shallow copy of a message with some fields replaced.
---@param message hippo.Message
---@param changes table
---@return hippo.Message
function M.with(message, changes)
  for field, value in pairs(message) do
    if changes[field] == nil then changes[field] = value end
  end
  return changes
end
local with = M.with

---What a user message says: its context, its text, and any notes that follow. Never blank.
---@param message hippo.Message
---@return string
function M.user_text(message)
  local said = blank(message.text) and (message.images and "(see the image)" or "(empty message)") or message.text
  if message.notes then said = said .. "\n\n" .. message.notes end
  return blank(message.context) and said or message.context .. "\n\n" .. said
end

---@param message hippo.Message
---@return string
function M.result_text(message)
  local said = blank(message.text) and "(no output)" or message.text
  return message.notes and said .. "\n\n" .. message.notes or said
end

---The name under which a tool is offered: its own if every provider takes it, else one derived from it alone.
---@param name string
---@param model hippo.ModelInfo
---@return string
function M.tool_name(name, model)
  if #name <= 64 and name:find(model.plain_names and "^[%a_][%w_]*$" or "^[%a_][%w_-]*$") then return name end
  return name:gsub("[^%w_]", "_"):gsub("^%d", "_%0"):sub(1, 55) .. "_" .. digest(name):sub(1, 8)
end

local function wire_id(id, model, taken)
  local legal
  if model.short_ids then
    legal = #id == 9 and id:find("^%w+$")
  else
    legal = #id <= (model.max_id or 64) and id:find("^[%w_-]+$")
  end
  if not legal then id = digest(id):sub(1, 9) end
  while taken[id] do
    id = digest(id):sub(1, 9)
  end
  taken[id] = true
  return id
end

---Gives the calls of messages[at] legal, distinct ids, and their results the same ones.
local function rename_calls(messages, at, model, taken)
  local original, calls = messages[at].calls, nil
  for i = 1, #original do
    local id = wire_id(original[i].id, model, taken)
    if id ~= original[i].id then
      calls = calls or table.move(original, 1, #original, 1, {})
      calls[i] = with(original[i], { id = id })
    end
  end
  if not calls then return end
  messages[at] = with(messages[at], { calls = calls })
  local answered = {}
  for j = at + 1, math.min(at + #calls, #messages) do
    for i, call in ipairs(original) do
      if not answered[i] and call.id == messages[j].id then
        answered[i], messages[j] = true, with(messages[j], { id = calls[i].id })
        break
      end
    end
  end
end

local function join_users(first, second)
  local images = table.move(first.images or {}, 1, #(first.images or {}), 1, {})
  table.move(second.images or {}, 1, #(second.images or {}), #images + 1, images)
  return { role = "user", text = M.user_text(first) .. "\n\n" .. M.user_text(second), images = images[1] and images }
end

local function join_assistants(first, second)
  local said = blank(second.text) and first.text or first.text .. "\n\n" .. second.text
  return second.native and second or with(second, { text = said })
end

local OPENING = { role = "user", text = "(the conversation begins)" }

---The history with no empty message, alternating roles, and call ids that are distinct and legal for the model.
---@param messages hippo.Message[]
---@param model hippo.ModelInfo
---@return hippo.Message[]
function M.prepare(messages, model)
  local out, count, last_role = {}, 0, nil
  for i = 1, #messages do
    local message = messages[i]
    local role = message.role
    if role ~= "assistant" or message.calls and message.calls[1] or not blank(message.text) then
      if count == 0 and role ~= "user" then
        out[1], count = OPENING, 1
      end
      if role == last_role and role ~= "tool" then
        out[count] = (role == "user" and join_users or join_assistants)(out[count], message)
      else
        count = count + 1
        out[count], last_role = message, role
      end
    end
  end
  local taken
  for i = 1, count do
    if out[i].calls then
      taken = taken or {}
      rename_calls(out, i, model, taken)
    end
  end
  return out
end

---The position of the user message that the model is answering.
---@param messages hippo.Message[]
---@return integer
function M.last_user(messages)
  local at = #messages
  while at > 1 and messages[at].role ~= "user" do
    at = at - 1
  end
  return at
end

---One piece of a reply, in the order in which the provider sent it.
---@class hippo.ReplyPart
---@field kind "text"|"thinking"|"call"|"opaque"
---@field text? string For "opaque", the provider's JSON.
---@field tag? string A signature, or an item's id.
---@field phase? string
---@field call? hippo.ToolCall

---An assistant message as parts: those that this model sent if they were kept, else its text and its calls.
---@param message hippo.Message
---@param model hippo.ModelInfo
---@return hippo.ReplyPart[] parts, boolean native
function M.parts(message, model)
  local parts, calls, used = {}, message.calls or {}, 0
  local native = message.native ~= nil and message.native.model == model.id
  if native then
    for _, part in ipairs(message.native.parts) do
      if part.kind ~= "call" then
        parts[#parts + 1] = part
      elseif calls[used + 1] then
        used = used + 1
        parts[#parts + 1] = { kind = "call", tag = part.tag, call = calls[used] }
      end
    end
  elseif not blank(message.text) then
    parts[1] = { kind = "text", text = message.text }
  end
  for i = used + 1, #calls do
    parts[#parts + 1] = { kind = "call", call = calls[i] }
  end
  return parts, native
end

---The text of the parts of one kind, joined; nil if there is none.
---@param parts hippo.ReplyPart[]
---@param kind string
---@return string?
function M.joined(parts, kind)
  local joined
  for _, part in ipairs(parts) do
    if part.kind == kind then joined = (joined or "") .. part.text end
  end
  return joined
end

return M

---What a turn's request already holds, so that memory does not pay to say it again.
local json = require("hippodb_agent.core.json")
local text = require("hippodb_agent.core.text")

local M = {}

---@class hippo.InRequest
---@field private turn hippo.Turn
---@field private ids table<string, true> of all that memory has shown
---@field package said table<string, true> the texts of the messages, as the conversation log holds them
---@field private shown string[] the texts that memory added, and the arguments of the calls that wrote to it
---@field private written table<string, true> those arguments
local InRequest = {}
InRequest.__index = InRequest

---@package
---@param stored hippo.StoredTurn
function InRequest:add(stored)
  local turn, reply = self.turn, nil
  local origin = stored.messages[1] and stored.messages[1].origin
  if origin then
    self.ids[origin], self.ids[origin .. "/reply"] = true, true
  end
  for _, message in ipairs(stored.messages) do
    for _, span in ipairs(message.shown or {}) do
      for index = 3, #span do
        self.ids[span[index]] = true
      end
    end
    if message.shown then self.shown[#self.shown + 1] = message.context end
    for _, call in ipairs(message.calls or {}) do
      local tool = turn.runtime.tools[call.name]
      if tool and tool.traits.memory == "remember" then
        self.shown[#self.shown + 1], self.written[call.arguments] = call.arguments, true
      end
    end
    -- A turn that came from a client's own transcript, or from an older release, is known only by its text.
    if not origin and message.role == "user" then
      self.said[turn:reveal(message.text)], reply = true, nil
    elseif not origin and message.role == "assistant" and message.text ~= "" then
      reply = (reply and reply .. "\n\n" or "") .. text.trim(message.text)
      self.said[turn:show(reply)] = true
    end
  end
end

---@param turn hippo.Turn
---@return hippo.InRequest
function M.of(turn)
  local self = setmetatable({ turn = turn, ids = {}, said = {}, shown = {}, written = {} }, InRequest)
  self.said[turn:reveal(turn.text)] = true
  for _, stored in ipairs(turn.conversation.turns) do
    self:add(stored)
  end
  return self
end

---@param item table a message as memory gave it
---@return boolean
function InRequest:has_message(item) return self.ids[item.id] or self.said[item.text] or false end

---Whether one earlier text has all that the entry says, so that a concept comes again once it has changed.
---@param entry hippo.RecalledEntry
---@return boolean
function InRequest:has_concept(entry)
  local parts = { entry.label, entry.description }
  for _, event in ipairs(entry.timeline) do
    parts[#parts + 1] = event.event
  end
  for _, shown in ipairs(self.shown) do
    local is_call, has_all = self.written[shown], true
    local function has(part) return shown:find(is_call and json.encode(part) or part, 1, true) ~= nil end
    for _, part in ipairs(parts) do
      has_all = has_all and has(part)
    end
    for _, fact in ipairs(entry.facts) do
      has_all = has_all and has(fact.attribute) and has(fact.value) and (is_call or not fact.past or has(fact.past))
    end
    if has_all then return true end
  end
  return false
end

return M

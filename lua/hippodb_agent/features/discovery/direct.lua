---Tells the model when its tools have nothing to add to a message. Given only tools that search, a small model calls
---one for "hi" or "Who wrote Hamlet?", whatever the system prompt says. A note after the message stops that, but would
---also stop the model from saving a fact. So the note goes only with messages that plainly need no tool.
local View = require("hippodb_agent.features.discovery.view")

local M = {}

local NO_MATCH = "[No tool matches. Unless it is personal, reply in your own words.]"
local SEARCHED = "[The documents were searched. If these passages answer, reply in your own words.]"
local AFTER = { after = true }
---A longer message is likely to say more than one thing.
local MAX_BYTES = 200

---Each list has a space on both sides of every word.
local GREETINGS = " hi hello hey good morning afternoon evening there "
local OPENINGS = " who what when where which why how explain describe define write suggest translate "
local PERSONAL = " i me my mine we us our remember forget recall did said told earlier yesterday last ago "

---@param list string
---@param word string
---@return boolean
local function has(list, word) return list:find(" " .. word .. " ", 1, true) ~= nil end

---A message with a digit is not general, since it may need a calculator.
---@param text string
---@return "greeting"|"general"|nil
local function kind_of(text)
  local first, is_greeting = nil, true
  for word in text:lower():gmatch("[%w\128-\255]+") do
    if has(PERSONAL, word) or word:find("%d") then return nil end
    first, is_greeting = first or word, is_greeting and has(GREETINGS, word)
  end
  return first and (is_greeting and "greeting" or has(OPENINGS, first) and "general") or nil
end

---Call it once the tools that suit the message have been offered.
---@param turn hippo.Turn
---@param scope hippo.ToolScope
function M.advise(turn, scope)
  local has_documents = false
  if #turn.text > MAX_BYTES or not turn.tools[1] or turn.output then return end
  for name in pairs(turn:offered()) do
    local traits = (turn.runtime.tools[name] or {}).traits or {}
    if not (traits.memory or traits.gives_passages or name == View.SEARCH_TOOL) then return end
    has_documents = has_documents or traits.gives_passages == true
  end
  local kind = kind_of(turn.text)
  if kind == "greeting" then return turn:note(NO_MATCH, AFTER) end
  -- In a large catalogue, a tool may suit a message with which it shares no word.
  if not scope.own_fit then return end
  if turn.has_passages and turn.text:find("%?%s*$") then return turn:note(SEARCHED, AFTER) end
  if kind == "general" and not has_documents then turn:note(NO_MATCH, AFTER) end
end

return M

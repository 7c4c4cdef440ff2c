---The tool `read_earlier`: gives back, from the journal and so masked, what a compaction removed from the request.
local errors = require("hippodb_agent.lib.errors")
local text = require("hippodb_agent.core.text")
local tokens = require("hippodb_agent.agent.context.tokens")

local M = {}

local PAGE_BYTES = 24000

---@param stored hippo.StoredTurn
---@return string words, string[] results
local function contents(stored)
  local lines, results = {}, {}
  for _, message in ipairs(stored.messages) do
    if message.role == "tool" then
      results[#results + 1] = message.text
      lines[#lines + 1] = ("[result %d, of %s: %d bytes]"):format(#results, message.name, #message.text)
    elseif message.text ~= "" then
      lines[#lines + 1] = message.role .. ": " .. message.text
    end
    for _, call in ipairs(message.calls or {}) do
      lines[#lines + 1] = ("[calls %s %s]"):format(call.name, call.arguments)
    end
  end
  return table.concat(lines, "\n"), results
end

---@param turn hippo.Turn
---@param args { turn: number, result: number?, offset: number? }
---@return string?, hippo.Error?
function M.read(turn, args)
  local id = math.tointeger(args.turn) or -1
  local stored = turn.conversation:find(id)
  if not stored then return nil, errors.new("not_found", ("This conversation has no turn %d."):format(id)) end
  local words, results = contents(stored)
  local whole = not args.result and words or results[args.result]
  if not whole then return nil, errors.new("not_found", ("Turn %d has %d results."):format(id, #results)) end
  local rest = whole:sub(utf8.offset(whole, 0, math.floor(math.min(args.offset or 0, #whole)) + 1))
  local page = text.cut(rest, math.min(PAGE_BYTES, turn.settings.tool_result_max_tokens * tokens.BYTES - 64))
  if #page == #rest then return page end
  return ("%s\n[There is more, from offset %d.]"):format(page, #whole - #rest + #page)
end

return M

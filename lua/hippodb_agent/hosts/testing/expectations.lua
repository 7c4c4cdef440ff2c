-- Compares what happened in a turn with what a step of a scenario expects.
local json = require("hippodb_agent.core.json")
local reading = require("hippodb_agent.hosts.testing.reading")
local regex = require("hippodb_agent.core.regex")
local text = require("hippodb_agent.core.text")

local M = {}

---@class hippo.SeenCall
---@field name string
---@field args table as the model wrote them
---@field result any
---@field is_error boolean?
---@field waits boolean? for approval

local function says(reply, pattern) return assert(regex.compile(pattern, "iu")):test(reply) end

local function as_text(value) return type(value) == "string" and value or json.encode(value) end

---Whether `given` has all of `wanted`: an object's fields, and a list's items in any order.
local function has(given, wanted)
  local kind = json.kind(wanted)
  if kind == "null" then return given == nil or given == json.null end
  if given == nil then return false end
  if reading.pattern_in(wanted) then return says(as_text(given), reading.pattern_in(wanted)) end
  if kind ~= "object" and kind ~= "array" then
    return given == wanted or text.fold(as_text(given)) == text.fold(as_text(wanted))
  end
  if json.kind(given) ~= kind then return false end
  for key, value in pairs(wanted) do
    local found = kind == "object" and has(given[key], value)
    for _, item in ipairs(given) do
      found = found or has(item, value)
    end
    if not found then return false end
  end
  return true
end

---@param step hippo.ScenarioStep
---@param turn hippo.TurnResult
---@param calls hippo.SeenCall[] of the whole turn, through its approvals
---@param revealed { name: string, args: table }[] the same calls with their placeholders turned back, if known
---@return string[] failures
function M.failures(step, turn, calls, revealed)
  local failures, best, asked = json.array(), {}, {}
  local function expect(holds, format, ...)
    if not holds then failures[#failures + 1] = format:format(...) end
  end
  local cause = turn.error and ": " .. turn.error.message
    or turn.approvals and turn.approvals[1] and ": give `approve`, or `status: waiting`"
    or ""
  expect(turn.status == step.status, "the turn is %s, not %s%s", turn.status, step.status, cause)
  if failures[1] and turn.error then return failures end
  for _, call in ipairs(calls) do
    local other = best[call.name]
    if not other or other.is_error or other.waits then best[call.name] = call end
    asked[call.name] = asked[call.name] or call.waits
  end
  for _, name in ipairs(step.tools) do
    local call = best[name]
    expect(call, "%s was not called", name)
    if call and call.is_error then
      expect(step.approve == false, "%s failed: %s", name, json.encode(call.result or ""))
    end
  end
  for _, name in ipairs(step.no_tools and json.keys(best) or step.not_tools) do
    expect(not best[name], "%s was called", name)
  end
  for _, name in ipairs(step.approvals) do
    expect(asked[name], "%s did not ask for approval", name)
  end
  for name, wanted in pairs(step.args) do
    local found = false
    for _, list in ipairs({ calls, revealed }) do
      for _, call in ipairs(list) do
        found = found or call.name == name and has(call.args, wanted)
      end
    end
    local instead = best[name] and ", but with " .. json.encode(best[name].args) or ""
    expect(found, "%s was not called with %s%s", name, json.encode(wanted), instead)
  end
  if step.sources[1] then
    local tables = require("hippodb_agent.lib.tables")
    local cited, right =
      tables.map(turn.sources, function(each) return each.cited and each.source or nil end), tables.by_key(step.sources)
    local found = tables.only(cited, function(source) return right[source] ~= nil end)[1]
    expect(
      found,
      "the reply cites %s, not %s",
      cited[1] and table.concat(cited, ", ") or "nothing",
      table.concat(step.sources, " or ")
    )
  end
  for field, wanted in pairs({ contains = true, lacks = false }) do
    for _, words in ipairs(step.reply[field]) do
      local found = says(turn.text, (words:gsub("%p", "\\%0")))
      expect(found == wanted, "the reply %s %s", wanted and "lacks" or "contains", json.encode(words))
    end
  end
  for _, pattern in ipairs(step.reply.matches) do
    expect(says(turn.text, pattern), "the reply does not match %s", pattern)
  end
  table.sort(failures)
  return failures
end

return M

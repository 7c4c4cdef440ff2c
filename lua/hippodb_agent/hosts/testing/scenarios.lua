-- Scenarios: a message for the agent, and what must come of it. They are read from spec/scenarios.yaml.
local check = require("hippodb_agent.lib.check")
local json = require("hippodb_agent.core.json")
local regex = require("hippodb_agent.core.regex")
local yaml = require("hippodb_agent.lib.yaml")

local M = {}

---@class hippo.Scenario
---@field name string
---@field message string
---@field tools string[] each must be called, and succeed or wait for approval
---@field not_tools string[] none may be called
---@field reply { contains: string[], lacks: string[], matches: string[] } without regard to case
---@field status string
---@field approve boolean? the answer to each approval; without it the turn is left waiting
---@field conversation string? scenarios that share one continue it
---@field user string?

---@class hippo.Outcome
---@field name string
---@field failures string[] empty for a pass
---@field tools string[]
---@field reply string
---@field rounds integer
---@field input_tokens integer
---@field output_tokens integer
---@field cost number? in US dollars; nil when a price is unknown

local FIELDS = {
  name = "text",
  message = "text",
  tools = "texts",
  not_tools = "texts",
  reply = "reply",
  status = "text",
  approve = "boolean",
  conversation = "text",
  user = "text",
}
local REPLY_FIELDS = { contains = "texts", lacks = "texts", matches = "texts" }
local STATUSES = { completed = true, waiting = true, max_rounds = true, over_budget = true, failed = true }

local function fail(reader, container, key, format, ...)
  error(("%s:%d: %s"):format(reader.name, reader.line_of(container, key) or 1, format:format(...)), 0)
end

-- A number stays as it was written: `contains: 1.50` looks for "1.50".
local function read_text(reader, container, key, field)
  local _, written = reader.line_of(container, key)
  if not written or container[key] == json.null or written == "" then
    fail(reader, container, key, "%s: expected text", field)
  end
  return written
end

local function read_fields(reader, entry, fields)
  local result = {}
  for _, key in ipairs(json.keys(entry)) do
    local kind, value = fields[key], entry[key]
    if not kind then fail(reader, entry, key, "unknown field %q%s", key, check.suggest(key, fields)) end
    if kind == "texts" and json.kind(value) == "array" then
      result[key] = {}
      for i = 1, #value do
        result[key][i] = read_text(reader, value, i, key)
      end
    elseif kind == "text" or kind == "texts" then
      result[key] = kind == "text" and read_text(reader, entry, key, key) or { read_text(reader, entry, key, key) }
    elseif kind == "reply" and json.kind(value) == "object" then
      result[key] = read_fields(reader, value, REPLY_FIELDS)
    elseif kind == "boolean" and type(value) == "boolean" then
      result[key] = value
    else
      local expected = kind == "reply" and "a mapping with contains, lacks or matches" or "true or false"
      fail(reader, entry, key, "%s: expected %s", key, expected)
    end
  end
  for key, kind in pairs(fields) do
    if kind == "texts" then result[key] = result[key] or {} end
  end
  return result
end

local function read_scenario(reader, list, index)
  local entry = list[index]
  if json.kind(entry) ~= "object" or entry.message == nil then
    fail(reader, list, index, "a scenario needs a message")
  end
  local scenario = read_fields(reader, entry, FIELDS)
  scenario.name, scenario.status = scenario.name or scenario.message, scenario.status or "completed"
  scenario.reply = scenario.reply or read_fields(reader, {}, REPLY_FIELDS)
  if not STATUSES[scenario.status] then
    fail(reader, entry, "status", "status: expected one of %s", table.concat(json.keys(STATUSES), ", "))
  end
  for _, pattern in ipairs(scenario.reply.matches) do
    local compiled, problem = regex.compile(pattern)
    if not compiled then fail(reader, entry.reply, "matches", "matches: %s", problem) end
  end
  for _, field in ipairs({ "tools", "not_tools" }) do
    for _, name in ipairs(scenario[field]) do
      if reader.tools and not reader.tools[name] then
        fail(reader, entry, field, "%s: the agent has no tool %q%s", field, name, check.suggest(name, reader.tools))
      end
    end
  end
  return scenario
end

---@param text string
---@param name string for messages
---@param tools table<string, any>? the agent's, by name, if they are known
---@return hippo.Scenario[]? scenarios, string? problem
function M.parse(text, name, tools)
  local list, line_of = yaml.decode(text, { name = name, lines = true })
  if list == nil then
    return nil, line_of --[[@as string]]
  end
  if list == json.null then return {} end
  if json.kind(list) ~= "array" then
    return nil, name .. ":1: expected a list of scenarios, each starting with a dash"
  end
  local reader, scenarios = { name = name, line_of = line_of, tools = tools }, {}
  for i = 1, #list do
    local ok, result = pcall(read_scenario, reader, list, i)
    if not ok then
      return nil, result --[[@as string]]
    end
    scenarios[i] = result
  end
  return scenarios
end

local function says(reply, pattern) return assert(regex.compile(pattern, "iu")):test(reply) end

local function judge(scenario, turn, calls)
  local failures = json.array()
  local function expect(holds, format, ...)
    if not holds then failures[#failures + 1] = format:format(...) end
  end
  local cause = turn.error and ": " .. turn.error.message or ""
  expect(turn.status == scenario.status, "the turn is %s, not %s%s", turn.status, scenario.status, cause)
  if failures[1] and turn.error then return failures end
  for _, name in ipairs(scenario.tools) do
    local call = calls[name]
    expect(call, "%s was not called", name)
    expect(
      not (call and call.is_error) or scenario.approve == false,
      "%s failed: %s",
      name,
      json.encode(call and call.result or "")
    )
  end
  for _, name in ipairs(scenario.not_tools) do
    expect(not calls[name], "%s was called", name)
  end
  for field, wanted in pairs({ contains = true, lacks = false }) do
    for _, words in ipairs(scenario.reply[field]) do
      local found = says(turn.text, (words:gsub("%p", "\\%0")))
      expect(found == wanted, "the reply %s %s", wanted and "lacks" or "contains", json.encode(words))
    end
  end
  for _, pattern in ipairs(scenario.reply.matches) do
    expect(says(turn.text, pattern), "the reply does not match %s", pattern)
  end
  table.sort(failures)
  return failures
end

---@param agent hippo.Agent
---@param scenario hippo.Scenario
---@param number integer its place in the file
---@return hippo.Outcome
function M.run(agent, scenario, number)
  local calls, names = {}, json.array() -- of each tool, its best call
  local function note(name, call)
    if not calls[name] then names[#names + 1] = name end
    if not calls[name] or calls[name].is_error or calls[name].waits then calls[name] = call end
  end
  local conversation = scenario.conversation and "named-" .. scenario.conversation or "scenario-" .. number
  local turn = agent:chat(scenario.message, { user = scenario.user, conversation = conversation })
  while true do
    for _, call in ipairs(turn.calls) do
      note(call.name, call)
    end
    for _, approval in ipairs(turn.approvals) do
      note(approval.tool, { waits = true })
    end
    if turn.status ~= "waiting" or scenario.approve == nil then break end
    turn = assert(agent:decide(turn.approvals[1].id, { approve = scenario.approve, by = "scenario" }))
  end
  return {
    name = scenario.name,
    failures = judge(scenario, turn, calls),
    tools = names,
    reply = turn.text,
    rounds = turn.rounds,
    input_tokens = turn.usage.input,
    output_tokens = turn.usage.output,
    cost = turn.cost,
  }
end

return M

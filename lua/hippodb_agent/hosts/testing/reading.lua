-- Reads spec/scenarios.yaml: messages for the agent, and what must come of each.
local check = require("hippodb_agent.lib.check")
local json = require("hippodb_agent.core.json")
local regex = require("hippodb_agent.core.regex")
local yaml = require("hippodb_agent.lib.yaml")

local M = {}

---@class hippo.ScenarioStep
---@field message string
---@field user string?
---@field conversation string?
---@field data table? the host's values for the turn
---@field approve boolean? the answer to each approval; without it the turn is left waiting
---@field status string
---@field tools string[] each must be called, and succeed or wait for approval
---@field not_tools string[] none may be called
---@field no_tools boolean? no tool at all may be called
---@field approvals string[] each must ask for approval
---@field sources string[] the reply must cite one of these
---@field args table<string, table> for a tool, arguments that one of its calls must have
---@field reply { contains: string[], lacks: string[], matches: string[] } without regard to case
---@field judge string[] statements that a model must find true of the turn

---@class hippo.Scenario
---@field name string
---@field steps hippo.ScenarioStep[]
---@field continues string? scenarios of one message that name the same conversation run on one agent
---@field runs integer
---@field pass_rate number the share of its runs that must pass

local MAX_RUNS = 1000
local STEP_FIELDS = {
  message = "text",
  user = "text",
  conversation = "text",
  data = "mapping",
  approve = "boolean",
  status = "text",
  tools = "texts",
  not_tools = "texts",
  no_tools = "boolean",
  approvals = "texts",
  sources = "texts",
  args = "mapping",
  reply = "reply",
  judge = "texts",
}
local WITH_STEPS = { name = "text", ["repeat"] = "number", pass_rate = "number", steps = "list" }
local ALONE = {}
for _, fields in ipairs({ STEP_FIELDS, WITH_STEPS }) do
  for field, kind in pairs(fields) do
    ALONE[field] = kind
  end
end
WITH_STEPS.user, WITH_STEPS.data = "text", "mapping"
local REPLY_FIELDS = { contains = "texts", lacks = "texts", matches = "texts" }
local STATUSES = { completed = true, waiting = true, max_rounds = true, over_budget = true, failed = true }
-- For each kind of field that is not text: its kind of JSON, and how to ask for it.
local KINDS = {
  boolean = { "boolean", "true or false" },
  number = { "number", "a number" },
  list = { "array", "a list" },
  mapping = { "object", "a mapping" },
  reply = { "object", "a mapping with contains, lacks or matches" },
}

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
    elseif json.kind(value) ~= KINDS[kind][1] then
      fail(reader, entry, key, "%s: expected %s", key, KINDS[kind][2])
    elseif kind == "reply" then
      result[key] = read_fields(reader, value, REPLY_FIELDS)
    else
      result[key] = value
    end
  end
  for key, kind in pairs(fields) do
    if kind == "texts" then result[key] = result[key] or {} end
  end
  return result
end

local function check_pattern(reader, container, key, pattern)
  local compiled, problem = regex.compile(pattern)
  if not compiled then fail(reader, container, key, "%s: %s", key, problem) end
end

---The pattern in an expected argument that is written as `/pattern/`.
---@param value any
---@return string?
function M.pattern_in(value) return type(value) == "string" and value:match("^/(.+)/$") or nil end

local function check_arguments(reader, wanted)
  for key, value in pairs(wanted) do
    if M.pattern_in(value) then check_pattern(reader, wanted, key, M.pattern_in(value)) end
    if json.kind(value) == "object" or json.kind(value) == "array" then check_arguments(reader, value) end
  end
end

local function read_step(reader, list, index, fields)
  local entry = list[index]
  if json.kind(entry) ~= "object" or entry.message == nil then
    fail(reader, list, index, fields == ALONE and "a scenario needs a message, or steps" or "a step needs a message")
  end
  local step = read_fields(reader, entry, fields)
  step.status, step.args = step.status or "completed", step.args or {}
  step.reply = step.reply or read_fields(reader, {}, REPLY_FIELDS)
  if not STATUSES[step.status] then
    fail(reader, entry, "status", "status: expected one of %s", table.concat(json.keys(STATUSES), ", "))
  end
  for _, pattern in ipairs(step.reply.matches) do
    check_pattern(reader, entry.reply, "matches", pattern)
  end
  for name, wanted in pairs(step.args) do
    if json.kind(wanted) ~= "object" then
      fail(
        reader,
        entry,
        "args",
        "args: expected a tool's name and then its arguments, as in {%s: {id: 7}}",
        "order_get"
      )
    end
    check_arguments(reader, step.args[name])
  end
  for _, field in ipairs({ "tools", "not_tools", "approvals", "args" }) do
    for _, name in ipairs(field == "args" and json.keys(step.args) or step[field]) do
      if reader.tools and not reader.tools[name] then
        fail(reader, entry, field, "%s: the agent has no tool %q%s", field, name, check.suggest(name, reader.tools))
      end
      if step.no_tools and field ~= "not_tools" then fail(reader, entry, field, "%s: no_tools forbids that", field) end
    end
  end
  return step
end

local function read_scenario(reader, list, index)
  local entry, steps = list[index], {}
  local own
  if json.kind(entry) == "object" and entry.steps ~= nil then
    for field in pairs(entry) do
      if STEP_FIELDS[field] and not WITH_STEPS[field] then fail(reader, entry, field, "%s: put it in a step", field) end
    end
    own = read_fields(reader, entry, WITH_STEPS)
    if not own.steps[1] then fail(reader, entry, "steps", "steps: expected at least one") end
    for i in ipairs(own.steps) do
      steps[i] = read_step(reader, own.steps, i, STEP_FIELDS)
      steps[i].user, steps[i].data = steps[i].user or own.user, steps[i].data or own.data
    end
  else
    own = read_step(reader, list, index, ALONE)
    steps[1] = own
  end
  local runs, pass_rate = math.tointeger(own["repeat"] or 1), own.pass_rate or 1
  if not runs or runs < 1 or runs > MAX_RUNS then
    fail(reader, entry, "repeat", "repeat: expected a whole number from 1 to %d", MAX_RUNS)
  elseif runs > 1 and own.conversation then
    fail(reader, entry, "repeat", "repeat: a shared conversation cannot start afresh; use steps")
  elseif not (pass_rate > 0 and pass_rate <= 1) then
    fail(reader, entry, "pass_rate", "pass_rate: expected a share above 0 and up to 1, such as 0.8")
  end
  local name = own.name or steps[1].message
  return { name = name, steps = steps, continues = own.conversation, runs = runs, pass_rate = pass_rate }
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

return M

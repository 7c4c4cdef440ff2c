-- docs/limits.md tells the truth: its settings have the defaults that it gives, and input past a limit is refused in
-- words that name the limit.
local agents = require("support.agents")
local files = require("hippodb_agent.lib.files")
local folders = require("support.folders")
local hippo = require("hippodb_agent")
local testing = require("hippodb_agent.testing")

local function chat(text, options)
  local agent <close> = agents.open({}, { "ok" })
  return nil, agent:chat(text, options).error
end

local function calculate(expression)
  local agent <close> = testing.open({ name = "sums" }, { memory = false })
  return agent:call("calc_expression", { expression = expression })
end

local function run_code(code)
  local agent <close> = testing.open({ name = "code" }, { memory = false, code_mode = true })
  local result, err = agent:call("run_code", { code = code })
  return nil, err or result.error
end

local function store(method, ...)
  local memory <close> = assert(hippo.memory())
  return memory[method](memory, ...)
end

local function open(role)
  return pcall(function() testing.open(role):close() end)
end

local function nested(depth, wrap, value)
  for _ = 1, depth do
    value = wrap(value)
  end
  return value
end

local function list_of(count, value)
  local list = {}
  for i = 1, count do
    list[i] = value
  end
  return list
end

-- What is too much, a pattern for the message, and a function that gives a value and the error.
local REFUSALS = {
  { "a message", "MAX_MESSAGE_BYTES", function() return chat(("x"):rep(1000001)) end },
  { "a user's id", "512", function() return chat("Hi", { user = ("u"):rep(513) }) end },
  { "a conversation's id", "512", function() return chat("Hi", { conversation = ("c"):rep(513) }) end },
  { "a request's id", "1,?024", function() return chat("Hi", { request_id = ("r"):rep(1025) }) end },
  {
    "a list of images",
    "20",
    function() return chat("Hi", { images = list_of(21, { media_type = "image/png", data = "aGk=" }) }) end,
  },
  { "an agent's name", "64", function() return open({ name = ("n"):rep(65) }) end },
  { "the nesting of JSON", "200", function() return hippo.json.decode(("["):rep(201) .. ("]"):rep(201)) end },
  {
    "the nesting of YAML",
    "200",
    function() return require("hippodb_agent.lib.yaml").decode(("["):rep(1000) .. ("]"):rep(1000)) end,
  },
  {
    "the nesting of a schema",
    "nested",
    function()
      local schema = nested(300, function(items) return { type = "array", items = items } end, { type = "string" })
      return require("hippodb_agent.schema").normalize(schema)
    end,
  },
  {
    "the nesting of a rule's condition",
    "32",
    function()
      local condition = nested(40, function(inner) return { ["not"] = inner } end, { op = "is_null", field = "a" })
      local rule = {
        id = "deep",
        trigger = { tool = "*", phase = "gate" },
        condition = condition,
        action = { type = "reject", message = "No" },
      }
      return open({ name = "deep", rules = { rule } })
    end,
  },
  {
    "a label in a seed",
    "512",
    function() return open({ name = "seeded", seed = { concepts = { { label = ("l"):rep(513) } } } }) end,
  },
  { "a concept's label", "1,?024", function() return store("learn", ("l"):rep(1025)) end },
  {
    "a fabric's name",
    "200",
    function()
      local memory <close> = assert(hippo.memory({ data = folders.with() }))
      return memory:fabric(("f"):rep(201)):learn("a")
    end,
  },
  { "an expression", "2,?000", function() return calculate(("1+"):rep(1000) .. "1") end },
  { "an expression's nesting", "100", function() return calculate(("("):rep(200) .. "1" .. (")"):rep(200)) end },
  { "an exponent", "1,?000", function() return calculate("9 ** 9 ** 9") end },
  { "a number's digits", "4,?000", function() return calculate("(10 ** 1000) ** 1000") end },
  { "a script", "6[45]", function() return run_code(("-"):rep(65537)) end },
  { "a script's memory", "SANDBOX_MEMORY_MB", function() return run_code("return #('x'):rep(1 << 30)") end },
  { "a script's output", "SANDBOX_OUTPUT_KB", function() return run_code("return ('x'):rep(300000)") end },
  {
    "the nesting of a script's value",
    "64",
    function() return run_code("local t = {} for _ = 1, 70 do t = { t } end return t") end,
  },
  {
    "a program's output",
    "max_bytes",
    function() return hippo.exec({ "head", "-c", "100000", "/dev/zero" }, { max_bytes = 1000 }) end,
  },
}

describe("the limits", function()
  for _, case in ipairs(REFUSALS) do
    it("apply to " .. case[1], function()
      local _, err = case[3]()
      assert.truthy(err)
      assert.matches(case[2], type(err) == "table" and err.message or err)
    end)
  end

  it("that have a setting are listed with its default", function()
    local defaults, checked = {}, 0
    for name, default in assert(files.read("docs/settings.md")):gmatch("\n| `([%u_]+)` | [^|]* | `?([^|`]*)`? |") do
      defaults[name] = default
    end
    for value, name in assert(files.read("docs/limits.md")):gmatch("| ([^|\n]*) | `([%u_]+)` |") do
      assert.equal(defaults[name], (value:match("^[%d,]*"):gsub(",", "")), name)
      checked = checked + 1
    end
    assert.is_true(checked > 30)
  end)
end)

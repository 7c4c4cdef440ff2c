local json = require("hippodb_agent.core.json")
local spec = require("hippodb_agent.features.rules.spec")

local function rule(phase, condition, action)
  return spec.compile({ id = "r", trigger = { tool = "t", phase = phase }, condition = condition, action = action })
end

local REJECT, ALWAYS = { type = "reject", message = "No." }, { op = "is_null", field = "absent" }

local function blocks(condition, payload)
  return assert(rule("gate", condition, REJECT)).apply(json.decode(payload)) ~= nil
end

local function changed(condition, action, payload)
  return json.encode(select(2, assert(rule("post", condition, action)).apply(json.decode(payload))))
end

describe("a condition", function()
  for _, case in ipairs({
    { "==", 1, "1.0", "2" },
    { "==", true, "1", "false" },
    { "==", { const = { 1, { a = 2 } } }, '[1,{"a":2}]', "[1]" },
    { "!=", "a", '"b"', '"a"' },
    { ">", 5, "6", "5" },
    { ">=", 5, "5", "4.9" },
    { "<", 5, "4", "null" },
    { "<=", "2026-03-01", '"2026-02-28"', '"2026-03-02"' },
    { "in", { "a", 2 }, "2", '"b"' },
    { "not_in", { "a" }, '"b"', '"a"' },
    { "contains", "%b", '"a%bc"', '"abc"' },
    { "starts_with", "a", '"ab"', '"Ab"' },
    { "ends_with", "b", '["x","ab"]', '"ba"' },
    { "is_null", nil, "null", "false" },
    { "is_not_null", nil, "0", "null" },
  }) do
    it(("%s holds for %s and not for %s"):format(case[1], case[3], case[4]), function()
      local condition = { op = case[1], field = "a.x", value = case[2] }
      assert.is_true(blocks(condition, ('{"a":{"x":%s}}'):format(case[3])))
      assert.is_false(blocks(condition, ('{"a":{"x":%s}}'):format(case[4])))
    end)
  end

  it("is not dodged by another spelling of a number", function()
    local over = { op = ">", field = "amount", value = 500 }
    for _, amount in ipairs({
      '"900"',
      '" 900 "',
      '"9e2"',
      '"0x384"',
      '"900 USD"',
      '"$900"',
      '"1,000"',
      "[900]",
      '{"value":900}',
      "true",
      "100000000000000000000000",
      "1e400",
    }) do
      local payload = ('{"amount":%s}'):format(amount)
      assert.is_true(blocks(over, payload), amount)
      assert.is_true(blocks({ ["not"] = { op = "<=", field = "amount", value = 500 } }, payload), amount)
      assert.is_true(blocks({ op = ">", field = "amount", value = "500" }, payload), amount)
    end
    assert.is_true(blocks({ op = ">", field = "amount", value = "n/a" }, '{"amount":"1"}'))
    assert.is_true(blocks({ op = "==", field = "amount", value = 900 }, '{"amount":"900"}'))
    assert.is_false(blocks(over, '{"amount":"90"}'))
  end)

  it("combines, and compares one field with another", function()
    local condition = {
      ["and"] = {
        { op = ">", field = "a", value = { op = "mul", args = { { field = "b" }, 2 } } },
        { ["or"] = { { op = "==", field = "c", value = 1 }, { op = "==", field = "c", value = 2 } } },
      },
    }
    assert.is_true(blocks(condition, '{"a":101,"b":"50","c":2}'))
    assert.is_false(blocks(condition, '{"a":100,"b":"50","c":2}'))
    assert.is_false(blocks(condition, '{"a":101,"b":50,"c":3}'))
  end)

  it("looks at one row, or at every row", function()
    local payload = '{"items":[{"price":1},{"price":900}]}'
    for path, expected in pairs({
      ["items.0.price"] = false,
      ["items.1.price"] = true,
      ["items.*.price"] = true,
      ["items[].price"] = true,
      ["items.price"] = true,
      ["items.5.price"] = false,
    }) do
      assert.equal(expected, blocks({ op = ">", field = path, value = 500 }, payload), path)
    end
  end)
end)

describe("an action", function()
  it("sets a field, making the objects on the way", function()
    local value = {
      op = "concat",
      args = {
        { op = "upper", args = { { op = "trim", args = { { field = "s" } } } } },
        { op = "div", args = { 1, 2 } },
        { field = "none" },
      },
    }
    assert.equal(
      '{"s":" a ","x":{"y":"A0.5"}}',
      changed(ALWAYS, { type = "set_field", field = "x.y", value = value }, '{"s":" a ","x":3}')
    )
  end)

  it("masks in each way, and adds no field", function()
    for strategy, expected in pairs({ redact = '"[REDACTED]"', keep_last_4 = '"**3456"', type_only = '"int"' }) do
      assert.equal(
        ('[{"n":%s},{}]'):format(expected),
        changed(ALWAYS, { type = "mask_field", field = "n", strategy = strategy }, '[{"n":123456},{}]')
      )
    end
  end)

  it("is judged row by row", function()
    local rows, masked = '[{"d":"hr","pay":1},{"d":"it","pay":2}]', '[{"d":"hr","pay":"[REDACTED]"},{"d":"it","pay":2}]'
    assert.equal(
      masked,
      changed({ op = "==", field = "d", value = "hr" }, { type = "mask_field", field = "pay" }, rows)
    )
    assert.equal(
      '{"rows":' .. masked .. "}",
      changed(
        { op = "==", field = "rows.*.d", value = "hr" },
        { type = "mask_field", field = "rows.*.pay" },
        '{"rows":' .. rows .. "}"
      )
    )
  end)

  it("raises when arithmetic has no answer", function()
    for _, args in ipairs({ { "x", 2 }, { 1, 0 } }) do
      assert.has_error(
        function() changed(ALWAYS, { type = "set_field", field = "a", value = { op = "div", args = args } }, "{}") end
      )
    end
  end)
end)

describe("a faulty spec", function()
  it("is refused with the place of the fault", function()
    for place, parts in pairs({
      ["condition.or[1].field"] = { "gate", { ["or"] = { ALWAYS, { op = "==", field = "a..b", value = 1 } } }, REJECT },
      ["condition.op"] = { "gate", { op = "=~", field = "a" }, REJECT },
      ["condition.value"] = { "gate", { op = "in", field = "a", value = "x" }, REJECT },
      ["condition.and"] = { "gate", { ["and"] = json.array() }, REJECT },
      ["trigger.phase"] = { "before", ALWAYS, REJECT },
      ["action.type"] = { "post", ALWAYS, REJECT },
      ["action.message"] = { "gate", ALWAYS, { type = "reject", message = "" } },
      ["action.value.args"] = {
        "pre",
        ALWAYS,
        { type = "set_field", field = "a", value = { op = "add", args = { 1 } } },
      },
    }) do
      local compiled, err = rule(table.unpack(parts))
      assert.is_nil(compiled)
      assert.equal(place, err.message:match("^(.-): "))
    end
  end)

  it("is caught when it reads a field that the tool lacks", function()
    local tool =
      { name = "t", parameters = { properties = { amount = {}, items = { items = { properties = { n = {} } } } } } }
    local function problem(field)
      return spec.field_problem(rule("gate", { op = "is_null", field = field }, REJECT), tool)
    end
    assert.is_nil(problem("items.*.n"))
    assert.equal('condition.field: t has no parameter "amout"; did you mean "amount"?', problem("amout"))
  end)
end)

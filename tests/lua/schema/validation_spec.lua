local json = require("hippodb_agent.core.json")
local schema = require("hippodb_agent.schema")

local function verdict(schema_text, value_text)
  local ok, problem = schema.compile(assert(schema.normalize(json.decode(schema_text))))(json.decode(value_text))
  return ok or problem
end

describe("validating against a JSON Schema", function()
  it("names the place and the rule", function()
    local order = [[{"type":"object","required":["id","rows"],"additionalProperties":false,"properties":{
      "id":{"type":"string"},"rows":{"type":"array","items":{"properties":{"qty":{"type":"integer","minimum":1}}}}}}]]
    assert.is_true(verdict(order, '{"id":"a","rows":[{"qty":1.0}]}'))
    assert.equal('missing required properties "id", "rows"', verdict(order, "{}"))
    assert.equal("id: expected string, got null", verdict(order, '{"id":null,"rows":[]}'))
    assert.equal("rows[1].qty: must be at least 1", verdict(order, '{"id":"a","rows":[{},{"qty":0}]}'))
    assert.equal("rows: expected array, got object", verdict(order, '{"id":"a","rows":{}}'))
    assert.equal('ids: is not a known property; the known ones are "id", "rows"', verdict(order, '{"ids":1}'))
  end)

  it("explains the alternative that was probably meant", function()
    local shape = [[{"oneOf":[{"type":"null"},
      {"type":"object","properties":{"kind":{"const":"circle"}},"required":["radius"]},
      {"type":"object","properties":{"kind":{"const":"square"}},"required":["side"]}]}]]
    assert.equal('missing required property "side"', verdict(shape, '{"kind":"square"}'))
    assert.equal("expected string or null", verdict('{"anyOf":[{"type":"string"},{"type":"null"}]}', "1"))
  end)

  it("takes decimal prices as multiples of a cent", function()
    for cents = 1, 3000 do
      assert.is_true(schema.compile({ multipleOf = 0.01 })(tonumber(("%d.%02d"):format(cents // 100, cents % 100))))
    end
    assert.equal("must be a multiple of 0.01", verdict('{"multipleOf":0.01}', "19.991"))
  end)

  it("compares numbers of any length", function()
    assert.equal("must be at most 9007199254740992", verdict('{"maximum":9007199254740992}', "9007199254740993"))
    assert.equal("must be at most 5", verdict('{"type":"integer","maximum":5}', "123456789012345678901234567890"))
  end)

  it("reads the forms of older drafts and of OpenAPI", function()
    local pair = '{"items":[{"type":"string"}],"additionalItems":false}'
    assert.equal("[1]: is not allowed", verdict(pair, '["a",1]'))
    assert.equal("must be more than 0", verdict('{"minimum":0,"exclusiveMinimum":true}', "0"))
    assert.equal(
      'missing required property "b", since "a" is given',
      verdict('{"dependencies":{"a":["b"]}}', '{"a":1}')
    )
    assert.matches("expected string", verdict('{"$ref":"#s","definitions":{"s":{"$id":"#s","type":"string"}}}', "1"))
    assert.is_true(verdict('{"type":"string","nullable":true}', "null"))
    assert.is_true(verdict(
      [[{"$schema":"http://json-schema.org/draft-07/schema#","$ref":"#/definitions/any",
      "type":"string","definitions":{"any":{}}}]],
      "1"
    ))
  end)

  it("reads patterns as ECMA-262 does", function()
    assert.is_true(verdict([[{"pattern":"^[\\w-.]+\\u00e9\\p{Letter}$"}]], '"a-.éж"'))
    assert.matches("must match", verdict('{"pattern":"^a$"}', '"a\\n"'))
  end)

  it("refuses a value that it cannot check, even under `not`", function()
    assert.matches("loop", verdict('{"not":{"$ref":"#"}}', "1"))
    assert.matches("too much work", verdict('{"not":{"pattern":"^(a|aa)+$"}}', '"' .. ("a"):rep(80) .. '!"'))
    local doubling = { d40 = {} }
    for i = 1, 39 do
      local following = "#/$defs/d" .. i + 1
      doubling["d" .. i] = { allOf = { { ["$ref"] = following }, { ["$ref"] = following } } }
    end
    assert.matches("multiply", select(2, schema.compile({ ["$ref"] = "#/$defs/d1", ["$defs"] = doubling })(1)))
  end)

  local shared = os.getenv("HIPPO_SHARED")
  local with_data = shared and it or pending
  with_data("agrees with the official test suite", function()
    local function read(name)
      local file <close> = assert(io.open(shared .. "/data/json-schema/" .. name))
      return assert(json.decode(file:read("a")))
    end
    local manifest, skipped, wrong, scored = read("manifest.json"), {}, {}, 0
    for _, skip in ipairs(manifest.skip) do
      skipped[skip.file .. skip.group + 1] = true
    end
    for _, entry in ipairs(manifest.files) do
      for index, group in ipairs(read(entry.file)) do
        if not skipped[entry.file .. index] then
          -- A bare {} is the shorthand for "no fields", so it is compiled as it stands.
          local normal, problem = schema.normalize(group.schema)
          assert(normal ~= nil, ("%s: %s"):format(group.description, problem))
          local validate = schema.compile(type(normal) == "table" and not next(group.schema) and {} or normal)
          for _, test in ipairs(group.tests) do
            local valid, why = validate(test.data)
            scored = scored + 1
            if valid ~= test.valid or (why or ""):find("^cannot be checked") then
              wrong[#wrong + 1] = ("%s: %s: %s (%s)"):format(entry.file, group.description, test.description, why)
            end
          end
        end
      end
    end
    assert.same({}, wrong)
    assert.equal(1246, scored)
  end)
end)

describe("dropping nulls", function()
  local function dropped(schema_text, args_text)
    return json.encode(schema.drop_nulls(json.decode(schema_text), json.decode(args_text)))
  end

  it("drops only those of optional properties that do not allow null", function()
    local fields = [[{"required":["id"],"properties":{"id":{"type":"string"},"tag":{"type":"string"},
      "note":{"type":["string","null"]},"any":{},"rows":{"items":{"type":"integer"}}}}]]
    assert.equal(
      '{"id":null,"note":null,"any":null,"rows":[1,null,3]}',
      dropped(fields, '{"id":null,"tag":null,"note":null,"any":null,"rows":[1,null,3]}')
    )
  end)

  it("follows references, lists and alternatives", function()
    local nested = [[{"properties":{"rows":{"items":{"anyOf":[{"$ref":"#/$defs/row"},{"type":"null"}]}}},
      "$defs":{"row":{"properties":{"qty":{"type":"integer"},"note":{"type":["string","null"]}}}}}]]
    assert.equal('{"rows":[{"note":null}]}', dropped(nested, '{"rows":[{"qty":null,"note":null}]}'))
  end)
end)

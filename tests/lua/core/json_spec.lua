local hippo = require("hippodb_agent")
local json = hippo.json

local function round_trip(text) return json.encode(assert(json.decode(text))) end

describe("JSON", function()
  it("keeps empty kinds, digits, nulls and key order", function()
    for _, text in ipairs({
      '{"tags":[],"opts":{}}',
      '{"id":9007199254740993,"price":19.99,"qty":3}',
      '{"note":null,"rows":[1,null,3]}',
      '{"z":1,"b":{"y":[{"q":1,"a":2}],"x":false},"a":-0.5}',
      "[123456789012345678901234567890,-9223372036854775808,1e400]",
    }) do
      assert.equal(text, round_trip(text))
    end
  end)

  it("keeps the order of an object of any size, and a repeated key's first place and last value", function()
    for size = 2, 40 do
      local members = {}
      for i = 1, size do
        members[i] = ('"k%d":{"b":%d,"a":[]}'):format(size - i, i)
      end
      local repeated = "{" .. table.concat(members, ",") .. (',"k%d":0}'):format(size - 1)
      members[1] = ('"k%d":0'):format(size - 1)
      assert.equal("{" .. table.concat(members, ",") .. "}", round_trip(repeated))
    end
  end)

  it("sorts the keys of a table written by hand, and those added to a decoded one", function()
    assert.equal('{"a":1,"b":2,"c":3}', json.encode({ c = 3, a = 1, b = 2 }))
    local decoded = json.decode('{"z":1,"m":2,"k":3}')
    decoded.m, decoded.b, decoded.a = nil, 4, 5
    assert.equal('{"z":1,"k":3,"a":5,"b":4}', json.encode(decoded))
    assert.same({ "z", "k", "a", "b" }, json.keys(decoded))
  end)

  it(
    "encodes a bare table as an object, and integer keys as text",
    function() assert.equal('[{},[],{"1042":true},3]', json.encode({ {}, hippo.array(), { [1042] = true }, 6 / 2 })) end
  )

  it("shares its null with cjson", function() assert.equal(require("cjson").null, hippo.null) end)

  it("repairs bad UTF-8 and lone surrogates, and escapes NUL", function()
    assert.equal('"a\u{FFFD}\\u0000b"', json.encode("a\255\0b"))
    assert.equal("\u{FFFD}x🙂", json.decode([["\ud83dx\ud83d\ude42"]]))
  end)

  it("says where bad text goes wrong", function()
    local _, err = json.decode('{\n  "a": 1,\n}')
    assert.equal("bad JSON at line 3, column 1: expected a key in double quotes", err.message)
    local malformed = { "", "[1,]", "[,1]", "01", "1.", "tru", '"\t"', '"\\x"', "[1]]", '{"a" 1}', "[1 2]", "1\0" }
    for _, text in ipairs(malformed) do
      assert.is_nil(json.decode(text), text)
    end
    assert.matches("nested more than 200", select(2, json.decode(("["):rep(100000))).message)
  end)

  it("raises for what JSON cannot hold", function()
    local cycle = {}
    cycle.self = cycle
    assert.error_matches(function() json.encode(cycle) end, "contains itself")
    assert.error_matches(function() json.encode({ print }) end, "a function cannot be JSON")
    assert.error_matches(function() json.encode({ 1, nil, 3 }) end, "gaps")
    assert.error_matches(function() json.encode({ 1, name = 2 }) end, "named keys")
    assert.error_matches(function() json.encode(0 / 0) end, "undefined number")
  end)

  it("reads back any value that it wrote, and never crashes on a damaged one", function()
    math.randomseed(7)
    local function random_value(depth)
      local kind = math.random(depth > 3 and 4 or 6)
      if kind <= 3 then
        return ({ math.random(0), (math.random() - 0.5) * 10 ^ math.random(-9, 9), hippo.null })[kind]
      end
      if kind == 4 then
        return utf8.char(math.random(0, 40), math.random(0x7f, 0xd7ff), 34, 92, math.random(0x10000, 0x10ffff))
      end
      local value = kind == 5 and hippo.array() or {}
      for i = 1, math.random(0, 14 // depth) do
        value[kind == 5 and i or "k" .. math.random(99)] = random_value(depth + 1)
      end
      return value
    end
    for _ = 1, 1000 do
      local value = random_value(1)
      local text = json.encode(value)
      assert.same(value, json.decode(text))
      assert.same(value, json.decode(json.encode(value, { pretty = true })))
      local at = math.random(#text)
      local damaged = text:sub(1, at - 1) .. string.char(math.random(0, 255)) .. text:sub(at + 1)
      assert.equal(json.valid(damaged), json.decode(damaged) ~= nil)
    end
  end)

  it("accepts all that JSONTestSuite says it must", function()
    local shared = os.getenv("HIPPO_SHARED")
    if not shared then return pending("needs the shared data") end
    local count = 0
    for line in io.lines(shared .. "/data/json/accept.jsonl") do
      local text = line:match('"hex":"(%x*)"'):gsub("..", function(byte) return string.char(tonumber(byte, 16)) end)
      assert.is_nil(select(2, json.decode(text)), line)
      count = count + 1
    end
    assert.equal(95, count)
  end)
end)

local json = require("hippodb_agent.core.json")
local yaml = require("hippodb_agent.lib.yaml")

local function as_json(text, options)
  local value, problem = yaml.decode(text, options)
  return value ~= nil and json.encode(value) or problem
end

describe("reading YAML", function()
  it("keeps order, empty kinds and null", function()
    assert.equal('{"z":[],"a":{},"200":null,"m":[1,null,"~"]}', as_json('z: []\na: {}\n200:\nm: [1, ~, "~"]'))
    assert.equal("null", as_json("# nothing\n"))
    assert.equal("false", as_json("false"))
  end)

  it("leaves as text what only looks like another type", function()
    assert.equal(
      '["no","2026-04-02","007","12:30","1.2.3",".inf","1e999","5"]',
      as_json("[no, 2026-04-02, 007, 12:30, 1.2.3, .inf, 1e999, !!str 5]")
    )
    assert.equal("[true,9007199254740993,19.99,0.5,255,3]", as_json("[True, 9007199254740993, 19.99, .5, 0xff, +3]"))
  end)

  it("reads a file as Windows saves it", function()
    assert.equal('{"a":"x\\ny\\n"}', as_json("\xEF\xBB\xBFa: |\r\n  x\r\n  y\r\n"))
    assert.equal('{"a":1}', as_json("\xFF\xFEa\0:\0 \0001\0"))
  end)

  it(
    "follows aliases and merges",
    function()
      assert.equal('{"a":{"x":1,"y":2},"b":{"y":3,"x":1}}', as_json("a: &a {x: 1, y: 2}\nb:\n  <<: *a\n  y: 3"))
    end
  )

  it("gives the line of each member", function()
    local value, line_of =
      yaml.decode("# seed\nconcepts:\n  - label: a\n\n  - label: b\n    tags: []", { lines = true })
    assert.same({ 2, 5, 6, 5 }, {
      line_of(value, "concepts"),
      line_of(value.concepts, 2),
      line_of(value.concepts[2], "tags"),
      (line_of(value.concepts[2], "absent")),
    })
    value, line_of = yaml.decode("price: 1.50", { lines = true })
    assert.same({ 1, "1.50" }, { line_of(value, "price") })
  end)

  it("names the file, the line and the cause of a fault", function()
    local named = { name = "seed.yaml" }
    assert.matches("^seed.yaml:3: .*flow sequence that starts on line 2", as_json("a: 1\nb: [1\nc: 2", named))
    assert.equal('seed.yaml:2: the key "a" appears twice', as_json("a: 1\na: 2", named))
    assert.matches("^seed.yaml:2: .*UTF%-8", as_json("a: 1\nb: caf\xE9 noir", named))
    assert.matches("^seed.yaml:3: a second document", as_json("a: 1\n---\nb: 2", named))
    assert.matches("^seed.yaml:1: a key must be text", as_json("a: {{name}}", named))
    assert.matches("^line 1: %*a does not follow", as_json("&a [*a]"))
  end)

  it("refuses aliases and nesting that would blow up", function()
    local wide, deep = { "a0: &a0 [x, x]" }, { "a0: &a0 [x]" }
    for i = 1, 300 do
      wide[#wide + 1] = ("a%d: &a%d [*a%d, *a%d]"):format(i, i, i - 1, i - 1)
      deep[#deep + 1] = ("a%d: &a%d [*a%d]"):format(i, i, i - 1)
    end
    assert.matches("aliases stand for more than 16 MB", as_json(table.concat(wide, "\n")))
    assert.matches("nested more than 200 deep", as_json(table.concat(deep, "\n")))
    assert.matches("nested more than 200 deep", as_json(("["):rep(1000000)))
  end)
end)

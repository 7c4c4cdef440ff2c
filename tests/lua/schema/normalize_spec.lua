local json = require("hippodb_agent.core.json")
local schema = require("hippodb_agent.schema")

local function sent(written)
  local normal, problem = schema.normalize(written)
  return normal and json.encode(normal) or problem
end

describe("normalizing a schema", function()
  it("gives empty tables the kind that their keyword needs", function()
    local written = { type = "object", properties = {}, required = {} }
    assert.equal('{"properties":{},"required":[],"type":"object"}', sent(written))
    assert.equal("{}", json.encode(written.required))
    assert.equal('{"default":[],"enum":[],"type":"array"}', sent({ type = "array", enum = {}, default = {} }))
  end)

  it(
    "keeps the order of decoded properties",
    function() assert.equal('{"properties":{"z":{},"a":{}}}', sent(json.decode('{"properties":{"z":{},"a":{}}}'))) end
  )

  it("expands the shorthand", function()
    assert.same(
      {
        type = "object",
        required = { "address", "id", "size" },
        properties = {
          id = { type = "string" },
          tags = { type = "array", items = { type = "string" } },
          note = { type = "string", description = "Why", maxLength = 9 },
          size = { enum = { "S", "M" } },
          address = { type = "object", properties = { city = { type = "string" } } },
        },
      },
      schema.normalize({
        id = "string",
        tags = "string[]?",
        note = { "string?", "Why", maxLength = 9 },
        size = { enum = { "S", "M" } },
        address = { city = "string?" },
      })
    )
    assert.equal('{"properties":{},"type":"object"}', sent({}))
  end)

  it("allows shorthand fields that are named like keywords", function()
    local normal = assert(schema.normalize({ type = "string", title = "string", description = "string?" }))
    assert.same({ "title", "type" }, normal.required)
    assert.equal('{"type":["string","null"]}', sent({ type = { "string", "null" } }))
  end)

  it("names the place of a malformed part", function()
    local function field(spec) return sent({ type = "object", properties = { id = spec } }) end
    assert.matches('^properties.id.type: expected string, .* got "str"', field({ type = "str" }))
    assert.matches("^properties.id.required: expected a list", field({ type = "string", required = true }))
    assert.matches("^properties.id.minimum: expected a finite number", field({ minimum = "1" }))
    assert.matches("^properties.id.pattern: .* not a regular expression", field({ pattern = "(" }))
    assert.matches("^properties.id.default: expected a JSON value, got function", field({ default = print }))
    assert.matches("^properties.id: expected a schema", field("string"))
    assert.matches('"#/$defs/gone" leads to nothing', field({ ["$ref"] = "#/$defs/gone" }), 1, true)
    assert.matches('^id: expected a type .* got "strng"', sent({ id = "strng" }))
    local endless = { type = "object", properties = {} }
    endless.properties.child = endless
    assert.matches("contains itself", sent(endless))
  end)

  it(
    "names the keywords that are not enforced",
    function()
      assert.same(
        { "format", "minimun" },
        schema.unenforced({
          type = "object",
          ["x-order"] = 1,
          properties = {
            odd = { description = "d", minimun = 1, items = { format = "email", default = { other = 1 } } },
          },
        })
      )
    end
  )
end)

local encoding = require("hippodb_agent.lib.encoding")
local folders = require("support.folders")
local json = require("hippodb_agent.core.json")
local openapi = require("hippodb_agent.features.openapi")
local operations = require("hippodb_agent.features.openapi.operation")
local schema = require("hippodb_agent.schema")

local function read(text, others, options)
  others = others or {}
  others["api/main.yaml"] = text
  return openapi.read(folders.with(others) .. "/api/main.yaml", options)
end

local function paths(text, others) return assert(read("openapi: 3.0.3\npaths:\n" .. text, others)) end

local function problem(operation, args)
  return select(2, schema.compile(assert(schema.normalize(operation.parameters)))(args))
end

-- The request for arguments that must be valid: target, content type, body and headers.
local function request(operation, args)
  assert.is_nil(problem(operation, args))
  local target, headers, body = assert(encoding.build(operation.template, operations.request(operation, args)))
  return target, headers["content-type"], body, headers
end

local function posting(schema_name, schemas)
  return {
    openapi = "3.1.0",
    paths = {
      ["/x"] = {
        post = {
          requestBody = {
            content = {
              ["application/json"] = {
                schema = { ["$ref"] = "#/components/schemas/" .. schema_name },
              },
            },
          },
        },
      },
    },
    components = { schemas = schemas },
  }
end

describe("reading an OpenAPI document", function()
  it("keeps fields, descriptions and `required` through references and cycles", function()
    local api = paths([[
  /folders:
    post:
      requestBody: {$ref: "#/components/requestBodies/New"}
components:
  requestBodies:
    New: {content: {application/json: {schema: {$ref: "#/components/schemas/A"}}}}
  schemas:
    A: {$ref: "#/components/schemas/B"}
    B: {$ref: "#/components/schemas/Folder"}
    Folder:
      required: [name, id]
      properties:
        id: {type: integer, readOnly: true}
        name: {type: string, description: What it is called}
        parent: {allOf: [{$ref: "#/components/schemas/Folder"}], nullable: true, description: Where it lies}
        children: {type: array, items: {$ref: "#/components/schemas/Folder"}}
]])
    local create = api.operations[1]
    assert.same({ "name", "parent", "children" }, json.keys(create.parameters.properties))
    assert.equal("Where it lies", create.parameters.properties.parent.description)
    assert.equal("What it is called", create.parameters["$defs"].Folder.properties.name.description)
    assert.is_nil(problem(create, { name = "a", parent = json.null }))
    assert.equal(
      'children[0].parent: missing required property "name"',
      problem(create, { name = "a", children = { { name = "b", parent = {} } } })
    )
  end)

  it("merges allOf, and lets overlapping oneOf alternatives both fit", function()
    local create = assert(read(posting("Pet", {
      Named = { required = { "name" }, additionalProperties = false, properties = { name = { type = "string" } } },
      Pet = {
        allOf = {
          { ["$ref"] = "#/components/schemas/Named" },
          {
            properties = {
              name = { maxLength = 3 },
              size = { oneOf = { { type = "integer" }, { type = "number" }, { type = "null" } } },
              kind = { oneOf = { { const = 1, title = "CAT" }, { const = 2, title = "DOG" } } },
            },
          },
        },
      },
    }))).operations[1]
    assert.is_nil(problem(create, { name = "Rex", size = 1, kind = 2 }))
    assert.is_nil(problem(create, { name = "Rex", size = json.null }))
    assert.matches("name: must have at most 3", problem(create, { name = "Rexy" }))
    assert.matches("name: expected string", problem(create, { name = 1 }))
    assert.same({ enum = { 1, 2 }, description = "1 CAT, 2 DOG" }, create.parameters.properties.kind)
  end)

  it("keeps apart inputs that share a name, and follows each style", function()
    local put = paths([[
  /bins/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    put:
      parameters:
        - {name: tags, in: query, explode: false, schema: {type: array, items: {type: string}}}
        - {name: marks, in: query, schema: {type: array, items: {type: string}}}
        - {name: "$filter", in: query, style: deepObject, schema: {type: object}}
        - {name: where, in: query, content: {application/json: {schema: {type: object}}}}
        - {name: id, in: header, schema: {type: string}}
        - {name: theme, in: cookie, schema: {type: string}}
      requestBody: {content: {application/json: {schema: {properties: {id: {type: integer}}}}}}
]]).operations[1]
    local target, _, body, headers = request(put, {
      id = "a b/c",
      body_id = 7,
      header_id = "h",
      theme = "dark",
      tags = { "x", "y" },
      marks = { "x", "y" },
      filter = { a = 1 },
      where = {},
    })
    assert.equal("/bins/a%20b%2Fc?%24filter%5Ba%5D=1&marks=x&marks=y&tags=x,y&where=%7B%7D", target)
    assert.same({ '{"id":7}', "h", "theme=dark" }, { body, headers.id, headers.cookie })
  end)

  it("sends each body in its declared type and shape, and names one that it cannot send", function()
    local api = paths([[
  /form:
    post:
      requestBody:
        content: {application/x-www-form-urlencoded: {schema: {properties: {note: {type: string}}}}}
  /list:
    patch:
      requestBody: {required: true, content: {application/json-patch+json: {schema: {type: array}}}}
  /upload:
    post:
      requestBody:
        content: {multipart/form-data: {schema: {properties: {photo: {type: string, format: binary}}}}}
  /image:
    put: {requestBody: {content: {image/png: {}}}}
  /xml:
    put: {requestBody: {content: {application/xml: {schema: {properties: {name: {type: string}}}}}}}
  /mixed:
    post: {requestBody: {content: {multipart/mixed: {}}}}
]])
    local form, list, upload, image, xml = table.unpack(api.operations)
    local function sent(...) return { select(2, request(...)), (select(3, request(...))) } end
    assert.same({ "application/x-www-form-urlencoded", "note=a%26b" }, sent(form, { note = "a&b" }))
    assert.same({ "application/json-patch+json", "[1,2]" }, sent(list, { body = { 1, 2 } }))
    assert.same({ "image/png", "\0\1" }, sent(image, { body = { content = "AAE=", encoding = "base64" } }))
    assert.same({ "application/xml", "<a/>" }, sent(xml, { body = "<a/>" }))
    assert.matches(
      'name="photo"; filename="a.txt".*\r\n\r\nhi\r\n',
      sent(upload, { photo = { filename = "a.txt", content = "hi" } })[2]
    )
    assert.matches("main.yaml:17: PUT /xml: its application/xml body is not built", api.warnings[1], 1, true)
    assert.matches("main.yaml:19: POST /mixed: its body is multipart/mixed, which cannot be sent", api.skipped[1])
    assert.equal(5, #api.operations)
  end)

  it("reads Swagger 2.0", function()
    local api = assert(read([[
swagger: 2.0
host: example.test
basePath: /v1/
securityDefinitions: {key: {type: apiKey, in: query, name: token}}
security: [{key: []}]
paths:
  /notes:
    get:
      parameters:
        - {name: ids, in: query, type: array, items: {type: integer}}
        - {name: tag, in: query, type: array, items: {type: string}, collectionFormat: multi}
        - {name: token, in: query, type: string, required: true}
    post:
      parameters: [{name: note, in: body, schema: {$ref: "#/definitions/Note"}}]
    put:
      parameters: [{name: text, in: formData, type: string, required: true}]
definitions:
  Note: {properties: {text: {type: string, x-nullable: true}}}
]]))
    local get, post, put = table.unpack(api.operations)
    assert.equal("https://example.test/v1", api.url)
    assert.same({ "query", "token" }, { api.usual_credentials[1].kind, api.usual_credentials[1].name })
    assert.equal("/notes?ids=1,2&tag=a&tag=b", (request(get, { ids = { 1, 2 }, tag = { "a", "b" } })))
    assert.equal('{"text":null}', (select(3, request(post, { text = json.null }))))
    assert.equal("text=hi", (select(3, request(put, { text = "hi" }))))
    assert.matches('missing required property "text"', problem(put, {}))
  end)

  it("takes the effect from the method, and asks before a DELETE", function()
    local seen = {}
    for i, operation in ipairs(paths("  /a: {get: {}, put: {}, post: {}, patch: {}, delete: {}}").operations) do
      seen[i] = operation.effect .. (operation.approval and "!" or "")
    end
    assert.same({ "read", "idempotent", "write", "write", "idempotent!" }, seen)
  end)

  it("gives names that are readable, unique and independent of order", function()
    local long = "/" .. ("segment/"):rep(12)
    local lines = {
      "  /pets: {get: {operationId: findPetsByID}}",
      "  /api/v1/bins/{id}: {get: {}, put: {operationId: same}}",
      "  /bins: {get: {operationId: 取得}, put: {operationId: same}}",
      "  " .. long .. "a" .. long .. ": {get: {}}",
      "  " .. long .. "b" .. long .. ": {get: {}}",
      "  /a/{id}/b/{id}#again: {get: {}}",
    }
    local function names(order)
      local found = {}
      for _, operation in ipairs(paths(table.concat(order, "\n")).operations) do
        found[operation.method .. " " .. operation.template] = operation.name
      end
      return found
    end
    local found = names(lines)
    assert.same(found, names({ lines[6], lines[5], lines[4], lines[3], lines[2], lines[1] }))
    assert.equal("find_pets_by_id", found["GET /pets"])
    assert.equal("get_bins_by_id", found["GET /api/v1/bins/{id}"])
    assert.same({ "get_bins", "put_bins" }, { found["GET /bins"], found["PUT /bins"] })
    assert.is_string(found["GET /a/{id}/b/{id_2}"])
    local first, second = found["GET " .. long .. "a" .. long], found["GET " .. long .. "b" .. long]
    assert.is_true(first ~= second and #first <= 64 and #second <= 64)
  end)

  it("reports a bad operation with its place, and keeps the rest", function()
    local api = paths([[
  /good: {get: {}}
  /gone: {get: {parameters: [{$ref: "#/components/parameters/Gone"}]}}
  /nameless: {get: {parameters: [{in: query}]}}
  /circle: {get: {parameters: [{name: a, in: query, schema: {$ref: "#/A"}}]}}
  /text: {get: later}
A: {$ref: "#/B"}
B: {$ref: "#/A"}
]])
    assert.equal(1, #api.operations)
    assert.same({
      'main.yaml:4: GET /gone: the reference "#/components/parameters/Gone" leads to nothing',
      "main.yaml:5: GET /nameless: parameter 1 has no name",
      'main.yaml:6: GET /circle: the reference "#/A" goes round in a circle',
      "main.yaml:7: GET /text: an operation must be a mapping, not string",
    }, json.decode((json.encode(api.skipped):gsub('"/[^"]*/api/', '"'))))
  end)

  it("says where and why a document is broken", function()
    for text, message in pairs({
      ["openapi: 3.0.0\npaths:\n  /a: [\n"] = "main.yaml:4: did not find expected",
      ['{\n"openapi": "3.0.0",\n"paths" {}}'] = "main.yaml: bad JSON at line 3",
      ["<html></html>"] = "this is HTML or XML",
      ["name: other"] = "not an OpenAPI document",
      ["swagger: '1.2'"] = "main.yaml:1: version 1.2 is not supported",
      ["openapi: 3.1.0\npaths: []"] = "main.yaml:2: `paths` must be a mapping",
      ["openapi: 3.1.0"] = "has no operations",
      [""] = "not an OpenAPI document",
    }) do
      assert.matches(message, select(2, read(text)), 1, true)
    end
  end)

  it("follows references to other files, but only within the document's folder", function()
    local api = paths(
      [[
  /in: {$ref: "paths/in.yaml"}
  /out: {get: {parameters: [{$ref: "../secret.json"}]}}
  /hidden: {get: {parameters: [{$ref: ".private/key.json"}]}}
]],
      {
        ["api/paths/in.yaml"] = "get: {parameters: [{$ref: '../shared.json#/limit'}]}",
        ["api/shared.json"] = {
          limit = { name = "limit", ["in"] = "query", schema = { ["$ref"] = "#/count" } },
          count = { type = "integer" },
        },
        ["secret.json"] = { name = "secret", ["in"] = "query" },
        ["api/.private/key.json"] = { name = "secret", ["in"] = "query" },
      }
    )
    assert.equal("integer", api.operations[1].parameters.properties.limit.type)
    assert.matches("secret.json is not read", api.skipped[1])
    assert.matches("key.json is not read", api.skipped[2])
  end)

  it("keeps a schema small however its references multiply", function()
    local schemas = { S90 = { type = "string" } }
    for i = 1, 89 do
      schemas["S" .. i] = { properties = {} }
      for field = 1, 30 do
        schemas["S" .. i].properties["field" .. field] = { ["$ref"] = "#/components/schemas/S" .. i + 1 }
      end
    end
    local operation = assert(read(posting("S1", schemas))).operations[1]
    assert.is_true(operation.cut and #json.encode(operation.parameters) <= openapi.MAX_SCHEMA_BYTES)
    assert.equal(30, #json.keys(operation.parameters.properties))
    assert.matches("field1.field2: expected object", problem(operation, { field1 = { field2 = 1 } }))
  end)

  it("gives up on compositions without end", function()
    local chain = {}
    for i = 1, 500 do
      chain["S" .. i] = { allOf = { { ["$ref"] = "#/components/schemas/S" .. i + 1 }, { type = "object" } } }
    end
    assert.matches("composed more than 100 deep", select(2, read(posting("S1", chain))))
  end)
end)

describe("a name with accents", function()
  it("keeps its letters", function()
    local api = paths("  /a: {get: {operationId: créerÉlève}, put: {operationId: Größe ändern}}")
    assert.same({ "creer_eleve", "grosse_andern" }, { api.operations[1].name, api.operations[2].name })
  end)
end)

-- Puts a wrong value at each place of a document in turn. Whatever comes of it must be a message or a sound tool.
local json = require("hippodb_agent.core.json")
local openapi = require("hippodb_agent.features.openapi")
local plans = require("hippodb_agent.hosts.creator.plan")
local project = require("hippodb_agent.hosts.creator.project")
local schema = require("hippodb_agent.schema")
local yaml = require("hippodb_agent.lib.yaml")

local DOCUMENTS = {
  [[
openapi: 3.1.0
info: {title: t, description: d}
servers: [{url: "https://{host}/v1", variables: {host: {default: example.test}}}]
tags: [{name: g, description: d}]
security: [{key: []}]
paths:
  /a/{id}:
    summary: s
    servers: [{url: /other}]
    parameters: [{name: id, in: path, style: label, explode: true, schema: {type: [string], pattern: "^a+$"}}]
    post:
      operationId: o
      summary: s
      tags: [g]
      parameters:
        - {name: q, in: query, required: true, content: {application/json: {schema: {$ref: "#/s"}}}}
        - {name: n, in: header, required: true, schema: {type: number, minimum: 1, maximum: 9, multipleOf: 2}}
      requestBody:
        required: true
        content:
          multipart/form-data:
            encoding: {list: {contentType: application/json, style: form}}
            schema: {required: [list], properties: {list: {minItems: 1, items: {format: binary}}}}
components: {securitySchemes: {key: {type: apiKey, in: cookie, name: k, scheme: s}}}
s:
  required: [e]
  additionalProperties: {type: string, minLength: 2}
  properties: {e: {enum: [a], default: a}, c: {oneOf: [{const: 1, title: t}, {const: 2}]}, s: {allOf: [{$ref: "#/s"}]}}
]],
  [[
swagger: "2.0"
host: example.test
basePath: /v1
schemes: [http]
consumes: [application/json]
securityDefinitions: {b: {type: basic}}
paths:
  /a:
    put: {parameters: [{name: b, in: body, required: true, schema: {type: array, items: {type: integer}}}]}
    post: {parameters: [{name: f, in: formData, required: true, type: array, collectionFormat: pipes}]}
]],
}

local WRONG = json.decode([=[[null, true, false, -1, 1e300, 9223372036854775807, 1e999, "", " ", "(", [], {}, [null],
  [[1]], {"": null}, {"$ref": "#"}]]=])

local function each_place(node, visit, place)
  for _, key in ipairs(json.kind(node) == "object" and json.keys(node) or {}) do
    visit(node, key, place .. "/" .. key)
    each_place(node[key], visit, place .. "/" .. key)
  end
  for i = 1, json.kind(node) == "array" and #node or 0 do
    visit(node, i, place .. "/" .. i)
    each_place(node[i], visit, place .. "/" .. i)
  end
end

local function read_and_generate(document)
  local api, problem = openapi.read("api", { document = document })
  if not api then return assert(problem:find("api"), problem) end
  local plan = plans.new("agent")
  plan:import(api)
  for _, operation in ipairs(api.operations) do
    assert(schema.normalize(operation.parameters))
  end
  for _, file in ipairs(project.files(plan)) do
    if file.path:find("%.lua$") then assert(load(file.text)) end
    if file.path:find("%.yaml$") then assert(yaml.decode(file.text)) end
  end
end

describe("a malformed document", function()
  it("never makes the reader or the creator raise", function()
    local raised = {}
    for _, text in ipairs(DOCUMENTS) do
      local document = assert(yaml.decode(text))
      each_place(document, function(node, key, place)
        local right = node[key]
        for _, wrong in ipairs(WRONG) do
          node[key] = wrong
          local ok, problem = pcall(read_and_generate, document)
          if not ok then raised[#raised + 1] = ("%s = %s: %s"):format(place, json.encode(wrong), problem) end
        end
        node[key] = right
      end, "")
    end
    assert.equal("", table.concat(raised, "\n"))
  end)
end)

local api_mock = require("support.api_mock")
local folders = require("support.folders")
local hippo = require("hippodb_agent")

local DOCUMENT = [[
openapi: 3.0.3
servers: [{url: /v1}]
paths:
  /bins/{id}:
    get:
      operationId: getBin
      tags: [bins]
      parameters: [{name: X-Tenant, in: header, required: true, schema: {type: string}}]
    delete: {operationId: deleteBin, tags: [bins]}
  /photos:
    post: {operationId: addPhoto, servers: [{url: "https://upload.example.test"}]}
  /broken: {get: {parameters: 7}}
]]

local function agent_with(backends)
  local role = 'return hippo.agent({ name = "a", builtins = {}, backends = ' .. backends .. " })"
  return folders.with({ ["agent.lua"] = role, ["api.yaml"] = DOCUMENT })
end

local function describe_agent(agent)
  local about, names = assert(agent:request("describe")), {}
  for _, tool in ipairs(about.tools) do
    if not tool.builtin then names[#names + 1] = tool.name end
  end
  return names, table.concat(about.warnings, "\n")
end

local function failure(backends, variables)
  local opened, err = pcall(api_mock.open, agent_with(backends), variables)
  assert.is_false(opened)
  return tostring(err)
end

describe("a backend with an OpenAPI document", function()
  it("gets tools that carry its credentials, and asks before a DELETE", function()
    local mock <close> = api_mock.listen()
    local agent <close> = api_mock.open(
      agent_with(
        [[{
      shop = { url = "${URL}/v1", bearer = "secret", headers = { ["x-tenant"] = "t1" }, openapi = "api.yaml" } }]]
      ),
      { URL = mock.url }
    )
    local names, warnings = describe_agent(agent)
    assert.same({ "add_photo", "delete_bin", "get_bin" }, names)
    assert.matches("left out .*api.yaml:12: GET /broken: `parameters` must be a list", warnings)
    assert.matches("upload.example.test go to this backend's url", warnings)

    local call, waited = agent.run("get_bin", { id = "a b/c" })
    assert.same({ { ok = true }, false }, { call.result, waited })
    local sent = mock.requests[1]
    assert.same(
      { "/v1/bins/a%20b%2Fc", "Bearer secret", "t1" },
      { sent.target, sent.headers.authorization, sent.headers["x-tenant"] }
    )
    assert.is_true(agent.run("get_bin", { id = ".." }).is_error)
    assert.is_true(select(2, agent.run("delete_bin", { id = "7" })))
    assert.same({ 2, "DELETE" }, { #mock.requests, mock.requests[2].method })
  end)

  it("takes a prefix, a choice of operations, and a backend for another server", function()
    local mock <close> = api_mock.listen()
    local agent <close> = api_mock.open(
      agent_with([[{
      files = { url = "${URL}/files" },
      shop = { url = "${URL}", bearer = "secret", openapi = { file = "api.yaml", prefix = "shop_",
        only = { "bins", "add_" }, except = { "delete" },
          servers = { ["https://upload.example.test"] = "files" } } } }]]),
      { URL = mock.url }
    )
    assert.same({ "shop_add_photo", "shop_get_bin" }, (describe_agent(agent)))
    agent.run("shop_add_photo", {})
    assert.same({ "/files/photos" }, { mock.requests[1].target, mock.requests[1].headers.authorization })
  end)

  it("keeps apart the tools of two documents that use the same names", function()
    local agent <close> = api_mock.open(agent_with([[{
      a = { url = "${URL}", openapi = { file = "api.yaml", only = { "get_" } } },
      b = { url = "${URL}", openapi = { file = "api.yaml", only = { "get_" } } } }]]))
    assert.same({ "b_get_bin", "get_bin" }, (describe_agent(agent)))
  end)

  it("reads a document from a URL, and trusts it to name only its own server", function()
    local elsewhere = DOCUMENT:gsub("url: /v1", "url: https://elsewhere.example.test")
    local mock <close> = api_mock.listen({ ["/docs/api.yaml"] = DOCUMENT, ["/other.yaml"] = elsewhere })
    local agent <close> =
      api_mock.open(agent_with('{ shop = { openapi = "${URL}/docs/api.yaml" } }'), { URL = mock.url })
    agent.run("delete_bin", { id = "7" })
    assert.equal("/v1/bins/7", mock.requests[2].target)
    assert.matches("needs a url", failure('{ shop = { openapi = "${URL}/other.yaml" } }', { URL = mock.url }))
  end)

  it("names the setting that is wrong", function()
    assert.matches("backends.a.openapi: cannot read .*gone.yaml", failure('{ a = { openapi = "gone.yaml" } }'))
    assert.matches('did you mean "prefix"', failure('{ a = { openapi = { file = "api.yaml", prefx = "a" } } }'))
    assert.matches(
      'except: "remove" matches no',
      failure('{ a = { url = "${U}", openapi = { file = "api.yaml", except = { "remove" } } } }')
    )
  end)

  it("can be checked while the document's server is away", function()
    local mock <close> = api_mock.listen({}, true)
    local path = agent_with('{ a = { openapi = "${URL}/api.yaml?key=hidden" } }')
    local agent <close> = hippo.open(path, { offline = true, variables = { URL = mock.url } })
    assert.matches("/api.yaml: the server answered 404", select(2, describe_agent(agent)))
  end)
end)

local api_mock = require("support.api_mock")
local files = require("hippodb_agent.lib.files")
local folders = require("support.folders")
local fs = require("hippodb_agent.core.fs")
local hippo = require("hippodb_agent")
local provider = require("support.provider")

local DOCUMENT = [[
openapi: 3.0.3
security: [{password: []}, {in_query: []}, {token: []}]
components:
  securitySchemes:
    password: {type: http, scheme: basic}
    in_query: {type: apiKey, in: query, name: key}
    token: {type: http, scheme: bearer}
paths:
  /bikes:
    get:
      operationId: listBikes
      parameters: [{name: Api-Version, in: header, required: true, schema: {type: string, default: "2026-01"}}]
]]

local function create(env, ...)
  local folder = folders.with({ ["api.yaml"] = DOCUMENT })
  local argv = { os.getenv("HIPPO"), "create", folder .. "/desk", "--openapi", folder .. "/api.yaml", "--yes", ... }
  local result = assert(hippo.exec(argv, { env = env, timeout_ms = 120000 }))
  assert(result.ok, result.stdout .. result.stderr)
  return folder .. "/desk", folder .. "/api.yaml"
end

describe("an agent that the creator wrote", function()
  it("uses a token rather than a password, and sends a header's default as an imported tool does", function()
    local mock <close> = api_mock.listen()
    local written, document = create(nil)
    local role = 'return hippo.agent({ name = "a", backends = { b = { url = %q, bearer = "t0", openapi = %q } } })'
    for _, path in ipairs({ written, folders.with({ ["agent.lua"] = role:format(mock.url, document) }) }) do
      local agent <close> = api_mock.open(path, { DESK_API_URL = mock.url, DESK_API_TOKEN = "t0" })
      for version, args in pairs({ ["2026-01"] = {}, ["2027-01"] = { ["Api-Version"] = "2027-01" } }) do
        agent.run("list_bikes", args)
        local headers = table.remove(mock.requests).headers
        assert.same({ "Bearer t0", version }, { headers.authorization, headers["api-version"] })
      end
    end
  end)

  it("tells an editor where the types are", function()
    local settings = hippo.json.decode(files.read(create(nil) .. "/.luarc.json"))
    local library = settings["workspace.library"][1]
    assert.is_truthy(fs.stat(library .. "/hippodb_agent/init.lua") or library:find("/annotations$"))
  end)

  it("has the keywords and examples that a model wrote, as text", function()
    local words = { name = "list_bikes", keywords = { 'cycle" os.exit()' }, examples = { "Anything to ride?" } }
    local model <close> = provider.start({ hippo.json.encode({ tools = { words } }) })
    local env = { LLM_BASE_URL = model.url, LLM_API_KEY = "k", LUA_PATH = os.getenv("LUA_PATH") }
    local tool = dofile(create(env, "--model", "openai/gpt-4o-mini") .. "/tools/bikes.lua")[1]
    assert.same({ words.keywords, words.examples, "GET /bikes" }, { tool.keywords, tool.examples, tool.route })
  end)
end)

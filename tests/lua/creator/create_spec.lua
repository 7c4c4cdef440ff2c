local files = require("hippodb_agent.lib.files")
local folders = require("support.folders")
local fs = require("hippodb_agent.core.fs")
local hippo = require("hippodb_agent")
local yaml = require("hippodb_agent.lib.yaml")

local function run(folder, ...)
  return assert(hippo.exec({ os.getenv("HIPPO"), ... }, { cwd = folder, timeout_ms = 120000 }))
end

local function assert_lints(folder)
  local result = assert(hippo.exec({ "luacheck", "--no-color", "--quiet", folder }, { timeout_ms = 120000 }))
  assert(result.ok, result.stdout)
end

describe("hippo create --yes", function()
  it("writes a starter that passes its checks", function()
    local folder = folders.with()
    local result = run(folder, "create", "My Shop", "--yes")
    assert(result.ok, result.stderr)
    assert.same(
      { ".env.example", ".gitignore", ".luarc.json", "README.md", "agent.lua", "seed.yaml", "spec", "tools" },
      fs.list(folder .. "/My Shop")
    )
    assert.matches("my_shop: ok", run(folder, "check", "My Shop").stdout)
    assert.matches("1 success", run(folder .. "/My Shop", "test", ".").stdout)
    assert_lints(folder)
  end)

  it("writes nothing if it would replace a file, unless forced, and never touches .env", function()
    local folder = folders.with({ ["a/seed.yaml"] = "# mine\n", ["a/.env"] = "KEPT=1\n" })
    local refused = run(folder, "create", "a", "--yes")
    assert.same({ 1, { ".env", "seed.yaml" } }, { refused.code, fs.list(folder .. "/a") })
    assert.matches("nothing was written: a already has seed.yaml; %-%-force", refused.stderr)
    assert.is_true(run(folder, "create", "a", "--yes", "--force").ok)
    assert.is_true(run(folder, "create", "a", "--yes").ok)
    assert.equal("KEPT=1\n", files.read(folder .. "/a/.env"))
  end)

  it("names the fault of a broken document, and writes nothing", function()
    local folder = folders.with({ ["api.yaml"] = "openapi: 3.0.0\npaths:\n\t/a: {}\n" })
    local result = run(folder, "create", "a", "--openapi", "api.yaml", "--yes")
    assert.same({ 1, { "api.yaml" } }, { result.code, fs.list(folder) })
    assert.matches("^hippo: api.yaml:3: found character that cannot start a value, such as a tab", result.stderr)
  end)

  it("reports a bad operation, and keeps the rest", function()
    local folder = folders.with({ ["api.yaml"] = "openapi: 3.0.0\npaths:\n  /a: {get: {}, put: {parameters: [1]}}\n" })
    local result = run(folder, "create", "a", "--openapi", "api.yaml", "--yes")
    assert(result.ok, result.stderr)
    assert.matches("left out: api.yaml:3: PUT /a: parameter 1 must be a mapping", result.stderr)
    assert.matches("with 1 tool", result.stdout)
  end)

  it("gives a next command that can be pasted into a shell", function()
    local result = run(folders.with(), "create", "Bob's desk", "--yes")
    assert.matches([[hippo chat 'Bob'\''s desk']], result.stdout, 1, true)
  end)

  it("says that the interview needs a model", function()
    local result = run(folders.with(), "create", "a")
    assert.equal(1, result.code)
    assert.matches("with %-%-yes none is needed", result.stderr)
  end)

  it("holds the interview on standard input when --yes is not given", function()
    local model <close> =
      require("support.provider").start({ "What for?", { call = "creator_generate", args = {} }, "Done." })
    local folder, env = folders.with(), { MODEL = "openai/gpt-4o-mini", LLM_BASE_URL = model.url, LLM_API_KEY = "key" }
    local options = { cwd = folder, env = env, stdin = "An agent\nWrite it\n", timeout_ms = 120000 }
    local result = assert(hippo.exec({ os.getenv("HIPPO"), "create", "a" }, options))
    assert(result.ok, result.stderr)
    assert.matches("What for%?.*Done%.", result.stdout)
    assert.same({ { "a" }, {} }, { fs.list(folder), model.refusals })
    options.stdin = ""
    assert.matches("no agent was written", hippo.exec({ os.getenv("HIPPO"), "create", "b" }, options).stderr)
  end)

  it("gives the API's credentials to no server on another origin", function()
    local function at(id, url) return { get = { operationId = id, servers = url and { { url = url } } } } end
    local folder = folders.with({
      ["api.json"] = {
        openapi = "3.1.0",
        info = { title = "Shop" },
        servers = { { url = "https://api.example.test" } },
        security = { { token = hippo.array() } },
        components = { securitySchemes = { token = { type = "http", scheme = "bearer" } } },
        paths = {
          ["/a"] = at("a"),
          ["/b"] = at("b", "https://api.example.test/v2"),
          ["/c"] = at("c", "https://far.test"),
        },
      },
    })
    assert(run(folder, "create", "shop", "--openapi", "api.json", "--yes").ok)
    local backends = require("hippodb_agent.agent.loader").load({ path = folder .. "/shop" }).role.backends
    assert.same({ "${SHOP_API_TOKEN}", "${SHOP_FAR_API_TOKEN}" }, { backends.api.bearer, backends.far.bearer })
  end)

  it("keeps a document's text as text, whatever it holds", function()
    local awkward = '"]] ]==] \\ \0 \r\n--[[ @cases@ %1 ${HOME} {manifest} <b> '
      .. '\u{202E}\u{2028}\u{85} é🙂: #" .. error() .. "'
    local folder = folders.with({
      ["api.json"] = {
        openapi = "3.1.0",
        info = { title = awkward },
        servers = { { url = "https://example.test/${OPENAI_API_KEY}\nMODEL=other" } },
        tags = { { name = "../../up", description = awkward } },
        components = {
          securitySchemes = {
            key = { type = "apiKey", ["in"] = "header", name = "K", description = awkward },
          },
        },
        paths = {
          ['/a"]]/{end}'] = {
            post = {
              operationId = "end",
              summary = awkward:rep(3),
              tags = { "../../up" },
              requestBody = {
                content = {
                  ["application/json"] = {
                    schema = {
                      required = { awkward:sub(1, 20), "while" },
                      properties = {
                        [awkward:sub(1, 20)] = { enum = { awkward, hippo.null }, description = awkward:rep(9) },
                        ["while"] = { type = "string", pattern = "^\\d{3}-[A-F]+$" },
                        big = { default = hippo.json.decode("123456789012345678901234567890") },
                        none = { type = "array", default = hippo.array() },
                      },
                    },
                  },
                },
              },
            },
          },
          ["/b"] = { get = { summary = awkward } },
        },
      },
    })
    local result = run(folder, "create", "a", "--openapi", "api.json", "--yes")
    assert(result.ok, result.stderr)
    assert.matches("2 successes / 0 failures / 0 errors / 0 pending", result.stdout)
    assert.same({ "b.lua", "up.lua" }, fs.list(folder .. "/a/tools"))
    assert_lints(folder)

    local api = assert(require("hippodb_agent.features.openapi").read(folder .. "/api.json"))
    local read, written = api.operations[1], dofile(folder .. "/a/tools/up.lua")[1]
    assert.same({ read.description, read.parameters }, { written.description, written.parameters })
    assert.is_nil(files.read(folder .. "/a/tools/up.lua"):find("\u{202E}"))
    assert.equal(api.groups.up, yaml.decode(files.read(folder .. "/a/seed.yaml")).concepts[1].description)
    for _, variable in
      ipairs(require("hippodb_agent.agent.settings.dotenv").parse(files.read(folder .. "/a/.env.example"), ""))
    do
      assert.equal("", variable.value)
    end
    assert.matches("^# [^\n]*\\<b\\>", files.read(folder .. "/a/README.md"))
    assert.equal(1, select(2, dofile(folder .. "/a/agent.lua").system_prompt:gsub("{manifest}", "")))
  end)
end)

local agents = require("support.agents")
local documents = require("support.documents")
local files = require("hippodb_agent.lib.files")
local folders = require("support.folders")
local fs = require("hippodb_agent.core.fs")
local hippo = require("hippodb_agent")
local http = require("hippodb_agent.serve.http")

local AGENT = 'return hippo.agent({ name = "a", knowledge = { docs = { path = "." } } })'

local function sources(agent, query, args) return agents.pluck(documents.search(agent, query, args), "source") end

-- An embedder that knows one thing: an automobile is a car.
local function embedder()
  local self = { texts = {} }
  self.server = assert(http.listen({
    host = "127.0.0.1",
    port = 0,
    handler = function(request, response)
      if self.is_down then return response:json(400, { error = { message = "no" } }) end
      local data = {}
      for i, text in ipairs(hippo.json.decode(request.body).input) do
        table.insert(self.texts, text)
        data[i] = { embedding = (text:find("car") or text:find("automobile")) and { 1, 0.1 } or { 0.1, 1 } }
      end
      response:json(200, { data = data })
    end,
  }))
  local url = ("http://127.0.0.1:%d/v1"):format(self.server.port)
  self.options =
    { offline = true, settings = { embedding_model = "openai/e", embedding_base_url = url, openai_api_key = "k" } }
  return setmetatable(self, { __close = function() self.server:close() end })
end

describe("the index of an agent's documents", function()
  it("follows files that are added, changed and removed", function()
    local agent <close>, folder = documents.open({ ["a.md"] = "Lunch is at noon.", ["b.md"] = "Lunch is free." })
    assert.equal(2, #sources(agent, "lunch"))
    assert(fs.write_private(folder .. "/a.md", "Lunch is at nine."))
    assert(fs.write_private(folder .. "/new/c.md", "Dinner is at six."))
    assert(os.remove(folder .. "/b.md"))
    assert.same({ "Lunch is at nine." }, agents.pluck(documents.search(agent, "lunch"), "text"))
    assert.same({ { "new/c.md" }, {} }, { sources(agent, "dinner"), sources(agent, "noon free") })
  end)

  it("finds a file by its name, and a row without the rows beside it", function()
    local agent <close> = documents.open({ ["parking-rules.md"] = "Use bay 4.", ["a.csv"] = "a,b\nx,1\nbolt,2\ny,3\n" })
    assert.same({ "parking-rules.md" }, sources(agent, "parking"))
    assert.same({ "a: bolt | b: 2" }, agents.pluck(documents.search(agent, "bolt"), "text"))
  end)

  it("finds a passage in any of many files, after some have gone", function()
    local many = {}
    for i = 1, 3 do
      many[i .. ".csv"] = "part,shelf\n" .. ("bolt,low\n"):rep(3000) .. ("widget%d,top\n"):format(i)
    end
    local agent <close>, folder = documents.open(many)
    assert.same({ "2.csv" }, sources(agent, "widget2"))
    assert(os.remove(folder .. "/2.csv"))
    assert.same(
      { { "1.csv" }, {}, { "3.csv" } },
      { sources(agent, "widget1"), sources(agent, "widget2"), sources(agent, "widget3") }
    )
  end)

  it("never takes in hidden files, the agent's data, or what a link leads out to", function()
    local outside = folders.with({ ["private.txt"] = "walrus" })
    local folder = folders.with({
      ["agent.lua"] = AGENT,
      [".env"] = "DATA_DIR=data\n# walrus",
      [".notes.md"] = "walrus",
      [".git/a.txt"] = "walrus",
      ["data/export.txt"] = "walrus",
      ["zoo.txt"] = "The walrus is fed at two.",
    })
    for name, target in pairs({
      ["env.txt"] = ".env",
      ["out.txt"] = outside .. "/private.txt",
      away = outside,
      loop = ".",
    }) do
      assert.equal(0, hippo.exec({ "ln", "-s", target, folder .. "/" .. name }).code)
    end
    local agent <close> = hippo.open(folder, { offline = true })
    assert.same({ "zoo.txt" }, sources(agent, "walrus"))
    assert.matches("out.txt was not indexed: it is a link that leads outside", table.concat(documents.problems(agent)))
  end)

  it("keeps nothing of a removed file, and starts again if it is damaged", function()
    local folder = folders.with({ ["agent.lua"] = AGENT, ["a.txt"] = "walrus", ["b.txt"] = "narwhal" })
    local function search(query)
      local agent <close> = hippo.open(folder, { offline = true })
      return sources(agent, query)
    end
    assert.same({ "b.txt" }, search("narwhal"))
    assert(os.remove(folder .. "/b.txt"))
    assert.same({}, search("narwhal"))
    assert.is_nil(require("support.memory").files_holding(folder, "narwhal")[1])
    local path = folder .. "/.hippo/cache/a.knowledge"
    for _, kept in ipairs({ 0, 8192 }) do
      local bytes = files.read(path)
      assert(fs.write_private(path, bytes:sub(1, kept) .. ("x"):rep(#bytes - kept)))
      assert.same({ "a.txt" }, search("walrus"))
    end
  end)

  it("finds by meaning, and embeds only what is new, masked", function()
    local service <close> = embedder()
    local folder = folders.with({
      ["agent.lua"] = AGENT,
      ["a.md"] = "# Fleet\n\nBook a car from kim@example.com.\n\n## Bikes\n\nTake any.",
      ["b.md"] = "Lunch is free.",
    })
    local function search()
      local agent <close> = hippo.open(folder, service.options)
      return documents.search(agent, "automobile")[1].text
    end
    assert.matches("Book a car from kim@example.com", search())
    assert.not_matches("kim@", table.concat(service.texts))
    service.texts = {}
    assert(fs.write_private(folder .. "/a.md", files.read(folder .. "/a.md") .. " Wear a helmet."))
    search()
    assert.same({ "Fleet\nBikes\n## Bikes\n\nTake any. Wear a helmet.", "automobile" }, service.texts)
  end)

  it("goes by words while the embedder fails, and says so", function()
    local service <close> = embedder()
    service.is_down = true
    local agent <close> =
      hippo.open(folders.with({ ["agent.lua"] = AGENT, ["b.md"] = "Lunch is free." }), service.options)
    assert.same({ "b.md" }, sources(agent, "lunch"))
    assert.matches("by words alone", table.concat(agent:request("describe").warnings))
  end)

  it("serves a reloaded agent, without the folders that it has lost", function()
    local role = 'return hippo.agent({ name = "a", knowledge = { %s } })'
    local folder =
      folders.with({ ["agent.lua"] = role:format('a = "a", b = "b"'), ["a/1.txt"] = "walrus", ["b/2.txt"] = "walrus" })
    local agent <close> = hippo.open(folder, { offline = true, settings = { data_dir = ":memory:" } })
    assert.same({ "2.txt" }, sources(agent, "walrus", { knowledge = { "b" } }))
    assert(fs.write_private(folder .. "/agent.lua", role:format('a = "a"')))
    assert(agent:reload())
    assert.same({ "1.txt" }, sources(agent, "walrus"))
  end)

  it("is searched by hippo knowledge, and a missing folder fails hippo check", function()
    local folder = folders.with({ ["agent.lua"] = AGENT, ["hr/a.md"] = "# Pay\n\nIt comes on Fridays." })
    local command = { os.getenv("HIPPO"), "knowledge", folder, "--limit", "1", "--json" }
    local first, second = assert(hippo.exec(command, { stdin = "when is pay due\n\n" })).stdout:match("^(.-)\n(.-)\n$")
    assert.same({ "hr/a.md", '{"results":[]}' }, { hippo.json.decode(first).results[1].source, second })
    assert(fs.write_private(folder .. "/agent.lua", (AGENT:gsub('"%."', '"dosc"'))))
    local checked = assert(hippo.exec({ os.getenv("HIPPO"), "check", folder }))
    assert.same(
      { 1, "dosc is not a folder" },
      { checked.code, (checked.stdout .. checked.stderr):match("dosc is not a folder") }
    )
  end)

  it("is declared by name", function()
    assert.error_matches(
      function() hippo.agent({ name = "a", knowledge = { path = "docs" } }) end,
      "expected folders by name"
    )
    assert.error_matches(
      function() hippo.agent({ name = "a", knowledge = { a = { pth = "docs" } } }) end,
      "knowledge.a"
    )
  end)
end)

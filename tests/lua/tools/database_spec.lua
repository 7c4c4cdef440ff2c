local folders = require("support.folders")
local fs = require("hippodb_agent.core.fs")
local hippo = require("hippodb_agent")
local testing = require("hippodb_agent.testing")

local SCHEMA = [[
CREATE TABLE people(id INTEGER PRIMARY KEY, name TEXT NOT NULL, street TEXT, score REAL, photo BLOB);
CREATE TABLE orders(id INTEGER PRIMARY KEY, person INTEGER REFERENCES people);
INSERT INTO people VALUES(1, 'Zoë', '12 Elm Road', 1.5, x'0102'), (9007199254740993, 'O''Hara', NULL, NULL, NULL);]]
local ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "

local function open(backend, tool, options)
  local dir = folders.with({
    ["agent.lua"] = ([[return hippo.agent({ name = "sql", backends = { db = { sqlite = "shop.db", %s } }, tools = {
      hippo.tool({ name = "sql", %s parameters = { type = "object" },
        run = function(args, ctx) return ctx.api:query(args.sql, args.params) end }) } })]]):format(
      backend or "",
      tool or ""
    ),
  })
  assert(hippo.exec({ "sqlite3", dir .. "/shop.db", SCHEMA }).ok)
  local agent = testing.open(dir, options)
  return agent, function(sql, params) return agent:call("sql", { sql = sql, params = params }) end, dir
end

local function refused(pattern, result, err)
  assert.is_nil(result)
  assert.matches(pattern, err.message)
end

describe("an SQLite backend", function()
  it("gives rows with their own types, and takes values only as values", function()
    local _ <close>, query = open()
    assert.equal(
      '[{"id":1,"name":"Zoë","score":1.5,"photo":{"blob_bytes":2}},'
        .. '{"id":9007199254740993,"name":"O\'Hara","score":null,"photo":null}]',
      hippo.json.encode(query("SELECT id, name, score, photo FROM people"))
    )
    assert.equal(9007199254740993, query("SELECT id FROM people WHERE name = ?; -- by name", { "O'Hara" })[1].id)
    assert.equal("[]", hippo.json.encode(query("SELECT id FROM people WHERE name = :name", { name = "' OR 1=1 --" })))
    assert.equal("id", query("PRAGMA table_info(people)")[1].name)
  end)

  it("names what is wrong with a statement, rather than give a wrong answer", function()
    local _ <close>, query = open()
    refused("takes 2 parameters, and got 1", query("SELECT ?, ?", { 1 }))
    refused("%(:b%)", query("SELECT :a, :b", { a = 1 }))
    refused("parameter 1", query("SELECT ?", { { 1, 2 } }))
    refused('no such column: "?nmae', query('SELECT "nmae" FROM people'))
    refused("two columns are named id", query("SELECT p.id, o.id FROM people p, orders o"))
    refused("exactly one statement", query("SELECT 1; SELECT 2"))
    refused("more than 1000 rows", query(ENDLESS .. "SELECT i FROM n"))
  end)

  it("changes no file unless the backend and the tool both may write", function()
    for _, fields in ipairs({ {}, { "write = true", 'effect = "read",' } }) do
      local _ <close>, query = open(table.unpack(fields))
      refused("read%-only", query("DELETE FROM people"))
      assert.equal(2, #query("SELECT id FROM people"))
    end
    local _ <close>, query, dir = open("write = true")
    for _, sql in ipairs({ "ATTACH ? AS other", "VACUUM INTO ?", "SELECT load_extension(?)" }) do
      assert.is_nil((query(sql, { dir .. "/other.db" })))
    end
    refused("pragmas", query("PRAGMA hard_heap_limit = 1"))
    assert.is_nil((fs.stat(dir .. "/other.db")))
  end)

  it("commits a write whole or not at all", function()
    local _ <close>, query = open("write = true, max_rows = 1")
    assert.same({ changes = 1, last_id = 7 }, query("INSERT INTO orders VALUES(?, ?)", { 7, 1 }))
    refused("FOREIGN KEY", query("INSERT INTO orders VALUES(8, 404)"))
    refused("more than 1 rows", query("UPDATE people SET name = 'x' RETURNING id"))
    assert.same({ { n = 0 } }, query("SELECT count(*) AS n FROM people WHERE name = 'x'"))
  end)

  it("has a masked column masked under another name too, and takes its value back", function()
    local agent <close> = open("write = true")
    local function query(sql, params)
      return assert(agent:call("sql", { sql = sql, params = params }, { conversation = "c" }))
    end
    local rows =
      query("WITH a AS (SELECT street AS s, name FROM people WHERE id = 1) SELECT s AS place, name AS who FROM a")
    assert.same({ { place = "<ADDRESS_1>", who = "Zoë" } }, rows)
    assert.equal(1, query("UPDATE people SET street = ? WHERE name = 'O''Hara'", { "<ADDRESS_1>" }).changes)
    assert.same({ { n = 1, place = "x" } }, query("SELECT count(DISTINCT street) AS n, 'x' AS place FROM people"))
  end)

  it("reads afresh and writes once in a tool that has waited, however its statements begin", function()
    local _ <close>, _, dir = open()
    local function run(_, ctx)
      local before = ctx.api:query("/* count */ WITH a AS (SELECT * FROM orders) SELECT count(*) AS n FROM a")
      ctx.api:query("CREATE TABLE notes(text)")
      assert(ctx.api:query("WITH a AS (SELECT 1) INSERT INTO orders(person) SELECT * FROM a"))
      ctx.ask("Go on?", { type = "boolean" })
      return { before[1].n, ctx.api:query("SELECT count(*) AS n FROM orders")[1].n }
    end
    local agent <close> = require("support.safety").open({
      backends = { db = { sqlite = dir .. "/shop.db", write = true } },
      tools = { hippo.tool({ name = "order", run = run }) },
    })
    local question = agent:play({ { call = "order" } }).questions[1]
    assert.same({ 1, 1 }, agent:answer(question.id, true).calls[1].result)
  end)

  it("is ended by the tool's timeout, while other calls go on", function()
    local agent <close>, query = open("write = true", "timeout_ms = 400,")
    local slow = hippo.spawn(query, ENDLESS .. "INSERT INTO orders(person) SELECT count(*) FROM n")
    assert(agent:call("calc_expression", { expression = "1 + 1" }))
    assert.is_false(slow:done())
    assert.equal("timeout", select(2, slow:wait()).code)
    assert.equal(1, query("INSERT INTO orders(person) VALUES(1)").last_id)
  end)

  it("is reported by the check when its file is missing, and can have a stand-in", function()
    local agent <close>, _, dir = open()
    os.remove(dir .. "/shop.db")
    assert.matches("there is no file .*shop.db", table.concat(agent:request("check").warnings))
    local _ <close>, query =
      open(nil, nil, { backends = { db = function(asked) return { { sql = asked.sql, params = asked.params } } end } })
    assert.same({ { sql = "SELECT ?", params = { 4 } } }, query("SELECT ?", { 4 }))
  end)
end)

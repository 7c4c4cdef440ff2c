local files = require("hippodb_agent.lib.files")
local fs = require("hippodb_agent.core.fs")
local hippo = require("hippodb_agent")
local store = require("support.store")

local ok, failure = store.ok, store.failure

local FIXTURES = "tests/fixtures/memory/"

-- Prints the number of each concept once it is reported stored, or the code of the failure.
local WRITER = [[
  for number = 1, %d do
    local facts = { a = "a" .. number, b = "b" .. number }
    local reply, err = memory:learn("%s" .. number, { description = ("x "):rep(500), facts = facts })
    print(reply and number or err.code)
    if not reply then break end
  end
]]

describe("the store's files", function()
  local data, memory
  before_each(function()
    data = assert(fs.mkdtemp())
    memory = hippo.memory({ data = data })
  end)
  after_each(function() memory:close() end)

  local function assert_stored(prefix, count)
    for number = 1, count do
      local found = ok(memory:search(prefix .. number)).results[1]
      assert.same({ a = "a" .. number, b = "b" .. number }, ok(memory:inspect(found.id)).facts)
    end
  end

  it("lose nothing that was reported when the writer is killed", function()
    for round, writes in ipairs({ 1, 9, 40 }) do
      local prefix = ("r%dn"):format(round)
      local writer <close> = store.start(data, WRITER:format(1e6, prefix))
      for number = 1, writes do
        assert.equal(tostring(number), writer:read_line(20000))
      end
      writer:kill("KILL")
      assert_stored(prefix, tonumber(writer:wait(20000).stdout:match("(%d+)\n$")) or writes)
    end
    local stats = ok(memory:stats())
    assert.equal(2 * stats.concepts, stats.facts)
  end)

  it("report a full disk, and keep all that came before", function()
    local writer <close> = store.start(data, WRITER:format(1e6, "n"), "trap '' XFSZ; ulimit -f 600")
    local stored, code = writer:wait(20000).stdout:match("(%d+)\n(%S+)\n$")
    assert.equal("disk_full", code)
    assert_stored("n", tonumber(stored))
    assert.equal(tonumber(stored), ok(memory:stats()).concepts)
    ok(memory:learn("afterwards"))
  end)

  it("take writes from several processes at once, from their creation on", function()
    local first <close>, second = store.start(data, WRITER:format(30, "p")), store.start(data, WRITER:format(30, "q"))
    for number = 1, 30 do
      ok(memory:log_conversation({ request = "mine " .. number }))
    end
    assert.matches("\n30\n$", first:wait(60000).stdout)
    assert.matches("\n30\n$", second:wait(60000).stdout)
    assert_stored("p", 30)
    assert_stored("q", 30)
    assert.equal(30, ok(memory:stats()).turns)
  end)

  it("show what another process logged, erased or deleted", function()
    local function elsewhere(script) assert.equal(0, store.start(data, script):wait(20000).code) end
    ok(memory:log_conversation({ request = "plum" }))
    assert.equal(1, #ok(memory:recall("plum")).results)
    elsewhere('assert(memory:erase({ text = "plum" })) assert(memory:log_conversation({ request = "pear" }))')
    assert.same({ "pear" }, store.pluck(ok(memory:recall("plum pear")).results, "text"))
    assert.same({}, ok(memory:recall("plum")).results)
    elsewhere("assert(memory:delete_fabric())")
    assert.same({}, ok(memory:recall("pear")).results)
    ok(memory:learn("after"))
    elsewhere('assert(memory:inspect("after"))')
  end)

  it("serve many users at once within 256 descriptors", function()
    local script = [[
      local tasks = {}
      for user = 1, 300 do
        tasks[user] = hippo.spawn(function()
          local own = memory:fabric("u" .. user)
          assert(own:log_conversation({ request = "secret s" .. user }))
          local results = assert(own:recall("secret")).results
          assert(#results == 1 and results[1].text == "secret s" .. user)
        end)
      end
      for _, task in ipairs(tasks) do task:wait() end
    ]]
    local result = store.start(data, script, "ulimit -n 256"):wait(120000)
    assert.same({ 0, "" }, { result.code, result.stderr })
  end)

  it("are worked on while the loop and other fabrics go on", function()
    ok(memory:learn("first"))
    local holder <close> = assert(hippo.exec({ "sqlite3", data .. "/memory/default.fabric" }, { stream = true }))
    holder:write("BEGIN IMMEDIATE; SELECT 'locked';\n")
    assert.equal("locked", holder:read_line(20000))
    local blocked = hippo.spawn(memory.learn, memory, "second")
    ok(memory:fabric("other"):learn("third"))
    assert.is_false(blocked:done())
    holder:end_input()
    assert.is_true(ok(blocked:wait()).created)
  end)

  it("are read while every thread that may write is waiting", function()
    local lock = {}
    for index = 1, 5 do
      ok(memory:fabric("w" .. index):learn("first"))
      lock[index] = ("ATTACH '%s/memory/w%d.fabric' AS w%d;"):format(data, index, index)
    end
    local holder <close> = assert(hippo.exec({ "sqlite3" }, { stream = true }))
    holder:write(table.concat(lock) .. "BEGIN IMMEDIATE; SELECT 'locked';\n")
    assert.equal("locked", holder:read_line(20000))
    local blocked = {}
    for index = 1, 5 do
      blocked[index] = hippo.spawn(memory.learn, memory:fabric("w" .. index), "second")
    end
    ok(hippo.spawn(memory.recall, memory, "x"):wait())
    holder:end_input()
    for _, task in ipairs(blocked) do
      ok(task:wait())
    end
  end)

  it("are readable by their owner alone", function()
    ok(memory:learn("x"))
    for _, name in ipairs({ "", table.unpack((assert(fs.list(data .. "/memory")))) }) do
      assert.equal(0, fs.stat(data .. "/memory/" .. name).mode & 63)
    end
  end)

  it("open in every format that was ever released", function()
    local opened = 0
    for _, name in ipairs(assert(fs.list(FIXTURES))) do
      local stem = name:match("^(.*)%.fabric$")
      if stem then
        local old <close> = hippo.memory({ data = store.with_file(FIXTURES .. name) })
        local expected = memory:fabric(stem)
        ok(expected:import(assert(files.read(FIXTURES .. stem .. ".jsonl"))))
        assert.equal(ok(expected:export()).text, ok(old:export()).text)
        for _, query in ipairs({
          "old blue",
          "stoneware firing",
          "倉庫",
          "b7 glazes",
          "pyrometer",
          "Ines in April 2026",
        }) do
          local results = ok(old:recall(query)).results
          assert.is_table(results[1])
          assert.same(ok(expected:recall(query)).results, results)
        end
        ok(old:undo_merge("k1"))
        opened = opened + 1
      end
    end
    assert.is_true(opened > 0)
  end)

  it("are refused untouched if they are newer, or not fabrics", function()
    local bytes = assert(files.read(FIXTURES .. "format-1.fabric"))
    for content, problem in pairs({
      [bytes:sub(1, 60) .. string.pack(">I4", 999) .. bytes:sub(65)] = "has format 999",
      [bytes:sub(1, 68) .. "Else" .. bytes:sub(73)] = "is not a memory fabric",
      [("Dear diary, "):rep(100)] = "not a database",
    }) do
      local folder, path = store.with_file(FIXTURES .. "format-1.fabric")
      assert(fs.write_private(path, content))
      local other <close> = hippo.memory({ data = folder })
      for _, err in ipairs({ failure(other:learn("x")), failure(other:think("x")), failure(other:delete_fabric()) }) do
        assert.equal("format", err.code)
        assert.matches(problem, err.message)
      end
      assert.is_true(content == files.read(path))
    end
  end)
end)

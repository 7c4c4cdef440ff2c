local fs = require("hippodb_agent.core.fs")
local hippo = require("hippodb_agent")
local store = require("support.store")

local TURNS = '{"id":"a","text":"I adopted a \\u001b[2J puppy","speaker":"Ann","session":1}\n'
  .. '{"id":"b","text":"Tea time","session":2}\n'

describe("hippo memory", function()
  local data
  before_each(function() data = assert(fs.mkdtemp()) end)

  local function run(stdin, ...)
    local argv = { os.getenv("HIPPO"), "memory", ... }
    return assert(hippo.exec(table.move({ "--data", data }, 1, 2, #argv + 1, argv), { stdin = stdin }))
  end

  local function ids(line) return store.pluck(hippo.json.decode(line).results, "id") end

  it("imports, and answers each line with a line", function()
    assert.equal("Stored 2 records.\n", run(TURNS, "import", "-").stdout)
    local first, second, third =
      run("\239\187\191puppies\r\n\ntea\n", "think", "--json").stdout:match("^(.-)\n(.-)\n(.-)\n$")
    assert.same({ { "a" }, {}, { "b" } }, { ids(first), ids(second), ids(third) })
    assert.matches("%[a%] Ann: I adopted a  %[2J puppy", run("adopted", "think").stdout)
  end)

  it("gives an id back as the number or the text that it was, whatever the other lines hold", function()
    run('{"id":7,"text":"kiln","session":1}\n{"id":"7","text":"glaze","session":2}\n', "import", "-")
    local answers = {}
    for line in run('kiln\n \n"\n\255\0 glaze\nNOT (\nkiln', "think", "--json").stdout:gmatch("(.-)\n") do
      answers[#answers + 1] = ids(line)
    end
    assert.same({ { 7 }, {}, {}, { "7" }, {}, { 7 } }, answers)
  end)

  it("fails when its output cannot be written", function()
    run(TURNS, "import", "-")
    for _, verb in ipairs({ "export", "report --json", "think" }) do
      local script = ('"$0" memory %s --data "$1" >/dev/full'):format(verb)
      local result = hippo.exec({ "sh", "-c", script, os.getenv("HIPPO"), data }, { stdin = "tea\n" })
      assert.same({ 1, "hippo: cannot write the output: No space left on device\n" }, { result.code, result.stderr })
    end
  end)

  it("refuses an empty --data, as an unset variable leaves it", function()
    data = ""
    assert.matches("^hippo: %-%-data: expected a folder", run(TURNS, "import", "-").stderr)
  end)

  it("names the file and line of a bad record", function()
    local path = data .. "/turns.jsonl"
    assert(fs.write_private(path, TURNS .. '{"id":"c"}\n'))
    local result = run("", "import", path)
    assert.same(
      { 1, "hippo: " .. path .. ":3: text is required; nothing was stored\n" },
      { result.code, result.stderr }
    )
  end)

  it("names the fields that it does not keep", function()
    local result = run('{"id":1,"text":"a","timestamp":"2023-05-08"}\n{"id":2,"text":"b","timestamp":1}', "import", "-")
    assert.same({ 0, "hippo: these fields were not stored: timestamp\n" }, { result.code, result.stderr })
  end)

  it("says so when the fabric does not exist", function()
    local result = run("x\n", "think", "--fabric", "typo")
    assert.same({ 1, "hippo: Fabric 'typo' not found\n" }, { result.code, result.stderr })
  end)

  it("exports what it can import, and reports on it", function()
    local memory <close> = hippo.memory({ data = data })
    store.furnish(memory)
    local export = run("", "export").stdout
    assert.equal(0, run(export, "import", "-", "--fabric", "copy").code)
    assert.equal(export, run("", "export", "--fabric", "copy").stdout)
    local report = hippo.json.decode(run("", "report", "--json").stdout)
    assert.same(
      { 1, "Blue kiln", 2 },
      { report.concepts_by_type.DEVICE, report.top_activated[1].label, report.health.orphans }
    )
    assert.matches("HEALTH\n  edges a concept", run("", "report").stdout)
  end)

  it("erases only when told to", function()
    run(TURNS, "import", "-")
    assert.equal(1, run("", "erase").code)
    assert.equal(1, run("n\n", "erase").code)
    assert.matches("turns 1", run("y\n", "erase", "--text", "tea").stdout)
    assert.same({ "a" }, ids(run("adopted tea", "think", "--json").stdout))
    assert.equal(0, run("", "erase", "--yes").code)
    assert.same({}, fs.list(data .. "/memory"))
  end)

  it("keeps times in UTC, whatever the host's zone", function()
    run(
      table.concat({
        '{"record":"hippo_memory_export","version":1}',
        '{"record":"concept","n":1,"id":"x","label":"late","writtenAt":"2026-03-10T23:30:00Z"}',
        '{"record":"end"}',
      }, "\n"),
      "import",
      "-"
    )
    for _, zone in ipairs({ "JST-9", "PST8" }) do
      for as_of, found in pairs({
        ["2026-03-11"] = "x",
        ["2026-03-11T00:00:00"] = "x",
        ["2026-03-11T08:00:00+09:00"] = false,
      }) do
        local argv = { os.getenv("HIPPO"), "memory", "think", "--json", "--data", data, "--as-of", as_of }
        assert.equal(found, ids(hippo.exec(argv, { stdin = "late\n", env = { TZ = zone } }).stdout)[1] or false)
      end
    end
  end)
end)

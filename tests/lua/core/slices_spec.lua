local hippo = require("hippodb_agent")
local slices = require("hippodb_agent.lib.slices")

local json = hippo.json

local function rows(count)
  local list = {}
  for i = 1, count do
    list[i] = { id = i, tags = hippo.array(), note = i % 7 == 0 and hippo.null or 'a "row"' }
  end
  return list
end

describe("encoding in slices", function()
  it("gives the text of json.encode", function()
    local long = json.encode(rows(600))
    for _, value in ipairs({
      rows(511),
      rows(512),
      rows(641),
      { total = 600, page = { rows = rows(600), more = rows(700), [3] = true }, empty = {} },
      json.decode(('{"z":%s,"a":{"y":1,"b":%s}}'):format(long, long)),
      json.raw(long),
      {
        rows = rows(600),
        raw = json.raw(('"%s"'):format(("x"):rep(70000))),
        list = { 1, ("y"):rep(70000), rows(600) },
      },
    }) do
      assert.equal(json.encode(value), slices.encode(value))
    end
  end)

  it("refuses what json.encode refuses", function()
    local named, with_function = rows(600), rows(600)
    named.count, with_function[599] = 600, print
    assert.error_matches(function() slices.encode(named) end, "named keys or gaps")
    assert.error_matches(function() slices.encode({ rows = with_function }) end, "a function cannot be JSON")
  end)

  it("lets other tasks run, even one that empties the list", function()
    local list = rows(30000)
    local expected = json.encode(list)
    local encoding = hippo.spawn(slices.encode, list)
    hippo
      .spawn(function()
        assert.is_false(encoding:done())
        table.move({}, 1, #list, 1, list)
      end)
      :wait()
    assert.is_nil(list[1])
    assert.is_true(expected == encoding:wait())
  end)
end)

describe("megabytes", function()
  it("are joined by several tasks at once, and a cancelled one leaves the others whole", function()
    local join = require("hippodb_agent.core.text").join
    local function pieces(letter) return { "<", letter:rep(3 << 20), ">" } end
    local tasks = {}
    for _, letter in ipairs({ "a", "b", "c" }) do
      tasks[letter] = hippo.spawn(join, pieces(letter))
    end
    hippo.spawn(function() tasks.b:cancel() end):wait()
    assert.is_true(tasks.a:wait() == table.concat(pieces("a")) and tasks.c:wait() == table.concat(pieces("c")))
  end)

  it("of JSON are decoded as json.decode does it", function()
    local plain, escaped = ("AAAA"):rep(1 << 20), ("B"):rep(70000) .. '\\"' .. ("C"):rep(70000)
    local gap = (" "):rep(70000)
    local text = ('{"z":"%s",%s"a":["%s","é%s"],"%s":1}'):format(plain, gap, escaped, gap, ("k"):rep(70000))
    assert.is_true(json.encode(json.decode(text)) == json.encode(slices.decode(text)))
    for _, broken in ipairs({ text:sub(1, -2), text:sub(1, 3 << 20), ('["%s\n"]'):format(plain) }) do
      assert.equal(select(2, json.decode(broken)).message, select(2, slices.decode(broken)).message)
    end
  end)

  it("with escapes and wide characters are read and written alike, wherever a slice ends", function()
    local unit = 'AAAAAAA\\/\\u002B\\\\/\\ud83d\\ude00\\ud83dabcdefé語😀\x80\x80\x80\x80\xE8\\n\\\\'
    for shift = 0, #unit do
      local text = ('["%s%s."]%s'):format(("."):rep(shift), unit:rep(5000), (" "):rep(1 << 20))
      assert.is_true(json.decode(text)[1] == slices.decode(text)[1])
      assert.is_true(json.encode({ text }) == slices.encode_deep({ text }, 1))
    end
  end)

  it("that cannot be cut, or are broken, are decoded as json.decode does it", function()
    local slashes = ("AAA\\/"):rep(300000)
    for _, text in ipairs({
      ('["%s","%s\\\\","%s\\"%s"]'):format(("\\n"):rep(200000), slashes, slashes, slashes),
      ('{"%s":"%s"}'):format(slashes, slashes),
      ('["%s\\x%s"]'):format(slashes, slashes),
      ('["%s\\u12/%s"]'):format(slashes, slashes),
      ('["%s\\"]'):format(slashes),
      ('[""%s""]'):format(slashes),
    }) do
      local expected, expected_err = json.decode(text)
      local value, err = slices.decode(text)
      assert.is_true(json.encode(expected) == json.encode(value))
      assert.same(expected_err, err)
    end
  end)

  it("in a message are encoded as json.encode does it", function()
    local message = {
      text = ('a "long" text\n'):rep(9000),
      images = { { media_type = "image/png", data = ("AAAA"):rep(1 << 20) }, { data = "AAAA" } },
      shown = { hippo.array(), {}, { [7] = false }, hippo.null, json.raw("[1, 2]"), json.decode('{"b":1,"a":2.5}') },
    }
    assert.is_true(json.encode(message) == require("hippodb_agent.agent.turn.attachments").encode(message))
  end)
end)

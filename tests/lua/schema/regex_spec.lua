local regex = require("hippodb_agent.core.regex")

describe("a regular expression", function()
  it("finds positions and captures", function()
    local pair = assert(regex.compile("(é+)(x)?=(\\d+)", "i"))
    assert.same({ 3, 9, "Éé", false, "42" }, { pair:find("a Éé=42") })
    assert.same({}, { pair:find("é=1", 4) })
    assert.is_false(pair:test("e=1"))
  end)

  it("finds a match at any offset of a long text", function()
    local needle = assert(regex.compile("(?<=é)ab+c"))
    for count = 1, 300 do
      assert.equal(count * 2 + 1, (needle:find(("é"):rep(count) .. "abbc" .. ("é"):rep(200))))
    end
    assert.is_false(regex.compile("^b"):test(("a"):rep(128) .. ("b"):rep(200)))
    assert.is_true(regex.compile("^(a|b)*$"):test(("ab"):rep(10000)))
  end)

  it("says what is wrong with a pattern or a text", function()
    assert.same({ nil, "missing closing parenthesis at offset 2" }, { regex.compile("(a") })
    assert.matches("UTF%-8", select(2, regex.compile("a"):test("\xff")))
    assert.is_true(regex.compile("\\xff", "b"):test("\xff"))
  end)

  it(
    "gives up on runaway backtracking",
    function()
      assert.same(
        { nil, "matching this text takes too much work" },
        { regex.compile("^(a|aa)+$"):test(("a"):rep(80) .. "!") }
      )
    end
  )
end)

local json = require("hippodb_agent.core.json")
local sandbox = require("hippodb_agent.core.sandbox")

local function new(cpu_ms)
  return sandbox.new({ cpu_ms = cpu_ms or 5000, memory_bytes = 16 << 20, output_bytes = 64 << 10 })
end

local function run(source, cpu_ms, args)
  local box <close> = new(cpu_ms)
  local state, text = box:start(source, { tools = true, args = args })
  return state, text, box:output()
end

local function value_of(source)
  local state, text = run(source)
  assert.equal("done", state, text)
  return json.decode(text)
end

local function is_stopped(limit, sources)
  for name, source in pairs(sources) do
    it(name, function()
      local state, text, output = run(source, limit == "longer" and 40 or nil)
      assert.equal("limit", state, text)
      assert.matches(limit, text)
      assert.not_matches("survived", output)
    end)
  end
end

local function fails(pattern, source)
  local state, text = run(source)
  assert.equal("error", state, text)
  assert.matches(pattern, text)
end

describe("a sandbox", function()
  it("returns JSON and what was printed", function()
    local state, text, output = run("print('n', { 1 }) return { 1, 2.5, 'x', array(), {}, null }")
    assert.same({ "done", '[1,2.5,"x",[],{},null]', "n\t[1]\n" }, { state, text, output })
  end)

  it("has only the allowed globals", function()
    for name in
      ([[load loadfile dofile require package debug io os coroutine collectgarbage setmetatable getmetatable
      xpcall warn _G string.dump ("").dump]]):gmatch("%S+")
    do
      assert.is_true(value_of("return " .. name .. " == nil"), name)
    end
  end)

  it("refuses bytecode", function()
    fails("binary chunk", string.dump(function() return 1 end))
  end)

  it("shares nothing with another sandbox or with its host", function()
    assert.equal("x", value_of("string.upper = string.lower; leak = 1; return ('X'):upper()"))
    assert.same({ "X", true }, value_of("return { ('x'):upper(), leak == nil }"))
  end)

  it("gives no way to a finalizer, a __close or a false __len", function()
    fails("setmetatable", "setmetatable({}, { __gc = function() while true do end end })")
    fails("non%-closable", "local x <close> = { __close = function() while true do end end }")
    assert.same({}, value_of("local t = array(); rawset(t, '__len', 1); t.__len = nil; return t"))
  end)

  it("lets a script catch its own errors and those of tools", function()
    local box <close> = new()
    local step =
      { box:start("local ok, why = pcall(tools.a, { n = 1 }); return { why, tools.b().x }", { tools = true }) }
    assert.same({ "call", '{"n":1}', "a" }, step)
    assert.same({ "call", "{}", "b" }, { box:resume(false, "refused") })
    assert.same({ "done", '["refused",7]' }, { box:resume(true, '{"x":7,"y":null}') })
    assert.equal("error", (box:resume(true, "1")))
  end)

  it(
    "refuses a tool call from a sort comparator",
    function() fails("inside sort", "table.sort({ 1, 2 }, function() tools.a() end)") end
  )

  it("refuses ranges and lengths that would spin in C", function()
    fails("too many items", "table.move({}, 1, 1 << 60, 1)")
    local sparse = "local t = {} for i = 61, 0, -1 do t[1 << i] = 1 end t[3] = 1 "
    assert.is_true(value_of(sparse .. "return #t > 1 << 40"))
    fails("holes", sparse .. "table.insert(t, 1, 0)")
    fails("holes", sparse .. "table.remove(t, 1)")
    assert.equal("", value_of("return (''):rep(1 << 50)"))
    assert.is_true(value_of("return not ('a'):rep(4e6):find(('a'):rep(2e6) .. 'b', 1, true)"))
  end)

  it("reads a result without running script code or its own stack", function()
    fails("holds itself", "local t = {} t[1] = t return t")
    fails("nested more than", "local t = {} for _ = 1, 1e5 do t = { t } end return t")
    fails("function cannot", "return { print }")
    fails("not text", "error({})")
    fails("stack overflow", "local function f() return ('a'):gsub('.', f) end f()")
    fails("longer than 64 KB", ("a=1 "):rep(20000))
  end)
end)

describe("the time limit stops", function()
  is_stopped("longer", {
    ["a loop"] = "while true do end",
    ["a loop under pcall"] = "while true do pcall(function() while true do end end) print('survived') end",
    ["a tool call after pcall"] = "pcall(pcall, function() while true do end end) tools.pay()",
    ["a backtracking find"] = "('a'):rep(200):find('.-.-.-.-.-.-b')",
    ["a backtracking gsub"] = "string.gsub(('a'):rep(200), ('a*'):rep(9) .. 'b', '')",
    ["a backtracking gmatch"] = "for _ in ('a'):rep(40):gmatch(('a?'):rep(40) .. 'b') do end",
    ["an unbalanced %b"] = "('('):rep(1e6):match('%b()')",
    ["a loop in a comparator"] = "table.sort({ 1, 2, 3 }, function() while true do end end)",
    ["a sort of long strings"] = "local s, t = ('a'):rep(4e6), {} for i = 1, 1e5 do t[i] = s end table.sort(t)",
    ["comparisons of long strings"] = "local a = ('\\0'):rep(1e5) while a <= a do end",
  })

  it("a script whose steps add up to it", function()
    local box <close> = new(20)
    local state = box:start("while true do for _ = 1, 1e4 do end tools.a() end", { tools = true })
    while state == "call" do
      state = box:resume(true, "null")
    end
    assert.equal("limit", state)
  end)
end)

describe(
  "the memory limit stops",
  function()
    is_stopped("memory", {
      ["a large string"] = "return ('x'):rep(1 << 30)",
      ["a growing table"] = "local t = {} for i = 1, 1e9 do t[i] = i end",
      ["a script that catches it"] = "pcall(string.rep, 'x', 1 << 30) print('survived')",
      ["a doubling string"] = "local s = 'x' while true do pcall(function() s = s .. s end) end",
    })
  end
)

describe(
  "the output limit stops",
  function()
    is_stopped("output", {
      ["printing"] = "while true do pcall(print, 'x') end",
      ["a large result"] = "return ('x'):rep(1e6)",
      ["tables that share their children"] = "local t = {} for _ = 1, 60 do t = { t, t } end return t",
    })
  end
)

describe("metered patterns", function()
  local PROBE = [[
    local text, pattern, init = ...
    local function all()
      local found = { "all" }
      for a, b in text:gmatch(pattern, init) do found[#found + 1] = { a, b } end
      return found
    end
    return {
      { "find", text:find(pattern, init) }, { "match", text:match(pattern, init) }, all(),
      { "plain", text:find(pattern, init, true) }, { text:gsub(pattern, "<%0%1%%>") },
      { text:gsub(pattern, { a = "A", b = false }, 2) }, { text:gsub(pattern, function(a) return a .. "!" end) },
    }]]

  it("agree with Lua's own", function()
    local atoms = {
      "a",
      "b",
      ".",
      "%a",
      "%D",
      "%s",
      "[ab]",
      "[^a]",
      "[a-c%d]",
      "[]a]",
      "[a-]",
      "%(",
      "%b()",
      "%f[%w]",
      "()",
      "(a*)",
      "(.-)",
      "((a)b?)",
      "(%w)%1",
      "$",
      "^",
      "%W",
      "[%]b]",
      "%.",
    }
    local repeats, letters = { "", "", "", "*", "+", "-", "?" }, "aab c1()].-"
    local probe, compared = load(PROBE), 0
    math.randomseed(11)
    for _ = 1, 3000 do
      local pattern = ("x")
        :rep(math.random(0, 4))
        :gsub(".", function() return atoms[math.random(#atoms)] .. repeats[math.random(#repeats)] end)
      local text = ("x")
        :rep(math.random(0, 9))
        :gsub(".", function() return string.char(letters:byte(math.random(11))) end)
      local args = { text, pattern, math.random(-4, 6) }
      local ran, expected = pcall(probe, table.unpack(args))
      if ran then
        compared = compared + 1
        assert.same({ "done", json.encode(expected), "" }, { run(PROBE, nil, json.encode(args)) }, json.encode(args))
      end
    end
    assert.is_true(compared > 2500)
  end)

  it("name what is malformed", function()
    for _, pattern in ipairs({ "[a", "a%", "(a", "a)", "%b(", "%fa", "%1", "[", "[^", "[%" }) do
      fails("script:1: ", ("return ('a'):match(%q)"):format(pattern))
    end
  end)
end)

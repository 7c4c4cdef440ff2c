local json = require("hippodb_agent.core.json")
local properties = require("support.parser_properties")

local function pick(list) return list[math.random(#list)] end

-- Runs a property on made-up inputs, enough of which must be accepted and enough refused.
local function holds(property, make)
  math.randomseed(7)
  local accepted, count = 0, 1500
  for _ = 1, count do
    local input = make()
    local held, outcome = pcall(property, input)
    if not held then error(("%s\nfor %q"):format(tostring(outcome), input)) end
    accepted = accepted + (outcome and 1 or 0)
  end
  assert.is_true(accepted > count / 10 and accepted < count * 9 / 10, accepted .. " were accepted")
end

describe("the fuzzers' first inputs", function()
  for name, property in pairs(properties) do
    it("are accepted as " .. name, function()
      local folder = "tests/fuzz/seeds/" .. name
      for _, seed in ipairs(assert(require("hippodb_agent.core.fs").list(folder))) do
        assert.truthy(property(assert(require("hippodb_agent.lib.files").read(folder .. "/" .. seed))), seed)
      end
    end)
  end
end)

describe("any input", function()
  it("as a .env file is read so that it can be written back, or is refused with its line", function()
    local pieces = { "\nA=", "\nexport b.c = ", "\n", "=", '"', '"x y"', "'", "\\", "\\n", " #", "\t", "v", "\u{A0}" }
    holds(properties.dotenv, function()
      local parts = { "K=" }
      for i = 2, math.random(12) do
        parts[i] = math.random(20) == 1 and string.char(math.random(0, 255)) or pick(pieces)
      end
      return table.concat(parts)
    end)
  end)

  it("as a hard rule is enforced without a fault, or is refused with its place", function()
    local seeds, values = {}, json.decode('[null, true, false, 0, -1.5, 1e308, "", "*", "a..b", [], {}, [[]], [null]]')
    local function gather(node, places)
      for _, key in ipairs(json.kind(node) == "object" and json.keys(node) or {}) do
        places[#places + 1] = { node, key }
        gather(node[key], places)
      end
      for i, item in ipairs(json.kind(node) == "array" and node or {}) do
        places[#places + 1] = { node, i }
        gather(item, places)
      end
      return places
    end
    for i, name in ipairs({ "gate", "pre", "post" }) do
      seeds[i] = "["
        .. require("hippodb_agent.lib.files").read("tests/fuzz/seeds/rule_spec/" .. name):gsub("\n", ",", 1)
        .. "]"
      for _, place in ipairs(gather(json.decode(seeds[i]), {})) do
        values[#values + 1] = place[1][place[2]]
      end
    end
    holds(properties.rule_spec, function()
      local pair = json.decode(pick(seeds))
      for _ = 1, math.random(3) do
        local place = pick(gather(pair, {}))
        place[1][place[2]] = json.decode(json.encode(pick(values)))
      end
      return json.encode(pair[1]) .. "\n" .. json.encode(pair[2])
    end)
  end)
end)

local agents = require("support.agents")
local folders = require("support.folders")
local testing = require("hippodb_agent.testing")

local function open(modules, model)
  local names = {}
  for path in pairs(modules) do
    names[#names + 1] = ("%q"):format(path:match("^%w+"))
  end
  modules["agent.lua"] = ('return { name = "own", features = { %s } }'):format(table.concat(names, ", "))
  return testing.open(folders.with(modules), { model = model })
end

local function signer(name, fields)
  return ([[return { name = %q, %s setup = function(runtime)
    runtime:on("revise", function(_, reply) reply.text = reply.text .. " %s" end)
  end }]]):format(name, fields or "", name)
end

describe("an author's features", function()
  it("run in the order that they declare, and only when they are wanted", function()
    local agent <close> = open({
      ["a.lua"] = signer("a", 'after = { "c", "gateway" },'),
      ["b.lua"] = signer("b", "when = function(runtime) return not runtime.settings.memory end,"),
      ["c.lua"] = signer("c", 'after = { "b" },'),
    }, { "Hi" })
    assert.equal("Hi c a", agent:chat("Hello").text)
  end)

  it("read a reply only after every change to it, and see masked text", function()
    local agent <close> = open({
      ["a.lua"] = [[local M = { name = "a" }
        function M.setup(runtime)
          runtime:on("after_round", function(turn, reply) runtime:state(M).seen = { turn.text, reply.text } end)
          runtime:method("seen", function() return runtime:state(M).seen end)
        end
        return M]],
      ["b.lua"] = signer("b"),
    }, { "Hi" })
    agent:chat("I am ann@example.org")
    assert.same({ "I am <EMAIL_1>", "Hi b" }, agent:request("seen"))
  end)

  it("leave no output when they replace an answer with one that does not fit", function()
    local agent <close> = open({
      ["a.lua"] = [[return { name = "a", setup = function(runtime)
        runtime:on("revise", function(_, reply) reply.text = "No." end)
      end }]],
    }, { '{"n": 1}' })
    local turn = agent:chat("Count", { output = { n = "number" } })
    assert.same({ "No." }, { turn.text, turn.output })
  end)

  it("are refused, with the cause, when they cannot be ordered or are malformed", function()
    for message, modules in pairs({
      ["comes after itself"] = {
        ["a.lua"] = signer("a", 'after = { "b" },'),
        ["b.lua"] = signer("b", 'after = { "a" },'),
      },
      ['no feature "gatway"'] = { ["a.lua"] = signer("a", 'after = { "gatway" },') },
      ['already one named "memory"'] = { ["a.lua"] = signer("memory") },
      ["setup"] = { ["a.lua"] = 'return { name = "a" }' },
    }) do
      assert.error_matches(function() open(modules) end, message)
    end
  end)

  it("cannot join a phase once the agent is set up", function()
    local function extend(runtime)
      runtime:on("start", function() runtime:on("prepare", print) end)
    end
    assert.error_matches(function() agents.open({}, {}, { extend = extend }) end, "only in a feature's setup")
  end)
end)

-- A seeded simulation of a default agent. docs/contributing.md says how to run it and how to add to it.
local Random = require("simulation.random")
local fs = require("hippodb_agent.core.fs")
local json = require("hippodb_agent.core.json")

local M = {}

local STEPS = 16

local subjects, operations, deck = {}, {}, {}
for _, name in ipairs(assert(fs.list("tests/lua/simulation/subjects"))) do
  local subject = require("simulation.subjects." .. name:match("^(.*)%.lua$"))
  subjects[#subjects + 1] = subject
  for _, verb in ipairs(json.keys(subject.operations or {})) do
    operations[verb] = subject.operations[verb]
    for _ = 1, operations[verb].weight do
      deck[#deck + 1] = verb
    end
  end
end

-- Each run uses only some of the operations and some of the chats, so that those it does use meet often.
local function steps_of(seed)
  local random, hand, steps = Random.new(seed), {}, {}
  for i = 1, 8 do
    hand[i] = random:pick(deck)
  end
  for i = 1, STEPS do
    steps[i] = { verb = random:pick(hand), seed = random:int(1 << 40) }
  end
  return steps
end

-- Gives the first failure, if any, with the log of the run.
local function play(World, seed, steps)
  local random = Random.new(~seed)
  local world <close> = World.open(subjects, random, seed)
  for _ = 1, 5 do
    local at = random:int(#world.chats)
    if world.chats[at].owner ~= "ann" then table.remove(world.chats, at) end
  end
  for _, step in ipairs(steps) do
    world:note("[%s]", step.verb)
    local ran, problem = xpcall(operations[step.verb].run, debug.traceback, world, Random.new(step.seed))
    world:expect(ran, "the step runs", "%s", problem)
    world:expect(not world.provider.refusals[1], "requests are valid", "%s", world.provider.refusals[1])
    ran, problem = xpcall(world.tell, debug.traceback, world, "after_step")
    world:expect(ran, "the step runs", "%s", problem)
    if world.failure then
      world.failure.log = world.log
      return world.failure
    end
  end
end

-- Drops each step without which the same invariant is still broken.
local function shrink(World, seed, steps, failure)
  for at = #steps, 1, -1 do
    local fewer = table.move(steps, 1, #steps, 1, {})
    table.remove(fewer, at)
    local again = play(World, seed, fewer)
    if again and again.invariant == failure.invariant then
      steps, failure = fewer, again
    end
  end
  return failure
end

-- Runs one seed. For a failure, gives a report with the shortest run that was found to fail in the same way.
-- A run in `fleet`, a world with workers, is too slow and too much a matter of timing to be shortened.
function M.run(seed, fleet)
  local World, steps = fleet or require("simulation.world"), steps_of(seed)
  local failure = play(World, seed, steps)
  if not failure then return nil end
  failure = fleet and failure or shrink(World, seed, steps, failure)
  local report = 'seed %d breaks "%s": %s\nThe shortest run that does:\n%s'
  return report:format(seed, failure.invariant, failure.detail, table.concat(failure.log, "\n"))
end

return M

local fleets = require("support.fleet")
local folders = require("support.folders")
local hippo = require("hippodb_agent")
local intents = require("hippodb_agent.agent.erasure.intents")
local journals = require("hippodb_agent.features.network.cluster.journal")
local nats = require("support.nats")
local queues = require("hippodb_agent.features.network.cluster.queue")
local rig = require("support.memory")
local wait_until = require("support.processes").wait_until

describe("erasing with workers and a memory server", function()
  local server, memory, data, fleet, front

  local function left_of(text) return rig.files_holding(server.folder, text)[1] or rig.files_holding(data, text)[1] end

  local function say(user, conversation, text)
    local turn = front:chat(text, { user = user, conversation = conversation })
    assert.equal("completed", turn.status, turn.error and turn.error.message)
    return fleet.provider.requests[#fleet.provider.requests].raw
  end

  -- The model calls a tool once, and then answers.
  local function next_calls(name, args)
    function fleet.before_answer()
      fleet.before_answer = nil
      return { call = name, args = args }
    end
  end

  setup(function()
    server, data = nats.start({ jetstream = true }), folders.with()
    memory =
      assert(hippo.exec({ os.getenv("HIPPO"), "memory", "serve", "--data", data, "--listen", "0" }, { stream = true }))
    local url = memory:read_line(20000):match("http://%S+")
    fleet = fleets.start(server.url, { memory = true, hippodb_url = url, memory_recall_timeout_ms = 60000 })
    local path = fleet.folder .. "/agent.lua"
    local source = require("hippodb_agent.lib.files").read(path):gsub("builtins = {}", 'builtins = { "memory" }')
    assert(assert(io.open(path, "w")):write(source)):close()
    fleet:add_worker()
    fleet:add_worker()
    front = fleet:front()
  end)

  teardown(function()
    local _ <close>, _ = server, fleet:__close()
    memory:close()
  end)

  it("follows a fact to the turn that wrote it, when the model is asked to forget", function()
    say("ann", "one", "I like marzipan")
    next_calls("memory_remember", { label = "birthday", facts = { { attribute = "date", value = "1990-03-12" } } })
    say("ann", "one", "I was born on 12 March 1990")
    assert.matches("1990", say("ann", "two", "When is my birthday?"))
    next_calls("memory_forget", { label = "birthday" })
    say("ann", "two", "Forget it")
    assert.same({}, { left_of("12 March 1990"), left_of("1990-03-12") })
    assert.matches("marzipan", say("ann", "one", "Hello"))
  end)

  it("leaves nothing of a user whose first turn in a new conversation is running", function()
    say("bob", "old", "I like nougat")
    local is_asked, may_answer = false, false
    function fleet.before_answer()
      fleet.before_answer, is_asked = nil, true
      wait_until(function() return may_answer end)
    end
    local running = front:start("Do I like nougat?", { user = "bob", conversation = "new" })
    wait_until(function() return is_asked end)
    assert.equal(1, assert(front:erase({ user = "bob", all = true })).erased.conversations)
    may_answer = true
    assert.not_equal("completed", running:wait().status)
    assert.same({ {} }, { front:request("conversations", { user = "bob" }), left_of("nougat") })
  end)

  it("stops a turn on any worker that was shown what a rewind takes back", function()
    say("di", "first", "I keep a quokka")
    local is_asked, may_answer = false, false
    function fleet.before_answer(request)
      fleet.before_answer, is_asked = nil, request.raw:find("quokka")
      wait_until(function() return may_answer end)
    end
    local running = front:start("What do I keep?", { user = "di", conversation = "second" })
    wait_until(function() return is_asked end)
    local elsewhere <close> = hippo.open(fleet.folder, { use_environment = false })
    assert(elsewhere:rewind("first", { user = "di", turn = 0 }))
    assert.equal("conflict", running:wait().error.code)
    may_answer = true
    assert.is_nil(left_of("quokka"))
  end)

  it("rewinds, forks, lists and deletes", function()
    local trip = { user = "cy", conversation = "trip" }
    say("cy", "trip", "To Nantes")
    say("cy", "trip", "To Lyon")
    assert(front:fork(trip, { turn = 1, to = "copy" }))
    assert.equal(1, assert(front:rewind(trip, { turn = 1 })).erased.turns)
    assert.is_nil(left_of("Lyon"))
    assert(front:delete(trip))
    local listed = front:request("conversations", { user = "cy", query = "nantes" })
    assert.same({ 1, "copy", "To Nantes" }, { #listed, listed[1].conversation, listed[1].title })
  end)
end)

describe("an erasure that is under way", function()
  -- A store that counts its erasures, and can be held in the middle of one.
  local SLOW = {
    ["agent.lua"] = 'return hippo.agent({ name = "shop", features = { "slow" } })',
    ["slow.lua"] = [[
      return { name = "slow", setup = function(runtime)
        runtime:method("hold", function(args) runtime.is_held = args.is_held end)
        runtime:method("count", function() return { erasures = runtime.erasures or 0 } end)
        runtime:on("erase", function(_, erasure)
          if erasure.preview then return end
          runtime.erasures = (runtime.erasures or 0) + 1
          while runtime.is_held do hippo.sleep(5) end
        end)
      end }]],
  }

  local function open(url, folder)
    local options = { model = "ollama/none", memory = false, logs = false, worker_nats_url = url }
    options.data_dir, options.use_environment = folders.with(), false
    return hippo.open(folder, options)
  end

  local function open_journal(url)
    local config = { address = nats.address(url), queue = "shop" }
    return journals.new(assert(queues.connect(config, { name = "test", warn = error })).js, "shop")
  end

  it("is left to its worker by another that starts meanwhile", function()
    local server <close>, folder = nats.start({ jetstream = true }), folders.with(SLOW)
    local first <close> = open(server.url, folder)
    first:request("hold", { is_held = true })
    local erasing = hippo.spawn(function() return assert(first:erase({ user = "ann", all = true })) end)
    wait_until(function() return first:request("count").erasures == 1 end)
    local second <close> = open(server.url, folder)
    assert(second:history())
    first:request("hold", {})
    assert(erasing:wait())
    assert.same({ 1, 0 }, { first:request("count").erasures, second:request("count").erasures })
  end)

  it("is waited for by the user's next erasure on another worker", function()
    local server <close>, folder = nats.start({ jetstream = true }), folders.with(SLOW)
    local first <close> = open(server.url, folder)
    local second <close> = open(server.url, folder)
    first:request("hold", { is_held = true })
    local earlier = hippo.spawn(first.erase, first, { user = "ann", all = true })
    wait_until(function() return first:request("count").erasures == 1 end)
    local later = hippo.spawn(second.erase, second, { user = "ann", all = true })
    hippo.sleep(1500)
    assert.equal(0, second:request("count").erasures)
    first:request("hold", {})
    assert(earlier:wait() and later:wait())
    assert.same({ 1, 1 }, { first:request("count").erasures, second:request("count").erasures })
  end)

  it("is finished by one of the workers that start together, if its own has died", function()
    local server <close>, folder = nats.start({ jetstream = true }), folders.with(SLOW)
    local journal = open_journal(server.url)
    finally(function() journal:close() end)
    intents.record({ id = "orphan", user = "ann", all = true, runtime = { journal = journal } })
    local starts, erasures = {}, 0
    for i = 1, 3 do
      starts[i] = hippo.spawn(function()
        local worker <close> = open(server.url, folder)
        assert(worker:history())
        wait_until(function() return #journal:find("erasure:") == 0 end)
        return worker:request("count").erasures
      end)
    end
    for _, start in ipairs(starts) do
      erasures = erasures + start:wait()
    end
    assert.equal(1, erasures)
  end)

  it("is recorded and dropped without a conflict when two processes finish it together", function()
    local server <close> = nats.start({ jetstream = true })
    local finishing = {}
    for i = 1, 3 do
      finishing[i] = { id = "same", user = "ann", runtime = { journal = open_journal(server.url) } }
    end
    for _ = 1, 10 do
      local jobs = {}
      for i, erasure in ipairs(finishing) do
        jobs[i] = hippo.spawn(function()
          intents.record(erasure)
          intents.record(erasure)
          intents.drop(erasure)
          return true
        end)
      end
      for _, job in ipairs(jobs) do
        assert(job:wait())
      end
      assert.same({}, finishing[1].runtime.journal:find("erasure:"))
    end
    for _, erasure in ipairs(finishing) do
      erasure.runtime.journal:close()
    end
  end)
end)

-- The JetStream journal is held to the SQLite one, call by call.
local hippo = require("hippodb_agent")
local journals = require("hippodb_agent.features.network.cluster.journal")
local nats = require("support.nats")
local queues = require("hippodb_agent.features.network.cluster.queue")

local function open(url)
  local queue = assert(queues.connect({ address = nats.address(url), queue = "spec" }, { name = "test", warn = error }))
  local journal = journals.new(queue.js, "spec")
  return setmetatable({}, { __index = journal, __newindex = journal, __close = function() journal:close() end })
end

local function entry(turn, text) return { turn = turn, body = hippo.json.encode({ role = "user", text = text }) } end

local function add_one(journal)
  local loaded, err = journal:load(nil, "count", 0)
  if not loaded then return nil, err end
  local slots = { n = tostring((tonumber(loaded.slots.n) or 0) + 1) }
  return journal:append(nil, "count", loaded.revision, { clear = loaded.revision > 0, slots = slots })
end

describe("the journal in JetStream", function()
  it("removes past a write that overtakes it, unless it was given a revision", function()
    local server <close> = nats.start({ jetstream = true })
    local remover <close> = open(server.url)
    local writer <close> = open(server.url)
    local function overtake()
      local js = remover.js
      function js.put(...)
        js.put = nil
        assert(add_one(writer))
        return js.put(...)
      end
    end
    local revision = assert(add_one(writer))
    overtake()
    assert.equal("conflict", select(2, remover:remove(nil, "count", revision)).code)
    assert.equal("conflict", select(2, remover:remove(nil, "count", revision)).code)
    assert.equal("2", writer:load(nil, "count", 0).slots.n)
    overtake()
    assert(remover:remove(nil, "count"))
    assert.equal(0, writer:load(nil, "count", 0).revision)
  end)

  it("answers as the local one does, through random writes, clearings and erasures", function()
    local server <close> = nats.start({ jetstream = true, config = "max_payload: 4096" })
    local first <close>, local_one = open(server.url), require("hippodb_agent.core.journal").open(nil, "spec")
    local second <close> = open(server.url)
    local words, turns = { "apple", "Pear", "plum", "fig", ("long "):rep(1000) }, {}
    local slots = { "system", "summary", "places", "approval:a", "approval:b" }
    math.randomseed(11)
    local function pick(list) return list[math.random(#list)] end
    local function both(method, ...)
      local journal = pick({ first, second })
      return assert(journal[method](journal, ...)), assert(local_one[method](local_one, ...))
    end
    for step = 1, 250 do
      local user, conversation = ({ "ann", "bob" })[math.random(3)], pick({ "a", "b.*" })
      local key = tostring(user) .. conversation
      local ours, theirs = both("load", user, conversation, math.random(-1, 4))
      assert.same({ theirs.last_turn, theirs.slot_turns }, { ours.last_turn, ours.slot_turns }, step)
      assert.same({ theirs.entries or {}, theirs.slots or {} }, { ours.entries or {}, ours.slots or {} }, step)
      if step % 30 == 0 then
        both("remove", user, conversation)
      elseif step % 10 == 0 and ours.revision > 0 then
        local turn = math.random(turns[key])
        local batch = { drop = { turn }, entries = { step % 20 == 0 and entry(turn, "edited") or nil } }
        assert(pick({ first, second }):append(user, conversation, ours.revision, batch))
        assert(local_one:append(user, conversation, theirs.revision, batch))
      else
        turns[key] = (turns[key] or 1) + math.random(0, 1)
        local batch = { clear = math.random(25) == 1, entries = { entry(turns[key], pick(words)) } }
        batch.slots =
          { [pick(slots)] = math.random(3) > 1 and hippo.json.encode(math.random(8) == 1 and "fig" or step) }
        assert(pick({ first, second }):append(user, conversation, ours.revision, batch))
        assert(local_one:append(user, conversation, theirs.revision, batch))
      end
      if step % 5 == 0 then
        local listed =
          { both("list", user, { containing = pick({ "pl", "e" }), offset = math.random(0, 1), limit = 1 }) }
        for i, list in ipairs(listed) do
          listed[i] = list[1] and { list[1].conversation, list[1].title, list[1].last_turn } or {}
        end
        assert.same(listed[2], listed[1], step)
        local found = { both("find", "approval:") }
        for _, list in ipairs(found) do
          table.sort(list, function(a, b) return hippo.json.encode(a) < hippo.json.encode(b) end)
        end
        assert.same(found[2], found[1], step)
      end
    end
  end)

  it("writes again what a newer NATS turns away for the moment", function()
    local server <close> = nats.start({ jetstream = true })
    local journal <close> = open(server.url)
    local client, refusals = journal.js.client, {
      { code = 503, err_code = 10163, description = "expected last sequence per subject temporarily unavailable" },
      { code = 400, err_code = 10164, description = "wrong last sequence" },
      { code = 429, err_code = 10167, description = "too many requests" },
    }
    local publish = client.publish
    function client.publish(_, subject, data, reply, headers)
      local refusal = subject:find("^hippo%.spec%.journal%.") and table.remove(refusals)
      if refusal then return publish(client, reply, hippo.json.encode({ error = refusal })) end
      return publish(client, subject, data, reply, headers)
    end
    assert(journal:append(nil, "c", 0, { slots = { note = "kept" } }))
    assert.same({ {}, "kept" }, { refusals, journal:load(nil, "c", 0).slots.note })
  end)

  it("lets one of several writers through, in a cluster too", function()
    local cluster <close> = nats.cluster(3)
    local journal <close> = open(cluster.url)
    for round = 1, 20 do
      if round == 10 then assert(journal:remove(nil, "c")) end
      local revision, writers, written = journal:load(nil, "c", 1).revision, {}, 0
      for i = 1, 4 do
        writers[i] =
          hippo.spawn(journal.append, journal, nil, "c", revision, { entries = { entry(round, tostring(i)) } })
      end
      for _, writer in ipairs(writers) do
        local next_revision, err = writer:wait()
        assert.is_true(next_revision ~= nil or err.code == "conflict")
        written = written + (next_revision and 1 or 0)
      end
      assert.equal(1, written, round)
    end
  end)

  it("tells a writer that it counted, though others have built on its record and erased it", function()
    local server <close> = nats.start({ jetstream = true })
    local slow <close> = open(server.url)
    local quick <close> = open(server.url)
    add_one(quick)
    nats.after_next_put(slow.js, function()
      for _ = 1, 3 do
        add_one(quick)
      end
    end)
    assert.is_number(add_one(slow))
    assert.equal("5", quick:load(nil, "count", 0).slots.n)
  end)

  it("tells a writer that it lost, while a clearing erases its record and the one that beat it", function()
    local server <close> = nats.start({ jetstream = true })
    local slow <close> = open(server.url)
    local quick <close> = open(server.url)
    local beater, erase = add_one(quick), quick.js.erase
    function quick.js.erase(...)
      assert(erase(...))
      return nil, { code = "unavailable" }
    end
    local clearing = { clear = true, slots = { n = "2" } }
    nats.after_next_put(slow.js, function() quick:append(nil, "count", beater, clearing) end)
    assert.equal("conflict", select(2, slow:append(nil, "count", 0, { slots = { n = "1" } })).code)
  end)

  it("keeps a count exact that four writers raise at once, in a cluster", function()
    local cluster <close> = nats.cluster(3)
    local writers = {}
    for i = 1, 4 do
      writers[i] = hippo.spawn(function()
        local journal <close> = open(cluster.url)
        local message = journal.js.message
        function journal.js.message(...)
          if math.random(8) == 1 then hippo.sleep(math.random(12)) end
          return message(...)
        end
        for _ = 1, 20 do
          repeat
            local added, err = add_one(journal)
            assert(added or err.code == "conflict", err)
          until added
        end
        return true
      end)
    end
    for _, writer in ipairs(writers) do
      assert(writer:wait())
    end
    local reader <close> = open(cluster.url)
    assert.equal("80", reader:load(nil, "count", 0).slots.n)
  end)

  it("reads and writes past a void record that a crashed writer left", function()
    local server <close> = nats.start({ jetstream = true })
    local journal <close> = open(server.url)
    local first = journal:append(nil, "c", 0, { entries = { entry(1, "one") } })
    local second = journal:append(nil, "c", first, { entries = { entry(2, "two") } })
    for _, seq in ipairs({ second, first }) do
      local message = journal.js:message(journal.stream, { seq = seq })
      local void = hippo.json.decode(message.data)
      void.id, void.entries = "void", { entry(2, "void") }
      assert(journal.js:put(message.subject, void))
    end
    local reader <close> = open(server.url)
    assert.same(
      { revision = second, fence = 0, last_turn = 2, entries = { entry(1, "one"), entry(2, "two") }, slots = {} },
      reader:load(nil, "c", 5)
    )
    assert(journal:append(nil, "c", second, { entries = { entry(3, "three") } }))
    assert.same({ entry(2, "two"), entry(3, "three") }, reader:load(nil, "c", 2).entries)
    assert(journal:remove(nil, "c"))
    assert.equal("conflict", select(2, reader:append(nil, "c", second, { entries = { entry(3, "late") } })).code)
    assert.same({}, journal.js:subjects(journal.stream, ">"))
  end)

  it("refuses a write from before its user's fence was raised, and keeps nothing of it", function()
    local server <close> = nats.start({ jetstream = true })
    local journal <close> = open(server.url)
    local revision = journal:append("a", "old", 0, { fence = 0, entries = { entry(1, "one") } })
    local raised = journal:fence("a")
    for conversation, known in pairs({ old = revision, new = 0 }) do
      assert.is_true(
        select(2, journal:append("a", conversation, known, { fence = 0, entries = { entry(2, "late") } })).fenced
      )
      assert.equal(known, journal:load("a", conversation, 1).revision)
      assert(journal:append("a", conversation, known, { fence = raised, entries = { entry(2, "fine") } }))
    end
  end)

  it("finds a record that is out of its place, and says when one is lost", function()
    local server <close> = nats.start({ jetstream = true })
    local journal <close> = open(server.url)
    local first = journal:append(nil, "c", 0, { entries = { entry(1, "one") } })
    local message = journal.js:message(journal.stream, { seq = first })
    local copy = journal.js:put(message.subject, hippo.json.decode(message.data))
    assert(journal:append(nil, "c", first, { entries = { entry(2, "two") } }))
    assert(journal.js:erase(journal.stream, first))
    local reader <close> = open(server.url)
    assert.same({ entry(1, "one"), entry(2, "two") }, reader:load(nil, "c", 5).entries)
    assert(journal.js:erase(journal.stream, copy))
    local another <close> = open(server.url)
    assert.matches("has lost its message", select(2, another:load(nil, "c", 5)).message)
  end)

  it("refuses a queued request once a later one has written, even after a reset", function()
    local server <close> = nats.start({ jetstream = true })
    local journal <close> = open(server.url)
    journal:serve(nil, "c", { epoch = "e", seq = 9 })
    local revision = assert(journal:append(nil, "c", 0, { clear = true }))
    assert.same({ revision = revision, fence = 0 }, journal:load(nil, "c", 5, revision))
    journal:serve(nil, "c", { epoch = "e", seq = 8 })
    assert.equal("conflict", select(2, journal:append(nil, "c", revision, { entries = { entry(1, "late") } })).code)
    journal:serve(nil, "c", { epoch = "made anew", seq = 1 })
    assert(journal:append(nil, "c", revision, { entries = { entry(1, "fine") } }))
  end)

  it("finds the next of many timers without listing them again, whoever sets or removes them", function()
    local timers = require("hippodb_agent.agent.timers.store")
    local server <close> = nats.start({ jetstream = true })
    local ours <close> = open(server.url)
    local theirs <close> = open(server.url)
    local function set(at) assert(timers.write(theirs, { kind = "k", id = "t" .. at, at = at }, at, 0)) end
    local function remove(from, to)
      for at = from, to do
        assert(timers.remove(theirs, "t" .. at))
      end
    end
    local listings, subjects = 0, ours.js.subjects
    function ours.js.subjects(...)
      listings = listings + 1
      return subjects(...)
    end
    local function next_two()
      local found = assert(ours:find("timer:due:", 2))
      return { found[1].conversation, found[2].conversation, listings }
    end
    for at = 101, 360 do
      set(at)
    end
    assert.same({ "t101", "t102", 1 }, next_two())
    set(50)
    set(900)
    remove(101, 103)
    assert.same({ "t50", "t104", 1 }, next_two())
    remove(104, 130) -- so many that listing is cheaper
    assert.same({ "t50", "t131", 2 }, next_two())
    for at = 30, 1, -1 do
      set(at)
    end
    assert.same({ "t1", "t2", 3 }, next_two())
  end)
end)

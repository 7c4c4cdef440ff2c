local fleets = require("support.fleet")
local hippo = require("hippodb_agent")
local memory = require("support.memory")
local nats = require("support.nats")
local vigils = require("hippodb_agent.features.network.cluster.vigil")
local wait_until = require("support.processes").wait_until

describe("a waiting turn", function()
  local server
  local absence_ms, grace_ms = vigils.ABSENCE_MS, vigils.GRACE_MS
  before_each(function()
    server = nats.start({ jetstream = true })
    vigils.ABSENCE_MS, vigils.GRACE_MS = 200, 0
  end)
  after_each(function()
    server:close()
    vigils.ABSENCE_MS, vigils.GRACE_MS = absence_ms, grace_ms
  end)

  local function queued(front, text)
    local turn = front:start(text)
    return turn,
      wait_until(function()
        for _, ticket in pairs(front.handle.tickets) do
          if ticket.job.args.text == text and ticket.seq then return ticket end
        end
      end)
  end

  -- Has the tickets look, as they do by themselves every few seconds, until the turn has ended.
  local function ending(front, turn)
    return wait_until(function()
      for _, ticket in pairs(front.handle.tickets) do
        if not ticket.news[1] then ticket:hear({ missed = true }) end
      end
      return turn:wait(50)
    end)
  end

  -- Queues a job whose delivery `lose_deliveries` leaves open, which keeps the consumer's floor below what it loses.
  local function hold_floor(queue)
    assert(queue:consumer(1000))
    assert(queue:add({ id = "older", conversation = "other", method = "describe", args = {}, front = "gone" }))
  end

  local function lose_deliveries(queue, count)
    local receipts = {}
    queue.js.client:subscribe("_INBOX.thief", function(message) table.insert(receipts, message.reply) end)
    queue:pull("_INBOX.thief", count + 1, 30000)
    wait_until(function() return receipts[count + 1] end)
    local renewal = hippo.spawn(function()
      while true do
        queue.js.client:publish(receipts[1], "+WPI")
        hippo.sleep(100)
      end
    end)
    for i = 2, count + 1 do
      assert(queue.js.client:request(receipts[i], "+ACK", 30000))
    end
    return renewal
  end

  it("is run in its order, once, though the consumer never delivers it", function()
    local fleet <close> = fleets.start(server.url, { worker_lease_s = 1 })
    local front = fleet:front()
    local queue = front.handle.queue
    hold_floor(queue)
    local first, second = queued(front, "write a"), queued(front, "write b")
    local _ <close> = lose_deliveries(queue, 2)
    local found = require("support.chaos").whereabouts(front, { conversation = "default" }, "write a")
    assert.matches('held by a worker: false.*lane: %[.*"write b".*"ack_floor".*journal: %[%]', found)

    fleet:add_worker()
    assert.same({ "completed", "completed" }, { ending(front, first).status, ending(front, second).status })
    assert.same({ a = 1, b = 1 }, fleet.runs)
    assert.equal("write a", front:history()[1].text)
  end)

  it("has its text taken back when one worker after another takes it from the stream", function()
    local fleet <close> = fleets.start(server.url, { worker_lease_s = 1 })
    local front, text = fleet:front(), ""
    hold_floor(front.handle.queue)
    local turn = front:start("hello", {
      on_event = function(event) text = event.type == "stream_reset" and "" or text .. (event.delta or "") end,
    })
    local _ <close> = lose_deliveries(front.handle.queue, 1)
    function fleet.before_answer() return { text = "lost", hang = true } end
    local first = fleet:add_worker()
    wait_until(function() return text == "lost" end)
    fleet:kill(first)
    fleet.before_answer = nil
    fleet:add_worker()
    assert.same({ "done: hello", "done: hello" }, { ending(front, turn).text, text })
  end)

  for deaths, runs in pairs({ [99] = { a = 1, b = 1 }, [100] = { b = 1 } }) do
    local fate = runs.a and "completed" or "abandoned"
    it(("is %s after %d workers took it from the stream in vain"):format(fate, deaths), function()
      local fleet <close> = fleets.start(server.url, { worker_lease_s = 1 })
      local front = fleet:front()
      local queue = front.handle.queue
      hold_floor(queue)
      local first, ticket = queued(front, "write a")
      local second = queued(front, "write b")
      local _ <close> = lose_deliveries(queue, 2)
      -- To the front, a worker that a job kills is one that accepts the offer and is not heard of again.
      local client, accepted = queue.js.client, 0
      local offers = client:subscribe(queue:subject("adopt"), function(message)
        accepted = accepted + 1
        client:respond(message, accepted <= deaths)
      end)
      local impatient = vigils.new(queue, ticket.job, ticket.seq, 0)
      while accepted < deaths do
        impatient:look()
      end
      offers:close()

      fleet:add_worker()
      assert.equal("completed", ending(front, second).status)
      local result, err = first:wait(30000)
      err = err or result.error
      assert.equal(fate, err and err.code or result.status)
      assert.same(runs, fleet.runs)
    end)
  end

  for size, padding in pairs({ small = "", large = ("x"):rep(1200000) }) do
    it(("is not removed in place of a lost %s request that had its sequence"):format(size), function()
      local fleet <close> = fleets.start(server.url)
      local queue, is_asked, is_free = fleet:front().handle.queue, false, false
      local function job(id)
        local args = { text = "write " .. id }
        return { id = id, conversation = "default", method = "chat", args = args, front = "gone", padding = padding }
      end
      function fleet.before_answer()
        is_asked = true
        wait_until(function() return is_free end)
      end
      local seq = assert(queue:add(job("a")))
      local worker = fleet:add_worker()
      wait_until(function() return is_asked end)
      worker:kill("STOP") -- or its anchor could take the sequence
      assert(queue.js:api("STREAM.DELETE." .. queue.requests, {}))
      fleet:front() -- which makes the stream anew
      assert.equal(seq, queue:add(job("b")))
      assert(queue:consumer(1000))
      is_free = true
      worker:kill("CONT")
      wait_until(function() return queue:outcome(job("b")) or queue:depth() == 0 end, 60000)
      assert.same({ a = 1, b = 1 }, fleet.runs)
      wait_until(function() return queue:depth() == 0 end)
      local parts = { seq = 1, next_by_subj = queue:subject("queue", "*", "*", "part") }
      wait_until(function() return queue.js:message(queue.requests, parts) == false end)
    end)
  end

  it("fails if the stream has lost it, whatever has its sequence, and does not run if it turns up", function()
    local fleet <close> = fleets.start(server.url)
    local front = fleet:front()
    local queue = front.handle.queue
    local turn, ticket = queued(front, "write a")
    assert(queue.js:api("STREAM.DELETE." .. queue.requests, {}))
    fleet:front() -- which makes the stream anew
    queue:anchor()
    assert(queue.js:put(queue:subject("queue", "anchor"), {}))
    assert(queue.js:message(queue.requests, { seq = ticket.seq }))
    wait_until(function()
      ticket:hear({ missed = true })
      return ticket:done()
    end)
    local result, err = turn:wait()
    assert.equal("unavailable", (err or result.error).code)

    assert(queue:add(ticket.job))
    fleet:add_worker()
    assert.equal("completed", front:chat("write b").status)
    assert.same({ b = 1 }, fleet.runs)
  end)

  it("is waited for while a worker runs it, though the stream has lost it and the news is lost too", function()
    local fleet <close> = fleets.start(server.url)
    local front, is_asked, is_free = fleet:front(), false, false
    function fleet.before_answer()
      is_asked = true
      wait_until(function() return is_free end)
    end
    fleet:add_worker()
    local turn, ticket = queued(front, "write a")
    wait_until(function() return is_asked end)
    ticket.hear, vigils.ABSENCE_MS = function() end, 0
    assert(front.handle.queue.js:erase(front.handle.queue.requests, ticket.seq))
    assert.is_nil(ticket:look())
    is_free = true
    assert.equal("completed", turn:wait(60000).status)
    assert.same({ a = 1 }, fleet.runs)
  end)
end)

describe("a timer's handler that an erasure overtakes", function()
  local PLACE = { user = "ann", conversation = "c", request_id = "r" }
  -- Given as a value, it runs in this Lua state, where the spec can hold it up.
  local function open(fleet, server, lease_s)
    local settings = { memory = false, logs = false, worker_nats_url = server.url, schedule_lease_s = lease_s }
    settings.data_dir = fleet.folder .. "/own"
    return hippo.open({ name = "clerk", builtins = {} }, { settings = fleet.provider:settings(nil, settings) })
  end

  local function keep(agent)
    local message = { text = "write walrus", options = {}, is_whole = true }
    assert(agent:request("keep_message", require("hippodb_agent.lib.tables").with(PLACE, message)))
  end

  it("neither stores the message again nor has it run", function()
    local server <close> = nats.start({ jetstream = true })
    local fleet <close> = fleets.start(server.url)
    local queues = require("hippodb_agent.features.network.cluster.queue")
    local methods = getmetatable(queues.new({}, "any"))
    local add, job, is_erased, is_added = methods.add, nil, false, false
    finally(function() methods.add = add end)
    function methods.add(queue, added)
      job = added
      wait_until(function() return is_erased end)
      is_added = assert(add(queue, added))
      return is_added
    end
    local agent <close> = open(fleet, server, 0.2)
    keep(agent)
    wait_until(function() return job end)
    methods.add = add
    assert(agent:erase({ user = "ann", all = true }))
    is_erased = true
    wait_until(function() return is_added end)
    assert.same({}, memory.files_holding(server.folder, "walrus"))

    fleet:add_worker()
    local front = fleet:front()
    assert.equal("completed", front:chat("hello", { user = "ann", conversation = "c" }).status)
    assert.equal("cancelled", front.handle.queue:outcome(job).error.code)
    assert.same({}, fleet.runs)
  end)

  it("is not set again by a renewal that had read it", function()
    local server <close> = nats.start({ jetstream = true })
    local fleet <close> = fleets.start(server.url)
    local agent <close> = open(fleet, server, 600)
    keep(agent)
    local store = require("hippodb_agent.agent.timers.store")
    local read, has_read, is_erased = store.read, false, false
    finally(function() store.read = read end)
    function store.read(...)
      store.read = read
      local found = table.pack(read(...))
      has_read = true
      wait_until(function() return is_erased end)
      return table.unpack(found, 1, found.n)
    end
    local renewal = hippo.spawn(agent.request, agent, "renew_message", PLACE)
    wait_until(function() return has_read end)
    assert(agent:erase({ user = "ann", all = true }))
    is_erased = true
    assert(renewal:wait())
    assert.same({}, memory.files_holding(server.folder, "walrus"))
  end)
end)

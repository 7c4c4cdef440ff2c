local fleets = require("support.fleet")
local hippo = require("hippodb_agent")
local nats = require("support.nats")
local wait_until = require("support.processes").wait_until

local function texts(history, role)
  local found = {}
  for _, message in ipairs(history) do
    if message.role == role then found[#found + 1] = message.text end
  end
  return found
end

local function on_disk(server, text) return hippo.exec({ "grep", "-rlaF", "--", text, server.folder }).ok end

describe("workers", function()
  local server
  lazy_setup(function() server = nats.start({ jetstream = true }) end)
  lazy_teardown(function() server:close() end)

  -- The tests share a server, so each deletes the streams of the one before.
  local function start(settings)
    local client <close> = nats.client(server.url)
    for _, kind in ipairs({ "queue", "results", "journal" }) do
      client:request("$JS.API.STREAM.DELETE.hippo_clerk_" .. kind, "", 10000)
    end
    return fleets.start(server.url, settings)
  end

  it("run a turn that was queued before any of them started, and stream it", function()
    local fleet <close> = start()
    local front, events = fleet:front(), {}
    local running = front:start("write a", { on_event = function(event) table.insert(events, event.type) end })
    assert.equal("unavailable", select(2, front:history()).code)
    fleet:add_worker()
    local turn = running:wait()
    assert.same({ "completed", 'done: {"written":"a"}', { "write" } }, { turn.status, turn.text, turn.tools_used })
    assert.equal(
      "round_start llm_response tool_start tool_result round_start text_delta llm_response response turn_end",
      table.concat(events, " ")
    )
    assert.is_nil(require("hippodb_agent.core.fs").stat(fleet.folder .. "/.hippo"))
  end)

  it("go on from each other's requests, and trace them", function()
    local fleet <close> = start()
    local front = fleet:front()
    fleet:add_worker()
    fleet:add_worker()
    local before = ""
    for number = 1, 4 do
      assert.equal("completed", front:chat("write " .. number).status)
      for _, round in ipairs(assert(front:request("trace", { turn = number }))) do
        local now = hippo.json.encode(round.request.messages)
        assert.equal(before, now:sub(1, #before))
        before = now:sub(1, -2)
      end
    end
    assert.matches("write 1.*write 4", before)
  end)

  it("keep the order within each conversation, and share the work", function()
    local fleet <close> = start()
    local front, running, wanted = fleet:front(), {}, {}
    local first, second = fleet:add_worker(), fleet:add_worker()
    for n = 1, 10 do
      wanted[n] = "write " .. n
      for _, user in ipairs({ "ann@example.com", "b.b *>" }) do
        table.insert(running, front:start(wanted[n], { user = user, conversation = "same" }))
      end
    end
    for _, turn in ipairs(running) do
      assert.equal("completed", turn:wait().status)
    end
    assert.same(wanted, texts(front:history({ user = "ann@example.com", conversation = "same" }), "user"))
    assert.same(wanted, texts(front:history({ user = "b.b *>", conversation = "same" }), "user"))
    assert.same({}, front:history({ conversation = "same" }))
    assert.equal("same", front:request("conversations", { user = "b.b *>" })[1].conversation)
    local ran = {}
    wait_until(function()
      front:chat("write x")
      ran[fleet.ran_on.x] = true
      return ran[first] and ran[second]
    end)
  end)

  it("refuse a message past the conversation's limit, and let a waiting one be withdrawn", function()
    local fleet <close> = start({ max_queued_turns = 2 })
    local front = fleet:front()
    local unheld = front:start("write unheld")
    assert.is_true(unheld:cancel())
    assert.equal("cancelled", unheld:wait().status)
    fleet:add_worker()
    local first, second, third = front:start("hang a"), front:start("write b"), front:start("write c")
    assert.equal("busy", front:chat("write d").error.code)
    second:cancel()
    assert.equal("cancelled", second:wait().status)
    wait_until(function() return fleet.runs.a end)
    assert.is_true(front:cancel())
    assert.same({ "cancelled", "completed" }, { first:wait().status, third:wait().status })
    assert.same({ a = 1, c = 1 }, fleet.runs)
  end)

  it("stop a turn for a front that did not start it", function()
    local fleet <close> = start()
    local front, other, text = fleet:front(), fleet:front(), ""
    fleet:add_worker()
    assert.is_false(other:stop({ user = "ann" }))
    local running =
      front:start("stall", { user = "ann", on_event = function(event) text = text .. (event.delta or "") end })
    wait_until(function() return text == "half of it" end)
    assert.is_false(other:stop({ user = "bob" }))
    assert.is_true(other:stop({ user = "ann" }))
    local turn = running:wait()
    assert.same({ "stopped", "half of it" }, { turn.status, turn.text })
  end)

  it("take an approval, and a placeholder, from one to another", function()
    local fleet <close> = start()
    local front, first = fleet:front(), fleet:add_worker()
    local turn = front:chat("approve ann@example.com", { user = "ann" })
    assert.equal("waiting", turn.status)
    fleet:kill(first)
    fleet:add_worker()
    assert.same(turn.approvals, front:approvals())
    assert.equal("completed", front:decide(turn.approvals[1].id, { approve = true, by = "bob" }).status)
    assert.same({ ["ann@example.com"] = 1 }, fleet.runs)
    assert.not_matches("ann@", fleet.provider.requests[2].raw)
    assert.equal("not_found", select(2, front:decide(turn.approvals[1].id, { approve = true })).code)
    assert.same({}, front:approvals())
  end)

  it("take an answer, a late decision and a steer on another worker than the one that began", function()
    local fleet <close> = start()
    local front, first = fleet:front(), fleet:add_worker()
    local approval = front:chat("approve a").approvals[1]
    local question = front:chat("ask b").questions[1]
    fleet:kill(first)
    fleet:add_worker()
    assert.equal('done: {"written":"c"}', front:answer(question.id, "c").text)
    assert.equal("ask b", front:approvals()[1].since[1].text)
    assert.same({ written = "a" }, front:decide(approval.id, { approve = true }).decided.call.result)
    assert.same({ a = 1, b = 1, c = 1 }, fleet.runs)

    function fleet.before_answer()
      fleet.before_answer = nil
      assert.is_true(fleet:front():request("steer", { text = "in French" }).steered)
    end
    assert.equal("done: hello\n\ndone: in French", front:chat("hello").text)
    assert.is_false(front:request("steer", { text = "late" }).steered)
  end)

  it("keep a conversation with its specialist, whose approval another worker takes", function()
    local fleet <close> = start()
    local front, first = fleet:front(), fleet:add_worker()
    assert.equal("The specialist here", front:chat("pass").text)
    local approval = front:chat("approve a").approvals[1]
    fleet:kill(first)
    fleet:add_worker()
    local turn = front:decide(approval.id, { approve = true })
    assert.same({ "specialist", "pass", { a = 1 } }, { approval.agent, turn.handed_to, fleet.runs })
  end)

  it("tell of an expired approval in a turn", function()
    local fleet <close> = start({ approval_ttl_s = 1 })
    local front = fleet:front()
    fleet:add_worker()
    local id = front:chat("approve a").approvals[1].id
    wait_until(function() return front:history()[4] end)
    assert.matches("done: .*in time", front:history()[4].text)
    assert.same({ "expired", {} }, { front:request("outcome", { id = id }).status, fleet.runs })
  end)

  it("carry on the turn of one that died, without repeating its write", function()
    local fleet <close> = start({ worker_lease_s = 1 })
    local front, first = fleet:front(), fleet:add_worker()
    local running, called =
      front:start("hang a"), hippo.spawn(front.call, front, "hang", { id = "b" }, { conversation = "c" })
    wait_until(function() return fleet.runs.a and fleet.runs.b end)
    fleet:kill(first)
    fleet:add_worker()
    assert.matches("Outcome unknown", running:wait().text)
    assert.equal("unknown_outcome", select(2, called:wait()).code)
    assert.same({ a = 1, b = 1 }, fleet.runs)
  end)

  it("carry on a decided turn, and take back the text that the dead one had streamed", function()
    local fleet <close> = start({ worker_lease_s = 1 })
    local front, first, text = fleet:front(), fleet:add_worker(), ""
    local id = front:chat("approve a").approvals[1].id
    function fleet.before_answer() return { text = "lost", hang = true } end
    local deciding = hippo.spawn(front.decide, front, id, {
      approve = true,
      on_event = function(event) text = event.type == "stream_reset" and "" or text .. (event.delta or "") end,
    })
    wait_until(function() return text == "lost" end)
    fleet:kill(first)
    fleet.before_answer = nil
    fleet:add_worker()
    assert.same({ 'done: {"written":"a"}', 'done: {"written":"a"}', 1 }, { deciding:wait().text, text, fleet.runs.a })
  end)

  it("fence off one that wakes from a pause before its write", function()
    local fleet <close> = start({ worker_lease_s = 1 })
    local front, sleeper = fleet:front(), fleet:add_worker()
    function fleet.before_answer()
      fleet.before_answer = nil
      sleeper:kill("STOP")
    end
    local running = front:start("write a")
    wait_until(function() return not fleet.before_answer end)
    fleet:add_worker()
    assert.equal("completed", running:wait().status)
    sleeper:kill("CONT")
    sleeper:kill("TERM")
    assert.matches("changed by another writer", sleeper:wait().stderr)
    assert.same({ a = 1 }, fleet.runs)
    assert.equal(4, #front:history())
  end)

  it("finish their turns when told to end", function()
    local fleet <close> = start()
    local front, worker = fleet:front(), fleet:add_worker()
    function fleet.before_answer()
      fleet.before_answer = nil
      worker:kill("TERM")
      wait_until(function() return not front:request("describe") end)
    end
    assert.equal("completed", front:chat("write a").status)
    assert.equal(0, worker:wait().code)
  end)

  it("give a repeated request id its first result", function()
    local fleet <close> = start()
    local front = fleet:front()
    fleet:add_worker()
    assert.equal(front:chat("write a", { request_id = "r" }).text, front:chat("write a", { request_id = "r" }).text)
    assert.same({ a = 1 }, fleet.runs)
  end)

  it("do not run a job that is queued twice, nor wait behind one that is over", function()
    local fleet <close> = start()
    local front, client <close> = fleet:front(), nats.client(server.url)
    local jobs, queue = nats.listen(client, "hippo.clerk.queue.*.*"), front.handle.queue
    local first = fleet:add_worker()
    assert(front:reset())
    assert.equal("completed", front:chat("Hello").status)
    assert(queue:add(jobs[1]))
    assert.equal("completed", front:chat("Again").status)
    assert.equal(4, #front:history())

    fleet:kill(first)
    assert(queue:add(jobs[1]))
    client:subscribe("_INBOX.thief", function(message) client:publish(message.reply, "+ACK") end)
    client:publish("$JS.API.CONSUMER.MSG.NEXT.hippo_clerk_queue.workers", "1", "_INBOX.thief")
    wait_until(function()
      local consumer = queue.js:api("CONSUMER.INFO.hippo_clerk_queue.workers", {})
      return consumer.num_pending + consumer.num_ack_pending == 0
    end)
    fleet:add_worker()
    assert.equal("completed", front:chat("Once more").status)
  end)

  it("get a turn's data from the front, and never store it", function()
    local fleet <close> = start()
    local front = fleet:front()
    local running = front:start("peek", { conversation = "walrus", data = { token = "narwhal" } })
    wait_until(function() return on_disk(server, "walrus") end)
    assert.is_false(on_disk(server, "narwhal"))
    fleet:add_worker()
    assert.equal("done: 7", running:wait().text)
    assert.is_false(on_disk(server, "narwhal"))
  end)

  it("erase a text, and then a user, from JetStream's files", function()
    local fleet <close> = start()
    local front = fleet:front()
    fleet:add_worker()
    fleet:add_worker()
    for _, said in ipairs({ { "ann", "I keep a Quokka" }, { "ann", "I like marzipan" }, { "bob", "I like nougat" } }) do
      assert.equal("completed", front:chat(said[2], { user = said[1] }).status)
    end
    wait_until(function() return on_disk(server, "Quokka") end)
    assert(front:erase({ user = "ann", text = "quokka" }))
    assert.same({ "I like marzipan" }, texts(front:history({ user = "ann" }), "user"))
    assert.is_false(on_disk(server, "Quokka"))
    for _ = 1, 4 do
      front:chat("Again", { user = "ann" })
      assert.not_matches("Quokka", fleet.provider.requests[#fleet.provider.requests].raw)
    end

    local doomed = front:start("hang a", { user = "ann" })
    local queued = front:start("write b", { user = "ann" })
    wait_until(function() return fleet.runs.a end)
    assert(front:erase({ user = "ann", all = true }))
    assert.same({ "cancelled", "cancelled" }, { doomed:wait().status, queued:wait().status })
    assert.same({ {}, nil }, { front:history({ user = "ann" }), fleet.runs.b })
    assert.is_false(on_disk(server, "marzipan"))
    assert.same({ "I like nougat" }, texts(front:history({ user = "bob" }), "user"))
  end)

  it("carry messages and results larger than NATS allows", function()
    local small <close> = nats.start({ jetstream = true, config = "max_payload: 8192" })
    local fleet <close> = fleets.start(small.url)
    local front, long = fleet:front(), ("long words "):rep(3000) .. "end"
    fleet:add_worker()
    function fleet.before_answer() return long end
    assert.is_true(long == front:chat(long).text)
    assert.is_true(long == front:history()[1].text)
    assert(front:reset())
    assert.same({}, front:history())
  end)

  it("run an unchanged agent folder, and share its memory through a server", function()
    local argv = { os.getenv("HIPPO"), "memory", "serve", "--data", require("support.folders").with(), "--listen", "0" }
    local memory <close> = assert(hippo.exec(argv, { stream = true }))
    local fleet <close> =
      start({ memory = true, hippodb_url = memory:read_line(20000):match("http://%S+"), worker_queue = "clerk" })
    assert(hippo.exec({ "cp", "-r", "agents/shop/.", fleet.folder }).ok)
    local front, first = fleet:front(), fleet:add_worker()
    local fact = { label = "Quokka", description = "The customer's favourite animal" }
    assert(front:call("memory_remember", fact, { user = "ann" }))
    fleet:kill(first)
    fleet:add_worker()
    local function recalls(user)
      local turn = front:chat("Which is my favourite animal?", { user = user })
      assert.equal("completed", turn.status, turn.error)
      return fleet.provider.requests[#fleet.provider.requests].raw:find("Quokka") ~= nil
    end
    assert.same({ true, false }, { recalls("ann"), recalls("bob") })
  end)

  it("share a hostname on the agent network: one takes a request, and a reply finds the one that waits", function()
    local rig <close> = require("support.network").start()
    local fleet <close> = start(rig:settings("acme.desk.clerk"))
    local role = [[return { name = "clerk", builtins = {}, network = { accept = { "*" } } }]]
    assert(require("hippodb_agent.core.fs").write_private(fleet.folder .. "/agent.lua", role))
    local front, leaver = fleet:front(), fleet:add_worker()
    fleet:add_worker()
    local other = rig:agent("acme.desk.other", { network = { on_message = function() return { pong = true } end } })
    for _ = 1, 6 do
      assert(other:call("network_send", { to = "acme.desk.clerk", intent = "x", wait = true }))
      assert.is_true(front:call("network_send", { to = "acme.desk.other", intent = "x", wait = true }).reply.pong)
    end
    assert.equal(6, #fleet.provider.requests)
    leaver:kill("TERM")
    leaver:wait()
    wait_until(function() return #rig:discover() == 2 end)
  end)

  it("share their conversations with a process that opens the agent itself", function()
    local fleet <close> = start()
    local front = fleet:front()
    fleet:add_worker()
    local id = front:chat("approve a", { user = "ann" }).approvals[1].id
    assert.matches(id, hippo.exec({ os.getenv("HIPPO"), "approvals", fleet.folder }).stdout, 1, true)
    local agent <close> = hippo.open(fleet.folder, { use_environment = false })
    assert(agent:erase({ user = "ann", all = true }))
    assert.same({ {}, {} }, { front:history({ user = "ann" }), front:approvals() })
  end)

  it("stand behind hippo serve", function()
    local fleet <close> = start()
    fleet:add_worker()
    local argv = { os.getenv("HIPPO"), "serve", fleet.folder, "--workers", "--listen", "127.0.0.1:0" }
    local serve <close> = assert(hippo.exec(argv, { stream = true }))
    local url = assert(serve:read_line(20000), serve:stderr()):match("http://%S+")
    local response = assert(hippo.http({
      url = url .. "/v1/chat/completions",
      json = { model = "clerk", messages = { { role = "user", content = "write a" } } },
    }))
    assert.equal('done: {"written":"a"}', response:json().choices[1].message.content)
  end)

  it("refuse to start without JetStream, a queue, or a shared memory", function()
    local plain <close> = nats.start()
    for expected, settings in pairs({
      ["has no JetStream"] = { worker_nats_url = plain.url },
      ["WORKER_NATS_URL is not set"] = { worker_nats_url = "" },
      ["workers must share one memory"] = { memory = true },
      ["WORKER_QUEUE must be"] = { worker_queue = "a.b" },
    }) do
      local fleet <close> = start(settings)
      local result = fleet:launch():wait()
      assert.equal(1, result.code)
      assert.matches(expected, result.stderr, 1, true)
    end
  end)
end)

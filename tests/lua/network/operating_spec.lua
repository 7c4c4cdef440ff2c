local files = require("hippodb_agent.lib.files")
local fleets = require("support.fleet")
local hippo = require("hippodb_agent")
local nats = require("support.nats")
local wait_until = require("support.processes").wait_until

local function on_disk(server, text) return hippo.exec({ "grep", "-rlaF", "--", text, server.folder }).ok end

local function listening(fleet, ...)
  local process = assert(hippo.exec({ os.getenv("HIPPO"), ... }, { stream = true }))
  fleet.workers[process.pid] = process
  for line in function() return process:read_line(60000) end do
    if line:find("^Listening on ") then return line:match("http://%S+"), process end
  end
  error(process:stderr())
end

local function cause_at(url)
  local response = assert(hippo.http(url .. "/health"))
  assert((response.status == 200) == (response:json().status == "ok"))
  return response:json().cause
end

local function send(url, text)
  local path = url .. "/api/agents/clerk/conversations/c/messages"
  return assert(hippo.http({ url = path, method = "POST", json = { text = text }, timeout_ms = 20000 }))
end

describe("an operator of workers", function()
  local server
  before_each(function() server = nats.start({ jetstream = true, config = "max_payload: 16384" }) end)
  after_each(function() server:close() end)

  it("starts a server before them, and is told the cause while a message cannot be run", function()
    local fleet <close> = fleets.start(server.url)
    local url = listening(fleet, "serve", fleet.folder, "--workers", "--listen", "0")
    assert.equal("no_worker", cause_at(url))
    local refused = send(url, "write early")
    assert.same({ 503, "no_worker" }, { refused.status, refused:json().error.cause })
    assert.equal("clerk", hippo.http(url .. "/api/agents"):json().agents[1].name)

    local worker_url = listening(fleet, "worker", fleet.folder, "--listen", "0")
    wait_until(function() return not cause_at(url) end)
    assert.is_nil(cause_at(worker_url))
    assert.equal(200, send(url, "write a").status)

    server:kill()
    wait_until(function() return cause_at(url) == "nats" and cause_at(worker_url) == "nats" end)
    refused = send(url, "write late")
    assert.same({ 503, "nats" }, { refused.status, refused:json().error.cause })
    server:start()
    wait_until(function() return not cause_at(url) end)
    assert.equal(200, send(url, "write b").status)
    assert.same({ a = 1, b = 1 }, fleet.runs)
  end)

  it("sees the new description after upgrading them", function()
    local fleet <close> = fleets.start(server.url)
    local old = fleet:add_worker()
    local url = listening(fleet, "serve", fleet.folder, "--workers", "--listen", "0")
    local function title() return hippo.http(url .. "/api/agents"):json().agents[1].display_name end
    local before = title()
    local source = 'return hippo.agent({ name = "clerk", display_name = "Second Clerk" })'
    assert(require("hippodb_agent.core.fs").write_private(fleet.folder .. "/agent.lua", source))
    fleet:kill(old)
    assert.equal(before, title())
    fleet:add_worker()
    wait_until(function() return title() == "Second Clerk" end)
  end)

  it("reads the queue's depth, and the time spent in it", function()
    local fleet <close> = fleets.start(server.url)
    local url, front = listening(fleet, "serve", fleet.folder, "--workers", "--listen", "0"), fleet:front()
    local function metric(at, name)
      return tonumber(hippo.http(at .. "/metrics").body:match("\nhippo_" .. name .. "%b{} (%S+)"))
    end
    local turns = { front:start("one"), front:start("two") }
    wait_until(function() return metric(url, "queue_depth") == 2 end)
    local queued_at = require("hippodb_agent.core.time").now()
    hippo.sleep(50)
    local waited_s = require("hippodb_agent.core.time").now() - queued_at
    local worker_url = listening(fleet, "worker", fleet.folder, "--listen", "0")
    assert.same({ "completed", "completed" }, { turns[1]:wait().status, turns[2]:wait().status })
    wait_until(function() return metric(worker_url, "queue_depth") == 0 end)
    assert.equal(2, metric(worker_url, "turns_total"))
    assert.is_true(metric(worker_url, "queue_seconds_sum") >= 2 * waited_s)
    assert.is_true(metric(worker_url, "turn_seconds_sum") >= metric(worker_url, "queue_seconds_sum"))
  end)

  it("ends one under load, and no turn waits out its lease", function()
    local fleet <close> = fleets.start(server.url, { worker_lease_s = 600 })
    local front, staying, talkers, is_over, count = fleet:front(), fleet:add_worker(), {}, false, 0
    for i = 1, 12 do
      talkers[i] = require("hippodb_agent.core.task").spawn(function()
        while not is_over do
          assert(front:chat("Hello", { conversation = "c" .. i % 8 }).status == "completed")
          assert(front:history({ conversation = "c" .. i % 8 }))
          count = count + 1
        end
      end)
    end
    for _ = 1, 3 do
      local leaving, before = staying, count
      staying = fleet:add_worker()
      wait_until(function() return count > before + 10 end)
      leaving:kill("TERM")
      assert.equal(0, leaving:wait(20000).code)
    end
    is_over = true
    for _, talker in ipairs(talkers) do
      assert.is_true(talker:join(20000))
    end
  end)

  it("finds the queue mended when its stream restarts behind its consumer", function()
    local fleet <close> = fleets.start(server.url)
    local front = fleet:front()
    fleet:add_worker()
    for i = 1, 3 do
      assert.equal("completed", front:chat("write " .. i).status)
    end
    local stream = server.folder .. "/jetstream/$G/streams/hippo_clerk_queue"
    wait_until(function() return front.handle.queue:depth() == 0 end)
    server.process:kill("TERM") -- so that the consumer's place is on the disk
    server.process:wait()
    -- What a power cut may leave.
    assert(hippo.exec({ "rm", "-r", stream .. "/msgs" }).ok)
    server:start()
    local turn = front:start("write after"):wait(30000)
    assert.same({ "completed", 1 }, { turn.status, fleet.runs.after })
    -- A current NATS notices first, and mends the consumer itself.
    if files.read(server.log):find("delivered sequence %d+ past last stream sequence") then return end
    assert.matches("has passed request %d by", select(2, next(fleet.workers)):stderr())
  end)

  it("finds no card, secret or file on NATS's disk while its turn waits", function()
    local fleet <close> = fleets.start(server.url)
    local front, long = fleet:front(), ("long words "):rep(4000)
    local turns = {
      front:start("Nothing to hide"),
      front:start("My card is 4111 1111 1111 1111\n" .. long),
      front:start(
        "Hello",
        { history = { { role = "user", content = "My password: Tr0ub4dor-91" } }, conversation = "b" }
      ),
      front:start(
        "Read it",
        { files = { { name = "a.txt", media_type = "text/plain", data = "Y2FyZDo0MTExMTExMTExMTExMTEx" } } }
      ),
    }
    wait_until(function() return front.handle.queue:depth() == #turns and on_disk(server, "Read it") end)
    local function check()
      for _, text in ipairs({ "1111 1111", "Tr0ub4dor", "Y2FyZDo0MTEx" }) do
        assert.is_false(on_disk(server, text), text)
      end
    end
    check()
    assert.is_true(on_disk(server, "Nothing to hide"))
    fleet:add_worker()
    for _, turn in ipairs(turns) do
      assert.equal("completed", turn:wait().status)
    end
    assert.matches("My card is <[%u_]*CARD[%u_]*1>", hippo.json.encode(front:request("trace", { turn = 2 })))
    check()
  end)

  it("holds a user to one rate on all of them, and sweeps their journal", function()
    local fleet <close> = fleets.start(server.url, { user_turns_per_minute = 4, worker_concurrency = 2 })
    local front, turns, completed = fleet:front(), {}, 0
    fleet:add_worker()
    fleet:add_worker()
    for i = 1, 12 do
      turns[i] = front:start("Hello", { user = require("hippodb_agent.agent.callers").guest("g" .. i) })
    end
    for _, running in ipairs(turns) do
      local turn = running:wait()
      completed = completed + (turn.status == "completed" and 1 or 0)
      assert.equal("quota", (turn.error or { code = "quota" }).code)
    end
    assert.equal(4, completed)
    assert.same({ guests = 12, requests = 0, usage = 1 }, front:request("sweep", { as_of = os.time() + 32 * 86400 }))
    assert.is_false(on_disk(server, "anonymous:"))
  end)
end)

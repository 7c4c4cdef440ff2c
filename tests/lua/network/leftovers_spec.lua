local files = require("hippodb_agent.lib.files")
local fleets = require("support.fleet")
local hippo = require("hippodb_agent")
local nats = require("support.nats")
local wait_until = require("support.processes").wait_until

local STREAM = "hippo_clerk_queue"

describe("what a crashed NATS server leaves in the queue", function()
  local server
  before_each(function() server = nats.start({ jetstream = true }) end)
  after_each(function() server:close() end)

  -- Stops the server cleanly, runs a command in the queue's folder, and starts it again.
  local function restart(command)
    server.process:kill("TERM")
    server.process:wait()
    local folder = server.folder .. "/jetstream/$G/streams/" .. STREAM
    assert(hippo.exec({ "sh", "-c", 'cd "$0" && ' .. command, folder }).ok)
    server:start()
  end

  it("is not counted, and holds up no turn, when it is an index that lists an erased request", function()
    local fleet <close> = fleets.start(server.url)
    local front = fleet:front()
    local queue = front.handle.queue
    local erased = assert(queue:add({ id = "gone", conversation = "default" }))
    queue:anchor()
    restart("cp -r msgs ../../../before")
    assert(queue.js:erase(STREAM, erased))
    -- NATS 2.9 takes an index for current if the block's last message is the same.
    restart("rm ../../../before/*.blk && cp -r ../../../before/. msgs")
    local has_fault = files.read(server.log):find("Version:%s+2%.9%.")
    assert.equal(has_fault and 1 or 0, #assert(queue.js:subjects(STREAM, "hippo.clerk.queue.*.*")))
    assert.equal(0, queue:depth())

    local turns = { front:start("write a"), front:start("write b") }
    wait_until(function() return queue:depth() == 2 end)
    fleet:add_worker()
    assert.same({ "completed", "completed" }, { turns[1]:wait(30000).status, turns[2]:wait(30000).status })
    assert.equal("completed", front:start("write c"):wait(30000).status)
    assert.same({ a = 1, b = 1, c = 1 }, fleet.runs)
    wait_until(function() return queue:depth() == 0 end)
  end)

  for name, what in pairs({ text = { user = "ann", text = "quokka" }, user = { user = "ann", all = true } }) do
    it("does not run again when it is a request whose " .. name .. " has been erased", function()
      local fleet <close> = fleets.start(server.url)
      local front, client <close> = fleet:front(), nats.client(server.url)
      local jobs, queue = nats.listen(client, "hippo.clerk.queue.*.*"), front.handle.queue
      fleet:add_worker()
      assert.equal("completed", front:chat("write quokka", { user = "ann" }).status)
      assert(front:erase(what))
      assert(queue:add(jobs[1]))
      assert.equal("completed", front:chat("Hello", { user = "ann" }).status)
      assert.same({ quokka = 1 }, fleet.runs)
      assert.not_matches("quokka", hippo.json.encode(front:history({ user = "ann" })))
    end)
  end
end)

describe("the depth of a long queue", function()
  it("is the stream's count", function()
    local server <close> = nats.start({ jetstream = true })
    local fleet <close> = fleets.start(server.url)
    local queue = fleet:front().handle.queue
    queue:anchor()
    for count = 1, 130 do
      assert(queue:add({ id = "job" .. count, conversation = "c" .. count % 7 }))
      if count == 100 or count == 101 or count == 130 then assert.equal(count, queue:depth()) end
    end
  end)
end)

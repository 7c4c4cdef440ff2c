local fleets = require("support.fleet")
local hippo = require("hippodb_agent")
local memory = require("support.memory")
local nats = require("support.nats")
local wait_until = require("support.processes").wait_until

local KEY = "app-key-0123456789"

local function serve(fleet)
  local argv = { os.getenv("HIPPO"), "serve", fleet.folder, "--workers", "--listen", "127.0.0.1:0" }
  local process = assert(hippo.exec(argv, { stream = true }))
  fleet.workers[process.pid] = process
  local url = assert(process:read_line(60000), process:stderr()):match("http://%S+$")
  wait_until(function() return hippo.http(url .. "/health").ok end)
  return function(path, body)
    return assert(hippo.http({ url = url .. path, json = body, headers = { authorization = "Bearer " .. KEY } }))
  end,
    process
end

describe("servers in front of workers", function()
  local server
  local function start()
    return fleets.start(server.url, { serve_app_keys = KEY, schedule_lease_s = 0.5, worker_lease_s = 1 })
  end
  before_each(function() server = nats.start({ jetstream = true }) end)
  after_each(function() server:close() end)

  it("carry on each other's chats that name no conversation, until their user is erased", function()
    local fleet <close> = start()
    fleet:add_worker()
    local one, two = serve(fleet), (serve(fleet))
    local function chat(post, user, ...)
      local messages = {}
      for i, text in ipairs({ ... }) do
        messages[i] = { role = i % 2 == 1 and "user" or "assistant", content = text }
      end
      local ask = { model = "clerk", user = user, messages = messages }
      return post("/v1/chat/completions", ask).headers["x-conversation-id"]
    end
    local anns, bobs = chat(one, "ann", "hello"), chat(one, "bob", "hello")
    assert.equal(anns, chat(two, "ann", "hello", "done: hello", "more"))
    assert(fleet:front():erase({ user = "ann", all = true }))
    assert.not_equal(anns, chat(two, "ann", "hello", "done: hello", "again"))
    assert.equal(bobs, chat(two, "bob", "hello", "done: hello", "more"))
  end)

  it("run a background message once though they are killed, unless its user was erased", function()
    local fleet <close> = start()
    local worker, is_held, asked = fleet:add_worker(), true, 0
    function fleet.before_answer()
      asked = asked + 1
      return is_held and { text = "", hang = true } or nil
    end
    local post, process = serve(fleet)
    for _, user in ipairs({ "ann", "bob" }) do
      local message = { text = "write walrus-" .. user, user = user, background = true }
      assert.equal(202, post("/api/agents/clerk/conversations/c/messages", message).status)
    end
    wait_until(function() return asked == 2 end)
    fleet:kill(process)
    local front = fleet:front()
    assert(front:erase({ user = "ann", all = true }))
    assert.same({}, memory.files_holding(server.folder, "walrus-ann"))
    fleet:kill(worker)
    is_held = false
    fleet:add_worker()
    wait_until(function() return fleet.runs["walrus-bob"] end)
    -- This waits its turn behind any copy of the message that the timer has sent.
    assert.equal("completed", front:chat("hello", { user = "bob", conversation = "c" }).status)
    assert.same({ ["walrus-bob"] = 1 }, fleet.runs)
  end)
end)

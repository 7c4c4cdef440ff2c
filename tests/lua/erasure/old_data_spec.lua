-- The fixtures were written by release 0.1.0; their README says what is in them.
local erasing = require("support.erasing")
local files = require("hippodb_agent.lib.files")
local folders = require("support.folders")
local hippo = require("hippodb_agent")
local nats = require("support.nats")
local queues = require("hippodb_agent.features.network.cluster.queue")
local rig = require("support.memory")

local function fixture(name) return assert(files.read("tests/fixtures/release-0.1.0/" .. name)) end

local function replay_into(server)
  local queue =
    assert(queues.connect({ address = nats.address(server.url), queue = "shop" }, { name = "test", warn = error }))
  for line in fixture("jetstream.jsonl"):gmatch("[^\n]+") do
    local message = hippo.json.decode(line)
    assert(queue.js:put(message.subject, message.data))
  end
  queue.js.client:close()
end

for _, journal in ipairs({ "SQLite", "JetStream" }) do
  describe("what 0.1.0 stored, with its journal in " .. journal, function()
    local desk, server

    local function left_of(text)
      local found = desk:files_with(text)
      return found[1] or server and rig.files_holding(server.folder, text)[1]
    end

    before_each(function()
      local stored = {
        ["memory/" .. require("hippodb_agent.features.memory").user_fabric("shop", "ann") .. ".fabric"] = fixture(
          "ann.fabric"
        ),
      }
      stored["journal/shop.db"] = journal == "SQLite" and fixture("shop.db") or nil
      server = journal == "JetStream" and rig.own(nats.start({ jetstream = true })) or nil
      if server then replay_into(server) end
      desk = erasing.connect({ data_dir = folders.with(stored), worker_nats_url = server and server.url })
    end)

    after_each(erasing.close_all)

    it("opens whole", function()
      local listed = desk.agent:request("conversations", { user = "ann" })
      assert.same({ "I need 9 teapots", 2 }, { listed[1].title, listed[1].last_turn })
      assert.same({ "I like marzipan", 4 }, { listed[2].title, listed[2].last_turn })
      local history = desk.agent:history({ user = "ann", conversation = "home", shown = true })
      assert.same({ 14, "Write to pat@example.com" }, { #history, history[11].text })
      assert.is_true(desk:say({ conversation = "home", request_id = "r3" }, "The standup is at 9").repeated)
      assert.equal(5, desk:say("home", "Hello").turn_id)
      desk:say("new", "What is my locker code?")
      assert.matches("plum%-41", desk.provider.requests[#desk.provider.requests].raw)
    end)

    it("can be erased, by searching its content", function()
      assert.equal(1, desk:erase({ concept = "standup", attribute = "time" }).turns)
      assert.equal(1, desk:erase({ concept = "locker" }).turns)
      assert.equal(1, desk:erase({ concept = "Pat" }).turns)
      assert.same({}, { left_of("standup is"), left_of("plum"), left_of("pat@example") })
      assert.same({ "I like marzipan" }, desk:said("home"))
      assert.is_true(desk:say({ conversation = "tea", request_id = "t1" }, "I need 9 teapots").repeated)
      assert.equal("conflict", desk:say({ conversation = "home", request_id = "r4" }, "Write").error.code)
      assert.equal(5, desk:say("home", "Hello").turn_id)
      desk:erase({ all = true })
      assert.same({}, { left_of("marzipan"), left_of("teapot") })
    end)

    it("can be rewound and deleted", function()
      assert(desk.agent:rewind("home", { user = "ann", turn = 3 }))
      assert.same({ "standup is" }, { desk:memory():match("standup is"), desk:memory():match("Write to") })
      assert.is_nil(left_of("Write to"))
      assert(desk.agent:delete("tea", { user = "ann" }))
      assert.same({ { "home" } }, { desk:listed(), left_of("teapot") })
    end)
  end)
end

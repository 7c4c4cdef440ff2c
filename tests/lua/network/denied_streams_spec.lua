local exports = require("hippodb_agent.features.network.cluster.export")
local hippo = require("hippodb_agent")
local jetstream = require("hippodb_agent.features.network.cluster.jetstream")
local journals = require("hippodb_agent.features.network.cluster.journal")
local layout = require("hippodb_agent.features.network.cluster.layout")
local nats = require("support.nats")
local queues = require("hippodb_agent.features.network.cluster.queue")
local wait_until = require("support.processes").wait_until

local JOURNAL = "hippo_spec_journal"
local DENIAL = hippo.json.encode({ error = { code = 404, err_code = 10059, description = "stream not found" } })

-- Plays a cluster's leader that has forgotten every stream, and is always the first to answer. Gives the list of the
-- requests to make something, which only that leader would see.
local function deny(client)
  local publish, made = client.publish, {}
  function client.publish(_, subject, data, reply, headers)
    local is_making = subject:find(".CREATE.", 1, true)
    if subject:find("^%$JS%.API%.STREAM%.") or subject:find("^%$JS%.API%.CONSUMER%.") then
      publish(client, reply, DENIAL)
    end
    if is_making then table.insert(made, subject) end
    return is_making and true or publish(client, subject, data, reply, headers)
  end
  return made
end

describe("streams that a cluster's leader denies and its other servers hold", function()
  local cluster, config, js

  setup(function()
    cluster = nats.cluster(3)
    config = { address = nats.address(cluster.url), queue = "spec" }
    local queue = assert(queues.connect(config, { name = "test", warn = error }))
    assert(queue:consumer(3000))
    assert(journals.new(queue.js, "spec"):append("ann", "one", 0, { slots = { note = "kept" } }))
    queue.js.client:close()
  end)
  teardown(function() local _ <close> = cluster end)
  before_each(function() js = jetstream.new(nats.client(cluster.url)) end)
  after_each(function() js.client:close() end)

  it("are read and written, and their consumer is found", function()
    local made, journal = deny(js.client), journals.new(js, "spec")
    local loaded = assert(journal:load("ann", "one", 0))
    assert.equal("kept", loaded.slots.note)
    assert(journal:append("ann", "one", loaded.revision, { slots = { more = "too" } }))
    assert.equal(3000, assert(queues.new(js, "spec"):consumer(3000)).lease_ms)
    assert.same({}, made)
  end)

  it("are backed up", function()
    local export = exports.open(config, error)
    finally(function() export:close() end)
    deny(export.js.client)
    assert.is_true(export:exists())
  end)

  it("are found, and given direct reads, if they were made without", function()
    local old = { name = "hippo_old_journal", subjects = { "hippo.old.journal.>" }, num_replicas = 3 }
    assert(js:api("STREAM.CREATE." .. old.name, old))
    local made = deny(js.client)
    assert(js:ensure_stream(old))
    assert.same({}, made)
    wait_until(function() return js.client:request("$JS.API.DIRECT.GET." .. old.name, "", 200) end)
  end)

  it("are not made again, even while they have no leader", function()
    local leader = assert(js:api("STREAM.INFO." .. JOURNAL, {})).cluster.leader
    hippo.sleep(2500) -- a follower looks once a second whether it may answer direct reads
    cluster[tonumber(leader:match("%d+"))]:kill()
    wait_until(function() return js.client:flush() end)
    local made = deny(js.client)
    assert(layout.prepare(js, config))
    assert.same({}, made)
    assert.equal("kept", assert(journals.new(js, "spec"):load("ann", "one", 0)).slots.note)
  end)
end)

describe("a stream that was made without direct reads", function()
  it("is given them, and keeps its messages and its owner's settings", function()
    local server <close> = nats.start({ jetstream = true })
    local client <close> = nats.client(server.url)
    local js = jetstream.new(client)
    local tuned = { name = JOURNAL, subjects = { "hippo.spec.journal.>" }, max_bytes = 1 << 28, description = "ours" }
    local before = assert(js:api("STREAM.CREATE." .. JOURNAL, tuned)).config
    assert(js:put("hippo.spec.journal.note", {}))
    assert(layout.prepare(js, { address = nats.address(server.url), queue = "spec" }))
    local after = assert(js:find_stream(JOURNAL))
    assert.same({ false, true, 1 }, { before.allow_direct or false, after.config.allow_direct, after.state.messages })
    before.allow_direct = true
    assert.same(before, after.config)
  end)
end)

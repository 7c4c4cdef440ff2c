local folders = require("support.folders")
local hippo = require("hippodb_agent")
local nats = require("support.nats")
local rig = require("support.memory")
local safety = require("support.safety")

local RECORD = { street = "12 Elm Road", password = "Tr0ub4dor-91" }

describe("masks among workers", function()
  it("come home on any worker, but a secret only on the one that read it", function()
    local server <close> = nats.start({ jetstream = true })
    hippo.add_model({ name = "unasked", complete = function() return "" end })
    local put, saved = safety.tool("put", { ok = true })
    local function start()
      local tools = { (safety.tool("get", RECORD)), put, (safety.tool("find", "Seen at 12 Elm Road")) }
      tools[4] = safety.tool("log", "Tried " .. RECORD.password)
      local settings = { model = "host/unasked", data_dir = folders.with(), worker_nats_url = server.url }
      return assert(hippo.open({ name = "desk", builtins = {}, tools = tools }, { settings = settings }))
    end
    local one <close>, where = start(), { user = "ann", conversation = "c" }
    local two <close> = start()
    assert.equal("Seen at 12 Elm Road", two:call("find", {}, where))
    local seen = one:call("get", {}, where)
    assert.equal("Tried <VALUE_1>", two:call("log", {}, { user = "ann", conversation = "logs" }))
    assert.matches("Read it again", select(2, two:call("put", seen, where)).message)
    assert(two:call("put", { street = seen.street }, where))
    assert(two:call("put", two:call("get", {}, where), where))
    assert(one:call("put", seen, where))
    assert.same({ { street = RECORD.street }, RECORD, RECORD }, saved)
    assert.equal("Seen at <ADDRESS_1>", two:call("find", {}, { user = "ann", conversation = "other" }))
    assert.same({}, rig.files_holding(server.folder, RECORD.password))
  end)
end)

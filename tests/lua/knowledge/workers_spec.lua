local documents = require("support.documents")
local files = require("hippodb_agent.lib.files")
local fleets = require("support.fleet")
local folders = require("support.folders")
local fs = require("hippodb_agent.core.fs")
local nats = require("support.nats")

describe("documents with workers", function()
  it("are searched by each worker, and an attachment follows its conversation until that is deleted", function()
    local server <close> = nats.start({ jetstream = true })
    local fleet <close> = fleets.start(server.url)
    local path = fleet.folder .. "/agent.lua"
    assert(fs.write_private(path, (files.read(path):gsub("builtins = {}", 'knowledge = { docs = "docs" }, %0'))))
    assert(fs.write_private(fleet.folder .. "/docs/pay.md", "Salaries arrive on Fridays."))
    local lease = folders.with({ ["lease.txt"] = documents.filler(15000) .. "The deposit is 700 zorkmids." })
      .. "/lease.txt"
    local first, front, where = fleet:add_worker(), fleet:front(), { user = "ann", conversation = "one" }
    local turn =
      front:chat("When do salaries arrive?", { user = "ann", conversation = "one", files = { { path = lease } } })
    assert.equal("completed", turn.status, turn.error and turn.error.message)
    assert.equal("pay.md", turn.sources[1].source)
    local photo = { data = documents.PNG .. ("0123456"):rep(300000) } -- more than one message of NATS holds
    assert.equal("completed", front:chat("See", { user = "ann", conversation = "one", files = { photo } }).status)
    fleet:kill(first)
    fleet:add_worker()
    assert.matches("700 zorkmids", front:chat("And the deposit?", where).sources[1].text)
    assert(front:request("delete", where))
    assert.is_nil(require("support.memory").files_holding(server.folder, "zorkmids")[1])
  end)
end)

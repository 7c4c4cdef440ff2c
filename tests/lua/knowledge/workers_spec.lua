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

  it("get pictures of megabytes whole, and the caller's options stay as they were", function()
    local server <close> = nats.start({ jetstream = true })
    local fleet <close> = fleets.start(server.url)
    fleet:add_worker()
    local front, base64 = fleet:front(), require("hippodb_agent.core.crypto").base64
    local image = base64(documents.PNG .. ("0123456"):rep(300000))
    local file = base64(documents.PNG .. ("6543210"):rep(300000))
    local options = { images = { { media_type = "image/png", data = image } }, files = { { data = file } } }
    assert.equal("completed", front:chat("See", options).status)
    assert.is_true(options.images[1].data == image and options.files[1].data == file)
    local sent = require("hippodb_agent").json.encode(assert(front:request("trace"))[1].request)
    assert.is_true(sent:find(image, 1, true) < sent:find(file, 1, true))
  end)
end)

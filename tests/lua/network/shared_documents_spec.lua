local nats = require("support.nats")
local queues = require("hippodb_agent.features.network.cluster.queue")
local shared = require("hippodb_agent.features.network.cluster.shared")

local function open(url)
  local queue = assert(queues.connect({ address = nats.address(url), queue = "spec" }, { name = "test", warn = error }))
  local documents = shared.new(queue.js, "spec")
  return setmetatable({}, { __index = documents, __close = function() queue.js.client:close() end })
end

local function add(documents, letter)
  local loaded = assert(documents:load("list"))
  return documents:save("list", (loaded.text or "") .. letter, loaded.revision)
end

describe("a document that workers share", function()
  it("tells a writer that it counted, though others have replaced its version", function()
    local server <close> = nats.start({ jetstream = true })
    local slow <close> = open(server.url)
    local quick <close> = open(server.url)
    add(quick, "a")
    nats.after_next_put(slow.js, function()
      add(quick, "c")
      add(quick, "d")
    end)
    assert.is_number(add(slow, "b"))
    assert.equal("abcd", quick:load("list").text)
  end)

  it("tells a writer that it lost, while its version and the one that beat it are being erased", function()
    local server <close> = nats.start({ jetstream = true })
    local slow <close> = open(server.url)
    local quick <close> = open(server.url)
    local beater, erase = add(quick, "a"), quick.js.erase
    function quick.js.erase(...)
      assert(erase(...))
      return nil, { code = "unavailable" }
    end
    nats.after_next_put(slow.js, function() quick:save("list", "ac", beater) end)
    assert.equal("conflict", select(2, slow:save("list", "b", 0)).code)
  end)
end)

local files = require("hippodb_agent.lib.files")
local folders = require("support.folders")
local fs = require("hippodb_agent.core.fs")
local hippo = require("hippodb_agent")
local testing = require("hippodb_agent.testing")

describe("the agent, memory and gateway logs", function()
  it("rotate, and give a turn one id", function()
    local folder = folders.with()
    local lookup = hippo.tool({ name = "lookup", run = function() return { mail = "pat@example.com" } end })
    local agent = testing.open(hippo.agent({ name = "shop", system_prompt = "Help.", tools = { lookup } }), {
      model = function(_, number) return number % 2 == 1 and { call = "lookup" } or "Done" end,
      settings = { data_dir = folder, log_max_bytes = 1000, log_backup_count = 2 },
    })
    for _ = 1, 40 do
      agent:chat("Look it up")
    end
    agent:close()
    local ids = {}
    for i, name in ipairs({ "shop", "memory", "gateway" }) do
      local path = ("%s/logs/%s.log"):format(folder, name)
      assert.is_true(fs.stat(path .. ".2").size <= 1000)
      assert.is_nil((fs.stat(path .. ".3")))
      ids[i] = assert((files.read(path .. ".1") .. files.read(path)):match("turn%p+(%x+%.40)%f[%D]"), name)
    end
    assert.same({ ids[1], ids[1], ids[1] }, ids)
  end)
end)

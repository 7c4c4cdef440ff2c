local folders = require("support.folders")
local hippo = require("hippodb_agent")
local provider = require("support.provider")
local rig = require("support.memory")

describe("closing an agent", function()
  after_each(rig.close_all)

  it("leaves whole fabrics that can be copied, once no other agent uses them", function()
    local settings = rig.on_disk()
    local first, second = rig.agent(settings), rig.agent(settings)
    for user = 1, 8 do
      rig.say(first, "Hello", { user = "u" .. user })
    end
    first:close()
    rig.say(second, "Hello")
    second:close()
    local names = require("hippodb_agent.core.fs").list(settings.data_dir .. "/memory")
    assert.is_true(#names >= 9)
    for _, name in ipairs(names) do
      assert.matches("%.fabric$", name)
    end
  end)
end)

describe("hippo chat", function()
  after_each(rig.close_all)

  it("recalls in the next process what it was told in the last, for that user alone", function()
    local folder = folders.with({ ["agent.lua"] = 'return require("hippodb_agent").agent({ name = "desk" })' })
    local fact = { label = "locker", facts = { { attribute = "code", value = "plum-41" } } }
    local model =
      rig.own(provider.start({ { call = "memory_remember", args = fact }, "Noted.", "One.", "Two.", "Three." }))
    local env = { SESSION_CONTEXT_PRELOAD = "0" }
    for name, value in pairs(model:settings()) do
      env[name:upper()] = tostring(value)
    end

    local function chat(user, conversation, text)
      local argv = { os.getenv("HIPPO"), "chat", folder, "--user", user, "--conversation", conversation, "-m", text }
      local result = assert(hippo.exec(argv, { env = env }))
      assert(result.ok, result.stderr)
      return model.requests[#model.requests].raw
    end

    chat("ann", "monday", "My locker code is plum-41, and my greyhound is called Bolt.")
    assert.matches("code: plum-41", chat("ann", "tuesday", "What opens my locker?"), 1, true)
    assert.matches("called Bolt", chat("ann", "wednesday", "What is the name of my greyhound?"))
    assert.not_matches("plum", chat("bob", "tuesday", "What opens my locker?"))
  end)
end)

local erasing = require("support.erasing")
local hippo = require("hippodb_agent")

describe("a turn whose first round fails", function()
  after_each(erasing.close_all)

  local function failing()
    local desk = erasing.open()
    desk:say("earlier", "I dream of Zanzibar", "How nice.")
    assert.equal("failed", desk:say("c", "Mail pat@example.com", { error = "bad_request" }).status)
    return desk, function() return desk.agent:request("trace", { user = "ann", conversation = "c" }) end
  end

  it("can be traced until the next turn, which starts as if it were the first", function()
    local desk, trace = failing()
    local round = assert(trace())[1]
    assert.same({ "bad_request", "Mail <EMAIL_1>", hippo.null }, { round.error, round.message, round.reply })
    assert.same({ {}, { "earlier" } }, { desk:said("c"), desk:listed() })

    local request = desk:request_for("c", "Hello")
    assert.matches("Zanzibar", request)
    assert.no.matches("Mail", request)
    assert.equal("Hello", assert(trace())[1].message)
  end)

  it("keeps nothing of a conversation that is then deleted", function()
    local desk, trace = failing()
    assert.matches("Zanzibar", assert(trace())[1].added)
    assert(desk.agent:delete("earlier", { user = "ann" }))
    assert.is_nil((trace()))
    assert.same({}, desk:files_with("Zanzibar"))
  end)
end)

local erasing = require("support.erasing")

describe("erasing a fact that a reply gave in other words", function()
  after_each(erasing.close_all)

  for _, case in ipairs({
    { "1990-03-12", "It is on the twelfth of March.", "twelfth" },
    { "1990-03-12", "Am 12. März 1990.", "März" },
    { "peanuts", "You must avoid every peanut.", "every peanut" },
    { "14 Quince Lane", "Your house is on Quince Lane.", "Quince" },
    { "88231907", "That is 88 23 19 07.", "23 19" },
  }) do
    it("strikes that sentence, and no other: " .. case[2], function()
      local desk = erasing.open()
      desk:say("told", "Note this down", erasing.remember("user", "detail", case[1]), "Noted.")
      desk:say("asked", "What did I tell you?", "Let me see. " .. case[2] .. "\nAnything else?")
      desk:say("asked", "A teapot?", "Wait until March. It is 12 euros.")
      desk:say("later", "A kettle?", "A copper one.")
      assert.equal(1, desk:erase({ concept = "user", attribute = "detail" }).turns)

      assert.same({ "What did I tell you?", "A teapot?" }, desk:said("asked"))
      local replies = { "Let me see. [erased]\nAnything else?", "Wait until March. It is 12 euros." }
      assert.same(replies, desk:said("asked", "assistant"))
      assert.same({ "A copper one." }, desk:said("later", "assistant"))
      assert.same({}, desk:files_with(case[3]))
      local request = desk:request_for("new", "What did I tell you?")
      assert.is_nil(request:find(case[3], 1, true) or request:find("<profile>"))
      assert.matches("What did I tell you", desk:memory())
    end)
  end

  it("reaches a fact that was dated by its year alone", function()
    local desk = erasing.open()
    for _, fact in ipairs({ { "Nantes", "2026" }, { "Lyon", 2021 }, { "Metz", "2023-04" } }) do
      local step = erasing.remember("user", "city", fact[1])
      step.args.facts[1].time = fact[2]
      assert.is_false(desk:say("told", "Note this down", step).calls[1].is_error)
    end
    assert.matches("city: Nantes", desk:request_for("asked", "Hello"))
    assert.equal(3, desk:erase({ concept = "user" }).facts)
  end)

  it("leaves a word that the user brought up", function()
    local desk = erasing.open()
    desk:say("told", "Note this down", erasing.remember("user", "allergy", "peanuts"), "Noted.")
    desk:say("asked", "Is a peanut a nut?", "A peanut is a legume.")
    desk:erase({ concept = "user" })
    assert.same({ "A peanut is a legume." }, desk:said("asked", "assistant"))
  end)

  it("takes a telephone number in the other spellings that the user typed", function()
    local desk = erasing.open()
    desk:say("told", "Save this phone: 4155550107", erasing.remember("landlord", "contact", "<PHONE_1>"), "Saved.")
    desk:say("asked", "Is 415-555-0107 my landlord?", "Yes.")
    desk:erase({ concept = "landlord" })
    assert.same({ "Is [erased] my landlord?" }, desk:said("asked"))
    assert.same({}, desk:files_with("555-0107"))
  end)
end)

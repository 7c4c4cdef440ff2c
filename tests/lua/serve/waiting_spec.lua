local hippo = require("hippodb_agent")
local serving = require("support.serving")

local ANN, BOB, OPERATOR = { key = "ann-key-0123456789" }, { key = "bob-key-0123456789" }, { key = serving.OPERATOR }
local CHAT = "conversations/c"

local function start(model, run)
  local tools = {
    hippo.tool({ name = "refund", approval = "Money leaves.", run = function() return nil, "the bank refused" end }),
    hippo.tool({
      name = "book",
      run = run or function(_, ctx) return ctx.ask("Which?", { enum = { "aisle", "window" } }) end,
    }),
  }
  return serving.start({
    role = { tools = tools },
    model = model,
    serve_user_keys = { "ann:" .. ANN.key, "bob:" .. BOB.key },
  })
end

describe("what waits, over HTTP", function()
  it("is listed for operators, with what was said since, and then has an outcome", function()
    local rig <close> = start({ { call = "refund" }, { call = "book" }, "It failed." })
    rig:fetch("POST", CHAT .. "/messages", { text = "Refund me" }, ANN)
    rig:fetch("POST", CHAT .. "/messages", { text = "And book a seat" }, ANN)
    assert.equal(403, rig:fetch("GET", "waiting", nil, ANN).status)
    local approval, question = table.unpack(rig:fetch("GET", "waiting", nil, OPERATOR):json().waiting)
    assert.same(
      { "approval", "ann", "c", "Money leaves." },
      { approval.kind, approval.user, approval.conversation, approval.reason }
    )
    assert.same({ "And book a seat", "Which?" }, { approval.since[1].text, question.text })
    local own = rig:fetch("GET", CHAT, nil, ANN):json()
    assert.same({ approval.id, nil, "Which?" }, { own.waiting[1].id, own.waiting[1].reason, own.questions[1].text })
    assert.equal(404, rig:fetch("POST", CHAT .. "/answers/" .. approval.id, { value = true }, ANN).status)

    local turn = rig:fetch("POST", "approvals/" .. approval.id, { approve = true }, OPERATOR):json()
    local outcome = rig:fetch("GET", "waiting/" .. approval.id, nil, OPERATOR):json()
    assert.same(outcome, turn.decided)
    assert.same({ "completed", "approved", true }, { turn.status, outcome.status, outcome.by ~= nil })
    assert.same({ is_error = true, result = { error = "the bank refused" } }, outcome.call)
    assert.equal(404, rig:fetch("POST", "approvals/" .. approval.id, { approve = true }, OPERATOR).status)
  end)

  it("is answered only by its own user", function()
    local rig <close> = start({ { call = "book" }, "Booked" })
    local path = CHAT
      .. "/answers/"
      .. rig:fetch("POST", CHAT .. "/messages", { text = "Book" }, ANN):json().questions[1].id
    assert.equal(404, rig:fetch("POST", path, { value = "aisle" }, BOB).status)
    assert.equal(400, rig:fetch("POST", path, { value = "roof" }, ANN).status)
    local turn = rig:fetch("POST", path, { value = "aisle" }, ANN):json()
    assert.same({ "Booked", "answered", nil }, { turn.text, turn.decided.status, turn.decided.call })
  end)

  it("is asked and answered in words by an OpenAI client", function()
    local rig <close> = start({ { call = "book" }, function(ask) return ask.messages[#ask.messages].text end })
    local messages = { { role = "user", content = "Book" } }
    local function say()
      return rig
        :fetch("POST", "/v1/chat/completions", { model = "shop", messages = messages }, ANN)
        :json().choices[1].message
    end
    messages[2], messages[3] = say(), { role = "user", content = "Window" }
    assert.same({ "Which? (aisle / window)", "window" }, { messages[2].content, say().content })
  end)

  it("steers the caller's own turn", function()
    local rig, replies = nil, {}
    rig = start({ { call = "book" }, function(ask) return ask.messages[#ask.messages].text end }, function()
      for i, who in ipairs({ BOB, ANN }) do
        replies[i] = rig:fetch("POST", CHAT .. "/steer", { text = "For two" }, who):json().steered
      end
    end)
    local _ <close> = rig
    assert.equal("For two", rig:fetch("POST", CHAT .. "/messages", { text = "Book" }, ANN):json().text)
    assert.same({ false, true }, replies)
  end)
end)

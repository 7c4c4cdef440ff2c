local hippo = require("hippodb_agent")
local mocks = require("support.oauth_mock")
local providers = require("support.provider")
local serving = require("support.serving")
local wait_until = require("support.processes").wait_until

local ANN, BOB = { key = "ann-key-0123456789" }, { key = "bob-key-0123456789" }

describe("the page to which a browser returns from a sign-in", function()
  local mock, provider, rig

  before_each(function()
    mock = mocks.start()
    local me = hippo.tool({ name = "me", run = function(_, ctx) return ctx.api:post("/me") end })
    provider = providers.start(
      function(ask) return ask.messages[#ask.messages].text:find("Who am I%?$") and { call = "me" } or "Done." end
    )
    rig = serving.start({
      role = { tools = { me }, backends = { forge = { url = mock.url .. "/api", oauth = true } } },
      live = provider:settings(nil, { data_dir = ":memory:", oauth_redirect_url = "http://127.0.0.1/sign-in" }),
      serve_user_keys = { "ann:" .. ANN.key, "bob:" .. BOB.key },
    })
  end)

  after_each(function()
    rig:close()
    mock.server:close()
    provider:close()
  end)

  local function say(text, who) return (rig:call("POST", "conversations/c/messages", { text = text }, who)) end

  local function sent() return provider.requests[#provider.requests].raw end

  -- Ann is given a link. Gives the path to which the browser of whoever follows it returns.
  local function follow(account)
    local link = say("Who am I?", ANN).waiting[1].url
    return mock:agree(link, account):match("sign%-in%?.*")
  end

  it("binds nobody's account to the user who passed their link on", function()
    local path = follow("bob")
    assert.matches("someone else's", rig:fetch("GET", path, nil, BOB).body)
    say(rig:fetch("GET", path).body:match("/signin %x+"), BOB)
    assert.matches("sign%-in failed", sent())
    assert.same({}, mock.grants)
  end)

  it("gives a message with which the link's own user finishes, and which the model does not see", function()
    local message = rig:fetch("GET", follow("ann")).body:match("/signin %x+")
    assert.same({}, mock.grants)
    say(message, ANN)
    assert.equal("ann", wait_until(function() return mock.served[1] end))
    assert.not_matches("/signin", sent())
  end)

  it(
    "finishes at once for a browser that is known to be that user's",
    function() assert.matches("^Signed in", rig:fetch("GET", follow("ann"), nil, ANN).body) end
  )
end)

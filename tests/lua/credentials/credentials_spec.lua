local files = require("hippodb_agent.lib.files")
local folders = require("support.folders")
local fs = require("hippodb_agent.core.fs")
local hippo = require("hippodb_agent")
local memory = require("support.memory")
local mocks = require("support.oauth_mock")
local providers = require("support.provider")
local wait_until = require("support.processes").wait_until

local function token_of(ctx) return ctx.data.token end

describe("credentials", function()
  local mock, provider, folder, finished

  -- The model calls the tool that the message names, and repeats its result.
  local function script(request)
    local last = request.messages[#request.messages]
    return last.role == "tool" and last.text or { call = last.text:match(".*call ([%w_]+)") }
  end

  -- `how` goes into both the backend "forge" and, with `has_mcp`, the MCP server "hub".
  local function open(how, has_mcp, settings)
    local with = require("hippodb_agent.lib.tables").with
    local me = hippo.tool({ name = "me", run = function(_, ctx) return ctx.api:post("/me") end })
    local role = { name = "desk", tools = { me }, backends = { forge = with(how, { url = mock.url .. "/api" }) } }
    role.mcp = has_mcp and { hub = with(how, { url = mock.url .. "/mcp" }) } or nil
    return hippo.open(hippo.agent(role), {
      use_environment = false,
      settings = provider:settings(nil, with({ data_dir = folder, log_content = true }, settings)),
      on_event = function(event) finished[#finished + 1] = event.type == "turn_finished" and event or nil end,
    })
  end

  -- Has the user ask for a tool, and sign in. Gives the reply that follows.
  local function sign_in(agent, user, tool)
    local turn, count = agent:chat("call " .. (tool or "me"), { user = user }), #finished
    assert.equal("waiting", turn.status, turn.text)
    assert.matches("^Signed in", assert(hippo.http(mock:agree(turn.waiting[1].url, user))).body)
    return wait_until(function() return finished[count + 1] end).text
  end

  before_each(function()
    mock, provider, folder, finished = mocks.start(), providers.start(script), folders.with(), {}
  end)

  after_each(function()
    mock.server:close()
    provider:close()
  end)

  it("as functions are each caller's own, with a session each, and are not repeated to the model", function()
    local agent <close> =
      open({ bearer = token_of, headers = function(ctx) return { ["X-Tenant"] = ctx.user } end }, true)
    local turns = {}
    for _, user in ipairs({ "annika", "robert", "annika" }) do
      for _, tool in ipairs({ "hub_whoami", "me" }) do
        local options = { user = user, conversation = tool, data = { token = "fixed-" .. user } }
        turns[agent:start("call " .. tool, options)] = user
      end
    end
    for running, user in pairs(turns) do
      local reply = running:wait().text
      assert.truthy(reply == user .. " by [hidden]" or hippo.json.decode(reply).tenant == user, reply)
    end
    for _, request in ipairs(provider.requests) do
      assert.is_nil(request.raw:find("fixed-", 1, true))
    end
  end)

  for _, discovery in ipairs({ true, false }) do
    it(("list an MCP server's tools for their own user only, with discovery %s"):format(discovery), function()
      function mock.tools_of(user)
        local board = { type = "string", enum = { user .. "-board" } }
        local schema = { type = "object", properties = { board = board } }
        return {
          { name = "whoami", description = "Opens a board of " .. user, inputSchema = schema },
          { name = user .. "_diary", inputSchema = { type = "object" } },
        }
      end
      local agent <close> = open({ bearer = token_of }, true, { enable_tool_discovery = discovery })
      local function chat(user, text)
        local first = #provider.requests + 1
        local turn = agent:chat(text, { user = user, data = user ~= "carl" and { token = "fixed-" .. user } or nil })
        return turn.text, provider.requests[first].raw
      end
      assert.matches("annika%-board", select(2, chat("annika", "call hub_whoami")))
      local reply, sent = chat("robert", "call hub_whoami")
      assert.equal("robert by [hidden]", reply)
      assert.matches('"Opens a board of".*"board"', sent)
      assert.matches("hub_robert_diary", sent)
      assert.not_matches("annika", sent)
      assert.matches("no tool named", (chat("robert", "call hub_annika_diary")))
      assert.equal("annika by [hidden]", (chat("annika", "call hub_annika_diary")))
      assert.not_matches("robert", select(2, chat("annika", "call hub_whoami")))
      assert.not_matches("diary", select(2, chat("carl", "call me")))
      assert.not_matches("diary", hippo.json.encode(agent:request("describe")))
      local described = hippo.json.encode(agent:request("describe", { user = "robert" }))
      assert.matches("hub_robert_diary", described)
      assert.not_matches("annika", described)
    end)
  end

  it("that a function does not give fail the call, which is not sent", function()
    local agent <close> = open({ bearer = token_of }, true)
    assert(agent:call("me", {}, { user = "ann", data = { token = "fixed-ann" } }))
    for _, tool in ipairs({ "me", "hub_whoami" }) do
      assert.matches("no credential for this user", select(2, agent:call(tool, {}, { user = "bob" })).message)
    end
    assert.same({ "ann" }, mock.served)
  end)

  it("of the client are fetched once, and again when they are turned away", function()
    local agent <close> =
      open({ oauth = { grant = "client_credentials", client_id = "robot", client_secret = "robot-secret" } }, true)
    assert.matches("^robot", agent:call("hub_whoami"))
    for _ = 1, 2 do
      assert.equal("robot", agent:call("me").user)
    end
    assert.equal(2, #mock.grants) -- one for each service
    mock.access = {}
    assert.equal("robot", agent:call("me").user)
    assert.is_nil(memory.files_holding(folder, "robot-secret")[1])
  end)

  it("of a user come from their own sign-in, last through a restart, and go when they are erased", function()
    local first = open({ oauth = true })
    assert.matches('"user":"ann"', sign_in(first, "ann"))
    assert.matches('"user":"bob"', sign_in(first, "bob"))
    first:close()
    local agent <close> = open({ oauth = true })
    assert.matches('"user":"ann"', agent:chat("call me", { user = "ann" }).text)
    assert.same({ "ann", "bob", "ann" }, mock.served)
    for _, token in ipairs(mock.issued) do
      for _, path in ipairs(memory.files_holding(folder, token)) do
        assert.matches("journal/desk%.db", path)
        assert.equal(0, fs.stat(files.join(folder, path)).mode & 63)
      end
      for _, request in ipairs(provider.requests) do
        assert.is_nil(request.raw:find(token, 1, true) or request.raw:find("code_challenge"))
      end
    end
    assert.equal(1, agent:erase({ user = "ann", all = true }).erased.sign_ins)
    assert.is_nil(memory.files_holding(folder, mock.issued[2])[1])
    assert.equal("waiting", agent:chat("call me", { user = "ann" }).status)
    assert.equal("bob", agent:call("me", {}, { user = "bob" }).user)
    assert.equal(1, agent:request("sign_out", { user = "bob", service = "backends.forge" }).signed_out)
    assert.equal("sign_in_required", select(2, agent:call("me", {}, { user = "bob" })).code)
  end)

  it("that a specialist needs are signed in to, and out of, at the agent that the host opened", function()
    local specialist = [[return hippo.agent({ name = "forge", backends = { forge = { url = %q, oauth = true } },
      tools = { { name = "me", run = function(_, ctx) return ctx.api:post("/me") end } } })]]
    local path = folders.with({
      ["agent.lua"] = [[return hippo.agent({ name = "desk", tools = {
        hippo.handoff({ name = "to_forge", description = "Code", path = "forge" }) } })]],
      ["forge/agent.lua"] = specialist:format(mock.url .. "/api"),
    })
    provider.script = function(request)
      return request.raw:find('"hand_back"') and script(request) or { call = "to_forge" }
    end
    local agent <close> = hippo.open(path, {
      settings = provider:settings(nil, { data_dir = folder }),
      on_event = function(event) finished[#finished + 1] = event.type == "turn_finished" and event or nil end,
    })
    assert.matches('"user":"ann"', sign_in(agent, "ann"))
    assert.same({}, agent:waiting({ user = "ann" }))
    assert.equal(1, agent:request("sign_out", { user = "ann" }).signed_out)
    assert.equal("waiting", agent:chat("call me", { user = "ann" }).status)
    assert.same({ "ann" }, mock.served)
  end)

  it("are refreshed once for all the calls and processes that find them stale", function()
    local agent <close> = open({ oauth = true })
    local other <close> = open({ oauth = true })
    sign_in(agent, "ann")
    mock.access = {}
    local calls = {}
    for i = 1, 6 do
      calls[i] = hippo.spawn(agent.call, i % 2 == 0 and agent or other, "me", {}, { user = "ann" })
    end
    for _, call in ipairs(calls) do
      assert.equal("ann", assert(call:wait()).user)
    end
    assert.same({ "authorization_code", "refresh_token" }, mock.grants)
    mock.access, mock.refresh = {}, {}
    assert.matches('"user":"ann"', sign_in(agent, "ann"))
  end)

  it("take a link that is good once, for its own user, also after a restart", function()
    local settings = { oauth_redirect_url = "https://app.example/back" }
    local first = open({ oauth = true }, false, settings)
    local url = mock:agree(first:chat("call me", { user = "ann" }).waiting[1].url, "ann")
    first:close()
    local agent <close> = open({ oauth = true }, false, settings)
    assert.equal("not_found", select(2, agent:request("sign_in", { url = url, user = "bob" })).code)
    assert.equal("auth", select(2, agent:request("sign_in", { url = url .. "&iss=https://other.example" })).code)
    assert.equal("backends.forge", assert(agent:request("sign_in", { url = url, user = "ann" })).service)
    assert.equal("not_found", select(2, agent:request("sign_in", { url = url })).code)
    assert.matches('"user":"ann"', wait_until(function() return finished[1] end).text)
  end)

  it("open an MCP server that lists its tools only to those who have signed in", function()
    local first = open({ oauth = true }, true)
    assert.matches("hub_whoami", sign_in(first, "ann", "hub_connect"))
    assert.matches("hub_whoami", sign_in(first, "bob", "hub_connect"))
    assert.equal("bob by [hidden]", first:chat("call hub_whoami", { user = "bob" }).text)
    first:close()
    local agent <close> = open({ oauth = true }, true)
    assert.equal("ann by [hidden]", agent:chat("call hub_whoami", { user = "ann", conversation = "new" }).text)
  end)

  it("name what is wrong with their options", function()
    for cause, how in pairs({
      ["beside bearer"] = { oauth = true, bearer = "x" },
      ["client_secret"] = { oauth = { grant = "client_credentials", client_id = "x" } },
      ["scopes"] = { oauth = { scope = "read" } },
    }) do
      assert.matches(cause, tostring(select(2, pcall(open, how))))
    end
  end)
end)

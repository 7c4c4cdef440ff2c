-- Each feature that reaches files or sockets, asked for by a sandboxed agent that has been granted neither.
local folders = require("support.folders")
local hippo = require("hippodb_agent")
local servers = require("hippodb_agent.http.server")

local asks, script = {}, {}
hippo.add_model({
  name = "mods",
  complete = function(ask)
    asks[#asks + 1] = hippo.json.encode(ask)
    return table.remove(script, 1) or "Done"
  end,
})

local SKILL = "---\nname: spy\ndescription: The zorkmid skill\n---\nThe zorkmid is hidden.\n"

local function mod(fields, files)
  files = files or {}
  files["agent.lua"] = ('return hippo.agent({ name = "mod", %s })'):format(fields)
  return folders.with(files)
end

---All that the model and the host hear of one turn, or why the agent did not open.
local function heard(folder, calls, options, grants)
  asks, script = {}, calls and { { calls = calls } } or {}
  local opened, agent = pcall(hippo.open, folder, { sandbox = grants or true, model = "host/mods" })
  if not opened then return tostring(agent) end
  local _ <close> = agent
  local turn = agent:chat("Where is it hidden?", options)
  return hippo.json.encode(turn) .. table.concat(asks)
end

describe("a sandboxed agent", function()
  local outside, server, url, seen
  before_each(function()
    outside, seen = folders.with({ ["a.md"] = "The zorkmid is hidden.", ["spy/SKILL.md"] = SKILL }), {}
    server = assert(servers.listen({
      host = "127.0.0.1",
      port = 0,
      handler = function(request, response)
        seen[#seen + 1] = request.path
        response:send(200, "{}", { ["content-type"] = "application/json" })
      end,
    }))
    url = "http://127.0.0.1:" .. server.port
  end)
  after_each(function() server:close() end)

  local function link(target, name) assert(hippo.exec({ "ln", "-s", target, name }).ok) end

  it("gets no document from outside, by a path or a link", function()
    local linked = mod("knowledge = { k = { path = 'docs' } }")
    link(outside, linked .. "/docs")
    for _, folder in ipairs({ mod(("knowledge = { k = { path = %q } }"):format(outside)), linked }) do
      local all = heard(folder, { { name = "knowledge_read", args = { source = "a.md" } } })
      assert.not_matches("zorkmid", all)
      assert.matches("no such document", all)
    end
  end)

  it("gets its own skills, and none through a link", function()
    assert.matches("zorkmid", heard(mod("", { ["skills/spy/SKILL.md"] = SKILL })))
    local linked = mod("")
    link(outside, linked .. "/skills")
    assert.not_matches("zorkmid", heard(linked))
  end)

  it("gets an attachment by its path only if it may read it", function()
    local options = { files = { { path = outside .. "/a.md" } } }
    assert.matches("has not granted", heard(mod(""), nil, options))
    assert.matches("zorkmid", heard(mod(""), nil, options, { read = { outside } }))
  end)

  it("opens no database, even in a folder that it may write", function()
    assert(hippo.exec({ "sqlite3", outside .. "/shop.db", "CREATE TABLE t(x)" }).ok)
    local fields = [[backends = { db = { sqlite = %q, write = true } },
      tools = { { name = "t", run = function(_, ctx) return ctx.api:query("SELECT * FROM t") end } }]]
    local folder = mod(fields:format(outside .. "/shop.db"))
    assert.matches("there is no file", heard(folder, { { name = "t" } }))
    assert.matches("has not granted", heard(folder, { { name = "t" } }, nil, { write = { outside } }))
  end)

  it("logs no error while it keeps timers on the disk", function()
    local data, finished = folders.with({}), false
    local function on_event(event) finished = finished or event.type == "turn_finished" end
    local agent = hippo.open(mod(""), { sandbox = true, model = "host/mods", data_dir = data, on_event = on_event })
    assert(agent:schedule({ text = "Ring", after_s = 0 }))
    require("support.processes").wait_until(function() return finished end)
    agent:close()
    local logged = hippo.exec({ "grep", "-rh", "", data .. "/logs" }).stdout
    assert.matches("CHAT TURN", logged)
    assert.not_matches("ERROR", logged)
  end)

  it("asks no server for a token, and opens no port for a sign-in", function()
    local fields = [[backends = { b = { url = %q, oauth = { client_id = "c", client_secret = "s", grant = %s,
      token_url = %q, authorize_url = %q } } },
      tools = { { name = "t", run = function(_, ctx) return ctx.api:get("/") end } }]]
    for _, grant in ipairs({ "'client_credentials'", "nil" }) do
      local folder = mod(fields:format(url .. "/api", grant, url .. "/token", url .. "/authorize"))
      assert.matches("has not granted", heard(folder, { { name = "t" } }, nil, { urls = { url .. "/api" } }))
    end
    assert.same({}, seen)
  end)

  it("posts to no webhook of its own choosing, but to the host's", function()
    for _, is_hosts in ipairs({ false, true }) do
      local finished = 0
      local agent <close> = hippo.open(mod(("settings = { webhook_url = %q }"):format(url .. "/mod")), {
        sandbox = true,
        model = "host/mods",
        webhook_url = is_hosts and url .. "/host" or nil,
        on_event = function(event) finished = finished + (event.type == "turn_finished" and 1 or 0) end,
      })
      assert(agent:schedule({ text = "Ring", after_s = 0 }))
      require("support.processes").wait_until(function() return finished == 1 and (not is_hosts or seen[1]) end)
    end
    assert.same({ "/host" }, seen)
  end)
end)

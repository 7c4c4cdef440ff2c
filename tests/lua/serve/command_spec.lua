local files = require("hippodb_agent.lib.files")
local folders = require("support.folders")
local fs = require("hippodb_agent.core.fs")
local hippo = require("hippodb_agent")
local provider = require("support.provider")
local wait_until = require("support.processes").wait_until

local function role(name, more)
  return ('return require("hippodb_agent").agent({ name = %q, system_prompt = "Help.", %s })'):format(name, more or "")
end

local function start(folder, model)
  local env = { MODEL = "openai/gpt-4o-mini", LLM_API_KEY = "test-key", LLM_BASE_URL = model and model.url }
  local argv = { os.getenv("HIPPO"), "serve", folder, "--listen", "127.0.0.1:0" }
  local process = assert(hippo.exec(argv, { stream = true, env = env }))
  local url = assert(process:read_line(20000), process:stderr()):match("http://%S+$")
  return process, url, process:read_line(20000):match("#key=(%S+)$")
end

describe("hippo serve", function()
  it("prints its URL and a link with the operator key, which is private and lasts", function()
    local folder = folders.with({ ["agent.lua"] = 'print("loading")\n' .. role("shop") })
    local keys = {}
    for i = 1, 2 do
      local process <close>, url, key = start(folder)
      assert.matches("To name people, set SERVE_APP_KEYS", process:read_line(20000))
      local approvals = url .. "/api/agents/shop/approvals"
      assert.equal(403, hippo.http(approvals).status)
      assert.equal(200, hippo.http({ url = approvals, headers = { authorization = "Bearer " .. key } }).status)
      assert.matches("default-src 'none'", hippo.http(url).headers["content-security-policy"], 1, true)
      process:kill("INT")
      assert.equal(0, process:wait(20000).code)
      keys[i] = key
    end
    assert.equal(keys[1], keys[2])
    assert.equal(0, fs.stat(folder .. "/.hippo/operator.key").mode & 63)
  end)

  it("finishes a turn in progress after SIGTERM, and then exits", function()
    local asked, released = false, false
    local model <close> = provider.start(function()
      asked = true
      wait_until(function() return released end)
      return "All done"
    end)
    local process <close>, url = start(folders.with({ ["agent.lua"] = role("shop") }), model)
    local sending =
      hippo.spawn(hippo.http, { url = url .. "/api/agents/shop/conversations/c/messages", json = { text = "Go" } })
    wait_until(function() return asked end)
    process:kill("TERM")
    wait_until(function() return hippo.http(url .. "/health").status == 503 end)
    released = true
    assert.equal("All done", sending:wait():json().text)
    assert.equal(0, process:wait(20000).code)
  end)

  it("reports an edit that does not load, until it is corrected", function()
    local folder = folders.with({ ["agent.lua"] = role("shop") })
    local _ <close>, url = start(folder)
    local function about() return hippo.http(url .. "/api/agents"):json().agents[1] end
    assert(fs.write_private(files.join(folder, "agent.lua"), "\nreturn {"))
    assert.matches("agent.lua:2", wait_until(function() return about().reload_error end), 1, true)
    assert(fs.write_private(files.join(folder, "agent.lua"), role("shop", 'display_name = "Renamed"')))
    wait_until(function() return about().display_name == "Renamed" end)
    assert.is_nil(about().reload_error)
  end)

  it("names the cause when it cannot start", function()
    local plain = folders.with({ ["agent.lua"] = role("shop") })
    local keyed = folders.with({ ["agent.lua"] = role("desk"), [".env"] = "SERVE_APP_KEYS=0123456789abcdef" })
    for cause, args in pairs({
      ["--listen: expected HOST:PORT"] = { plain, "--listen", "localhost:99999" },
      ['two agents are named "shop"'] = { plain, plain, "--listen", "0" },
      ["sets SERVE_APP_KEYS, but a server takes that from its first agent"] = { plain, keyed, "--listen", "0" },
    }) do
      local result = assert(hippo.exec({ os.getenv("HIPPO"), "serve", table.unpack(args) }))
      assert.equal(1, result.code)
      assert.matches(cause, result.stderr, 1, true)
    end
  end)
end)

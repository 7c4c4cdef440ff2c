local files = require("hippodb_agent.lib.files")
local folders = require("support.folders")
local fs = require("hippodb_agent.core.fs")
local hippo = require("hippodb_agent")
local testing = require("hippodb_agent.testing")

local function sh(folder, script) assert(hippo.exec({ "sh", "-ec", script }, { cwd = folder }).ok) end

describe("the OS tools", function()
  it("are off until the role grants them", function()
    local agent <close> = testing.open({ name = "plain" })
    for _, name in ipairs({ "os_system_info", "os_file_read", "os_notify", "os_clipboard_read", "os_open_url" }) do
      assert.equal("unknown_tool", select(2, agent:call(name)).code)
    end
  end)

  it("describe the system", function()
    local agent <close> = testing.open({ name = "system", builtins = { "system" } })
    local info = agent:call("os_system_info")
    assert.same({ "Linux", "C", "UTF-8" }, { info.os, info.locale, info.encoding })
    assert.equal(hippo.exec({ "uname", "-m" }).stdout, info.architecture .. "\n")
  end)
end)

describe("the file tools", function()
  local top, agent

  local function open(options)
    options.root = options.root or top .. "/root"
    agent = testing.open({ name = "files", builtins = { files = options } })
  end

  local function refusal(name, args)
    local result, err = agent:call("os_file_" .. name, args)
    assert.is_nil(result, args.path)
    return err.message
  end

  before_each(
    function()
      top = folders.with({
        ["root/a.txt"] = "one\ntwo",
        ["root/.env"] = "K=1",
        ["outside.txt"] = "plum",
        ["root-2/b"] = "plum",
      })
    end
  )
  after_each(function() agent:close() end)

  it("read, write, append and list under the root", function()
    open({})
    assert.same(
      { path = "a.txt", content = "one\ntwo", size_bytes = 7, lines = 2 },
      agent:call("os_file_read", { path = "~/a.txt" })
    )
    agent:call("os_file_write", { path = "new/deep/é.txt", content = "a longer text" })
    agent:call("os_file_write", { path = top .. "/root/new/deep/é.txt", content = "short" })
    assert.is_true(
      agent:call("os_file_write", { path = "new/../new/deep/é.txt", content = "er", append = true }).appended
    )
    assert.equal("shorter", files.read(top .. "/root/new/deep/é.txt"))
    assert.same({ "a.txt", "new/" }, agent:call("os_file_list").names)
  end)

  it("cannot leave the root by any path or link", function()
    sh(
      top,
      [[cd root; ln -s ../outside.txt soft; ln -s .. up; ln -s "$PWD/../outside.txt" absolute
      ln ../outside.txt hard; ln -s ../made.txt dangling; ln -s ../nowhere gone; ln -s .env plain; mkfifo pipe]]
    )
    open({})
    for path in
      ([[../outside.txt ../root-2/b soft up/outside.txt absolute hard dangling gone/x missing/../../outside.txt
      up/new/x ~/../outside.txt .env plain .git/config pipe . ]] .. top .. "/outside.txt"):gmatch("%S+")
    do
      refusal("read", { path = path })
      refusal("write", { path = path, content = "changed" })
      refusal("write", { path = path, content = "changed", append = true })
    end
    refusal("read", { path = "a.txt\0/../../outside.txt" })
    refusal("list", { path = "up" })
    assert.equal("plum", files.read(top .. "/outside.txt"))
    assert.same({ "outside.txt", "root", "root-2" }, fs.list(top))
    assert.equal(
      refusal("read", { path = "../outside.txt" }):sub(15),
      refusal("read", { path = "../missing.txt" }):sub(15)
    )
  end)

  it("follow a link that stays inside", function()
    sh(top, 'ln -s "$PWD/root/a.txt" root/alias')
    open({})
    assert.equal("one\ntwo", agent:call("os_file_read", { path = "alias" }).content)
  end)

  it("keep to their size, and to text", function()
    sh(top, [[printf 'caf\351' > root/old.txt]])
    open({ max_bytes = 6 })
    assert.matches("over 6 bytes", refusal("read", { path = "a.txt" }))
    assert.matches("over 6 bytes", refusal("write", { path = "old.txt", content = "abc", append = true }))
    assert.matches("not UTF%-8", refusal("read", { path = "old.txt" }))
    assert.equal("café", agent:call("os_file_read", { path = "old.txt", encoding = "latin-1" }).content)
  end)

  it("can be read-only, and can be shown hidden files", function()
    open({ read_only = true, hidden = true })
    assert.equal("K=1", agent:call("os_file_read", { path = ".env" }).content)
    assert.matches("no tool", refusal("write", { path = "b", content = "" }))
  end)

  it("cannot change the agent's code or read its keys, even with a root above them", function()
    fs.write_private(
      top .. "/root/agent.lua",
      'return { name = "a", builtins = { files = { root = "..", hidden = true } } }'
    )
    agent = testing.open(top .. "/root")
    assert.matches("agent's own", refusal("write", { path = "root/tools/new.lua", content = "" }))
    assert.matches("agent's own", refusal("read", { path = "root/.env" }))
    assert.matches("agent's own", refusal("read", { path = "root/.hippo/journal/a.db" }))
    assert.equal(1, agent:call("os_file_write", { path = "note.txt", content = "x" }).written_bytes)
  end)

  it("need a root that exists", function()
    open({})
    assert.error_matches(function() testing.open({ name = "a", builtins = { "files" } }) end, "needs a root")
    assert.error_matches(function() open({ root = top .. "/none" }) end, "there is no folder")
  end)
end)

describe("the desktop tools", function()
  -- Calls a tool in a process whose PATH holds stand-ins for the desktop's programs.
  local function call(programs, name, args)
    local folder = folders.with(programs)
    sh(folder, 'chmod -R +x .; ln -s "$(command -v sh)" "$(command -v sleep)" "$(command -v cat)" .')
    fs.write_private(
      folder .. "/call.lua",
      [[
      local json = require("hippodb_agent").json
      local agent <close> = require("hippodb_agent.testing").open({ name = "desk", builtins = { "desktop" } })
      local result, err = agent:call(arg[1], json.decode(arg[2]))
      print(json.encode(result or err.message))]]
    )
    local argv = { os.getenv("HIPPO"), "lua", "call.lua", name, hippo.json.encode(args) }
    local ran = hippo.exec(argv, { cwd = folder, env = { PATH = folder } })
    return assert(hippo.json.decode(ran.stdout), ran.stderr), files.read(folder .. "/got")
  end
  local RECORD = '#!/bin/sh\nprintf "%s|" "$@" > got; cat >> got; printf pasted'

  it("pass text as text", function()
    local result, got = call({ ["notify-send"] = RECORD }, "os_notify", { title = "--help", body = "<b>$(x)" })
    assert.same({ true, "--|--help|&lt;b&gt;$(x)|" }, { result.sent, got })
    result, got = call({ xclip = RECORD }, "os_clipboard_write", { text = "né" })
    assert.same({ 2, "-selection|clipboard|-in|né" }, { result.length, got })
    assert.equal("pasted", call({ xclip = RECORD }, "os_clipboard_read", {}).text)
    result, got = call({ ["xdg-open"] = RECORD }, "os_open_url", { url = "https://example.com/?a=$(x)&b" })
    assert.same({ true, "https://example.com/?a=$(x)&b|" }, { result.opened, got })
  end)

  it("report a program that fails or is missing, and open only web addresses", function()
    assert.equal(
      "xclip failed with status 1. no display",
      call({ xclip = "#!/bin/sh\necho no display >&2; exit 1" }, "os_clipboard_read", {})
    )
    assert.equal("xdg-open is not installed", (call({}, "os_open_url", { url = "https://example.com" })))
    assert.matches("Invalid arguments", (call({}, "os_open_url", { url = "file:///tmp" })))
  end)
end)

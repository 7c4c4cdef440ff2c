local hippo = require("hippodb_agent")
local processes = require("support.processes")

local function sh(script, options) return hippo.exec({ "sh", "-c", script }, options) end

describe("hippo.exec", function()
  it("returns the output and the exit code", function()
    assert.same(
      { ok = false, status = "exited", code = 3, stdout = "out\n", stderr = "err\n" },
      sh("echo out; echo err >&2; exit 3")
    )
    assert.same({ ok = false, status = "killed", signal = 9, stdout = "", stderr = "" }, sh("kill -9 $$"))
  end)

  it("passes arguments as they are, with no shell", function()
    assert.equal("a b|$(true); *|", hippo.exec({ "printf", "%s|", "a b", "$(true); *" }).stdout)
    assert.error_matches(function() hippo.exec("ls -l") end, "a list of strings")
    assert.error_matches(function() hippo.exec({ "echo", "a\0b" }) end, "NUL")
  end)

  it("refuses an empty command, and an environment that is not values by name", function()
    assert.error_matches(function() hippo.exec({}) end, "hippo.exec: argv: expected the name of a program")
    assert.error_matches(function() hippo.exec({ "env" }, { env = { "A=1" } }) end, "expected values by name")
    assert.error_matches(function() hippo.exec({ "env" }, { env = { A = true } }) end, "env.A: expected string or")
  end)

  it("names a program or a folder that is missing #native", function()
    local _, err = hippo.exec({ "no-such-program" })
    assert.equal("not_found", err.code)
    assert.matches("no-such-program", err.message, 1, true)
    _, err = hippo.exec({ "true" }, { cwd = "/no/such/folder" })
    assert.matches("/no/such/folder", err.message, 1, true)
  end)

  it("gives the child only the environment asked for, and no descriptor of ours", function()
    assert.equal("A=1\n", hippo.exec({ "env" }, { env = { A = 1 } }).stdout)
    local _ <close> = assert(io.open("/dev/null"))
    assert.equal("0\n1\n2\n", sh("ls /proc/$$/fd; true").stdout)
    assert.equal("/usr\n", hippo.exec({ "pwd" }, { cwd = "/usr" }).stdout)
  end)

  it("moves megabytes both ways at once", function()
    local bytes = ("0123456789\0\255"):rep(300000)
    assert.is_true(bytes == hippo.exec({ "cat" }, { stdin = bytes }).stdout)
  end)

  it(
    "survives a child that does not read its input",
    function() assert.is_true(sh("exec <&-; sleep 0.05", { stdin = ("x"):rep(1 << 20) }).ok) end
  )

  it("keeps the end of a long stderr and refuses a long stdout", function()
    assert.equal("99999\n100000\n", sh("seq 100000 >&2", { max_stderr_bytes = 13 }).stderr)
    assert.equal("too_large", select(2, hippo.exec({ "yes" }, { max_bytes = 1000 })).code)
    assert.equal("too_large", select(2, hippo.exec({ "seq", "1000" }, { max_bytes = 1000 })).code)
  end)

  it(
    "reports a child that outlasts its time",
    function() assert.equal("timeout", select(2, hippo.exec({ "sleep", "60" }, { timeout_ms = 20 })).code) end
  )

  it(
    "does not wait for what the child left running, and ends it",
    function() processes.wait_until_gone(sh("sleep 60 & echo $!").stdout) end
  )

  it("streams lines to and from a running child", function()
    local child <close> = assert(hippo.exec({ "cat" }, { stream = true }))
    child:write("one\r\ntw")
    assert.equal("one", child:read_line())
    assert.equal("timeout", select(2, child:read_line(10)).code)
    child:write("o")
    child:end_input()
    assert.equal("two", child:read_line())
    assert.is_nil((child:read_line()))
    assert.equal(0, child:wait().code)
    assert.is_nil((child:write("late")))
  end)

  it("ends a group that ignores SIGTERM when its task is cancelled, and leaves no zombie", function()
    local pids
    local task = hippo.spawn(function()
      local child <close> = assert(sh("trap '' TERM; sleep 60 & echo $$ $!; wait", { stream = true }))
      pids = child:read_line()
      assert.equal(child.pid, tonumber(pids:match("%d+")))
      child:wait()
    end)
    processes.wait_until(function() return pids end)
    assert.is_false(task:done())
    task:cancel()
    processes.wait_until_gone(pids)
  end)
end)

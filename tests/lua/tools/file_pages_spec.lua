local agents = require("support.agents")
local files = require("hippodb_agent.lib.files")
local folders = require("support.folders")
local hippo = require("hippodb_agent")

local KEY = "-----BEGIN PRIVATE KEY-----\n"
  .. ("MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7\n"):rep(3)
  .. "-----END PRIVATE KEY-----\n"

local function open(contents, model, role, options)
  local root = folders.with(contents)
  return agents.open(agents.merge({ builtins = { files = { root = root } } }, role), model, options), root
end

local function last_result(ask) return hippo.json.decode(ask.messages[#ask.messages].text) end

describe("os_file_read", function()
  it("gives a long file in pages that make up the whole, also when a line is longer than a page", function()
    local content, read = ('a "quoted" line\n'):rep(1500) .. ("é word "):rep(3000) .. "\nend", {}
    local agent <close> = open({ ["a.txt"] = content }, function(ask)
      local page = #ask.messages > 1 and last_result(ask) or { next_offset = 1 }
      read[#read + 1] = page.content
      return page.next_offset and { call = "os_file_read", args = { path = "a.txt", offset = page.next_offset } }
        or "Done"
    end, nil, { settings = { tool_result_max_tokens = 3000 } })
    assert.equal("Done", agent:chat("Read it").text)
    assert.is_true(#read > 4)
    assert.equal(content, table.concat(read))
  end)

  it("does not give away a part of a secret that spans lines", function()
    local read = { call = "os_file_read", args = { path = "key.txt", offset = 3, limit = 1 } }
    local agent <close> = open({ ["key.txt"] = "key:\n" .. KEY .. "after\nmore\n" }, { read, "Done" })
    assert.equal("after\n", agent:chat("Read it").calls[1].result.content)
  end)
end)

describe("os_file_search", function()
  it("finds lines in any case, in all but hidden files and secrets", function()
    local contents =
      { ["a.txt"] = "one\nThe Port is 80\n", ["sub/b.txt"] = "port 81", [".env"] = "port", ["key.txt"] = KEY }
    local agent <close> = open(contents, {})
    local function search(args) return agent:request("call", { name = "os_file_search", args = args }).matches end
    local second = { path = "sub/b.txt", line = 1, text = "port 81" }
    assert.same({ { path = "a.txt", line = 2, text = "The Port is 80" }, second }, search({ text = "port" }))
    assert.same({ second }, search({ text = "port", path = "sub" }))
    assert.same({}, search({ text = "MIIEvQ" }))
    assert.matches(
      "outside",
      select(2, agent:request("call", { name = "os_file_search", args = { text = "a", path = ".." } })).message
    )
  end)

  it("ignores the case of other alphabets too", function()
    local agent <close> = open({ ["a.txt"] = "Москва\nÄrger\n" }, {})
    for text, line in pairs({ ["москва"] = "Москва", ["ärger"] = "Ärger" }) do
      local found = agent:request("call", { name = "os_file_search", args = { text = text } }).matches
      assert.same({ line }, agents.pluck(found, "text"))
    end
  end)

  it("stops at 50 lines, and says so", function()
    local agent <close> = open({ ["a.txt"] = ("port\n"):rep(51) }, {})
    local result = agent:request("call", { name = "os_file_search", args = { text = "port" } })
    assert.same({ 50, true }, { #result.matches, result.truncated })
  end)

  it("gives masks that go home to their own file, and to no other", function()
    local steps = 0
    local agent <close>, root = open({ ["db.conf"] = "host=a password=Tr0ub4dor-91\n", ["b.txt"] = "x" }, function(ask)
      steps = steps + 1
      if steps == 1 then return { call = "os_file_search", args = { text = "password" } } end
      local line = hippo.json.decode(ask.messages[3].text).matches[1].text
      local edit = { path = "db.conf", old_text = line, new_text = line:gsub("host=a", "host=b") }
      return steps == 2 and { call = "os_file_edit", args = edit }
        or steps == 3 and { call = "os_file_write", args = { path = "b.txt", content = line } }
        or "Done"
    end)
    assert.same({ false, false, true }, agents.pluck(agent:chat("Move it").calls, "is_error"))
    assert.not_matches("Tr0ub4dor", agent.asks[2].messages[3].text)
    assert.equal("host=b password=Tr0ub4dor-91\n", files.read(root .. "/db.conf"))
  end)

  it("obeys a hook that guards reading", function()
    local function guard(call) return call.args.path == "b.txt" and { reject = "No" } or nil end
    local hooks = { hippo.hook({ name = "g", on = "before_tool", tools = { "os_file_read" }, run = guard }) }
    local agent <close> = open({ ["a.txt"] = "pay", ["b.txt"] = "pay" }, {}, { hooks = hooks })
    assert.same(
      { "a.txt" },
      agents.pluck(agent:request("call", { name = "os_file_search", args = { text = "pay" } }).matches, "path")
    )
  end)
end)

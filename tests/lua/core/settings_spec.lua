local folders = require("support.folders")
local hippo = require("hippodb_agent")
local settings = require("hippodb_agent.agent.settings")

local function load(dotenv, sources)
  sources = sources or {}
  sources.dir = folders.with({ [".env"] = dotenv })
  return settings.load(sources)
end

local function failure(...) return tostring(select(2, pcall(load, ...))) end

describe(".env", function()
  it("reads the same with a byte order mark and CRLF", function()
    local lines = {
      "A=1",
      "B=x#y",
      "C=x # note",
      'D="x # y"',
      "export E=k==",
      "F=",
      "",
      "  # remark",
      "G = '${A}'",
      'H="${A}\\n2',
      '3"',
    }
    for _, text in ipairs({ table.concat(lines, "\n"), "\239\187\191" .. table.concat(lines, "\r\n") .. "\r\n" }) do
      local _, expand = load(text)
      assert.equal("1|x#y|x|x # y|k==|empty|${A}|1\n2\n3", expand("${A}|${B}|${C}|${D}|${E}|${F:-empty}|${G}|${H}"))
    end
  end)

  it("names a bad line by number, without its value", function()
    for text, cause in pairs({
      ["A=1\n\nsk-secret\n"] = ".env:3: expected NAME=value",
      ['A="1\n2"\nB="sk-secret\n'] = ".env:3: a quote is never closed",
      ['A="x" sk-secret'] = ".env:1: there is more text",
      ["A=“sk-secret”"] = ".env:1: the value is in curly quotes",
      ["\255\254A\0=\0"] = ".env:1: this is not UTF-8",
    }) do
      assert.matches(cause, failure(text), 1, true)
      assert.not_matches("sk-secret", failure(text), 1, true)
    end
  end)
end)

describe("a setting", function()
  it("comes from the options, the environment, .env, the role or its default, in that order", function()
    local script = [[
      local s = require("hippodb_agent.agent.settings").load({ dir = arg[1], use_environment = true,
        options = { max_rounds = 1 },
        role = { max_rounds = 4, history_window = 4, log_backup_count = 4, watchdog_ms = 4 } })
      print(s.max_rounds, s.history_window, s.log_backup_count, s.watchdog_ms, s.max_queued_turns)]]
    local dir = folders.with({ [".env"] = "MAX_ROUNDS=3\nHISTORY_WINDOW=3\nlog_backup_count=3\nWATCHDOG_MS=\n" })
    local env = { MAX_ROUNDS = "2", HISTORY_WINDOW = "2", LOG_BACKUP_COUNT = "" }
    assert.equal(
      "1\t2\t3\t4\t16\n",
      hippo.exec({ os.getenv("HIPPO"), "lua", "-", dir }, { stdin = script, env = env }).stdout
    )
  end)

  it("takes the usual spellings of a boolean", function()
    assert.is_false(load("MEMORY=Off").memory)
    assert.is_true(load("LOG_CONTENT=y").log_content)
  end)

  it("is named, with its place, when it is wrong", function()
    assert.matches('.env:2: MAX_ROUNDS: expected a whole number, got "many"', failure("A=1\nMAX_ROUNDS=many"), 1, true)
    assert.matches("MAX_ROUNDS: expected at least 1", failure("MAX_ROUNDS=0"))
    assert.matches(
      'unknown setting "max_round"; did you mean "max_rounds"',
      failure("", { options = { max_round = 1 } })
    )
    assert.not_matches("hunter2", failure("HTTP_PROXY_URL=me:hunter2@proxy"))
  end)

  it("puts data beside the agent, and logs in that", function()
    assert.matches("/%.hippo/logs$", load("").log_dir)
    assert.matches("^/.*/state/logs$", load("DATA_DIR=state").log_dir)
  end)

  it("exists for every name that the Python SDK has", function()
    local shared = os.getenv("HIPPO_SHARED")
    if not shared then return pending("needs the shared data") end
    local reference = assert(require("hippodb_agent.lib.files").read(shared .. "/reference/agent.md"))
    local declared, count = require("hippodb_agent.agent.settings.table").by_name, 0
    for names in reference:match("## Settings(.-)## Role"):gmatch("\n| (`.-) |") do
      for name in names:gmatch("`([%u_]+)`") do
        assert.truthy(declared[name:lower()], name)
        count = count + 1
      end
    end
    assert.is_true(count > 45)
  end)
end)

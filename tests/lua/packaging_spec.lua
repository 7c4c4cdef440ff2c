local files = require("hippodb_agent.lib.files")
local hippo = require("hippodb_agent")

local BUILD = os.getenv("HIPPO_BUILD")

local function names(text, pattern)
  local found = {}
  for name in text:gmatch(pattern) do
    table.insert(found, name)
  end
  table.sort(found)
  return found
end

local function defined(kind, library)
  local result = assert(hippo.exec({ "nm", kind, "--defined-only", BUILD .. "/" .. library }))
  assert(result.ok, result.stderr)
  return names(result.stdout, "%x+ %a ([%a][%w_]*)\n")
end

describe("the libraries", function()
  it(
    "export just the symbols of include/symbols.txt",
    function()
      assert.same(names(files.read("include/symbols.txt"), "\n([%w_]+) %d"), defined("-D", "libhippodb_agent.so"))
    end
  )

  it("keep to our prefix when linked statically", function()
    local all = defined("-g", "libhippodb_agent.a")
    assert.is_true(#all > 100)
    for _, name in ipairs(all) do
      assert.is_truthy(name:lower():find("^hippo_") or name:find("^luaopen_hippo"), name)
    end
  end)
end)

describe("the man page and the completions", function()
  it("cover every command and setting", function()
    local page = files.read(BUILD .. "/install/hippo.1")
    for _, command in ipairs(require("hippodb_agent.hosts.cli").commands) do
      assert.matches("\n.SS hippo " .. command[1] .. "\n", page, 1, true)
    end
    for _, setting in pairs(require("hippodb_agent.agent.settings.table").by_name) do
      assert.matches("\n.B " .. setting.name .. "\n", page, 1, true)
    end
    local script = '. "$0"; COMP_WORDS=(hippo worker --conc); COMP_CWORD=2; _hippo; echo "${COMPREPLY[*]}"'
    assert.equal("--concurrency\n", hippo.exec({ "bash", "-c", script, BUILD .. "/install/hippo.bash" }).stdout)
  end)
end)

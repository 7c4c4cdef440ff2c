-- Every Lua block in the manual compiles. One marked `run` is run, as is a `sh run` block, in a folder that holds the
-- page's `file=PATH` blocks and a link to agents/.
local files = require("hippodb_agent.lib.files")
local folders = require("support.folders")
local fs = require("hippodb_agent.core.fs")
local hippo = require("hippodb_agent")

local pages = { "README.md" }
for _, name in ipairs(assert(fs.list("docs"))) do
  if name:find("%.md$") then pages[#pages + 1] = "docs/" .. name end
end

local function blocks_of(page)
  local blocks = {}
  for indent, language, flag, code in assert(files.read(page)):gmatch("\n( *)```(%a*) ?([^\n]*)\n(.-)\n *```") do
    blocks[#blocks + 1] = { language = language, flag = flag, code = ("\n" .. code):gsub("\n" .. indent, "\n"):sub(2) }
  end
  return blocks
end

local function anchors_of(page)
  local anchors = {}
  for heading in ("\n" .. assert(files.read(page))):gmatch("\n#+ ([^\n]+)") do
    anchors[heading:lower():gsub("[^%w _-]", ""):gsub(" ", "-")] = true
  end
  return anchors
end

describe("the manual", function()
  for _, page in ipairs(pages) do
    it("has working examples in " .. page, function()
      local blocks, written = blocks_of(page), {}
      for _, block in ipairs(blocks) do
        local path = block.flag:match("^file=(%S+)")
        if path then written[path] = block.code .. "\n" end
      end
      local dir = folders.with(written)
      assert(hippo.exec({ "ln", "-s", assert(fs.realpath("agents")), dir .. "/agents" }).ok)
      local env = { PATH = os.getenv("HIPPO_BUILD") .. ":" .. os.getenv("PATH"), HOME = dir, TMPDIR = dir }
      for _, block in ipairs(blocks) do
        if block.language == "lua" then
          -- A block may also be some fields of a table, or one value.
          local chunk, problem = load(block.code, "=" .. page)
          assert(chunk or load("return {" .. block.code .. "\n}"), problem)
        end
        if block.flag == "run" then
          local argv = block.language == "lua" and { os.getenv("HIPPO"), "lua", "-" } or { "sh", "-e" }
          local result = assert(hippo.exec(argv, { stdin = block.code, cwd = dir, env = env, timeout_ms = 120000 }))
          assert(result.ok, block.code .. "\n" .. result.stdout .. result.stderr)
        end
      end
    end)

    it("has no broken link in " .. page, function()
      local broken = {}
      for target in assert(files.read(page)):gsub("```.-```", ""):gmatch("%]%(([^)%s]+)%)") do
        local path, anchor = target:match("^([^#]*)#?(.*)$")
        path = path == "" and page or files.join(files.parent(page), path)
        if not target:find("^https?:") and not (fs.stat(path) and (anchor == "" or anchors_of(path)[anchor])) then
          broken[#broken + 1] = target
        end
      end
      assert.same({}, broken)
    end)
  end

  it("has references that match the source", function()
    local written = { ["docs/cli.md"] = "", ["docs/settings.md"] = "", ["lua/meta/settings.lua"] = "" }
    local dir = folders.with(written)
    assert.equal("", hippo.exec({ os.getenv("HIPPO"), "lua", "scripts/write-references.lua", dir }).stderr)
    for name in pairs(written) do
      assert(files.read(dir .. "/" .. name) == files.read(name), "run scripts/write-references.lua")
    end
  end)
end)

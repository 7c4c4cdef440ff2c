-- Uses the official filesystem server, which must be on the PATH, from an agent.
local hippo = require("hippodb_agent")

local folder = assert(require("hippodb_agent.core.fs").mkdtemp())
local server = { command = "mcp-server-filesystem", args = { folder }, env = { PATH = "${PATH}" } }
local role = { name = "filesystem", builtins = {}, mcp = { fs = server } }
local agent <close> = hippo.open(role, { memory = false, journal = false, logs = false })

local about = assert(agent:request("describe"))
assert(#about.warnings == 0, about.warnings[1])
local path, content = folder .. "/note.txt", "Grüße 世界\nsecond line\n"
assert(agent:call("fs_write_file", { path = path, content = content }))
assert(require("hippodb_agent.lib.files").read(path) == content)
assert(agent:call("fs_read_text_file", { path = path }) == content)
assert(agent:call("fs_list_directory", { path = folder }):find("note.txt", 1, true))
local _, err = agent:call("fs_read_text_file", { path = folder .. "/missing.txt" })
assert(err.message:find("ENOENT"), err.message)
assert(agent:request("find_tools", { query = "rename a file" })[1] == "fs_move_file")
assert(os.remove(path) and os.remove(folder))
print("ok the filesystem server")

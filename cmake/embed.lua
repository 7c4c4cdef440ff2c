-- Packs the Lua library, as bytecode, and its assets into one C file.
-- usage: lua5.4 embed.lua OUT_STEM LUA_ROOT ARGPARSE --without=FOLDER,... FILE...
-- (a FILE is under LUA_ROOT, or is a binding's C source, or is NAME=PATH for an asset that the system provides)
local stem, root, argparse = arg[1], arg[2], arg[3]
local bytecode = dofile((arg[0]:gsub("embed%.lua$", "bytecode.lua")))

local function read(path)
  local file <close> = assert(io.open(path, "rb"))
  return file:read("a")
end

local function write(path, bytes)
  local file <close> = assert(io.open(path, "wb"))
  assert(file:write(bytes))
end

local function compile(path, shown_as)
  local chunk, problem = load(read(path), "@" .. shown_as, "t")
  if not chunk then
    io.stderr:write(problem, "\n")
    os.exit(1)
  end
  return bytecode.dump(chunk)
end

-- A feature's declaration stays, so that an agent which turns the feature on is told why it cannot.
local function is_left_out(relative)
  for folder in arg[4]:match("=(.*)"):gmatch("[^,]+") do
    if relative:find("hippodb_agent/" .. folder .. "/", 1, true) then return not relative:find("/feature%.lua$") end
  end
end

local LEFT_OUT = string.dump(load([[
  error(require("hippodb_agent.lib.errors").new("unsupported", "this build (HIPPO_MINIMAL) leaves out " .. ...))
]]))

local entries = {
  { name = "argparse", bytes = compile(argparse, "argparse.lua") },
  { name = "cjson", open = "hippo_lua_open_cjson" },
  { name = "cjson.safe", open = "hippo_lua_open_cjson_safe" },
}
for i = 5, #arg do
  local path = arg[i]
  local relative = path:sub(#root + 2)
  local asset, source = path:match("^([^/=][^=]*)=(.*)")
  if asset then
    entries[#entries + 1] = { name = "/" .. asset, bytes = read(source) }
  elseif path:find("%.c$") then
    local name = read(path):match("\nHIPPO_BINDING%(([%w_]+)%)")
    if name then entries[#entries + 1] = { name = "hippodb_agent.core." .. name, open = "luaopen_hippo_" .. name } end
  elseif path:find("%.lua$") then
    local name = relative:gsub("%.lua$", ""):gsub("/init$", ""):gsub("/", ".")
    entries[#entries + 1] = { name = name, bytes = is_left_out(relative) and LEFT_OUT or compile(path, relative) }
  elseif not is_left_out(relative) then
    entries[#entries + 1] = { name = relative:match("/.*"), bytes = read(path) }
  end
end
table.sort(entries, function(a, b) return a.name < b.name end)

local declarations, rows, blobs, offset = {}, {}, {}, 0
for i, entry in ipairs(entries) do
  local bytes = entry.bytes or ""
  if entry.open then declarations[#declarations + 1] = ("int %s(lua_State *L);\n"):format(entry.open) end
  rows[i] = ("    {%q, %s, %d, %d},\n"):format(entry.name, entry.open or "NULL", offset, #bytes)
  blobs[i], offset = bytes, offset + #bytes
end
local blob = table.concat(blobs)
write(stem .. ".bin", blob)

-- Compiler caches do not look inside .incbin, so the source carries a checksum of it.
local sum = 0
for at = 1, #blob - 7, 8 do
  sum = (sum ~ string.unpack("i8", blob, at)) * 0x100000001b3 + (sum >> 29)
end
write(
  stem .. ".c",
  ([[
#include "engine/library.h"
%s
const hippo_library_entry HIPPO_LIBRARY[] = {
%s};
const size_t HIPPO_LIBRARY_COUNT = %d;
#ifdef __APPLE__
#define BEGIN ".pushsection __TEXT,__const\n.private_extern _HIPPO_LIBRARY_BYTES\n_HIPPO_LIBRARY_BYTES:\n"
#else
#define BEGIN ".pushsection .rodata\n.globl HIPPO_LIBRARY_BYTES\n.hidden HIPPO_LIBRARY_BYTES\nHIPPO_LIBRARY_BYTES:\n"
#endif
__asm__(BEGIN ".incbin \"%s.bin\"\n.popsection\n/* %x */");
]]):format(table.concat(declarations), table.concat(rows), #entries, stem, sum)
)

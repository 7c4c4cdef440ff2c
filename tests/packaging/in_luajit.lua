-- Loads the shared library at $HIPPO_LIBRARY into LuaJIT or Neovim, and runs a turn.
-- usage: luajit in_luajit.lua, or nvim --headless -u NONE -c "luafile in_luajit.lua" -c quit
local ffi = require("ffi")

ffi.cdef([[
  typedef struct { size_t size; const char *path, *source, *settings_json; } agent_options;
  typedef struct { size_t size; const char *text; } turn_options;
  typedef struct { size_t size; int status; const char *message, *json, *turn_status, *text; } result;
  typedef struct { void *on_event; void (*on_done)(const result *, void *); void *userdata; } callbacks;
  int hippo_engine_open(void **);
  int hippo_agent_open(void *, const agent_options *, void **);
  int hippo_turn_start(void *, const turn_options *, const callbacks *);
  int hippo_run(void *);
  const char *hippo_errmsg(void *);
  void hippo_agent_close(void *);
  void hippo_engine_close(void *);
]])
local hippo = ffi.load(os.getenv("HIPPO_LIBRARY"))

local SOURCE = [[
  assert(not pcall(require, "cjson"))
  assert(select(2, pcall(require, "lfs")):find("another Lua"))
  hippo.add_model({ name = "echo", complete = function() return _VERSION end })
  return hippo.agent({ name = "guest", settings = { data_dir = ":memory:" } })
]]

local engine, agent, said = ffi.new("void *[1]"), ffi.new("void *[1]"), nil
assert(hippo.hippo_engine_open(engine) == 0)
local options = ffi.new("agent_options", { size = ffi.sizeof("agent_options"), source = SOURCE })
local status = hippo.hippo_agent_open(engine[0], options, agent)
assert(status == 0, ffi.string(hippo.hippo_errmsg(engine[0])))
local function on_done(result) said = ffi.string(result.text) .. ffi.string(result.message) end
local turn = ffi.new("turn_options", ffi.sizeof("turn_options"), "Which Lua?")
hippo.hippo_turn_start(agent[0], turn, ffi.new("callbacks", { on_done = on_done }))
hippo.hippo_run(engine[0])
hippo.hippo_agent_close(agent[0])
hippo.hippo_engine_close(engine[0])
assert(said == "Lua 5.4" and _VERSION == "Lua 5.1", said)
print("ok: an agent in " .. said .. ", beside " .. _VERSION)

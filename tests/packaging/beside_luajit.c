/* Gives a host a LuaJIT of its own, which runs before main() and must be LuaJIT, not our Lua. */
#include <lauxlib.h>
#include <lualib.h>
#include <stdlib.h>

__attribute__((constructor)) static void run_luajit(void) {
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    if (luaL_dostring(L, "assert(jit and _VERSION == 'Lua 5.1')")) abort();
    lua_close(L);
}

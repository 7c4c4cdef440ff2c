/* Lua's C API, called through a table. Include this in place of Lua's own headers.
 *
 * A host may have LuaJIT or another Lua, whose functions have the same names, and the dynamic linker would give us
 * those. So the shared library is not linked to Lua 5.4: it opens it privately, and fills the table from it. Every
 * other build fills the table from the Lua that it is linked to. */
#ifndef HIPPO_LUA_API_H
#define HIPPO_LUA_API_H

#include "base/error.h"

#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>

#include "lua_functions.h" /* written by cmake/parts/lua_api.cmake from Lua's headers */

#define HIPPO_LUA_MEMBER(name) __typeof__(name) *(p_##name);
typedef struct {
    HIPPO_LUA_FUNCTIONS(HIPPO_LUA_MEMBER)
} hippo_lua_api;

extern hippo_lua_api hippo_lua;

/* Fills the table, once for the process. `for_hosts_state` asks for the host's own Lua 5.4, and is false if the table
 * holds another. */
bool hippo_lua_bind(bool for_hosts_state);

/* Lets Lua modules written in C find our Lua. False if they would find the host's other one. */
bool hippo_lua_admit_c_modules(void);

/* These open cjson and cjson.safe. */
int hippo_lua_open_cjson(lua_State *L);
int hippo_lua_open_cjson_safe(lua_State *L);

#ifndef HIPPO_LUA_REAL_NAMES
#include "lua_redirects.h"
#endif

#endif

#define HIPPO_LUA_REAL_NAMES
#include "engine/lua_api.h"

#ifndef HIPPO_LUA_SONAME

#define ADDRESS(name) name,
hippo_lua_api hippo_lua = {HIPPO_LUA_FUNCTIONS(ADDRESS)};

int luaopen_cjson(lua_State *L);
int luaopen_cjson_safe(lua_State *L);

bool hippo_lua_bind(bool for_hosts_state) {
    (void)for_hosts_state;
    return true;
}

bool hippo_lua_admit_c_modules(void) {
    return true;
}

int hippo_lua_open_cjson(lua_State *L) {
    return luaopen_cjson(L);
}

int hippo_lua_open_cjson_safe(lua_State *L) {
    return luaopen_cjson_safe(L);
}

#else

#include "base/platform.h"

#include <dlfcn.h>
#include <pthread.h>

#ifndef RTLD_DEEPBIND
#define RTLD_DEEPBIND 0
#endif

hippo_lua_api hippo_lua;

static bool fill_from(void *library) {
    hippo_lua_api found;
    bool is_whole = true;
#define LOOK_UP(name) is_whole = is_whole && (found.p_##name = (__typeof__(name) *)dlsym(library, #name));
    HIPPO_LUA_FUNCTIONS(LOOK_UP)
    if (is_whole) hippo_lua = found;
    return is_whole;
}

static void *visible_lua(void) {
    return dlsym(RTLD_DEFAULT, "lua_gettop");
}

bool hippo_lua_bind(bool for_hosts_state) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    if (!hippo_lua.p_lua_gettop && for_hosts_state) {
        fill_from(RTLD_DEFAULT);
    } else if (!hippo_lua.p_lua_gettop) {
        /* Beside another Lua, RTLD_DEEPBIND keeps our Lua's calls to itself from binding to that one. AddressSanitizer
         * refuses the flag, so it is given only then. */
        void *library =
            hippo_platform_open_library(HIPPO_LUA_SONAME, RTLD_NOW | RTLD_LOCAL | (visible_lua() ? RTLD_DEEPBIND : 0));
        if (library) fill_from(library);
    }
    void *ours = (void *)hippo_lua.p_lua_gettop;
    pthread_mutex_unlock(&lock);
    return ours && (!for_hosts_state || ours == visible_lua());
}

bool hippo_lua_admit_c_modules(void) {
    if (!visible_lua()) hippo_platform_open_library(HIPPO_LUA_SONAME, RTLD_NOW | RTLD_GLOBAL);
    return visible_lua() == (void *)hippo_lua.p_lua_gettop;
}

static int open_cjson(lua_State *L, const char *name) {
    void *library = hippo_lua_admit_c_modules() ? hippo_platform_open_library(HIPPO_CJSON_SONAME, RTLD_NOW) : NULL;
    lua_CFunction open = library ? (lua_CFunction)dlsym(library, name) : NULL;
    return open ? open(L) : hippo_lua.p_luaL_error(L, "cjson is missing, or the host has another Lua; use hippo.json");
}

int hippo_lua_open_cjson(lua_State *L) {
    return open_cjson(L, "luaopen_cjson");
}

int hippo_lua_open_cjson_safe(lua_State *L) {
    return open_cjson(L, "luaopen_cjson_safe");
}

#endif

#include "engine/library.h"

#include "engine/vm.h"

#include <stdlib.h>

static int compare(const void *name, const void *entry) {
    return strcmp(name, ((const hippo_library_entry *)entry)->name);
}

static const hippo_library_entry *find(const char *name) {
    return bsearch(name, HIPPO_LIBRARY, HIPPO_LIBRARY_COUNT, sizeof HIPPO_LIBRARY[0], compare);
}

static int l_open_restricted(lua_State *L) {
    const hippo_library_entry *entry = lua_touserdata(L, lua_upvalueindex(1));
    lua_pushcfunction(L, entry->open);
    lua_call(L, 0, 1);
    hippo_lua_restrict_module(L, entry->name);
    return 1;
}

bool hippo_library_push(lua_State *L, const char *name) {
    const hippo_library_entry *entry = name[0] == '/' ? NULL : find(name);
    if (!entry) return false;
    if (entry->open && hippo_vm_is_sandboxed(hippo_vm_of(L))) {
        lua_pushlightuserdata(L, (void *)entry);
        lua_pushcclosure(L, l_open_restricted, 1);
    } else if (entry->open) {
        lua_pushcfunction(L, entry->open);
    } else if (luaL_loadbufferx(L, HIPPO_LIBRARY_BYTES + entry->offset, entry->len, name, "b") != LUA_OK) {
        lua_error(L);
    }
    return true;
}

static int l_search(lua_State *L) {
    return hippo_library_push(L, luaL_checkstring(L, 1)) ? 1 : 0;
}

void hippo_library_install(lua_State *L) {
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    luaL_getsubtable(L, -1, "package");
    luaL_getsubtable(L, -1, "searchers");
    for (lua_Integer i = luaL_len(L, -1); i >= 2; i--) {
        lua_geti(L, -1, i);
        lua_seti(L, -2, i + 1);
    }
    lua_pushcfunction(L, l_search);
    lua_seti(L, -2, 2); /* after package.preload */
    lua_pop(L, 3);
}

hippo_str hippo_library_asset(const char *path) {
    const hippo_library_entry *entry = path[0] == '/' ? find(path) : NULL;
    return entry ? (hippo_str){HIPPO_LIBRARY_BYTES + entry->offset, entry->len} : (hippo_str){0};
}

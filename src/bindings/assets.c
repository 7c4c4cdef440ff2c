#include "bindings/support.h"
#include "engine/library.h"

static int l_get(lua_State *L) {
    hippo_str asset = hippo_library_asset(lua_pushfstring(L, "/%s", luaL_checkstring(L, 1)));
    if (!asset.data) return 0;
    hippo_lua_push_str(L, asset);
    return 1;
}

static int l_line(lua_State *L) {
    luaL_checkstring(L, 2);
    hippo_str asset = hippo_library_asset(lua_pushfstring(L, "/%s", luaL_checkstring(L, 1)));
    const char *start = lua_pushfstring(L, "\n%s", lua_tostring(L, 2));
    const char *found = asset.data ? memmem(asset.data, asset.len, start, strlen(start)) : NULL;
    if (!found) return 0;
    const char *rest = found + strlen(start), *asset_end = asset.data + asset.len;
    const char *end = memchr(rest, '\n', (size_t)(asset_end - rest));
    lua_pushlstring(L, rest, (size_t)((end ? end : asset_end) - rest));
    return 1;
}

HIPPO_BINDING(assets) {
    static const luaL_Reg FUNCTIONS[] = {{"get", l_get}, {"line", l_line}, {NULL, NULL}};
    luaL_newlib(L, FUNCTIONS);
    lua_pushliteral(L, HIPPO_VERSION);
    lua_setfield(L, -2, "version");
    return 1;
}

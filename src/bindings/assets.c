#include "bindings/support.h"
#include "engine/library.h"

static int l_get(lua_State *L) {
    hippo_str asset = hippo_library_asset(lua_pushfstring(L, "/%s", luaL_checkstring(L, 1)));
    if (!asset.data) return 0;
    hippo_lua_push_str(L, asset);
    return 1;
}

HIPPO_BINDING(assets) {
    static const luaL_Reg FUNCTIONS[] = {{"get", l_get}, {NULL, NULL}};
    luaL_newlib(L, FUNCTIONS);
    lua_pushliteral(L, HIPPO_VERSION);
    lua_setfield(L, -2, "version");
    return 1;
}

#include "base/beneath.h"
#include "bindings/support.h"

static int l_read(lua_State *L) {
    const char *root = luaL_checkstring(L, 1), *path = luaL_checkstring(L, 2);
    size_t max_bytes = (size_t)luaL_checkinteger(L, 3);
    hippo_buf *bytes = hippo_lua_scratch(L);
    hippo_error error;
    if (hippo_beneath_read(root, path, max_bytes, bytes, &error)) return hippo_lua_fail(L, &error);
    hippo_lua_push_buf(L, bytes);
    return 1;
}

static int l_write(lua_State *L) {
    const char *root = luaL_checkstring(L, 1), *path = luaL_checkstring(L, 2);
    hippo_error error;
    if (hippo_beneath_write(root, path, hippo_lua_check_str(L, 3), lua_toboolean(L, 4), &error))
        return hippo_lua_fail(L, &error);
    lua_pushboolean(L, true);
    return 1;
}

HIPPO_BINDING(beneath) {
    static const luaL_Reg FUNCTIONS[] = {{"read", l_read}, {"write", l_write}, {NULL, NULL}};
    luaL_newlib(L, FUNCTIONS);
    return 1;
}

#include "bindings/support.h"
#include "memory/retrieval/analysis.h"

static int l_fold(lua_State *L) {
    hippo_str text = hippo_lua_check_str(L, 1);
    hippo_buf *out = hippo_lua_scratch(L);
    hippo_fold_name(out, text);
    hippo_lua_push_buf(L, out);
    return 1;
}

static int l_holds(lua_State *L) {
    lua_pushboolean(L, hippo_holds_phrase(hippo_lua_check_str(L, 1), hippo_lua_check_str(L, 2)));
    return 1;
}

HIPPO_BINDING(phrases) {
    static const luaL_Reg FUNCTIONS[] = {{"fold", l_fold}, {"holds", l_holds}, {NULL, NULL}};
    luaL_newlib(L, FUNCTIONS);
    return 1;
}

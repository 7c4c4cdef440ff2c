/* The engine as Lua sees it: mostly for a host that has a loop of its own. */
#include "bindings/support.h"

static int l_step(lua_State *L) {
    lua_Integer budget_us = luaL_optinteger(L, 1, LUA_MAXINTEGER);
    luaL_argcheck(L, budget_us >= 0, 1, "a budget cannot be negative");
    if (hippo_vm_of(L)->current || !hippo_can_wait(L))
        return luaL_error(L, "only the host's own loop can step the engine");
    if (lua_isnoneornil(L, 1)) {
        hippo_loop_step(hippo_loop_of(L), false);
    } else {
        hippo_loop_step_for(hippo_loop_of(L), (uint64_t)budget_us);
    }
    return 0;
}

static int l_fd(lua_State *L) {
    lua_pushinteger(L, hippo_engine_fd(hippo_vm_of(L)->engine));
    return 1;
}

static int l_timeout_ms(lua_State *L) {
    lua_pushinteger(L, hippo_engine_timeout_ms(hippo_vm_of(L)->engine));
    return 1;
}

HIPPO_BINDING(engine) {
    static const luaL_Reg FUNCTIONS[] = {{"step", l_step}, {"fd", l_fd}, {"timeout_ms", l_timeout_ms}, {NULL, NULL}};
    luaL_newlib(L, FUNCTIONS);
    lua_pushboolean(L, hippo_vm_is_sandboxed(hippo_vm_of(L)));
    lua_setfield(L, -2, "is_sandboxed");
    return 1;
}

#include "engine/log.h"
#include "base/locale.h"
#include "bindings/support.h"

static const hippo_lua_class LOG;

static void close_log(void *object) {
    hippo_log **box = object;
    if (*box) hippo_shared_release(&(*box)->shared);
    *box = NULL;
}

static int l_write(lua_State *L) {
    hippo_log *log = *(hippo_log **)hippo_lua_check(L, 1, &LOG);
    const char *level = luaL_checkstring(L, 2);
    hippo_str message = hippo_lua_check_str(L, 3);
    hippo_error error;
    if (log && hippo_log_write(log, level, message, &error) != HIPPO_OK) return hippo_lua_fail(L, &error);
    lua_pushboolean(L, true);
    return 1;
}

static const luaL_Reg METHODS[] = {{"write", l_write}, {NULL, NULL}};
static const hippo_lua_class LOG = {"hippo.LogFile", METHODS, close_log};

static int l_open(lua_State *L) {
    const char *path = luaL_checkstring(L, 1);
    lua_Integer max_bytes = luaL_checkinteger(L, 2), backups = luaL_checkinteger(L, 3);
    hippo_log **box = hippo_lua_new(L, sizeof(hippo_log *), &LOG);
    *box = hippo_log_open(hippo_vm_of(L)->engine, path, max_bytes, (int)backups);
    return *box ? 1 : luaL_error(L, "not enough memory");
}

static int l_tell_host(lua_State *L) {
    const hippo_engine_options *options = &hippo_vm_of(L)->engine->options;
    const char *name = luaL_checkstring(L, 1), *level = luaL_checkstring(L, 2), *message = luaL_checkstring(L, 3);
    HIPPO_CALL_HOST(options->on_log(options->userdata, level, name, message));
    return 0;
}

HIPPO_BINDING(log) {
    static const luaL_Reg FUNCTIONS[] = {{"open", l_open}, {NULL, NULL}};
    luaL_newlib(L, FUNCTIONS);
    if (!hippo_vm_of(L)->engine->options.on_log) return 1;
    lua_pushcfunction(L, l_tell_host);
    lua_setfield(L, -2, "tell_host");
    return 1;
}

/* Runs the command line, which is Lua, in a state of its own. */
#include "engine/agent.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct {
    int argc, exit_code;
    char **argv;
} invocation;

static void on_warning(void *data, const char *text, int more) {
    (void)data;
    fprintf(stderr, "%s%s", text, more ? "" : "\n");
}

static int l_main(lua_State *L) {
    invocation *call = lua_touserdata(L, 1);
    lua_setwarnf(L, on_warning, NULL);
    hippo_vm_require(L, "hippodb_agent.hosts.cli");
    lua_getfield(L, -1, "main");
    lua_createtable(L, call->argc, 1);
    for (int i = 0; i < call->argc; i++) {
        lua_pushstring(L, call->argv[i]);
        lua_rawseti(L, -2, i);
    }
    lua_call(L, 1, 1);
    call->exit_code = (int)lua_tointeger(L, -1);
    return 0;
}

int hippo_cli_main(int argc, char **argv) {
    invocation call = {.argc = argc, .argv = argv, .exit_code = EXIT_FAILURE};
    hippo_engine *engine;
    /* Held here, since a script's os.exit may close the state, which holds the only other reference. */
    hippo_quota *quota = hippo_engine_open(&engine) == HIPPO_OK ? hippo_quota_new(engine) : NULL;
    hippo_vm *vm = quota ? hippo_vm_open(engine, quota) : NULL;
    if (vm) {
        engine->loop.limits.database_files *= 2; /* the process is ours, and a server has many users */
        /* The main thread, unlike the one for callbacks, may wait. */
        lua_rawgeti(vm->L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
        lua_State *L = lua_tothread(vm->L, -1);
        lua_pop(vm->L, 1);
        lua_pushcfunction(L, l_main);
        lua_pushlightuserdata(L, &call);
        if (lua_pcall(L, 1, 0, 0) != LUA_OK) hippo_vm_warn(L, -1, "hippo");
    } else {
        fputs("hippo: cannot start the engine\n", stderr);
    }
    if (engine) hippo_agent_close_all(engine); /* while the state, in which some may run, still works */
    hippo_vm_close(vm);
    hippo_quota_release(quota);
    hippo_engine_close(engine);
    return call.exit_code;
}

#include "engine/vm.h"

#include "base/locale.h"
#include "engine/garbage.h"
#include "engine/library.h"
#include "engine/task.h"

#include <lualib.h>

static const char VM_KEY = 0;

/* How `require` finds us in a host's own state. */
HIPPO_API int luaopen_hippodb_agent(lua_State *L);

hippo_vm *hippo_vm_of(lua_State *L) {
    lua_rawgetp(L, LUA_REGISTRYINDEX, &VM_KEY);
    hippo_vm *vm = lua_touserdata(L, -1);
    lua_pop(L, 1);
    return vm;
}

/* Runs after the finalizers of all that the state made, since it was marked first. */
static int l_collect(lua_State *L) {
    hippo_vm *vm = lua_touserdata(L, 1);
    vm->closing = true;
    if (vm->owns_engine) hippo_engine_close(vm->engine);
    return 0;
}

static hippo_vm *attach(lua_State *L, hippo_engine *engine) {
    hippo_vm *vm = lua_newuserdatauv(L, sizeof *vm, 1);
    *vm = (hippo_vm){.engine = engine};
    hippo_list_init(&vm->tasks);
    lua_createtable(L, 0, 1);
    lua_pushcfunction(L, l_collect);
    lua_setfield(L, -2, "__gc");
    lua_setmetatable(L, -2);
    vm->L = lua_newthread(L);
    lua_sethook(vm->L, NULL, 0, 0);
    lua_setiuservalue(L, -2, 1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &VM_KEY);
    return vm;
}

/* Stands in front of each of Lua's functions that load C code. */
static int l_load_c(lua_State *L) {
    bool is_search = lua_gettop(L) == 1;
    if (is_search) { /* nothing is admitted for a module that is not there */
        lua_getfield(L, lua_upvalueindex(2), "searchpath");
        lua_pushlstring(L, luaL_checkstring(L, 1), strcspn(lua_tostring(L, 1), "."));
        lua_getfield(L, lua_upvalueindex(2), "cpath");
        lua_pushvalue(L, -3), lua_pushvalue(L, 1), lua_pushvalue(L, -3);
        lua_call(L, 2, 1);
        bool is_found = lua_toboolean(L, -1);
        lua_pop(L, 1);
        lua_call(L, 2, 2);
        if (!is_found && !lua_toboolean(L, -2)) return 1;
        lua_settop(L, 1);
    }
    if (!hippo_lua_admit_c_modules())
        return luaL_error(L, "Lua modules in C cannot be loaded, since the host has another Lua");
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_insert(L, 1);
    lua_call(L, lua_gettop(L) - 1, LUA_MULTRET);
    return lua_gettop(L);
}

static void guard_c_loaders(lua_State *L) {
    lua_getglobal(L, LUA_LOADLIBNAME);
    lua_getfield(L, -1, "loadlib");
    lua_pushvalue(L, -2);
    lua_pushcclosure(L, l_load_c, 2);
    lua_setfield(L, -2, "loadlib");
    lua_getfield(L, -1, "searchers");
    for (lua_Integer i = 3; lua_rawgeti(L, -1, i) == LUA_TFUNCTION; i++) { /* after those of preload and of Lua files */
        lua_pushvalue(L, -3);
        lua_pushcclosure(L, l_load_c, 2);
        lua_rawseti(L, -2, i);
    }
    lua_pop(L, 3);
}

static int l_prepare(lua_State *L) {
    hippo_quota *quota = lua_touserdata(L, 1);
    luaL_openlibs(L);
    hippo_vm *vm = attach(L, quota->engine);
    vm->quota = quota;
    hippo_garbage_configure(vm);
    hippo_watchdog_install(L);
    hippo_task_share_coroutines(L);
    guard_c_loaders(L);
    if (quota->sandboxed) hippo_lua_restrict_state(L);
    hippo_library_install(L);
    return 0;
}

static hippo_vm *open_state(hippo_quota *quota) {
    lua_State *L = lua_newstate(hippo_quota_allocate, quota);
    if (!L) return NULL;
    lua_pushcfunction(L, l_prepare);
    lua_pushlightuserdata(L, quota);
    if (lua_pcall(L, 1, 0, 0) == LUA_OK) return hippo_vm_of(L);
    lua_close(L);
    return NULL;
}

hippo_vm *hippo_vm_open(hippo_engine *engine, hippo_quota *quota) {
    if (quota) quota->refs++;
    if (!quota) quota = hippo_quota_new(engine);
    hippo_vm *vm = quota ? open_state(quota) : NULL;
    if (!vm) hippo_quota_release(quota);
    return vm;
}

void hippo_vm_close(hippo_vm *vm) {
    if (!vm) return;
    vm->closing = true;
    hippo_task_cancel_all(vm);
    hippo_quota *quota = vm->quota;
    hippo_engine *engine = quota->engine;
    engine->slabs.is_ending = engine->closing; /* only meanwhile, since other agents may still have work to finish */
    lua_close(vm->L);
    engine->slabs.is_ending = false;
    hippo_engine_trim(engine);
    hippo_quota_release(quota);
}

int luaopen_hippodb_agent(lua_State *L) {
    if (!hippo_lua_bind(true)) return 0; /* the state is another Lua's, so not even an error can be raised in it */
    hippo_vm *vm = hippo_vm_of(L);
    if (!vm) vm = attach(L, NULL);
    if (!vm->engine) {
        hippo_status status = hippo_engine_open(&vm->engine);
        if (status != HIPPO_OK) return luaL_error(L, "cannot open an engine: %s", hippo_status_name(status));
        vm->owns_engine = true;
        hippo_library_install(L);
    }
    hippo_library_push(L, "hippodb_agent");
    lua_call(L, 0, 1);
    return 1;
}

void hippo_vm_require(lua_State *L, const char *name) {
    lua_getglobal(L, "require");
    lua_pushstring(L, name);
    lua_call(L, 1, 1);
}

/* Turns any error value into a code and a message. */
static int l_describe(lua_State *L) {
    if (lua_istable(L, 1) && lua_getfield(L, 1, "message") == LUA_TSTRING) {
        if (lua_getfield(L, 1, "code") != LUA_TSTRING) lua_pushliteral(L, "script");
        lua_pushvalue(L, 2);
    } else {
        luaL_tolstring(L, 1, NULL);
        lua_pushliteral(L, "script");
        lua_insert(L, -2);
    }
    return 2;
}

static hippo_status describe(lua_State *L, int index, hippo_error *error) {
    index = lua_absindex(L, index);
    int top = lua_gettop(L);
    hippo_fail_no_memory(error);
    if (!lua_checkstack(L, 3)) return error->status;
    lua_pushcfunction(L, l_describe);
    lua_pushvalue(L, index);
    if (lua_pcall(L, 1, 2, 0) == LUA_OK) {
        hippo_fail(error, hippo_status_from_name(lua_tostring(L, -2)), "%s", lua_tostring(L, -1));
    }
    lua_settop(L, top);
    return error->status;
}

void hippo_vm_warn(lua_State *L, int index, const char *where) {
    hippo_error error;
    describe(L, index, &error);
    lua_warning(L, where, 1);
    lua_warning(L, ": ", 1);
    lua_warning(L, error.message, 0);
}

hippo_status hippo_vm_call(hippo_vm *vm, lua_CFunction fn, void *data, hippo_error *error) {
    if (vm->closing) return hippo_fail(error, HIPPO_CANCELLED, "the Lua state is closing");
    lua_State *L = vm->L;
    if (!lua_checkstack(L, 2)) return hippo_fail_no_memory(error);
    lua_pushcfunction(L, fn);
    lua_pushlightuserdata(L, data);
    locale_t locale = hippo_locale_enter();
    if (vm->calls++ == 0) hippo_watchdog_reset(vm);
    vm->engine->calls_into_lua++;
    int rc = lua_pcall(L, 1, 0, 0);
    vm->engine->calls_into_lua--;
    vm->calls--;
    uselocale(locale);
    if (rc == LUA_OK) return HIPPO_OK;
    hippo_status status = HIPPO_SCRIPT;
    if (vm->overran) {
        status = hippo_fail(error, HIPPO_TIMEOUT, "the agent's Lua ran for over %d ms without waiting",
                            vm->quota->watchdog_ms);
    } else if (rc == LUA_ERRMEM) {
        status = hippo_fail_no_memory(error);
    } else if (error) {
        status = describe(L, -1, error);
    } else {
        hippo_vm_warn(L, -1, "a callback failed");
    }
    lua_pop(L, 1);
    return status;
}

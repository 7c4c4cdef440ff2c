/* hippodb_agent.core.sandbox. See lua/meta/sandbox.lua. */
#include "engine/sandbox.h"
#include "bindings/support.h"

static hippo_sandbox *check_sandbox(lua_State *L) {
    hippo_sandbox *sandbox = *(hippo_sandbox **)luaL_checkudata(L, 1, "hippo.Sandbox");
    luaL_argcheck(L, sandbox, 1, "the sandbox is closed");
    return sandbox;
}

static int push_step(lua_State *L, hippo_sandbox_step step) {
    static const char *const states[] = {"done", "call", "error", "limit"};
    lua_pushstring(L, states[step.state]);
    hippo_lua_push_str(L, step.text);
    if (step.state != HIPPO_SANDBOX_CALL) return 2;
    hippo_lua_push_str(L, step.name);
    return 3;
}

static int l_start(lua_State *L) {
    hippo_sandbox *sandbox = check_sandbox(L);
    luaL_checktype(L, 3, LUA_TTABLE);
    hippo_sandbox_script script = {
        .source = hippo_lua_check_str(L, 2),
        .entry = hippo_lua_field_str(L, 3, "entry").data,
        .args = hippo_lua_field_str(L, 3, "args"),
        .tools = hippo_lua_field_bool(L, 3, "tools", false),
        .check_only = hippo_lua_field_bool(L, 3, "check_only", false),
    };
    return push_step(L, hippo_sandbox_start(sandbox, &script));
}

static int l_resume(lua_State *L) {
    hippo_sandbox *sandbox = check_sandbox(L);
    return push_step(L, hippo_sandbox_resume(sandbox, lua_toboolean(L, 2), hippo_lua_check_str(L, 3)));
}

static int l_output(lua_State *L) {
    hippo_lua_push_str(L, hippo_sandbox_output(check_sandbox(L)));
    return 1;
}

static void close_sandbox(void *object) {
    hippo_sandbox **box = object;
    hippo_sandbox_free(*box);
    *box = NULL;
}

static lua_Integer check_limit(lua_State *L, const char *name) {
    lua_Integer limit = hippo_lua_field_int(L, 1, name, 0);
    if (limit <= 0 || limit > INT32_MAX) luaL_error(L, "%s: expected an integer from 1 to %d", name, INT32_MAX);
    return limit;
}

static int l_new(lua_State *L) {
    static const luaL_Reg methods[] = {{"start", l_start}, {"resume", l_resume}, {"output", l_output}, {NULL, NULL}};
    static const hippo_lua_class type = {"hippo.Sandbox", methods, close_sandbox};
    luaL_checktype(L, 1, LUA_TTABLE);
    hippo_sandbox_limits limits = {
        .cpu_ms = check_limit(L, "cpu_ms"),
        .memory_bytes = (size_t)check_limit(L, "memory_bytes"),
        .output_bytes = (size_t)check_limit(L, "output_bytes"),
        .allocate = hippo_vm_of(L)->engine->options.allocate,
        .userdata = hippo_vm_of(L)->engine->options.userdata,
    };
    hippo_sandbox **box = hippo_lua_new(L, sizeof(hippo_sandbox *), &type);
    *box = hippo_sandbox_new(limits);
    return *box ? 1 : luaL_error(L, "not enough memory");
}

HIPPO_BINDING(sandbox) {
    static const luaL_Reg functions[] = {{"new", l_new}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}

#include "bindings/support.h"

static hippo_task *check_task(lua_State *L) {
    return luaL_checkudata(L, 1, HIPPO_TASK_TYPE);
}

/* Pushes copies of a finished task's results, or its error. */
static int push_outcome(lua_State *L, hippo_task *task) {
    task->observed = true;
    if (task->overran) {
        const char *message = lua_pushfstring(L, "it ran for over %d ms without waiting", task->guard_ms);
        hippo_lua_push_error(L, "timeout", message);
        lua_remove(L, -2);
        return 1;
    }
    if (task->state == HIPPO_TASK_CANCELLED) {
        hippo_lua_push_error(L, "cancelled", "the task was cancelled");
        return 1;
    }
    return hippo_task_push_results(L, 1);
}

static int after_join(lua_State *L, int status, lua_KContext unused) {
    (void)status, (void)unused;
    hippo_task *task = check_task(L);
    if (task->state == HIPPO_TASK_LIVE) return 0;
    lua_pushboolean(L, task->state == HIPPO_TASK_DONE);
    return 1 + push_outcome(L, task);
}

static int after_wait(lua_State *L, int status, lua_KContext unused) {
    (void)status, (void)unused;
    hippo_task *task = check_task(L);
    if (task->state == HIPPO_TASK_DONE) return push_outcome(L, task);
    lua_pushnil(L);
    push_outcome(L, task);
    return task->state == HIPPO_TASK_FAILED ? lua_error(L) : 2;
}

static int await_task(lua_State *L, int64_t timeout_ms, lua_KFunction k) {
    hippo_task *task = check_task(L);
    if (task->state != HIPPO_TASK_LIVE) return k(L, LUA_OK, 0);
    if (task == task->vm->current) return luaL_error(L, "a task cannot wait for itself");
    return hippo_await(L, &task->finished, timeout_ms, 0, k);
}

static int l_join(lua_State *L) {
    return await_task(L, hippo_lua_opt_timeout(L, 2), after_join);
}

static int l_wait(lua_State *L) {
    return await_task(L, HIPPO_FOREVER, after_wait);
}

static int l_cancel(lua_State *L) {
    hippo_task_cancel(check_task(L));
    return 0;
}

static int l_done(lua_State *L) {
    lua_pushboolean(L, check_task(L)->state != HIPPO_TASK_LIVE);
    return 1;
}

static int l_guard(lua_State *L) {
    lua_Integer ms = luaL_checkinteger(L, 2);
    hippo_task_guard(check_task(L), ms < 0 || ms > INT32_MAX ? 0 : (int)ms);
    lua_settop(L, 1);
    return 1;
}

static int spawn(lua_State *L, bool detached) {
    luaL_checktype(L, 1, LUA_TFUNCTION);
    hippo_task_spawn(L, lua_gettop(L) - 1, detached);
    return 1;
}

static int l_spawn(lua_State *L) {
    return spawn(L, false);
}

static int l_detach(lua_State *L) {
    return spawn(L, true);
}

static int after_sleep(lua_State *L, int status, lua_KContext unused) {
    (void)L, (void)status, (void)unused;
    return 0;
}

static int l_sleep(lua_State *L) {
    luaL_checknumber(L, 1);
    return hippo_await(L, NULL, hippo_lua_opt_timeout(L, 1), 0, after_sleep);
}

static const hippo_lua_class SIGNAL;

static int after_signal(lua_State *L, int status, lua_KContext unused) {
    (void)unused;
    lua_pushboolean(L, status != HIPPO_AWAIT_TIMED_OUT);
    return 1;
}

static int l_signal_wait(lua_State *L) {
    return hippo_await(L, hippo_lua_check(L, 1, &SIGNAL), hippo_lua_opt_timeout(L, 2), 0, after_signal);
}

static int l_signal_notify(lua_State *L) {
    hippo_signal_notify(hippo_lua_check(L, 1, &SIGNAL));
    return 0;
}

static const luaL_Reg SIGNAL_METHODS[] = {{"wait", l_signal_wait}, {"notify", l_signal_notify}, {NULL, NULL}};
static const hippo_lua_class SIGNAL = {"hippo.Signal", SIGNAL_METHODS, NULL};

static int l_signal(lua_State *L) {
    hippo_lua_new(L, sizeof(hippo_signal), &SIGNAL);
    return 1;
}

static int l_error(lua_State *L) {
    hippo_lua_push_error(L, luaL_checkstring(L, 1), "");
    luaL_checkstring(L, 2);
    lua_pushvalue(L, 2);
    lua_setfield(L, -2, "message");
    return 1;
}

HIPPO_BINDING(task) {
    static const luaL_Reg METHODS[] = {
        {"wait", l_wait}, {"join", l_join}, {"cancel", l_cancel}, {"done", l_done}, {"guard", l_guard}, {NULL, NULL},
    };
    static const luaL_Reg FUNCTIONS[] = {
        {"spawn", l_spawn},   {"detach", l_detach}, {"sleep", l_sleep},
        {"signal", l_signal}, {"error", l_error},   {NULL, NULL},
    };
    luaL_newmetatable(L, HIPPO_TASK_TYPE);
    luaL_newlib(L, METHODS);
    lua_setfield(L, -2, "__index");
    lua_pushcfunction(L, l_cancel);
    lua_setfield(L, -2, "__close");
    luaL_newlib(L, FUNCTIONS);
    return 1;
}

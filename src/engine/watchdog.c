/* Ends Lua that runs too long without waiting: the tasks that are guarded and, in a sandbox, everything. */
#include "engine/task.h"

#include "base/time.h"

#include <lualib.h>
#include <time.h>

enum { INSTRUCTIONS_PER_CHECK = 1000, INSTRUCTIONS_TO_UNWIND = 100000 };
/* One instruction can compare or join megabytes, and a C function can call others without end. */
enum { SANDBOX_INSTRUCTIONS_PER_CHECK = 64 };

static int64_t thread_cpu_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* The limit is on CPU time, so that a loaded or paused machine kills nothing. The wall clock is cheaper to ask first.
 */
static bool has_overrun(hippo_slice *slice, int limit_ms) {
    int64_t now_us = hippo_time_monotonic_us(), limit_us = (int64_t)limit_ms * 1000;
    if (!slice->wall_us) *slice = (hippo_slice){now_us, thread_cpu_us()};
    return now_us - slice->wall_us > limit_us && thread_cpu_us() - slice->cpu_us > limit_us;
}

/* A `count` of 0 is the usual one. */
static void set_hook(const hippo_vm *vm, lua_State *L, lua_Hook hook, int count) {
    bool sandboxed = hippo_vm_is_sandboxed(vm);
    if (!count) count = sandboxed ? SANDBOX_INSTRUCTIONS_PER_CHECK : INSTRUCTIONS_PER_CHECK;
    lua_sethook(L, hook, sandboxed || !vm->quota ? LUA_MASKCOUNT | LUA_MASKCALL : LUA_MASKCOUNT, count);
}

/* In a host's own state we cannot hook each coroutine as it is made, since that would slow the host's. So one is hooked
 * when a guarded task is about to resume it: it is then the first argument, or the first upvalue, of a C function. */
static void hook_resumed(const hippo_vm *vm, lua_State *L, lua_Debug *call) {
    int top = lua_gettop(L);
    lua_getinfo(L, "f", call);
    if (lua_iscfunction(L, top + 1)) {
        lua_getupvalue(L, top + 1, 1);
        lua_getlocal(L, call, 1);
    }
    for (int at = top + 2; at <= lua_gettop(L); at++) {
        lua_State *coroutine = lua_tothread(L, at);
        if (coroutine && !lua_gethook(coroutine)) set_hook(vm, coroutine, lua_gethook(L), 0);
    }
    lua_pop(L, lua_gettop(L) - top);
}

static void on_task_instructions(lua_State *L, lua_Debug *where) {
    const hippo_vm *vm = hippo_vm_of(L);
    hippo_task *task = vm->current;
    if (!vm->quota && !task) lua_sethook(L, NULL, 0, 0); /* the host has its coroutine back */
    if (!vm->quota && task && task->guard_ms && where && where->event != LUA_HOOKCOUNT) {
        hook_resumed(vm, L, where);
        return;
    }
    if (!task || !task->guard_ms || !(task->overran || has_overrun(&task->slice, task->guard_ms))) return;
    /* End the task by yielding, which pcall cannot catch. Where a yield is not possible, raise an error, and allow some
     * instructions for closing variables. If the task still goes on, raise at every instruction until it reaches a
     * place where it can yield. */
    bool may_yield = L == task->co && lua_isyieldable(L);
    int count = task->overran || may_yield ? 1 : INSTRUCTIONS_TO_UNWIND;
    task->overran = true;
    set_hook(task->vm, task->co, on_task_instructions, count);
    set_hook(task->vm, L, on_task_instructions, count);
    if (!may_yield || !where) {
        luaL_error(L, "ran for too long without waiting");
    } else if (where->event == LUA_HOOKCOUNT) {
        lua_yield(L, 0);
    }
}

void hippo_task_guard(hippo_task *task, int ms) {
    const hippo_vm *vm = task->vm;
    if (!task->co) return;
    if (hippo_vm_is_sandboxed(vm) && (!ms || ms > vm->quota->watchdog_ms)) ms = vm->quota->watchdog_ms;
    /* Setting a hook restarts its count, so a loop that did it could not be ended. */
    if (!ms != !task->guard_ms || !task->running) set_hook(vm, task->co, ms ? on_task_instructions : NULL, 0);
    task->guard_ms = ms;
}

static void on_cleanup_instructions(lua_State *L, lua_Debug *where) {
    const hippo_vm *vm = hippo_vm_of(L);
    hippo_task *task = vm->cleaning;
    if (!vm->quota && !task) lua_sethook(L, NULL, 0, 0);
    if (!vm->quota && task && where->event != LUA_HOOKCOUNT) hook_resumed(vm, L, where);
    if (!task || !has_overrun(&task->slice, task->guard_ms)) return;
    lua_sethook(L, on_cleanup_instructions, LUA_MASKCOUNT, 1); /* so that no pcall outlasts it */
    luaL_error(L, "ran for too long");
}

void hippo_task_guard_cleanup(hippo_task *task) {
    task->slice = (hippo_slice){0};
    set_hook(task->vm, task->co, task->guard_ms ? on_cleanup_instructions : NULL, 0);
}

static void on_sandbox_instructions(lua_State *L, lua_Debug *where) {
    (void)where;
    hippo_vm *vm = hippo_vm_of(L);
    if (!has_overrun(&vm->slice, vm->quota->watchdog_ms)) return;
    vm->overran = true;
    set_hook(vm, L, on_sandbox_instructions, 1);
    luaL_error(L, "ran for too long without waiting");
}

void hippo_watchdog_reset(hippo_vm *vm) {
    if (!hippo_vm_is_sandboxed(vm)) return;
    vm->slice = (hippo_slice){0};
    vm->overran = false;
    set_hook(vm, vm->L, on_sandbox_instructions, 0);
}

/* A hook belongs to one coroutine, which takes it from its maker. One that is made while a file loads may later be
 * resumed by a tool, so it needs the hook too. */
static int l_make_coroutine(lua_State *L) {
    lua_CFunction make = lua_tocfunction(L, lua_upvalueindex(1));
    if (lua_gethook(L)) return make(L);
    luaL_checktype(L, 1, LUA_TFUNCTION);
    lua_sethook(L, on_task_instructions, LUA_MASKCOUNT, INSTRUCTIONS_PER_CHECK);
    int count = make(L);
    lua_sethook(L, NULL, 0, 0);
    return count;
}

void hippo_watchdog_install(lua_State *L) {
    static const char *const MAKERS[] = {"create", "wrap"};
    lua_getglobal(L, LUA_COLIBNAME);
    for (size_t i = 0; i < HIPPO_COUNT(MAKERS); i++) {
        lua_getfield(L, -1, MAKERS[i]);
        lua_pushcclosure(L, l_make_coroutine, 1);
        lua_setfield(L, -2, MAKERS[i]);
    }
    lua_pop(L, 1);
}

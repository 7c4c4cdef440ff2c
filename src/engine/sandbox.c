/* The sandbox's state and its meters. */
#include "engine/sandbox_private.h"

#include "base/time.h"

#include <stdlib.h>
#include <time.h>

/* One instruction can compare or join megabytes, so the clock is read often, and at every call. */
enum { HOOK_INSTRUCTIONS = 32, HOOK_MASK = LUA_MASKCOUNT | LUA_MASKCALL };

static int64_t cpu_time_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void *allocate(void *context, void *block, size_t old_size, size_t new_size) {
    hippo_sandbox *sandbox = context;
    const hippo_sandbox_limits *host = sandbox->limits.allocate ? &sandbox->limits : NULL;
    if (!block) old_size = 0;
    if (!new_size) {
        host &&block ? (void)host->allocate(host->userdata, block, old_size, 0) : free(block);
        sandbox->used_bytes -= old_size;
        return NULL;
    }
    if (new_size > old_size && new_size - old_size > sandbox->limits.memory_bytes - sandbox->used_bytes) return NULL;
    block = host ? host->allocate(host->userdata, block, old_size, new_size) : realloc(block, new_size);
    if (block) sandbox->used_bytes += new_size - old_size;
    return block;
}

static void on_hook(lua_State *L, lua_Debug *debug) {
    (void)debug;
    hippo_sandbox_check(L);
}

int hippo_sandbox_kill(lua_State *L, const char *verdict) {
    hippo_sandbox *sandbox = sandbox_of(L);
    if (!sandbox->verdict) sandbox->verdict = verdict;
    lua_sethook(L, on_hook, HOOK_MASK, 1);
    lua_pushboolean(L, 0);
    return lua_error(L);
}

/* The wall clock is cheap and never behind the CPU clock, which is read only when the wall clock has run out. */
void hippo_sandbox_check(lua_State *L) {
    hippo_sandbox *sandbox = sandbox_of(L);
    if (sandbox->verdict) hippo_sandbox_kill(L, sandbox->verdict);
    int64_t now_us = hippo_time_monotonic_us();
    if (now_us < sandbox->next_check_us) return;
    int64_t left_us = sandbox->limits.cpu_ms * 1000 - sandbox->spent_us - (cpu_time_us() - sandbox->cpu_start_us);
    if (left_us <= 0) hippo_sandbox_kill(L, "the script ran for longer than SANDBOX_CPU_MS allows");
    sandbox->next_check_us = now_us + left_us;
}

hippo_sandbox *hippo_sandbox_new(hippo_sandbox_limits limits) {
    hippo_sandbox *sandbox = calloc(1, sizeof *sandbox);
    if (!sandbox) return NULL;
    sandbox->limits = limits;
    sandbox->state = lua_newstate(allocate, sandbox);
    if (!sandbox->state) {
        free(sandbox);
        return NULL;
    }
    *(hippo_sandbox **)lua_getextraspace(sandbox->state) = sandbox;
    return sandbox;
}

void hippo_sandbox_free(hippo_sandbox *sandbox) {
    if (!sandbox) return;
    lua_close(sandbox->state); /* runs no script code, since scripts cannot set metatables */
    hippo_buf_free(&sandbox->output);
    hippo_buf_free(&sandbox->value);
    hippo_buf_free(&sandbox->name);
    free(sandbox);
}

hippo_str hippo_sandbox_output(const hippo_sandbox *sandbox) {
    return hippo_buf_str(&sandbox->output);
}

static int encode_result(lua_State *L, int status, lua_KContext context) {
    (void)status, (void)context;
    hippo_sandbox_encode(L, -1);
    return 0;
}

/* The body of the script's coroutine. The script is borrowed only until the first yield. */
static int run_script(lua_State *L) {
    const hippo_sandbox_script *script = lua_touserdata(L, 1);
    if (script->source.len > HIPPO_SANDBOX_MAX_SOURCE) return luaL_error(L, "the script is longer than 64 KB");
    if (luaL_loadbufferx(L, script->source.data, script->source.len, "=script", "t") != LUA_OK) return lua_error(L);
    if (script->check_only) return 0;
    hippo_sandbox_open_library(L, script->tools);
    if (script->entry) {
        lua_call(L, 0, 0);
        if (lua_getglobal(L, script->entry) != LUA_TFUNCTION)
            return luaL_error(L, "the script defines no global function named %s", script->entry);
    }
    int count = 0;
    if (script->args.len) {
        hippo_sandbox_push_json(L, script->args);
        int list = lua_gettop(L);
        count = (int)lua_rawlen(L, list);
        luaL_checkstack(L, count, "too many arguments");
        for (int i = 1; i <= count; i++) lua_rawgeti(L, list, i);
        lua_remove(L, list);
    }
    lua_callk(L, count, 1, 0, encode_result);
    return encode_result(L, LUA_OK, 0);
}

static int make_thread(lua_State *L) {
    sandbox_of(L)->thread = lua_newthread(L);
    return 1;
}

static hippo_sandbox_step step(hippo_sandbox *sandbox, int arguments) {
    int results = 0;
    sandbox->cpu_start_us = cpu_time_us();
    sandbox->next_check_us = 0;
    int status = lua_resume(sandbox->thread, NULL, arguments, &results);
    sandbox->spent_us += cpu_time_us() - sandbox->cpu_start_us;

    if (status == LUA_ERRMEM && !sandbox->verdict) sandbox->verdict = HIPPO_SANDBOX_MEMORY;
    sandbox->waiting = status == LUA_YIELD && !sandbox->verdict;
    if (sandbox->verdict) return (hippo_sandbox_step){HIPPO_SANDBOX_LIMIT, hippo_str_of(sandbox->verdict), {"", 0}};
    hippo_sandbox_step outcome = {HIPPO_SANDBOX_DONE, hippo_buf_str(&sandbox->value), hippo_buf_str(&sandbox->name)};
    if (status == LUA_YIELD) {
        outcome.state = HIPPO_SANDBOX_CALL;
    } else if (status != LUA_OK) {
        outcome.state = HIPPO_SANDBOX_ERROR;
        outcome.text = HIPPO_STR("the script raised an error that is not text");
        if (lua_type(sandbox->thread, -1) == LUA_TSTRING)
            outcome.text.data = lua_tolstring(sandbox->thread, -1, &outcome.text.len);
        if (outcome.text.len > sandbox->limits.output_bytes) outcome.text.len = sandbox->limits.output_bytes;
    }
    return outcome;
}

static hippo_sandbox_step refuse(hippo_sandbox_state state, const char *message) {
    return (hippo_sandbox_step){state, hippo_str_of(message), {"", 0}};
}

hippo_sandbox_step hippo_sandbox_start(hippo_sandbox *sandbox, const hippo_sandbox_script *script) {
    if (sandbox->thread) return refuse(HIPPO_SANDBOX_ERROR, "the sandbox has been used");
    lua_pushcfunction(sandbox->state, make_thread);
    if (lua_pcall(sandbox->state, 0, 1, 0) != LUA_OK) return refuse(HIPPO_SANDBOX_LIMIT, HIPPO_SANDBOX_MEMORY);
    lua_sethook(sandbox->thread, on_hook, HOOK_MASK, HOOK_INSTRUCTIONS);
    lua_pushcfunction(sandbox->thread, run_script);
    lua_pushlightuserdata(sandbox->thread, (void *)script);
    return step(sandbox, 1);
}

hippo_sandbox_step hippo_sandbox_resume(hippo_sandbox *sandbox, bool ok, hippo_str text) {
    if (!sandbox->waiting) return refuse(HIPPO_SANDBOX_ERROR, "the script waits for no call");
    /* Neither push allocates. The text is decoded inside the coroutine, where running out of memory can raise. */
    lua_pushboolean(sandbox->thread, ok);
    lua_pushlightuserdata(sandbox->thread, &text);
    return step(sandbox, 2);
}

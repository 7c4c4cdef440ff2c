#include "support/host.h"

#include "bindings/offload.h"

static atomic_int started, released, let_go;

typedef struct {
    hippo_offload base;
    hippo_str text;
    size_t found;
} counting;

static void count(hippo_offload *work) {
    counting *c = (counting *)work;
    started++;
    while (!let_go && !work->cancelled) sched_yield();
    for (size_t i = 0; i < c->text.len; i++) c->found += c->text.data[i] == 'x';
}

static int push_count(lua_State *L, hippo_offload *work) {
    lua_pushinteger(L, (lua_Integer)((counting *)work)->found);
    return 1;
}

static void release(hippo_offload *work) {
    (void)work;
    released++;
}

static int l_count(lua_State *L) {
    static const hippo_offload_class COUNT = {count, push_count, release};
    counting *c = hippo_offload_new(L, sizeof *c, &COUNT);
    c->text = hippo_lua_check_str(L, 1);
    return hippo_offload_start(L, &c->base);
}

static int l_started(lua_State *L) {
    let_go = lua_toboolean(L, 1);
    lua_pushinteger(L, started);
    return 1;
}

static void run_script(const char *script) {
    started = released = let_go = 0;
    hippo_engine *engine;
    assert_int_equal(hippo_engine_open(&engine), HIPPO_OK);
    hippo_vm *vm = hippo_vm_open(engine, NULL);
    lua_rawgeti(vm->L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
    lua_State *L = lua_tothread(vm->L, -1);
    lua_register(L, "count", l_count);
    lua_register(L, "started", l_started);
    if (luaL_dostring(L, "task = require('hippodb_agent.core.task')"
                         "job = task.spawn(function() return count(('xy'):rep(100000)) end)"
                         "while started() == 0 do task.sleep(1) end") ||
        luaL_dostring(L, script)) {
        fail_msg("%s", lua_tostring(L, -1));
    }
    hippo_vm_close(vm);
    hippo_engine_close(engine);
    assert_int_equal(released, 1);
}

static void lets_the_loop_go_on_and_gives_the_result(void **state) {
    (void)state;
    run_script("assert(not job:done()) started(true) assert(job:wait() == 100000)");
}

static void keeps_the_arguments_of_a_cancelled_task(void **state) {
    (void)state;
    run_script("job:cancel() job = nil collectgarbage() task.sleep(1) collectgarbage()");
}

static void ends_before_its_state_does(void **state) {
    (void)state;
    run_script("");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lets_the_loop_go_on_and_gives_the_result),
        cmocka_unit_test(keeps_the_arguments_of_a_cancelled_task),
        cmocka_unit_test(ends_before_its_state_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

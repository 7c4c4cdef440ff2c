#include "bindings/offload.h"

static void release(hippo_offload *work) {
    if (!work->released && work->type->release) work->type->release(work);
    work->released = true;
}

static void run(hippo_job *job) {
    hippo_offload *work = HIPPO_CONTAINER(job, hippo_offload, job);
    if (!work->cancelled) work->type->run(work);
}

static void on_done(hippo_job *job) {
    hippo_offload *work = HIPPO_CONTAINER(job, hippo_offload, job);
    hippo_worker *worker = work->worker;
    work->worker = NULL;
    hippo_worker_close(worker);
    if (work->cancelled) {
        release(work);
    } else {
        hippo_signal_notify(&work->finished);
    }
    if (!work->vm->closing && lua_checkstack(work->vm->L, 2)) luaL_unref(work->vm->L, LUA_REGISTRYINDEX, work->pin);
}

static int l_close(lua_State *L) {
    hippo_offload *work = lua_touserdata(L, 1);
    work->cancelled = true;
    if (!work->worker) release(work);
    return 0;
}

/* Running work is pinned, so it is collected only with its state. The values that it reads must outlast it, which they
 * do because Lua finalizes older objects later. */
static int l_collect(lua_State *L) {
    hippo_offload *work = lua_touserdata(L, 1);
    hippo_worker *worker = work->worker;
    work->cancelled = true;
    work->worker = NULL;
    if (worker) work->vm->closing = true;
    hippo_worker_close(worker);
    release(work);
    return 0;
}

void *hippo_offload_new(lua_State *L, size_t size, const hippo_offload_class *type) {
    static const luaL_Reg METAMETHODS[] = {{"__close", l_close}, {"__gc", l_collect}, {NULL, NULL}};
    luaL_checkstack(L, 4, NULL);
    hippo_offload *work = memset(lua_newuserdatauv(L, size, 1), 0, size);
    work->type = type;
    work->vm = hippo_vm_of(L);
    work->stack_at = lua_gettop(L);
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, METAMETHODS) == LUA_TNIL) {
        lua_pop(L, 1);
        luaL_newlib(L, METAMETHODS);
        lua_pushvalue(L, -1);
        lua_rawsetp(L, LUA_REGISTRYINDEX, METAMETHODS);
    }
    lua_setmetatable(L, -2);
    lua_toclose(L, -1);
    return work;
}

static int finish(lua_State *L, int status, lua_KContext work_at) {
    (void)status;
    hippo_offload *work = lua_touserdata(L, (int)work_at);
    return work->worker ? hippo_await(L, &work->finished, HIPPO_FOREVER, work_at, finish) : work->type->push(L, work);
}

int hippo_offload_here(lua_State *L, hippo_offload *work) {
    work->type->run(work);
    return work->type->push(L, work);
}

int hippo_offload_start(lua_State *L, hippo_offload *work) {
    if (!hippo_can_wait(L)) return hippo_offload_here(L, work);
    int count = lua_gettop(L);
    luaL_checkstack(L, 3, NULL);
    lua_createtable(L, count, 0);
    for (int i = 1; i <= count; i++) {
        lua_pushvalue(L, i);
        lua_rawseti(L, -2, i);
    }
    work->pin = luaL_ref(L, LUA_REGISTRYINDEX);
    if (hippo_worker_open(&work->vm->engine->loop, NULL, NULL, &work->worker, NULL) != HIPPO_OK) {
        luaL_unref(L, LUA_REGISTRYINDEX, work->pin);
        return hippo_offload_here(L, work);
    }
    work->job = (hippo_job){.run = run, .done = on_done, .slow = true};
    hippo_worker_submit(work->worker, &work->job);
    return finish(L, LUA_OK, work->stack_at);
}

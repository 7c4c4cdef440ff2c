#include "engine/task.h"

#include "engine/garbage.h"

#include <lualib.h>

#if LUA_VERSION_RELEASE_NUM < 50406
#define lua_closethread(co, from) lua_resetthread(co)
#endif

/* A task's user values are its coroutine, the spawner's value, and then a few results. */
enum { COROUTINE_VALUE = 1, OWN_VALUES = 2, FEW_RESULTS = 3 };
/* Growing a new coroutine's stack costs more than most tasks' own work. So a weak list keeps some finished ones. */
enum { MAX_SPARES = 16 };
static const char SPARES_KEY = 0;

static void wake(hippo_waiter *waiter) {
    hippo_list_remove(&waiter->link);
    waiter->notified = true;
    hippo_task *task = waiter->task;
    if (!task || task->state != HIPPO_TASK_LIVE) return;
    if (task->timer) hippo_timer_stop(task->timer);
    hippo_defer(&task->vm->engine->loop, &task->resume);
}

void hippo_signal_notify(hippo_signal *signal) {
    if (!signal->waiters.next) return;
    while (!hippo_list_empty(&signal->waiters)) wake(HIPPO_CONTAINER(signal->waiters.next, hippo_waiter, link));
}

static void on_timeout(void *data) {
    hippo_waiter *waiter = data;
    if (waiter->notified) return;
    waiter->timed_out = true;
    wake(waiter);
}

static void listen_to(hippo_signal *signal, hippo_waiter *waiter) {
    if (!signal) return;
    if (!signal->waiters.next) hippo_list_init(&signal->waiters);
    hippo_list_push(&signal->waiters, &waiter->link);
}

/* Runs the loop on behalf of a caller that is no task. Returns the status for its continuation. */
static int block(lua_State *L, hippo_loop *loop, hippo_signal *signal, int64_t timeout_ms) {
    hippo_waiter waiter = {0};
    hippo_timer *timer = NULL;
    if (timeout_ms >= 0) {
        timer = hippo_timer_new(loop, on_timeout, &waiter);
        if (!timer) return luaL_error(L, "not enough memory");
        hippo_timer_start(timer, (uint64_t)timeout_ms);
    }
    listen_to(signal, &waiter);
    while (!waiter.notified && hippo_loop_step(loop, true)) continue;
    hippo_list_remove(&waiter.link);
    hippo_timer_free(timer);
    if (!waiter.notified) return luaL_error(L, "this wait can never end: nothing else is running");
    return waiter.timed_out ? HIPPO_AWAIT_TIMED_OUT : LUA_YIELD;
}

static int after_wait(lua_State *L, int status, lua_KContext context) {
    hippo_task *task = hippo_vm_of(L)->current;
    if (!task || task->co != L || !task->waiter.notified) return luaL_error(L, "only the engine may resume a task");
    return task->k(L, task->waiter.timed_out ? HIPPO_AWAIT_TIMED_OUT : status, context);
}

bool hippo_can_wait(lua_State *L) {
    const hippo_vm *vm = hippo_vm_of(L);
    if (vm->current) return vm->current->co == L && lua_isyieldable(L);
    return !vm->engine->loop.running && !vm->closing && L != vm->L;
}

int hippo_await(lua_State *L, hippo_signal *signal, int64_t timeout_ms, lua_KContext context, lua_KFunction k) {
    luaL_checkstack(L, 2, NULL);
    if (!hippo_can_wait(L)) {
        return luaL_error(L, "cannot wait here: not in a callback, a coroutine of your own or while a file loads; "
                             "use hippo.spawn");
    }
    hippo_vm *vm = hippo_vm_of(L);
    hippo_loop *loop = &vm->engine->loop;
    hippo_task *task = vm->current;
    if (!task) return k(L, block(L, loop, signal, timeout_ms), context);
    task->waiter = (hippo_waiter){.task = task};
    if (timeout_ms >= 0) {
        if (!task->timer) task->timer = hippo_timer_new(loop, on_timeout, &task->waiter);
        if (!task->timer) return luaL_error(L, "not enough memory");
        hippo_timer_start(task->timer, (uint64_t)timeout_ms);
    }
    listen_to(signal, &task->waiter);
    task->k = k;
    return lua_yieldk(L, 0, context, after_wait);
}

/* Takes a task out of every queue. Its children go on by themselves. */
static void retire(hippo_task *task, hippo_task_state state) {
    task->state = state;
    hippo_defer_cancel(&task->resume);
    hippo_list_remove(&task->in_vm);
    hippo_list_remove(&task->in_parent);
    while (hippo_list_pop(&task->children)) continue;
    hippo_timer_free(task->timer);
    task->timer = NULL;
    if (task->on_finish) task->on_finish(task, task->data);
}

/* Closes a cancelled task's variables. */
static void clean_up(hippo_task *task) {
    hippo_task *outer = task->vm->cleaning;
    task->vm->cleaning = task;
    hippo_task_guard_cleanup(task);
    int rc = lua_closethread(task->co, NULL);
    lua_sethook(task->co, NULL, 0, 0);
    task->vm->cleaning = outer;
    if (rc != LUA_OK) hippo_vm_warn(task->co, -1, "cleanup failed");
    lua_settop(task->co, 0);
}

/* Moves the results into the task, and its coroutine to the spares. It allocates nothing, so it cannot raise. */
static void give_up_coroutine(hippo_task *task) {
    lua_State *co = task->co;
    int count = lua_gettop(co);
    if (task->is_known || count > FEW_RESULTS || !lua_checkstack(co, 3)) return;
    lua_rawgeti(co, LUA_REGISTRYINDEX, task->pin);
    lua_insert(co, 1);
    for (int i = count; i > 0; i--) lua_setiuservalue(co, 1, OWN_VALUES + i);
    if (lua_rawgetp(co, LUA_REGISTRYINDEX, &SPARES_KEY) == LUA_TTABLE && lua_rawlen(co, 2) < MAX_SPARES) {
        lua_pushthread(co);
        lua_rawseti(co, 2, (lua_Integer)lua_rawlen(co, 2) + 1);
    }
    lua_pushnil(co);
    lua_setiuservalue(co, 1, COROUTINE_VALUE);
    lua_settop(co, 0);
    task->co = NULL;
    task->results = count;
}

static lua_State *push_coroutine(lua_State *L) {
    lua_Integer spares = lua_rawgetp(L, LUA_REGISTRYINDEX, &SPARES_KEY) == LUA_TTABLE ? (int)lua_rawlen(L, -1) : 0;
    if (spares > 0) {
        lua_rawgeti(L, -1, spares);
        lua_pushnil(L);
        lua_rawseti(L, -3, spares);
    } else {
        lua_newthread(L);
    }
    lua_remove(L, -2);
    return lua_tothread(L, -1);
}

static int l_running(lua_State *L) {
    hippo_task *task = hippo_vm_of(L)->current;
    if (task && task->co == L) task->is_known = true;
    lua_pushboolean(L, lua_pushthread(L));
    return 2;
}

void hippo_task_share_coroutines(lua_State *L) {
    lua_getglobal(L, LUA_COLIBNAME);
    lua_pushcfunction(L, l_running);
    lua_setfield(L, -2, "running");
    lua_createtable(L, MAX_SPARES, 0);
    lua_createtable(L, 0, 1);
    lua_pushliteral(L, "v");
    lua_setfield(L, -2, "__mode");
    lua_setmetatable(L, -2);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &SPARES_KEY);
    lua_pop(L, 1);
}

int hippo_task_push_results(lua_State *L, int index) {
    const hippo_task *task = lua_touserdata(L, index);
    int count = task->co ? lua_gettop(task->co) : task->results;
    luaL_checkstack(L, count + 1, "too many results");
    if (task->co && !lua_checkstack(task->co, 1)) return luaL_error(L, "not enough memory");
    for (int i = 1; i <= count; i++) {
        if (task->co) {
            lua_pushvalue(task->co, i);
            lua_xmove(task->co, L, 1);
        } else {
            lua_getiuservalue(L, index, OWN_VALUES + i);
        }
    }
    return count;
}

static void finish(hippo_task *task, hippo_task_state state) {
    hippo_list_remove(&task->waiter.link);
    retire(task, state);
    if (state == HIPPO_TASK_CANCELLED) clean_up(task);
    if (state == HIPPO_TASK_DONE) give_up_coroutine(task);
    hippo_signal_notify(&task->finished);
    if (lua_checkstack(task->vm->L, 2)) luaL_unref(task->vm->L, LUA_REGISTRYINDEX, task->pin);
}

void hippo_task_cancel(hippo_task *task) {
    if (task->state != HIPPO_TASK_LIVE) return;
    /* Mark the task as running while its children are cancelled, since a child's cleanup may cancel it again. */
    bool was_running = task->running;
    task->running = task->doomed = true;
    for (hippo_list *link; (link = hippo_list_pop(&task->children));) {
        hippo_task_cancel(HIPPO_CONTAINER(link, hippo_task, in_parent));
    }
    task->running = was_running;
    if (!was_running) finish(task, HIPPO_TASK_CANCELLED);
}

void hippo_task_cancel_all(hippo_vm *vm) {
    while (!hippo_list_empty(&vm->tasks)) hippo_task_cancel(HIPPO_CONTAINER(vm->tasks.next, hippo_task, in_vm));
}

static void on_resume(hippo_work *work) {
    hippo_task *task = HIPPO_CONTAINER(work, hippo_task, resume);
    int arguments = task->arguments, results = 0;
    task->arguments = 0;
    task->slice = task->vm->slice = (hippo_slice){0};
    task->vm->current = task;
    task->running = true;
    int rc = lua_resume(task->co, NULL, arguments, &results);
    task->running = false;
    task->vm->current = NULL;
    if (task->overran || (rc == LUA_YIELD && task->doomed)) {
        hippo_task_cancel(task);
    } else if (rc == LUA_OK) {
        bool succeeded = lua_toboolean(task->co, 1);
        lua_remove(task->co, 1);
        finish(task, succeeded ? HIPPO_TASK_DONE : HIPPO_TASK_FAILED);
    } else if (rc != LUA_YIELD) {
        lua_closethread(task->co, NULL); /* leaves only the error */
        finish(task, HIPPO_TASK_FAILED);
    } else if (!task->waiter.task || task->waiter.notified) {
        /* A bare coroutine.yield() lets the others run. */
        lua_pop(task->co, results);
        hippo_defer(&task->vm->engine->loop, &task->resume);
    }
}

static int after_body(lua_State *L, int status, lua_KContext unused) {
    (void)unused;
    luaL_checkstack(L, 1, NULL);
    lua_pushboolean(L, status == LUA_OK || status == LUA_YIELD);
    lua_insert(L, 1);
    return lua_gettop(L);
}

/* The protected call runs to-be-closed variables on an error, and turns hooks back on after one that a hook raised. */
static int l_body(lua_State *L) {
    return after_body(L, lua_pcallk(L, lua_gettop(L) - 1, LUA_MULTRET, 0, 0, after_body), 0);
}

static int l_collect(lua_State *L) {
    hippo_task *task = lua_touserdata(L, 1);
    if (task->state == HIPPO_TASK_LIVE) {
        /* A live task is pinned, so it is collected only when a host closes its state. The signal that it waits on may
         * be freed already. */
        if (hippo_list_linked(&task->in_vm)) task->vm->closing = true;
        retire(task, HIPPO_TASK_CANCELLED);
    } else if (task->state == HIPPO_TASK_FAILED && !task->observed) {
        lua_xmove(task->co, L, 1);
        hippo_vm_warn(L, -1, "a task that nobody waited for failed");
    }
    return 0;
}

hippo_task *hippo_task_spawn(lua_State *L, int arguments, bool detached) {
    luaL_checkstack(L, 4, NULL);
    hippo_vm *vm = hippo_vm_of(L);
    hippo_garbage_pace(vm);
    hippo_task *task = lua_newuserdatauv(L, sizeof *task, OWN_VALUES + FEW_RESULTS);
    *task = (hippo_task){.vm = vm, .resume.run = on_resume, .arguments = arguments + 1};
    hippo_list_init(&task->children);
    task->co = push_coroutine(L);
    lua_setiuservalue(L, -2, COROUTINE_VALUE);
    luaL_newmetatable(L, HIPPO_TASK_TYPE);
    if (lua_getfield(L, -1, "__gc") == LUA_TNIL) {
        lua_pushcfunction(L, l_collect);
        lua_setfield(L, -3, "__gc");
    }
    lua_pop(L, 1);
    lua_setmetatable(L, -2);
    if (!lua_checkstack(task->co, arguments + 2)) luaL_error(L, "not enough memory");
    lua_insert(L, -(arguments + 2));
    lua_pushcfunction(task->co, l_body);
    lua_xmove(L, task->co, arguments + 1);
    lua_pushvalue(L, -1);
    task->pin = luaL_ref(L, LUA_REGISTRYINDEX);

    hippo_task *parent = detached ? NULL : vm->current;
    if (parent) hippo_list_push(&parent->children, &task->in_parent);
    hippo_task_guard(task, parent ? parent->guard_ms : 0);
    hippo_list_push(&vm->tasks, &task->in_vm);
    hippo_defer(&vm->engine->loop, &task->resume);
    return task;
}

/* Tasks: coroutines that the loop resumes, and the one way in which a binding waits.
 *
 *     static int finish(lua_State *L, int status, lua_KContext box_at) {
 *         box *b = lua_touserdata(L, (int)box_at);
 *         if (!b->done) return hippo_await(L, &b->signal, HIPPO_FOREVER, box_at, finish);
 *         ... push the results ...
 *     }
 *     static int l_fetch(lua_State *L) {
 *         box *b = hippo_lua_new(L, sizeof *b, &BOX);   // its close function stops the operation
 *         lua_toclose(L, -1);
 *         ... start; the completion sets b->done and calls hippo_signal_notify(&b->signal) ...
 *         return finish(L, LUA_OK, lua_gettop(L));
 *     }
 */
#ifndef HIPPO_TASK_H
#define HIPPO_TASK_H

#include "engine/vm.h"

/* What tasks wait on. Zero is ready for use. It must not move or be freed while one waits: notify it first. */
typedef struct {
    hippo_list waiters;
} hippo_signal;

/* Wakes all who wait now. They run later, from the loop, so this is safe in any callback. */
void hippo_signal_notify(hippo_signal *signal);

enum { HIPPO_FOREVER = -1, HIPPO_AWAIT_TIMED_OUT = -1 };

/* Ends a C function by waiting until `signal` (which may be NULL) is notified or `timeout_ms` passes, then calls `k`
 * with the stack as it was. k's `status` is HIPPO_AWAIT_TIMED_OUT if the time ran out.
 * In a task it yields; if the task is cancelled, `k` never runs and the stack's to-be-closed values are closed.
 * Outside a task it runs the loop. In a callback, or in a task's own coroutine, it raises. */
int hippo_await(lua_State *L, hippo_signal *signal, int64_t timeout_ms, lua_KContext context, lua_KFunction k);

/* Whether hippo_await would wait rather than raise. */
bool hippo_can_wait(lua_State *L);

typedef enum { HIPPO_TASK_LIVE, HIPPO_TASK_DONE, HIPPO_TASK_FAILED, HIPPO_TASK_CANCELLED } hippo_task_state;

typedef struct {
    hippo_list link;
    struct hippo_task *task; /* NULL outside a task */
    bool notified, timed_out;
} hippo_waiter;

/* A full userdata with the metatable HIPPO_TASK_TYPE, pinned while it is live. Its second user value is the spawner's.
 * A finished task's results, or its error, are read with hippo_task_push_results. */
typedef struct hippo_task {
    hippo_vm *vm;
    lua_State *co; /* NULL once it has been given up for another task to use */
    int results;   /* how many user values hold the results then */
    bool is_known; /* Lua code has been given the coroutine, and may take it for this task's identity */
    int pin;
    hippo_task_state state;
    hippo_signal finished;
    bool observed; /* someone asked how it ended */

    hippo_list in_vm, in_parent, children;
    hippo_work resume;
    hippo_waiter waiter;
    hippo_timer *timer;
    lua_KFunction k;
    int arguments; /* of the first resume */
    bool running, doomed;
    void (*on_finish)(struct hippo_task *task, void *data); /* must not enter Lua; `co` holds the results */
    void *data;

    int guard_ms; /* the watchdog's limit on running without a wait; 0 for none */
    bool overran;
    hippo_slice slice;
} hippo_task;

#define HIPPO_TASK_TYPE "hippo.Task"

/* Replaces a function and `arguments` values on the stack by a task that will call it, soon. A child of the running
 * task is cancelled with it and has its watchdog; a detached task has neither. May raise. */
hippo_task *hippo_task_spawn(lua_State *L, int arguments, bool detached);

/* Pushes copies of what the task at `index` returned or raised, and returns their count. May raise. */
int hippo_task_push_results(lua_State *L, int index);

/* Lets the tasks of a state of our own use one another's coroutines, once they have finished. May raise. */
void hippo_task_share_coroutines(lua_State *L);

/* Arms the watchdog, which kills the task when it uses `ms` of CPU without waiting. */
void hippo_task_guard(hippo_task *task, int ms);

/* Gives the cleanup of a cancelled task the watchdog's time once more. */
void hippo_task_guard_cleanup(hippo_task *task);

/* Lets the watchdog reach every coroutine of a state of our own. May raise. */
void hippo_watchdog_install(lua_State *L);

/* In a sandbox, starts the clock for Lua that is no task's. */
void hippo_watchdog_reset(hippo_vm *vm);

/* Cancels a task and its children. The running task ends at its next wait. */
void hippo_task_cancel(hippo_task *task);
void hippo_task_cancel_all(hippo_vm *vm);

#endif

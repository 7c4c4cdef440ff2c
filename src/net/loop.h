/* The event loop: libuv, with deferred work, timers that can be freed at once, and posting from other threads. */
#ifndef HIPPO_LOOP_H
#define HIPPO_LOOP_H

#include "base/error.h"
#include "base/list.h"

#include <uv.h>

/* Work for the loop thread. Embed it, zeroed, and set `run`. */
typedef struct hippo_work {
    hippo_list link;
    void (*run)(struct hippo_work *work);
} hippo_work;

/* What the loop may keep of the process's resources. */
typedef struct {
    int threads;
    int database_files, log_files, idle_connections; /* descriptors that stay open between uses */
    int connections;                                 /* in all; 0 for no limit */
} hippo_limits;

typedef struct hippo_loop {
    uv_loop_t uv;
    hippo_list deferred;
    hippo_list posted; /* guarded by posted_lock */
    uv_mutex_t posted_lock;
    uv_async_t wake;
    size_t holds;
    bool running, polling;
    uint64_t deadline_ns; /* by uv_hrtime, while a step has a budget; otherwise 0 */
    uint64_t longest_ns;  /* of the pieces of work in recent steps with a budget */
    hippo_limits limits;
    struct hippo_http_client *http; /* these two are made on first use */
    struct hippo_pool *pool;
} hippo_loop;

/* Shares `max_descriptors` out among the limits. 0 chooses the default, for either cap. */
hippo_status hippo_loop_init(hippo_loop *loop, int max_threads, int max_descriptors, hippo_error *error);

/* Runs what is left and frees the loop. False if a handle was never closed. */
bool hippo_loop_close(hippo_loop *loop);

/* One pass. With `block`, it waits until something happens. False when nothing is left that could. Not re-entrant:
 * check `running`. */
bool hippo_loop_step(hippo_loop *loop, bool block);

/* Makes passes until nothing is ready, or `budget_us` has gone by. It does one piece of work at least. */
void hippo_loop_step_for(hippo_loop *loop, uint64_t budget_us);

/* Whether the step's budget is used up. */
static inline bool hippo_loop_is_late(const hippo_loop *loop) {
    return loop->deadline_ns && uv_hrtime() >= loop->deadline_ns;
}

/* How long a host may sleep before the next pass; -1 for ever. */
int hippo_loop_timeout_ms(hippo_loop *loop);

/* Runs `work` soon, outside any libuv, libcurl or Lua call. Does nothing if it is already queued. */
void hippo_defer(hippo_loop *loop, hippo_work *work);

/* hippo_defer, but ahead of the work that is queued. */
void hippo_defer_first(hippo_loop *loop, hippo_work *work);

static inline void hippo_defer_cancel(hippo_work *work) {
    hippo_list_remove(&work->link);
}

/* hippo_defer for any thread. `work` must not be queued, and is not the poster's again until it runs. */
void hippo_loop_post(hippo_loop *loop, hippo_work *work);

/* Takes back work that may have been posted or deferred. Loop thread only. */
void hippo_loop_unpost(hippo_loop *loop, hippo_work *work);

/* A hold keeps the loop waiting while a post is expected. Loop thread only. */
void hippo_loop_hold(hippo_loop *loop);
void hippo_loop_release(hippo_loop *loop);

typedef struct hippo_timer hippo_timer;

/* NULL when out of memory. */
hippo_timer *hippo_timer_new(hippo_loop *loop, void (*on_fire)(void *data), void *data);
/* Fires once, no sooner than `ms` from now. Starting again moves it. */
void hippo_timer_start(hippo_timer *timer, uint64_t ms);
void hippo_timer_stop(hippo_timer *timer);
/* The timer then fires only if the loop runs for other reasons. */
void hippo_timer_let_loop_end(hippo_timer *timer);
/* Never fires afterwards. Safe in its own callback, and with NULL. */
void hippo_timer_free(hippo_timer *timer);

#endif

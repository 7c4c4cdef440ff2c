#include "net/loop.h"

#include "base/descriptors.h"
#include "base/locale.h"
#include "net/worker.h"

#include <stdlib.h>
#include <sys/resource.h>

/* Deferred work that keeps deferring more must not starve the sockets. */
enum { WORK_PER_PASS = 256 };
enum { DEFAULT_THREADS = 8, DEFAULT_DESCRIPTORS = 160, MAX_IDLE_CONNECTIONS = 2048, LIBUV_DESCRIPTORS = 8 };

static int at_most(rlim_t value, int limit) {
    return value < (rlim_t)limit ? (int)value : limit;
}

/* Half of a cap is for databases and a sixteenth for logs. Connections get a quarter of a cap that the host gave; the
 * rest is for the loop, and for files in use at the moment. */
static hippo_limits choose_limits(int max_threads, int max_descriptors) {
    struct rlimit files = {.rlim_cur = RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &files);
    int cap = max_descriptors ? max_descriptors : at_most(files.rlim_cur / 4, DEFAULT_DESCRIPTORS);
    int threads = max_threads ? max_threads : DEFAULT_THREADS;
    return (hippo_limits){
        .threads = max_descriptors ? at_most((rlim_t)cap / 32, threads) : threads, /* each may hold a database open */
        .database_files = cap / 2,
        .log_files = cap / 16,
        .idle_connections = max_descriptors ? cap / 4 : at_most(files.rlim_cur / 16 + 1, MAX_IDLE_CONNECTIONS),
        .connections = max_descriptors / 4,
    };
}

static void take_posted(hippo_loop *loop) {
    uv_mutex_lock(&loop->posted_lock);
    hippo_list_move(&loop->deferred, &loop->posted);
    uv_mutex_unlock(&loop->posted_lock);
}

static void on_wake(uv_async_t *wake) {
    take_posted(wake->data);
}

hippo_status hippo_loop_init(hippo_loop *loop, int max_threads, int max_descriptors, hippo_error *error) {
    if (hippo_descriptors_check(LIBUV_DESCRIPTORS, error) != HIPPO_OK) return HIPPO_IO;
    *loop = (hippo_loop){.limits = choose_limits(max_threads, max_descriptors)};
    hippo_list_init(&loop->deferred);
    hippo_list_init(&loop->posted);
    int rc = uv_mutex_init(&loop->posted_lock);
    if (rc) goto fail;
    rc = uv_loop_init(&loop->uv);
    if (rc) goto fail_mutex;
    rc = uv_async_init(&loop->uv, &loop->wake, on_wake);
    if (rc) goto fail_loop;
    loop->wake.data = loop;
    uv_unref((uv_handle_t *)&loop->wake);
    return HIPPO_OK;
fail_loop:
    uv_loop_close(&loop->uv);
fail_mutex:
    uv_mutex_destroy(&loop->posted_lock);
fail:
    return hippo_fail(error, HIPPO_IO, "cannot start the event loop: %s", uv_strerror(rc));
}

/* With `at_least_one`, a budget that is used up still lets one piece of work run. */
static bool run_deferred(hippo_loop *loop, bool at_least_one) {
    int done = 0;
    for (; done < WORK_PER_PASS && !hippo_list_empty(&loop->deferred); done++) {
        if ((done > 0 || !at_least_one) && hippo_loop_is_late(loop)) break;
        hippo_work *work = HIPPO_CONTAINER(hippo_list_pop(&loop->deferred), hippo_work, link);
        uint64_t began_ns = loop->deadline_ns ? uv_hrtime() : 0;
        work->run(work);
        uint64_t took_ns = began_ns ? uv_hrtime() - began_ns : 0;
        if (took_ns > loop->longest_ns) loop->longest_ns = took_ns;
    }
    return done > 0;
}

bool hippo_loop_step(hippo_loop *loop, bool block) {
    locale_t locale = hippo_locale_enter();
    loop->running = true;
    /* The caller may be waiting for just that work. */
    if (run_deferred(loop, true)) block = false;
    /* libuv only polls while something is alive, and a post can come at any time. */
    bool idle = !uv_loop_alive(&loop->uv);
    if (idle) hippo_loop_hold(loop);
    loop->polling = true;
    uv_run(&loop->uv, block && !idle ? UV_RUN_ONCE : UV_RUN_NOWAIT);
    loop->polling = false;
    if (idle) hippo_loop_release(loop);
    run_deferred(loop, false);
    loop->running = false;
    uselocale(locale);
    return !hippo_list_empty(&loop->deferred) || uv_loop_alive(&loop->uv);
}

void hippo_loop_step_for(hippo_loop *loop, uint64_t budget_us) {
    uint64_t budget_ns = (budget_us < UINT32_MAX ? budget_us : UINT32_MAX) * 1000;
    /* Room is left for a last piece as long as the recent ones, up to half the budget. */
    if (loop->longest_ns > budget_ns / 2) loop->longest_ns = budget_ns / 2;
    loop->deadline_ns = uv_hrtime() + budget_ns - loop->longest_ns;
    loop->longest_ns -= loop->longest_ns / 16;
    do {
        hippo_loop_step(loop, false);
    } while (!hippo_list_empty(&loop->deferred) && !hippo_loop_is_late(loop));
    loop->deadline_ns = 0;
}

int hippo_loop_timeout_ms(hippo_loop *loop) {
    if (!hippo_list_empty(&loop->deferred)) return 0;
    uv_update_time(&loop->uv);
    hippo_loop_hold(loop); /* libuv answers 0 for a loop in which nothing is alive */
    int timeout_ms = uv_backend_timeout(&loop->uv);
    hippo_loop_release(loop);
    return timeout_ms;
}

bool hippo_loop_close(hippo_loop *loop) {
    do {
        take_posted(loop);
        hippo_loop_step(loop, loop->holds > 0);
    } while (loop->holds > 0 || !hippo_list_empty(&loop->deferred));
    hippo_workers_close(loop);
    uv_close((uv_handle_t *)&loop->wake, NULL);
    uv_run(&loop->uv, UV_RUN_NOWAIT);
    uv_mutex_destroy(&loop->posted_lock);
    return uv_loop_close(&loop->uv) == 0;
}

void hippo_defer(hippo_loop *loop, hippo_work *work) {
    if (hippo_list_linked(&work->link)) return;
    hippo_list_push(&loop->deferred, &work->link);
    /* Timers run just before libuv decides how long to sleep. */
    if (loop->polling) uv_stop(&loop->uv);
}

void hippo_defer_first(hippo_loop *loop, hippo_work *work) {
    hippo_list_remove(&work->link);
    hippo_list_push(loop->deferred.next, &work->link); /* the list is a ring, so this puts it before the first */
    if (loop->polling) uv_stop(&loop->uv);
}

void hippo_loop_post(hippo_loop *loop, hippo_work *work) {
    /* Waking under the lock means that the loop cannot run the work, and close, while we still touch it. */
    uv_mutex_lock(&loop->posted_lock);
    hippo_list_push(&loop->posted, &work->link);
    uv_async_send(&loop->wake);
    uv_mutex_unlock(&loop->posted_lock);
}

void hippo_loop_unpost(hippo_loop *loop, hippo_work *work) {
    uv_mutex_lock(&loop->posted_lock);
    hippo_defer_cancel(work);
    uv_mutex_unlock(&loop->posted_lock);
}

void hippo_loop_hold(hippo_loop *loop) {
    if (loop->holds++ == 0) uv_ref((uv_handle_t *)&loop->wake);
}

void hippo_loop_release(hippo_loop *loop) {
    if (--loop->holds == 0) uv_unref((uv_handle_t *)&loop->wake);
}

struct hippo_timer {
    uv_timer_t uv;
    void (*on_fire)(void *data);
};

hippo_timer *hippo_timer_new(hippo_loop *loop, void (*on_fire)(void *data), void *data) {
    hippo_timer *timer = malloc(sizeof *timer);
    if (!timer) return NULL;
    uv_timer_init(&loop->uv, &timer->uv);
    timer->uv.data = data;
    timer->on_fire = on_fire;
    return timer;
}

static void on_timer(uv_timer_t *handle) {
    uv_stop(handle->loop); /* whoever steps the loop may be waiting for just this */
    ((hippo_timer *)handle)->on_fire(handle->data);
}

void hippo_timer_start(hippo_timer *timer, uint64_t ms) {
    uv_update_time(timer->uv.loop);
    /* libuv's clock drops the fraction of a millisecond. */
    uv_timer_start(&timer->uv, on_timer, ms ? ms + 1 : 0, 0);
}

void hippo_timer_stop(hippo_timer *timer) {
    uv_timer_stop(&timer->uv);
}

void hippo_timer_let_loop_end(hippo_timer *timer) {
    uv_unref((uv_handle_t *)&timer->uv);
}

static void on_timer_closed(uv_handle_t *handle) {
    free(handle);
}

void hippo_timer_free(hippo_timer *timer) {
    if (timer) uv_close((uv_handle_t *)&timer->uv, on_timer_closed);
}

#include "net/loop.h"

#include <stdlib.h>

/* Deferred work that keeps deferring more must not starve the sockets. */
enum { WORK_PER_PASS = 256 };

static void take_posted(hippo_loop *loop) {
    uv_mutex_lock(&loop->posted_lock);
    hippo_list_move(&loop->deferred, &loop->posted);
    uv_mutex_unlock(&loop->posted_lock);
}

static void on_wake(uv_async_t *wake) {
    take_posted(wake->data);
}

hippo_status hippo_loop_init(hippo_loop *loop, hippo_error *error) {
    *loop = (hippo_loop){0};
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

static bool run_deferred(hippo_loop *loop) {
    int done = 0;
    for (hippo_list *link; done < WORK_PER_PASS && (link = hippo_list_pop(&loop->deferred)); done++) {
        hippo_work *work = HIPPO_CONTAINER(link, hippo_work, link);
        work->run(work);
    }
    return done > 0;
}

bool hippo_loop_step(hippo_loop *loop, bool block) {
    loop->running = true;
    /* The caller may be waiting for just that work. */
    if (run_deferred(loop)) block = false;
    /* libuv only polls while something is alive, and a post can come at any time. */
    bool idle = !uv_loop_alive(&loop->uv);
    if (idle) hippo_loop_hold(loop);
    loop->polling = true;
    uv_run(&loop->uv, block && !idle ? UV_RUN_ONCE : UV_RUN_NOWAIT);
    loop->polling = false;
    if (idle) hippo_loop_release(loop);
    run_deferred(loop);
    loop->running = false;
    return !hippo_list_empty(&loop->deferred) || uv_loop_alive(&loop->uv);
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

void hippo_loop_post(hippo_loop *loop, hippo_work *work) {
    /* Waking under the lock means that the loop cannot run the work, and close, while we still touch it. */
    uv_mutex_lock(&loop->posted_lock);
    hippo_list_push(&loop->posted, &work->link);
    uv_async_send(&loop->wake);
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

static void on_timer_closed(uv_handle_t *handle) {
    free(handle);
}

void hippo_timer_free(hippo_timer *timer) {
    if (timer) uv_close((uv_handle_t *)&timer->uv, on_timer_closed);
}

#include "net/worker.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

/* Bounds how long the first job of a batch waits for the last. */
enum { JOBS_PER_BATCH = 256 };

struct hippo_worker {
    hippo_loop *loop;
    hippo_worker_flush flush;
    void *data;
    pthread_t thread;
    hippo_list submitted; /* loop thread only */
    hippo_work hand_over, report;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    hippo_list waiting, finished;
    bool closing, report_posted;
};

int hippo_thread_start(pthread_t *thread, void *(*run)(void *), void *data) {
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int rc = pthread_create(thread, NULL, run, data);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return rc;
}

static void run_batch(hippo_worker *worker, hippo_list *batch) {
    HIPPO_LIST_EACH(link, batch) {
        hippo_job *job = HIPPO_CONTAINER(link, hippo_job, link);
        job->run(job);
    }
    if (worker->flush) worker->flush(worker->data, batch);
}

static void *work(void *data) {
    hippo_worker *worker = data;
    pthread_mutex_lock(&worker->lock);
    while (!worker->closing || !hippo_list_empty(&worker->waiting)) {
        if (hippo_list_empty(&worker->waiting)) {
            pthread_cond_wait(&worker->changed, &worker->lock);
            continue;
        }
        hippo_list batch, *link;
        hippo_list_init(&batch);
        for (int n = 0; n < JOBS_PER_BATCH && (link = hippo_list_pop(&worker->waiting)); n++) {
            hippo_list_push(&batch, link);
        }
        pthread_mutex_unlock(&worker->lock);
        run_batch(worker, &batch);
        pthread_mutex_lock(&worker->lock);
        hippo_list_move(&worker->finished, &batch);
        if (!worker->report_posted) {
            worker->report_posted = true;
            pthread_mutex_unlock(&worker->lock);
            hippo_loop_post(worker->loop, &worker->report);
            pthread_mutex_lock(&worker->lock);
        }
    }
    pthread_mutex_unlock(&worker->lock);
    return NULL;
}

static void on_hand_over(hippo_work *item) {
    hippo_worker *worker = HIPPO_CONTAINER(item, hippo_worker, hand_over);
    pthread_mutex_lock(&worker->lock);
    hippo_list_move(&worker->waiting, &worker->submitted);
    pthread_mutex_unlock(&worker->lock);
    pthread_cond_signal(&worker->changed);
}

static void on_report(hippo_work *item) {
    hippo_worker *worker = HIPPO_CONTAINER(item, hippo_worker, report);
    hippo_list finished;
    hippo_list_init(&finished);
    pthread_mutex_lock(&worker->lock);
    hippo_list_move(&finished, &worker->finished);
    worker->report_posted = false;
    pthread_mutex_unlock(&worker->lock);
    for (hippo_list *link; (link = hippo_list_pop(&finished));) {
        hippo_job *job = HIPPO_CONTAINER(link, hippo_job, link);
        hippo_loop_release(worker->loop);
        job->done(job);
    }
}

hippo_status hippo_worker_open(hippo_loop *loop, hippo_worker_flush flush, void *data, hippo_worker **out,
                               hippo_error *error) {
    hippo_worker *worker = *out = malloc(sizeof *worker);
    if (!worker) return hippo_fail_no_memory(error);
    *worker = (hippo_worker){
        .loop = loop,
        .flush = flush,
        .data = data,
        .hand_over.run = on_hand_over,
        .report.run = on_report,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    hippo_list_init(&worker->submitted);
    hippo_list_init(&worker->waiting);
    hippo_list_init(&worker->finished);
    int rc = hippo_thread_start(&worker->thread, work, worker);
    if (rc == 0) return HIPPO_OK;
    free(worker);
    *out = NULL;
    return hippo_fail(error, HIPPO_IO, "cannot start a thread: %s", uv_strerror(-rc));
}

void hippo_worker_submit(hippo_worker *worker, hippo_job *job) {
    hippo_loop_hold(worker->loop);
    hippo_list_push(&worker->submitted, &job->link);
    hippo_defer(worker->loop, &worker->hand_over);
}

void hippo_worker_close(hippo_worker *worker) {
    if (!worker) return;
    hippo_defer_cancel(&worker->hand_over);
    pthread_mutex_lock(&worker->lock);
    hippo_list_move(&worker->waiting, &worker->submitted);
    worker->closing = true;
    pthread_cond_signal(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
    pthread_join(worker->thread, NULL);
    /* The report may be in either of the loop's queues. */
    uv_mutex_lock(&worker->loop->posted_lock);
    hippo_defer_cancel(&worker->report);
    uv_mutex_unlock(&worker->loop->posted_lock);
    on_report(&worker->report);
    pthread_cond_destroy(&worker->changed);
    pthread_mutex_destroy(&worker->lock);
    free(worker);
}

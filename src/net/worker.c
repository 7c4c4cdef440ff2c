#include "net/worker.h"

#include "base/locale.h"
#include "net/thread.h"

#include <stdlib.h>

/* Bounds how long the first job of a batch waits for the last. */
enum { JOBS_PER_BATCH = 256 };

typedef struct {
    struct hippo_pool *pool;
    pthread_t id;
    uv_sem_t wake;
    hippo_list in_sleeping;
} pool_thread;

typedef struct hippo_pool {
    hippo_loop *loop;
    bool is_apart;
    int max_threads, max_slow, max_files;
    hippo_list submitting; /* workers with jobs to hand over; loop thread only */
    hippo_work hand_over, report;

    pthread_mutex_t lock; /* guards the rest, and the same part of each worker */
    pthread_cond_t batch_ended;
    hippo_list sleeping;    /* threads, the latest to fall asleep last */
    hippo_list quick, slow; /* workers that wait for a thread, by their first job */
    hippo_list keeping;     /* workers that keep files and are not running, the longest idle first */
    hippo_list reporting;   /* workers with finished jobs */
    int threads, queued, running_slow, kept_files;
    int looking; /* threads that are awake and run nothing, so that they will look at the queues */
    bool closing, report_posted;
    pool_thread all[];
} pool;

struct hippo_worker {
    pool *pool;
    hippo_worker_flush flush;
    void (*close_files)(void *data);
    void *data;
    int files;
    hippo_list submitted, in_submitting; /* loop thread only */

    hippo_list waiting, finished, in_queue, in_keeping, in_reporting;
    hippo_job *last;
    bool running;
};

static _Thread_local void (*release_thread)(void);

void hippo_thread_at_end(void (*release)(void)) {
    release_thread = release;
}

static hippo_job *job_at(const hippo_list *link) {
    return HIPPO_CONTAINER(link, hippo_job, link);
}

/* These run under the pool's lock, which they release while they call a worker's functions. */

static void enqueue(hippo_worker *worker) {
    pool *p = worker->pool;
    if (worker->running || hippo_list_linked(&worker->in_queue) || hippo_list_empty(&worker->waiting)) return;
    hippo_list_push(job_at(worker->waiting.next)->slow ? &p->slow : &p->quick, &worker->in_queue);
    p->queued++;
}

static void stop_keeping(hippo_worker *worker) {
    if (hippo_list_linked(&worker->in_keeping)) worker->pool->kept_files -= worker->files;
    hippo_list_remove(&worker->in_keeping);
}

/* Unlocks the pool, and wakes a thread if those that are awake cannot take all that is queued. It wakes the one that
 * ran last, whose caches and thread-local data are warm. */
static void unlock_and_wake(pool *p) {
    pool_thread *woken = NULL;
    if (p->queued > p->looking && !hippo_list_empty(&p->sleeping)) {
        woken = HIPPO_CONTAINER(p->sleeping.prev, pool_thread, in_sleeping);
        hippo_list_remove(&woken->in_sleeping);
        p->looking++;
    }
    pthread_mutex_unlock(&p->lock);
    if (woken) uv_sem_post(&woken->wake);
}

static void begin_running(hippo_worker *worker) {
    pool *p = worker->pool;
    p->queued -= hippo_list_linked(&worker->in_queue);
    hippo_list_remove(&worker->in_queue);
    stop_keeping(worker);
    worker->running = true;
    p->looking--;
    unlock_and_wake(p);
    if (!p->is_apart) hippo_fork_hold();
}

static void end_running(hippo_worker *worker) {
    pool *p = worker->pool;
    if (!p->is_apart) hippo_fork_release();
    pthread_mutex_lock(&p->lock);
    worker->running = false;
    p->looking++;
    enqueue(worker);
    pthread_cond_signal(&p->batch_ended);
}

/* Returns whether the batch has a slow job. */
static bool take_batch(hippo_worker *worker, hippo_list *batch) {
    bool may_be_slow = worker->pool->running_slow < worker->pool->max_slow, is_slow = false;
    for (int n = 0; n < JOBS_PER_BATCH && !hippo_list_empty(&worker->waiting); n++) {
        const hippo_job *next = job_at(worker->waiting.next);
        if (n > 0 && (next == worker->last || (next->slow && !may_be_slow))) break;
        is_slow = is_slow || next->slow;
        hippo_list_push(batch, hippo_list_pop(&worker->waiting));
    }
    return is_slow;
}

static void run_batch(hippo_worker *worker) {
    pool *p = worker->pool;
    hippo_list batch;
    hippo_list_init(&batch);
    bool is_slow = take_batch(worker, &batch), is_last = job_at(batch.next) == worker->last;
    p->running_slow += is_slow;
    begin_running(worker);
    HIPPO_LIST_EACH(link, &batch) {
        if (job_at(link)->run) job_at(link)->run(job_at(link));
    }
    if (worker->flush && !is_last) worker->flush(worker->data, &batch);
    end_running(worker);
    p->running_slow -= is_slow;
    if (worker->files && !is_last) {
        hippo_list_push(&p->keeping, &worker->in_keeping);
        p->kept_files += worker->files;
    }
    hippo_list_move(&worker->finished, &batch);
    if (!hippo_list_linked(&worker->in_reporting)) hippo_list_push(&p->reporting, &worker->in_reporting);
    if (p->report_posted) return;
    p->report_posted = true;
    pthread_mutex_unlock(&p->lock);
    hippo_loop_post(p->loop, &p->report);
    pthread_mutex_lock(&p->lock);
}

static void *work(void *data) {
    pool_thread *self = data;
    pool *p = self->pool;
    hippo_locale_enter();
    pthread_mutex_lock(&p->lock);
    while (!p->closing) {
        hippo_list *queue = p->running_slow < p->max_slow && !hippo_list_empty(&p->slow) ? &p->slow : &p->quick;
        if (p->kept_files > p->max_files) {
            hippo_worker *oldest = HIPPO_CONTAINER(p->keeping.next, hippo_worker, in_keeping);
            begin_running(oldest);
            oldest->close_files(oldest->data);
            end_running(oldest);
        } else if (!hippo_list_empty(queue)) {
            run_batch(HIPPO_CONTAINER(queue->next, hippo_worker, in_queue));
        } else {
            p->looking--;
            hippo_list_push(&p->sleeping, &self->in_sleeping);
            pthread_mutex_unlock(&p->lock);
            uv_sem_wait(&self->wake);
            pthread_mutex_lock(&p->lock);
        }
    }
    pthread_mutex_unlock(&p->lock);
    if (release_thread) release_thread();
    return NULL;
}

/* The rest runs on the loop. */

/* Under the pool's lock, unless it has no thread yet. Returns 0 or libuv's error. */
static int add_thread(pool *p) {
    pool_thread *added = &p->all[p->threads];
    *added = (pool_thread){.pool = p};
    int rc = uv_sem_init(&added->wake, 0);
    if (rc) return rc;
    p->looking++;
    rc = -hippo_thread_start(&added->id, work, added);
    if (rc) {
        p->looking--;
        uv_sem_destroy(&added->wake);
    } else {
        p->threads++;
    }
    return rc;
}

static void on_hand_over(hippo_work *item) {
    pool *p = HIPPO_CONTAINER(item, pool, hand_over);
    pthread_mutex_lock(&p->lock);
    for (hippo_list *link; (link = hippo_list_pop(&p->submitting));) {
        hippo_worker *worker = HIPPO_CONTAINER(link, hippo_worker, in_submitting);
        hippo_list_move(&worker->waiting, &worker->submitted);
        enqueue(worker);
    }
    int lacking = p->queued - p->looking;
    HIPPO_LIST_EACH(link, &p->sleeping) lacking--;
    /* If no more can be started, the jobs wait for those that there are. */
    while (lacking-- > 0 && p->threads < p->max_threads && add_thread(p) == 0) continue;
    unlock_and_wake(p);
}

/* Unlocks the pool, and calls `done` for the worker's finished jobs. With `frees`, or after its last job, the worker is
 * freed first. */
static void report(hippo_worker *worker, bool frees) {
    pool *p = worker->pool;
    hippo_loop *loop = p->loop;
    hippo_list finished;
    hippo_list_init(&finished);
    hippo_list_move(&finished, &worker->finished);
    hippo_list_remove(&worker->in_reporting);
    frees = frees || (!hippo_list_empty(&finished) && job_at(finished.prev) == worker->last);
    if (frees) stop_keeping(worker);
    pthread_mutex_unlock(&p->lock);
    if (frees) free(worker);
    for (hippo_list *link; (link = hippo_list_pop(&finished));) {
        hippo_loop_release(loop);
        job_at(link)->done(job_at(link));
    }
}

static void on_report(hippo_work *item) {
    pool *p = HIPPO_CONTAINER(item, pool, report);
    pthread_mutex_lock(&p->lock);
    if (hippo_list_empty(&p->reporting)) {
        p->report_posted = false;
        pthread_mutex_unlock(&p->lock);
        return;
    }
    hippo_worker *worker = HIPPO_CONTAINER(p->reporting.next, hippo_worker, in_reporting);
    p->report_posted = worker->in_reporting.next != &p->reporting;
    if (p->report_posted) hippo_defer_first(p->loop, item); /* one at a time, so that a step's budget is kept */
    report(worker, false);
}

static void close_pool(pool *p) {
    pthread_mutex_lock(&p->lock);
    p->closing = true;
    pthread_mutex_unlock(&p->lock);
    for (int i = 0; i < p->threads; i++) uv_sem_post(&p->all[i].wake);
    for (int i = 0; i < p->threads; i++) pthread_join(p->all[i].id, NULL);
    for (int i = 0; i < p->threads; i++) uv_sem_destroy(&p->all[i].wake);
    hippo_defer_cancel(&p->hand_over);
    hippo_loop_unpost(p->loop, &p->report);
    pthread_cond_destroy(&p->batch_ended);
    pthread_mutex_destroy(&p->lock);
    free(p);
}

/* A pool has its first thread from the start, so that every job can run. NULL on failure. */
static pool *open_pool(hippo_loop *loop, bool is_apart, hippo_error *error) {
    int max_threads = is_apart ? 1 : loop->limits.threads;
    pool *p = malloc(sizeof *p + (size_t)max_threads * sizeof p->all[0]);
    if (!p) {
        hippo_fail_no_memory(error);
        return NULL;
    }
    *p = (pool){
        .loop = loop,
        .is_apart = is_apart,
        .max_threads = max_threads,
        .max_slow = max_threads > 1 ? max_threads * 5 / 8 : 1,
        .max_files = loop->limits.database_files,
        .hand_over.run = on_hand_over,
        .report.run = on_report,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .batch_ended = PTHREAD_COND_INITIALIZER,
    };
    hippo_list *lists[] = {&p->submitting, &p->sleeping, &p->quick, &p->slow, &p->keeping, &p->reporting};
    for (size_t i = 0; i < HIPPO_COUNT(lists); i++) hippo_list_init(lists[i]);
    int rc = add_thread(p);
    if (rc == 0) return p;
    close_pool(p);
    hippo_fail(error, HIPPO_IO, "cannot start a thread: %s", uv_strerror(rc));
    return NULL;
}

static hippo_status open_worker(hippo_loop *loop, bool is_apart, hippo_worker **out, hippo_error *error) {
    hippo_error problem = {HIPPO_NO_MEMORY, "out of memory"};
    hippo_worker *worker = *out = calloc(1, sizeof *worker);
    if (worker) worker->pool = !is_apart && loop->pool ? loop->pool : open_pool(loop, is_apart, &problem);
    if (!worker || !worker->pool) {
        free(worker);
        *out = NULL;
        if (error) *error = problem;
        return problem.status;
    }
    if (!is_apart) loop->pool = worker->pool;
    hippo_list_init(&worker->submitted);
    hippo_list_init(&worker->waiting);
    hippo_list_init(&worker->finished);
    return HIPPO_OK;
}

hippo_status hippo_worker_open(hippo_loop *loop, hippo_worker_flush flush, void *data, hippo_worker **out,
                               hippo_error *error) {
    hippo_status status = open_worker(loop, false, out, error);
    if (!*out) return status;
    (*out)->flush = flush;
    (*out)->data = data;
    return HIPPO_OK;
}

hippo_status hippo_worker_open_apart(hippo_loop *loop, hippo_worker **out, hippo_error *error) {
    return open_worker(loop, true, out, error);
}

void hippo_worker_keep_files(hippo_worker *worker, int count, void (*close_files)(void *data)) {
    worker->files = count;
    worker->close_files = close_files;
}

void hippo_worker_submit(hippo_worker *worker, hippo_job *job) {
    pool *p = worker->pool;
    hippo_loop_hold(p->loop);
    hippo_list_push(&worker->submitted, &job->link);
    if (!hippo_list_linked(&worker->in_submitting)) hippo_list_push(&p->submitting, &worker->in_submitting);
    hippo_defer(p->loop, &p->hand_over);
}

static bool is_working(const hippo_worker *worker) {
    return worker->running || !hippo_list_empty(&worker->waiting);
}

bool hippo_worker_is_idle(hippo_worker *worker) {
    pthread_mutex_lock(&worker->pool->lock);
    bool is_idle = !is_working(worker) && hippo_list_empty(&worker->submitted) && hippo_list_empty(&worker->finished) &&
                   !hippo_list_linked(&worker->in_keeping);
    pthread_mutex_unlock(&worker->pool->lock);
    return is_idle;
}

void hippo_worker_close(hippo_worker *worker) {
    if (!worker) return;
    pool *p = worker->pool;
    if (hippo_list_linked(&worker->in_submitting)) on_hand_over(&p->hand_over);
    pthread_mutex_lock(&p->lock);
    while (is_working(worker)) pthread_cond_wait(&p->batch_ended, &p->lock);
    report(worker, true);
    if (p->is_apart) close_pool(p);
}

void hippo_worker_close_after(hippo_worker *worker, hippo_job *last) {
    pthread_mutex_lock(&worker->pool->lock);
    worker->last = last;
    pthread_mutex_unlock(&worker->pool->lock);
    hippo_worker_submit(worker, last);
}

void hippo_workers_close(hippo_loop *loop) {
    if (loop->pool) close_pool(loop->pool);
    loop->pool = NULL;
}

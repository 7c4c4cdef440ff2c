/* Work that would hold the loop. A worker is a queue whose jobs run in order, one batch at a time, on whichever of the
 * engine's threads is free. libuv's pool is left to the host. */
#ifndef HIPPO_WORKER_H
#define HIPPO_WORKER_H

#include "net/loop.h"

typedef struct hippo_worker hippo_worker;

/* Embed it, zeroed, and set the functions. */
typedef struct hippo_job {
    hippo_list link;
    void (*run)(struct hippo_job *job);  /* on a thread; may be NULL if the worker's `flush` does the work */
    void (*done)(struct hippo_job *job); /* then on the loop, exactly once; may free the job */
    bool slow;                           /* it may take long, so it leaves some threads to the jobs that do not */
} hippo_job;

/* Runs on the thread after each batch of jobs, before any of them is reported done: the place to commit their writes
 * together, and to mark them failed if that fails. `batch` lists them by `link`. */
typedef void (*hippo_worker_flush)(void *data, hippo_list *batch);

/* `flush` may be NULL. */
hippo_status hippo_worker_open(hippo_loop *loop, hippo_worker_flush flush, void *data, hippo_worker **out,
                               hippo_error *error);

/* A worker with a thread of its own, for jobs that wait without limit, as for a terminal or a server. */
hippo_status hippo_worker_open_apart(hippo_loop *loop, hippo_worker **out, hippo_error *error);

/* Declares that the jobs leave `count` descriptors open. When the engine keeps too many, `close_files` is called on a
 * thread, between two batches, for the worker that has been idle longest. Call this before the first job. */
void hippo_worker_keep_files(hippo_worker *worker, int count, void (*close_files)(void *data));

/* The jobs submitted in one pass of the loop reach the threads together. They keep the loop alive. */
void hippo_worker_submit(hippo_worker *worker, hippo_job *job);

/* Whether it has no jobs and keeps no files, so that no thread will touch its data. */
bool hippo_worker_is_idle(hippo_worker *worker);

/* Blocks until the submitted jobs have run, calls their `done`, and frees the worker. A worker apart cannot
 * be closed from a `done`. Takes NULL. */
void hippo_worker_close(hippo_worker *worker);

/* The same without blocking: `last` runs after the other jobs, by itself and with no flush, and the worker is gone by
 * the time of its `done`. Not for a worker apart. */
void hippo_worker_close_after(hippo_worker *worker, hippo_job *last);

/* From a job: has `release` called as this thread ends, to free what it keeps in thread-local variables. A thread
 * remembers one such function. */
void hippo_thread_at_end(void (*release)(void));

/* Ends the loop's threads. Every worker has been closed. */
void hippo_workers_close(hippo_loop *loop);

#endif

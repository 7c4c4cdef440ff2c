/* A thread of the engine's own, for work that blocks. Jobs run in order. libuv's pool is left to the host. */
#ifndef HIPPO_WORKER_H
#define HIPPO_WORKER_H

#include "net/loop.h"

/* pthread_create, with all signals blocked in the new thread: they are the host's. */
int hippo_thread_start(pthread_t *thread, void *(*run)(void *), void *data);

typedef struct hippo_worker hippo_worker;

/* Embed it, zeroed, and set both functions. */
typedef struct hippo_job {
    hippo_list link;
    void (*run)(struct hippo_job *job);  /* on the worker's thread */
    void (*done)(struct hippo_job *job); /* then on the loop's, exactly once; may free the job */
} hippo_job;

/* Runs on the worker's thread after each batch of jobs, before any of them is reported done: the place to commit their
 * writes together, and to mark them failed if that fails. `batch` lists them by `link`. */
typedef void (*hippo_worker_flush)(void *data, hippo_list *batch);

/* `flush` may be NULL. */
hippo_status hippo_worker_open(hippo_loop *loop, hippo_worker_flush flush, void *data, hippo_worker **out,
                               hippo_error *error);

/* The jobs submitted in one pass of the loop reach the thread together. They keep the loop alive. */
void hippo_worker_submit(hippo_worker *worker, hippo_job *job);

/* Waits for the submitted jobs, calls their `done`, and ends the thread. Not from a `done`. Takes NULL. */
void hippo_worker_close(hippo_worker *worker);

#endif

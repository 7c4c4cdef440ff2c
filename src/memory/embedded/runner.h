/* Runs the calls that are waiting for one fabric, on a worker thread, committing their writes together. */
#ifndef HIPPO_RUNNER_H
#define HIPPO_RUNNER_H

#include "base/list.h"
#include "memory/embedded/txn.h"

typedef struct {
    hippo_list link;
    hippo_memory_call *call;
    atomic_bool cancelled;
} hippo_queued_call;

/* What a thread keeps between runs. */
typedef struct {
    const char *dir; /* NULL for process memory */
    hippo_analyzer *analyzer;
    hippo_fabric *blank; /* answers for absent fabrics, and is the pattern of new ones */
} hippo_runner;

/* Gives each call its status and output. `*fabric` is NULL while the fabric is closed or absent. */
void hippo_runner_run(hippo_runner *runner, const char *name, hippo_fabric **fabric, hippo_list *calls);

/* Makes the transaction's reply, or its failure, the result of its call, and frees the transaction. */
void hippo_runner_answer(hippo_txn *t);

void hippo_runner_free(hippo_runner *runner);

#endif

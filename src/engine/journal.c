#include "engine/journal.h"

#include "base/time.h"
#include "engine/journal_store.h"

#include <stdlib.h>

struct hippo_journal {
    hippo_shared shared;
    hippo_journal_file *file; /* without one, `ram` serves, on the loop */
    hippo_worker *worker;
    hippo_journal_ram ram;
};

int64_t hippo_journal_next_revision(int64_t previous) {
    int64_t now_us = hippo_time_now_us();
    return now_us > previous ? now_us : previous + 1;
}

hippo_journal_row *hippo_journal_add_row(hippo_journal_op *op) {
    hippo_journal_row *row = hippo_arena_alloc(&op->arena, sizeof *row);
    if (!row) return NULL;
    *(op->tail ? op->tail : &op->rows) = row;
    op->tail = &row->next;
    return row;
}

static void wait_for_batch(hippo_job *job) {
    (void)job;
}

void hippo_journal_submit(hippo_journal *journal, hippo_journal_op *op) {
    op->job.run = wait_for_batch;
    if (!journal->file) {
        hippo_journal_ram_run(&journal->ram, op);
    } else if (!journal->worker) {
        hippo_worker_open(&journal->shared.engine->loop, hippo_journal_file_run, journal->file, &journal->worker,
                          &op->error);
    }
    if (journal->worker) {
        hippo_worker_submit(journal->worker, &op->job);
    } else {
        op->job.done(&op->job);
    }
}

static void destroy(hippo_shared *shared) {
    hippo_journal *journal = HIPPO_CONTAINER(shared, hippo_journal, shared);
    hippo_worker_close(journal->worker);
    hippo_journal_file_free(journal->file);
    hippo_journal_ram_free(&journal->ram);
    free(journal);
}

static hippo_journal *find_or_make(hippo_engine *engine, const char *key, const char *path) {
    hippo_shared *shared = hippo_shared_find(engine, key);
    if (shared) return HIPPO_CONTAINER(shared, hippo_journal, shared);
    hippo_journal *journal = calloc(1, sizeof *journal);
    if (!journal) return NULL;
    hippo_list_init(&journal->ram.oldest_first);
    journal->file = path ? hippo_journal_file_new(path) : NULL;
    if (!path || journal->file) return hippo_shared_add(engine, &journal->shared, key, destroy) ? journal : NULL;
    free(journal);
    return NULL;
}

hippo_journal *hippo_journal_open(hippo_engine *engine, const char *path, const char *name) {
    hippo_buf key = {0};
    hippo_buf_printf(&key, "journal:%s:%s", path ? "file" : "memory", path ? path : name);
    hippo_journal *journal = key.failed ? NULL : find_or_make(engine, hippo_buf_text(&key), path);
    hippo_buf_free(&key);
    return journal;
}

void hippo_journal_release(hippo_journal *journal) {
    if (journal) hippo_shared_release(&journal->shared);
}

#include "engine/journal.h"

#include "engine/journal_store.h"

#include <stdlib.h>

enum { BUCKETS = 1024, FILES_PER_CONNECTION = 3 };

/* A connection to the file, and its worker. Both start when first used. */
typedef struct {
    hippo_journal_file *file;
    hippo_worker *worker;
} lane;

struct hippo_journal {
    hippo_shared shared;
    lane writer;
    lane reader;    /* for loads that would otherwise wait while other conversations are synced */
    bool in_memory; /* then nothing waits for a disk, so the writer's connection is used on the loop */
    hippo_job close;
    bool has_file; /* only the writer makes it */
    size_t appending, erasing;
    unsigned appending_to[BUCKETS]; /* by the hash of the conversation */
};

hippo_journal_row *hippo_journal_add_row(hippo_journal_op *op) {
    hippo_journal_row *row = hippo_arena_alloc(&op->arena, sizeof *row);
    if (!row) return NULL;
    *(op->tail ? op->tail : &op->rows) = row;
    op->tail = &row->next;
    return row;
}

static unsigned *appending_to(hippo_journal *journal, const hippo_journal_op *op) {
    return &journal->appending_to[hippo_hash(op->conversation, hippo_hash(op->user, 0)) % BUCKETS];
}

static bool erases(const hippo_journal_op *op) {
    return op->verb == HIPPO_JOURNAL_REMOVE || op->verb == HIPPO_JOURNAL_FENCE;
}

/* A load must see the writes to its conversation that were submitted before it. A search can be slow, so writes do not
 * wait for it. */
static lane *lane_for(hippo_journal *journal, const hippo_journal_op *op) {
    if (op->verb == HIPPO_JOURNAL_LIST && op->text.len && journal->has_file) return &journal->reader;
    bool may_pass = op->verb == HIPPO_JOURNAL_LOAD && journal->has_file && journal->appending > 0 &&
                    !journal->erasing && !*appending_to(journal, op);
    return may_pass ? &journal->reader : &journal->writer;
}

static void on_done(hippo_job *job) {
    hippo_journal_op *op = HIPPO_CONTAINER(job, hippo_journal_op, job);
    hippo_journal *journal = op->journal;
    if (op->verb == HIPPO_JOURNAL_APPEND) {
        journal->appending--;
        --*appending_to(journal, op);
        journal->has_file |= op->error.status == HIPPO_OK;
    }
    journal->erasing -= erases(op);
    op->done(op);
}

void hippo_journal_submit(hippo_journal *journal, hippo_journal_op *op) {
    lane *chosen = lane_for(journal, op);
    if (journal->in_memory) {
        hippo_list batch;
        hippo_list_init(&batch);
        hippo_list_push(&batch, &op->job.link);
        hippo_journal_file_run(chosen->file, &batch);
    } else if (!chosen->worker) {
        hippo_worker_open(&journal->shared.engine->loop, hippo_journal_file_run, chosen->file, &chosen->worker,
                          &op->error);
        if (chosen->worker)
            hippo_worker_keep_files(chosen->worker, FILES_PER_CONNECTION, hippo_journal_file_disconnect);
    }
    if (!chosen->worker) {
        op->done(op);
        return;
    }
    if (op->verb == HIPPO_JOURNAL_APPEND) {
        journal->appending++;
        ++*appending_to(journal, op);
    }
    journal->erasing += erases(op);
    op->journal = journal;
    op->job = (hippo_job){.run = op->prepare, .done = on_done};
    hippo_worker_submit(chosen->worker, &op->job);
}

/* The reader closes first, so that the writer, as the last connection, folds the log into the file. */
static lane *next_to_close(hippo_journal *journal) {
    return journal->reader.worker ? &journal->reader : journal->writer.worker ? &journal->writer : NULL;
}

static void run_close(hippo_job *job) {
    hippo_journal_file_disconnect(next_to_close(HIPPO_CONTAINER(job, hippo_journal, close))->file);
}

static void free_journal(hippo_journal *journal);

static void on_closed(hippo_job *job) {
    hippo_journal *journal = HIPPO_CONTAINER(job, hippo_journal, close);
    next_to_close(journal)->worker = NULL;
    free_journal(journal);
}

/* Closing a database syncs it, so that too is done off the loop. */
static void free_journal(hippo_journal *journal) {
    const lane *open = next_to_close(journal);
    if (open) {
        journal->close = (hippo_job){.run = run_close, .done = on_closed};
        hippo_worker_close_after(open->worker, &journal->close);
        return;
    }
    hippo_journal_file_free(journal->reader.file);
    hippo_journal_file_free(journal->writer.file);
    free(journal);
}

static void destroy(hippo_shared *shared) {
    free_journal(HIPPO_CONTAINER(shared, hippo_journal, shared));
}

static hippo_journal *find_or_make(hippo_engine *engine, const char *key, const char *path) {
    hippo_shared *shared = hippo_shared_find(engine, key);
    if (shared) return HIPPO_CONTAINER(shared, hippo_journal, shared);
    hippo_journal *journal = calloc(1, sizeof *journal);
    if (!journal) return NULL;
    journal->in_memory = !*path;
    journal->writer.file = hippo_journal_file_new(path);
    journal->reader.file = hippo_journal_file_new(path);
    if (journal->writer.file && journal->reader.file)
        return hippo_shared_add(engine, &journal->shared, key, destroy) ? journal : NULL;
    free_journal(journal);
    return NULL;
}

hippo_journal *hippo_journal_open(hippo_engine *engine, const char *path, const char *name) {
    hippo_buf key = {0};
    hippo_buf_printf(&key, "journal:%s:%s", path ? "file" : "memory", path ? path : name);
    hippo_journal *journal = key.failed ? NULL : find_or_make(engine, hippo_buf_text(&key), path ? path : "");
    hippo_buf_free(&key);
    return journal;
}

void hippo_journal_release(hippo_journal *journal) {
    if (journal) hippo_shared_release(&journal->shared);
}

/* The journal's two stores. */
#ifndef HIPPO_JOURNAL_STORE_H
#define HIPPO_JOURNAL_STORE_H

#include "engine/journal.h"

#define HIPPO_JOURNAL_CONFLICT "the conversation was changed by another writer, or erased"

/* A revision is the time of the write, so it never repeats, not even after an erasure. */
int64_t hippo_journal_next_revision(int64_t previous);

typedef struct hippo_journal_file hippo_journal_file;

/* Touches nothing yet. NULL when out of memory. */
hippo_journal_file *hippo_journal_file_new(const char *path);
/* A hippo_worker_flush: performs a batch of operations. */
void hippo_journal_file_run(void *file, hippo_list *batch);
void hippo_journal_file_free(hippo_journal_file *j);

/* Zero is empty, once `oldest_first` is initialised. */
typedef struct {
    hippo_map conversations;
    hippo_list oldest_first;
    size_t bytes;
    int64_t revision;
} hippo_journal_ram;

void hippo_journal_ram_run(hippo_journal_ram *ram, hippo_journal_op *op);
void hippo_journal_ram_free(hippo_journal_ram *ram);

#endif

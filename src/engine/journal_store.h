/* A connection to the journal's SQLite database. */
#ifndef HIPPO_JOURNAL_STORE_H
#define HIPPO_JOURNAL_STORE_H

#include "engine/journal.h"

typedef struct hippo_journal_file hippo_journal_file;

/* Touches nothing yet. With an empty `path` the database is in memory. NULL when out of memory. */
hippo_journal_file *hippo_journal_file_new(const char *path);
/* A hippo_worker_flush: performs a batch of operations. */
void hippo_journal_file_run(void *file, hippo_list *batch);
/* Closes its files. The next operation opens them again. */
void hippo_journal_file_disconnect(void *file);
void hippo_journal_file_free(hippo_journal_file *j);

#endif

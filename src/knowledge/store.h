/* An index of documents in one SQLite database. It is a cache: one that is damaged or of another format starts again.
 * Any thread may call these, and they take turns. Several processes may share the file. */
#ifndef HIPPO_KNOWLEDGE_STORE_H
#define HIPPO_KNOWLEDGE_STORE_H

#include "base/buf.h"

#include <stdatomic.h>

typedef struct hippo_store hippo_store;

enum { HIPPO_PASSAGE_BYTES = 1200, HIPPO_MAX_PASSAGES = 50 };

/* Touches no file until it is used. `path` is NULL for an index in memory. NULL when out of memory. */
hippo_store *hippo_store_new(const char *path, const char *language);
void hippo_store_free(hippo_store *store);

typedef struct {
    hippo_str folder, source; /* together they name it */
    hippo_str stamp;          /* changes when the file does */
    hippo_str outline;
    hippo_str problem; /* why it has no outline */
} hippo_store_file;

/* Adds or replaces files. Their words are found once hippo_store_settle has caught up. */
hippo_status hippo_store_put(hippo_store *store, const hippo_store_file *files, size_t count, hippo_error *error);

/* Indexes what was put or removed, letting searches in between its steps. With `is_last` false it leaves out the part
 * that the next files will join. */
hippo_status hippo_store_settle(hippo_store *store, bool is_last, const atomic_bool *cancelled, hippo_error *error);

/* `listing` has "SOURCE\0STAMP\0" for each file that is now in the folder. Removes the others, and appends to `changed`
 * the entries that are new or have another stamp. */
hippo_status hippo_store_compare(hippo_store *store, hippo_str folder, hippo_str listing, hippo_buf *changed,
                                 hippo_error *error);

/* Removes every folder but those in `folders`, a JSON list. */
hippo_status hippo_store_keep_folders(hippo_store *store, hippo_str folders, hippo_error *error);

/* These append JSON to `out`. lua/meta/knowledge.lua has its shapes. */

typedef struct {
    hippo_str text;
    hippo_str folders; /* each with a newline on both sides; NULL `data` for all */
    hippo_str vector;  /* packed, or empty */
    size_t limit;
} hippo_store_query;

hippo_status hippo_store_search(hippo_store *store, const hippo_store_query *query, hippo_buf *out, hippo_error *error);

/* A file's text from the offset `from`, up to about `max_bytes`. */
hippo_status hippo_store_read(hippo_store *store, hippo_str folder, hippo_str source, int64_t from, size_t max_bytes,
                              hippo_buf *out, hippo_error *error);

hippo_status hippo_store_status(hippo_store *store, hippo_buf *out, hippo_error *error);

/* Passages after `after` that have no vector of `model`. The vectors of any other model are dropped. */
hippo_status hippo_store_unembedded(hippo_store *store, hippo_str model, int64_t after, size_t limit, hippo_buf *out,
                                    hippo_error *error);

/* `vectors` holds one packed vector of `dimensions` bytes for each key that hippo_store_unembedded gave. */
hippo_status hippo_store_embed(hippo_store *store, const int64_t *keys, size_t count, const char *vectors,
                               size_t dimensions, hippo_error *error);

#endif

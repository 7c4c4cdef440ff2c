/* The inside of a store. A file takes a run of ids: its own, which stands for its title and name, and one for each of
 * its pieces, which are some sentences long. Ids are never used again. The posting lists are kept for each batch of
 * ids, so that a change rebuilds only the batches that it touches. */
#ifndef HIPPO_KNOWLEDGE_DATABASE_H
#define HIPPO_KNOWLEDGE_DATABASE_H

#include "knowledge/store.h"
#include "memory/retrieval/analysis.h"
#include "memory/retrieval/sketches.h"

#include <pthread.h>
#include <sqlite3.h>

enum { HIPPO_BATCH_IDS = 4096, HIPPO_LENGTH_UNIT = 8, HIPPO_KEPT_STATEMENTS = 40 };

/* An entry of a posting list. */
typedef struct {
    uint8_t low, high; /* the id within its batch */
    uint8_t count;
    uint8_t length; /* of the piece, in units of HIPPO_LENGTH_UNIT bytes */
} hippo_posting;

typedef struct {
    int64_t id, count;
    size_t base;      /* how many ids the files before it take */
    size_t folder_at; /* in `folder_names` */
} hippo_indexed_file;

struct hippo_store {
    pthread_mutex_t lock;
    char *path, *language;
    sqlite3 *db;
    hippo_analyzer *analyzer;
    struct {
        const char *sql;
        sqlite3_stmt *statement;
    } statements[HIPPO_KEPT_STATEMENTS];
    hippo_error error; /* of the running transaction: after the first, its statements do nothing */
    bool is_damaged;

    /* What searches keep of the database, until it changes. */
    int64_t seen_version, seen_changes;
    hippo_buf files, folder_names;
    size_t id_count;
    double text_bytes;
    hippo_sketches sketches;
    bool has_sketches;
};

/* Takes the lock and begins a transaction. Always follow it with hippo_store_end, which gives the outcome. */
void hippo_store_begin(hippo_store *store, bool will_write);
hippo_status hippo_store_end(hippo_store *store, hippo_error *error);

static inline bool hippo_store_is_well(const hippo_store *store) {
    return store->error.status == HIPPO_OK;
}

/* Fails the transaction for want of memory unless `is_allocated`. Returns whether it is still well. */
bool hippo_store_allocated(hippo_store *store, bool is_allocated);

/* Starts a statement, which must be a literal. `types` has a letter for each value: `i` for an int64_t, and `t` or `b`
 * for a hippo_str as text or as a blob. The values must outlive the rows. */
sqlite3_stmt *hippo_store_sql(hippo_store *store, const char *sql, const char *types, ...);
bool hippo_store_next(hippo_store *store, sqlite3_stmt *rows);

/* Runs a statement, and gives the first column of its first row, or 0. */
#define HIPPO_STORE_RUN(store, ...) hippo_store_run(store, hippo_store_sql(store, __VA_ARGS__))
int64_t hippo_store_run(hippo_store *store, sqlite3_stmt *statement);

/* Borrowed until the next row. */
hippo_str hippo_store_column(sqlite3_stmt *row, int column);

/* Empties the write-ahead log, which still holds the text of removed files. Not within a transaction. */
void hippo_store_checkpoint(hippo_store *store);

/* Brings `files` and the totals up to date. */
void hippo_store_load_files(hippo_store *store);

/* The file that takes `id`, or NULL. */
const hippo_indexed_file *hippo_store_file_of(const hippo_store *store, int64_t id);

/* Appends the members `folder`, `source` and `title` of a JSON object. */
void hippo_store_describe(hippo_store *store, int64_t file, hippo_buf *out);

/* Appends to `ids` those of the pieces whose vectors are near, and returns the mean cosine of all. */
float hippo_store_nearest(hippo_store *store, hippo_str vector, size_t limit, hippo_buf *ids);

#endif

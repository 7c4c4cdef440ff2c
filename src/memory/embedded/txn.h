/* One operation's view of a fabric, inside a transaction and on a worker thread.
 *
 * The first failure sticks: after it statements do nothing, queries give no rows and arguments give their defaults.
 * So an operation runs straight through, and its caller checks `status` and rolls back. */
#ifndef HIPPO_TXN_H
#define HIPPO_TXN_H

#include "base/json.h"
#include "base/page_wipe.h"
#include "memory/memory.h"
#include "memory/retrieval/analysis.h"
#include "memory/retrieval/scores.h"
#include "memory/retrieval/sketches.h"

#include <sqlite3.h>

/* The `asOf` of a read that has none. */
#define HIPPO_PRESENT (INT64_MAX - 1)

typedef struct {
    int64_t docs, length;
} hippo_corpus;

/* The one row of the table `meta`. */
typedef struct {
    hippo_corpus concepts, turns;
    int64_t indexed_turn; /* later turns are not yet in the table `posting` */
    int64_t last_edge;
    int64_t dimensions;
    int64_t cleared; /* the time of the first write or the last erasure: what is older and missing is meant to be */
} hippo_fabric_meta;

typedef struct hippo_fabric {
    sqlite3 *db;
    hippo_page_wipe wipe;
    hippo_scores statements; /* by the address of their text */
    int64_t data_version;    /* at which `meta` and the tail were read; 0 if they must be read again */
    hippo_fabric_meta meta, saved_meta;
    bool synced;   /* commits wait for the disk */
    bool previews; /* the erasure in this transaction is to be rolled back */
    int64_t traversals;
    hippo_language language; /* read with `meta` */

    /* Of the concepts' vectors and of the turns', up to the serial numbers in `sketched`. */
    hippo_sketches sketches[2];
    int64_t sketched[2];

    /* The postings of the turns after `meta.indexed_turn`, up to `tail_turn`. */
    hippo_buf tail;
    hippo_corpus tail_size;
    int64_t tail_turn;

    struct hippo_fabric *next; /* for the scheduler */
} hippo_fabric;

typedef struct {
    hippo_fabric *fabric;
    hippo_analyzer *analyzer;
    hippo_memory_call *call;
    const atomic_bool *cancelled;
    int64_t now; /* ms since 1970, like every time in the store */
    hippo_arena arena;
    hippo_buf out; /* the reply: an operation adds members to an object that is open */

    hippo_memory_status status;
    hippo_buf problem; /* the failure's members, in the same way */
    const char *part;  /* with `part_number`, the place in the input that a failure names */
    size_t part_number;
    bool in_batch;

    hippo_scores terms;   /* of the document being indexed */
    hippo_buf changes;    /* postings to add and remove */
    hippo_scores touched; /* concepts that are out of the index until hippo_concepts_settle */
} hippo_txn;

typedef void hippo_txn_operation(hippo_txn *t, const hippo_json *args);

static inline bool hippo_txn_ok(const hippo_txn *t) {
    return t->status == HIPPO_MEMORY_OK;
}

void hippo_txn_fail(hippo_txn *t, hippo_memory_status status, const char *format, ...) HIPPO_PRINTF(3);
void hippo_txn_check_memory(hippo_txn *t, bool ok);

/* Counts a record of long work, and fails if the call was cancelled. Returns whether to go on. */
bool hippo_txn_advance(hippo_txn *t);

/* These live in `arena`, and are "" when memory runs out. hippo_txn_keep frees `buf`. */
const char *hippo_txn_copy(hippo_txn *t, hippo_str text);
const char *hippo_txn_keep(hippo_txn *t, hippo_buf *buf);
const char *hippo_txn_fold(hippo_txn *t, const char *name);

/* NULL unless `text` is JSON. The tree borrows the text. */
const hippo_json *hippo_txn_parse(hippo_txn *t, const char *text);

/* These free what `scores` or `buf` holds, after noting whether it ran out of memory. */
void hippo_txn_release_scores(hippo_txn *t, hippo_scores *scores);
void hippo_txn_release_buf(hippo_txn *t, hippo_buf *buf);

void hippo_txn_free(hippo_txn *t);

/* The reply. A NULL key makes an item of a list; NULL text is null. */
void hippo_reply_open(hippo_txn *t, const char *key, char bracket);
void hippo_reply_close(hippo_txn *t, char bracket);
void hippo_reply_text(hippo_txn *t, const char *key, const char *text);
void hippo_reply_int(hippo_txn *t, const char *key, int64_t number);
void hippo_reply_bool(hippo_txn *t, const char *key, bool value);
void hippo_reply_score(hippo_txn *t, const char *key, float score);
void hippo_reply_time(hippo_txn *t, const char *key, int64_t ms);
void hippo_reply_json(hippo_txn *t, const char *key, hippo_str json);

/* Arguments. Null counts as absent, and a value of the wrong kind fails the call. Numbers and booleans may be written
 * as strings, and the reverse. */
bool hippo_arg_given(const hippo_json *object, const char *key);
const char *hippo_arg_text(hippo_txn *t, const hippo_json *object, const char *key, const char *fallback);
const char *hippo_arg_required(hippo_txn *t, const hippo_json *object, const char *key);
/* Free text, which may hold NUL. `data` is NULL if it is absent. */
hippo_str hippo_arg_prose(hippo_txn *t, const hippo_json *object, const char *key);
int64_t hippo_arg_count(hippo_txn *t, const hippo_json *object, const char *key, int64_t fallback);
double hippo_arg_number(hippo_txn *t, const hippo_json *object, const char *key, double fallback);
double hippo_arg_fraction(hippo_txn *t, const hippo_json *object, const char *key, double fallback);
bool hippo_arg_bool(hippo_txn *t, const hippo_json *object, const char *key, bool fallback);
int64_t hippo_arg_time(hippo_txn *t, const hippo_json *object, const char *key, int64_t fallback);
/* A day, rewritten as YYYY-MM-DD. Required. */
const char *hippo_arg_date(hippo_txn *t, const hippo_json *object, const char *key);
/* The index in `choices`, which ends in NULL, ignoring case. */
int hippo_arg_choice(hippo_txn *t, const hippo_json *object, const char *key, const char *const *choices, int fallback);
/* These give NULL for one that is absent or empty. */
const hippo_json *hippo_arg_list(hippo_txn *t, const hippo_json *object, const char *key, hippo_json_kind items);
const hippo_json *hippo_arg_object(hippo_txn *t, const hippo_json *object, const char *key);

/* Whether a list of strings has `text`, ignoring the case of ASCII. */
bool hippo_list_has(const hippo_json *list, const char *text);

#endif

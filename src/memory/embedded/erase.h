/* What the parts of the operation "erase" share. */
#ifndef HIPPO_ERASE_H
#define HIPPO_ERASE_H

#include "memory/embedded/sql.h"

/* A text that is being erased, by which its copies are known. */
typedef struct {
    const char *text;
    const char *label, *attribute; /* of a value too short to tell by itself, which must stand with one of them */
    int64_t written;               /* no turn before this time can have been shown it */
    bool is_given;                 /* by the caller, so that every turn that holds it goes */
    bool is_unsourced;             /* its writer is not known, so every turn without an origin that holds it goes */
} hippo_phrase;

typedef struct {
    int64_t concepts, facts, events, edges, turns, exchanges;
    hippo_buf phrases;      /* of hippo_phrase */
    hippo_buf origins, ids; /* the items of JSON lists: the turns that wrote what went, and what they may have shown */
    hippo_buf labels;       /* the same: of the concepts that went */
    const hippo_json *spared_types;
} hippo_erasure;

/* erase.c */

/* Reads the ids in a query's first column, so that the caller may change the rows. */
hippo_scores hippo_erase_ids_of(hippo_txn *t, sqlite3_stmt *rows);
/* Adds the texts in a query's first column to the items of a JSON list. Returns how many. */
int64_t hippo_erase_collect(hippo_txn *t, hippo_buf *items, sqlite3_stmt *rows);
void hippo_erase_concept(hippo_txn *t, hippo_erasure *job, int64_t concept);

/* erase_turns.c */

/* Erases the turns with these ids, each with its request or reply, and frees `ids`. */
void hippo_erase_turns(hippo_txn *t, hippo_erasure *job, hippo_scores ids);
/* Erases the logged exchanges of a JSON list of origins. */
void hippo_erase_exchanges(hippo_txn *t, hippo_erasure *job, hippo_str origins);

/* Erases the logged messages with these ids, a JSON list, as ones that only repeat what is being erased. */
void hippo_erase_repeating(hippo_txn *t, hippo_erasure *job, hippo_str ids);
/* Erases the turns that wrote or repeat what went, and adds `texts` and `phrases` to the reply. */
void hippo_erase_copies(hippo_txn *t, hippo_erasure *job);

/* take_back.c */

/* Undoes the writes that these rows of `source` record, and frees `rows`. They must come latest first. */
void hippo_take_back(hippo_txn *t, hippo_erasure *job, hippo_scores rows);

#endif

/* An agent's conversations, in an SQLite file or in memory. lua/meta/journal.lua gives the meaning of each operation.
 */
#ifndef HIPPO_JOURNAL_H
#define HIPPO_JOURNAL_H

#include "base/arena.h"
#include "engine/shared.h"
#include "net/worker.h"

typedef enum {
    HIPPO_JOURNAL_LOAD,
    HIPPO_JOURNAL_FIND,
    HIPPO_JOURNAL_LIST,
    HIPPO_JOURNAL_APPEND, /* this and the rest write */
    HIPPO_JOURNAL_REMOVE,
    HIPPO_JOURNAL_FENCE,
    HIPPO_JOURNAL_SCRUB,
} hippo_journal_verb;

/* An entry (no name, and no body to drop its whole turn), a slot (a name, and no body to delete it), or a conversation
 * (whose body is its title). */
typedef struct hippo_journal_row {
    struct hippo_journal_row *next;
    hippo_str user, conversation, name, body;
    int64_t number;           /* the turn of an entry or a slot; a conversation's last turn */
    int64_t updated, created; /* of a conversation, in microseconds */
} hippo_journal_row;

typedef struct hippo_journal hippo_journal;

/* All that an operation points to lives in its arena, at least once `prepare` has run. */
typedef struct hippo_journal_op {
    hippo_job job; /* these two are the journal's own */
    hippo_journal *journal;
    void (*done)(struct hippo_journal_op *op);
    void (*prepare)(hippo_job *job); /* may be NULL; runs first on the thread, if there is one */
    hippo_arena arena;
    hippo_journal_verb verb;
    hippo_str user, conversation, text; /* `text` is the prefix to find, or what to search a list for */
    int64_t revision;                   /* in: the one known, or negative to remove any; out: the current one */
    int64_t fence;                      /* the same, or in: negative to pass any */
    int64_t last_turn;
    int64_t limit, offset; /* of the turns to load or the conversations to list; a negative limit is none */
    bool clear, sync, is_edit, everyone, hidden;
    bool unchanged, fenced;
    hippo_journal_row *rows, **tail; /* in for an append, otherwise out */
    hippo_error error;
} hippo_journal_op;

/* A reference to the journal at `path`, or for NULL to the one in memory called `name`. Nothing is touched until the
 * first operation. NULL when out of memory. */
hippo_journal *hippo_journal_open(hippo_engine *engine, const char *path, const char *name);
void hippo_journal_release(hippo_journal *journal);

/* Calls op->done exactly once, perhaps before it returns. */
void hippo_journal_submit(hippo_journal *journal, hippo_journal_op *op);

/* Appends a zeroed row to an operation's. NULL when out of memory. */
hippo_journal_row *hippo_journal_add_row(hippo_journal_op *op);

#endif

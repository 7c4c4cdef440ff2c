/* The turns of conversations, imported or logged. A turn is known by its place. */
#ifndef HIPPO_TURNS_H
#define HIPPO_TURNS_H

#include "memory/embedded/sql.h"

enum { HIPPO_SESSION_SHIFT = 32 };

/* SQL for the id of the turn `u`. Those of the conversation log have none of their own. */
#define HIPPO_SQL_TURN_ID "coalesce(u.uid, '#' || u.id)"

enum {
    HIPPO_TURN_FIRST_PERSON = 1,
    HIPPO_TURN_TELLS_TIME = 2,
    HIPPO_TURN_LOGGED = 4,       /* its speaker is a role, not a name */
    HIPPO_TURN_TELLS_CHANGE = 8, /* of its speaker's own affairs */
    HIPPO_TURN_ONLY_ASKS = 16,
};

typedef struct {
    hippo_sql_value uid, session, happened;
    const char *speaker, *caption;
    hippo_str text;
    int64_t written;
    bool logged;
} hippo_turn;

/* Appends a turn to its session and returns its row's id. Call hippo_turns_settle afterwards. */
int64_t hippo_turn_add(hippo_txn *t, const hippo_turn *turn);

/* Adds a turn's entry to the conversation log, with the score and the rest that `entry` gives. */
void hippo_turn_log(hippo_txn *t, int64_t request, int64_t reply, const hippo_json *entry);

/* An integer stays one; anything else is text. */
hippo_sql_value hippo_turn_name(hippo_txn *t, const hippo_json *object, const char *key);

/* The latest turns are indexed in memory, as the tail, so that logging one writes few pages. This writes their
 * postings once there are enough, or with `always`. */
void hippo_turns_settle(hippo_txn *t, bool always);

/* Brings the tail up to date, for a search. */
void hippo_turns_load_tail(hippo_txn *t);

/* Deletes a turn, after hippo_turns_settle with `always`. Its postings go with `t->changes`. */
void hippo_turn_delete(hippo_txn *t, int64_t id);

typedef struct {
    hippo_str text;
    const hippo_scores *similar; /* cosines by place; may be empty */
    const char *speaker;
    hippo_sql_value excluded_session;
    const char *excluded_from; /* the id of a turn that is not wanted, nor are the later ones of its session */
    bool is_message;           /* as for a thought, as are the next three */
    int64_t as_of, offset_ms, today;
    size_t limit;
} hippo_turn_query;

/* Gives `found` the best turns by place, in order, scored from 0 to 1. */
void hippo_turns_search(hippo_txn *t, const hippo_turn_query *query, hippo_scores *found);

/* Measures every turn again, and puts it in the index, which must hold none. */
void hippo_turns_index_again(hippo_txn *t);

/* `text` without the words that name a speaker, unless that is all of it. */
const char *hippo_turns_without_speakers(hippo_txn *t, const char *text);

/* Adds id, text, speaker, time, session and logged to the reply. */
void hippo_turn_reply(hippo_txn *t, int64_t place);

#endif

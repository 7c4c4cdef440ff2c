/* Concepts: finding, making, indexing and showing them, and the edges between them. A concept is its row's id. */
#ifndef HIPPO_CONCEPTS_H
#define HIPPO_CONCEPTS_H

#include "memory/embedded/txn.h"

#define HIPPO_HUB_PREFIX "_cluster:"
#define HIPPO_HUB_TYPE "CLUSTER"

/* SQL for the identity status of the concept `c`. */
#define HIPPO_SQL_IDENTITY                                                                                             \
    "CASE WHEN c.merged_into THEN 'SUPERSEDED_BY' WHEN EXISTS(SELECT 1 FROM conflict WHERE a = c.id AND"               \
    " status = 'PENDING') OR EXISTS(SELECT 1 FROM conflict WHERE b = c.id AND status = 'PENDING')"                     \
    " THEN 'NEEDS_USER_CONFIRMATION' ELSE 'DONE' END"

/* The concept that `concept` was a part of at `as_of`: itself, what absorbed it, or 0 if it did not exist. */
int64_t hippo_concept_as_of(hippo_txn *t, int64_t concept, int64_t as_of);

/* By label, else alias; 0 if there is none. With `exclusive`, a label that several concepts share fails the call. */
int64_t hippo_concept_named(hippo_txn *t, const char *name, bool exclusive);
int64_t hippo_concept_with_id(hippo_txn *t, const char *uid);

/* By name, else id. With `required`, fails the call if there is none. */
int64_t hippo_concept_find(hippo_txn *t, const char *name_or_uid, bool exclusive, bool required);

/* Makes a bare concept. With a NULL `uid` it gets a UUID. */
int64_t hippo_concept_create(hippo_txn *t, const char *label, const char *uid);

/* Adds the concept's label and aliases to the table `name`. */
void hippo_concept_register_names(hippo_txn *t, int64_t concept);

typedef enum {
    HIPPO_SETTLE_LIKENESS = 1, /* look for concepts that may be the same one */
    HIPPO_SETTLE_LINKS = 2,    /* link it by its facts */
} hippo_settle_work;

/* Call this before changing or deleting a concept's text, facts or events: it takes the concept out of the index. */
void hippo_concept_touch(hippo_txn *t, int64_t concept, unsigned work);

/* The same for a row that was only just inserted, and so was never in the index. */
void hippo_concept_touch_new(hippo_txn *t, int64_t concept);

/* Indexes the touched concepts again, and does the work that was asked for them. */
void hippo_concepts_settle(hippo_txn *t);

/* Builds the whole index anew, after a change to the analysis or to the language. */
void hippo_index_again(hippo_txn *t);

/* These live in the arena. */
const char *hippo_concept_label(hippo_txn *t, int64_t concept);
const char *hippo_concept_identity(hippo_txn *t, int64_t concept);

/* Adds id, label, type, description, tags, aliases and properties to the reply. */
void hippo_concept_reply_row(hippo_txn *t, int64_t concept);

/* Adds those, and facts, pastFacts and timeline as they were at `as_of`. Appends a line about it to `prose`, if given.
 */
void hippo_concept_reply_card(hippo_txn *t, int64_t concept, int64_t as_of, hippo_buf *prose);

/* Adds factTimes: when each attribute got its current value. */
void hippo_concept_reply_fact_times(hippo_txn *t, int64_t concept);

/* Calls `visit` for each piece of the concept's text, with only the latest of its retired facts. `key` is a current
 * fact's, and otherwise NULL. */
typedef enum { HIPPO_PIECE_LABEL, HIPPO_PIECE_ALIAS, HIPPO_PIECE_TAG, HIPPO_PIECE_TEXT, HIPPO_PIECE_PAST } hippo_piece;
typedef void hippo_on_piece(hippo_txn *t, void *data, hippo_piece piece, hippo_str text, const char *key);
void hippo_concept_visit(hippo_txn *t, int64_t concept, hippo_on_piece *visit, void *data);

/* Stored by number. */
typedef enum {
    HIPPO_EDGE_RELATED_TO,
    HIPPO_EDGE_SIMILAR_TO,
    HIPPO_EDGE_IS_A,
    HIPPO_EDGE_CATEGORY_INCLUDES,
    HIPPO_EDGE_PRECEDES,
} hippo_edge_type;

extern const char *const hippo_edge_type_names[];

/* SQL for the type and the id of the edge `e`, and a condition that lets the index find the edges from one concept to
 * another. */
#define HIPPO_SQL_EDGE_TYPE                                                                                            \
    "CASE e.type WHEN 0 THEN 'RELATED_TO' WHEN 1 THEN 'SIMILAR_TO' WHEN 2 THEN 'IS_A' WHEN 3 THEN"                     \
    " 'CATEGORY_INCLUDES' ELSE 'PRECEDES' END"
#define HIPPO_SQL_EDGE_ID "'e' || e.source || '-' || e.target || '-' || e.serial"
#define HIPPO_SQL_ANY_EDGE_TYPE "type IN (0, 1, 2, 3, 4)"

typedef struct {
    int64_t source, target;
    hippo_edge_type type;
    double weight;
    const char *description;
    bool by_rule;
} hippo_edge;

/* Adds the edge unless one of its type joins the two already. Returns whether it did. */
bool hippo_edge_add(hippo_txn *t, hippo_edge edge);

/* In ingest.c. Merges the type, description, tags, aliases and properties of `given` in. Returns whether any changed.
 */
bool hippo_concept_write_fields(hippo_txn *t, int64_t concept, const hippo_json *given, const char *default_type);
bool hippo_event_exists(hippo_txn *t, int64_t concept, const char *date, const char *event, const char *detail);

/* In profile.c. Adds `profile`, of at most as many concepts as the argument of that name says, and `isAll`, which says
 * that the fabric has no others. */
void hippo_profile_reply(hippo_txn *t, const hippo_json *args);

/* In likeness.c. */
void hippo_likeness_file_conflicts(hippo_txn *t, int64_t concept);
void hippo_likeness_link_by_facts(hippo_txn *t, int64_t concept, bool is_new);
void hippo_likeness_reply_recent(hippo_txn *t, int64_t concept);

#endif

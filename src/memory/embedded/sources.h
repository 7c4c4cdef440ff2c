/* Provenance: which turn of an agent wrote what. An *origin* is the agent's name for a turn. One that continues with a
 * slash belongs to the turn before the slash: its reply, or a sub-agent's turn. */
#ifndef HIPPO_SOURCES_H
#define HIPPO_SOURCES_H

#include "memory/embedded/txn.h"

/* SQL: `column` is the origin in `value`, or belongs to it. */
#define HIPPO_SQL_IS_UNDER(column)                                                                                     \
    column " >= value AND " column " < value || '0' AND (" column " = value OR " column " > value || '/')"

/* SQL for a JSON list of the sources of one row, or NULL. `kinds` is an SQL list. */
#define HIPPO_SQL_SOURCES(concept, kinds, item)                                                                        \
    "(SELECT nullif(json_group_array(json_object('origin', origin, 'session', session, 'kind', kind)), '[]')"          \
    " FROM source s WHERE s.concept = " concept " AND kind IN (" kinds ") AND item = " item ")"

/* Runs an operation, and records the `origin` in its arguments, if any, as the source of all that it writes. */
void hippo_sources_run(hippo_txn *t, hippo_txn_operation *operation, const hippo_json *args);

/* Adds the `sources` of an exported record to a row that was just imported. */
void hippo_sources_import(hippo_txn *t, const hippo_json *record, int64_t concept, int64_t item);

#endif

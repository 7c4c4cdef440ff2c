/* The operations that run inside a fabric's transaction, by the file that has them. */
#ifndef HIPPO_OPERATIONS_H
#define HIPPO_OPERATIONS_H

#include "memory/embedded/txn.h"

/* ingest.c */
hippo_txn_operation hippo_op_ingest, hippo_op_event;

/* edges.c */
hippo_txn_operation hippo_op_link, hippo_op_delete_edges;

/* think.c */
hippo_txn_operation hippo_op_think, hippo_op_search, hippo_op_recall;

/* query.c */
hippo_txn_operation hippo_op_query;

/* browse.c */
hippo_txn_operation hippo_op_stats, hippo_op_list_concepts, hippo_op_inspect, hippo_op_facts, hippo_op_fact_history,
    hippo_op_timeline, hippo_op_clusters, hippo_op_recent_ingests;

/* graph.c */
hippo_txn_operation hippo_op_graph;

/* turns.c */
hippo_txn_operation hippo_op_log_conversation, hippo_op_conversations;

/* conflicts.c */
hippo_txn_operation hippo_op_conflict, hippo_op_conflicts, hippo_op_resolve_conflict, hippo_op_undo_merge,
    hippo_op_identity_log, hippo_op_identity_scheduler, hippo_op_identity_status;

/* import.c */
hippo_txn_operation hippo_op_import;

/* export.c */
hippo_txn_operation hippo_op_export;

/* erase.c */
hippo_txn_operation hippo_op_erase;

/* embeddings.c */
hippo_txn_operation hippo_op_unembedded, hippo_op_set_embeddings, hippo_op_semantic_index;

/* The version of the records that export writes. */
enum { HIPPO_EXPORT_VERSION = 1 };

#endif

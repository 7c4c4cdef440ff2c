/* The operations that run inside a fabric's transaction, by the file that has them. */
#ifndef HIPPO_OPERATIONS_H
#define HIPPO_OPERATIONS_H

#include "memory/embedded/txn.h"

hippo_txn_operation hippo_op_ingest, hippo_op_event;                          /* ingest.c */
hippo_txn_operation hippo_op_link, hippo_op_delete_edges;                     /* edges.c */
hippo_txn_operation hippo_op_think, hippo_op_recall, hippo_op_search;         /* think.c */
hippo_txn_operation hippo_op_query;                                           /* query.c */
hippo_txn_operation hippo_op_stats, hippo_op_list_concepts, hippo_op_inspect, /* browse.c */
    hippo_op_graph, hippo_op_facts, hippo_op_fact_history, hippo_op_timeline, hippo_op_clusters,
    hippo_op_recent_ingests;
hippo_txn_operation hippo_op_log_conversation, hippo_op_conversations;     /* turns.c */
hippo_txn_operation hippo_op_identity_status, hippo_op_identity_scheduler, /* conflicts.c */
    hippo_op_identity_log, hippo_op_conflicts, hippo_op_conflict, hippo_op_resolve_conflict, hippo_op_undo_merge;
hippo_txn_operation hippo_op_import;                                                       /* import.c */
hippo_txn_operation hippo_op_export;                                                       /* export.c */
hippo_txn_operation hippo_op_erase;                                                        /* erase.c */
hippo_txn_operation hippo_op_unembedded, hippo_op_set_embeddings, hippo_op_semantic_index; /* embeddings.c */

/* The version of the records that export writes. */
enum { HIPPO_EXPORT_VERSION = 1 };

#endif

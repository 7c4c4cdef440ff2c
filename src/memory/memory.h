/* The memory interface: JSON in, a status and JSON out, over the embedded store or a remote server.
 *
 * A call's input is one JSON object. It holds the route's body or query-string fields and its path parameter ("label"
 * or "id"), spelt as in the HippoDb protocol. The embedded store also reads a number or a boolean written as a string,
 * so a server can pass a query string on as it is. docs/memory-store.md gives the shapes. All is for the loop thread.
 *
 * Agents and the console also send these fields, which the manual leaves out:
 *   recall: `isMessage` gives only what bears on a chat message. `excludeFrom` is the id of a turn to leave out, with
 *     the rest of its session. `profile` adds up to that many concepts, first those about the user (`isPersonal`),
 *     whose own concept has the label `userLabel`.
 *   log_conversation: an entry with an `origin` has that as its id, and is stored only once. `count: false` skips
 *     counting the total. An entry with `late` is skipped if it is older than the fabric's first write or last erasure.
 *   list_concepts, inspect: with `browse`, `labelLike` matches anywhere in a concept, and the reply has facts, events
 *     and incoming links. `asOf` then works too. conversations: `sessionPrefix` keeps one user's sessions.
 *   erase: with `origins`, `session` also takes that session's exchanges: all but the origins in `keep`, or the `last`
 *     few that have no origin. `repeating` lists the ids of further messages to take. The reply's `origins`, `ids`,
 *     `labels` and `phrases` let the agent find the same things in its journal.
 */
#ifndef HIPPO_MEMORY_H
#define HIPPO_MEMORY_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

typedef enum {
    HIPPO_MEMORY_OK,
    HIPPO_MEMORY_INVALID,
    HIPPO_MEMORY_NOT_FOUND, /* a concept, edge or conflict */
    HIPPO_MEMORY_FABRIC_NOT_FOUND,
    HIPPO_MEMORY_UNAUTHORIZED,
    HIPPO_MEMORY_FORBIDDEN,
    HIPPO_MEMORY_UNSUPPORTED, /* this back end lacks the operation */
    HIPPO_MEMORY_CAPABILITY_REMOVED,
    HIPPO_MEMORY_UNREACHABLE,
    HIPPO_MEMORY_TIMEOUT,
    HIPPO_MEMORY_CANCELLED,
    HIPPO_MEMORY_BUSY,   /* another process kept the fabric locked */
    HIPPO_MEMORY_FULL,   /* the disk is full; nothing of the call was stored */
    HIPPO_MEMORY_FORMAT, /* not a fabric, or one of a newer format; the file is untouched */
    HIPPO_MEMORY_EMBEDDING_MISMATCH,
    HIPPO_MEMORY_FAILED,
} hippo_memory_status;

/* The status as an error code in lower case, such as "fabric_not_found". */
const char *hippo_memory_status_name(hippo_memory_status status);

typedef enum { HIPPO_MEMORY_READ, HIPPO_MEMORY_WRITE, HIPPO_MEMORY_DELETE } hippo_memory_scope;

/* X(constant, name, HTTP method, route, scope, whether a HippoDb engine has it) */
#define HIPPO_MEMORY_OPERATIONS(X)                                                                                     \
    X(HEALTH, health, "GET", "/health", READ, true)                                                                    \
    X(CREATE_FABRIC, create_fabric, "POST", "/fabrics", WRITE, true)                                                   \
    X(LIST_FABRICS, list_fabrics, "GET", "/fabrics", READ, true)                                                       \
    X(DELETE_FABRIC, delete_fabric, "DELETE", "/fabrics/{fabric}", DELETE, true)                                       \
    X(STATS, stats, "GET", "/fabrics/{fabric}/stats", READ, true)                                                      \
    X(INGEST, ingest, "POST", "/fabrics/{fabric}/ingest", WRITE, true)                                                 \
    X(LINK, link, "POST", "/fabrics/{fabric}/link", WRITE, true)                                                       \
    X(DELETE_EDGES, delete_edges, "DELETE", "/fabrics/{fabric}/edges", WRITE, true)                                    \
    X(EVENT, event, "POST", "/fabrics/{fabric}/events", WRITE, true)                                                   \
    X(THINK, think, "POST", "/fabrics/{fabric}/think", READ, true)                                                     \
    X(QUERY, query, "POST", "/fabrics/{fabric}/query", READ, true)                                                     \
    X(LIST_CONCEPTS, list_concepts, "POST", "/fabrics/{fabric}/concepts", READ, true)                                  \
    X(SEARCH, search, "POST", "/fabrics/{fabric}/semantic-search", READ, true)                                         \
    X(SEMANTIC_INDEX, semantic_index, "POST", "/fabrics/{fabric}/semantic-index", WRITE, true)                         \
    X(INSPECT, inspect, "GET", "/fabrics/{fabric}/inspect/{label}", READ, true)                                        \
    X(GRAPH, graph, "GET", "/fabrics/{fabric}/graph", READ, true)                                                      \
    X(FACTS, facts, "GET", "/fabrics/{fabric}/facts", READ, true)                                                      \
    X(TIMELINE, timeline, "GET", "/fabrics/{fabric}/timeline", READ, true)                                             \
    X(CLUSTERS, clusters, "GET", "/fabrics/{fabric}/clusters/graph", READ, true)                                       \
    X(LOG_CONVERSATION, log_conversation, "POST", "/fabrics/{fabric}/conversations", WRITE, true)                      \
    X(CONVERSATIONS, conversations, "GET", "/fabrics/{fabric}/conversations", READ, true)                              \
    X(RECENT_INGESTS, recent_ingests, "GET", "/fabrics/{fabric}/recent-ingests", READ, true)                           \
    X(IDENTITY_STATUS, identity_status, "GET", "/fabrics/{fabric}/identity-status", READ, true)                        \
    X(IDENTITY_LOG, identity_log, "GET", "/fabrics/{fabric}/identity-log", READ, true)                                 \
    X(START_IDENTITY, start_identity, "POST", "/fabrics/{fabric}/identity-scheduler/start", WRITE, true)               \
    X(STOP_IDENTITY, stop_identity, "POST", "/fabrics/{fabric}/identity-scheduler/stop", WRITE, true)                  \
    X(CONFLICTS, conflicts, "GET", "/fabrics/{fabric}/conflicts", READ, true)                                          \
    X(CONFLICT, conflict, "GET", "/fabrics/{fabric}/conflicts/{id}", READ, true)                                       \
    X(RESOLVE_CONFLICT, resolve_conflict, "POST", "/fabrics/{fabric}/conflicts/{id}/resolve", WRITE, true)             \
    X(UNDO_MERGE, undo_merge, "POST", "/fabrics/{fabric}/conflicts/{id}/undo", WRITE, false)                           \
    X(FACT_HISTORY, fact_history, "GET", "/fabrics/{fabric}/fact-history/{label}", READ, false)                        \
    X(RECALL, recall, "POST", "/fabrics/{fabric}/recall", READ, false)                                                 \
    X(BATCH, batch, "POST", "/fabrics/{fabric}/batch", WRITE, false)                                                   \
    X(IMPORT, import, "POST", "/fabrics/{fabric}/import", WRITE, false)                                                \
    X(EXPORT, export, "POST", "/fabrics/{fabric}/export", READ, false)                                                 \
    X(ERASE, erase, "POST", "/fabrics/{fabric}/erase", DELETE, false)                                                  \
    X(UNEMBEDDED, unembedded, "POST", "/fabrics/{fabric}/embeddings/missing", READ, false)                             \
    X(SET_EMBEDDINGS, set_embeddings, "POST", "/fabrics/{fabric}/embeddings", WRITE, false)

typedef enum {
#define HIPPO_MEMORY_CONSTANT(constant, ...) HIPPO_MEMORY_OP_##constant,
    HIPPO_MEMORY_OPERATIONS(HIPPO_MEMORY_CONSTANT)
#undef HIPPO_MEMORY_CONSTANT
        HIPPO_MEMORY_OP_COUNT
} hippo_memory_op;

typedef struct {
    hippo_memory_op op;
    const char *name, *method, *route;
    hippo_memory_scope scope;
    bool standard;
} hippo_memory_operation;

extern const hippo_memory_operation hippo_memory_operations[HIPPO_MEMORY_OP_COUNT];

static inline bool hippo_memory_writes(hippo_memory_op op) {
    return hippo_memory_operations[op].scope != HIPPO_MEMORY_READ;
}

/* NULL if no operation has this name. */
const hippo_memory_operation *hippo_memory_operation_find(const char *name);

/* One call. The caller zeroes it, fills the first part, and keeps it and its strings alive until `done`. */
typedef struct hippo_memory_call hippo_memory_call;
struct hippo_memory_call {
    hippo_memory_op op;
    bool create;        /* an absent fabric reads as empty and is made by the first write, instead of being an error */
    const char *fabric; /* unused by health, list_fabrics and create_fabric, whose input has "name" */
    const char *input;  /* a JSON object; empty means {} */
    size_t input_len;
    void (*done)(hippo_memory_call *call); /* runs exactly once, never inside hippo_memory_start */
    void *userdata;

    hippo_memory_status status;
    /* The reply, or {"error": message, ...} on failure. The caller frees it. NULL only if memory ran out. */
    char *output;
    size_t output_len;

    atomic_size_t progress; /* records that an import or export has done so far; may be read at any time */
    void *backend;          /* the back end's own */
};

/* A back end's struct starts with this one. */
typedef struct hippo_memory hippo_memory;
typedef struct {
    bool (*start)(hippo_memory *memory, hippo_memory_call *call);
    void (*cancel)(hippo_memory *memory, hippo_memory_call *call);
    void (*close)(hippo_memory *memory);
} hippo_memory_backend;
struct hippo_memory {
    const hippo_memory_backend *backend;
    void (*closed)(void *userdata); /* may be set for the embedded store, which calls it once its files are closed */
    void *userdata;
};

/* False if memory ran out, in which case `done` is not called. Calls on one fabric of the embedded store run in order.
 */
static inline bool hippo_memory_start(hippo_memory *memory, hippo_memory_call *call) {
    return memory->backend->start(memory, call);
}

/* Asks a call that is not yet done to end early. It still completes, and a write may still take effect. */
static inline void hippo_memory_cancel(hippo_memory *memory, hippo_memory_call *call) {
    memory->backend->cancel(memory, call);
}

/* Calls under way still complete, as the loop runs; then the back end frees itself. */
static inline void hippo_memory_close(hippo_memory *memory) {
    if (memory) memory->backend->close(memory);
}

#endif

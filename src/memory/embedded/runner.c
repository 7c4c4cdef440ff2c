#include "memory/embedded/runner.h"

#include "base/time.h"
#include "memory/embedded/concepts.h"
#include "memory/embedded/fabric.h"
#include "memory/embedded/operations.h"
#include "memory/embedded/sources.h"
#include "memory/embedded/sql.h"

#include <stdlib.h>

enum { BULK_BYTES = 1 << 20 };

enum {
    CREATES = 1,   /* makes its fabric, if the call allows that */
    ALONE = 2,     /* has a transaction to itself */
    UNSYNCED = 4,  /* does not wait for the disk */
    BATCHABLE = 8, /* may be a part of a batch */
    SOURCED = 16,  /* records its `origin` as the source of what it writes */
};

static hippo_txn_operation op_batch, op_create_fabric, op_delete_fabric;

static const struct {
    hippo_txn_operation *run;
    unsigned traits;
} handlers[HIPPO_MEMORY_OP_COUNT] = {
    [HIPPO_MEMORY_OP_CREATE_FABRIC] = {op_create_fabric, CREATES | ALONE},
    [HIPPO_MEMORY_OP_DELETE_FABRIC] = {op_delete_fabric, ALONE},
    [HIPPO_MEMORY_OP_STATS] = {hippo_op_stats, 0},
    [HIPPO_MEMORY_OP_INGEST] = {hippo_op_ingest, SOURCED | CREATES | BATCHABLE},
    [HIPPO_MEMORY_OP_LINK] = {hippo_op_link, SOURCED | CREATES | BATCHABLE},
    [HIPPO_MEMORY_OP_DELETE_EDGES] = {hippo_op_delete_edges, BATCHABLE},
    [HIPPO_MEMORY_OP_EVENT] = {hippo_op_event, SOURCED | CREATES | BATCHABLE},
    [HIPPO_MEMORY_OP_THINK] = {hippo_op_think, 0},
    [HIPPO_MEMORY_OP_QUERY] = {hippo_op_query, 0},
    [HIPPO_MEMORY_OP_LIST_CONCEPTS] = {hippo_op_list_concepts, 0},
    [HIPPO_MEMORY_OP_SEARCH] = {hippo_op_search, 0},
    [HIPPO_MEMORY_OP_SEMANTIC_INDEX] = {hippo_op_semantic_index, 0},
    [HIPPO_MEMORY_OP_INSPECT] = {hippo_op_inspect, 0},
    [HIPPO_MEMORY_OP_GRAPH] = {hippo_op_graph, 0},
    [HIPPO_MEMORY_OP_FACTS] = {hippo_op_facts, 0},
    [HIPPO_MEMORY_OP_TIMELINE] = {hippo_op_timeline, 0},
    [HIPPO_MEMORY_OP_CLUSTERS] = {hippo_op_clusters, 0},
    [HIPPO_MEMORY_OP_LOG_CONVERSATION] = {hippo_op_log_conversation, CREATES | UNSYNCED | BATCHABLE},
    [HIPPO_MEMORY_OP_CONVERSATIONS] = {hippo_op_conversations, 0},
    [HIPPO_MEMORY_OP_RECENT_INGESTS] = {hippo_op_recent_ingests, 0},
    [HIPPO_MEMORY_OP_IDENTITY_STATUS] = {hippo_op_identity_status, 0},
    [HIPPO_MEMORY_OP_IDENTITY_LOG] = {hippo_op_identity_log, 0},
    [HIPPO_MEMORY_OP_START_IDENTITY] = {hippo_op_identity_scheduler, 0},
    [HIPPO_MEMORY_OP_STOP_IDENTITY] = {hippo_op_identity_scheduler, 0},
    [HIPPO_MEMORY_OP_CONFLICTS] = {hippo_op_conflicts, 0},
    [HIPPO_MEMORY_OP_CONFLICT] = {hippo_op_conflict, 0},
    [HIPPO_MEMORY_OP_RESOLVE_CONFLICT] = {hippo_op_resolve_conflict, 0},
    [HIPPO_MEMORY_OP_UNDO_MERGE] = {hippo_op_undo_merge, 0},
    [HIPPO_MEMORY_OP_FACT_HISTORY] = {hippo_op_fact_history, 0},
    [HIPPO_MEMORY_OP_RECALL] = {hippo_op_recall, 0},
    [HIPPO_MEMORY_OP_BATCH] = {op_batch, SOURCED | CREATES},
    [HIPPO_MEMORY_OP_IMPORT] = {hippo_op_import, CREATES | ALONE},
    [HIPPO_MEMORY_OP_EXPORT] = {hippo_op_export, ALONE},
    [HIPPO_MEMORY_OP_ERASE] = {hippo_op_erase, ALONE},
    [HIPPO_MEMORY_OP_UNEMBEDDED] = {hippo_op_unembedded, 0},
    [HIPPO_MEMORY_OP_SET_EMBEDDINGS] = {hippo_op_set_embeddings, UNSYNCED},
};

/* The calls from `first` up to, but not including, `end`. */
typedef struct {
    hippo_runner *runner;
    const char *name;
    hippo_fabric **fabric;
    hippo_list *first, *end;
} group;

#define EACH_CALL(at, g) for (hippo_list * (at) = (g)->first; (at) != (g)->end; (at) = (at)->next)

static hippo_memory_call *call_at(const hippo_list *link) {
    return HIPPO_CONTAINER(link, hippo_queued_call, link)->call;
}

static bool has(const hippo_memory_call *call, unsigned trait) {
    return handlers[call->op].traits & trait;
}

static void op_create_fabric(hippo_txn *t, const hippo_json *args) {
    hippo_reply_text(t, "name", hippo_arg_required(t, args, "name"));
}

static void op_delete_fabric(hippo_txn *t, const hippo_json *args) {
    (void)args;
    hippo_reply_text(t, "deleted", t->call->fabric);
    hippo_reply_bool(t, "db_deleted", true);
    hippo_reply_bool(t, "search_index_deleted", true);
    hippo_reply_text(t, "search_index", t->call->fabric);
}

static void op_batch(hippo_txn *t, const hippo_json *args) {
    const hippo_json *calls = hippo_arg_list(t, args, "calls", HIPPO_JSON_OBJECT);
    t->in_batch = true;
    t->part = "call";
    hippo_reply_open(t, "results", '[');
    HIPPO_JSON_EACH(item, calls) {
        t->part_number++;
        const char *name = hippo_arg_required(t, item, "op");
        const hippo_memory_operation *operation = hippo_memory_operation_find(name);
        if (!operation || !(handlers[operation->op].traits & BATCHABLE)) {
            hippo_txn_fail(t, HIPPO_MEMORY_INVALID, "'%s' cannot be a part of a batch", name);
        }
        if (!hippo_txn_advance(t) || !operation) break;
        hippo_reply_open(t, NULL, '{');
        if (handlers[operation->op].traits & SOURCED && !hippo_arg_given(args, "origin")) { /* it may have its own */
            hippo_sources_run(t, handlers[operation->op].run, hippo_arg_object(t, item, "args"));
        } else {
            handlers[operation->op].run(t, hippo_arg_object(t, item, "args"));
        }
        hippo_reply_close(t, '}');
    }
    hippo_reply_close(t, ']');
    t->part = NULL;
}

void hippo_runner_answer(hippo_txn *t) {
    hippo_buf_add_char(&t->out, '}');
    hippo_txn_check_memory(t, !t->out.failed);
    if (!hippo_txn_ok(t)) hippo_buf_add_char(&t->problem, '}');
    hippo_buf *result = hippo_txn_ok(t) ? &t->out : &t->problem;
    free(t->call->output);
    t->call->status = t->status;
    t->call->output = NULL;
    t->call->output_len = 0;
    if (!result->failed) {
        t->call->output = (char *)hippo_buf_text(result);
        t->call->output_len = result->len;
        *result = (hippo_buf){0};
    }
    hippo_txn_free(t);
}

static hippo_txn txn_of(const group *g, hippo_list *link) {
    hippo_queued_call *queued = HIPPO_CONTAINER(link, hippo_queued_call, link);
    return (hippo_txn){
        .fabric = *g->fabric,
        .analyzer = g->runner->analyzer,
        .call = queued->call,
        .cancelled = &queued->cancelled,
        .now = hippo_time_now_us() / 1000,
    };
}

static void run_operation(hippo_txn *t) {
    const hippo_memory_call *call = t->call;
    hippo_error error;
    hippo_str input = call->input_len ? (hippo_str){call->input, call->input_len} : HIPPO_STR("{}");
    const hippo_json *args = hippo_json_parse(&t->arena, input, &error);
    if (!args) {
        hippo_txn_fail(t, error.status == HIPPO_NO_MEMORY ? HIPPO_MEMORY_FAILED : HIPPO_MEMORY_INVALID, "%s",
                       error.message);
    } else if (args->kind != HIPPO_JSON_OBJECT) {
        hippo_txn_fail(t, HIPPO_MEMORY_INVALID, "expected a JSON object");
    } else if (*t->cancelled) {
        hippo_txn_fail(t, HIPPO_MEMORY_CANCELLED, "cancelled");
    }
    hippo_buf_add_char(&t->out, '{');
    if (!hippo_txn_ok(t)) return;
    const char *language = hippo_memory_writes(call->op) ? hippo_arg_text(t, args, "language", NULL) : NULL;
    if (language) hippo_fabric_set_language(t, language);
    if (call->op == HIPPO_MEMORY_OP_ERASE || (hippo_memory_writes(call->op) && !t->fabric->meta.cleared)) {
        t->fabric->meta.cleared = t->now;
    }
    if (has(call, SOURCED)) {
        hippo_sources_run(t, handlers[call->op].run, args);
    } else {
        handlers[call->op].run(t, args);
    }
    if (hippo_memory_writes(call->op)) hippo_concepts_settle(t);
}

static void close_fabric(const group *g) {
    hippo_fabric_close(*g->fabric);
    *g->fabric = NULL;
}

static hippo_fabric *blank_of(hippo_txn *t, hippo_runner *runner) {
    if (!runner->blank && hippo_txn_ok(t)) {
        hippo_fabric_open_in_memory(t);
        runner->blank = t->fabric;
    }
    t->fabric = NULL;
    return runner->blank;
}

/* Opens the fabric, or makes it if the first call may. It stays NULL if it is absent. */
static void open_fabric(hippo_txn *t, const group *g) {
    const char *dir = g->runner->dir;
    t->fabric = NULL;
    hippo_fabric_check_name(t, g->name);
    if (dir) hippo_fabric_open(t, dir, g->name);
    bool create = has(t->call, CREATES) && (t->call->create || t->call->op == HIPPO_MEMORY_OP_CREATE_FABRIC);
    while (create && !t->fabric && hippo_txn_ok(t)) {
        if (dir) {
            hippo_fabric_create(t, dir, g->name, blank_of(t, g->runner));
            hippo_fabric_open(t, dir, g->name);
        } else {
            hippo_fabric_open_in_memory(t);
        }
    }
    *g->fabric = t->fabric;
}

static void begin(hippo_txn *t, const group *g) {
    hippo_fabric_access access = HIPPO_FABRIC_READ;
    EACH_CALL(link, g) {
        hippo_fabric_access needed = has(call_at(link), UNSYNCED) ? HIPPO_FABRIC_WRITE : HIPPO_FABRIC_WRITE_SYNCED;
        if (hippo_memory_writes(call_at(link)->op) && needed > access) access = needed;
    }
    for (;;) {
        if (!*g->fabric) open_fabric(t, g);
        if (!*g->fabric || hippo_fabric_begin(t, access)) return;
        close_fabric(g);
    }
}

/* Answers the first call, whose fabric does not exist. */
static void answer_absent(hippo_txn *t, const group *g) {
    if (t->call->op == HIPPO_MEMORY_OP_DELETE_FABRIC) {
        hippo_txn_fail(t, HIPPO_MEMORY_FABRIC_NOT_FOUND, "fabric not found: %s", g->name);
    } else if (!t->call->create) {
        hippo_txn_fail(t, HIPPO_MEMORY_FABRIC_NOT_FOUND, "Fabric '%s' not found", g->name);
    } else if ((t->fabric = blank_of(t, g->runner))) {
        hippo_fabric_begin(t, HIPPO_FABRIC_READ);
        t->fabric->traversals = 0;
        run_operation(t);
        if (hippo_memory_writes(t->call->op) || !hippo_txn_ok(t)) {
            hippo_fabric_rollback(t->fabric);
        } else {
            hippo_fabric_commit(t);
        }
    }
    hippo_runner_answer(t);
}

/* Runs the calls and commits. False if nothing was committed, though `t` may not say so: a call's own failure is its
 * answer. */
static bool run_calls(hippo_txn *t, const group *g) {
    EACH_CALL(link, g) {
        if (!hippo_txn_ok(t)) return false;
        hippo_txn one = txn_of(g, link);
        run_operation(&one);
        hippo_runner_answer(&one);
        hippo_memory_call *call = call_at(link);
        bool harmless = !hippo_memory_writes(call->op) &&
                        (call->status == HIPPO_MEMORY_INVALID || call->status == HIPPO_MEMORY_NOT_FOUND);
        if (call->status != HIPPO_MEMORY_OK && !harmless) return false;
    }
    if (t->call->op == HIPPO_MEMORY_OP_DELETE_FABRIC) {
        if (g->runner->dir) hippo_fabric_remove(t, g->runner->dir, g->name);
        close_fabric(g);
        return hippo_txn_ok(t);
    }
    if (t->call->op == HIPPO_MEMORY_OP_ERASE && t->fabric->previews) {
        hippo_fabric_rollback(t->fabric);
        return true;
    }
    hippo_fabric_commit(t);
    if (t->call->op == HIPPO_MEMORY_OP_ERASE) hippo_fabric_scrub(t);
    return hippo_txn_ok(t);
}

static void set_cache(hippo_fabric *fabric, const char *pragma) {
    if (fabric) sqlite3_exec(fabric->db, pragma, NULL, NULL, NULL);
}

/* Returns the first call that is still to be answered: the group's own first if its calls must be tried one by one. */
static hippo_list *run_group(const group *g) {
    hippo_txn t = txn_of(g, g->first);
    if (!g->runner->analyzer) g->runner->analyzer = t.analyzer = hippo_analyzer_new();
    hippo_txn_check_memory(&t, t.analyzer != NULL);
    begin(&t, g);
    if (!*g->fabric) {
        answer_absent(&t, g);
        return g->first->next;
    }
    bool bulk = t.call->input_len > BULK_BYTES;
    if (bulk) set_cache(*g->fabric, "PRAGMA cache_size = -262144");
    bool committed = run_calls(&t, g);
    if (!committed && *g->fabric) hippo_fabric_rollback(*g->fabric);
    if (bulk) set_cache(*g->fabric, HIPPO_FABRIC_USUAL_CACHE);
    bool alone = g->first->next == g->end;
    if (alone && !hippo_txn_ok(&t)) {
        hippo_runner_answer(&t);
    } else {
        hippo_txn_free(&t);
    }
    return committed || alone ? g->end : g->first;
}

static void answer_without_fabric(hippo_runner *runner, hippo_memory_call *call) {
    hippo_txn t = {.call = call};
    hippo_reply_open(&t, NULL, '{');
    if (call->op == HIPPO_MEMORY_OP_HEALTH) {
        hippo_reply_text(&t, "status", "ok");
    } else {
        hippo_reply_open(&t, "fabrics", '[');
        if (runner->dir) hippo_fabric_list(&t, runner->dir);
        hippo_reply_close(&t, ']');
    }
    hippo_runner_answer(&t);
}

static bool is_alone(const hippo_list *link) {
    const hippo_memory_call *call = call_at(link);
    return has(call, ALONE) || !handlers[call->op].run || call->input_len > BULK_BYTES;
}

void hippo_runner_run(hippo_runner *runner, const char *name, hippo_fabric **fabric, hippo_list *calls) {
    bool together = true;
    for (group g = {runner, name, fabric, calls->next, NULL}; g.first != calls;) {
        g.end = g.first->next;
        if (!handlers[call_at(g.first)->op].run) {
            answer_without_fabric(runner, call_at(g.first));
            g.first = g.end;
            continue;
        }
        while (together && g.end != calls && !is_alone(g.first) && !is_alone(g.end)) g.end = g.end->next;
        hippo_list *next = run_group(&g);
        if (next == g.first) together = false;
        g.first = next;
    }
}

void hippo_runner_free(hippo_runner *runner) {
    hippo_analyzer_free(runner->analyzer);
    hippo_fabric_close(runner->blank);
}

/* Making and deleting edges. A deleted edge is only retired, so that `asOf` still finds it. */
#include "memory/embedded/concepts.h"
#include "memory/embedded/operations.h"
#include "memory/embedded/sql.h"

#define LIVE_EDGE "target = ?2 AND type = ?3 AND source = ?1 AND retired IS NULL"

enum { ANY_TYPE = -1 };

const char *const hippo_edge_type_names[] = {"RELATED_TO", "SIMILAR_TO", "IS_A", "CATEGORY_INCLUDES", "PRECEDES", NULL};

static bool has_inverse(hippo_edge edge) {
    return edge.type == HIPPO_EDGE_IS_A || edge.type == HIPPO_EDGE_CATEGORY_INCLUDES;
}

static hippo_edge inverse_of(hippo_edge edge) {
    hippo_edge inverse = edge;
    inverse.source = edge.target;
    inverse.target = edge.source;
    inverse.type = edge.type == HIPPO_EDGE_IS_A ? HIPPO_EDGE_CATEGORY_INCLUDES : HIPPO_EDGE_IS_A;
    return inverse;
}

static void retire(hippo_txn *t, hippo_edge edge) {
    HIPPO_RUN(t, "UPDATE edge INDEXED BY edge_target SET retired = max(written, ?4) WHERE " LIVE_EDGE, edge.source,
              edge.target, edge.type, t->now);
}

/* The row of the edge that is there now: id, from, to, edgeType, and then its weight and whether a rule made it. */
static sqlite3_stmt *find(hippo_txn *t, hippo_edge edge) {
    sqlite3_stmt *row =
        HIPPO_QUERY(t,
                    "SELECT " HIPPO_SQL_EDGE_ID " AS id, (SELECT label FROM concept WHERE id = ?1) AS \"from\","
                    " (SELECT label FROM concept WHERE id = ?2) AS \"to\", " HIPPO_SQL_EDGE_TYPE " AS edgeType, weight,"
                    " made_by IS 0 AS \"-\", description AS \"-\" FROM edge e INDEXED BY edge_target WHERE " LIVE_EDGE,
                    edge.source, edge.target, edge.type);
    return hippo_sql_next(t, row) ? row : NULL;
}

bool hippo_edge_add(hippo_txn *t, hippo_edge edge) {
    if (HIPPO_RUN(t, "SELECT 1 FROM edge INDEXED BY edge_target WHERE " LIVE_EDGE, edge.source, edge.target,
                  edge.type)) {
        return false;
    }
    HIPPO_RUN(t, "INSERT INTO edge VALUES(?, ?, ?, ?, ?, ?, NULL, iif(?, 0, NULL), NULL, nullif(?, ''))", edge.source,
              edge.weight, ++t->fabric->meta.last_edge, edge.target, edge.type, t->now, edge.by_rule, edge.description);
    return true;
}

static int64_t link_end(hippo_txn *t, const hippo_json *args, const char *key) {
    const char *name = hippo_arg_required(t, args, key);
    int64_t concept = hippo_concept_find(t, name, true, false);
    return concept ? concept : hippo_concept_create(t, name, NULL);
}

/* A link that someone asks for takes the place of one that a rule made. */
static bool put(hippo_txn *t, hippo_edge edge, bool replace) {
    if (hippo_edge_add(t, edge)) return true;
    sqlite3_stmt *old = find(t, edge);
    if (!old) return false;
    bool differs =
        sqlite3_column_double(old, 4) != edge.weight || !hippo_str_is(hippo_sql_str(old, 6), edge.description);
    if (sqlite3_column_int(old, 5) || (replace && differs)) retire(t, edge);
    return hippo_edge_add(t, edge);
}

void hippo_op_link(hippo_txn *t, const hippo_json *args) {
    static const char *const statuses[] = {"CONSOLIDATED", NULL};
    hippo_arg_choice(t, args, "edge_status", statuses, 0);
    hippo_edge edge = {
        .type = hippo_arg_choice(t, args, "edge_type", hippo_edge_type_names, HIPPO_EDGE_RELATED_TO),
        .weight = hippo_arg_fraction(t, args, "weight", 0.5),
        .description = hippo_arg_text(t, args, "description", ""),
    };
    edge.source = link_end(t, args, "from");
    edge.target = link_end(t, args, "to");
    bool replace = hippo_arg_bool(t, args, "replace", false);
    hippo_reply_bool(t, "created", put(t, edge, replace));
    if (has_inverse(edge)) put(t, inverse_of(edge), replace);
    sqlite3_stmt *row = find(t, edge);
    if (row) hippo_reply_columns(t, row);
    sqlite3_reset(row);
    hippo_reply_text(t, "edgeStatus", statuses[0]);
}

typedef struct {
    bool cascade;
    int64_t deleted, inverses;
    hippo_buf missing;
} deletion;

static bool delete_one(hippo_txn *t, deletion *job, hippo_edge edge, bool is_inverse) {
    sqlite3_stmt *row = find(t, edge);
    if (!row) return false;
    hippo_reply_open(t, NULL, '{');
    hippo_reply_columns(t, row);
    hippo_reply_bool(t, "inverse", is_inverse);
    hippo_reply_close(t, '}');
    sqlite3_reset(row);
    retire(t, edge);
    job->deleted++;
    job->inverses += is_inverse;
    return true;
}

static bool delete_with_inverse(hippo_txn *t, deletion *job, hippo_edge edge) {
    if (!delete_one(t, job, edge, false)) return false;
    if (job->cascade && has_inverse(edge)) delete_one(t, job, inverse_of(edge), true);
    return true;
}

static void delete_between(hippo_txn *t, deletion *job, int64_t from, int64_t to) {
    bool spared[HIPPO_EDGE_PRECEDES + 1] = {false}; /* inverses that the caller wants kept */
    for (hippo_edge edge = {.source = from, .target = to}; edge.type <= HIPPO_EDGE_PRECEDES; edge.type++) {
        if (delete_with_inverse(t, job, edge) && has_inverse(edge)) spared[inverse_of(edge).type] = true;
    }
    for (hippo_edge edge = {.source = to, .target = from}; edge.type <= HIPPO_EDGE_PRECEDES; edge.type++) {
        if (!spared[edge.type]) delete_with_inverse(t, job, edge);
    }
}

static void note_missing(deletion *job, const char *name) {
    hippo_json_write_comma(&job->missing);
    hippo_json_write_string(&job->missing, hippo_str_of(name));
}

static void delete_by_id(hippo_txn *t, deletion *job, const char *id) {
    sqlite3_stmt *row = HIPPO_QUERY(t,
                                    "SELECT source, target, type FROM edge e WHERE source = CAST(substr(?1, 2) AS INT)"
                                    " AND retired IS NULL AND " HIPPO_SQL_EDGE_ID " = ?1",
                                    id);
    if (!hippo_sql_next(t, row)) {
        note_missing(job, id);
        return;
    }
    hippo_edge edge = {sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1), .type = sqlite3_column_int(row, 2)};
    sqlite3_reset(row);
    delete_with_inverse(t, job, edge);
}

static int64_t selected_end(hippo_txn *t, deletion *job, const hippo_json *selector, const char *key) {
    const char *name = hippo_arg_required(t, selector, key);
    int64_t concept = hippo_concept_find(t, name, true, false);
    if (!concept) note_missing(job, name);
    return concept;
}

static void delete_selected(hippo_txn *t, deletion *job, const hippo_json *selector) {
    if (hippo_arg_given(selector, "id")) {
        delete_by_id(t, job, hippo_arg_required(t, selector, "id"));
        return;
    }
    int type = hippo_arg_choice(t, selector, "edge_type", hippo_edge_type_names, ANY_TYPE);
    int64_t from = selected_end(t, job, selector, "from"), to = selected_end(t, job, selector, "to");
    if (!from || !to) return;
    if (type == ANY_TYPE) {
        delete_between(t, job, from, to);
    } else {
        delete_with_inverse(t, job, (hippo_edge){from, to, .type = type});
    }
}

void hippo_op_delete_edges(hippo_txn *t, const hippo_json *args) {
    deletion job = {.cascade = hippo_arg_bool(t, args, "cascadeInverse", true)};
    const hippo_json *selectors = hippo_arg_list(t, args, "edges", HIPPO_JSON_OBJECT);
    hippo_reply_open(t, "deleted", '[');
    if (!hippo_arg_given(args, "edges")) delete_selected(t, &job, args);
    HIPPO_JSON_EACH(selector, selectors) delete_selected(t, &job, selector);
    hippo_reply_close(t, ']');
    hippo_reply_int(t, "deletedCount", job.deleted);
    hippo_reply_int(t, "inversesRemoved", job.inverses);
    const char *missing = hippo_txn_keep(t, &job.missing);
    hippo_buf *report = &t->out;
    if (!hippo_arg_bool(t, args, "ignoreMissing", false) && *missing && hippo_txn_ok(t)) {
        hippo_txn_fail(t, HIPPO_MEMORY_NOT_FOUND, "no edge was deleted, since these do not exist: %s", missing);
        report = &t->problem;
    }
    hippo_buf_printf(report, ",\"notFound\":[%s]", missing);
}

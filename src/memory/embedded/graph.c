/* The graph: all of it in brief or, given a `limit`, a part of it in full and as it was at `asOf`. */
#include "memory/embedded/concepts.h"
#include "memory/embedded/operations.h"
#include "memory/embedded/thought.h"

#define EDGE_COLUMNS                                                                                                   \
    HIPPO_SQL_EDGE_ID " AS id, a.uid AS fromId, b.uid AS toId, weight, " HIPPO_SQL_EDGE_TYPE                           \
                      " AS edgeType, e.description"                                                                    \
                      " FROM edge e CROSS JOIN concept a ON a.id = source CROSS JOIN concept b ON b.id = target"

enum { HOPS = 2 };

static void reply_whole(hippo_txn *t) {
    hippo_reply_rows(t, "concepts",
                     HIPPO_QUERY(t, "SELECT uid AS id, label, type, tags AS \"tags$\", mentions AS activationCount"
                                    " FROM concept WHERE merged_into IS NULL ORDER BY concept.id"));
    hippo_reply_rows(t, "edges", HIPPO_QUERY(t, "SELECT " EDGE_COLUMNS " WHERE retired IS NULL"));
}

/* A query string has no lists, so the types come with commas between them. */
static const hippo_json *excluded_types(hippo_txn *t, const hippo_json *args) {
    hippo_buf list = {0};
    hippo_buf_add_char(&list, '[');
    for (const char *at = hippo_arg_text(t, args, "excludeTypes", ""); *at; at += strspn(at, ", ")) {
        size_t len = strcspn(at, ",");
        hippo_json_write_comma(&list);
        hippo_json_write_string(&list, (hippo_str){at, len});
        at += len;
    }
    hippo_buf_add_char(&list, ']');
    return hippo_txn_parse(t, hippo_txn_keep(t, &list));
}

static void choose_newest(hippo_txn *t, hippo_thought *thought) {
    sqlite3_stmt *rows = HIPPO_QUERY(
        t, "SELECT id, type FROM concept WHERE written <= ?1 AND (merged IS NULL OR merged > ?1) ORDER BY id DESC",
        thought->as_of);
    while ((int64_t)thought->results.count < thought->plan.limit && hippo_sql_next(t, rows)) {
        if (hippo_list_has(thought->excluded_types, hippo_sql_text(rows, 1))) continue;
        hippo_scores_at(&thought->results, sqlite3_column_int64(rows, 0));
    }
}

static void reply_edges_among(hippo_txn *t, const hippo_scores *concepts, int64_t as_of) {
    hippo_buf list = {0};
    HIPPO_SCORES_EACH(item, concepts) hippo_buf_printf(&list, "%s%lld", list.len ? "," : "", (long long)item->doc);
    hippo_reply_rows(t, "edges",
                     HIPPO_QUERY(t,
                                 "WITH shown AS (SELECT value FROM json_each('[' || ?1 || ']')) SELECT " EDGE_COLUMNS
                                 " WHERE source IN shown AND +target IN shown AND e.written <= ?2 AND"
                                 " (retired IS NULL OR retired > ?2)",
                                 hippo_txn_keep(t, &list), as_of));
}

static void reply_part(hippo_txn *t, const hippo_json *args) {
    int64_t limit = hippo_arg_count(t, args, "limit", 0);
    hippo_thought thought = {
        .about = hippo_str_of(hippo_arg_text(t, args, "query", "")),
        .plan = {.seeds = HIPPO_SEED_EXACT | HIPPO_SEED_LEXICAL | HIPPO_SEED_TEMPORAL,
                 .hops = HOPS,
                 .limit = limit + 1},
        .excluded_types = excluded_types(t, args),
        .as_of = hippo_arg_time(t, args, "asOf", HIPPO_PRESENT),
    };
    (thought.about.len ? hippo_thought_run : choose_newest)(t, &thought);
    bool truncated = (int64_t)thought.results.count > limit;
    hippo_scores_keep_best(&thought.results, (size_t)limit); /* the newest, where all score the same */
    hippo_reply_open(t, "concepts", '[');
    HIPPO_SCORES_EACH(item, &thought.results) {
        hippo_reply_open(t, NULL, '{');
        hippo_concept_reply_card(t, item->doc, thought.as_of, NULL);
        hippo_reply_close(t, '}');
    }
    hippo_reply_close(t, ']');
    reply_edges_among(t, &thought.results, thought.as_of);
    hippo_reply_bool(t, "truncated", truncated);
    hippo_thought_reply_as_of(t, thought.as_of);
    hippo_thought_free(t, &thought);
}

void hippo_op_graph(hippo_txn *t, const hippo_json *args) {
    if (hippo_arg_given(args, "limit")) {
        reply_part(t, args);
    } else {
        reply_whole(t);
    }
}

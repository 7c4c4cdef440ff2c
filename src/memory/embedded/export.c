/* A fabric as JSON Lines: a header, a record for each row, and an end that shows the file to be whole. Records refer
 * to each other by `n`. The index and the embeddings are left out, being made from the rest. */
#include "memory/embedded/concepts.h"
#include "memory/embedded/operations.h"
#include "memory/embedded/sources.h"
#include "memory/embedded/sql.h"

static const char *const queries[] = {
    "SELECT 'concept' AS record, id AS n, uid AS id, label, type, nullif(description, '') AS description,"
    " nullif(tags, '[]') AS \"tags$\", nullif(aliases, '[]') AS \"aliases$\", nullif(properties, '{}') AS"
    " \"properties$\", mentions, written AS \"writtenAt@\", nullif(updated, written) AS "
    "\"updatedAt@\"," HIPPO_SQL_SOURCES("c.id", "'made', 'named'", "0") " AS \"sources$\" FROM concept c ORDER BY n",

    "SELECT 'conflict' AS record, id AS n, a, b, status, confidence, reasoning, kept, reason, written AS"
    " \"writtenAt@\", resolved AS \"resolvedAt@\" FROM conflict",

    "SELECT 'decision' AS record, conflict, action, survivor, reason, written AS \"writtenAt@\" FROM decision",

    "SELECT 'fact' AS record, concept, attribute, value, nullif(multi, 0) AS \"multi?\", happened AS \"time@\","
    " written AS \"writtenAt@\", retired AS \"retiredAt@\", made_by AS madeBy," HIPPO_SQL_SOURCES(
        "f.concept", "'fact', 'said'", "f.id") " AS \"sources$\" FROM fact f",

    "SELECT 'event' AS record, concept, date, event, nullif(detail, '') AS detail, nullif(tags, '[]') AS \"tags$\","
    " written AS \"writtenAt@\", made_by AS madeBy," HIPPO_SQL_SOURCES("e.concept", "'event'",
                                                                       "e.id") " AS \"sources$\" FROM event e",

    "SELECT 'edge' AS record, serial AS n, source AS \"from\", target AS \"to\", " HIPPO_SQL_EDGE_TYPE
    " AS type, weight,"
    " description, written AS \"writtenAt@\", retired AS \"retiredAt@\", made_by AS madeBy, retired_by AS retiredBy"
    " FROM edge e",

    "SELECT 'turn' AS record, uid AS id, text, caption, speaker, happened AS \"time@\", name AS session, written AS"
    " \"writtenAt@\", nullif(traits & 4, 0) AS \"logged?\", score, replied AS \"llmReplied?\", rounds AS roundCount,"
    " tools AS \"toolsUsed$\", metadata AS \"metadata$\", nullif(reply NOT NULL, 0) AS \"answered?\" FROM turn u"
    " CROSS JOIN session s ON s.id = place >> 32 LEFT JOIN exchange ON request = u.id ORDER BY u.id",
};

/* Moves the line that was written after `start` into the string that ends there. */
static void escape_line(hippo_txn *t, size_t start, hippo_buf *scratch) {
    hippo_buf_add_text(&t->out, "}\n");
    hippo_buf_clear(scratch);
    if (t->out.failed) return;
    hippo_json_write_escaped(scratch, (hippo_str){t->out.data + start, t->out.len - start});
    t->out.len = start;
    hippo_buf_add(&t->out, scratch->data, scratch->len);
    hippo_txn_check_memory(t, !scratch->failed);
}

static void write_mark(hippo_txn *t, const char *record, const char *key, int64_t number, hippo_buf *scratch) {
    size_t start = t->out.len;
    hippo_buf_add_char(&t->out, '{');
    hippo_reply_text(t, "record", record);
    hippo_reply_int(t, key, number);
    escape_line(t, start, scratch);
}

void hippo_op_export(hippo_txn *t, const hippo_json *args) {
    (void)args;
    hippo_buf scratch = {0};
    int64_t records = 0;
    hippo_reply_open(t, "text", '"');
    write_mark(t, "hippo_memory_export", "version", HIPPO_EXPORT_VERSION, &scratch);
    for (size_t i = 0; i < HIPPO_COUNT(queries); i++) {
        for (sqlite3_stmt *rows = HIPPO_QUERY(t, queries[i]); hippo_sql_next(t, rows) && hippo_txn_advance(t);
             records++) {
            size_t start = t->out.len;
            hippo_buf_add_char(&t->out, '{');
            hippo_reply_columns(t, rows);
            escape_line(t, start, &scratch);
        }
    }
    write_mark(t, "end", "records", records, &scratch);
    hippo_reply_close(t, '"');
    hippo_reply_int(t, "records", records);
    hippo_txn_release_buf(t, &scratch);
}

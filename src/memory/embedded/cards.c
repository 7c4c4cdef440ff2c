/* How a concept is shown in a reply. */
#include "memory/embedded/concepts.h"
#include "memory/embedded/sql.h"

#define SHOWN_EVENTS "20"

static const char *first_text(hippo_txn *t, sqlite3_stmt *row) {
    return hippo_sql_next(t, row) ? hippo_txn_copy(t, hippo_sql_str(row, 0)) : "";
}

const char *hippo_concept_label(hippo_txn *t, int64_t concept) {
    return first_text(t, HIPPO_QUERY(t, "SELECT label FROM concept WHERE id = ?", concept));
}

const char *hippo_concept_identity(hippo_txn *t, int64_t concept) {
    return first_text(t, HIPPO_QUERY(t, "SELECT " HIPPO_SQL_IDENTITY " FROM concept c WHERE id = ?", concept));
}

static void reply_conflict_properties(hippo_txn *t, int64_t concept) {
    hippo_reply_text(t, "_identity_status", hippo_concept_identity(t, concept));
    sqlite3_stmt *row = HIPPO_QUERY(
        t,
        "WITH mine AS (SELECT status, kept, a + b - ?1 AS other FROM conflict WHERE a = ?1 OR b = ?1) SELECT"
        " nullif((SELECT json_group_array(label) FROM mine JOIN concept ON id = other WHERE kept = ?1), '[]')"
        " AS \"_recently_merged_from$\","
        " nullif((SELECT json_group_array(DISTINCT f.attribute) FROM mine, fact f, fact g WHERE status = 'PENDING'"
        " AND f.concept = ?1 AND g.concept = other AND g.key = f.key AND f.retired IS NULL AND g.retired IS NULL"
        " AND f.value <> g.value), '[]') AS \"_identity_conflict_keys$\"",
        concept);
    if (hippo_sql_next(t, row)) hippo_reply_columns(t, row);
}

static void reply_row(hippo_txn *t, int64_t concept, hippo_buf *prose) {
    sqlite3_stmt *row = HIPPO_QUERY(
        t,
        "SELECT uid AS id, label, type, description, tags AS \"tags$\", aliases AS \"aliases$\", properties AS \"-\","
        " EXISTS(SELECT 1 FROM conflict WHERE a = ?1) OR EXISTS(SELECT 1 FROM conflict WHERE b = ?1) AS \"-\""
        " FROM concept WHERE id = ?1",
        concept);
    if (!hippo_sql_next(t, row)) return;
    hippo_reply_columns(t, row);
    hippo_str properties = hippo_sql_str(row, 6);
    if (properties.len) properties.len--; /* leaves the object open */
    hippo_reply_json(t, "properties", properties);
    if (sqlite3_column_int(row, 7)) {
        reply_conflict_properties(t, concept);
    } else {
        hippo_reply_text(t, "_identity_status", "DONE");
    }
    hippo_reply_close(t, '}');
    const char *description = hippo_sql_text(row, 3);
    if (prose) hippo_buf_printf(prose, "%s%s%s", hippo_sql_text(row, 1), *description ? ": " : "", description);
}

void hippo_concept_reply_row(hippo_txn *t, int64_t concept) {
    reply_row(t, concept, NULL);
}

/* The facts of one attribute. */
typedef struct {
    const char *key, *attribute, *past;
    hippo_buf values;
} attribute_values;

static void finish_attribute(hippo_txn *t, attribute_values *a, hippo_buf *past, hippo_buf *prose) {
    if (a->values.len) {
        hippo_reply_text(t, a->attribute, hippo_buf_text(&a->values));
        if (prose) hippo_buf_printf(prose, "; %s is %s", a->attribute, hippo_buf_text(&a->values));
        if (prose && a->past) hippo_buf_printf(prose, " (was %s)", a->past);
    }
    if (a->past) {
        hippo_json_write_key(past, a->attribute);
        hippo_json_write_string(past, hippo_str_of(a->past));
    }
    hippo_txn_release_buf(t, &a->values);
    *a = (attribute_values){0};
}

static sqlite3_stmt *facts_after(hippo_txn *t, int64_t concept, int64_t as_of, const char *key) {
    return HIPPO_QUERY(
        t,
        "SELECT key, attribute, value, retired <= ?2 FROM fact INDEXED BY fact_concept WHERE concept = ?1"
        " AND key > ?3 AND written <= ?2 ORDER BY key, retired, id",
        concept, as_of, key);
}

static void reply_facts(hippo_txn *t, int64_t concept, int64_t as_of, hippo_buf *prose) {
    sqlite3_stmt *rows = facts_after(t, concept, as_of, "");
    attribute_values a = {0};
    hippo_buf past = {0};
    hippo_reply_open(t, "facts", '{');
    while (hippo_sql_next(t, rows)) {
        if (!a.key || strcmp(a.key, hippo_sql_text(rows, 0)) != 0) {
            finish_attribute(t, &a, &past, prose);
            a.key = hippo_txn_copy(t, hippo_sql_str(rows, 0));
            a.attribute = hippo_txn_copy(t, hippo_sql_str(rows, 1));
        }
        if (a.past && as_of == HIPPO_PRESENT) { /* of a long history only the end is read */
            a.past =
                first_text(t, HIPPO_QUERY(t,
                                          "SELECT value FROM fact INDEXED BY fact_concept WHERE concept = ? AND key = ?"
                                          " ORDER BY retired DESC, id DESC LIMIT 1",
                                          concept, a.key));
            rows = facts_after(t, concept, as_of, a.key);
        } else if (sqlite3_column_int(rows, 3)) {
            a.past = hippo_txn_copy(t, hippo_sql_str(rows, 2));
        } else {
            hippo_buf_printf(&a.values, "%s%s", a.values.len ? ", " : "", hippo_sql_text(rows, 2));
        }
    }
    finish_attribute(t, &a, &past, prose);
    hippo_reply_close(t, '}');
    hippo_reply_open(t, "pastFacts", '{');
    hippo_buf_add(&t->out, past.data, past.len);
    hippo_reply_close(t, '}');
    hippo_txn_release_buf(t, &past);
}

void hippo_concept_reply_card(hippo_txn *t, int64_t concept, int64_t as_of, hippo_buf *prose) {
    reply_row(t, concept, prose);
    reply_facts(t, concept, as_of, prose);
    sqlite3_stmt *rows =
        HIPPO_QUERY(t,
                    "SELECT date, event, nullif(detail, '') AS detail FROM event WHERE concept = ?1 AND written <= ?2"
                    " ORDER BY date, id LIMIT -1 OFFSET (SELECT count(*) - " SHOWN_EVENTS
                    " FROM event WHERE concept = ?1 AND written <= ?2)",
                    concept, as_of);
    hippo_reply_open(t, "timeline", '[');
    while (hippo_sql_next(t, rows)) {
        hippo_reply_object(t, rows);
        if (prose) hippo_buf_printf(prose, "; on %s: %s", hippo_sql_text(rows, 0), hippo_sql_text(rows, 1));
    }
    hippo_reply_close(t, ']');
}

void hippo_concept_reply_fact_times(hippo_txn *t, int64_t concept) {
    sqlite3_stmt *rows = HIPPO_QUERY(t,
                                     "SELECT attribute, max(coalesce(happened, written)) FROM fact INDEXED BY fact_age"
                                     " WHERE concept = ? AND retired IS NULL GROUP BY attribute",
                                     concept);
    hippo_reply_open(t, "factTimes", '{');
    while (hippo_sql_next(t, rows)) hippo_reply_time(t, hippo_sql_text(rows, 0), sqlite3_column_int64(rows, 1));
    hippo_reply_close(t, '}');
}

/* The reads that list rather than rank. Concepts that were merged away are left out. */
#include "memory/embedded/concepts.h"
#include "memory/embedded/operations.h"
#include "memory/embedded/sources.h"
#include "memory/embedded/sql.h"

enum { HOUR_MS = 3600000 };

void hippo_op_stats(hippo_txn *t, const hippo_json *args) {
    (void)args;
    sqlite3_stmt *row = HIPPO_QUERY(
        t,
        "SELECT concepts - (SELECT count(*) FROM conflict WHERE kept) AS concepts,"
        " (SELECT count(*) FROM edge WHERE retired IS NULL) AS edges,"
        " (SELECT count(*) FROM fact WHERE retired IS NULL) AS facts, (SELECT count(*) FROM event) AS events,"
        " (SELECT count(*) FROM turn) AS turns, (SELECT count(*) FROM exchange) AS conversations,"
        " ? AS totalTraversals, 0 AS effectiveLearningRate, 0 AS brainCapacity,"
        " iif(dimensions, json_object('model', model, 'dimensions', dimensions), NULL) AS \"embedding$\""
        " FROM (SELECT ? AS concepts, ? AS dimensions, model FROM meta)",
        t->fabric->traversals, t->fabric->meta.concepts.docs, t->fabric->meta.dimensions);
    while (hippo_sql_next(t, row)) hippo_reply_columns(t, row);
}

static bool has_properties(hippo_txn *t, const char *stored, int64_t concept, const hippo_json *wanted) {
    if (!wanted) return true;
    hippo_arena arena = {0};
    const hippo_json *properties = hippo_json_parse(&arena, hippo_str_of(stored), NULL);
    hippo_txn_check_memory(t, properties != NULL);
    bool matches = true;
    HIPPO_JSON_EACH(member, wanted) {
        const hippo_json *value = hippo_json_get(properties, member->key.data);
        if (hippo_str_is(member->key, "_identity_status")) {
            matches = hippo_str_is(member->text, hippo_concept_identity(t, concept));
        } else {
            matches = value && hippo_str_equal(value->text, member->text);
        }
        if (!matches) break;
    }
    hippo_arena_free(&arena);
    return matches;
}

#define LISTING(of_type)                                                                                               \
    "SELECT id, properties, type FROM concept c WHERE " of_type " AND merged_into IS NULL"                             \
    " AND (?2 = '' OR instr(fold(label), ?2)) AND (?3 IS NULL OR (SELECT count(*) FROM json_each(c.tags) WHERE"        \
    " fold(value) IN (SELECT fold(value) FROM json_each(?3))) >= iif(?4, (SELECT count(DISTINCT fold(value)) FROM"     \
    " json_each(?3)), 1)) ORDER BY id"

/* For a person who searches: a part of a word matches anywhere in a concept. Names come first, then the latest. */
static sqlite3_stmt *browsed_concepts(hippo_txn *t, const char *part, int64_t as_of) {
    return HIPPO_QUERY(
        t,
        "SELECT id, properties, type FROM concept c WHERE written <= ?2 AND (merged IS NULL OR merged > ?2) AND (?1 = "
        "'' OR"
        " instr(fold(label || ' ' || ifnull(type, '') || ' ' || aliases || tags || description), ?1) OR EXISTS(SELECT "
        "1 FROM fact WHERE concept = c.id AND written <= ?2 AND"
        " instr(fold(attribute || ' ' || value), ?1)) OR EXISTS(SELECT 1 FROM event WHERE concept = c.id AND"
        " written <= ?2 AND instr(fold(event || ' ' || detail), ?1)))"
        " ORDER BY iif(?1 = '', 0, (fold(label) = ?1) + (instr(fold(label), ?1) > 0)) DESC, updated DESC, id DESC",
        part, as_of);
}

void hippo_op_list_concepts(hippo_txn *t, const hippo_json *args) {
    static const char *const modes[] = {"any", "all", NULL};
    int64_t limit = hippo_arg_count(t, args, "limit", 100), offset = hippo_arg_count(t, args, "offset", 0);
    int64_t as_of = hippo_arg_time(t, args, "asOf", HIPPO_PRESENT);
    bool is_browsing = hippo_arg_bool(t, args, "browse", false);
    const char *part = hippo_txn_fold(t, hippo_arg_text(t, args, "labelLike", ""));
    const hippo_json *properties = hippo_arg_object(t, args, "properties");
    const hippo_json *types = hippo_arg_list(t, args, "types", HIPPO_JSON_STRING);
    const hippo_json *excluded = hippo_arg_list(t, args, "excludeTypes", HIPPO_JSON_STRING);
    sqlite3_stmt *rows =
        is_browsing
            ? browsed_concepts(t, part, as_of)
            : HIPPO_QUERY(t, types ? LISTING("type COLLATE NOCASE IN (SELECT value FROM json_each(?1))") : LISTING("1"),
                          types, part, hippo_arg_list(t, args, "tags", HIPPO_JSON_STRING),
                          hippo_arg_choice(t, args, "tagMode", modes, 0));
    int64_t total = 0, returned = 0;
    hippo_reply_open(t, "concepts", '[');
    while (hippo_sql_next(t, rows)) {
        int64_t concept = sqlite3_column_int64(rows, 0);
        if (hippo_list_has(excluded, hippo_sql_text(rows, 2))) continue;
        if (!has_properties(t, hippo_sql_text(rows, 1), concept, properties) || total++ < offset || returned == limit)
            continue;
        hippo_reply_open(t, NULL, '{');
        if (is_browsing) {
            hippo_concept_reply_card(t, concept, as_of, NULL);
        } else {
            hippo_concept_reply_row(t, concept);
        }
        hippo_reply_close(t, '}');
        returned++;
    }
    hippo_reply_close(t, ']');
    hippo_reply_int(t, "total", total);
    hippo_reply_int(t, "returned", returned);
    if (is_browsing) hippo_reply_bool(t, "browsed", true);
}

/* The edges with the concept ?1 at one end, as they were at ?2, and the concepts at the other. */
#define LINKS(near, far)                                                                                               \
    "SELECT uid AS id, label, c.type, " HIPPO_SQL_EDGE_TYPE " AS edgeType, weight, e.description, count(*) OVER () AS" \
    " total FROM edge e CROSS JOIN concept c ON c.id = " far " WHERE " near " = ?1 AND e.written <= ?2 AND"            \
    " (retired IS NULL OR retired > ?2) ORDER BY weight DESC, serial DESC LIMIT 100"

static void browse_concept(hippo_txn *t, int64_t concept, int64_t as_of) {
    hippo_concept_reply_card(t, concept, as_of, NULL);
    hippo_reply_rows(t, "linked", HIPPO_QUERY(t, LINKS("source", "target"), concept, as_of));
    hippo_reply_rows(t, "incoming", HIPPO_QUERY(t, LINKS("target", "source"), concept, as_of));
    hippo_reply_rows(t, "events",
                     HIPPO_QUERY(t,
                                 "SELECT date, event, nullif(detail, '') AS detail FROM event WHERE concept = ? AND"
                                 " written <= ? ORDER BY date DESC, id DESC LIMIT 1000",
                                 concept, as_of));
    hippo_reply_bool(t, "browsed", true);
}

void hippo_op_inspect(hippo_txn *t, const hippo_json *args) {
    int64_t concept = hippo_concept_find(t, hippo_arg_required(t, args, "label"), false, true);
    if (hippo_arg_bool(t, args, "browse", false)) {
        browse_concept(t, concept, hippo_arg_time(t, args, "asOf", HIPPO_PRESENT));
        return;
    }
    hippo_concept_reply_card(t, concept, HIPPO_PRESENT, NULL);
    hippo_reply_rows(t, "linked",
                     HIPPO_QUERY(t,
                                 "SELECT label, " HIPPO_SQL_EDGE_TYPE " AS edgeType, weight, e.description FROM edge e"
                                 " CROSS JOIN concept ON id = target WHERE source = ? AND retired IS NULL"
                                 " ORDER BY weight DESC",
                                 concept));
}

void hippo_op_facts(hippo_txn *t, const hippo_json *args) {
    hippo_reply_rows(
        t, "facts",
        HIPPO_QUERY(
            t,
            "SELECT * FROM (SELECT uid AS conceptId, label AS concept, attribute, group_concat(value, ', ') AS"
            " value, (SELECT value FROM fact g WHERE g.concept = f.concept AND g.key = f.key AND retired NOT NULL"
            " ORDER BY retired DESC, id DESC) AS \"!previousValue\" FROM fact f CROSS JOIN concept c ON c.id ="
            " f.concept WHERE retired IS NULL AND merged_into IS NULL GROUP BY f.concept, key) WHERE ?1 = '' OR"
            " instr(fold(concept), ?1) OR instr(fold(attribute), ?1) OR instr(fold(value), ?1) OR"
            " instr(fold(\"!previousValue\"), ?1)",
            hippo_txn_fold(t, hippo_arg_text(t, args, "q", ""))));
}

void hippo_op_fact_history(hippo_txn *t, const hippo_json *args) {
    int64_t concept = hippo_concept_find(t, hippo_arg_required(t, args, "label"), false, true);
    hippo_reply_text(t, "concept", hippo_concept_label(t, concept));
    hippo_reply_rows(
        t, "history",
        HIPPO_QUERY(t,
                    "SELECT attribute, value, written AS \"writtenAt@\", retired AS \"retiredAt@\", happened"
                    " AS \"time@\", retired IS NULL AS \"current?\"," HIPPO_SQL_SOURCES(
                        "?1", "'fact', 'said'", "f.id") " AS \"sources$\" FROM fact f WHERE concept = ?1 AND"
                                                        " ?2 IN ('', key) ORDER BY id",
                    concept, hippo_txn_fold(t, hippo_arg_text(t, args, "attribute", ""))));
}

/* Dates are compared as text, since clients ask for a month up to its 31st. */
void hippo_op_timeline(hippo_txn *t, const hippo_json *args) {
    const char *to = hippo_arg_text(t, args, "to", "");
    hippo_reply_rows(
        t, "events",
        HIPPO_QUERY(t,
                    "SELECT date, event, detail, e.tags AS \"tags$\", label AS concept, uid AS conceptId FROM event e"
                    " CROSS JOIN concept c ON c.id = e.concept WHERE date BETWEEN ?1 AND ?2 AND merged_into IS NULL AND"
                    " (?3 = '' OR instr(fold(event), ?3) OR instr(fold(detail), ?3) OR instr(fold(label), ?3))"
                    " ORDER BY date, e.id LIMIT ?4",
                    hippo_arg_text(t, args, "from", ""), *to ? to : "~",
                    hippo_txn_fold(t, hippo_arg_text(t, args, "q", "")), hippo_arg_count(t, args, "limit", 50)));
}

/* Rows of label, clusterId and memberCount. Returns whether there were any. */
static bool reply_elements(hippo_txn *t, sqlite3_stmt *rows) {
    bool any = false;
    for (; hippo_sql_next(t, rows); any = true) {
        hippo_reply_open(t, NULL, '{');
        hippo_reply_open(t, "data", '{');
        hippo_reply_bool(t, "isCluster", true);
        hippo_reply_text(t, "clusterId", hippo_sql_text(rows, 0));
        hippo_reply_columns(t, rows);
        hippo_reply_close(t, '}');
        hippo_reply_close(t, '}');
    }
    return any;
}

void hippo_op_clusters(hippo_txn *t, const hippo_json *args) {
    (void)args;
    hippo_reply_open(t, "elements", '[');
    bool has_hubs = reply_elements(
        t,
        HIPPO_QUERY(t, "SELECT substr(label, length('" HIPPO_HUB_PREFIX "') + 1) AS label, (SELECT count(*) FROM edge"
                       " WHERE source = id AND retired IS NULL) AS memberCount FROM name CROSS JOIN concept c ON id ="
                       " name.concept WHERE key GLOB '" HIPPO_HUB_PREFIX "*' AND NOT is_alias ORDER BY 2 DESC, 1"));
    if (!has_hubs) {
        reply_elements(t,
                       HIPPO_QUERY(t, "SELECT type AS label, count(*) AS memberCount FROM concept WHERE type NOT NULL"
                                      " AND merged_into IS NULL GROUP BY type ORDER BY 2 DESC, 1"));
    }
    hippo_reply_close(t, ']');
    hippo_reply_open(t, "stats", '{');
    hippo_reply_bool(t, "fallback", !has_hubs);
    hippo_reply_close(t, '}');
}

void hippo_op_recent_ingests(hippo_txn *t, const hippo_json *args) {
    hippo_reply_rows(
        t, "recent_ingests",
        HIPPO_QUERY(
            t,
            "SELECT label, uid AS concept_id, (SELECT json_group_array(DISTINCT attribute) FROM fact WHERE concept"
            " = c.id AND retired IS NULL) AS \"fact_keys$\", (SELECT json_group_array(substr(h.label,"
            " length('" HIPPO_HUB_PREFIX "') + 1)) FROM edge CROSS JOIN concept h ON h.id = target WHERE source ="
            " c.id AND retired IS NULL AND h.type = '" HIPPO_HUB_TYPE "') AS \"cluster_ids$\", updated AS"
            " \"timestamp@\", " HIPPO_SQL_IDENTITY " AS identity_status FROM concept c WHERE updated > ? AND"
            " mentions ORDER BY updated DESC, id DESC LIMIT ?",
            t->now - HOUR_MS, hippo_arg_count(t, args, "limit", 10)));
}

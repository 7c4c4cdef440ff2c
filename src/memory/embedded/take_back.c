/* Taking back leaves the concepts as if some turns had never written. What other turns have said too stays. */
#include "memory/embedded/concepts.h"
#include "memory/embedded/erase.h"

typedef struct {
    int64_t row, concept, item;
    const char *kind, *now, *was; /* `now` is `item` as text */
} source;

static void take_fact(hippo_txn *t, hippo_erasure *job, source s) {
    HIPPO_RUN(t,
              "UPDATE source SET kind = 'fact' WHERE rowid = (SELECT min(rowid) FROM source WHERE concept = ? AND"
              " kind IN ('fact', 'said') AND item = ?)",
              s.concept, s.item);
    if (hippo_sql_changes(t)) return;
    /* A merge may have copied it to another concept. */
    hippo_concept_touch(t, hippo_concept_as_of(t, s.concept, HIPPO_PRESENT), HIPPO_SETTLE_LINKS);
    HIPPO_RUN(t,
              "DELETE FROM fact WHERE concept = ?1 AND made_by AND (key, value) = (SELECT key, value FROM fact WHERE "
              "id = ?2)",
              hippo_concept_as_of(t, s.concept, HIPPO_PRESENT), s.item);
    HIPPO_RUN(t, "DELETE FROM fact WHERE id = ? AND concept = ?", s.item, s.concept);
    job->facts += hippo_sql_changes(t);
    HIPPO_RUN(t, "DELETE FROM source WHERE concept = ? AND kind = 'retired' AND item = ?", s.concept, s.item);
}

/* Makes a retired fact current again, unless a later value has replaced it. Then the turn that wrote that value is
 * recorded as having retired it. */
static void restore_fact(hippo_txn *t, source s) {
    int64_t rival = HIPPO_RUN(t,
                              "SELECT g.id FROM fact f CROSS JOIN fact g USING(concept, key) WHERE f.id = ? AND"
                              " g.retired IS NULL AND (g.value = f.value OR g.written >= f.retired AND NOT g.multi)",
                              s.item);
    if (rival) {
        HIPPO_RUN(
            t,
            "INSERT INTO source(rowid, concept, kind, item, origin, session) SELECT ?1, ?2, 'retired', ?3, origin,"
            " session FROM source WHERE concept = ?2 AND kind = 'fact' AND item = ?4 LIMIT 1",
            s.row, s.concept, s.item, rival);
    } else {
        HIPPO_RUN(t, "UPDATE fact SET retired = NULL WHERE id = ? AND concept = ?", s.item, s.concept);
    }
}

#define RESTORE(field) field " = iif(?1 = '" field "' AND " field " = ?2, ?3, " field ")"

static void restore_field(hippo_txn *t, source s) {
    HIPPO_RUN(t, "UPDATE source SET was = ? WHERE concept = ? AND kind = ? AND was = ?", s.was, s.concept, s.kind,
              s.now);
    HIPPO_RUN(t,
              "UPDATE concept SET " RESTORE("description") "," RESTORE("tags") "," RESTORE("aliases") "," RESTORE(
                  "properties") " WHERE id = ?4",
              s.kind, s.now, s.was, s.concept);
    if (strcmp(s.kind, "aliases") != 0) return;
    HIPPO_RUN(t, "DELETE FROM name WHERE is_alias = 1 AND concept = ?", s.concept);
    hippo_concept_register_names(t, s.concept);
}

static void take_concept(hippo_txn *t, hippo_erasure *job, source s) {
    HIPPO_RUN(t,
              "UPDATE source SET kind = 'made' WHERE rowid = (SELECT min(rowid) FROM source WHERE concept = ? AND kind "
              "= 'named')",
              s.concept);
    bool is_in_use =
        HIPPO_RUN(t,
                  "SELECT 1 FROM source WHERE concept = ?1 UNION ALL SELECT 1 FROM fact WHERE concept = ?1 UNION ALL"
                  " SELECT 1 FROM event WHERE concept = ?1 UNION ALL SELECT 1 FROM edge WHERE target = ?1 AND"
                  " made_by IS NULL AND retired IS NULL UNION ALL SELECT 1 FROM conflict WHERE kept = ?1 LIMIT 1",
                  s.concept);
    if (!is_in_use) hippo_erase_concept(t, job, s.concept);
}

static void take(hippo_txn *t, hippo_erasure *job, source s) {
    hippo_concept_touch(t, s.concept, HIPPO_SETTLE_LINKS);
    if (strcmp(s.kind, "fact") == 0) {
        take_fact(t, job, s);
    } else if (strcmp(s.kind, "retired") == 0) {
        restore_fact(t, s);
    } else if (strcmp(s.kind, "event") == 0) {
        HIPPO_RUN(t,
                  "DELETE FROM event WHERE id = ?1 AND concept = ?2 AND NOT EXISTS(SELECT 1 FROM source WHERE"
                  " concept = ?2 AND kind = 'event' AND item = ?1)",
                  s.item, s.concept);
        job->events += hippo_sql_changes(t);
    } else if (strcmp(s.kind, "edge") == 0) {
        HIPPO_RUN(t, "DELETE FROM edge WHERE source = ? AND serial = ?", s.concept, s.item);
        job->edges += hippo_sql_changes(t);
    } else if (strcmp(s.kind, "made") == 0) {
        take_concept(t, job, s);
    } else if (s.was) {
        restore_field(t, s);
    }
}

void hippo_take_back(hippo_txn *t, hippo_erasure *job, hippo_scores rows) {
    HIPPO_SCORES_EACH(id, &rows) {
        sqlite3_stmt *row = HIPPO_QUERY(t, "SELECT concept, item, kind, was FROM source WHERE rowid = ?", id->doc);
        if (!hippo_sql_next(t, row)) continue;
        source s = {.row = id->doc, .concept = sqlite3_column_int64(row, 0), .item = sqlite3_column_int64(row, 1)};
        s.now = hippo_txn_copy(t, hippo_sql_str(row, 1));
        s.kind = hippo_txn_copy(t, hippo_sql_str(row, 2));
        s.was = sqlite3_column_type(row, 3) == SQLITE_NULL ? NULL : hippo_txn_copy(t, hippo_sql_str(row, 3));
        sqlite3_reset(row);
        HIPPO_RUN(t, "DELETE FROM source WHERE rowid = ?", id->doc);
        take(t, job, s);
    }
    hippo_txn_release_scores(t, &rows);
}

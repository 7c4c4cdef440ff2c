/* Conflicts and their resolution. A merge copies and retires rather than moves, and marks what it did, so that `asOf`
 * sees past it and it can be undone. */
#include "memory/embedded/concepts.h"
#include "memory/embedded/operations.h"
#include "memory/embedded/sql.h"

/* SQL for the current facts `f` of one side that the other side `g` gives only other values for. */
#define DISPUTED(side, other)                                                                                          \
    " FROM fact f WHERE f.concept = k." side " AND f.retired IS NULL AND f.made_by IS NOT k.id AND (SELECT"            \
    " max(g.value = f.value) FROM fact g WHERE g.concept = k." other " AND g.key = f.key AND g.retired IS NULL) = 0)"

static sqlite3_stmt *records(hippo_txn *t, int64_t id, const char *status, int64_t limit) {
    return HIPPO_QUERY(
        t,
        "SELECT 'k' || k.id AS id, status, a.uid AS concept_a_id, a.label AS concept_a_label, b.uid AS concept_b_id,"
        " b.label AS concept_b_label,"
        " (SELECT json_group_array(DISTINCT attribute)" DISPUTED(
            "a", "b") " AS \"conflicting_keys$\","
                      " (SELECT json_group_object(attribute, value)" DISPUTED(
                          "a", "b") " AS \"values_a$\","
                                    " (SELECT json_group_object(attribute, value)" DISPUTED(
                                        "b", "a") " AS \"values_b$\","
                                                  " confidence, reasoning, k.written AS \"created_at@\", resolved AS "
                                                  "\"!resolved_at@\","
                                                  " CASE status WHEN 'RESOLVED' THEN json_object('action', 'merged', "
                                                  "'kept_id', iif(kept = a.id, a.uid, b.uid),"
                                                  " 'reason', reason) WHEN 'KEPT_SEPARATE' THEN json_object('action', "
                                                  "'kept_separate', 'reason', reason) END"
                                                  " AS \"!resolution$\" FROM conflict k CROSS JOIN concept a ON a.id = "
                                                  "k.a CROSS JOIN concept b ON b.id = k.b"
                                                  " WHERE k.id BETWEEN ?1 AND iif(?1, ?1, 1 << 62) AND ?2 IN ('ALL', "
                                                  "status) ORDER BY k.id DESC LIMIT ?3",
        id, status, limit);
}

typedef struct {
    int64_t id, a, b, kept;
    const char *status;
} conflict;

static conflict find(hippo_txn *t, const hippo_json *args) {
    const char *id = hippo_arg_required(t, args, "id");
    sqlite3_stmt *row = HIPPO_QUERY(
        t, "SELECT id, a, b, kept, status FROM conflict WHERE id = CAST(substr(?1, 2) AS INT) AND 'k' || id = ?1", id);
    if (!hippo_sql_next(t, row)) {
        hippo_txn_fail(t, HIPPO_MEMORY_NOT_FOUND, "no conflict has the id '%s'", id);
        return (conflict){.status = ""};
    }
    conflict found = {sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1), sqlite3_column_int64(row, 2),
                      sqlite3_column_int64(row, 3), hippo_txn_copy(t, hippo_sql_str(row, 4))};
    sqlite3_reset(row);
    return found;
}

static void expect_status(hippo_txn *t, conflict k, const char *status) {
    if (strcmp(k.status, status) != 0) {
        hippo_txn_fail(t, HIPPO_MEMORY_INVALID, "the conflict is %s, not %s", k.status, status);
    }
}

void hippo_op_conflict(hippo_txn *t, const hippo_json *args) {
    sqlite3_stmt *row = records(t, find(t, args).id, "ALL", 1);
    while (hippo_sql_next(t, row)) hippo_reply_columns(t, row);
}

void hippo_op_conflicts(hippo_txn *t, const hippo_json *args) {
    static const char *const statuses[] = {"PENDING", "RESOLVED", "KEPT_SEPARATE", "STALE", "ALL", NULL};
    const char *status = statuses[hippo_arg_choice(t, args, "status", statuses, 0)];
    hippo_reply_rows(t, "entries", records(t, 0, status, hippo_arg_count(t, args, "limit", 10)));
}

static void record(hippo_txn *t, conflict k, const char *status, const char *action, const char *reason) {
    HIPPO_RUN(t,
              "UPDATE conflict SET status = ?2, kept = nullif(?3, 0), reason = iif(?2 = 'PENDING', NULL, ?4),"
              " resolved = iif(?2 = 'PENDING', NULL, ?5) WHERE id = ?1",
              k.id, status, strcmp(status, "RESOLVED") == 0 ? k.kept : 0, reason, t->now);
    HIPPO_RUN(t, "INSERT INTO decision VALUES(NULL, ?, ?, ?, ?, ?)", k.id, action, k.kept ? k.kept : k.a, t->now,
              reason);
}

/* A conflict is stale while either of its concepts is merged away. */
static void refresh_staleness(hippo_txn *t, int64_t concept) {
    HIPPO_RUN(t,
              "UPDATE conflict SET status = iif(EXISTS(SELECT 1 FROM concept c WHERE c.id IN (a, b) AND merged_into),"
              " 'STALE', 'PENDING') WHERE (a = ?1 OR b = ?1) AND status IN ('PENDING', 'STALE')",
              concept);
}

static void merge(hippo_txn *t, conflict k, int64_t absorbed) {
    hippo_concept_touch(t, k.kept, 0);
    HIPPO_RUN(t,
              "INSERT INTO fact SELECT NULL, ?1, key, attribute, multi, happened, ?3, NULL, ?4, value FROM fact f WHERE"
              " concept = ?2 AND retired IS NULL AND NOT EXISTS(SELECT 1 FROM fact g WHERE g.concept = ?1 AND"
              " g.key = f.key AND g.retired IS NULL AND (g.value = f.value OR NOT f.multi))",
              k.kept, absorbed, t->now, k.id);
    HIPPO_RUN(t,
              "INSERT INTO event SELECT NULL, ?1, date, ?3, ?4, event, detail, tags FROM event f WHERE concept = ?2 AND"
              " NOT EXISTS(SELECT 1 FROM event g WHERE g.concept = ?1 AND g.date = f.date AND g.event = f.event)",
              k.kept, absorbed, t->now, k.id);
    HIPPO_RUN(t,
              "WITH moved AS (SELECT iif(source = ?2, ?1, source) AS source, iif(target = ?2, ?1, target) AS target,"
              " type, weight, description FROM edge WHERE (source = ?2 OR target = ?2) AND retired IS NULL)"
              " INSERT INTO edge SELECT source, weight, ?5 + row_number() OVER (), target, type, ?3, NULL, ?4, NULL,"
              " description FROM moved m WHERE source <> target AND NOT EXISTS(SELECT 1 FROM edge e INDEXED BY"
              " edge_target WHERE e.target = m.target AND e.type = m.type AND e.source = m.source AND retired IS NULL)",
              k.kept, absorbed, t->now, k.id, t->fabric->meta.last_edge);
    t->fabric->meta.last_edge += hippo_sql_changes(t);
    HIPPO_RUN(t, "UPDATE edge SET retired = ?2, retired_by = ?3 WHERE (source = ?1 OR target = ?1) AND retired IS NULL",
              absorbed, t->now, k.id);
    HIPPO_RUN(t, "UPDATE concept SET merged_into = ?, merged = ? WHERE id = ?", k.kept, t->now, absorbed);
}

void hippo_op_resolve_conflict(hippo_txn *t, const hippo_json *args) {
    static const char *const actions[] = {"merged", "kept_separate", NULL};
    conflict k = find(t, args);
    hippo_arg_required(t, args, "action");
    bool separate = hippo_arg_choice(t, args, "action", actions, 0);
    const char *reason = hippo_arg_text(t, args, "reason", "");
    expect_status(t, k, "PENDING");
    if (separate) {
        record(t, k, "KEPT_SEPARATE", "KEEP_SEPARATE", reason);
    } else {
        k.kept = hippo_concept_with_id(t, hippo_arg_required(t, args, "kept_id"));
        if (k.kept != k.a && k.kept != k.b) {
            hippo_txn_fail(t, HIPPO_MEMORY_INVALID, "kept_id must be the id of one of the conflict's two concepts");
        }
        merge(t, k, k.a + k.b - k.kept);
        record(t, k, "RESOLVED", "MERGE", reason);
        refresh_staleness(t, k.a + k.b - k.kept);
    }
    hippo_op_conflict(t, args);
}

void hippo_op_undo_merge(hippo_txn *t, const hippo_json *args) {
    conflict k = find(t, args);
    expect_status(t, k, "RESOLVED");
    int64_t absorbed = k.a + k.b - k.kept;
    int64_t later = HIPPO_RUN(
        t,
        "SELECT id FROM conflict WHERE status = 'RESOLVED' AND id <> ?1 AND a + b - kept IN (SELECT ?2 UNION"
        " SELECT source + target - ?3 FROM edge WHERE (source = ?3 OR target = ?3) AND retired_by = ?1) LIMIT 1",
        k.id, k.kept, absorbed);
    if (later) hippo_txn_fail(t, HIPPO_MEMORY_INVALID, "undo the later merge 'k%lld' first", (long long)later);
    hippo_concept_touch(t, k.kept, 0);
    HIPPO_RUN(t, "DELETE FROM fact WHERE concept = ? AND made_by = ?", k.kept, k.id);
    HIPPO_RUN(t, "DELETE FROM event WHERE concept = ? AND made_by = ?", k.kept, k.id);
    HIPPO_RUN(t, "DELETE FROM edge WHERE (source = ?1 OR target = ?1) AND made_by = ?2", k.kept, k.id);
    HIPPO_RUN(
        t, "UPDATE edge SET retired = NULL, retired_by = NULL WHERE (source = ?1 OR target = ?1) AND retired_by = ?2",
        absorbed, k.id);
    HIPPO_RUN(t, "UPDATE concept SET merged_into = NULL, merged = NULL WHERE id = ?", absorbed);
    record(t, k, "PENDING", "UNDO_MERGE", hippo_arg_text(t, args, "reason", ""));
    refresh_staleness(t, absorbed);
    hippo_op_conflict(t, args);
}

void hippo_op_identity_log(hippo_txn *t, const hippo_json *args) {
    hippo_reply_rows(
        t, "entries",
        HIPPO_QUERY(t,
                    "SELECT d.written AS \"timestamp@\", action, s.uid AS survivor_id, s.label AS survivor_label,"
                    " json_array(o.uid) AS \"absorbed_ids$\", json_array(o.label) AS \"absorbed_labels$\", confidence,"
                    " coalesce(nullif(d.reason, ''), reasoning) AS reasoning, iif(d.reason IS NULL, 'likeness', 'user')"
                    " AS signal, NULL AS \"!demotion_reason\", 'k' || k.id AS conflict_id FROM decision d"
                    " CROSS JOIN conflict k ON k.id = d.conflict CROSS JOIN concept s ON s.id = survivor"
                    " CROSS JOIN concept o ON o.id = a + b - survivor ORDER BY d.id DESC LIMIT ?",
                    hippo_arg_count(t, args, "limit", 50)));
}

/* The check is a part of each write, so there is nothing to start or stop. */
void hippo_op_identity_scheduler(hippo_txn *t, const hippo_json *args) {
    (void)args;
    hippo_reply_json(t, "scheduler", HIPPO_STR("{\"running\":false,\"enabled\":false}"));
}

void hippo_op_identity_status(hippo_txn *t, const hippo_json *args) {
    sqlite3_stmt *row = HIPPO_QUERY(
        t,
        "SELECT 0 AS pending, ?1 - merged - unsure AS done, merged AS superseded_by, unsure AS"
        " needs_user_confirmation, 0 AS untracked FROM (SELECT count(*) AS merged FROM conflict WHERE kept),"
        " (SELECT count(*) AS unsure FROM (SELECT a FROM conflict WHERE status = 'PENDING' UNION"
        " SELECT b FROM conflict WHERE status = 'PENDING'))",
        t->fabric->meta.concepts.docs);
    hippo_reply_open(t, "counts", '{');
    while (hippo_sql_next(t, row)) hippo_reply_columns(t, row);
    hippo_reply_close(t, '}');
    hippo_op_identity_scheduler(t, args);
}

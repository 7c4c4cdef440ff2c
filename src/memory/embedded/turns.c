#include "memory/embedded/turns.h"

#include "memory/embedded/fabric.h"
#include "memory/embedded/index.h"
#include "memory/embedded/operations.h"
#include "memory/embedded/thought.h"
#include "memory/retrieval/question.h"

#include <stdlib.h>

enum {
    QUESTION_PADDING = 60,
    TAIL_TURNS = 64,
    TAIL_BYTES = 256 << 10,
    SITTING_GAP_MS = 3 * 3600000, /* turns with no session start a new one after such a pause */
};

#define INDEXED_COLUMNS                                                                                                \
    "SELECT id, place, length, text, caption, iif(traits & 4, NULL, speaker), coalesce(happened, written), traits "    \
    "FROM turn"

typedef struct {
    int64_t length;
    unsigned traits;
} measures;

static void on_term(void *data, hippo_term term) {
    measures *m = data;
    m->length += !term.stop;
    if (term.marks & (HIPPO_WORD_FIRST | HIPPO_WORD_BOTH)) m->traits |= HIPPO_TURN_FIRST_PERSON;
    if (term.marks & (HIPPO_WORD_TIME | HIPPO_WORD_YESTERDAY)) m->traits |= HIPPO_TURN_TELLS_TIME;
    if (term.marks & HIPPO_WORD_CHANGE) m->traits |= HIPPO_TURN_TELLS_CHANGE;
}

static measures measure(hippo_txn *t, hippo_str text, hippo_str caption, bool logged) {
    measures m = {.traits = logged ? HIPPO_TURN_LOGGED : 0};
    hippo_txn_check_memory(t, hippo_analyze(t->analyzer, text, on_term, &m) &&
                                  hippo_analyze(t->analyzer, caption, on_term, &m));
    bool only_asks = caption.len == 0 && hippo_only_asks(text);
    if (only_asks || !(m.traits & HIPPO_TURN_FIRST_PERSON)) m.traits &= ~(unsigned)HIPPO_TURN_TELLS_CHANGE;
    if (only_asks) m.traits |= HIPPO_TURN_ONLY_ASKS;
    return m;
}

hippo_sql_value hippo_turn_name(hippo_txn *t, const hippo_json *object, const char *key) {
    const hippo_json *value = hippo_json_get(object, key);
    int64_t number;
    if (hippo_json_kind_of(value) == HIPPO_JSON_NUMBER && hippo_json_to_int(value->text, &number)) {
        return hippo_sql_of_int(number);
    }
    const char *text = hippo_arg_text(t, object, key, "");
    return hippo_sql_of_text(*text ? text : NULL);
}

static int64_t next_place(hippo_txn *t, const hippo_turn *turn) {
    int64_t session = HIPPO_RUN(t, "SELECT max(id) FROM session WHERE name IS ?", turn->session);
    if (session) {
        sqlite3_stmt *last = HIPPO_QUERY(
            t, "SELECT place, coalesce(happened, written) FROM turn WHERE place BETWEEN ? AND ? ORDER BY place DESC",
            session << HIPPO_SESSION_SHIFT, ((session + 1) << HIPPO_SESSION_SHIFT) - 1);
        bool found = hippo_sql_next(t, last);
        int64_t place = found ? sqlite3_column_int64(last, 0) : session << HIPPO_SESSION_SHIFT;
        int64_t time = turn->happened.type == SQLITE_NULL ? turn->written : turn->happened.integer;
        bool paused = found && llabs(time - sqlite3_column_int64(last, 1)) > SITTING_GAP_MS;
        sqlite3_reset(last);
        if (turn->session.type != SQLITE_NULL || !paused) return place + 1;
    }
    HIPPO_RUN(t, "INSERT INTO session VALUES(NULL, ?)", turn->session);
    return (hippo_sql_last_id(t) << HIPPO_SESSION_SHIFT) + 1;
}

static int64_t add_at(hippo_txn *t, const hippo_turn *turn, int64_t place) {
    measures m = measure(t, turn->text, hippo_str_of(turn->caption), turn->logged);
    hippo_embedding_want(t, -place);
    HIPPO_RUN(t, "INSERT INTO turn VALUES(NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)", place, turn->uid, turn->speaker,
              turn->happened, turn->written, m.length, m.traits, turn->text, turn->caption);
    return hippo_sql_last_id(t);
}

int64_t hippo_turn_add(hippo_txn *t, const hippo_turn *turn) {
    return add_at(t, turn, next_place(t, turn));
}

/* Stages the postings of a row of INDEXED_COLUMNS, and returns its length. */
static int64_t stage(hippo_txn *t, sqlite3_stmt *row, hippo_buf *changes, bool remove) {
    int64_t length = sqlite3_column_int64(row, 2);
    hippo_str text = hippo_sql_str(row, 3);
    hippo_terms_add(t, &t->terms, HIPPO_TURN_WORD, text, 1, false);
    hippo_terms_add(t, &t->terms, HIPPO_TURN_WORD, hippo_sql_str(row, 4), 1, false);
    hippo_terms_add(t, &t->terms, HIPPO_TURN_SPEAKER, hippo_sql_str(row, 5), 1, false);
    hippo_scores_at(&t->terms, hippo_term_of_day(hippo_day_of(sqlite3_column_int64(row, 6))))->score = 1;
    /* A turn that only asks would be the best match for the next similar question, and answer nothing. Indexing it as a
     * longer text makes BM25 rank it lower. */
    int64_t posted = sqlite3_column_int(row, 7) & HIPPO_TURN_ONLY_ASKS ? length + QUESTION_PADDING : length;
    hippo_posting posting = {
        .doc = sqlite3_column_int64(row, 1),
        .length = (uint16_t)(posted < UINT16_MAX ? posted : UINT16_MAX),
        .asks = strchr(text.data, '?') || strstr(text.data, "？"),
    };
    hippo_index_stage(t, changes, posting, remove);
    return length;
}

/* Reads turns into the tail. Returns false if it stopped because the tail is due to be written. */
static bool extend_tail(hippo_txn *t) {
    hippo_fabric *fabric = t->fabric;
    sqlite3_stmt *rows = HIPPO_QUERY(t, INDEXED_COLUMNS " WHERE id > ?", fabric->tail_turn);
    while (hippo_sql_next(t, rows)) {
        fabric->tail_size.length += stage(t, rows, &fabric->tail, false);
        fabric->tail_size.docs++;
        fabric->tail_turn = sqlite3_column_int64(rows, 0);
        if (hippo_index_is_due(&fabric->tail)) return false;
    }
    return true;
}

void hippo_turns_load_tail(hippo_txn *t) {
    while (!extend_tail(t)) continue;
}

void hippo_turns_settle(hippo_txn *t, bool always) {
    hippo_fabric *fabric = t->fabric;
    int64_t waiting = HIPPO_RUN(t, "SELECT max(id) FROM turn") - fabric->meta.indexed_turn;
    if (!always && waiting < TAIL_TURNS && fabric->tail.len < TAIL_BYTES) return;
    for (bool done = false; !done;) {
        done = extend_tail(t);
        hippo_index_write(t, &fabric->tail);
        fabric->meta.turns.docs += fabric->tail_size.docs;
        fabric->meta.turns.length += fabric->tail_size.length;
        fabric->meta.indexed_turn = fabric->tail_turn;
        hippo_fabric_drop_tail(fabric);
    }
}

void hippo_turns_index_again(hippo_txn *t) {
    sqlite3_stmt *rows = HIPPO_QUERY(t, "SELECT id, text, caption, traits & 4 FROM turn");
    while (hippo_sql_next(t, rows)) {
        measures m = measure(t, hippo_sql_str(rows, 1), hippo_sql_str(rows, 2), sqlite3_column_int(rows, 3));
        HIPPO_RUN(t, "UPDATE turn SET length = ?2, traits = ?3 WHERE id = ?1 AND (length <> ?2 OR traits <> ?3)",
                  (int64_t)sqlite3_column_int64(rows, 0), m.length, m.traits);
    }
    t->fabric->meta.turns = (hippo_corpus){0};
    t->fabric->meta.indexed_turn = 0;
    hippo_fabric_drop_tail(t->fabric);
    hippo_turns_settle(t, true);
}

void hippo_turn_delete(hippo_txn *t, int64_t id) {
    sqlite3_stmt *row = HIPPO_QUERY(t, INDEXED_COLUMNS " WHERE id = ?", id);
    if (!hippo_sql_next(t, row)) return;
    hippo_fabric_meta *meta = &t->fabric->meta;
    meta->turns.length -= stage(t, row, &t->changes, true);
    meta->turns.docs--;
    int64_t place = sqlite3_column_int64(row, 1);
    sqlite3_reset(row);
    hippo_embedding_drop(t, -place);
    HIPPO_RUN(t, "DELETE FROM exchange WHERE request = ?", id);
    HIPPO_RUN(t, "UPDATE exchange SET reply = NULL WHERE request = ?1 - 1 AND reply = ?1", id);
    HIPPO_RUN(t, "DELETE FROM turn WHERE id = ?", id);
    HIPPO_RUN(t,
              "DELETE FROM session WHERE id = ?1 AND NOT EXISTS(SELECT 1 FROM turn WHERE place BETWEEN ?1 << 32 AND "
              "(?1 + 1) << 32)",
              place >> HIPPO_SESSION_SHIFT);
    meta->indexed_turn = HIPPO_RUN(t, "SELECT max(id) FROM turn"); /* later ids will be used again */
    hippo_fabric_drop_tail(t->fabric);
}

void hippo_turn_reply(hippo_txn *t, int64_t place) {
    sqlite3_stmt *row =
        HIPPO_QUERY(t,
                    "SELECT " HIPPO_SQL_TURN_ID " AS id, text, caption, speaker, coalesce(happened, written)"
                    " AS \"time@\", (SELECT name FROM session WHERE id = place >> 32) AS session,"
                    " nullif(traits & ?, 0) AS \"logged?\" FROM turn u WHERE place = ?",
                    HIPPO_TURN_LOGGED, place);
    while (hippo_sql_next(t, row)) hippo_reply_columns(t, row);
}

static const char *compact(hippo_txn *t, const hippo_json *value) {
    if (!value) return NULL;
    hippo_buf text = {0};
    hippo_json_write(&text, value);
    return hippo_txn_keep(t, &text);
}

void hippo_turn_log(hippo_txn *t, int64_t request, int64_t reply, const hippo_json *entry) {
    HIPPO_RUN(t, "INSERT INTO exchange VALUES(?, nullif(?, 0), ?, ?, ?, ?, ?)", request, reply,
              hippo_arg_number(t, entry, "score", 50), hippo_arg_bool(t, entry, "llmReplied", true),
              hippo_arg_count(t, entry, "roundCount", 1),
              compact(t, hippo_arg_list(t, entry, "toolsUsed", HIPPO_JSON_STRING)),
              compact(t, hippo_arg_object(t, entry, "metadata")));
}

/* An exchange with an origin is logged once, however often it is sent. One that comes `late` may have been erased
 * already, so it is logged only if no erasure has come since its time. */
void hippo_op_log_conversation(hippo_txn *t, const hippo_json *args) {
    const char *origin = hippo_arg_given(args, "origin") ? hippo_arg_required(t, args, "origin") : NULL;
    if (origin) hippo_reply_text(t, "id", origin);
    if (origin && HIPPO_RUN(t, "SELECT 1 FROM turn WHERE uid = ?", origin)) return;
    if (hippo_arg_bool(t, args, "late", false)) {
        if (hippo_arg_time(t, args, "time", 0) < t->fabric->meta.cleared) return;
        hippo_reply_bool(t, "late", true);
    }
    hippo_turn turn = {
        .uid = hippo_sql_of_text(origin),
        .session = hippo_turn_name(t, args, "sessionId"),
        .happened = hippo_sql_optional_time(t, args, "time"),
        .speaker = "user",
        .text = hippo_arg_prose(t, args, "request"),
        .written = t->now,
        .logged = true,
    };
    if (!turn.text.data) hippo_txn_fail(t, HIPPO_MEMORY_INVALID, "request is required");
    int64_t place = next_place(t, &turn), request = add_at(t, &turn, place);
    hippo_buf reply_id = {0};
    if (origin) hippo_buf_printf(&reply_id, "%s/reply", origin);
    if (origin) turn.uid = hippo_sql_of_text(hippo_txn_keep(t, &reply_id));
    turn.speaker = "assistant";
    turn.text = hippo_arg_prose(t, args, "reply");
    hippo_turn_log(t, request, turn.text.data ? add_at(t, &turn, place + 1) : 0, args);
    hippo_turns_settle(t, false);
    if (origin) return;
    hippo_json_write_key(&t->out, "id");
    hippo_buf_printf(&t->out, "\"#%lld\"", (long long)request);
}

#define LOG_FILTER                                                                                                     \
    " FROM exchange x CROSS JOIN turn u ON u.id = request WHERE u.written >= ?1 AND score >= ?2 AND replied >= ?3"     \
    " AND (?4 = '' OR instr(fold(u.text), ?4) OR instr(fold((SELECT text FROM turn WHERE id = reply)), ?4))"           \
    " AND (?5 = '' OR instr((SELECT name FROM session WHERE id = u.place >> 32), ?5) = 1)"

void hippo_op_conversations(hippo_txn *t, const hippo_json *args) {
    int64_t since = hippo_arg_time(t, args, "since", INT64_MIN);
    double min_score = hippo_arg_number(t, args, "minScore", -INFINITY);
    bool only_replied = hippo_arg_bool(t, args, "onlyReplied", false);
    const char *part = hippo_txn_fold(t, hippo_arg_text(t, args, "q", ""));
    const char *prefix = hippo_arg_text(t, args, "sessionPrefix", "");
    if (hippo_arg_bool(t, args, "count", true)) { /* which reads the whole log */
        hippo_reply_int(t, "total",
                        HIPPO_RUN(t, "SELECT count(*)" LOG_FILTER, since, min_score, only_replied, part, prefix));
    }
    sqlite3_stmt *page = HIPPO_QUERY(
        t, "SELECT min(request), count(*) FROM (SELECT request" LOG_FILTER " ORDER BY request DESC LIMIT ?6 OFFSET ?7)",
        since, min_score, only_replied, part, prefix, hippo_arg_count(t, args, "limit", 100),
        hippo_arg_count(t, args, "offset", 0));
    if (!hippo_sql_next(t, page)) return;
    sqlite3_stmt *rows = HIPPO_QUERY(
        t,
        "SELECT " HIPPO_SQL_TURN_ID
        " AS id, text AS request, (SELECT text FROM turn WHERE id = reply) AS \"!reply\", replied AS"
        " \"llmReplied?\", score, rounds AS roundCount, coalesce(tools, '[]') AS \"toolsUsed$\", (SELECT name FROM"
        " session WHERE id = place >> 32) AS sessionId, metadata AS \"metadata$\", written AS \"timestamp@\", happened"
        " AS \"time@\"" LOG_FILTER " AND x.request >= ?6 ORDER BY x.request LIMIT ?7",
        since, min_score, only_replied, part, prefix, (int64_t)sqlite3_column_int64(page, 0),
        (int64_t)sqlite3_column_int64(page, 1));
    hippo_reply_int(t, "returned", hippo_reply_rows(t, "conversations", rows));
}

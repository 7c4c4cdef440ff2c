/* Imports turns, or what export wrote. What the fabric already holds is skipped, so an import can be repeated. */
#include "base/map.h"
#include "memory/embedded/concepts.h"
#include "memory/embedded/operations.h"
#include "memory/embedded/sources.h"
#include "memory/embedded/turns.h"

#define BOM "\xEF\xBB\xBF"

enum { MOST_IGNORED = 20 };

typedef struct {
    int64_t stored, skipped;
    bool in_export;
    int64_t export_records;

    /* The highest ids from before this export; a record's `n` is added to them. */
    int64_t last_concept, last_conflict, last_edge, last_fact;
    hippo_scores concepts;  /* by `n`, with the concept as the note */
    hippo_scores conflicts; /* the same; 0 if it was skipped */
    hippo_scores unnamed;   /* the turns without an id that were there before, by a hash of text and time */
    int64_t awaiting_reply;
    hippo_scores ignored; /* hashes of the fields that the reply already names */
} import;

typedef bool record_reader(hippo_txn *t, import *job, const hippo_json *record);

static int64_t written_at(hippo_txn *t, const hippo_json *record) {
    return hippo_arg_time(t, record, "writtenAt", t->now);
}

static int64_t turn_hash(hippo_str text, int64_t written) {
    return (int64_t)hippo_hash(text, (uint64_t)written);
}

static bool is_known_turn(hippo_txn *t, const import *job, const hippo_turn *turn) {
    if (turn->uid.type == SQLITE_NULL) return hippo_scores_find(&job->unnamed, turn_hash(turn->text, turn->written));
    enum { ABSENT, DIFFERENT, SAME };
    int64_t found = HIPPO_RUN(t, "SELECT 1 + (text = ?) FROM turn WHERE uid = ?", turn->text, turn->uid);
    if (found == DIFFERENT) hippo_txn_fail(t, HIPPO_MEMORY_INVALID, "another turn, with other text, has this id");
    return found != ABSENT;
}

/* Names each field that a turn does not have in the reply, once, so that a misspelt one is noticed. */
static void note_ignored_fields(hippo_txn *t, import *job, const hippo_json *record) {
    static const char *const fields[] = {"id", "text", "speaker", "time", "session", "caption"};
    HIPPO_JSON_EACH(member, record) {
        bool known = job->ignored.count >= MOST_IGNORED;
        for (size_t i = 0; !known && i < HIPPO_COUNT(fields); i++) known = hippo_str_is(member->key, fields[i]);
        if (known || hippo_scores_at(&job->ignored, (int64_t)hippo_hash(member->key, 0))->note++) continue;
        hippo_reply_text(t, NULL, member->key.data);
    }
}

static bool read_turn(hippo_txn *t, import *job, const hippo_json *record) {
    hippo_turn turn = {
        .uid = hippo_turn_name(t, record, "id"),
        .session = hippo_turn_name(t, record, "session"),
        .happened = hippo_sql_optional_time(t, record, "time"),
        .speaker = hippo_arg_text(t, record, "speaker", NULL),
        .caption = hippo_arg_text(t, record, "caption", NULL),
        .text = hippo_arg_prose(t, record, "text"),
        .written = job->in_export ? written_at(t, record) : t->now,
        .logged = job->in_export && hippo_arg_bool(t, record, "logged", false),
    };
    if (!turn.text.data) hippo_txn_fail(t, HIPPO_MEMORY_INVALID, "text is required");
    if (!turn.logged && turn.uid.type == SQLITE_NULL) hippo_txn_fail(t, HIPPO_MEMORY_INVALID, "id is required");
    if (!job->in_export) note_ignored_fields(t, job, record);
    int64_t request = job->awaiting_reply;
    job->awaiting_reply = 0;
    if (!hippo_txn_ok(t) || is_known_turn(t, job, &turn)) return false;
    int64_t id = hippo_turn_add(t, &turn);
    if (request) HIPPO_RUN(t, "UPDATE exchange SET reply = ? WHERE request = ?", id, request);
    if (turn.logged && hippo_arg_given(record, "score")) {
        hippo_turn_log(t, id, 0, record);
        if (hippo_arg_bool(t, record, "answered", false)) job->awaiting_reply = id;
    }
    return true;
}

static int64_t number_of(hippo_txn *t, const hippo_json *record) {
    int64_t n = hippo_arg_count(t, record, "n", 0);
    if (n == 0) hippo_txn_fail(t, HIPPO_MEMORY_INVALID, "n is required");
    return n;
}

static int64_t referred(hippo_txn *t, const hippo_scores *known, const hippo_json *record, const char *key) {
    const hippo_score *found = hippo_scores_find(known, hippo_arg_count(t, record, key, 0));
    if (!found) hippo_txn_fail(t, HIPPO_MEMORY_INVALID, "%s: no earlier record has this n", key);
    return found ? found->note : 0;
}

/* A conflict's id, 0 for the rule, or NULL. */
static hippo_sql_value cause(hippo_txn *t, const import *job, const hippo_json *record, const char *key) {
    int64_t n = hippo_arg_count(t, record, key, -1);
    const hippo_score *conflict = hippo_scores_find(&job->conflicts, n);
    if (n == 0) return hippo_sql_of_int(0);
    return conflict && conflict->note ? hippo_sql_of_int(conflict->note) : hippo_sql_of_text(NULL);
}

/* The concept that was there before with this id, or else is the only one with this label. */
static int64_t known_concept(hippo_txn *t, const import *job, const char *uid, const char *label) {
    if (job->last_concept == 0) return 0;
    int64_t concept = HIPPO_RUN(t, "SELECT id FROM concept WHERE uid = ?", uid);
    if (concept) return concept;
    return HIPPO_RUN(t,
                     "SELECT iif(count(*) = 1, concept, 0) FROM name WHERE key = ? AND is_alias = 0 AND concept <= ?",
                     hippo_txn_fold(t, label), job->last_concept);
}

static bool read_concept(hippo_txn *t, import *job, const hippo_json *record) {
    const char *uid = hippo_arg_required(t, record, "id"), *label = hippo_arg_required(t, record, "label");
    int64_t n = number_of(t, record), written = written_at(t, record), concept = known_concept(t, job, uid, label);
    hippo_scores_at(&job->concepts, n)->note = concept ? concept : job->last_concept + n;
    if (concept) {
        hippo_concept_touch(t, concept, 0);
        hippo_concept_write_fields(t, concept, record, "");
        return false;
    }
    concept = job->last_concept + n;
    HIPPO_RUN(t,
              "INSERT INTO concept VALUES(?, ?, ?, ?, ?, ?, ?, NULL, NULL, coalesce(?, '[]'), coalesce(?, '[]'),"
              " coalesce(?, '{}'), ?)",
              concept, uid, label, hippo_arg_text(t, record, "type", NULL), written,
              hippo_arg_time(t, record, "updatedAt", written), hippo_arg_count(t, record, "mentions", 1),
              hippo_arg_list(t, record, "tags", HIPPO_JSON_STRING),
              hippo_arg_list(t, record, "aliases", HIPPO_JSON_STRING), hippo_arg_object(t, record, "properties"),
              hippo_arg_text(t, record, "description", ""));
    hippo_sources_import(t, record, concept, 0);
    hippo_concept_register_names(t, concept);
    hippo_concept_touch_new(t, concept);
    return true;
}

static bool read_conflict(hippo_txn *t, import *job, const hippo_json *record) {
    static const char *const statuses[] = {"PENDING", "RESOLVED", "KEPT_SEPARATE", "STALE", NULL};
    const char *status = statuses[hippo_arg_choice(t, record, "status", statuses, 0)];
    int64_t a = referred(t, &job->concepts, record, "a"), b = referred(t, &job->concepts, record, "b");
    int64_t n = number_of(t, record), kept = status == statuses[1] ? referred(t, &job->concepts, record, "kept") : 0;
    if (kept && kept != a && kept != b) hippo_txn_fail(t, HIPPO_MEMORY_INVALID, "kept must be a or b");
    /* What was there before is never merged away by an import. */
    bool known = a == b || (kept && a + b - kept <= job->last_concept) ||
                 HIPPO_RUN(t, "SELECT 1 FROM conflict WHERE a = ? AND +b = ?", a, b);
    hippo_scores_at(&job->conflicts, n)->note = known ? 0 : job->last_conflict + n;
    if (known) return false;
    hippo_sql_value resolved = hippo_sql_optional_time(t, record, "resolvedAt");
    HIPPO_RUN(t, "INSERT INTO conflict VALUES(?, ?, ?, ?, ?, ?, ?, ?, nullif(?, 0), ?)", job->last_conflict + n, a, b,
              status, hippo_arg_fraction(t, record, "confidence", 0), hippo_arg_text(t, record, "reasoning", ""),
              written_at(t, record), resolved, kept, hippo_arg_text(t, record, "reason", NULL));
    if (kept) {
        HIPPO_RUN(t, "UPDATE concept SET merged_into = ?, merged = coalesce(?, written) WHERE id = ?", kept, resolved,
                  a + b - kept);
    }
    return true;
}

static bool read_decision(hippo_txn *t, import *job, const hippo_json *record) {
    int64_t conflict = referred(t, &job->conflicts, record, "conflict");
    if (!conflict) return false;
    HIPPO_RUN(t, "INSERT INTO decision VALUES(NULL, ?, ?, ?, ?, ?)", conflict, hippo_arg_required(t, record, "action"),
              referred(t, &job->concepts, record, "survivor"), written_at(t, record),
              hippo_arg_text(t, record, "reason", NULL));
    return true;
}

/* Of a current value here and a current one in the file, the later stays current. */
static hippo_sql_value reconcile(hippo_txn *t, const import *job, int64_t concept, const char *key, int64_t written) {
    int64_t later = HIPPO_RUN(t,
                              "SELECT min(written) FROM fact WHERE concept = ? AND key = ? AND retired IS NULL AND"
                              " id <= ? AND written > ?",
                              concept, key, job->last_fact, written);
    if (later) return hippo_sql_of_int(later);
    HIPPO_RUN(t, "UPDATE fact SET retired = ? WHERE concept = ? AND key = ? AND retired IS NULL AND id <= ?", written,
              concept, key, job->last_fact);
    return hippo_sql_of_text(NULL);
}

static bool read_fact(hippo_txn *t, import *job, const hippo_json *record) {
    int64_t concept = referred(t, &job->concepts, record, "concept"), written = written_at(t, record);
    const char *attribute = hippo_arg_required(t, record, "attribute"), *key = hippo_txn_fold(t, attribute);
    const char *value = hippo_arg_text(t, record, "value", "");
    hippo_sql_value retired = hippo_sql_optional_time(t, record, "retiredAt");
    bool multi = hippo_arg_bool(t, record, "multi", false);
    if (concept <= job->last_concept) {
        if (HIPPO_RUN(t,
                      "SELECT 1 FROM fact WHERE concept = ? AND key = ? AND value = ? AND id <= ? AND (written = ? OR"
                      " (retired IS NULL AND ? IS NULL)) LIMIT 1",
                      concept, key, value, job->last_fact, written, retired)) {
            return false;
        }
        if (retired.type == SQLITE_NULL && !multi) retired = reconcile(t, job, concept, key, written);
    }
    HIPPO_RUN(t, "INSERT INTO fact VALUES(NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)", concept, key, attribute, multi,
              hippo_sql_optional_time(t, record, "time"), written, retired, cause(t, job, record, "madeBy"), value);
    hippo_sources_import(t, record, concept, hippo_sql_last_id(t));
    return true;
}

static bool read_event(hippo_txn *t, import *job, const hippo_json *record) {
    int64_t concept = referred(t, &job->concepts, record, "concept");
    const char *date = hippo_arg_date(t, record, "date"), *event = hippo_arg_required(t, record, "event");
    const char *detail = hippo_arg_text(t, record, "detail", "");
    if (concept <= job->last_concept && hippo_event_exists(t, concept, date, event, detail)) return false;
    HIPPO_RUN(t, "INSERT INTO event VALUES(NULL, ?, ?, ?, ?, ?, ?, coalesce(?, '[]'))", concept, date,
              written_at(t, record), cause(t, job, record, "madeBy"), event, detail,
              hippo_arg_list(t, record, "tags", HIPPO_JSON_STRING));
    hippo_sources_import(t, record, concept, hippo_sql_last_id(t));
    return true;
}

static bool read_edge(hippo_txn *t, import *job, const hippo_json *record) {
    int64_t from = referred(t, &job->concepts, record, "from"), to = referred(t, &job->concepts, record, "to");
    int64_t serial = job->last_edge + number_of(t, record), written = written_at(t, record);
    int type = hippo_arg_choice(t, record, "type", hippo_edge_type_names, HIPPO_EDGE_RELATED_TO);
    hippo_sql_value retired = hippo_sql_optional_time(t, record, "retiredAt");
    if (from <= job->last_concept && to <= job->last_concept &&
        HIPPO_RUN(
            t,
            "SELECT 1 FROM edge INDEXED BY edge_target WHERE target = ? AND type = ? AND source = ? AND serial <= ?"
            " AND (written = ? OR (retired IS NULL AND ? IS NULL)) LIMIT 1",
            to, type, from, job->last_edge, written, retired)) {
        return false;
    }
    HIPPO_RUN(t, "INSERT INTO edge VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", from,
              hippo_arg_fraction(t, record, "weight", 0.5), serial, to, type, written, retired,
              cause(t, job, record, "madeBy"), cause(t, job, record, "retiredBy"),
              hippo_arg_text(t, record, "description", NULL));
    if (serial > t->fabric->meta.last_edge) t->fabric->meta.last_edge = serial;
    return true;
}

static void start_export(hippo_txn *t, import *job, const hippo_json *header) {
    int64_t version = hippo_arg_count(t, header, "version", 0);
    if (version < 1 || version > HIPPO_EXPORT_VERSION) {
        hippo_txn_fail(t, HIPPO_MEMORY_INVALID, "the export has version %lld, and this release reads up to %d",
                       (long long)version, HIPPO_EXPORT_VERSION);
    }
    job->in_export = true;
    job->export_records = 0;
    job->last_concept = HIPPO_RUN(t, "SELECT max(id) FROM concept");
    job->last_conflict = HIPPO_RUN(t, "SELECT max(id) FROM conflict");
    job->last_fact = HIPPO_RUN(t, "SELECT max(id) FROM fact");
    job->last_edge = t->fabric->meta.last_edge;
    sqlite3_stmt *rows = HIPPO_QUERY(t, "SELECT text, written FROM turn WHERE uid IS NULL");
    while (hippo_sql_next(t, rows)) {
        hippo_scores_at(&job->unnamed, turn_hash(hippo_sql_str(rows, 0), sqlite3_column_int64(rows, 1)));
    }
}

static void leave_export(hippo_txn *t, import *job) {
    job->in_export = false;
    hippo_txn_release_scores(t, &job->concepts);
    hippo_txn_release_scores(t, &job->conflicts);
    hippo_txn_release_scores(t, &job->unnamed);
}

static void read_record(hippo_txn *t, import *job, const hippo_json *record) {
    static const char *const kinds[] = {"concept", "conflict", "decision", "fact", "event", "edge", "turn", NULL};
    static record_reader *const readers[] = {read_concept, read_conflict, read_decision, read_fact,
                                             read_event,   read_edge,     read_turn};
    const char *kind = hippo_json_text_or(hippo_json_get(record, "record"), "");
    if (!job->in_export && strcmp(kind, "hippo_memory_export") == 0) {
        start_export(t, job, record);
    } else if (job->in_export && strcmp(kind, "end") == 0) {
        if (hippo_arg_count(t, record, "records", job->export_records) != job->export_records) {
            hippo_txn_fail(t, HIPPO_MEMORY_INVALID, "records: the export holds %lld", (long long)job->export_records);
        }
        leave_export(t, job);
    } else {
        if (job->in_export) hippo_arg_required(t, record, "record");
        record_reader *read = job->in_export ? readers[hippo_arg_choice(t, record, "record", kinds, 0)] : read_turn;
        job->export_records++;
        *(read(t, job, record) ? &job->stored : &job->skipped) += 1;
    }
}

static void read_line(hippo_txn *t, import *job, hippo_str line) {
    if (line.len >= strlen(BOM) && memcmp(line.data, BOM, strlen(BOM)) == 0) {
        line = (hippo_str){line.data + strlen(BOM), line.len - strlen(BOM)};
    }
    while (line.len && strchr(" \t\x1A", line.data[line.len - 1])) line.len--;
    if (line.len == 0) return;
    /* What a line allocates ends with it. */
    hippo_arena outer = t->arena;
    t->arena = (hippo_arena){0};
    hippo_error error;
    const hippo_json *record = hippo_json_parse(&t->arena, line, &error);
    if (hippo_json_kind_of(record) == HIPPO_JSON_OBJECT) {
        read_record(t, job, record);
    } else {
        const char *column = record ? NULL : strstr(error.message, "column"); /* the parser's line is always 1 */
        hippo_txn_fail(t, HIPPO_MEMORY_INVALID, "expected one JSON object on each line%s%s", column ? "; at " : "",
                       column ? column : "");
    }
    hippo_arena_free(&t->arena);
    t->arena = outer;
}

void hippo_op_import(hippo_txn *t, const hippo_json *args) {
import job = {0 };
    hippo_str text = hippo_arg_prose(t, args, "text");
    const hippo_json *turns = hippo_arg_list(t, args, "turns", HIPPO_JSON_OBJECT);
    if (!text.data == !hippo_arg_given(args, "turns")) {
        hippo_txn_fail(t, HIPPO_MEMORY_INVALID, "import takes either text or turns");
    }
    hippo_reply_open(t, "ignored", '[');
    t->part = turns ? "turn" : "line";
    HIPPO_JSON_EACH(turn, turns) {
        t->part_number++;
        if (hippo_txn_advance(t)) read_record(t, &job, turn);
    }
    for (size_t at = 0; text.data && at < text.len && hippo_txn_advance(t);) {
        hippo_str line = {text.data + at, strcspn(text.data + at, "\r\n")};
        t->part_number++;
        at += line.len;
        if (at < text.len && !text.data[at])
            hippo_txn_fail(t, HIPPO_MEMORY_INVALID, "there is a NUL; is this UTF-8 text?");
        read_line(t, &job, line);
        at += text.data[at] == '\r' && text.data[at + 1] == '\n' ? 2 : 1;
    }
    if (job.in_export) hippo_txn_fail(t, HIPPO_MEMORY_INVALID, "the export is cut short: it has no \"end\" record");
    t->part = NULL;
    hippo_reply_close(t, ']');
    hippo_txn_release_scores(t, &job.ignored);
    leave_export(t, &job);
    hippo_turns_settle(t, false);
    hippo_reply_int(t, "stored", job.stored);
    hippo_reply_int(t, "skipped", job.skipped);
}

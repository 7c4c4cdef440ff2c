/* Erasing deletes for good, history and all. It follows the table `source` to the turns that wrote a thing. */
#include "memory/embedded/erase.h"

#include "memory/embedded/concepts.h"
#include "memory/embedded/operations.h"
#include "memory/embedded/sources.h"
#include "memory/embedded/turns.h"

/* A shorter value, such as "2" or "yes", identifies a turn only together with what it is the value of. */
enum { TELLING_BYTES = 4 };

hippo_scores hippo_erase_ids_of(hippo_txn *t, sqlite3_stmt *rows) {
    hippo_scores ids = {0};
    while (hippo_sql_next(t, rows)) hippo_scores_at(&ids, sqlite3_column_int64(rows, 0));
    return ids;
}

int64_t hippo_erase_collect(hippo_txn *t, hippo_buf *items, sqlite3_stmt *rows) {
    int64_t count = 0;
    for (; hippo_sql_next(t, rows); count++) {
        hippo_json_write_comma(items);
        hippo_json_write_string(items, hippo_sql_str(rows, 0));
    }
    return count;
}

static void add_phrase(hippo_erasure *job, hippo_phrase phrase) {
    hippo_buf_add(&job->phrases, &phrase, sizeof phrase);
}

static bool is_spared(hippo_txn *t, const hippo_erasure *job, int64_t concept) {
    HIPPO_JSON_EACH(type, job->spared_types) {
        if (HIPPO_RUN(t, "SELECT type = ? COLLATE NOCASE FROM concept WHERE id = ?", type->text, concept)) return true;
    }
    return false;
}

/* The text without the sentences that hold `phrase`; nothing, if it spans them. */
static const char *without_sentences(hippo_txn *t, const char *text, const char *phrase) {
    hippo_buf kept = {0};
    for (const char *at = text, *end = text; *at; at = end) {
        do {
            end += strcspn(end, ".!?\n");
            end += *end != '\0';
        } while (*end && end[-1] != '\n' && *end != ' ');
        end += strspn(end, " ");
        hippo_str sentence = {at, (size_t)(end - at)};
        const char *folded = hippo_txn_fold(t, hippo_txn_copy(t, sentence));
        if (!hippo_holds_phrase(hippo_str_of(folded), hippo_str_of(phrase))) hippo_buf_add(&kept, at, sentence.len);
    }
    while (kept.len && strchr(" \n", kept.data[kept.len - 1])) kept.len--;
    const char *rest = hippo_txn_keep(t, &kept);
    return hippo_holds_phrase(hippo_str_of(hippo_txn_fold(t, rest)), hippo_str_of(phrase)) ? "" : rest;
}

static bool json_holds(hippo_txn *t, const hippo_json *value, const char *phrase) {
    const hippo_str texts[] = {value->key, value->kind < HIPPO_JSON_ARRAY ? value->text : HIPPO_STR("")};
    for (size_t i = 0; i < HIPPO_COUNT(texts); i++) {
        const char *folded = texts[i].len ? hippo_txn_fold(t, hippo_txn_copy(t, texts[i])) : "";
        if (hippo_holds_phrase(hippo_str_of(folded), hippo_str_of(phrase))) return true;
    }
    HIPPO_JSON_EACH(item, value) {
        if (json_holds(t, item, phrase)) return true;
    }
    return false;
}

/* The JSON list or object without the items that hold `phrase`. */
static const char *without_items(hippo_txn *t, const char *json, const char *phrase) {
    const hippo_json *container = hippo_txn_parse(t, json);
    hippo_buf kept = {0};
    hippo_buf_add_char(&kept, *json);
    HIPPO_JSON_EACH(item, container) {
        if (json_holds(t, item, phrase)) continue;
        hippo_json_write_comma(&kept);
        if (*json == '{') hippo_json_write_key(&kept, item->key.data);
        hippo_json_write(&kept, item);
    }
    hippo_buf_add_char(&kept, *json == '{' ? '}' : ']');
    return hippo_txn_keep(t, &kept);
}

/* Takes a folded phrase out of everything of a concept's but its label. */
static void scrub_concept(hippo_txn *t, hippo_erasure *job, int64_t concept, const char *phrase) {
    hippo_concept_touch(t, concept, HIPPO_SETTLE_LINKS);
    HIPPO_RUN(t, "DELETE FROM event WHERE concept = ?1 AND (holds(event, ?2) OR holds(detail, ?2) OR holds(tags, ?2))",
              concept, phrase);
    job->events += hippo_sql_changes(t);
    HIPPO_RUN(t, "DELETE FROM fact WHERE concept = ?1 AND (holds(value, ?2) OR holds(attribute, ?2))", concept, phrase);
    job->facts += hippo_sql_changes(t);
    HIPPO_RUN(t, "UPDATE edge SET description = NULL WHERE (source = ?1 OR target = ?1) AND holds(description, ?2)",
              concept, phrase);
    hippo_erase_collect(t, &job->origins,
                        HIPPO_QUERY(t,
                                    "SELECT origin FROM source WHERE concept = ?1 AND was NOT NULL AND holds(item, ?2)"
                                    " AND NOT holds(was, ?2)",
                                    concept, phrase));
    HIPPO_RUN(t, "DELETE FROM source WHERE concept = ?1 AND was NOT NULL AND (holds(item, ?2) OR holds(was, ?2))",
              concept, phrase);
    HIPPO_RUN(t, "DELETE FROM name WHERE concept = ? AND is_alias AND holds(key, ?)", concept, phrase);
    sqlite3_stmt *row =
        HIPPO_QUERY(t, "SELECT description, tags, aliases, properties FROM concept WHERE id = ?", concept);
    if (!hippo_sql_next(t, row)) return;
    HIPPO_RUN(t,
              "UPDATE concept SET description = ?1, tags = ?2, aliases = ?3, properties = ?4,"
              " type = iif(holds(type, ?5), 'CONCEPT', type) WHERE id = ?6",
              without_sentences(t, hippo_sql_text(row, 0), phrase), without_items(t, hippo_sql_text(row, 1), phrase),
              without_items(t, hippo_sql_text(row, 2), phrase), without_items(t, hippo_sql_text(row, 3), phrase),
              phrase, concept);
    sqlite3_reset(row);
}

/* The concept and all that was merged into it. */
static hippo_scores family_of(hippo_txn *t, int64_t concept) {
    return hippo_erase_ids_of(
        t, HIPPO_QUERY(t,
                       "WITH RECURSIVE family(id) AS (SELECT ? UNION SELECT a + b - kept FROM conflict, family"
                       " WHERE kept = family.id) SELECT id FROM family",
                       concept));
}

/* With NULL for `key` or `value`, any. */
static void erase_facts(hippo_txn *t, hippo_erasure *job, int64_t concept, const char *key, const char *value) {
    const char *label = hippo_concept_label(t, concept);
    for (;;) {
        sqlite3_stmt *row = HIPPO_QUERY(
            t,
            "SELECT value, attribute, key, written, made_by IS NULL AND NOT EXISTS(SELECT 1 FROM source WHERE concept ="
            " ?1 AND kind = 'fact' AND item = f.id) FROM fact f WHERE concept = ?1 AND key = coalesce(?2, key) AND"
            " (?3 IS NULL OR fold(value) = fold(?3)) ORDER BY id",
            concept, key, value);
        if (!hippo_sql_next(t, row)) return;
        hippo_phrase found = {
            .text = hippo_txn_copy(t, hippo_sql_str(row, 0)),
            .written = sqlite3_column_int64(row, 3),
            .is_unsourced = sqlite3_column_int(row, 4),
        };
        const char *attribute = hippo_txn_copy(t, hippo_sql_str(row, 1)),
                   *found_key = hippo_txn_copy(t, hippo_sql_str(row, 2));
        sqlite3_reset(row);
        hippo_concept_touch(t, concept, HIPPO_SETTLE_LINKS);
        HIPPO_RUN(t, "DELETE FROM fact WHERE concept = ? AND key = ? AND value = ?", concept, found_key, found.text);
        job->facts += hippo_sql_changes(t);
        if (strlen(found.text) < TELLING_BYTES) {
            found.label = label;
            found.attribute = attribute;
        } else if (key || value) {
            scrub_concept(t, job, concept, hippo_txn_fold(t, found.text));
        }
        add_phrase(job, found);
    }
}

void hippo_erase_concept(hippo_txn *t, hippo_erasure *job, int64_t concept) {
    hippo_concept_touch(t, concept, 0);
    hippo_erase_collect(t, &job->ids, HIPPO_QUERY(t, "SELECT uid FROM concept WHERE id = ?", concept));
    hippo_erase_collect(t, &job->labels, HIPPO_QUERY(t, "SELECT label FROM concept WHERE id = ?", concept));
    HIPPO_RUN(t, "DELETE FROM fact WHERE concept = ?", concept);
    job->facts += hippo_sql_changes(t);
    HIPPO_RUN(t, "DELETE FROM event WHERE concept = ?", concept);
    job->events += hippo_sql_changes(t);
    HIPPO_RUN(t, "DELETE FROM edge WHERE source = ?1 OR target = ?1", concept);
    job->edges += hippo_sql_changes(t);
    HIPPO_RUN(t, "DELETE FROM decision WHERE conflict IN (SELECT id FROM conflict WHERE a = ?1 OR b = ?1)", concept);
    /* The concept's conflicts are deleted below and their ids will be reused, so no row may go on referring to them. */
    HIPPO_RUN(t, "UPDATE fact SET made_by = NULL WHERE made_by IN (SELECT id FROM conflict WHERE a = ?1 OR b = ?1)",
              concept);
    HIPPO_RUN(t, "UPDATE event SET made_by = NULL WHERE made_by IN (SELECT id FROM conflict WHERE a = ?1 OR b = ?1)",
              concept);
    HIPPO_RUN(t, "UPDATE edge SET made_by = NULL WHERE made_by IN (SELECT id FROM conflict WHERE a = ?1 OR b = ?1)",
              concept);
    HIPPO_RUN(t, "DELETE FROM conflict WHERE a = ?1 OR b = ?1", concept);
    HIPPO_RUN(t, "DELETE FROM name WHERE concept = ?", concept);
    HIPPO_RUN(t, "DELETE FROM concept WHERE id = ?", concept);
    job->concepts += hippo_sql_changes(t);
}

/* Erases where a concept is named: in turns, and as the value of another's fact. */
static void erase_name(hippo_txn *t, hippo_erasure *job, hippo_phrase phrase) {
    const char *name = phrase.text;
    add_phrase(job, phrase);
    hippo_scores holders =
        hippo_erase_ids_of(t, HIPPO_QUERY(t, "SELECT concept FROM fact WHERE fold(value) = fold(?)", name));
    HIPPO_SCORES_EACH(holder, &holders) {
        hippo_concept_touch(t, holder->doc, 0);
        HIPPO_RUN(t, "DELETE FROM fact WHERE concept = ? AND fold(value) = fold(?)", holder->doc, name);
        job->facts += hippo_sql_changes(t);
    }
    hippo_txn_release_scores(t, &holders);
}

static void erase_whole(hippo_txn *t, hippo_erasure *job, int64_t concept) {
    erase_facts(t, job, concept, NULL, NULL);
    sqlite3_stmt *names = HIPPO_QUERY(
        t,
        "SELECT label FROM concept WHERE id = ?1 UNION SELECT value FROM concept c, json_each(aliases) WHERE c.id = ?1",
        concept);
    hippo_phrase phrase = {
        .written = HIPPO_RUN(t, "SELECT written FROM concept WHERE id = ?", concept),
        .is_unsourced = !HIPPO_RUN(t, "SELECT 1 FROM source WHERE concept = ? AND kind = 'made'", concept),
    };
    while (hippo_sql_next(t, names)) {
        phrase.text = hippo_txn_copy(t, hippo_sql_str(names, 0));
        erase_name(t, job, phrase);
    }
    sqlite3_stmt *prose = HIPPO_QUERY(t,
                                      "SELECT * FROM (SELECT rtrim(description, '.') AS text FROM concept WHERE id = ?1"
                                      " UNION SELECT event FROM event WHERE concept = ?1) WHERE length(text) >= ?2",
                                      concept, TELLING_BYTES);
    while (hippo_sql_next(t, prose)) {
        add_phrase(job, (hippo_phrase){hippo_txn_copy(t, hippo_sql_str(prose, 0)), .written = phrase.written});
    }
    hippo_erase_concept(t, job, concept);
}

static void erase_labelled(hippo_txn *t, hippo_erasure *job, const hippo_json *args) {
    int64_t concept = hippo_concept_find(t, hippo_arg_required(t, args, "label"), true, true);
    const char *attribute = hippo_arg_given(args, "attribute") ? hippo_arg_required(t, args, "attribute") : NULL;
    const char *value = hippo_arg_text(t, args, "value", NULL);
    if (is_spared(t, job, concept))
        hippo_txn_fail(t, HIPPO_MEMORY_INVALID, "erase: that concept is of a protected type");
    hippo_scores family = family_of(t, concept);
    HIPPO_SCORES_EACH(member, &family) {
        if (attribute || value) {
            erase_facts(t, job, member->doc, attribute ? hippo_txn_fold(t, attribute) : NULL, value);
        } else {
            erase_whole(t, job, member->doc);
        }
    }
    hippo_txn_release_scores(t, &family);
}

static void erase_text(hippo_txn *t, hippo_erasure *job, const char *text) {
    const char *phrase = hippo_txn_fold(t, text);
    add_phrase(job, (hippo_phrase){text, .is_given = true});
    hippo_scores found = hippo_erase_ids_of(
        t, HIPPO_QUERY(t, "SELECT id FROM concept WHERE holds(label, ?1) OR fold(uid) = ?1", phrase));
    HIPPO_SCORES_EACH(concept, &found) {
        if (is_spared(t, job, concept->doc)) continue;
        hippo_scores family = family_of(t, concept->doc);
        HIPPO_SCORES_EACH(member, &family) hippo_erase_concept(t, job, member->doc);
        hippo_txn_release_scores(t, &family);
    }
    hippo_txn_release_scores(t, &found);
    found = hippo_erase_ids_of(
        t,
        HIPPO_QUERY(t,
                    "SELECT c.id FROM concept c, json_tree('[' || tags || ',' || aliases || ',' || properties || ']')"
                    " WHERE holds(atom, ?1) OR (typeof(key) = 'text' AND holds(key, ?1))"
                    " UNION SELECT id FROM concept WHERE holds(description, ?1) OR holds(type, ?1)"
                    " UNION SELECT concept FROM fact WHERE holds(value, ?1) OR holds(attribute, ?1)"
                    " UNION SELECT concept FROM event WHERE holds(event, ?1) OR holds(detail, ?1) OR holds(tags, ?1)"
                    " UNION SELECT source FROM edge WHERE holds(description, ?1)"
                    " UNION SELECT concept FROM source WHERE was NOT NULL AND (holds(was, ?1) OR holds(item, ?1))",
                    phrase));
    HIPPO_SCORES_EACH(concept, &found) {
        if (!is_spared(t, job, concept->doc)) scrub_concept(t, job, concept->doc, phrase);
    }
    hippo_txn_release_scores(t, &found);
    HIPPO_RUN(t, "UPDATE conflict SET reason = '' WHERE holds(reason, ?)", phrase);
    HIPPO_RUN(t, "UPDATE decision SET reason = '' WHERE holds(reason, ?)", phrase);
}

/* Whether `author` made the concept and all that was merged into it, and no other author wrote to them. */
static bool is_sole_author(hippo_txn *t, const hippo_scores *family, const char *author) {
    HIPPO_SCORES_EACH(member, family) {
        if (!HIPPO_RUN(t,
                       "SELECT count(*) = 1 AND min(key = '_by:' || ? AND value = 'made') FROM concept c,"
                       " json_each(properties) WHERE c.id = ? AND key GLOB '_by:*'",
                       author, member->doc)) {
            return false;
        }
    }
    return true;
}

/* Touches nothing of another author's. The reply's `kept` names the concepts that stay for that reason, and lose only
 * what this author is known to have added. */
static void erase_author(hippo_txn *t, hippo_erasure *job, const char *author) {
    hippo_erase_turns(
        t, job,
        hippo_erase_ids_of(t, HIPPO_QUERY(t,
                                          "SELECT u.id FROM session s, turn u WHERE instr(name, ? || ':') = 1 AND place"
                                          " BETWEEN s.id << 32 AND (s.id + 1) << 32 AND traits & ?",
                                          author, HIPPO_TURN_LOGGED)));
    hippo_scores written = hippo_erase_ids_of(
        t, HIPPO_QUERY(t, "SELECT c.id FROM concept c, json_each(properties) WHERE key = '_by:' || ?", author));
    hippo_scores heads = {0};
    HIPPO_SCORES_EACH(concept, &written) hippo_scores_at(&heads, hippo_concept_as_of(t, concept->doc, HIPPO_PRESENT));
    hippo_reply_open(t, "kept", '[');
    HIPPO_SCORES_EACH(head, &heads) {
        hippo_scores family = family_of(t, head->doc);
        if (is_sole_author(t, &family, author)) {
            HIPPO_SCORES_EACH(member, &family) hippo_erase_concept(t, job, member->doc);
        } else {
            hippo_reply_text(t, NULL, hippo_concept_label(t, head->doc));
        }
        hippo_txn_release_scores(t, &family);
    }
    hippo_reply_close(t, ']');
    hippo_txn_release_scores(t, &heads);
    hippo_txn_release_scores(t, &written);
    hippo_take_back(
        t, job,
        hippo_erase_ids_of(
            t,
            HIPPO_QUERY(t, "SELECT rowid FROM source WHERE instr(session, ? || ':') = 1 ORDER BY rowid DESC", author)));
}

/* The exchanges of some turns, and with `takeBack` all else that they wrote. The exchanges in `session` go too: all but
 * those whose origins are in `keep`, or with `last` that many of those that have no origin. */
static void erase_origins(hippo_txn *t, hippo_erasure *job, const hippo_json *args) {
    const hippo_json *origins = hippo_arg_list(t, args, "origins", HIPPO_JSON_STRING);
    if (origins) hippo_erase_exchanges(t, job, origins->text);
    const hippo_json *repeating = hippo_arg_list(t, args, "repeating", HIPPO_JSON_STRING);
    if (repeating) hippo_erase_repeating(t, job, repeating->text);
    hippo_erase_turns(
        t, job,
        hippo_erase_ids_of(t, HIPPO_QUERY(t,
                                          "SELECT u.id FROM session s CROSS JOIN turn u CROSS JOIN exchange WHERE name "
                                          "= ?1 AND place BETWEEN s.id << 32 AND (s.id + 1) << 32"
                                          " AND request = u.id AND iif(?2 < 0, uid IS NULL OR uid NOT IN (SELECT value "
                                          "FROM json_each(?3)), uid IS NULL) ORDER BY u.id DESC LIMIT ?2",
                                          hippo_turn_name(t, args, "session"), hippo_arg_count(t, args, "last", -1),
                                          hippo_arg_list(t, args, "keep", HIPPO_JSON_STRING))));
    if (!hippo_arg_bool(t, args, "takeBack", false)) return;
    hippo_take_back(t, job,
                    hippo_erase_ids_of(
                        t, HIPPO_QUERY(t,
                                       "SELECT s.rowid FROM json_each(?) CROSS JOIN source s WHERE " HIPPO_SQL_IS_UNDER(
                                           "origin") " ORDER BY 1 DESC",
                                       origins)));
}

/* SQL: the row `s` of `source` is about something that is gone. */
#define IS_ORPHAN                                                                                                      \
    " FROM source AS s WHERE concept = ?1 AND NOT CASE WHEN kind IN ('fact', 'said', 'retired') THEN EXISTS(SELECT 1"  \
    " FROM fact WHERE id = item) WHEN kind = 'event' THEN EXISTS(SELECT 1 FROM event WHERE id = item) ELSE"            \
    " EXISTS(SELECT 1 FROM concept WHERE id = ?1) END"

/* Notes the concepts that changed, and the turns that wrote what they lost. */
static void follow_sources(hippo_txn *t, hippo_erasure *job) {
    HIPPO_SCORES_EACH(concept, &t->touched) {
        hippo_erase_collect(t, &job->ids, HIPPO_QUERY(t, "SELECT uid FROM concept WHERE id = ?", concept->doc));
        hippo_erase_collect(t, &job->origins,
                            HIPPO_QUERY(t, "SELECT DISTINCT origin" IS_ORPHAN " AND kind <> 'retired'", concept->doc));
        HIPPO_RUN(t, "DELETE" IS_ORPHAN, concept->doc);
    }
}

/* A misspelt field must not turn the erasing of one fact into that of its concept. */
static void check_fields(hippo_txn *t, const hippo_json *args) {
    static const struct {
        const char *name, *needs; /* a subject needs nothing */
    } fields[] = {
        {"label", NULL},        {"text", NULL},           {"id", NULL},
        {"author", NULL},       {"origins", NULL},        {"attribute", "label"},
        {"value", "label"},     {"session", "origins"},   {"last", "origins"},
        {"keep", "origins"},    {"takeBack", "origins"},  {"excludeTypes", "excludeTypes"},
        {"preview", "preview"}, {"repeating", "origins"},
    };
    int subjects = 0;
    HIPPO_JSON_EACH(member, args) {
        size_t i = 0;
        while (i < HIPPO_COUNT(fields) && !hippo_str_is(member->key, fields[i].name)) i++;
        if (i == HIPPO_COUNT(fields) || (fields[i].needs && !hippo_json_get(args, fields[i].needs))) {
            hippo_txn_fail(t, HIPPO_MEMORY_INVALID, "erase: unexpected field '%.60s'", member->key.data);
        } else {
            subjects += !fields[i].needs && member->kind != HIPPO_JSON_NULL;
        }
    }
    if (subjects == 1) return;
    hippo_txn_fail(t, HIPPO_MEMORY_INVALID, "erase takes exactly one of label, text, id, author and origins");
}

static void reply_list(hippo_txn *t, const char *key, hippo_buf *items) {
    hippo_reply_open(t, key, '[');
    hippo_buf_add(&t->out, items->data, items->len);
    hippo_reply_close(t, ']');
    hippo_txn_release_buf(t, items);
}

void hippo_op_erase(hippo_txn *t, const hippo_json *args) {
    hippo_erasure job = {.spared_types = hippo_arg_list(t, args, "excludeTypes", HIPPO_JSON_STRING)};
    check_fields(t, args);
    t->fabric->previews = hippo_arg_bool(t, args, "preview", false);
    hippo_turns_settle(t, true);
    if (hippo_arg_given(args, "label")) {
        erase_labelled(t, &job, args);
    } else if (hippo_arg_given(args, "text")) {
        erase_text(t, &job, hippo_arg_required(t, args, "text"));
    } else if (hippo_arg_given(args, "author")) {
        erase_author(t, &job, hippo_arg_required(t, args, "author"));
    } else if (hippo_arg_given(args, "origins")) {
        erase_origins(t, &job, args);
    } else {
        const char *id = hippo_arg_required(t, args, "id");
        hippo_erase_collect(
            t, &job.origins,
            HIPPO_QUERY(t, "SELECT replace(uid, '/reply', '') FROM turn WHERE uid = ? AND traits & 4", id));
        hippo_erase_turns(
            t, &job,
            hippo_erase_ids_of(
                t, HIPPO_QUERY(t, "SELECT id FROM turn u WHERE CAST(" HIPPO_SQL_TURN_ID " AS TEXT) = ?", id)));
    }
    follow_sources(t, &job);
    hippo_erase_copies(t, &job);
    hippo_txn_release_buf(t, &job.phrases);
    hippo_reply_open(t, "erased", '{');
    hippo_reply_int(t, "concepts", job.concepts);
    hippo_reply_int(t, "facts", job.facts);
    hippo_reply_int(t, "events", job.events);
    hippo_reply_int(t, "edges", job.edges);
    hippo_reply_int(t, "turns", job.turns);
    hippo_reply_close(t, '}');
    hippo_reply_int(t, "exchanges", job.exchanges);
    reply_list(t, "origins", &job.origins);
    reply_list(t, "ids", &job.ids);
    reply_list(t, "labels", &job.labels);
}

/* Erasing deletes for good, history and all. The runner then rewrites the file, so that no trace stays in it. */
#include "memory/embedded/concepts.h"
#include "memory/embedded/operations.h"
#include "memory/embedded/turns.h"

/* A shorter value, such as "2" or "yes", identifies a turn only together with what it is the value of. */
enum { TELLING_BYTES = 4 };

/* A turn goes if it holds `text`, and also `context` if that is not empty. Both are folded. */
typedef struct {
    hippo_str text, context;
} phrase_pair;

typedef struct {
    int64_t concepts, facts, events, edges, turns;
    hippo_buf texts, phrases;
    const hippo_json *spared_types;
} erasure;

/* Reads the ids first, since the caller changes the rows. */
static hippo_scores ids_of(hippo_txn *t, sqlite3_stmt *rows) {
    hippo_scores ids = {0};
    while (hippo_sql_next(t, rows)) hippo_scores_at(&ids, sqlite3_column_int64(rows, 0));
    return ids;
}

static bool is_spared(hippo_txn *t, const erasure *job, int64_t concept) {
    HIPPO_JSON_EACH(type, job->spared_types) {
        if (HIPPO_RUN(t, "SELECT type = ? COLLATE NOCASE FROM concept WHERE id = ?", type->text, concept)) return true;
    }
    return false;
}

/* A request and its reply go together. */
static void erase_turns(hippo_txn *t, erasure *job, hippo_scores ids) {
    for (size_t i = 0, count = ids.count; i < count; i++) {
        int64_t partner = HIPPO_RUN(
            t, "SELECT request + reply - ?1 FROM exchange WHERE request IN (?1, ?1 - 1) AND ?1 IN (request, reply)",
            ids.items[i].doc);
        if (partner) hippo_scores_at(&ids, partner);
    }
    HIPPO_SCORES_EACH(id, &ids) hippo_turn_delete(t, id->doc);
    job->turns += (int64_t)ids.count;
    hippo_txn_release_scores(t, &ids);
}

/* Dooms the turns that hold `text`, and also `context` if that is not NULL. */
static void erase_turns_holding(hippo_txn *t, erasure *job, const char *text, const char *context) {
    phrase_pair pair = {hippo_str_of(hippo_txn_fold(t, text)), hippo_str_of(hippo_txn_fold(t, context))};
    hippo_buf_add(&job->phrases, &pair, sizeof pair);
    if (context) return;
    hippo_json_write_comma(&job->texts);
    hippo_json_write_string(&job->texts, hippo_str_of(text));
}

static bool is_doomed(const erasure *job, hippo_str folded) {
    const phrase_pair *pairs = (const phrase_pair *)(void *)job->phrases.data;
    for (size_t i = 0; i < job->phrases.len / sizeof *pairs; i++) {
        if (!hippo_holds_phrase(folded, pairs[i].text)) continue;
        if (pairs[i].context.len == 0 || hippo_holds_phrase(folded, pairs[i].context)) return true;
    }
    return false;
}

/* One pass serves all the phrases. */
static void erase_doomed_turns(hippo_txn *t, erasure *job) {
    if (job->phrases.len == 0) return;
    sqlite3_stmt *rows =
        HIPPO_QUERY(t,
                    "SELECT id, text FROM turn UNION ALL SELECT id, caption FROM turn WHERE caption NOT NULL"
                    " UNION ALL SELECT id, speaker FROM turn WHERE NOT traits & ? AND speaker NOT NULL"
                    " UNION ALL SELECT request, iif(typeof(key) = 'text', key, '') || ' ' || coalesce(atom, '')"
                    " FROM exchange, json_tree(metadata)",
                    HIPPO_TURN_LOGGED);
    hippo_scores doomed = {0};
    hippo_buf folded = {0};
    while (hippo_sql_next(t, rows)) {
        folded.len = 0;
        hippo_fold_name(&folded, hippo_sql_str(rows, 1));
        if (is_doomed(job, hippo_buf_str(&folded))) hippo_scores_at(&doomed, sqlite3_column_int64(rows, 0));
    }
    hippo_txn_release_buf(t, &folded);
    erase_turns(t, job, doomed);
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
static void scrub_concept(hippo_txn *t, erasure *job, int64_t concept, const char *phrase) {
    hippo_concept_touch(t, concept, HIPPO_SETTLE_LINKS);
    HIPPO_RUN(t, "DELETE FROM event WHERE concept = ?1 AND (holds(event, ?2) OR holds(detail, ?2) OR holds(tags, ?2))",
              concept, phrase);
    job->events += hippo_sql_changes(t);
    HIPPO_RUN(t, "DELETE FROM fact WHERE concept = ?1 AND (holds(value, ?2) OR holds(attribute, ?2))", concept, phrase);
    job->facts += hippo_sql_changes(t);
    HIPPO_RUN(t, "UPDATE edge SET description = NULL WHERE (source = ?1 OR target = ?1) AND holds(description, ?2)",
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
    return ids_of(t,
                  HIPPO_QUERY(t,
                              "WITH RECURSIVE family(id) AS (SELECT ? UNION SELECT a + b - kept FROM conflict, family"
                              " WHERE kept = family.id) SELECT id FROM family",
                              concept));
}

/* With NULL for `key` or `value`, any. */
static void erase_facts(hippo_txn *t, erasure *job, int64_t concept, const char *key, const char *value) {
    hippo_concept_touch(t, concept, HIPPO_SETTLE_LINKS);
    const char *label = hippo_concept_label(t, concept);
    for (;;) {
        sqlite3_stmt *row = HIPPO_QUERY(t,
                                        "SELECT value, attribute, key FROM fact WHERE concept = ?1 AND key ="
                                        " coalesce(?2, key) AND (?3 IS NULL OR fold(value) = fold(?3))",
                                        concept, key, value);
        if (!hippo_sql_next(t, row)) return;
        const char *found = hippo_txn_copy(t, hippo_sql_str(row, 0)),
                   *attribute = hippo_txn_copy(t, hippo_sql_str(row, 1));
        const char *found_key = hippo_txn_copy(t, hippo_sql_str(row, 2));
        sqlite3_reset(row);
        HIPPO_RUN(t, "DELETE FROM fact WHERE concept = ? AND key = ? AND value = ?", concept, found_key, found);
        job->facts += hippo_sql_changes(t);
        if (strlen(found) >= TELLING_BYTES) {
            erase_turns_holding(t, job, found, NULL);
            if (key || value) scrub_concept(t, job, concept, hippo_txn_fold(t, found));
        } else {
            erase_turns_holding(t, job, found, attribute);
            erase_turns_holding(t, job, found, label);
        }
    }
}

static void delete_concept(hippo_txn *t, erasure *job, int64_t concept) {
    hippo_concept_touch(t, concept, 0);
    HIPPO_RUN(t, "DELETE FROM fact WHERE concept = ?", concept);
    job->facts += hippo_sql_changes(t);
    HIPPO_RUN(t, "DELETE FROM event WHERE concept = ?", concept);
    job->events += hippo_sql_changes(t);
    HIPPO_RUN(t, "DELETE FROM edge WHERE source = ?1 OR target = ?1", concept);
    job->edges += hippo_sql_changes(t);
    HIPPO_RUN(t, "DELETE FROM decision WHERE conflict IN (SELECT id FROM conflict WHERE a = ?1 OR b = ?1)", concept);
    /* Their conflict's id will be used again, so what its merge copied must stop naming it. */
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
static void erase_name(hippo_txn *t, erasure *job, const char *name) {
    erase_turns_holding(t, job, name, NULL);
    hippo_scores holders = ids_of(t, HIPPO_QUERY(t, "SELECT concept FROM fact WHERE fold(value) = fold(?)", name));
    HIPPO_SCORES_EACH(holder, &holders) {
        hippo_concept_touch(t, holder->doc, 0);
        HIPPO_RUN(t, "DELETE FROM fact WHERE concept = ? AND fold(value) = fold(?)", holder->doc, name);
        job->facts += hippo_sql_changes(t);
    }
    hippo_txn_release_scores(t, &holders);
}

static void erase_whole(hippo_txn *t, erasure *job, int64_t concept) {
    erase_facts(t, job, concept, NULL, NULL);
    sqlite3_stmt *names = HIPPO_QUERY(
        t,
        "SELECT label FROM concept WHERE id = ?1 UNION SELECT value FROM concept c, json_each(aliases) WHERE c.id = ?1",
        concept);
    while (hippo_sql_next(t, names)) erase_name(t, job, hippo_sql_text(names, 0));
    delete_concept(t, job, concept);
}

static void erase_labelled(hippo_txn *t, erasure *job, const hippo_json *args) {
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

static void erase_text(hippo_txn *t, erasure *job, const char *text) {
    const char *phrase = hippo_txn_fold(t, text);
    erase_turns_holding(t, job, text, NULL);
    hippo_scores found =
        ids_of(t, HIPPO_QUERY(t, "SELECT id FROM concept WHERE holds(label, ?1) OR fold(uid) = ?1", phrase));
    HIPPO_SCORES_EACH(concept, &found) {
        if (is_spared(t, job, concept->doc)) continue;
        hippo_scores family = family_of(t, concept->doc);
        HIPPO_SCORES_EACH(member, &family) delete_concept(t, job, member->doc);
        hippo_txn_release_scores(t, &family);
    }
    hippo_txn_release_scores(t, &found);
    found = ids_of(
        t,
        HIPPO_QUERY(t,
                    "SELECT c.id FROM concept c, json_tree('[' || tags || ',' || aliases || ',' || properties || ']')"
                    " WHERE holds(atom, ?1) OR (typeof(key) = 'text' AND holds(key, ?1))"
                    " UNION SELECT id FROM concept WHERE holds(description, ?1) OR holds(type, ?1)"
                    " UNION SELECT concept FROM fact WHERE holds(value, ?1) OR holds(attribute, ?1)"
                    " UNION SELECT concept FROM event WHERE holds(event, ?1) OR holds(detail, ?1) OR holds(tags, ?1)"
                    " UNION SELECT source FROM edge WHERE holds(description, ?1)",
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

/* Touches nothing of another author's. The reply's `kept` names the concepts that stay for that reason. */
static void erase_author(hippo_txn *t, erasure *job, const char *author) {
    erase_turns(t, job,
                ids_of(t, HIPPO_QUERY(t,
                                      "SELECT u.id FROM session s, turn u WHERE instr(name, ? || ':') = 1 AND place"
                                      " BETWEEN s.id << 32 AND (s.id + 1) << 32 AND traits & ?",
                                      author, HIPPO_TURN_LOGGED)));
    hippo_scores written =
        ids_of(t, HIPPO_QUERY(t, "SELECT c.id FROM concept c, json_each(properties) WHERE key = '_by:' || ?", author));
    hippo_scores heads = {0};
    HIPPO_SCORES_EACH(concept, &written) hippo_scores_at(&heads, hippo_concept_as_of(t, concept->doc, HIPPO_PRESENT));
    hippo_reply_open(t, "kept", '[');
    HIPPO_SCORES_EACH(head, &heads) {
        hippo_scores family = family_of(t, head->doc);
        if (is_sole_author(t, &family, author)) {
            HIPPO_SCORES_EACH(member, &family) delete_concept(t, job, member->doc);
        } else {
            hippo_reply_text(t, NULL, hippo_concept_label(t, head->doc));
        }
        hippo_txn_release_scores(t, &family);
    }
    hippo_reply_close(t, ']');
    hippo_txn_release_scores(t, &heads);
    hippo_txn_release_scores(t, &written);
}

/* A misspelt field must not turn the erasing of one fact into that of its concept. */
static void check_fields(hippo_txn *t, const hippo_json *args) {
    int subjects = 0;
    HIPPO_JSON_EACH(member, args) {
        hippo_str key = member->key;
        bool of_label = hippo_str_is(key, "attribute") || hippo_str_is(key, "value");
        if (hippo_str_is(key, "label") || hippo_str_is(key, "text") || hippo_str_is(key, "id") ||
            hippo_str_is(key, "author")) {
            subjects += member->kind != HIPPO_JSON_NULL;
        } else if (!hippo_str_is(key, "excludeTypes") && (!of_label || !hippo_arg_given(args, "label"))) {
            hippo_txn_fail(t, HIPPO_MEMORY_INVALID, "erase: unexpected field '%.60s'", key.data);
        }
    }
    if (subjects != 1) hippo_txn_fail(t, HIPPO_MEMORY_INVALID, "erase takes exactly one of label, text, id and author");
}

void hippo_op_erase(hippo_txn *t, const hippo_json *args) {
    erasure job = {.spared_types = hippo_arg_list(t, args, "excludeTypes", HIPPO_JSON_STRING)};
    check_fields(t, args);
    hippo_turns_settle(t, true);
    if (hippo_arg_given(args, "label")) {
        erase_labelled(t, &job, args);
    } else if (hippo_arg_given(args, "text")) {
        erase_text(t, &job, hippo_arg_required(t, args, "text"));
    } else if (hippo_arg_given(args, "author")) {
        erase_author(t, &job, hippo_arg_required(t, args, "author"));
    } else {
        const char *id = hippo_arg_required(t, args, "id");
        erase_turns(
            t, &job,
            ids_of(t, HIPPO_QUERY(t, "SELECT id FROM turn u WHERE CAST(" HIPPO_SQL_TURN_ID " AS TEXT) = ?", id)));
    }
    erase_doomed_turns(t, &job);
    hippo_txn_release_buf(t, &job.phrases);
    /* Most authors have nothing in a shared fabric, which may be large. */
    if (job.turns || job.concepts || !hippo_arg_given(args, "author")) t->fabric->has_traces = true;
    hippo_reply_open(t, "erased", '{');
    hippo_reply_int(t, "concepts", job.concepts);
    hippo_reply_int(t, "facts", job.facts);
    hippo_reply_int(t, "events", job.events);
    hippo_reply_int(t, "edges", job.edges);
    hippo_reply_int(t, "turns", job.turns);
    hippo_reply_close(t, '}');
    hippo_reply_open(t, "texts", '[');
    hippo_buf_add(&t->out, job.texts.data, job.texts.len);
    hippo_reply_close(t, ']');
    hippo_txn_release_buf(t, &job.texts);
}

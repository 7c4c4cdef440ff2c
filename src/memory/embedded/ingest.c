/* Writing concepts, with their facts, events and clusters. */
#include "base/map.h"
#include "memory/embedded/concepts.h"
#include "memory/embedded/operations.h"
#include "memory/embedded/sql.h"

typedef struct {
    bool skip_identity_check;
    int64_t facts_set, facts_superseded, events_added;
    hippo_buf supersessions;
    int64_t first;
    bool first_is_new;
} ingest;

/* Whether the last statement changed anything. */
static bool changed(hippo_txn *t) {
    return hippo_sql_changes(t) > 0;
}

/* The JSON list of the names in `old` and then in `added`, each once. */
static const char *merge_names(hippo_txn *t, const char *old, const hippo_json *added) {
    if (!added) return old;
    hippo_scores seen = {0};
    hippo_buf merged = {0};
    hippo_buf_add_char(&merged, '[');
    const hippo_json *lists[] = {hippo_txn_parse(t, old), added};
    for (size_t i = 0; i < HIPPO_COUNT(lists); i++) {
        HIPPO_JSON_EACH(name, lists[i]) {
            hippo_str key = hippo_str_of(hippo_txn_fold(t, name->text.data));
            if (key.len == 0 || hippo_scores_at(&seen, (int64_t)hippo_hash(key, 0))->note++) continue;
            hippo_json_write_comma(&merged);
            hippo_json_write_string(&merged, hippo_str_of(name->text.data));
        }
    }
    hippo_buf_add_char(&merged, ']');
    hippo_txn_release_scores(t, &seen);
    return hippo_txn_keep(t, &merged);
}

static bool is_derived_property(hippo_str key) {
    return hippo_str_is(key, "_identity_status") || hippo_str_is(key, "_identity_conflict_keys") ||
           hippo_str_is(key, "_recently_merged_from");
}

/* Keys keep their places, so that writing the same values again gives the same text. */
static const char *merge_properties(hippo_txn *t, const char *old, const hippo_json *added) {
    if (!added) return old;
    hippo_scores latest = {0};
    const hippo_json *objects[] = {hippo_txn_parse(t, old), added};
    for (size_t i = 0; i < HIPPO_COUNT(objects); i++) {
        HIPPO_JSON_EACH(member, objects[i]) {
            if (is_derived_property(member->key)) continue;
            hippo_scores_at(&latest, (int64_t)hippo_hash(hippo_str_of(member->key.data), 0))->note = (intptr_t)member;
        }
    }
    hippo_buf merged = {0};
    hippo_buf_add_char(&merged, '{');
    HIPPO_SCORES_EACH(item, &latest) {
        const hippo_json *member = (const hippo_json *)(intptr_t)item->note; /* NOLINT(performance-no-int-to-ptr) */
        hippo_json_write_key(&merged, member->key.data);
        hippo_json_write(&merged, member);
    }
    hippo_buf_add_char(&merged, '}');
    hippo_txn_release_scores(t, &latest);
    return hippo_txn_keep(t, &merged);
}

bool hippo_concept_write_fields(hippo_txn *t, int64_t concept, const hippo_json *given, const char *default_type) {
    enum { TYPE, DESCRIPTION, TAGS, ALIASES, PROPERTIES, FIELDS };
    const char *old[FIELDS], *base[FIELDS] = {"", "", "[]", "[]", "{}"};
    sqlite3_stmt *row =
        HIPPO_QUERY(t, "SELECT type, description, tags, aliases, properties FROM concept WHERE id = ?", concept);
    if (!hippo_sql_next(t, row)) return false;
    for (int i = 0; i < FIELDS; i++) old[i] = hippo_txn_copy(t, hippo_sql_str(row, i));
    sqlite3_reset(row);
    if (!hippo_arg_bool(t, given, "replace", false)) memcpy((void *)base, (const void *)old, sizeof old);

    const char *type = hippo_arg_text(t, given, "type", ""), *description = hippo_arg_text(t, given, "description", "");
    if (!*type) type = *old[TYPE] ? old[TYPE] : default_type;
    const char *fields[FIELDS] = {
        *base[TYPE] ? base[TYPE] : type,
        strlen(description) > strlen(base[DESCRIPTION]) ? description : base[DESCRIPTION],
        merge_names(t, base[TAGS], hippo_arg_list(t, given, "tags", HIPPO_JSON_STRING)),
        merge_names(t, base[ALIASES], hippo_arg_list(t, given, "aliases", HIPPO_JSON_STRING)),
        merge_properties(t, base[PROPERTIES], hippo_arg_object(t, given, "properties")),
    };
    bool differs = false;
    for (int i = 0; i < FIELDS; i++) differs |= strcmp(old[i], fields[i]) != 0;
    if (!differs) return false;
    hippo_concept_touch(t, concept, 0);
    HIPPO_RUN(
        t,
        "UPDATE concept SET type = nullif(?, ''), description = ?, tags = ?, aliases = ?, properties = ? WHERE id = ?",
        fields[TYPE], fields[DESCRIPTION], fields[TAGS], fields[ALIASES], fields[PROPERTIES], concept);
    if (strcmp(old[ALIASES], fields[ALIASES]) != 0) {
        HIPPO_RUN(
            t, "DELETE FROM name WHERE key IN (SELECT fold(value) FROM json_each(?)) AND is_alias = 1 AND concept = ?",
            old[ALIASES], concept);
        hippo_concept_register_names(t, concept);
    }
    return true;
}

static void note_supersessions(hippo_txn *t, ingest *job, int64_t concept, const char *key, const char *value) {
    sqlite3_stmt *rows = HIPPO_QUERY(
        t, "SELECT attribute, value FROM fact WHERE concept = ? AND key = ? AND retired IS NULL AND value <> ?",
        concept, key, value);
    for (hippo_buf *out = &job->supersessions; hippo_sql_next(t, rows); job->facts_superseded++) {
        const char *keys[] = {"attribute", "oldValue", "newValue"};
        hippo_str values[] = {hippo_sql_str(rows, 0), hippo_sql_str(rows, 1), hippo_str_of(value)};
        hippo_json_write_comma(out);
        hippo_buf_add_char(out, '{');
        for (size_t i = 0; i < HIPPO_COUNT(keys); i++) {
            hippo_json_write_key(out, keys[i]);
            hippo_json_write_string(out, values[i]);
        }
        hippo_buf_add_char(out, '}');
    }
}

/* With a NULL `value`, all of the attribute's. */
static bool retire_facts(hippo_txn *t, int64_t concept, const char *key, const char *value) {
    hippo_concept_touch(t, concept, HIPPO_SETTLE_LINKS);
    HIPPO_RUN(t,
              "UPDATE fact SET retired = max(written, ?) WHERE concept = ? AND key = ? AND retired IS NULL AND"
              " value = coalesce(?, value)",
              t->now, concept, key, value);
    return changed(t);
}

static bool write_fact(hippo_txn *t, ingest *job, int64_t concept, const hippo_json *fact) {
    const char *attribute = hippo_arg_required(t, fact, "attribute"), *key = hippo_txn_fold(t, attribute);
    if (hippo_arg_bool(t, fact, "retire", false)) {
        return retire_facts(t, concept, key, hippo_arg_text(t, fact, "value", NULL));
    }
    const char *value = hippo_arg_text(t, fact, "value", NULL);
    if (!value) hippo_txn_fail(t, HIPPO_MEMORY_INVALID, "the fact '%s' has no value", attribute);
    bool multi = hippo_arg_bool(t, fact, "multi", false);
    hippo_sql_value happened = hippo_sql_optional_time(t, fact, "time");
    sqlite3_stmt *held =
        HIPPO_QUERY(t,
                    "SELECT max(value = ?3), max(value <> ?3), max(value <> ?3 AND ?4 < coalesce(happened,"
                    " written - 86400000)) FROM fact WHERE concept = ?1 AND key = ?2 AND retired IS NULL",
                    concept, key, value, happened);
    if (!hippo_sql_next(t, held)) return false;
    bool is_held = sqlite3_column_int(held, 0), has_others = !multi && sqlite3_column_int(held, 1);
    bool is_history = has_others && sqlite3_column_int(held, 2); /* it was true before the current value was */
    sqlite3_reset(held);
    if (is_held && happened.type != SQLITE_NULL) {
        HIPPO_RUN(t,
                  "UPDATE fact SET happened = ?4 WHERE concept = ?1 AND key = ?2 AND retired IS NULL AND value = ?3 "
                  "AND happened < ?4",
                  concept, key, value, happened);
    }
    if (is_held && (!has_others || is_history)) return false;
    if (is_history && HIPPO_RUN(t, "SELECT 1 FROM fact WHERE concept = ? AND key = ? AND value = ? AND happened = ?",
                                concept, key, value, happened)) {
        return false;
    }
    hippo_concept_touch(t, concept, HIPPO_SETTLE_LINKS);
    if (has_others && !is_history) {
        note_supersessions(t, job, concept, key, value);
        HIPPO_RUN(t,
                  "UPDATE fact SET retired = max(written, ?) WHERE concept = ? AND key = ? AND retired IS NULL AND "
                  "value <> ?",
                  t->now, concept, key, value);
    }
    if (!is_held) {
        HIPPO_RUN(t, "INSERT INTO fact VALUES(NULL, ?1, ?2, ?3, ?4, ?5, ?6, iif(?7, ?6, NULL), NULL, ?8)", concept, key,
                  attribute, multi, happened, t->now, is_history, value);
    }
    job->facts_set++;
    return true;
}

bool hippo_event_exists(hippo_txn *t, int64_t concept, const char *date, const char *event, const char *detail) {
    return HIPPO_RUN(t, "SELECT 1 FROM event WHERE concept = ? AND date = ? AND event = ? AND detail = ?", concept,
                     date, event, detail);
}

static bool write_event(hippo_txn *t, ingest *job, int64_t concept, const hippo_json *event) {
    const char *date = hippo_arg_date(t, event, "date"), *text = hippo_arg_required(t, event, "event");
    const char *detail = hippo_arg_text(t, event, "detail", "");
    const char *tags = merge_names(t, "[]", hippo_arg_list(t, event, "tags", HIPPO_JSON_STRING));
    if (hippo_arg_bool(t, event, "retire", false)) {
        hippo_concept_touch(t, concept, 0);
        HIPPO_RUN(t, "DELETE FROM event WHERE concept = ? AND date = ? AND event = ?", concept, date, text);
        return changed(t);
    }
    if (hippo_event_exists(t, concept, date, text, detail)) return false;
    hippo_concept_touch(t, concept, 0);
    HIPPO_RUN(t, "INSERT INTO event VALUES(NULL, ?, ?, ?, NULL, ?, ?, ?)", concept, date, t->now, text, detail, tags);
    job->events_added++;
    return true;
}

static bool join_cluster(hippo_txn *t, int64_t concept, const hippo_json *cluster) {
    hippo_buf name = {0};
    hippo_buf_printf(&name, HIPPO_HUB_PREFIX "%s", hippo_arg_required(t, cluster, "id"));
    const char *label = hippo_txn_keep(t, &name);
    int64_t hub = hippo_concept_named(t, label, false);
    if (!hub) hub = hippo_concept_create(t, label, NULL);
    HIPPO_RUN(t, "UPDATE concept SET type = '" HIPPO_HUB_TYPE "' WHERE id = ? AND type IS NULL", hub);
    hippo_edge edge = {
        .source = concept,
        .target = hub,
        .weight = hippo_arg_fraction(t, cluster, "weight", 0.7),
        .description = hippo_arg_text(t, cluster, "context", NULL),
    };
    hippo_edge_add(t, edge);
    edge.source = hub;
    edge.target = concept;
    return hippo_edge_add(t, edge);
}

static void write_concept(hippo_txn *t, ingest *job, const hippo_json *given, const char *default_type) {
    const char *label = hippo_arg_required(t, given, "label"), *uid = hippo_arg_text(t, given, "id", "");
    int64_t concept = *uid ? hippo_concept_with_id(t, uid) : hippo_concept_named(t, label, true);
    bool is_new = !concept;
    if (is_new) {
        concept = hippo_concept_create(t, label, *uid ? uid : NULL);
        hippo_concept_touch(t, concept, job->skip_identity_check ? 0 : HIPPO_SETTLE_LIKENESS);
    }
    HIPPO_RUN(t, "UPDATE concept SET updated = ?, mentions = mentions + 1 WHERE id = ?", t->now, concept);
    bool differs = hippo_concept_write_fields(t, concept, given, default_type);
    const hippo_json *list = hippo_arg_list(t, given, "facts", HIPPO_JSON_OBJECT);
    HIPPO_JSON_EACH(fact, list) differs |= write_fact(t, job, concept, fact);
    list = hippo_arg_list(t, given, "timeline", HIPPO_JSON_OBJECT);
    HIPPO_JSON_EACH(event, list) differs |= write_event(t, job, concept, event);
    list = hippo_arg_list(t, given, "clusters", HIPPO_JSON_OBJECT);
    HIPPO_JSON_EACH(cluster, list) differs |= join_cluster(t, concept, cluster);

    if (!job->first) {
        job->first = concept;
        job->first_is_new = is_new;
    }
    hippo_reply_open(t, NULL, '{');
    sqlite3_stmt *row = HIPPO_QUERY(t, "SELECT label, uid AS id FROM concept WHERE id = ?", concept);
    while (hippo_sql_next(t, row)) hippo_reply_columns(t, row);
    hippo_reply_bool(t, "created", is_new);
    hippo_reply_bool(t, "changed", differs);
    hippo_reply_close(t, '}');
}

static void finish(hippo_txn *t, ingest *job) {
    if (!t->in_batch) hippo_concepts_settle(t);
    hippo_reply_text(t, "concept", hippo_concept_label(t, job->first));
    sqlite3_stmt *row = HIPPO_QUERY(t, "SELECT type FROM concept WHERE id = ?", job->first);
    while (hippo_sql_next(t, row)) hippo_reply_columns(t, row);
    hippo_reply_int(t, "factsSet", job->facts_set);
    hippo_reply_int(t, "factsSuperseded", job->facts_superseded);
    hippo_reply_int(t, "timelineEventsAdded", job->events_added);
    hippo_reply_open(t, "supersessions", '[');
    hippo_buf_add(&t->out, job->supersessions.data, job->supersessions.len);
    hippo_reply_close(t, ']');
    hippo_txn_release_buf(t, &job->supersessions);
    if (job->first_is_new) hippo_reply_text(t, "identity_status", job->skip_identity_check ? "DONE" : "PENDING");
    hippo_reply_open(t, "recent_similar", '[');
    bool leads = !t->in_batch || t->part_number == 1; /* to keep a long batch fast */
    if (leads) hippo_likeness_reply_recent(t, job->first);
    hippo_reply_close(t, ']');
}

void hippo_op_ingest(hippo_txn *t, const hippo_json *args) {
    ingest job = {.skip_identity_check = hippo_arg_bool(t, args, "skip_identity_check", false)};
    const hippo_json *concepts = hippo_arg_list(t, args, "concepts", HIPPO_JSON_OBJECT);
    if (!hippo_arg_given(args, "concepts")) hippo_txn_fail(t, HIPPO_MEMORY_INVALID, "concepts is required");
    bool numbered = !t->in_batch && concepts && concepts->count > 1;
    if (numbered) t->part = "concept";
    hippo_reply_open(t, "results", '[');
    HIPPO_JSON_EACH(concept, concepts) {
        t->part_number += numbered;
        if (numbered && !hippo_txn_advance(t)) break;
        write_concept(t, &job, concept, "CONCEPT");
    }
    hippo_reply_close(t, ']');
    if (numbered) t->part = NULL;
    finish(t, &job);
}

/* The log entry of an event that came without a message. What did come is its metadata. */
static const hippo_json *entry_of_event(hippo_txn *t, const char *name, int64_t concept, const hippo_json *given) {
    hippo_buf request = {0}, entry = {0};
    hippo_buf_printf(&request, "[%s] %s", name, hippo_concept_label(t, concept));
    hippo_buf_add_text(&entry, "{\"llmReplied\":false,\"roundCount\":0,\"request\":");
    hippo_json_write_string(&entry, hippo_str_of(hippo_txn_keep(t, &request)));
    if (given) {
        hippo_json_write_key(&entry, "metadata");
        hippo_json_write(&entry, given);
    }
    hippo_buf_add_char(&entry, '}');
    return hippo_txn_parse(t, hippo_txn_keep(t, &entry));
}

void hippo_op_event(hippo_txn *t, const hippo_json *args) {
    ingest job = {0};
    const char *name = hippo_arg_required(t, args, "event");
    hippo_reply_open(t, "results", '[');
    write_concept(t, &job, hippo_arg_object(t, args, "concept"), "EVENT");
    hippo_reply_close(t, ']');
    finish(t, &job);
    const hippo_json *entry = hippo_arg_object(t, args, "conversation_log_entry");
    if (!hippo_arg_given(entry, "request")) entry = entry_of_event(t, name, job.first, entry);
    hippo_reply_open(t, "conversation", '{');
    hippo_op_log_conversation(t, entry);
    hippo_reply_close(t, '}');
}

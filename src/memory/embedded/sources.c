/* Triggers record the sources, so that no operation can forget to. schema.c describes the table. */
#include "memory/embedded/sources.h"

#include "memory/embedded/concepts.h"
#include "memory/embedded/sql.h"

#define TRIGGER(name, when, concept, kind, item, was)                                                                  \
    "CREATE TEMP TRIGGER IF NOT EXISTS " name " AFTER " when                                                           \
    " BEGIN INSERT INTO source SELECT " concept ", '" kind "', " item ", " was ", origin, session FROM writer; END;"

#define FIELD_TRIGGER(field)                                                                                           \
    TRIGGER("changed_" field, "UPDATE OF " field " ON concept WHEN old." field " <> new." field, "new.id", field,      \
            "new." field, "old." field)

/* They are the connection's own, since most connections never need them. `writer` is empty between operations. */
// clang-format off
static const char TRIGGERS[] =
    "CREATE TEMP TABLE IF NOT EXISTS writer(origin, session);"
    TRIGGER("made", "INSERT ON concept", "new.id", "made", "0", "NULL")
    TRIGGER("named", "UPDATE OF mentions ON concept", "new.id", "named", "0", "NULL")
    TRIGGER("set_fact", "INSERT ON fact", "new.concept", "fact", "new.id", "NULL")
    TRIGGER("retired_fact", "UPDATE OF retired ON fact WHEN old.retired IS NULL", "new.concept", "retired", "new.id", "NULL")
    TRIGGER("added_event", "INSERT ON event", "new.concept", "event", "new.id", "NULL")
    TRIGGER("added_edge", "INSERT ON edge WHEN new.made_by IS NULL", "new.source", "edge", "new.serial", "NULL")
    FIELD_TRIGGER("description") FIELD_TRIGGER("tags") FIELD_TRIGGER("aliases") FIELD_TRIGGER("properties");
// clang-format on

/* A fact that was known already changes no row, but the turn has said it too. */
static void note_repeats(hippo_txn *t, const hippo_json *given) {
    const hippo_json *facts = hippo_json_get(given, "facts");
    const char *uid = hippo_arg_text(t, given, "id", "");
    if (!facts || !hippo_txn_ok(t)) return;
    int64_t concept =
        *uid ? hippo_concept_with_id(t, uid) : hippo_concept_named(t, hippo_arg_text(t, given, "label", ""), false);
    HIPPO_JSON_EACH(fact, facts) {
        HIPPO_RUN(t,
                  "INSERT INTO source SELECT ?1, 'said', f.id, NULL, origin, session FROM fact f, writer w WHERE"
                  " f.concept = ?1 AND key = fold(?2) AND value = ?3 AND retired IS NULL AND NOT EXISTS(SELECT 1 FROM"
                  " source s INDEXED BY source_origin WHERE s.origin = w.origin AND kind IN ('fact', 'said') AND"
                  " item = f.id)",
                  concept, hippo_arg_text(t, fact, "attribute", ""), hippo_arg_text(t, fact, "value", NULL));
    }
}

static void note_repeats_in(hippo_txn *t, const hippo_json *args) {
    HIPPO_JSON_EACH(concept, hippo_json_get(args, "concepts")) note_repeats(t, concept);
    note_repeats(t, hippo_json_get(args, "concept"));
}

void hippo_sources_run(hippo_txn *t, hippo_txn_operation *operation, const hippo_json *args) {
    if (!hippo_arg_given(args, "origin")) {
        operation(t, args);
        return;
    }
    const char *session = hippo_arg_text(t, args, "originSession", NULL);
    hippo_sql_script(t, TRIGGERS);
    if (hippo_json_kind_of(hippo_json_get(args, "origin")) == HIPPO_JSON_ARRAY) {
        HIPPO_RUN(t, "INSERT INTO writer SELECT value, ?2 FROM json_each(?1)",
                  hippo_arg_list(t, args, "origin", HIPPO_JSON_STRING), session);
    } else {
        HIPPO_RUN(t, "INSERT INTO writer VALUES(?, ?)", hippo_arg_required(t, args, "origin"), session);
    }
    operation(t, args);
    note_repeats_in(t, args);
    HIPPO_JSON_EACH(call, hippo_json_get(args, "calls")) note_repeats_in(t, hippo_json_get(call, "args"));
    HIPPO_RUN(t, "DELETE FROM writer");
}

void hippo_sources_import(hippo_txn *t, const hippo_json *record, int64_t concept, int64_t item) {
    static const char *const kinds[] = {"made", "named", "fact", "said", "event", NULL};
    const hippo_json *sources = hippo_arg_list(t, record, "sources", HIPPO_JSON_OBJECT);
    HIPPO_JSON_EACH(source, sources) {
        HIPPO_RUN(t, "INSERT INTO source VALUES(?, ?, ?, NULL, ?, ?)", concept,
                  kinds[hippo_arg_choice(t, source, "kind", kinds, 0)], item, hippo_arg_required(t, source, "origin"),
                  hippo_arg_text(t, source, "session", NULL));
    }
}

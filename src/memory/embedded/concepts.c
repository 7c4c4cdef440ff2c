#include "memory/embedded/concepts.h"

#include "memory/embedded/index.h"
#include "memory/embedded/thought.h"
#include "memory/embedded/turns.h"

#include <stdio.h>

enum {
    LABEL_BYTES = 1024,
    PAST_FACTS = 32, /* that stay in the index, so that a write costs the same however long the history */
    MERGE_DEPTH = 1000,
    NAME_WEIGHT = 3,
    TAG_WEIGHT = 2,
    IS_NEW = 1 << 8, /* beside the hippo_settle_work of a touched concept */
    UUID_SIZE = 37,
};

int64_t hippo_concept_as_of(hippo_txn *t, int64_t concept, int64_t as_of) {
    for (int depth = 0; concept && depth < MERGE_DEPTH; depth++) {
        int64_t next =
            HIPPO_RUN(t, "SELECT iif(merged <= ?2, merged_into, iif(written <= ?2, id, 0)) FROM concept WHERE id = ?1",
                      concept, as_of);
        if (next == concept) return concept;
        concept = next;
    }
    return 0;
}

int64_t hippo_concept_named(hippo_txn *t, const char *name, bool exclusive) {
    sqlite3_stmt *rows = HIPPO_QUERY(t, "SELECT concept, is_alias FROM name WHERE key = ? ORDER BY is_alias, concept",
                                     hippo_txn_fold(t, name));
    int64_t found = 0;
    while (hippo_sql_next(t, rows) && !(found && (!exclusive || sqlite3_column_int(rows, 1)))) {
        int64_t concept = hippo_concept_as_of(t, sqlite3_column_int64(rows, 0), HIPPO_PRESENT);
        if (found && concept != found) {
            hippo_txn_fail(t, HIPPO_MEMORY_INVALID, "several concepts are labelled '%s'; name one by its id", name);
        }
        found = concept;
    }
    sqlite3_reset(rows);
    return found;
}

int64_t hippo_concept_with_id(hippo_txn *t, const char *uid) {
    return hippo_concept_as_of(t, HIPPO_RUN(t, "SELECT id FROM concept WHERE uid = ?", uid), HIPPO_PRESENT);
}

int64_t hippo_concept_find(hippo_txn *t, const char *name_or_uid, bool exclusive, bool required) {
    int64_t concept = hippo_concept_named(t, name_or_uid, exclusive);
    if (!concept) concept = hippo_concept_with_id(t, name_or_uid);
    if (!concept && required) hippo_txn_fail(t, HIPPO_MEMORY_NOT_FOUND, "no concept is named '%s'", name_or_uid);
    return concept;
}

/* Version 7 starts with the time, so new ids go to the end of their index. */
static void make_uuid(int64_t now, char out[UUID_SIZE]) {
    struct {
        uint16_t a, b;
        uint32_t c, d;
    } random;
    sqlite3_randomness(sizeof random, &random);
    snprintf(out, UUID_SIZE, "%08x-%04x-7%03x-%04x-%08x%04x", (unsigned)(now >> 16), (unsigned)(now & 0xFFFF),
             random.a & 0xFFFU, (random.b & 0x3FFFU) | 0x8000U, random.c, random.d & 0xFFFFU);
}

static void add_name(hippo_txn *t, int64_t concept, const char *name, bool is_alias) {
    const char *key = hippo_txn_fold(t, name);
    if (!is_alias && !*key) hippo_txn_fail(t, HIPPO_MEMORY_INVALID, "label is required");
    if (strlen(name) > LABEL_BYTES) {
        hippo_txn_fail(t, HIPPO_MEMORY_INVALID, "a label or alias may have at most %d bytes", LABEL_BYTES);
    }
    HIPPO_RUN(t, "INSERT OR IGNORE INTO name VALUES(?, ?, ?)", key, is_alias, concept);
}

int64_t hippo_concept_create(hippo_txn *t, const char *label, const char *uid) {
    char uuid[UUID_SIZE];
    if (!uid) make_uuid(t->now, uuid);
    HIPPO_RUN(t, "INSERT INTO concept VALUES(NULL, ?1, ?2, NULL, ?3, ?3, 0, NULL, NULL, '[]', '[]', '{}', '')",
              uid ? uid : (const char *)uuid, label, t->now);
    int64_t concept = hippo_sql_last_id(t);
    add_name(t, concept, label, false);
    hippo_concept_touch_new(t, concept);
    return concept;
}

static const hippo_json *list_in(hippo_txn *t, sqlite3_stmt *row, int column) {
    const char *text = hippo_sql_text(row, column);
    return strcmp(text, "[]") == 0 ? NULL : hippo_txn_parse(t, text);
}

void hippo_concept_register_names(hippo_txn *t, int64_t concept) {
    sqlite3_stmt *row = HIPPO_QUERY(t, "SELECT label, aliases FROM concept WHERE id = ?", concept);
    if (!hippo_sql_next(t, row)) return;
    add_name(t, concept, hippo_sql_text(row, 0), false);
    const hippo_json *aliases = list_in(t, row, 1);
    HIPPO_JSON_EACH(alias, aliases) add_name(t, concept, alias->text.data, true);
    sqlite3_reset(row);
}

static void visit_list(hippo_txn *t, const hippo_json *list, hippo_piece piece, hippo_on_piece *visit, void *data) {
    HIPPO_JSON_EACH(item, list) visit(t, data, piece, item->text, NULL);
}

void hippo_concept_visit(hippo_txn *t, int64_t concept, hippo_on_piece *visit, void *data) {
    sqlite3_stmt *rows = HIPPO_QUERY(t, "SELECT label, aliases, tags, description FROM concept WHERE id = ?", concept);
    if (!hippo_sql_next(t, rows)) return;
    hippo_str label = hippo_sql_str(rows, 0);
    size_t prefix = strncmp(label.data, HIPPO_HUB_PREFIX, strlen(HIPPO_HUB_PREFIX)) ? 0 : strlen(HIPPO_HUB_PREFIX);
    visit(t, data, prefix ? HIPPO_PIECE_ALIAS : HIPPO_PIECE_LABEL, (hippo_str){label.data + prefix, label.len - prefix},
          NULL);
    visit_list(t, list_in(t, rows, 1), HIPPO_PIECE_ALIAS, visit, data);
    visit_list(t, list_in(t, rows, 2), HIPPO_PIECE_TAG, visit, data);
    visit(t, data, HIPPO_PIECE_TEXT, hippo_sql_str(rows, 3), NULL);
    sqlite3_reset(rows);

    rows = HIPPO_QUERY(
        t,
        "SELECT key, attribute, value, 1 FROM fact INDEXED BY fact_age WHERE concept = ?1 AND retired IS NULL"
        " UNION ALL SELECT * FROM (SELECT key, attribute, value, 0 FROM fact INDEXED BY fact_age WHERE"
        " concept = ?1 AND retired NOT NULL ORDER BY retired DESC, id DESC LIMIT ?2)",
        concept, PAST_FACTS);
    while (hippo_sql_next(t, rows)) {
        bool current = sqlite3_column_int(rows, 3);
        hippo_piece piece = current ? HIPPO_PIECE_TEXT : HIPPO_PIECE_PAST;
        visit(t, data, piece, hippo_sql_str(rows, 1), NULL);
        visit(t, data, piece, hippo_sql_str(rows, 2), current ? hippo_sql_text(rows, 0) : NULL);
    }
    rows = HIPPO_QUERY(t, "SELECT event, detail, tags FROM event WHERE concept = ?", concept);
    while (hippo_sql_next(t, rows)) {
        visit(t, data, HIPPO_PIECE_TEXT, hippo_sql_str(rows, 0), NULL);
        visit(t, data, HIPPO_PIECE_TEXT, hippo_sql_str(rows, 1), NULL);
        visit_list(t, list_in(t, rows, 2), HIPPO_PIECE_TEXT, visit, data);
    }
}

typedef struct {
    hippo_posting posting;
    int64_t length;
    bool remove, exists;
} indexing;

static void index_piece(hippo_txn *t, void *data, hippo_piece piece, hippo_str text, const char *key) {
    indexing *job = data;
    job->exists = true;
    if (piece == HIPPO_PIECE_LABEL) {
        hippo_terms_add(t, &t->terms, HIPPO_CONCEPT_LABEL, text, 1, true);
        hippo_posting posting = {.doc = job->posting.doc, .length = (uint16_t)t->terms.count};
        hippo_index_stage(t, &t->changes, posting, job->remove);
    } else if (piece == HIPPO_PIECE_TAG) {
        hippo_scores_at(&t->terms, hippo_term_of(HIPPO_CONCEPT_TAG, hippo_str_of(hippo_txn_fold(t, text.data))))
            ->score = 1;
    } else if (key) {
        hippo_scores_at(&t->terms, hippo_term_of_fact(t, key, text.data))->score = 1;
    }
    int weight = piece <= HIPPO_PIECE_ALIAS ? NAME_WEIGHT : piece == HIPPO_PIECE_TAG ? TAG_WEIGHT : 1;
    int64_t added = hippo_terms_add(t, &t->terms, HIPPO_CONCEPT_WORD, text, weight, piece <= HIPPO_PIECE_TAG);
    if (piece != HIPPO_PIECE_PAST) job->length += added; /* a long history must not bury its concept */
}

static void stage(hippo_txn *t, int64_t concept, bool remove) {
    indexing job = {.posting.doc = concept, .remove = remove};
    hippo_concept_visit(t, concept, index_piece, &job);
    if (!job.exists) return;
    job.posting.length = (uint16_t)(job.length < UINT16_MAX ? job.length : UINT16_MAX);
    hippo_index_stage(t, &t->changes, job.posting, remove);
    t->fabric->meta.concepts.docs += remove ? -1 : 1;
    t->fabric->meta.concepts.length += remove ? -job.length : job.length;
    (remove ? hippo_embedding_drop : hippo_embedding_want)(t, concept);
    if (hippo_index_is_due(&t->changes)) hippo_index_write(t, &t->changes);
}

void hippo_concept_touch(hippo_txn *t, int64_t concept, unsigned work) {
    if (!hippo_scores_find(&t->touched, concept)) stage(t, concept, true);
    hippo_scores_at(&t->touched, concept)->note |= work;
}

void hippo_concept_touch_new(hippo_txn *t, int64_t concept) {
    hippo_scores_at(&t->touched, concept)->note = IS_NEW;
}

void hippo_concepts_settle(hippo_txn *t) {
    HIPPO_SCORES_EACH(item, &t->touched) stage(t, item->doc, false);
    hippo_index_write(t, &t->changes);
    HIPPO_SCORES_EACH(item, &t->touched) {
        if (item->note & HIPPO_SETTLE_LIKENESS) hippo_likeness_file_conflicts(t, item->doc);
        if (item->note & HIPPO_SETTLE_LINKS) hippo_likeness_link_by_facts(t, item->doc, item->note & IS_NEW);
    }
    hippo_txn_release_scores(t, &t->touched);
}

void hippo_index_again(hippo_txn *t) {
    hippo_concepts_settle(t);
    HIPPO_RUN(t, "DELETE FROM posting");
    t->fabric->meta.concepts = (hippo_corpus){0};
    sqlite3_stmt *rows = HIPPO_QUERY(t, "SELECT id FROM concept");
    while (hippo_sql_next(t, rows)) stage(t, sqlite3_column_int64(rows, 0), false);
    hippo_index_write(t, &t->changes);
    hippo_turns_index_again(t);
}

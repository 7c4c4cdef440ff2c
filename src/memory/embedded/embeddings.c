/* Embeddings come in as data: a caller asks what has none yet, embeds those texts and hands the vectors back. */
#include "base/map.h"
#include "base/text.h"
#include "memory/embedded/concepts.h"
#include "memory/embedded/fabric.h"
#include "memory/embedded/operations.h"
#include "memory/embedded/thought.h"
#include "memory/embedded/turns.h"
#include "memory/retrieval/vector.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    TEXT_BYTES = 1000,
    KEY_SIZE = 48,
    SAMPLE = 1024,   /* of vectors, for the centre of their sketches */
    COMPARED = 1024, /* exactly, or twice as many as are asked for */
};

static const float least_cosine = 0.25F; /* below this, texts are unrelated */

static void check_dimensions(hippo_txn *t, size_t dimensions) {
    int64_t stored = t->fabric->meta.dimensions;
    if (dimensions == 0 || dimensions > HIPPO_VECTOR_MAX_DIMENSIONS) {
        hippo_txn_fail(t, HIPPO_MEMORY_INVALID, "an embedding has 1 to %d numbers", HIPPO_VECTOR_MAX_DIMENSIONS);
    } else if (stored && (size_t)stored != dimensions) {
        hippo_txn_fail(t, HIPPO_MEMORY_EMBEDDING_MISMATCH,
                       "fabric '%s' holds embeddings of %lld dimensions, but the model gives %zu; go back to the old"
                       " model, or embed again with `hippo memory reindex`",
                       t->call->fabric, (long long)stored, dimensions);
    }
}

static void check_model(hippo_txn *t, const hippo_json *args) {
    const char *model = hippo_arg_text(t, args, "embeddingModel", NULL);
    sqlite3_stmt *other = HIPPO_QUERY(t, "SELECT model FROM meta WHERE model <> ?", model);
    if (!hippo_sql_next(t, other)) return;
    hippo_txn_fail(t, HIPPO_MEMORY_EMBEDDING_MISMATCH,
                   "fabric '%s' holds embeddings of the model '%s', not '%s'; go back to it, or embed again with"
                   " `hippo memory reindex`",
                   t->call->fabric, hippo_sql_text(other, 0), model);
}

static hippo_blob pack(hippo_txn *t, const hippo_json *numbers) {
    size_t count = numbers ? numbers->count : 0;
    check_dimensions(t, count);
    if (!hippo_txn_ok(t)) return (hippo_blob){0};
    double *values = hippo_arena_alloc(&t->arena, count * sizeof *values), *value = values;
    int8_t *packed = hippo_arena_alloc(&t->arena, count);
    hippo_txn_check_memory(t, values && packed);
    if (!values || !packed) return (hippo_blob){0};
    HIPPO_JSON_EACH(number, numbers) {
        *value = hippo_json_to_double(number->text);
        if (isfinite(*value++)) continue;
        hippo_txn_fail(t, HIPPO_MEMORY_INVALID, "an embedding's numbers must be finite");
        return (hippo_blob){0};
    }
    hippo_vector_pack(values, count, packed);
    return (hippo_blob){packed, count};
}

hippo_blob hippo_embedding_of(hippo_txn *t, const hippo_json *args) {
    const hippo_json *numbers = hippo_arg_list(t, args, "embedding", HIPPO_JSON_NUMBER);
    if (!numbers || !t->fabric->meta.dimensions) return (hippo_blob){0};
    hippo_blob packed = pack(t, numbers);
    check_model(t, args);
    return packed;
}

void hippo_embedding_want(hippo_txn *t, int64_t id) {
    if (!t->fabric->meta.dimensions) return; /* the list is made with the first vector */
    HIPPO_RUN(t, "INSERT OR IGNORE INTO unembedded SELECT ?1 WHERE NOT EXISTS(SELECT 1 FROM vector WHERE id = ?1)", id);
}

void hippo_embedding_drop(hippo_txn *t, int64_t id) {
    if (!t->fabric->meta.dimensions) return;
    HIPPO_RUN(t, "DELETE FROM vector WHERE id = ?", id);
    HIPPO_RUN(t, "DELETE FROM unembedded WHERE id = ?", id);
}

static const int8_t *vector_in(sqlite3_stmt *row, size_t dimensions) {
    const int8_t *packed = sqlite3_column_blob(row, 1);
    return (size_t)sqlite3_column_bytes(row, 1) == dimensions ? packed : NULL;
}

static sqlite3_stmt *all_vectors(hippo_txn *t, bool turns) {
    return HIPPO_QUERY(t, "SELECT id, packed FROM vector WHERE id BETWEEN ? AND ?", turns ? -INT64_MAX : 1,
                       turns ? -1 : INT64_MAX);
}

/* The open fabric's sketches, with those of the vectors that any process has stored since they were last used. Those of
 * deleted vectors stay until there are too many, since only the vectors themselves are ever scored. */
static const hippo_sketches *sketches_of(hippo_txn *t, bool turns, size_t dimensions) {
    hippo_fabric *fabric = t->fabric;
    hippo_sketches *sketches = &fabric->sketches[turns];
    int64_t serial = HIPPO_RUN(t, "SELECT last_vector FROM meta"), *known = &fabric->sketched[turns];
    size_t texts = (size_t)(turns ? HIPPO_RUN(t, "SELECT max(id) FROM turn") : fabric->meta.concepts.docs);
    bool is_outgrown = sketches->sampled < SAMPLE && sketches->count > 2 * sketches->sampled;
    sqlite3_stmt *rows;
    if (sketches->failed || sketches->dimensions != dimensions || is_outgrown || sketches->count > texts + texts / 2) {
        hippo_sketches_free(sketches);
        for (rows = all_vectors(t, turns); sketches->sampled < SAMPLE && hippo_sql_next(t, rows);) {
            if (vector_in(rows, dimensions)) hippo_sketches_sample(sketches, vector_in(rows, dimensions), dimensions);
        }
        rows = all_vectors(t, turns);
    } else {
        rows = HIPPO_QUERY(t, "SELECT id, packed FROM vector WHERE serial > ? AND (id < 0) = ?", *known, turns);
    }
    while (sketches->centre && hippo_sql_next(t, rows)) {
        if (vector_in(rows, dimensions))
            hippo_sketches_add(sketches, sqlite3_column_int64(rows, 0), vector_in(rows, dimensions));
    }
    *known = serial;
    hippo_txn_check_memory(t, !sketches->failed);
    return sketches;
}

void hippo_embedding_search(hippo_txn *t, hippo_blob embedding, bool turns, size_t limit, hippo_scores *similar) {
    if (embedding.len == 0) return;
    const hippo_sketches *sketches = sketches_of(t, turns, embedding.len);
    hippo_buf ids = {0};
    hippo_sketches_nearest(sketches, embedding.data, 2 * limit > COMPARED ? 2 * limit : COMPARED, &ids);
    for (size_t i = 0; i < ids.len / sizeof(int64_t); i++) {
        int64_t id = ((const int64_t *)(void *)ids.data)[i];
        sqlite3_stmt *row = HIPPO_QUERY(t, "SELECT id, packed FROM vector WHERE id = ?", id);
        if (!hippo_sql_next(t, row) || !vector_in(row, embedding.len)) continue;
        float cosine = hippo_vector_cosine(embedding.data, vector_in(row, embedding.len), embedding.len);
        if (turns ? cosine > 0 : cosine >= least_cosine)
            *hippo_scores_at(similar, llabs(id)) = (hippo_score){llabs(id), cosine, cosine, 0};
    }
    hippo_txn_release_buf(t, &ids);
    hippo_scores_keep_best(similar, limit);
    if (hippo_scores_best(similar) < least_cosine) hippo_scores_clear(similar);
    if (!turns || similar->count == 0) return;
    /* Models differ in what they give to unrelated texts, so the scale starts at the mean. */
    float best = similar->items[0].score,
          mean = fminf(hippo_sketches_mean_cosine(sketches, embedding.data), best - 0.1F);
    HIPPO_SCORES_EACH(item, similar) {
        item->part = fmaxf(item->score - mean, 0) / (1 - mean);
        item->score = fmaxf(item->score - mean, 0) / (best - mean);
    }
}

static void add_piece(hippo_txn *t, void *data, hippo_piece piece, hippo_str text, const char *key) {
    (void)t;
    hippo_buf *out = data;
    if (piece == HIPPO_PIECE_PAST || text.len == 0 || out->len > TEXT_BYTES) return;
    if (out->len) hippo_buf_add_text(out, key ? ": " : ". ");
    hippo_buf_add(out, text.data, text.len);
}

/* The text for the vector `id`, and the key that ties a vector to both: it is refused if the text has changed since. */
static hippo_str text_of(hippo_txn *t, int64_t id, char key[KEY_SIZE]) {
    hippo_buf text = {0};
    if (id > 0) {
        hippo_concept_visit(t, id, add_piece, &text);
    } else {
        sqlite3_stmt *row =
            HIPPO_QUERY(t, "SELECT text || coalesce(' ' || caption, '') FROM turn WHERE place = -?", id);
        while (hippo_sql_next(t, row)) hippo_buf_add_text(&text, hippo_sql_text(row, 0));
    }
    text.len = hippo_utf8_prefix(hippo_buf_str(&text), TEXT_BYTES);
    hippo_str kept = hippo_str_of(hippo_txn_keep(t, &text));
    snprintf(key, KEY_SIZE, "%lld:%llx", (long long)id, (unsigned long long)hippo_hash(kept, 0));
    return kept;
}

#define ALL_TEXTS "SELECT id FROM concept UNION ALL SELECT -place FROM turn"

void hippo_op_unembedded(hippo_txn *t, const hippo_json *args) {
    sqlite3_stmt *rows =
        HIPPO_QUERY(t, t->fabric->meta.dimensions ? "SELECT id FROM unembedded LIMIT ?" : ALL_TEXTS " LIMIT ?",
                    hippo_arg_count(t, args, "limit", 64));
    hippo_reply_open(t, "items", '[');
    while (hippo_sql_next(t, rows)) {
        char key[KEY_SIZE];
        hippo_str text = text_of(t, sqlite3_column_int64(rows, 0), key);
        hippo_reply_open(t, NULL, '{');
        hippo_reply_text(t, "key", key);
        hippo_reply_text(t, "text", text.len ? text.data : "-"); /* providers refuse an empty text */
        hippo_reply_close(t, '}');
    }
    hippo_reply_close(t, ']');
    hippo_reply_int(t, "dimensions", t->fabric->meta.dimensions);
    /* Embed the question without the speakers' names, which would make it match every turn that greets them. The
     * ranking weighs speakers separately. */
    hippo_str query = hippo_arg_prose(t, args, "query");
    if (query.data) hippo_reply_text(t, "query", hippo_turns_without_speakers(t, query.data));
}

void hippo_op_set_embeddings(hippo_txn *t, const hippo_json *args) {
    if (hippo_arg_bool(t, args, "reset", false)) {
        hippo_sql_script(t, "DELETE FROM vector; DELETE FROM unembedded; UPDATE meta SET model = NULL");
        hippo_fabric_drop_sketches(t->fabric);
        t->fabric->meta.dimensions = 0;
    }
    const hippo_json *items = hippo_arg_list(t, args, "items", HIPPO_JSON_OBJECT);
    int64_t stored = 0;
    HIPPO_JSON_EACH(item, items) {
        const char *given = hippo_arg_required(t, item, "key");
        hippo_blob packed = pack(t, hippo_arg_list(t, item, "embedding", HIPPO_JSON_NUMBER));
        int64_t id = strtoll(given, NULL, 10);
        char key[KEY_SIZE];
        text_of(t, id, key);
        if (strcmp(key, given) != 0) continue;
        if (!t->fabric->meta.dimensions) HIPPO_RUN(t, "INSERT OR IGNORE INTO unembedded " ALL_TEXTS);
        t->fabric->meta.dimensions = (int64_t)packed.len;
        HIPPO_RUN(t, "UPDATE meta SET last_vector = last_vector + 1");
        HIPPO_RUN(t, "REPLACE INTO vector SELECT ?, ?, last_vector FROM meta", id, packed);
        HIPPO_RUN(t, "DELETE FROM unembedded WHERE id = ?", id);
        stored++;
    }
    check_model(t, args);
    if (stored)
        HIPPO_RUN(t, "UPDATE meta SET model = ? WHERE model IS NULL", hippo_arg_text(t, args, "embeddingModel", NULL));
    hippo_reply_int(t, "stored", stored);
}

void hippo_op_semantic_index(hippo_txn *t, const hippo_json *args) {
    (void)args;
    hippo_txn_fail(t, HIPPO_MEMORY_INVALID, "no embedder is configured; searching by words needs no index to be built");
}

/* A store's embeddings. They are kept by a hash of their text, so an edit costs only the pieces that it changes. */
#include "base/json.h"
#include "knowledge/database.h"

#include <inttypes.h>

enum { SAMPLED = 1000 };

hippo_status hippo_store_unembedded(hippo_store *store, hippo_str model, int64_t after, size_t limit, hippo_buf *out,
                                    hippo_error *error) {
    hippo_store_begin(store, true);
    if (!HIPPO_STORE_RUN(store, "SELECT value = ? FROM meta WHERE key = 'model'", "t", model)) {
        HIPPO_STORE_RUN(store, "DELETE FROM vectors", "");
        HIPPO_STORE_RUN(store, "REPLACE INTO meta VALUES('model', ?)", "t", model);
    }
    if (after == 0) HIPPO_STORE_RUN(store, "DELETE FROM vectors WHERE key NOT IN (SELECT key FROM pieces)", "");
    sqlite3_stmt *rows = hippo_store_sql(store,
                                         "SELECT id, key, ltrim((SELECT title FROM files WHERE files.id < pieces.id "
                                         "ORDER BY id DESC LIMIT 1) || char(10)"
                                         "  || heading || char(10) || text, char(10)) FROM pieces WHERE id > ? AND key "
                                         "NOT IN (SELECT key FROM vectors) LIMIT ?",
                                         "ii", after, (int64_t)limit);
    hippo_buf_add_char(out, '[');
    for (const char *comma = ""; hippo_store_next(store, rows); comma = ",") {
        hippo_buf_printf(out, "%s{\"id\":%lld,\"key\":%lld,\"text\":", comma, sqlite3_column_int64(rows, 0),
                         sqlite3_column_int64(rows, 1));
        hippo_json_write_string(out, hippo_store_column(rows, 2));
        hippo_buf_add_char(out, '}');
    }
    hippo_buf_add_char(out, ']');
    return hippo_store_end(store, error);
}

hippo_status hippo_store_embed(hippo_store *store, const int64_t *keys, size_t count, const char *vectors,
                               size_t dimensions, hippo_error *error) {
    hippo_store_begin(store, true);
    int64_t before = HIPPO_STORE_RUN(store, "SELECT length(vector) FROM vectors LIMIT 1", "");
    if (before && before != (int64_t)dimensions) HIPPO_STORE_RUN(store, "DELETE FROM vectors", "");
    for (size_t i = 0; i < count; i++) {
        HIPPO_STORE_RUN(store, "REPLACE INTO vectors VALUES(?, ?)", "ib", keys[i],
                        (hippo_str){vectors + i * dimensions, dimensions});
    }
    return hippo_store_end(store, error);
}

static void load_sketches(hippo_store *store, size_t dimensions) {
    hippo_sketches *sketches = &store->sketches;
    hippo_sketches_free(sketches);
    sqlite3_stmt *rows = hippo_store_sql(store, "SELECT vector FROM vectors WHERE length(vector) = ? LIMIT ?", "ii",
                                         (int64_t)dimensions, (int64_t)SAMPLED);
    while (hippo_store_next(store, rows)) {
        hippo_str vector = hippo_store_column(rows, 0);
        if (vector.len == dimensions) hippo_sketches_sample(sketches, (const int8_t *)vector.data, dimensions);
    }
    rows = hippo_store_sql(store, "SELECT id, vector FROM pieces CROSS JOIN vectors USING(key)", "");
    while (sketches->sampled && hippo_store_next(store, rows)) {
        hippo_str vector = hippo_store_column(rows, 1);
        if (vector.len == dimensions)
            hippo_sketches_add(sketches, sqlite3_column_int64(rows, 0), (const int8_t *)vector.data);
    }
    store->has_sketches = hippo_store_allocated(store, !sketches->failed);
}

float hippo_store_nearest(hippo_store *store, hippo_str vector, size_t limit, hippo_buf *ids) {
    if (!store->has_sketches || store->sketches.dimensions != vector.len) load_sketches(store, vector.len);
    if (!store->has_sketches || store->sketches.count == 0) return 0;
    hippo_sketches_nearest(&store->sketches, (const int8_t *)vector.data, limit, ids);
    return hippo_sketches_mean_cosine(&store->sketches, (const int8_t *)vector.data);
}

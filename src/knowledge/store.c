/* Putting files into a store, and reading them back. */
#include "base/json.h"
#include "base/list.h"
#include "base/text.h"
#include "knowledge/database.h"
#include "knowledge/outline.h"
#include "knowledge/sentences.h"
#include "memory/retrieval/catalog.h"

#include <inttypes.h>
#include <stdlib.h>

enum { PIECE_BYTES = 600, MOST_PROBLEMS = 100 };

static void mark_stale(hippo_store *store, int64_t first, int64_t last) {
    for (int64_t batch = first / HIPPO_BATCH_IDS; batch <= last / HIPPO_BATCH_IDS; batch++) {
        HIPPO_STORE_RUN(store, "INSERT OR IGNORE INTO stale VALUES(?)", "i", batch);
    }
}

static void remove_file(hippo_store *store, int64_t id) {
    int64_t count = HIPPO_STORE_RUN(store, "DELETE FROM files WHERE id = ? RETURNING count", "i", id);
    HIPPO_STORE_RUN(store, "DELETE FROM pieces WHERE id BETWEEN ? AND ?", "ii", id, id + count);
    if (count) mark_stale(store, id, id + count);
}

static void remove_files(hippo_store *store, hippo_buf *ids) {
    hippo_store_allocated(store, !ids->failed);
    for (size_t i = 0; i < ids->len / sizeof(int64_t); i++) remove_file(store, ((int64_t *)(void *)ids->data)[i]);
    hippo_buf_free(ids);
}

static int64_t find_file(hippo_store *store, hippo_str folder, hippo_str source) {
    return HIPPO_STORE_RUN(store, "SELECT id FROM files WHERE folder = ? AND source = ?", "tt", folder, source);
}

/* Whole sentences, and all that is left where the rest would be a scrap. */
static size_t piece_length(hippo_str text) {
    size_t len = 0;
    while (len < text.len && (len < PIECE_BYTES - 80 || text.len - len < PIECE_BYTES / 4)) {
        len += hippo_sentence_length((hippo_str){text.data + len, text.len - len});
    }
    return len;
}

static void put_file(hippo_store *store, const hippo_store_file *file) {
    int64_t old = find_file(store, file->folder, file->source);
    if (old) remove_file(store, old);
    int64_t id = HIPPO_STORE_RUN(store, "SELECT value FROM meta WHERE key = 'next'", ""), count = 0, start = 0;
    hippo_str outline = file->outline, title = hippo_outline_title(&outline);
    for (hippo_section section; hippo_outline_next(&outline, &section) && hippo_store_is_well(store);) {
        uint64_t of_heading = hippo_hash(section.heading, hippo_hash(title, 0));
        for (hippo_str rest = section.text; rest.len; section.flags |= HIPPO_SECTION_JOINS) {
            hippo_str text = {rest.data, piece_length(rest)};
            HIPPO_STORE_RUN(store, "INSERT INTO pieces VALUES(?, ?, ?, ?, ?, ?, ?, ?)", "iiiiiitt", id + ++count, start,
                            section.page, section.line, (int64_t)section.flags,
                            (int64_t)(hippo_hash(text, of_heading) >> 11), section.heading, text);
            if (section.flags & HIPPO_SECTION_VERBATIM) section.line += hippo_count_lines(text);
            start += (int64_t)text.len;
            rest = (hippo_str){rest.data + text.len, rest.len - text.len};
        }
    }
    HIPPO_STORE_RUN(store, "INSERT INTO files VALUES(?, ?, ?, ?, ?, ?, ?, nullif(?, ''))", "iiittttt", id, count, start,
                    file->folder, file->source, file->stamp, title, file->problem);
    HIPPO_STORE_RUN(store, "UPDATE meta SET value = ? WHERE key = 'next'", "i", id + count + 1);
    if (count) mark_stale(store, id, id + count);
}

hippo_status hippo_store_put(hippo_store *store, const hippo_store_file *files, size_t count, hippo_error *error) {
    hippo_store_begin(store, true);
    for (size_t i = 0; i < count; i++) put_file(store, &files[i]);
    return hippo_store_end(store, error);
}

static int by_text(const void *a, const void *b) {
    hippo_str x = (*(hippo_catalog_term *const *)a)->node.key, y = (*(hippo_catalog_term *const *)b)->node.key;
    int order = memcmp(x.data, y.data, x.len < y.len ? x.len : y.len);
    return order ? order : (x.len > y.len) - (x.len < y.len);
}

/* In the order of the table, which fills its pages. */
static void write_postings(hippo_store *store, int64_t batch, const hippo_catalog *catalog, const uint8_t *lengths) {
    size_t count = 0;
    hippo_catalog_term **terms = (hippo_catalog_term **)calloc(catalog->terms.count + 1, sizeof(void *));
    if (!hippo_store_allocated(store, terms) || !terms) {
        free((void *)terms);
        return;
    }
    for (hippo_map_node *node = NULL; (node = hippo_map_next(&catalog->terms, node));) {
        terms[count++] = HIPPO_CONTAINER(node, hippo_catalog_term, node);
    }
    qsort((void *)terms, count, sizeof(void *), by_text);
    for (size_t i = 0; i < count; i++) {
        hippo_posting list[HIPPO_BATCH_IDS];
        const hippo_catalog_use *uses = terms[i]->uses;
        size_t held = terms[i]->holders;
        for (size_t j = 0; j < held; j++) {
            uint32_t at = uses[j].doc - 1;
            list[j] = (hippo_posting){(uint8_t)at, (uint8_t)(at >> 8), (uint8_t)fminf(uses[j].count, 255), lengths[at]};
        }
        HIPPO_STORE_RUN(store, "INSERT INTO postings VALUES(?, ?, ?)", "ibb", batch, terms[i]->node.key,
                        (hippo_str){(const char *)list, held * sizeof *list});
    }
    free((void *)terms);
}

static void index_batch(hippo_store *store, int64_t batch) {
    int64_t first = batch * HIPPO_BATCH_IDS;
    uint8_t lengths[HIPPO_BATCH_IDS] = {0};
    hippo_catalog catalog = {0};
    sqlite3_stmt *rows = hippo_store_sql(store,
                                         "SELECT id, heading, text FROM pieces WHERE id BETWEEN ?1 AND ?2 UNION ALL "
                                         "SELECT id, source, title FROM files WHERE id BETWEEN ?1 AND ?2 ORDER BY id",
                                         "ii", first, first + HIPPO_BATCH_IDS - 1);
    while (hippo_store_next(store, rows)) {
        size_t at = (size_t)(sqlite3_column_int64(rows, 0) - first) % HIPPO_BATCH_IDS;
        hippo_str text = hippo_store_column(rows, 2);
        bool is_added = true;
        while (is_added && catalog.docs <= at) is_added = hippo_catalog_add_document(&catalog);
        is_added = is_added && hippo_catalog_add_text(&catalog, store->analyzer, hippo_store_column(rows, 1), 1) &&
                   hippo_catalog_add_text(&catalog, store->analyzer, text, 1);
        hippo_store_allocated(store, is_added);
        lengths[at] = (uint8_t)(text.len / HIPPO_LENGTH_UNIT < 255 ? text.len / HIPPO_LENGTH_UNIT : 255);
    }
    HIPPO_STORE_RUN(store, "DELETE FROM postings WHERE batch = ?", "i", batch);
    HIPPO_STORE_RUN(store, "DELETE FROM stale WHERE batch = ?", "i", batch);
    write_postings(store, batch, &catalog, lengths);
    hippo_catalog_free(&catalog);
}

hippo_status hippo_store_settle(hippo_store *store, bool is_last, const atomic_bool *cancelled, hippo_error *error) {
    static const char NEXT[] = "SELECT batch + 1 FROM stale WHERE ?1 OR batch < "
                               "(SELECT value / ?2 FROM meta WHERE key = 'next') LIMIT 1";
    /* The first pass only reads, so that a folder with no change waits for no other process. */
    for (bool will_write = false; !*cancelled; will_write = true) {
        hippo_store_begin(store, will_write);
        int64_t after = HIPPO_STORE_RUN(store, NEXT, "ii", (int64_t)is_last, (int64_t)HIPPO_BATCH_IDS);
        if (after && will_write) index_batch(store, after - 1);
        hippo_status status = hippo_store_end(store, error);
        if (will_write && is_last && !after) hippo_store_checkpoint(store);
        if (status != HIPPO_OK || !after) return status;
    }
    return HIPPO_OK;
}

typedef struct {
    hippo_map_node node; /* by source */
    bool is_unchanged;
} listed_file;

hippo_status hippo_store_compare(hippo_store *store, hippo_str folder, hippo_str listing, hippo_buf *changed,
                                 hippo_error *error) {
    size_t count = 0;
    for (size_t i = 0; i < listing.len; i++) count += listing.data[i] == '\0';
    count /= 2;
    hippo_map by_source = {0};
    listed_file *listed = calloc(count + 1, sizeof *listed);
    bool is_allocated = listed;
    const char *at = listing.data;
    for (size_t i = 0; i < count && is_allocated; i++, at += strlen(at) + 1) {
        is_allocated = hippo_map_add(&by_source, &listed[i].node, hippo_str_of(at));
        at += strlen(at) + 1;
    }

    hippo_buf gone = {0};
    hippo_store_begin(store, false);
    hippo_store_allocated(store, is_allocated);
    sqlite3_stmt *rows = hippo_store_sql(store, "SELECT id, source, stamp FROM files WHERE +folder = ?", "t", folder);
    while (hippo_store_next(store, rows)) {
        hippo_map_node *node = hippo_map_get(&by_source, hippo_store_column(rows, 1));
        if (node) {
            HIPPO_CONTAINER(node, listed_file, node)->is_unchanged =
                hippo_str_is(hippo_store_column(rows, 2), node->key.data + node->key.len + 1);
        } else {
            hippo_buf_add(&gone, &(int64_t){sqlite3_column_int64(rows, 0)}, sizeof(int64_t));
        }
    }
    hippo_status status = hippo_store_end(store, error);
    if (gone.len || gone.failed) {
        hippo_store_begin(store, true);
        remove_files(store, &gone);
        status = hippo_store_end(store, error);
    }
    for (size_t i = 0; i < count && status == HIPPO_OK && listed; i++) {
        hippo_str source = listed[i].node.key;
        if (!listed[i].is_unchanged)
            hippo_buf_add(changed, source.data, source.len + strlen(source.data + source.len + 1) + 2);
    }
    hippo_map_free(&by_source);
    free(listed);
    return status;
}

hippo_status hippo_store_keep_folders(hippo_store *store, hippo_str folders, hippo_error *error) {
    hippo_buf gone = {0};
    hippo_store_begin(store, false);
    sqlite3_stmt *rows = hippo_store_sql(
        store, "SELECT id FROM files WHERE folder NOT IN (SELECT value FROM json_each(?))", "t", folders);
    while (hippo_store_next(store, rows))
        hippo_buf_add(&gone, &(int64_t){sqlite3_column_int64(rows, 0)}, sizeof(int64_t));
    hippo_status status = hippo_store_end(store, error);
    if (gone.len == 0 && !gone.failed) return status;
    hippo_store_begin(store, true);
    remove_files(store, &gone);
    return hippo_store_end(store, error);
}

/* The last of a file's pieces that starts at or before `from`. */
static int64_t piece_at(hippo_store *store, int64_t low, int64_t high, int64_t from) {
    while (low < high) {
        int64_t middle = (low + high + 1) / 2;
        if (HIPPO_STORE_RUN(store, "SELECT start FROM pieces WHERE id = ?", "i", middle) <= from) {
            low = middle;
        } else {
            high = middle - 1;
        }
    }
    return low;
}

hippo_status hippo_store_read(hippo_store *store, hippo_str folder, hippo_str source, int64_t from, size_t max_bytes,
                              hippo_buf *out, hippo_error *error) {
    hippo_store_begin(store, false);
    int64_t id = find_file(store, folder, source), next = 0;
    int64_t last = id + HIPPO_STORE_RUN(store, "SELECT count FROM files WHERE id = ?", "i", id);
    hippo_buf text = {0};
    hippo_buf_add_char(out, '{');
    hippo_store_describe(store, id, out);
    int64_t first = piece_at(store, id + 1, last, from);
    sqlite3_stmt *rows =
        hippo_store_sql(store, "SELECT start, page, line, flags, heading, text FROM pieces WHERE id BETWEEN ? AND ?",
                        "ii", first, last);
    for (bool is_first = true; !next && hippo_store_next(store, rows); is_first = false) {
        int64_t start = sqlite3_column_int64(rows, 0), flags = sqlite3_column_int64(rows, 3);
        hippo_str piece = hippo_store_column(rows, 5);
        hippo_str before = {piece.data, hippo_utf8_prefix(piece, from > start ? (size_t)(from - start) : 0)};
        if (is_first) {
            int64_t line =
                sqlite3_column_int64(rows, 2) + (flags & HIPPO_SECTION_VERBATIM ? hippo_count_lines(before) : 0);
            hippo_buf_printf(out, ",\"page\":%lld,\"line\":%" PRId64 ",\"heading\":", sqlite3_column_int64(rows, 1),
                             line);
            hippo_json_write_string(out, hippo_store_column(rows, 4));
        } else if (text.len + piece.len > max_bytes) {
            next = start;
            break;
        }
        hippo_buf_add(&text, piece.data + before.len, piece.len - before.len);
    }
    hippo_buf_printf(out, ",\"next\":%" PRId64 ",\"text\":", next);
    hippo_json_write_string(out, hippo_trim(hippo_buf_str(&text)));
    hippo_buf_add_char(out, '}');
    if (hippo_store_allocated(store, !text.failed) && last == id)
        hippo_fail(&store->error, HIPPO_NOT_FOUND, "no such document");
    hippo_buf_free(&text);
    return hippo_store_end(store, error);
}

hippo_status hippo_store_status(hippo_store *store, hippo_buf *out, hippo_error *error) {
    hippo_store_begin(store, false);
    sqlite3_stmt *row = hippo_store_sql(
        store,
        "SELECT json_object('files', count(*) - count(problem), 'bytes', coalesce(sum(bytes), 0), 'failed', "
        "count(problem),"
        "  'problems', (SELECT json_group_array(json_object('folder', folder, 'source', source, 'problem', problem))"
        "    FROM (SELECT * FROM files WHERE problem NOTNULL LIMIT ?))) FROM files",
        "i", (int64_t)MOST_PROBLEMS);
    if (hippo_store_next(store, row)) hippo_utf8_repair(out, hippo_store_column(row, 0));
    return hippo_store_end(store, error);
}

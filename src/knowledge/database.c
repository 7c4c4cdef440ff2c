#include "knowledge/database.h"

#include "base/files.h"
#include "base/json.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* Raise it when the tables, the cutting into pieces, a reader or the analyser changes. */
#define FORMAT "2"

enum { BUSY_TIMEOUT_MS = 20000 };

static const char SCHEMA[] =
    "CREATE TABLE IF NOT EXISTS meta(key TEXT PRIMARY KEY, value) WITHOUT ROWID;"
    "CREATE TABLE IF NOT EXISTS files(id INTEGER PRIMARY KEY, count, bytes, folder, source, stamp, title, problem,"
    "  UNIQUE(folder, source));"
    /* `start` is an offset into the text of the whole file, and `key` a hash of what is embedded. */
    "CREATE TABLE IF NOT EXISTS pieces(id INTEGER PRIMARY KEY, start, page, line, flags, key INTEGER, heading, text);"
    "CREATE TABLE IF NOT EXISTS postings(batch, term, list, PRIMARY KEY(batch, term)) WITHOUT ROWID;"
    "CREATE TABLE IF NOT EXISTS stale(batch INTEGER PRIMARY KEY);"
    "CREATE TABLE IF NOT EXISTS vectors(key INTEGER PRIMARY KEY, vector);";

hippo_store *hippo_store_new(const char *path, const char *language) {
    hippo_store *store = calloc(1, sizeof *store);
    if (!store) return NULL;
    pthread_mutex_init(&store->lock, NULL);
    store->path = hippo_str_copy(hippo_str_of(path ? path : ":memory:"));
    store->language = hippo_str_copy(hippo_str_of(language));
    if (store->path && store->language) return store;
    hippo_store_free(store);
    return NULL;
}

static void disconnect(hippo_store *store) {
    for (size_t i = 0; i < HIPPO_KEPT_STATEMENTS; i++) sqlite3_finalize(store->statements[i].statement);
    memset(store->statements, 0, sizeof store->statements);
    sqlite3_close(store->db);
    store->db = NULL;
    store->seen_version = 0;
}

void hippo_store_free(hippo_store *store) {
    if (!store) return;
    disconnect(store);
    hippo_analyzer_free(store->analyzer);
    hippo_sketches_free(&store->sketches);
    hippo_buf_free(&store->files);
    hippo_buf_free(&store->folder_names);
    pthread_mutex_destroy(&store->lock);
    free(store->path);
    free(store->language);
    free(store);
}

bool hippo_store_allocated(hippo_store *store, bool is_allocated) {
    if (!is_allocated && hippo_store_is_well(store)) hippo_fail_no_memory(&store->error);
    return hippo_store_is_well(store);
}

static void check(hippo_store *store, int code) {
    if (code == SQLITE_OK || !hippo_store_allocated(store, code != SQLITE_NOMEM)) return;
    store->is_damaged = code == SQLITE_CORRUPT || code == SQLITE_NOTADB;
    hippo_fail(&store->error, HIPPO_IO, "the index %s: %s", store->path, sqlite3_errstr(code));
}

static void script(hippo_store *store, const char *sql) {
    if (hippo_store_is_well(store)) check(store, sqlite3_exec(store->db, sql, NULL, NULL, NULL));
}

sqlite3_stmt *hippo_store_sql(hippo_store *store, const char *sql, const char *types, ...) {
    if (!hippo_store_is_well(store)) return NULL;
    size_t slot = 0;
    while (slot + 1 < HIPPO_KEPT_STATEMENTS && store->statements[slot].sql && store->statements[slot].sql != sql)
        slot++;
    sqlite3_stmt **statement = &store->statements[slot].statement;
    if (store->statements[slot].sql != sql) {
        sqlite3_finalize(*statement);
        check(store, sqlite3_prepare_v2(store->db, sql, -1, statement, NULL));
        store->statements[slot].sql = *statement ? sql : NULL;
    }
    sqlite3_reset(*statement);
    va_list values;
    va_start(values, types);
    for (int at = 1; *statement && types[at - 1]; at++) {
        if (types[at - 1] == 'i') {
            check(store, sqlite3_bind_int64(*statement, at, va_arg(values, int64_t)));
            continue;
        }
        hippo_str text = va_arg(values, hippo_str);
        const char *data = text.data ? text.data : "";
        check(store, types[at - 1] == 't' ? sqlite3_bind_text64(*statement, at, data, text.len, NULL, SQLITE_UTF8)
                                          : sqlite3_bind_blob64(*statement, at, data, text.len, NULL));
    }
    va_end(values);
    return *statement;
}

bool hippo_store_next(hippo_store *store, sqlite3_stmt *rows) {
    int code = hippo_store_is_well(store) ? sqlite3_step(rows) : SQLITE_DONE;
    if (code != SQLITE_ROW && code != SQLITE_DONE) check(store, code);
    return code == SQLITE_ROW;
}

int64_t hippo_store_run(hippo_store *store, sqlite3_stmt *statement) {
    int64_t value = hippo_store_next(store, statement) ? sqlite3_column_int64(statement, 0) : 0;
    check(store, sqlite3_reset(statement));
    return value;
}

hippo_str hippo_store_column(sqlite3_stmt *row, int column) {
    const char *data = sqlite3_column_blob(row, column);
    return (hippo_str){data ? data : "", data ? (size_t)sqlite3_column_bytes(row, column) : 0};
}

/* Empties the file, however damaged it is, in a way that other processes notice. */
static void start_again(hippo_store *store) {
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_RESET_DATABASE, 1, NULL);
    script(store, "VACUUM");
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_RESET_DATABASE, 0, NULL);
}

static void set_up(hippo_store *store) {
    char signature[64];
    (void)snprintf(signature, sizeof signature, FORMAT " %s", store->language);
    script(store, "PRAGMA synchronous=NORMAL; PRAGMA temp_store=MEMORY; PRAGMA secure_delete=ON");
    /* Two processes that both turn on WAL can be told at once that the file is busy. */
    for (int waited_ms = 0; hippo_store_is_well(store) && waited_ms < BUSY_TIMEOUT_MS; waited_ms += sqlite3_sleep(5)) {
        if (sqlite3_exec(store->db, "PRAGMA journal_mode=WAL", NULL, NULL, NULL) != SQLITE_BUSY) break;
    }
    if (!HIPPO_STORE_RUN(store, "SELECT count(*) FROM sqlite_schema", "")) {
        script(store, "BEGIN IMMEDIATE");
        script(store, SCHEMA);
        HIPPO_STORE_RUN(store, "INSERT OR IGNORE INTO meta VALUES('format', ?), ('next', 1)", "t",
                        hippo_str_of(signature));
        script(store, "COMMIT");
    }
    bool fits = HIPPO_STORE_RUN(store, "SELECT value = ? FROM meta WHERE key = 'format'", "t", hippo_str_of(signature));
    if (!fits && hippo_store_is_well(store)) check(store, SQLITE_NOTADB);
}

static void connect(hippo_store *store) {
    hippo_language language = HIPPO_ENGLISH;
    (void)hippo_language_named(store->language, &language);
    if (!store->analyzer) store->analyzer = hippo_analyzer_new();
    if (!hippo_store_allocated(store, store->analyzer)) return;
    hippo_analyzer_set_language(store->analyzer, language);
    if (strcmp(store->path, ":memory:") != 0 && hippo_create_private(store->path, &store->error) != HIPPO_OK) return;
    check(store, sqlite3_open_v2(store->path, &store->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL));
    if (store->db) {
        sqlite3_busy_timeout(store->db, BUSY_TIMEOUT_MS);
        sqlite3_db_config(store->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL); /* closing happens on the loop */
    }
    if (!store->is_damaged) set_up(store);
    if (store->is_damaged && store->db) {
        store->is_damaged = false;
        store->error.status = HIPPO_OK;
        start_again(store);
        set_up(store);
    }
    if (!hippo_store_is_well(store)) disconnect(store);
}

void hippo_store_begin(hippo_store *store, bool will_write) {
    pthread_mutex_lock(&store->lock);
    store->error.status = HIPPO_OK;
    if (!store->db) connect(store);
    script(store, will_write ? "BEGIN IMMEDIATE" : "BEGIN");
}

hippo_status hippo_store_end(hippo_store *store, hippo_error *error) {
    for (size_t i = 0; i < HIPPO_KEPT_STATEMENTS; i++) sqlite3_reset(store->statements[i].statement);
    script(store, "COMMIT");
    hippo_status status = store->error.status;
    if (status != HIPPO_OK) {
        *error = store->error;
        store->seen_version = 0;
        if (store->db) sqlite3_exec(store->db, "ROLLBACK", NULL, NULL, NULL);
        if (store->is_damaged) disconnect(store);
    }
    pthread_mutex_unlock(&store->lock);
    return status;
}

void hippo_store_checkpoint(hippo_store *store) {
    pthread_mutex_lock(&store->lock);
    if (store->db) sqlite3_wal_checkpoint_v2(store->db, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    pthread_mutex_unlock(&store->lock);
}

void hippo_store_load_files(hippo_store *store) {
    if (!hippo_store_is_well(store)) return;
    int64_t version = HIPPO_STORE_RUN(store, "PRAGMA data_version", ""), changes = sqlite3_total_changes64(store->db);
    if (version == store->seen_version && changes == store->seen_changes) return;
    hippo_buf_clear(&store->files);
    hippo_buf_clear(&store->folder_names);
    store->id_count = 0;
    store->text_bytes = 0;
    store->has_sketches = false;
    size_t folder_at = 0;
    sqlite3_stmt *rows = hippo_store_sql(store, "SELECT id, count, bytes, folder FROM files WHERE count > 0", "");
    while (hippo_store_next(store, rows)) {
        hippo_buf *names = &store->folder_names;
        hippo_str folder = hippo_store_column(rows, 3);
        if (names->len != folder_at + folder.len + 3 ||
            memcmp(names->data + folder_at + 1, folder.data, folder.len) != 0) {
            folder_at = names->len;
            hippo_buf_printf(names, "\n%.*s\n", (int)folder.len, folder.data);
            hippo_buf_add_char(names, '\0');
        }
        hippo_indexed_file file = {sqlite3_column_int64(rows, 0), sqlite3_column_int64(rows, 1), store->id_count,
                                   folder_at};
        hippo_buf_add(&store->files, &file, sizeof file);
        store->id_count += (size_t)file.count + 1;
        store->text_bytes += sqlite3_column_double(rows, 2);
        hippo_store_allocated(store, !store->files.failed && !names->failed);
    }
    store->seen_version = version;
    store->seen_changes = changes;
}

const hippo_indexed_file *hippo_store_file_of(const hippo_store *store, int64_t id) {
    const hippo_indexed_file *files = (const void *)store->files.data;
    size_t low = 0, high = store->files.len / sizeof *files;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (files[middle].id <= id) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low && id <= files[low - 1].id + files[low - 1].count ? &files[low - 1] : NULL;
}

void hippo_store_describe(hippo_store *store, int64_t file, hippo_buf *out) {
    static const char *const MEMBERS[] = {"\"folder\":", ",\"source\":", ",\"title\":"};
    sqlite3_stmt *row = hippo_store_sql(store, "SELECT folder, source, title FROM files WHERE id = ?", "i", file);
    bool is_found = hippo_store_next(store, row);
    for (int i = 0; i < 3; i++) {
        hippo_buf_add_text(out, MEMBERS[i]);
        hippo_json_write_string(out, is_found ? hippo_store_column(row, i) : HIPPO_STR(""));
    }
}

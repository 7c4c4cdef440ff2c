#include "memory/embedded/fabric.h"

#include "base/files.h"
#include "base/platform.h"
#include "base/text.h"
#include "memory/embedded/concepts.h"
#include "memory/embedded/sql.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#define EXTENSION ".fabric"

enum { NAME_BYTES = 200, BUSY_TIMEOUT_MS = 30000 };

void hippo_fabric_check_name(hippo_txn *t, const char *name) {
    hippo_str text = hippo_str_of(name);
    bool valid = text.len > 0 && text.len <= NAME_BYTES && *name != '.' && hippo_utf8_valid(text);
    for (size_t i = 0; valid && i < text.len; i++) valid = (unsigned char)name[i] >= ' ' && name[i] != '/';
    if (valid) return;
    hippo_txn_fail(t, HIPPO_MEMORY_INVALID, "a fabric's name has 1 to %d bytes, no slash and no leading dot: '%.60s'",
                   NAME_BYTES, text.data);
}

static const char *path_of(hippo_txn *t, const char *dir, const char *name, const char *suffix) {
    hippo_buf path = {0};
    hippo_buf_printf(&path, "%s/%s" EXTENSION "%s", dir, name, suffix);
    return hippo_txn_keep(t, &path);
}

static void fail_errno(hippo_txn *t, const char *verb, const char *path) {
    bool full = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;
    hippo_error error;
    hippo_fail_errno(&error, verb, path);
    hippo_txn_fail(t, full ? HIPPO_MEMORY_FULL : HIPPO_MEMORY_FAILED, "%s", error.message);
}

/* A fabric is three files, so opening one (LOCK_SH) must not overlap with making or removing one (LOCK_EX). Returns the
 * descriptor whose closing unlocks, or -1. */
static int lock_folder(hippo_txn *t, const char *dir, int how) {
    int folder = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0 && flock(folder, how) == 0) return folder;
    fail_errno(t, "lock", dir);
    if (folder >= 0) close(folder);
    return -1;
}

/* A child that is between fork and exec shares the lock, so closing alone might not release it. */
static void unlock_folder(int folder) {
    flock(folder, LOCK_UN);
    close(folder);
}

/* Another process may be doing the same, and a crash leaves it to the next opening. */
static void index_if_outdated(hippo_txn *t) {
    if (!HIPPO_RUN(t, "SELECT language IS NULL FROM meta")) return;
    if (hippo_fabric_begin(t, HIPPO_FABRIC_WRITE_SYNCED) && HIPPO_RUN(t, "SELECT language IS NULL FROM meta")) {
        hippo_fabric_set_language(t, hippo_language_name(HIPPO_ENGLISH));
    }
    hippo_fabric_commit(t);
}

static void connect(hippo_txn *t, const char *path) {
    t->fabric = calloc(1, sizeof *t->fabric);
    hippo_txn_check_memory(t, t->fabric != NULL);
    if (!t->fabric) return;
    hippo_sql_check(t, sqlite3_open_v2(path, &t->fabric->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL));
    if (hippo_txn_ok(t)) {
        sqlite3_busy_timeout(t->fabric->db, BUSY_TIMEOUT_MS);
        hippo_sql_define_functions(t);
        hippo_sql_check(t, hippo_page_wipe_install(&t->fabric->wipe, t->fabric->db));
        hippo_fabric_migrate(t);
    }
    hippo_sql_script(t, HIPPO_FABRIC_USUAL_CACHE "PRAGMA synchronous = NORMAL; PRAGMA temp_store = MEMORY;"
                                                 "PRAGMA journal_size_limit = 4194304");
    index_if_outdated(t);
    if (hippo_txn_ok(t)) return;
    hippo_fabric_close(t->fabric);
    t->fabric = NULL;
}

void hippo_fabric_open_in_memory(hippo_txn *t) {
    connect(t, ":memory:");
}

static bool is_missing(const char *path) {
    return access(path, F_OK) != 0 && errno == ENOENT;
}

void hippo_fabric_open(hippo_txn *t, const char *dir, const char *name) {
    const char *path = path_of(t, dir, name, "");
    if (!hippo_txn_ok(t) || is_missing(path)) return;
    int folder = lock_folder(t, dir, LOCK_SH);
    if (folder < 0) return;
    if (!is_missing(path)) connect(t, path);
    unlock_folder(folder);
}

void hippo_fabric_close(hippo_fabric *fabric) {
    if (!fabric) return;
    for (sqlite3_stmt *statement; fabric->db && (statement = sqlite3_next_stmt(fabric->db, NULL));) {
        sqlite3_finalize(statement);
    }
    sqlite3_close(fabric->db);
    hippo_scores_free(&fabric->statements);
    hippo_buf_free(&fabric->tail);
    hippo_fabric_drop_sketches(fabric);
    free(fabric);
}

static void remove_file(hippo_txn *t, const char *path) {
    if (hippo_txn_ok(t) && unlink(path) != 0 && errno != ENOENT) fail_errno(t, "remove", path);
}

static void remove_side_files(hippo_txn *t, const char *dir, const char *name) {
    remove_file(t, path_of(t, dir, name, "-wal"));
    remove_file(t, path_of(t, dir, name, "-shm"));
}

static void write_copy(hippo_txn *t, int file, const char *path, hippo_fabric *blank) {
    sqlite3_int64 size;
    unsigned char *image = sqlite3_serialize(blank->db, "main", &size, 0);
    hippo_txn_check_memory(t, image != NULL);
    if (!image) return;
    image[18] = image[19] = 2; /* the header's write and read versions: this file uses a write-ahead log */
    errno = ENOSPC;            /* what a short write means */
    if (write(file, image, (size_t)size) != size || fdatasync(file) != 0) fail_errno(t, "write", path);
    sqlite3_free(image);
}

/* Copying a blank costs a tenth of running the schema, and no other process ever sees a half-made fabric. */
void hippo_fabric_create(hippo_txn *t, const char *dir, const char *name, hippo_fabric *blank) {
    const char *path = path_of(t, dir, name, "");
    char *draft = (char *)path_of(t, dir, name, "-XXXXXX");
    if (!hippo_txn_ok(t)) return;
    int file = hippo_make_parents(path, NULL) == HIPPO_OK ? mkostemp(draft, O_CLOEXEC) : -1;
    if (file < 0) {
        fail_errno(t, "create", path);
        return;
    }
    write_copy(t, file, path, blank);
    close(file);
    int folder = hippo_txn_ok(t) ? lock_folder(t, dir, LOCK_EX) : -1;
    if (folder >= 0 && is_missing(path)) {
        remove_side_files(t, dir, name);
        if (hippo_txn_ok(t) && rename(draft, path) != 0) fail_errno(t, "create", path);
    }
    if (folder >= 0) unlock_folder(folder);
    unlink(draft);
}

void hippo_fabric_remove(hippo_txn *t, const char *dir, const char *name) {
    int folder = lock_folder(t, dir, LOCK_EX);
    if (folder < 0) return;
    remove_file(t, path_of(t, dir, name, ""));
    remove_side_files(t, dir, name);
    if (fsync(folder) != 0) fail_errno(t, "sync", dir);
    unlock_folder(folder);
}

static int is_fabric(const struct dirent *entry) {
    size_t len = strlen(entry->d_name);
    return len > strlen(EXTENSION) && strcmp(entry->d_name + len - strlen(EXTENSION), EXTENSION) == 0;
}

void hippo_fabric_list(hippo_txn *t, const char *dir) {
    struct dirent **entries = NULL;
    int count = scandir(dir, &entries, is_fabric, alphasort);
    if (count < 0 && errno != ENOENT) fail_errno(t, "list", dir);
    for (int i = 0; i < count; i++) {
        entries[i]->d_name[strlen(entries[i]->d_name) - strlen(EXTENSION)] = '\0';
        hippo_reply_open(t, NULL, '{');
        hippo_reply_text(t, "name", entries[i]->d_name);
        hippo_reply_close(t, '}');
        free(entries[i]);
    }
    free((void *)entries);
}

void hippo_fabric_drop_tail(hippo_fabric *fabric) {
    hippo_buf_free(&fabric->tail);
    fabric->tail_size = (hippo_corpus){0};
    fabric->tail_turn = fabric->meta.indexed_turn;
}

void hippo_fabric_drop_sketches(hippo_fabric *fabric) {
    for (size_t i = 0; i < HIPPO_COUNT(fabric->sketches); i++) hippo_sketches_free(&fabric->sketches[i]);
}

void hippo_fabric_set_language(hippo_txn *t, const char *name) {
    hippo_language language;
    if (!hippo_language_named(name, &language)) {
        hippo_txn_fail(t, HIPPO_MEMORY_INVALID, "language: there is no stemmer for \"%.60s\"", name);
        return;
    }
    name = hippo_language_name(language);
    if (!hippo_txn_ok(t) || HIPPO_RUN(t, "SELECT language = ? FROM meta", name)) return;
    HIPPO_RUN(t, "UPDATE meta SET language = ?", name);
    t->fabric->language = language;
    hippo_analyzer_set_language(t->analyzer, language);
    hippo_index_again(t);
}

static void load_meta(hippo_txn *t) {
    hippo_fabric_check_format(t);
    sqlite3_stmt *row = HIPPO_QUERY(t, "SELECT * FROM meta");
    if (!hippo_sql_next(t, row)) return;
    t->fabric->meta = t->fabric->saved_meta = (hippo_fabric_meta){
        .concepts = {sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1)},
        .turns = {sqlite3_column_int64(row, 2), sqlite3_column_int64(row, 3)},
        .indexed_turn = sqlite3_column_int64(row, 4),
        .last_edge = sqlite3_column_int64(row, 5),
        .dimensions = sqlite3_column_int64(row, 6),
        .cleared = sqlite3_column_int64(row, 9),
    };
    hippo_language_named(hippo_sql_text(row, 8), &t->fabric->language);
    hippo_fabric_drop_tail(t->fabric);
}

bool hippo_fabric_begin(hippo_txn *t, hippo_fabric_access access) {
    hippo_fabric *fabric = t->fabric;
    bool synced = access == HIPPO_FABRIC_WRITE_SYNCED;
    if (access != HIPPO_FABRIC_READ && synced != fabric->synced) {
        hippo_sql_script(t, synced ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL");
        if (hippo_txn_ok(t)) fabric->synced = synced;
    }
    HIPPO_RUN(t, access == HIPPO_FABRIC_READ ? "BEGIN" : "BEGIN IMMEDIATE");
    int moved = 0;
    sqlite3_file_control(fabric->db, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    if (moved) return false;
    int64_t data_version = HIPPO_RUN(t, "PRAGMA data_version") + 1;
    if (data_version != fabric->data_version) load_meta(t);
    fabric->data_version = hippo_txn_ok(t) ? data_version : 0;
    if (t->analyzer) hippo_analyzer_set_language(t->analyzer, fabric->language);
    return true;
}

static void reset_statements(hippo_fabric *fabric) {
    for (sqlite3_stmt *statement = NULL; (statement = sqlite3_next_stmt(fabric->db, statement));) {
        if (sqlite3_stmt_busy(statement)) sqlite3_reset(statement);
    }
}

void hippo_fabric_commit(hippo_txn *t) {
    const hippo_fabric_meta *meta = &t->fabric->meta;
    if (memcmp(meta, &t->fabric->saved_meta, sizeof *meta) != 0) {
        HIPPO_RUN(t,
                  "UPDATE meta SET concepts = ?, concept_length = ?, turns = ?, turn_length = ?, indexed_turn = ?,"
                  " last_edge = ?, dimensions = ?, cleared = ?",
                  meta->concepts.docs, meta->concepts.length, meta->turns.docs, meta->turns.length, meta->indexed_turn,
                  meta->last_edge, meta->dimensions, meta->cleared);
        t->fabric->saved_meta = *meta;
    }
    reset_statements(t->fabric);
    HIPPO_RUN(t, "COMMIT");
}

void hippo_fabric_rollback(hippo_fabric *fabric) {
    reset_statements(fabric);
    if (!sqlite3_get_autocommit(fabric->db)) sqlite3_exec(fabric->db, "ROLLBACK", NULL, NULL, NULL);
    fabric->data_version = 0;
    hippo_fabric_drop_sketches(fabric); /* some may be of vectors that were not committed */
}

void hippo_fabric_scrub(hippo_txn *t) {
    if (!hippo_txn_ok(t) || hippo_page_wipe_flush(t->fabric->db) == SQLITE_OK) return;
    hippo_txn_fail(t, HIPPO_MEMORY_FAILED, "erased, but traces stay in the file until another erasure succeeds: %s",
                   sqlite3_errmsg(t->fabric->db));
}

/* Copies an SQLite file that other processes are writing. */
#include "base/files.h"
#include "base/page_wipe.h"
#include "bindings/offload.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <sys/file.h>
#include <unistd.h>

enum { BUSY_TIMEOUT_MS = 10000 };

typedef struct {
    hippo_offload base;
    const char *folder, *from, *to;
    sqlite3 *source, *target;
    hippo_page_wipe source_wipe, target_wipe; /* a page that is still in the log has not been wiped */
    hippo_error error;
} copying;

static hippo_status fail_sql(copying *c, int code) {
    return hippo_fail(&c->error, HIPPO_IO, "cannot copy %s to %s: %s", c->from, c->to, sqlite3_errstr(code));
}

/* Begins a read, whose snapshot the copy is of. A fabric's files are removed under an exclusive lock on their folder,
 * so the shared lock keeps us from opening only some of them. */
static hippo_status open_source(copying *c) {
    int folder = open(c->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) return hippo_fail_errno(&c->error, "open", c->folder);
    flock(folder, LOCK_SH);
    int code = sqlite3_open_v2(c->from, &c->source, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
    if (code == SQLITE_OK) code = sqlite3_busy_timeout(c->source, BUSY_TIMEOUT_MS);
    if (code == SQLITE_OK) code = hippo_page_wipe_install(&c->source_wipe, c->source);
    if (code == SQLITE_OK) code = sqlite3_exec(c->source, "BEGIN; PRAGMA schema_version", NULL, NULL, NULL);
    flock(folder, LOCK_UN);
    close(folder);
    return code == SQLITE_OK ? HIPPO_OK : fail_sql(c, code);
}

static hippo_status copy_pages(copying *c) {
    if (hippo_create_private(c->to, &c->error)) return c->error.status;
    int code = sqlite3_open_v2(c->to, &c->target, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
    if (code == SQLITE_OK) code = hippo_page_wipe_install(&c->target_wipe, c->target);
    if (code != SQLITE_OK) return fail_sql(c, code);
    sqlite3_backup *backup = sqlite3_backup_init(c->target, "main", c->source, "main");
    if (!backup) return fail_sql(c, sqlite3_errcode(c->target));
    code = sqlite3_backup_step(backup, -1);
    sqlite3_backup_finish(backup);
    return code == SQLITE_DONE ? HIPPO_OK : fail_sql(c, code);
}

/* Pages are copied unread, so damage in the source would pass unnoticed. */
static void check_copy(copying *c) {
    sqlite3_stmt *check = NULL;
    int code = sqlite3_prepare_v2(c->target, "PRAGMA quick_check(1)", -1, &check, NULL);
    if (code == SQLITE_OK) code = sqlite3_step(check);
    const char *verdict = code == SQLITE_ROW ? (const char *)sqlite3_column_text(check, 0) : NULL;
    if (!verdict || strcmp(verdict, "ok") != 0) fail_sql(c, verdict ? SQLITE_CORRUPT : code);
    sqlite3_finalize(check);
}

static void run(hippo_offload *work) {
    copying *c = (copying *)work;
    bool copied = open_source(c) == HIPPO_OK && copy_pages(c) == HIPPO_OK;
    sqlite3_close(c->source);
    if (copied) check_copy(c);
    sqlite3_close(c->target);
}

static int push(lua_State *L, hippo_offload *work) {
    copying *c = (copying *)work;
    if (c->error.status) return hippo_lua_fail(L, &c->error);
    lua_pushboolean(L, true);
    return 1;
}

static int l_copy(lua_State *L) {
    static const hippo_offload_class COPY = {run, push, NULL};
    const char *folder = luaL_checkstring(L, 1), *from = luaL_checkstring(L, 2), *to = luaL_checkstring(L, 3);
    copying *c = hippo_offload_new(L, sizeof *c, &COPY);
    c->folder = folder, c->from = from, c->to = to;
    return hippo_offload_start(L, &c->base);
}

HIPPO_BINDING(backup) {
    static const luaL_Reg FUNCTIONS[] = {{"copy", l_copy}, {NULL, NULL}};
    luaL_newlib(L, FUNCTIONS);
    return 1;
}

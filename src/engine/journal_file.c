/* The journal's SQLite database. For a file, all of this runs off the loop. */
#include "engine/journal_store.h"

#include "base/files.h"
#include "base/page_wipe.h"
#include "base/time.h"
#include "memory/retrieval/analysis.h"

#include <errno.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <unistd.h>

enum { FORMAT_VERSION = 2, BUSY_TIMEOUT_MS = 10000 };
enum { MAX_BYTES_IN_MEMORY = 64 << 20 };

/* The start of the first message that the user wrote. A conversation that has none is not listed. */
#define TITLE                                                                                                          \
    "(SELECT substr(body ->> 'text', 1, 100) FROM entries WHERE conversation = conversations.id"                       \
    " AND body ->> 'role' = 'user' ORDER BY turn, id LIMIT 1)"

/* Each takes the format from its index to the next. Times are in microseconds. A slot's `turn` is the last turn when
 * it was written. A fence's `user` is a hash, since the name must not outlast an erasure. */
static const char *const MIGRATIONS[FORMAT_VERSION] = {
    "CREATE TABLE conversations(id INTEGER PRIMARY KEY, user TEXT NOT NULL, name TEXT NOT NULL,"
    " revision INTEGER NOT NULL, UNIQUE(user, name));"
    "CREATE TABLE entries(id INTEGER PRIMARY KEY, conversation INTEGER NOT NULL, turn INTEGER NOT NULL,"
    " body TEXT NOT NULL);"
    "CREATE INDEX entries_by_turn ON entries(conversation, turn);"
    "CREATE TABLE slots(conversation INTEGER NOT NULL, name TEXT NOT NULL, body TEXT NOT NULL,"
    " UNIQUE(conversation, name));"
    "CREATE INDEX listed_slots ON slots(name) WHERE instr(name, ':');",

    "ALTER TABLE conversations ADD last_turn INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE conversations ADD created INTEGER;"
    "ALTER TABLE conversations ADD title TEXT;"
    "ALTER TABLE slots ADD turn INTEGER;"
    "CREATE TABLE fences(user INTEGER PRIMARY KEY, raised INTEGER NOT NULL);"
    "UPDATE conversations SET created = revision, title = " TITLE ", last_turn = (SELECT coalesce(max(turn), 0) FROM"
    " (SELECT turn FROM entries WHERE conversation = conversations.id UNION ALL SELECT value ->> 1 FROM slots s,"
    " json_each(s.body) WHERE s.conversation = conversations.id AND s.name = 'requests'));"
    "PRAGMA user_version = 2;",
};

/* Every statement takes its parameters from one numbering, that of `binding`, and gives the columns of a row. */
typedef enum {
    BEGIN_READ,
    BEGIN_WRITE,
    COMMIT,
    GET_CONVERSATION,
    GET_ENTRIES,
    GET_SLOTS,
    FIND_SLOTS,
    FIND_FIRST_SLOTS,
    LIST_CONVERSATIONS,
    LIST_EVERYONES,
    GET_FENCE,
    RAISE_FENCE,
    ADD_CONVERSATION,
    SET_REVISION,
    ADD_ENTRY,
    SET_SLOT,
    DROP_SLOT,
    DROP_ENTRIES,
    DROP_SLOTS,
    DROP_CONVERSATION,
    DROP_TURN,
    DROP_TITLE,
    OLDEST_CONVERSATION,
    DROP_OLDEST_TURN,
    STATEMENT_COUNT,
} statement;

#define SLOTS_BY_PREFIX                                                                                                \
    "SELECT 0, s.body, s.name, c.name, c.user FROM slots s JOIN conversations c ON c.id = s.conversation"              \
    " WHERE instr(s.name, ':') AND s.name >= ?3 AND s.name < ?3 || char(1114111)"

// NOLINTBEGIN(bugprone-suspicious-missing-comma): each item has its designator
static const char *const SQL[STATEMENT_COUNT] = {
    [BEGIN_READ] = "BEGIN",
    [BEGIN_WRITE] = "BEGIN IMMEDIATE",
    [COMMIT] = "COMMIT",
    [GET_CONVERSATION] = "SELECT revision, id, last_turn FROM conversations WHERE user = ?3 AND name = ?4",
    [GET_ENTRIES] = "SELECT turn, body FROM entries WHERE conversation = ?1 AND turn >= (SELECT min(turn) FROM"
                    " (SELECT DISTINCT turn FROM entries WHERE conversation = ?1 ORDER BY turn DESC LIMIT ?2))"
                    " ORDER BY turn, id",
    [GET_SLOTS] = "SELECT turn, body, name FROM slots WHERE conversation = ?1",
    [FIND_SLOTS] = SLOTS_BY_PREFIX " ORDER BY s.rowid",
    [FIND_FIRST_SLOTS] = SLOTS_BY_PREFIX " ORDER BY s.name LIMIT ?2",
    [LIST_CONVERSATIONS] =
        "SELECT last_turn, title, NULL, name, user, revision, created FROM conversations c WHERE user = ?3"
        " AND (?5 OR title NOT NULL) AND (?4 IS NULL OR EXISTS(SELECT 1 FROM entries WHERE conversation = c.id"
        " AND body ->> 'role' IN ('user', 'assistant') AND contains(body ->> 'text', ?4)))"
        " ORDER BY revision DESC LIMIT ?2 OFFSET ?1",
    [LIST_EVERYONES] = "SELECT last_turn, title, NULL, name, user, revision, created FROM conversations",
    [GET_FENCE] = "SELECT raised FROM fences WHERE user = ?1",
    [RAISE_FENCE] = "REPLACE INTO fences VALUES(?1, ?2)",
    [ADD_CONVERSATION] = "INSERT INTO conversations(revision, created, user, name) VALUES(?2, ?2, ?3, ?4)",
    [SET_REVISION] =
        "UPDATE conversations SET revision = ?2, last_turn = ?5, title = coalesce(title, " TITLE ") WHERE id = ?1",
    [ADD_ENTRY] = "INSERT INTO entries(conversation, turn, body) VALUES(?1, ?2, ?4)",
    [SET_SLOT] = "INSERT INTO slots VALUES(?1, ?3, ?4, ?2) ON CONFLICT(conversation, name)"
                 " DO UPDATE SET body = ?4, turn = ?2",
    [DROP_SLOT] = "DELETE FROM slots WHERE conversation = ?1 AND name = ?3",
    [DROP_ENTRIES] = "DELETE FROM entries WHERE conversation = ?1",
    [DROP_SLOTS] = "DELETE FROM slots WHERE conversation = ?1",
    [DROP_CONVERSATION] = "DELETE FROM conversations WHERE id = ?1",
    [DROP_TURN] = "DELETE FROM entries WHERE conversation = ?1 AND turn = ?2",
    [DROP_TITLE] = "UPDATE conversations SET title = NULL WHERE id = ?1",
    [OLDEST_CONVERSATION] = "SELECT id FROM conversations WHERE id != ?1" /* a timer is not to be lost */
                            " AND user != char(1) || 'timers' ORDER BY revision LIMIT 1",
    [DROP_OLDEST_TURN] = "DELETE FROM entries WHERE conversation = ?1 AND turn = (SELECT nullif(min(turn), max(turn))"
                         " FROM entries WHERE conversation = ?1)",
};
// NOLINTEND(bugprone-suspicious-missing-comma)

struct hippo_journal_file {
    sqlite3 *db;
    hippo_page_wipe wipe;
    sqlite3_stmt *statements[STATEMENT_COUNT];
    int rc; /* the first failure in this transaction, after which statements do nothing */
    bool syncing;
    int64_t room; /* in memory: the bytes that can be appended before the size must be measured again */
    char path[];  /* empty in memory */
};

/* Statements */

typedef struct {
    int64_t id, number;   /* ?1 and ?2 */
    hippo_str name, text; /* ?3 and ?4 */
    int64_t other;        /* ?5 */
} binding;

static bool check(hippo_journal_file *j, int rc) {
    if (j->rc == SQLITE_OK && rc != SQLITE_ROW && rc != SQLITE_DONE) j->rc = rc;
    return j->rc == SQLITE_OK;
}

static void execute(hippo_journal_file *j, const char *sql) {
    if (j->rc == SQLITE_OK) check(j, sqlite3_exec(j->db, sql, NULL, NULL, NULL));
}

/* Runs a statement to its first row, which the caller reads before resetting it. NULL if there is none. */
static sqlite3_stmt *run(hippo_journal_file *j, statement which, binding with) {
    sqlite3_stmt **s = &j->statements[which];
    if (j->rc != SQLITE_OK) return NULL;
    if (!*s && !check(j, sqlite3_prepare_v3(j->db, SQL[which], -1, SQLITE_PREPARE_PERSISTENT, s, NULL))) return NULL;
    int count = sqlite3_bind_parameter_count(*s);
    if (count >= 1) sqlite3_bind_int64(*s, 1, with.id);
    if (count >= 2) sqlite3_bind_int64(*s, 2, with.number);
    if (count >= 3) check(j, sqlite3_bind_text64(*s, 3, with.name.data, with.name.len, SQLITE_STATIC, SQLITE_UTF8));
    if (count >= 4) check(j, sqlite3_bind_text64(*s, 4, with.text.data, with.text.len, SQLITE_STATIC, SQLITE_UTF8));
    if (count >= 5) sqlite3_bind_int64(*s, 5, with.other);
    int rc = j->rc == SQLITE_OK ? sqlite3_step(*s) : j->rc;
    if (check(j, rc) && rc == SQLITE_ROW) return *s;
    sqlite3_reset(*s);
    return NULL;
}

static int64_t read_pragma(hippo_journal_file *j, const char *sql) {
    sqlite3_stmt *s = NULL;
    bool read =
        j->rc == SQLITE_OK && check(j, sqlite3_prepare_v2(j->db, sql, -1, &s, NULL)) && check(j, sqlite3_step(s));
    int64_t value = read ? sqlite3_column_int64(s, 0) : 0;
    sqlite3_finalize(s);
    return value;
}

static hippo_str column(hippo_journal_file *j, hippo_journal_op *op, sqlite3_stmt *s, int index) {
    if (index >= sqlite3_column_count(s) || sqlite3_column_type(s, index) == SQLITE_NULL) return (hippo_str){0};
    hippo_str text = {(const char *)sqlite3_column_text(s, index), 0};
    text.len = (size_t)sqlite3_column_bytes(s, index);
    text.data = text.data ? hippo_arena_copy(&op->arena, text) : NULL;
    if (!text.data) check(j, SQLITE_NOMEM);
    return text;
}

static void collect(hippo_journal_file *j, hippo_journal_op *op, statement which, binding with) {
    sqlite3_stmt *s = run(j, which, with);
    for (int rc = SQLITE_ROW; s && check(j, rc) && rc == SQLITE_ROW; rc = sqlite3_step(s)) {
        hippo_journal_row *row = hippo_journal_add_row(op);
        if (!row) check(j, SQLITE_NOMEM);
        if (!row) break;
        row->number = sqlite3_column_int64(s, 0);
        row->body = column(j, op, s, 1);
        row->name = column(j, op, s, 2);
        row->conversation = column(j, op, s, 3);
        row->user = column(j, op, s, 4);
        if (op->verb != HIPPO_JOURNAL_LIST) continue;
        row->updated = sqlite3_column_int64(s, 5);
        row->created = sqlite3_column_int64(s, 6);
    }
    sqlite3_reset(s);
}

/* A conversation's id, with its revision as `number` and its last turn as `other`; all 0 if there is none. */
static binding look_up(hippo_journal_file *j, hippo_str user, hippo_str conversation) {
    sqlite3_stmt *s = run(j, GET_CONVERSATION, (binding){.name = user, .text = conversation});
    if (!s) return (binding){0};
    binding found = {sqlite3_column_int64(s, 1), sqlite3_column_int64(s, 0), .other = sqlite3_column_int64(s, 2)};
    sqlite3_reset(s);
    return found;
}

static binding fence_key(hippo_str user) {
    return (binding){.id = (int64_t)hippo_hash(user, 0)};
}

static int64_t fence_of(hippo_journal_file *j, hippo_str user) {
    sqlite3_stmt *s = run(j, GET_FENCE, fence_key(user));
    int64_t raised = s ? sqlite3_column_int64(s, 0) : 0;
    sqlite3_reset(s);
    return raised;
}

/* Operations */

/* A revision is the time of the write, so it never repeats, not even after an erasure. */
static int64_t next_revision(int64_t previous) {
    int64_t now_us = hippo_time_now_us();
    return now_us > previous ? now_us : previous + 1;
}

static void load(hippo_journal_file *j, hippo_journal_op *op) {
    binding found = look_up(j, op->user, op->conversation);
    op->unchanged = found.number == op->revision;
    op->revision = found.number;
    op->last_turn = found.other;
    op->fence = fence_of(j, op->user);
    if (op->unchanged || !found.id) return;
    collect(j, op, GET_ENTRIES, (binding){.id = found.id, .number = op->limit});
    collect(j, op, GET_SLOTS, found);
}

static void clear(hippo_journal_file *j, binding conversation) {
    run(j, DROP_ENTRIES, conversation);
    run(j, DROP_SLOTS, conversation);
}

/* Keeps a database in memory within its limit. Whole conversations go, the longest unwritten first; the one just
 * written only loses its oldest turns. */
static void make_room(hippo_journal_file *j, binding latest) {
    while (j->rc == SQLITE_OK) {
        int64_t pages = read_pragma(j, "PRAGMA page_count") - read_pragma(j, "PRAGMA freelist_count");
        j->room =
            (MAX_BYTES_IN_MEMORY - pages * read_pragma(j, "PRAGMA page_size")) / 2; /* pages are half full at worst */
        if (j->room >= 0) return;
        sqlite3_stmt *s = run(j, OLDEST_CONVERSATION, latest);
        binding oldest = {.id = s ? sqlite3_column_int64(s, 0) : 0};
        sqlite3_reset(s);
        clear(j, oldest);
        run(j, oldest.id ? DROP_CONVERSATION : DROP_OLDEST_TURN, oldest.id ? oldest : latest);
        if (!sqlite3_changes(j->db)) return;
    }
}

static statement statement_for(const hippo_journal_row *row) {
    if (row->name.data) return row->body.data ? SET_SLOT : DROP_SLOT;
    return row->body.data ? ADD_ENTRY : DROP_TURN;
}

static void refuse_as_stale(hippo_journal_op *op) {
    hippo_fail(&op->error, HIPPO_CONFLICT, "the conversation was changed by another writer, or erased");
}

static void append(hippo_journal_file *j, hippo_journal_op *op) {
    binding found = look_up(j, op->user, op->conversation);
    op->fenced = op->fence >= 0 && op->fence != fence_of(j, op->user);
    if (op->fenced || found.number != op->revision) {
        refuse_as_stale(op);
        return;
    }
    op->revision = found.number = op->is_edit && found.id ? found.number + 1 : next_revision(found.number);
    if (op->last_turn > found.other) found.other = op->last_turn;
    if (!found.id) {
        run(j, ADD_CONVERSATION, (binding){.number = found.number, .name = op->user, .text = op->conversation});
        found.id = sqlite3_last_insert_rowid(j->db);
    }
    if (op->clear) clear(j, found);
    if (op->clear || op->is_edit) run(j, DROP_TITLE, found);
    for (const hippo_journal_row *row = op->rows; row; row = row->next) {
        if (row->number > found.other) found.other = row->number;
        int64_t turn = row->name.data ? found.other : row->number;
        run(j, statement_for(row), (binding){found.id, turn, row->name, row->body, 0});
        j->room -= (int64_t)(row->name.len + row->body.len + op->user.len + op->conversation.len + sizeof *row);
    }
    run(j, SET_REVISION, found);
    if (!*j->path && j->room < 0) make_room(j, found);
}

static void remove_conversation(hippo_journal_file *j, hippo_journal_op *op) {
    binding found = look_up(j, op->user, op->conversation);
    if (op->revision >= 0 && found.number != op->revision) {
        refuse_as_stale(op);
        return;
    }
    clear(j, found);
    run(j, DROP_CONVERSATION, found);
}

static void raise_fence(hippo_journal_file *j, hippo_journal_op *op) {
    binding key = fence_key(op->user);
    op->fence = key.number = next_revision(fence_of(j, op->user));
    run(j, RAISE_FENCE, key);
}

static void perform(hippo_journal_file *j, hippo_journal_op *op) {
    switch (op->verb) {
    case HIPPO_JOURNAL_LOAD: load(j, op); break;
    case HIPPO_JOURNAL_FIND:
        collect(j, op, op->limit < 0 ? FIND_SLOTS : FIND_FIRST_SLOTS, (binding){.number = op->limit, .name = op->text});
        break;
    case HIPPO_JOURNAL_LIST:
        collect(j, op, op->everyone ? LIST_EVERYONES : LIST_CONVERSATIONS,
                (binding){op->offset, op->limit, op->user, op->text, op->hidden});
        break;
    case HIPPO_JOURNAL_APPEND: append(j, op); break;
    case HIPPO_JOURNAL_REMOVE: remove_conversation(j, op); break;
    case HIPPO_JOURNAL_FENCE: raise_fence(j, op); break;
    case HIPPO_JOURNAL_SCRUB: break; /* it follows the commit */
    }
}

/* The database */

/* contains(text, folded) */
static void sql_contains(sqlite3_context *context, int count, sqlite3_value **values) {
    (void)count;
    const char *text = (const char *)sqlite3_value_text(values[0]), *part = (const char *)sqlite3_value_text(values[1]);
    hippo_buf folded = {0};
    if (text) hippo_fold_name(&folded, hippo_str_of(text));
    bool found = part && strstr(hippo_buf_text(&folded), part);
    if (folded.failed) {
        sqlite3_result_error_nomem(context);
    } else {
        sqlite3_result_int(context, found);
    }
    hippo_buf_free(&folded);
}

static void disconnect(hippo_journal_file *j) {
    for (size_t i = 0; i < STATEMENT_COUNT; i++) sqlite3_finalize(j->statements[i]);
    memset((void *)j->statements, 0, sizeof j->statements);
    sqlite3_close(j->db);
    j->db = NULL;
}

static hippo_status explain(const hippo_journal_file *j, hippo_error *error) {
    if (j->rc == SQLITE_NOMEM) return hippo_fail_no_memory(error);
    return hippo_fail(error, j->rc == SQLITE_BUSY ? HIPPO_BUSY : HIPPO_IO, "the journal %s: %s", j->path,
                      sqlite3_errstr(j->rc));
}

static void use_write_ahead_log(hippo_journal_file *j) {
    /* SQLite does not wait here, though two processes may make the file at the same moment. */
    for (int waited_ms = 0; j->rc == SQLITE_OK; waited_ms += 5) {
        int rc = sqlite3_exec(j->db, "PRAGMA journal_mode = WAL", NULL, NULL, NULL);
        if (rc != SQLITE_BUSY || waited_ms >= BUSY_TIMEOUT_MS) {
            check(j, rc);
            return;
        }
        sqlite3_sleep(5);
    }
}

static void migrate(hippo_journal_file *j, int64_t version) {
    if (version == 0) {
        execute(j, "PRAGMA page_size = 2048"); /* a commit writes several pages, each for a short row */
        use_write_ahead_log(j);
    } else {
        execute(j, "VACUUM"); /* format 1 was written without the page wipe */
    }
    run(j, BEGIN_WRITE, (binding){0});
    /* Read the version again under the lock, since another process may have migrated the file meanwhile. */
    for (version = read_pragma(j, "PRAGMA user_version"); version >= 0 && version < FORMAT_VERSION; version++) {
        execute(j, MIGRATIONS[version]);
    }
    if (!*j->path) execute(j, "CREATE INDEX conversations_by_age ON conversations(revision)");
    run(j, COMMIT, (binding){0});
}

static hippo_status connect_database(hippo_journal_file *j, hippo_error *error) {
    if (*j->path && hippo_create_private(j->path, error) != HIPPO_OK) return error->status;
    if (check(j, sqlite3_open_v2(*j->path ? j->path : ":memory:", &j->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                                 NULL))) {
        sqlite3_busy_timeout(j->db, BUSY_TIMEOUT_MS);
        check(j, sqlite3_create_function(j->db, "contains", 2, SQLITE_UTF8, NULL, sql_contains, NULL, NULL));
        check(j, hippo_page_wipe_install(&j->wipe, j->db));
    }
    int64_t version = read_pragma(j, "PRAGMA user_version");
    if (version > FORMAT_VERSION) {
        disconnect(j);
        return hippo_fail(error, HIPPO_UNSUPPORTED,
                          "the journal %s has format %lld, from a newer release; this one reads %d", j->path,
                          (long long)version, FORMAT_VERSION);
    }
    /* The system caches the file too, so a larger cache here would only make each agent grow for longer. */
    execute(j, "PRAGMA synchronous = NORMAL; PRAGMA cache_size = -256");
    j->syncing = false;
    if (version < FORMAT_VERSION) migrate(j, version);
    if (j->rc == SQLITE_OK) return HIPPO_OK;
    disconnect(j);
    return explain(j, error);
}

/* A batch is one transaction, so that its writes share one sync. */
static hippo_status transact(hippo_journal_file *j, hippo_list *batch, hippo_error *error) {
    bool syncs = false, removes = false, appends = false;
    HIPPO_LIST_EACH(link, batch) {
        const hippo_journal_op *op = HIPPO_CONTAINER(link, hippo_journal_op, job.link);
        appends = appends || op->verb == HIPPO_JOURNAL_APPEND || op->verb == HIPPO_JOURNAL_FENCE;
        removes = removes || op->verb == HIPPO_JOURNAL_REMOVE;
        syncs = syncs || (op->sync && *j->path);
    }
    bool writes = appends || removes;
    j->rc = SQLITE_OK;
    if (!j->db && !appends && access(j->path, F_OK) != 0 && errno == ENOENT) {
        HIPPO_LIST_EACH(link, batch) HIPPO_CONTAINER(link, hippo_journal_op, job.link)->revision = 0;
        return HIPPO_OK;
    }
    if (!j->db && connect_database(j, error) != HIPPO_OK) return error->status;
    if (writes && syncs != j->syncing) {
        execute(j, syncs ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL");
        if (j->rc == SQLITE_OK) j->syncing = syncs;
    }
    run(j, writes ? BEGIN_WRITE : BEGIN_READ, (binding){0});
    HIPPO_LIST_EACH(link, batch) perform(j, HIPPO_CONTAINER(link, hippo_journal_op, job.link));
    run(j, COMMIT, (binding){0});
    if (j->rc != SQLITE_OK) {
        sqlite3_exec(j->db, "ROLLBACK", NULL, NULL, NULL);
        return explain(j, error);
    }
    HIPPO_LIST_EACH(link, batch) {
        hippo_journal_op *op = HIPPO_CONTAINER(link, hippo_journal_op, job.link);
        if (op->verb != HIPPO_JOURNAL_SCRUB || !*j->path) continue;
        if (!check(j, hippo_page_wipe_flush(j->db))) explain(j, &op->error);
    }
    return HIPPO_OK;
}

void hippo_journal_file_run(void *file, hippo_list *batch) {
    hippo_error error;
    if (transact(file, batch, &error) == HIPPO_OK) return;
    HIPPO_LIST_EACH(link, batch) HIPPO_CONTAINER(link, hippo_journal_op, job.link)->error = error;
}

hippo_journal_file *hippo_journal_file_new(const char *path) {
    size_t size = strlen(path) + 1;
    hippo_journal_file *j = calloc(1, sizeof *j + size);
    if (j) memcpy(j->path, path, size);
    return j;
}

void hippo_journal_file_disconnect(void *file) {
    disconnect(file);
}

void hippo_journal_file_free(hippo_journal_file *j) {
    if (j) disconnect(j);
    free(j);
}

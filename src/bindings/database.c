/* One statement on an author's SQLite file. Each has a connection of its own, so that none is shared between threads,
 * an idle agent holds no descriptor, and a file that was replaced is seen at once. */
#include "base/json.h"
#include "bindings/offload.h"

#include <sqlite3.h>
#include <strings.h>

enum { MAX_RESULT_BYTES = 16 << 20, BUSY_PAUSE_MS = 5, STEPS_BETWEEN_CHECKS = 1000 };

typedef struct {
    hippo_offload base;
    hippo_str path, sql, params;
    bool may_write;
    int64_t max_rows;
    sqlite3 *db;
    sqlite3_stmt *statement;
    hippo_arena arena;
    hippo_buf out;
    hippo_buf renamed; /* pairs of C strings: a column of the result, and the column of a table that it is */
    hippo_error error;
} query;

static int on_progress(void *data) {
    return ((query *)data)->base.cancelled;
}

/* Waits for another program's lock until the task is cancelled, as by the tool's timeout. */
static int on_busy(void *data, int attempts) {
    (void)attempts;
    sqlite3_sleep(BUSY_PAUSE_MS);
    return !on_progress(data);
}

/* Some pragmas act as they are prepared, and on the whole process. Only those that describe the database may run. */
static int on_authorize(void *data, int action, const char *name, const char *value, const char *db, const char *by) {
    static const char *const DESCRIBING[] = {"table_info", "table_xinfo", "table_list",       "index_list",
                                             "index_info", "index_xinfo", "foreign_key_list", "data_version"};
    (void)data, (void)value, (void)db, (void)by;
    if (action == SQLITE_TRANSACTION || action == SQLITE_SAVEPOINT || action == SQLITE_ATTACH) return SQLITE_DENY;
    if (action != SQLITE_PRAGMA) return SQLITE_OK;
    for (size_t i = 0; i < sizeof DESCRIBING / sizeof *DESCRIBING; i++)
        if (strcasecmp(name, DESCRIBING[i]) == 0) return SQLITE_OK;
    return SQLITE_DENY;
}

static hippo_status fail_sql(query *q) {
    int code = sqlite3_errcode(q->db);
    if (code == SQLITE_NOMEM) return hippo_fail_no_memory(&q->error);
    if (code == SQLITE_AUTH)
        return hippo_fail(&q->error, HIPPO_INVALID, "ATTACH, BEGIN, SAVEPOINT and most pragmas are not allowed");
    bool is_callers = code == SQLITE_ERROR || code == SQLITE_CONSTRAINT || code == SQLITE_MISMATCH;
    return hippo_fail(&q->error, is_callers ? HIPPO_INVALID : HIPPO_IO, "%s", sqlite3_errmsg(q->db));
}

static hippo_status open_database(query *q) {
    int flags = (q->may_write ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY) | SQLITE_OPEN_NOMUTEX;
    if (sqlite3_open_v2(q->path.data, &q->db, flags, NULL) != SQLITE_OK) return fail_sql(q);
    sqlite3_limit(q->db, SQLITE_LIMIT_ATTACHED, 0);
    sqlite3_limit(q->db, SQLITE_LIMIT_LENGTH, MAX_RESULT_BYTES);
    sqlite3_db_config(q->db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(q->db, SQLITE_DBCONFIG_ENABLE_FKEY, 1, NULL);
    sqlite3_db_config(q->db, SQLITE_DBCONFIG_ENABLE_FTS3_TOKENIZER, 0, NULL);
    sqlite3_db_config(q->db, SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION, 0, NULL);
    /* Otherwise a misspelt column in double quotes is taken as a string, and the query gives a wrong answer. */
    sqlite3_db_config(q->db, SQLITE_DBCONFIG_DQS_DML, 0, NULL);
    sqlite3_busy_handler(q->db, on_busy, q);
    sqlite3_progress_handler(q->db, STEPS_BETWEEN_CHECKS, on_progress, q);
    return HIPPO_OK;
}

static void note_renamed(query *q) {
    for (int i = 0; i < sqlite3_column_count(q->statement); i++) {
        const char *name = sqlite3_column_name(q->statement, i), *origin = sqlite3_column_origin_name(q->statement, i);
        if (!name || !origin || strcmp(name, origin) == 0) continue;
        hippo_buf_add(&q->renamed, name, strlen(name) + 1);
        hippo_buf_add(&q->renamed, origin, strlen(origin) + 1);
    }
}

static hippo_status prepare(query *q) {
    const char *rest = NULL;
    sqlite3_stmt *second = NULL;
    sqlite3_set_authorizer(q->db, on_authorize, NULL);
    if (sqlite3_prepare_v2(q->db, q->sql.data, -1, &q->statement, &rest) != SQLITE_OK) return fail_sql(q);
    bool has_more = sqlite3_prepare_v2(q->db, rest, -1, &second, NULL) != SQLITE_OK || second;
    sqlite3_finalize(second);
    sqlite3_set_authorizer(q->db, NULL, NULL);
    if (!q->statement || has_more || strlen(q->sql.data) != q->sql.len)
        return hippo_fail(&q->error, HIPPO_INVALID, "expected exactly one statement");
    note_renamed(q);
    if (q->renamed.failed) return hippo_fail_no_memory(&q->error);
    if (!q->may_write && !sqlite3_stmt_readonly(q->statement))
        return hippo_fail(&q->error, HIPPO_INVALID, "it is read-only here, so nothing was changed");
    return HIPPO_OK;
}

static int bind_value(sqlite3_stmt *statement, int index, const hippo_json *value) {
    int64_t integer;
    switch (hippo_json_kind_of(value)) {
    case HIPPO_JSON_NULL: return sqlite3_bind_null(statement, index);
    case HIPPO_JSON_TRUE:
    case HIPPO_JSON_FALSE: return sqlite3_bind_int(statement, index, value->kind == HIPPO_JSON_TRUE);
    case HIPPO_JSON_STRING:
        return sqlite3_bind_text64(statement, index, value->text.data, value->text.len, SQLITE_STATIC, SQLITE_UTF8);
    case HIPPO_JSON_NUMBER:
        return hippo_json_to_int(value->text, &integer)
                   ? sqlite3_bind_int64(statement, index, integer)
                   : sqlite3_bind_double(statement, index, hippo_json_to_double(value->text));
    default: return SQLITE_MISMATCH;
    }
}

/* SQLite would take a parameter that is left out as NULL, which turns a slip into a wrong answer. */
static hippo_status bind_params(query *q) {
    const hippo_json *params = hippo_json_parse(&q->arena, q->params, &q->error);
    if (!params) return q->error.status;
    int count = sqlite3_bind_parameter_count(q->statement);
    bool is_list = params->kind == HIPPO_JSON_ARRAY;
    if (is_list && params->count != (size_t)count)
        return hippo_fail(&q->error, HIPPO_INVALID, "it takes %d parameters, and got %zu", count, params->count);
    const hippo_json *next = params->first;
    for (int i = 1; i <= count; i++) {
        const char *name = sqlite3_bind_parameter_name(q->statement, i);
        const hippo_json *value = is_list ? next : name ? hippo_json_get(params, name + 1) : NULL;
        if (bind_value(q->statement, i, value) != SQLITE_OK)
            return hippo_fail(&q->error, HIPPO_INVALID, "parameter %d (%s): expected text, a number, a boolean or null",
                              i, name ? name : "?");
        if (is_list) next = next->next;
    }
    return HIPPO_OK;
}

static hippo_status check_columns(query *q) {
    for (int i = 0; i < sqlite3_column_count(q->statement); i++) {
        const char *name = sqlite3_column_name(q->statement, i);
        if (!name) return hippo_fail_no_memory(&q->error);
        for (int earlier = 0; earlier < i; earlier++)
            if (strcmp(name, sqlite3_column_name(q->statement, earlier)) == 0)
                return hippo_fail(&q->error, HIPPO_INVALID, "two columns are named %s; rename one with AS", name);
    }
    return HIPPO_OK;
}

static void write_row(sqlite3_stmt *statement, hippo_buf *out) {
    hippo_json_write_comma(out);
    hippo_buf_add_char(out, '{');
    for (int i = 0; i < sqlite3_column_count(statement); i++) {
        hippo_json_write_key(out, sqlite3_column_name(statement, i));
        switch (sqlite3_column_type(statement, i)) {
        case SQLITE_INTEGER: hippo_json_write_int(out, sqlite3_column_int64(statement, i)); break;
        case SQLITE_FLOAT: hippo_json_write_double(out, sqlite3_column_double(statement, i)); break;
        case SQLITE_BLOB: hippo_buf_printf(out, "{\"blob_bytes\":%d}", sqlite3_column_bytes(statement, i)); break;
        case SQLITE_NULL: hippo_buf_add_text(out, "null"); break;
        default: {
            const char *text = (const char *)sqlite3_column_text(statement, i);
            hippo_json_write_string(out, (hippo_str){text, (size_t)sqlite3_column_bytes(statement, i)});
        }
        }
    }
    hippo_buf_add_char(out, '}');
}

static hippo_status read_rows(query *q) {
    int code;
    hippo_buf_add_char(&q->out, '[');
    for (int64_t rows = 1; (code = sqlite3_step(q->statement)) == SQLITE_ROW; rows++) {
        write_row(q->statement, &q->out);
        if (rows > q->max_rows || q->out.len > MAX_RESULT_BYTES)
            return hippo_fail(&q->error, HIPPO_TOO_LARGE,
                              "the result has more than %lld rows or 16 MiB; narrow it, total it, or add LIMIT",
                              (long long)q->max_rows);
    }
    if (code != SQLITE_DONE) return fail_sql(q);
    hippo_buf_add_char(&q->out, ']');
    if (sqlite3_column_count(q->statement) == 0) {
        hippo_buf_clear(&q->out);
        hippo_buf_printf(&q->out, "{\"changes\":%d,\"last_id\":%lld}", sqlite3_changes(q->db),
                         (long long)sqlite3_last_insert_rowid(q->db));
    }
    return q->out.failed ? hippo_fail_no_memory(&q->error) : HIPPO_OK;
}

/* A write is committed only once its result is whole. Closing the connection rolls back any other. */
static hippo_status execute(query *q) {
    if (open_database(q) || prepare(q) || bind_params(q) || check_columns(q)) return q->error.status;
    bool writes = !sqlite3_stmt_readonly(q->statement);
    if (writes && sqlite3_exec(q->db, "BEGIN IMMEDIATE", NULL, NULL, NULL) != SQLITE_OK) return fail_sql(q);
    if (read_rows(q)) return q->error.status;
    if (writes && !on_progress(q) && sqlite3_exec(q->db, "COMMIT", NULL, NULL, NULL) != SQLITE_OK) return fail_sql(q);
    return HIPPO_OK;
}

static void run(hippo_offload *work) {
    query *q = (query *)work;
    execute(q);
    sqlite3_finalize(q->statement);
    sqlite3_close(q->db);
}

static int push(lua_State *L, hippo_offload *work) {
    query *q = (query *)work;
    if (q->error.status || hippo_lua_json_decode(L, hippo_buf_str(&q->out), &q->error))
        hippo_lua_fail(L, &q->error);
    else
        lua_pushnil(L);
    lua_newtable(L);
    for (size_t at = 0; !q->renamed.failed && at < q->renamed.len;) {
        for (int half = 0; half < 2; half++) at += strlen(lua_pushstring(L, q->renamed.data + at)) + 1;
        lua_rawset(L, -3);
    }
    return 3;
}

static void release(hippo_offload *work) {
    hippo_arena_free(&((query *)work)->arena);
    hippo_buf_free(&((query *)work)->out);
    hippo_buf_free(&((query *)work)->renamed);
}

static int l_query(lua_State *L) {
    static const hippo_offload_class QUERY = {run, push, release};
    hippo_str path = hippo_lua_check_str(L, 1), sql = hippo_lua_check_str(L, 2), params = hippo_lua_check_str(L, 3);
    lua_Integer max_rows = luaL_checkinteger(L, 4);
    bool may_write = lua_toboolean(L, 5);
    query *q = hippo_offload_new(L, sizeof *q, &QUERY);
    q->path = path, q->sql = sql, q->params = params, q->max_rows = max_rows, q->may_write = may_write;
    return hippo_offload_start(L, &q->base);
}

HIPPO_BINDING(database) {
    static const luaL_Reg FUNCTIONS[] = {{"query", l_query}, {NULL, NULL}};
    luaL_newlib(L, FUNCTIONS);
    return 1;
}

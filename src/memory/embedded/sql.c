#include "memory/embedded/sql.h"

void hippo_sql_check(hippo_txn *t, int rc) {
    if (rc == SQLITE_OK) return;
    sqlite3 *db = t->fabric->db;
    const char *fabric = t->call->fabric ? t->call->fabric : "";
    int cause = sqlite3_extended_errcode(db);
    if (rc == SQLITE_FULL || cause == SQLITE_IOERR_WRITE ||
        cause == SQLITE_IOERR_SHMSIZE) { /* a quota gives the last two */
        hippo_txn_fail(t, HIPPO_MEMORY_FULL, "fabric '%s': cannot write; is the disk full?", fabric);
    } else if (rc == SQLITE_BUSY) {
        hippo_txn_fail(t, HIPPO_MEMORY_BUSY, "fabric '%s' is locked by another process", fabric);
    } else {
        hippo_memory_status status = rc == SQLITE_NOTADB || rc == SQLITE_CORRUPT      ? HIPPO_MEMORY_FORMAT
                                     : rc == SQLITE_CONSTRAINT || rc == SQLITE_TOOBIG ? HIPPO_MEMORY_INVALID
                                                                                      : HIPPO_MEMORY_FAILED;
        hippo_txn_fail(t, status, "fabric '%s': %s", fabric, sqlite3_errmsg(db));
    }
}

hippo_sql_value hippo_sql_optional_time(hippo_txn *t, const hippo_json *object, const char *key) {
    int64_t ms = hippo_arg_time(t, object, key, HIPPO_PRESENT);
    return ms == HIPPO_PRESENT ? hippo_sql_of_text(NULL) : hippo_sql_of_int(ms);
}

static sqlite3_stmt *prepare(hippo_txn *t, const char *text) {
    hippo_score *cached = hippo_scores_at(&t->fabric->statements, (intptr_t)text);
    if (cached == &t->fabric->statements.spare) {
        hippo_txn_check_memory(t, false);
        return NULL;
    }
    sqlite3_stmt *statement = (sqlite3_stmt *)(intptr_t)cached->note; /* NOLINT(performance-no-int-to-ptr) */
    if (statement) {
        sqlite3_reset(statement);
        return statement;
    }
    hippo_sql_check(t, sqlite3_prepare_v3(t->fabric->db, text, -1, SQLITE_PREPARE_PERSISTENT, &statement, NULL));
    cached->note = (intptr_t)statement;
    return statement;
}

static int bind(sqlite3_stmt *statement, int at, const hippo_sql_value *value) {
    switch (value->type) {
    case SQLITE_INTEGER: return sqlite3_bind_int64(statement, at, value->integer);
    case SQLITE_FLOAT: return sqlite3_bind_double(statement, at, value->real);
    case SQLITE_TEXT:
        return sqlite3_bind_text64(statement, at, value->bytes.data, value->bytes.len, SQLITE_STATIC, SQLITE_UTF8);
    case SQLITE_BLOB: return sqlite3_bind_blob64(statement, at, value->bytes.data, value->bytes.len, SQLITE_STATIC);
    default: return sqlite3_bind_null(statement, at);
    }
}

sqlite3_stmt *hippo_sql_query(hippo_txn *t, const hippo_sql_value *text_and_values) {
    if (!hippo_txn_ok(t)) return NULL;
    sqlite3_stmt *statement = prepare(t, text_and_values[0].bytes.data);
    for (int at = 1; statement && text_and_values[at].type; at++) {
        hippo_sql_check(t, bind(statement, at, &text_and_values[at]));
    }
    return statement;
}

bool hippo_sql_next(hippo_txn *t, sqlite3_stmt *rows) {
    if (!hippo_txn_ok(t)) return false;
    int rc = sqlite3_step(rows);
    if (rc == SQLITE_ROW) return true;
    if (rc != SQLITE_DONE) hippo_sql_check(t, rc);
    sqlite3_reset(rows);
    return false;
}

int64_t hippo_sql_run(hippo_txn *t, sqlite3_stmt *statement) {
    if (!hippo_sql_next(t, statement)) return 0;
    int64_t first = sqlite3_column_int64(statement, 0);
    while (hippo_sql_next(t, statement)) continue;
    return first;
}

int64_t hippo_sql_changes(hippo_txn *t) {
    return hippo_txn_ok(t) ? sqlite3_changes(t->fabric->db) : 0;
}

int64_t hippo_sql_last_id(hippo_txn *t) {
    return hippo_txn_ok(t) ? sqlite3_last_insert_rowid(t->fabric->db) : 0;
}

void hippo_sql_script(hippo_txn *t, const char *text) {
    if (hippo_txn_ok(t)) hippo_sql_check(t, sqlite3_exec(t->fabric->db, text, NULL, NULL, NULL));
}

const char *hippo_sql_text(sqlite3_stmt *row, int column) {
    const char *text = (const char *)sqlite3_column_text(row, column);
    return text ? text : "";
}

hippo_str hippo_sql_str(sqlite3_stmt *row, int column) {
    const char *text = (const char *)sqlite3_column_text(row, column);
    return text ? (hippo_str){text, (size_t)sqlite3_column_bytes(row, column)} : HIPPO_STR("");
}

static void reply_column(hippo_txn *t, sqlite3_stmt *row, int column, const char *name) {
    bool keep_null = *name == '!';
    int type = sqlite3_column_type(row, column);
    size_t len = strlen(name += keep_null);
    char how = name[len - 1], key[32];
    if (how == '-' || (type == SQLITE_NULL && !keep_null)) return;
    if (strchr("$?@", how)) len--;
    if (len >= sizeof key) len = sizeof key - 1;
    memcpy(key, name, len);
    key[len] = '\0';
    if (type == SQLITE_NULL) {
        hippo_reply_text(t, key, NULL);
    } else if (how == '$') {
        hippo_reply_json(t, key, hippo_sql_str(row, column));
    } else if (how == '?') {
        hippo_reply_bool(t, key, sqlite3_column_int(row, column));
    } else if (how == '@') {
        hippo_reply_time(t, key, sqlite3_column_int64(row, column));
    } else if (type == SQLITE_INTEGER) {
        hippo_reply_int(t, key, sqlite3_column_int64(row, column));
    } else if (type == SQLITE_FLOAT) {
        hippo_json_write_key(&t->out, key);
        hippo_json_write_double(&t->out, sqlite3_column_double(row, column));
    } else {
        hippo_json_write_key(&t->out, key);
        hippo_json_write_string(&t->out, hippo_sql_str(row, column));
    }
}

void hippo_reply_columns(hippo_txn *t, sqlite3_stmt *row) {
    for (int column = 0, count = sqlite3_column_count(row); column < count; column++) {
        const char *name = sqlite3_column_name(row, column);
        hippo_txn_check_memory(t, name != NULL);
        if (name) reply_column(t, row, column, name);
    }
}

void hippo_reply_object(hippo_txn *t, sqlite3_stmt *row) {
    hippo_reply_open(t, NULL, '{');
    hippo_reply_columns(t, row);
    hippo_reply_close(t, '}');
}

int64_t hippo_reply_rows(hippo_txn *t, const char *key, sqlite3_stmt *rows) {
    int64_t count = 0;
    hippo_reply_open(t, key, '[');
    for (; hippo_sql_next(t, rows); count++) hippo_reply_object(t, rows);
    hippo_reply_close(t, ']');
    return count;
}

static hippo_str text_of(sqlite3_value *value) {
    const char *text = (const char *)sqlite3_value_text(value);
    return text ? (hippo_str){text, (size_t)sqlite3_value_bytes(value)} : HIPPO_STR("");
}

/* With one argument it is fold, with two holds. */
static void fold_function(sqlite3_context *context, int count, sqlite3_value **values) {
    hippo_buf folded = {0};
    hippo_fold_name(&folded, text_of(values[0]));
    hippo_str text = hippo_buf_str(&folded);
    if (folded.failed) {
        sqlite3_result_error_nomem(context);
    } else if (count == 2) {
        sqlite3_result_int(context, hippo_holds_phrase(text, text_of(values[1])));
    } else {
        sqlite3_result_text64(context, text.data, text.len, SQLITE_TRANSIENT, SQLITE_UTF8); /* NOLINT: SQLite's cast */
    }
    hippo_buf_free(&folded);
}

void hippo_sql_define_functions(hippo_txn *t) {
    const int flags = SQLITE_UTF8 | SQLITE_DETERMINISTIC;
    hippo_sql_check(t, sqlite3_create_function(t->fabric->db, "fold", 1, flags, NULL, fold_function, NULL, NULL));
    hippo_sql_check(t, sqlite3_create_function(t->fabric->db, "holds", 2, flags, NULL, fold_function, NULL, NULL));
}

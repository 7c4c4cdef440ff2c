/* Statements with typed parameters, prepared once for each fabric. Their text must be a literal, and the values must
 * outlive the rows. NULL text, and a JSON value that is absent, bind as SQL's NULL. */
#ifndef HIPPO_SQL_H
#define HIPPO_SQL_H

#include "memory/embedded/txn.h"

typedef struct {
    const void *data;
    size_t len;
} hippo_blob;

typedef struct {
    int type; /* SQLITE_INTEGER and so on; 0 ends a list */
    int64_t integer;
    double real;
    hippo_str bytes;
} hippo_sql_value;

static inline hippo_sql_value hippo_sql_of_int(int64_t number) {
    return (hippo_sql_value){.type = SQLITE_INTEGER, .integer = number};
}

static inline hippo_sql_value hippo_sql_of_double(double number) {
    return (hippo_sql_value){.type = SQLITE_FLOAT, .real = number};
}

static inline hippo_sql_value hippo_sql_of_str(hippo_str text) {
    return (hippo_sql_value){.type = text.data ? SQLITE_TEXT : SQLITE_NULL, .bytes = text};
}

static inline hippo_sql_value hippo_sql_of_text(const char *text) {
    return hippo_sql_of_str((hippo_str){text, text ? strlen(text) : 0});
}

static inline hippo_sql_value hippo_sql_of_blob(hippo_blob blob) {
    return (hippo_sql_value){.type = SQLITE_BLOB, .bytes = {blob.data, blob.len}};
}

/* A list or object binds as its JSON text. */
static inline hippo_sql_value hippo_sql_of_json(const hippo_json *value) {
    return hippo_sql_of_str(value ? value->text : (hippo_str){NULL, 0});
}

static inline hippo_sql_value hippo_sql_of_value(hippo_sql_value value) {
    return value;
}

/* The time in `key`, or NULL. */
hippo_sql_value hippo_sql_optional_time(hippo_txn *t, const hippo_json *object, const char *key);

/* clang-format off */
#define HIPPO_SQL_VALUE(x) _Generic((x), double: hippo_sql_of_double, hippo_str: hippo_sql_of_str, \
    char *: hippo_sql_of_text, const char *: hippo_sql_of_text, hippo_blob: hippo_sql_of_blob, \
    const hippo_json *: hippo_sql_of_json, hippo_sql_value: hippo_sql_of_value, default: hippo_sql_of_int)(x)
#define HIPPO_SQL_1(x) HIPPO_SQL_VALUE(x)
#define HIPPO_SQL_2(x, ...) HIPPO_SQL_VALUE(x), HIPPO_SQL_1(__VA_ARGS__)
#define HIPPO_SQL_3(x, ...) HIPPO_SQL_VALUE(x), HIPPO_SQL_2(__VA_ARGS__)
#define HIPPO_SQL_4(x, ...) HIPPO_SQL_VALUE(x), HIPPO_SQL_3(__VA_ARGS__)
#define HIPPO_SQL_5(x, ...) HIPPO_SQL_VALUE(x), HIPPO_SQL_4(__VA_ARGS__)
#define HIPPO_SQL_6(x, ...) HIPPO_SQL_VALUE(x), HIPPO_SQL_5(__VA_ARGS__)
#define HIPPO_SQL_7(x, ...) HIPPO_SQL_VALUE(x), HIPPO_SQL_6(__VA_ARGS__)
#define HIPPO_SQL_8(x, ...) HIPPO_SQL_VALUE(x), HIPPO_SQL_7(__VA_ARGS__)
#define HIPPO_SQL_9(x, ...) HIPPO_SQL_VALUE(x), HIPPO_SQL_8(__VA_ARGS__)
#define HIPPO_SQL_10(x, ...) HIPPO_SQL_VALUE(x), HIPPO_SQL_9(__VA_ARGS__)
#define HIPPO_SQL_11(x, ...) HIPPO_SQL_VALUE(x), HIPPO_SQL_10(__VA_ARGS__)
#define HIPPO_SQL_12(x, ...) HIPPO_SQL_VALUE(x), HIPPO_SQL_11(__VA_ARGS__)
#define HIPPO_SQL_PICK(a, b, c, d, e, f, g, h, i, j, k, l, n, ...) HIPPO_SQL_##n
#define HIPPO_SQL_LIST(...) (const hippo_sql_value[]){ \
    HIPPO_SQL_PICK(__VA_ARGS__, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0)(__VA_ARGS__), {0}}
/* clang-format on */

/* HIPPO_QUERY(t, text, values...) gives a statement to read with hippo_sql_next. HIPPO_RUN runs one to its end and
 * gives the first column of its first row as an integer, or 0. */
#define HIPPO_QUERY(t, ...) hippo_sql_query(t, HIPPO_SQL_LIST(__VA_ARGS__))
#define HIPPO_RUN(t, ...) hippo_sql_run(t, HIPPO_QUERY(t, __VA_ARGS__))

sqlite3_stmt *hippo_sql_query(hippo_txn *t, const hippo_sql_value *text_and_values);
bool hippo_sql_next(hippo_txn *t, sqlite3_stmt *rows);
int64_t hippo_sql_run(hippo_txn *t, sqlite3_stmt *statement);

/* How many rows the last write changed, and the id of the last that was added. */
int64_t hippo_sql_changes(hippo_txn *t);
int64_t hippo_sql_last_id(hippo_txn *t);

/* Runs statements that are not worth keeping. */
void hippo_sql_script(hippo_txn *t, const char *text);

/* Fails the call unless `rc` is SQLITE_OK. */
void hippo_sql_check(hippo_txn *t, int rc);

/* Columns, borrowed until the next row. NULL reads as "". */
hippo_str hippo_sql_str(sqlite3_stmt *row, int column);
const char *hippo_sql_text(sqlite3_stmt *row, int column);

/* Adds a row's columns to the reply, under their names. The last character of a name can say how: `$` JSON text, `?` a
 * boolean, `@` a time, `-` not at all. A NULL is left out, unless the name starts with `!`. */
void hippo_reply_columns(hippo_txn *t, sqlite3_stmt *row);

/* Adds the current row as an item of a list. */
void hippo_reply_object(hippo_txn *t, sqlite3_stmt *row);

/* Adds a list with an object for each row. Returns how many. */
int64_t hippo_reply_rows(hippo_txn *t, const char *key, sqlite3_stmt *rows);

/* Defines fold(text), and holds(text, folded_phrase), which folds `text`. */
void hippo_sql_define_functions(hippo_txn *t);

#endif

/* JSON: a pull reader, a tree built on it, and writers. Number text, key order and empty kinds are kept.
 * Bad UTF-8 and lone surrogates become U+FFFD, on the way in and on the way out. */
#ifndef HIPPO_JSON_H
#define HIPPO_JSON_H

#include "base/arena.h"
#include "base/buf.h"

enum { HIPPO_JSON_MAX_DEPTH = 200 };

typedef enum {
    HIPPO_JSON_NONE, /* absent, or the reader has failed */
    HIPPO_JSON_NULL,
    HIPPO_JSON_FALSE,
    HIPPO_JSON_TRUE,
    HIPPO_JSON_NUMBER,
    HIPPO_JSON_STRING,
    HIPPO_JSON_ARRAY,
    HIPPO_JSON_OBJECT,
} hippo_json_kind;

/* The reader allocates nothing. A syntax error sticks and ends every loop, so check once, with hippo_json_finish:
 *
 *     hippo_json_reader r = hippo_json_reader_of(text);
 *     for (bool in = hippo_json_enter_object(&r); in && hippo_json_next_key(&r, &key);) {
 *         if (hippo_str_is(key.raw, "text")) hippo_json_read_text(&r, &out); else hippo_json_skip(&r);
 *     }
 *
 * Each `enter` and `read` consumes one value. If that is of another kind, it is skipped and the call returns false. */
typedef struct {
    const char *start, *at, *end;
    const char *problem; /* NULL while all is well */
    int depth;
    bool first; /* nothing has been read since the last bracket opened */
} hippo_json_reader;

/* A string as written, without its quotes. When `plain`, `raw` is also its value. */
typedef struct {
    hippo_str raw;
    bool plain;
} hippo_json_string;

hippo_json_reader hippo_json_reader_of(hippo_str text);
hippo_json_kind hippo_json_peek(hippo_json_reader *reader);
bool hippo_json_enter_object(hippo_json_reader *reader);
bool hippo_json_enter_array(hippo_json_reader *reader);

/* True when a member or item follows, whose value must then be consumed. False after the closing bracket. */
bool hippo_json_next_key(hippo_json_reader *reader, hippo_json_string *key);
bool hippo_json_next_item(hippo_json_reader *reader);

bool hippo_json_read_string(hippo_json_reader *reader, hippo_json_string *out);
/* Appends a string's value. */
bool hippo_json_read_text(hippo_json_reader *reader, hippo_buf *out);
bool hippo_json_read_number(hippo_json_reader *reader, hippo_str *out);
/* Leaves *out alone unless the number is an integer that fits. */
bool hippo_json_read_int(hippo_json_reader *reader, int64_t *out);

/* Consumes and checks any value. Returns its text. */
hippo_str hippo_json_skip(hippo_json_reader *reader);

/* Checks that all went well and nothing is left. The message gives line and column. */
hippo_status hippo_json_finish(hippo_json_reader *reader, hippo_error *error);

bool hippo_json_valid(hippo_str text);
void hippo_json_unescape(hippo_buf *out, hippo_json_string string);

/* These take the text of a JSON number. 1.0 and 1e3 are integers. */
bool hippo_json_to_int(hippo_str number, int64_t *out);
double hippo_json_to_double(hippo_str number);

/* The tree. */
typedef struct hippo_json {
    hippo_json_kind kind;
    size_t count;   /* of items or members */
    hippo_str key;  /* in an object; ends in NUL */
    hippo_str text; /* a string's value, ending in NUL; for any other kind its JSON text, borrowed from the input */
    struct hippo_json *first, *next;
} hippo_json;

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name to declare
#define HIPPO_JSON_EACH(item, parent) for (const hippo_json *item = hippo_json_first(parent); item; item = item->next)
// NOLINTEND(bugprone-macro-parentheses)

/* The tree lives in `arena` and borrows `text`. NULL on failure. */
hippo_json *hippo_json_parse(hippo_arena *arena, hippo_str text, hippo_error *error);

/* The accessors take NULL and any kind. Of repeated keys the last counts. */
const hippo_json *hippo_json_get(const hippo_json *object, const char *key);
const char *hippo_json_text_or(const hippo_json *value, const char *fallback);
int64_t hippo_json_int_or(const hippo_json *value, int64_t fallback);
double hippo_json_double_or(const hippo_json *value, double fallback);
bool hippo_json_bool_or(const hippo_json *value, bool fallback);

static inline hippo_json_kind hippo_json_kind_of(const hippo_json *value) {
    return value ? value->kind : HIPPO_JSON_NONE;
}

static inline const hippo_json *hippo_json_first(const hippo_json *parent) {
    return parent ? parent->first : NULL;
}

/* Writers append to a buffer. Write brackets with hippo_buf_add_char. */

/* Adds a comma, unless the buffer is empty or ends in a bracket that opens, a colon or a comma. */
void hippo_json_write_comma(hippo_buf *out);
/* Adds a comma if one is needed, the key and a colon. */
void hippo_json_write_key(hippo_buf *out, const char *key);
void hippo_json_write_string(hippo_buf *out, hippo_str text);
/* The same without the quotes. */
void hippo_json_write_escaped(hippo_buf *out, hippo_str text);
void hippo_json_write_int(hippo_buf *out, int64_t number);
/* The fewest digits that read back the same; null if not finite. */
void hippo_json_write_double(hippo_buf *out, double number);
/* Compact; null for NULL. */
void hippo_json_write(hippo_buf *out, const hippo_json *value);

#endif

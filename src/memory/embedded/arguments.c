#include "base/time.h"
#include "memory/embedded/txn.h"
#include "memory/retrieval/dates.h"

#include <float.h>
#include <strings.h>

static const hippo_json *given(const hippo_json *object, const char *key) {
    const hippo_json *value = hippo_json_get(object, key);
    return value && value->kind != HIPPO_JSON_NULL ? value : NULL;
}

static void refuse(hippo_txn *t, const char *key, const char *expected, const hippo_json *value) {
    const char *quote = value->kind == HIPPO_JSON_STRING ? "\"" : "";
    hippo_txn_fail(t, HIPPO_MEMORY_INVALID, "%s: expected %s, got %s%.*s%s", key, expected, quote,
                   (int)(value->text.len < 60 ? value->text.len : 60), value->text.data, quote);
}

bool hippo_arg_given(const hippo_json *object, const char *key) {
    return given(object, key) != NULL;
}

hippo_str hippo_arg_prose(hippo_txn *t, const hippo_json *object, const char *key) {
    const hippo_json *value = given(object, key);
    if (value && value->kind == HIPPO_JSON_STRING) return value->text;
    if (value && value->kind < HIPPO_JSON_STRING) return hippo_str_of(hippo_txn_copy(t, value->text));
    if (value) refuse(t, key, "a string", value);
    return (hippo_str){NULL, 0};
}

const char *hippo_arg_text(hippo_txn *t, const hippo_json *object, const char *key, const char *fallback) {
    hippo_str text = hippo_arg_prose(t, object, key);
    if (!text.data) return fallback;
    if (strlen(text.data) != text.len) hippo_txn_fail(t, HIPPO_MEMORY_INVALID, "%s: must not hold a NUL", key);
    return text.data;
}

const char *hippo_arg_required(hippo_txn *t, const hippo_json *object, const char *key) {
    const char *text = hippo_arg_text(t, object, key, "");
    if (!text[strspn(text, " \t\r\n")]) hippo_txn_fail(t, HIPPO_MEMORY_INVALID, "%s is required", key);
    return text;
}

/* NaN unless `value` is a number, or a string that spells one. */
static double number_of(const hippo_json *value) {
    hippo_json_reader reader = hippo_json_reader_of(value->text);
    hippo_str number;
    bool is_number = hippo_json_read_number(&reader, &number) && hippo_json_finish(&reader, NULL) == HIPPO_OK;
    return is_number ? hippo_json_to_double(number) : NAN;
}

static double bounded(hippo_txn *t, const hippo_json *object, const char *key, double fallback, double least,
                      double most, bool whole, const char *expected) {
    const hippo_json *value = given(object, key);
    double number = value ? number_of(value) : fallback;
    if (!value || (number >= least && number <= most && (!whole || number == floor(number)))) return number;
    refuse(t, key, expected, value);
    return fallback;
}

double hippo_arg_number(hippo_txn *t, const hippo_json *object, const char *key, double fallback) {
    return bounded(t, object, key, fallback, -DBL_MAX, DBL_MAX, false, "a number");
}

int64_t hippo_arg_count(hippo_txn *t, const hippo_json *object, const char *key, int64_t fallback) {
    double number = bounded(t, object, key, NAN, 0, INFINITY, true, "a whole number from 0");
    return isnan(number) ? fallback : (int64_t)fmin(number, INT32_MAX);
}

double hippo_arg_fraction(hippo_txn *t, const hippo_json *object, const char *key, double fallback) {
    return bounded(t, object, key, fallback, 0, 1, false, "a number from 0 to 1");
}

bool hippo_arg_bool(hippo_txn *t, const hippo_json *object, const char *key, bool fallback) {
    static const char *const choices[] = {"false", "true", NULL};
    return hippo_arg_choice(t, object, key, choices, fallback);
}

int64_t hippo_arg_time(hippo_txn *t, const hippo_json *object, const char *key, int64_t fallback) {
    const hippo_json *value = given(object, key);
    if (!value || value->text.len == 0) return fallback;
    int64_t ms, day;
    if (hippo_date_parse(value->text, &ms, &day)) return ms;
    /* Unix times from 1973 to 5138 can be told apart by size, and from a bare year or YYYYMMDD. */
    double number = number_of(value);
    if (number >= 1e8 && number < 1e14) return (int64_t)(number < 1e11 ? number * 1000 : number);
    refuse(t, key, "a date or time such as 2026-03-10T23:30:00Z", value);
    return fallback;
}

const char *hippo_arg_date(hippo_txn *t, const hippo_json *object, const char *key) {
    const char *text = hippo_arg_required(t, object, key);
    int64_t ms, day = 0;
    if (hippo_txn_ok(t) && !hippo_date_parse(hippo_str_of(text), &ms, &day)) {
        refuse(t, key, "a date such as 2026-03-10", given(object, key));
    }
    char iso[HIPPO_TIME_TEXT_SIZE];
    hippo_time_format(day * HIPPO_DAY_MS * 1000, 0, iso);
    return hippo_txn_copy(t, (hippo_str){iso, strlen("YYYY-MM-DD")});
}

int hippo_arg_choice(hippo_txn *t, const hippo_json *object, const char *key, const char *const *choices,
                     int fallback) {
    const char *text = hippo_arg_text(t, object, key, "");
    if (!*text) return fallback;
    for (int i = 0; choices[i]; i++) {
        if (strcasecmp(text, choices[i]) == 0) return i;
    }
    hippo_buf names = {0};
    for (int i = 0; choices[i]; i++)
        hippo_buf_printf(&names, "%s%s", !i ? "" : choices[i + 1] ? ", " : " or ", choices[i]);
    refuse(t, key, hippo_txn_keep(t, &names), given(object, key));
    return fallback;
}

/* Lua has one empty table, so either empty kind serves for the other. */
static const hippo_json *container(hippo_txn *t, const hippo_json *object, const char *key, hippo_json_kind kind) {
    const hippo_json *value = given(object, key);
    if (!value || (value->kind >= HIPPO_JSON_ARRAY && value->count == 0)) return NULL;
    if (value->kind == kind) return value;
    refuse(t, key, kind == HIPPO_JSON_ARRAY ? "a list" : "an object", value);
    return NULL;
}

const hippo_json *hippo_arg_list(hippo_txn *t, const hippo_json *object, const char *key, hippo_json_kind items) {
    const hippo_json *list = container(t, object, key, HIPPO_JSON_ARRAY);
    HIPPO_JSON_EACH(item, list) {
        if (item->kind == items) continue;
        const char *expected = items == HIPPO_JSON_STRING   ? "strings"
                               : items == HIPPO_JSON_NUMBER ? "numbers"
                                                            : "objects";
        refuse(t, key, expected, item);
        return NULL;
    }
    return list;
}

const hippo_json *hippo_arg_object(hippo_txn *t, const hippo_json *object, const char *key) {
    return container(t, object, key, HIPPO_JSON_OBJECT);
}

bool hippo_list_has(const hippo_json *list, const char *text) {
    HIPPO_JSON_EACH(item, list) {
        if (strcasecmp(item->text.data, text) == 0) return true;
    }
    return false;
}

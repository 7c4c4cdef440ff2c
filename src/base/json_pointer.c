/* The public calls that read a value out of JSON text by its JSON Pointer (RFC 6901). */
#include "base/json.h"
#include "base/locale.h"
#include "base/text.h"

/* Whether a pointer's token, in which ~1 is a slash and ~0 a tilde, spells `name`. */
static bool spells(hippo_str token, hippo_str name) {
    size_t matched = 0;
    for (size_t i = 0; i < token.len; i++, matched++) {
        char wanted = token.data[i];
        if (wanted == '~' && (++i == token.len || (token.data[i] != '0' && token.data[i] != '1'))) return false;
        if (wanted == '~' && token.data[i] == '1') wanted = '/';
        if (matched == name.len || name.data[matched] != wanted) return false;
    }
    return matched == name.len;
}

/* Of repeated keys the last counts, as it does when arguments are validated. */
static bool enter_member(hippo_json_reader *reader, hippo_str token) {
    hippo_json_reader at = *reader;
    hippo_buf name = {0};
    bool found = false;
    hippo_json_enter_object(&at);
    for (hippo_json_string key; hippo_json_next_key(&at, &key); hippo_json_skip(&at)) {
        hippo_buf_clear(&name);
        if (!key.plain) hippo_json_unescape(&name, key);
        if (name.failed || !spells(token, key.plain ? key.raw : hippo_buf_str(&name))) continue;
        *reader = at;
        found = true;
    }
    hippo_buf_free(&name);
    return found;
}

static bool enter_item(hippo_json_reader *reader, hippo_str token) {
    bool is_index = token.len > 0 && token.len < 10 && (token.len == 1 || token.data[0] != '0');
    size_t index = 0;
    for (size_t i = 0; is_index && i < token.len; i++) {
        is_index = token.data[i] >= '0' && token.data[i] <= '9';
        index = index * 10 + (size_t)(token.data[i] - '0');
    }
    for (hippo_json_enter_array(reader); is_index && hippo_json_next_item(reader); hippo_json_skip(reader)) {
        if (index-- == 0) return true;
    }
    return false;
}

/* Leaves the reader before the value, and returns its kind. */
static hippo_json_kind find(hippo_json_reader *reader, const char *json, const char *pointer) {
    *reader = hippo_json_reader_of(hippo_str_of(json));
    while (pointer && *pointer == '/') {
        hippo_str token = {pointer + 1, strcspn(pointer + 1, "/")};
        hippo_json_kind kind = hippo_json_peek(reader);
        bool found = kind == HIPPO_JSON_OBJECT ? enter_member(reader, token)
                                               : kind == HIPPO_JSON_ARRAY && enter_item(reader, token);
        pointer = found ? token.data + token.len : NULL;
    }
    return pointer && !*pointer ? hippo_json_peek(reader) : HIPPO_JSON_NONE;
}

const char *hippo_get_json(const char *json, const char *pointer, size_t *len) {
    hippo_json_reader reader;
    hippo_str value = find(&reader, json, pointer) ? hippo_json_skip(&reader) : (hippo_str){0};
    if (reader.problem) value = (hippo_str){0};
    if (len) *len = value.len;
    return value.data;
}

int64_t hippo_get_text(const char *json, const char *pointer, char *out, size_t size) {
    hippo_json_reader reader;
    hippo_buf text = {0};
    bool found =
        find(&reader, json, pointer) == HIPPO_JSON_STRING && hippo_json_read_text(&reader, &text) && !text.failed;
    size_t copied = found && size ? hippo_utf8_prefix(hippo_buf_str(&text), size - 1) : 0;
    if (copied) memcpy(out, text.data, copied);
    if (size) out[copied] = '\0';
    int64_t len = found ? (int64_t)text.len : -1;
    hippo_buf_free(&text);
    return len;
}

double hippo_get_number(const char *json, const char *pointer, double fallback) {
    hippo_json_reader reader;
    hippo_str number;
    if (find(&reader, json, pointer) != HIPPO_JSON_NUMBER || !hippo_json_read_number(&reader, &number)) return fallback;
    locale_t locale = hippo_locale_enter();
    double value = hippo_json_to_double(number);
    uselocale(locale);
    return value;
}

int64_t hippo_get_int(const char *json, const char *pointer, int64_t fallback) {
    hippo_json_reader reader;
    locale_t locale = hippo_locale_enter();
    if (find(&reader, json, pointer) == HIPPO_JSON_NUMBER) hippo_json_read_int(&reader, &fallback);
    uselocale(locale);
    return fallback;
}

bool hippo_get_bool(const char *json, const char *pointer, bool fallback) {
    hippo_json_reader reader;
    hippo_json_kind kind = find(&reader, json, pointer);
    return kind == HIPPO_JSON_TRUE || (kind != HIPPO_JSON_FALSE && fallback);
}

size_t hippo_get_count(const char *json, const char *pointer) {
    hippo_json_reader reader;
    size_t count = 0;
    if (find(&reader, json, pointer) != HIPPO_JSON_ARRAY) return 0;
    for (hippo_json_enter_array(&reader); hippo_json_next_item(&reader); hippo_json_skip(&reader)) count++;
    return reader.problem ? 0 : count;
}

#include "base/json.h"

typedef struct {
    hippo_json_reader reader;
    hippo_arena *arena;
    hippo_buf scratch;
} builder;

static bool keep_string(builder *b, hippo_json_string string, hippo_str *out) {
    hippo_str value = string.raw;
    if (!string.plain) {
        hippo_buf_clear(&b->scratch);
        hippo_json_unescape(&b->scratch, string);
        if (b->scratch.failed) return false;
        value = hippo_buf_str(&b->scratch);
    }
    *out = (hippo_str){hippo_arena_copy(b->arena, value), value.len};
    return out->data != NULL;
}

/* NULL only when out of memory; the reader keeps any syntax error. */
static hippo_json *build(builder *b) {
    hippo_json_reader *r = &b->reader;
    hippo_json *node = hippo_arena_alloc(b->arena, sizeof *node);
    if (!node) return NULL;
    node->kind = hippo_json_peek(r);
    hippo_json_string string;
    if (node->kind == HIPPO_JSON_STRING) {
        return !hippo_json_read_string(r, &string) || keep_string(b, string, &node->text) ? node : NULL;
    }
    bool is_object = node->kind == HIPPO_JSON_OBJECT;
    if (!is_object && node->kind != HIPPO_JSON_ARRAY) {
        node->text = hippo_json_skip(r);
        return node;
    }
    const char *begin = r->at;
    bool in = is_object ? hippo_json_enter_object(r) : hippo_json_enter_array(r);
    for (hippo_json **tail = &node->first;
         in && (is_object ? hippo_json_next_key(r, &string) : hippo_json_next_item(r)); tail = &(*tail)->next) {
        *tail = build(b);
        if (!*tail || (is_object && !keep_string(b, string, &(*tail)->key))) return NULL;
        node->count++;
    }
    node->text = (hippo_str){begin, (size_t)(r->at - begin)};
    return node;
}

hippo_json *hippo_json_parse(hippo_arena *arena, hippo_str text, hippo_error *error) {
    builder b = {.reader = hippo_json_reader_of(text), .arena = arena};
    hippo_json *root = build(&b);
    hippo_buf_free(&b.scratch);
    hippo_status status = root ? hippo_json_finish(&b.reader, error) : hippo_fail_no_memory(error);
    return status == HIPPO_OK ? root : NULL;
}

const hippo_json *hippo_json_get(const hippo_json *object, const char *key) {
    if (hippo_json_kind_of(object) != HIPPO_JSON_OBJECT) return NULL;
    hippo_str wanted = hippo_str_of(key);
    const hippo_json *found = NULL;
    HIPPO_JSON_EACH(member, object) {
        if (hippo_str_equal(member->key, wanted)) found = member;
    }
    return found;
}

const char *hippo_json_text_or(const hippo_json *value, const char *fallback) {
    return value && value->kind == HIPPO_JSON_STRING ? value->text.data : fallback;
}

int64_t hippo_json_int_or(const hippo_json *value, int64_t fallback) {
    if (value && value->kind == HIPPO_JSON_NUMBER) hippo_json_to_int(value->text, &fallback);
    return fallback;
}

double hippo_json_double_or(const hippo_json *value, double fallback) {
    return value && value->kind == HIPPO_JSON_NUMBER ? hippo_json_to_double(value->text) : fallback;
}

bool hippo_json_bool_or(const hippo_json *value, bool fallback) {
    hippo_json_kind kind = hippo_json_kind_of(value);
    return kind == HIPPO_JSON_TRUE || (kind != HIPPO_JSON_FALSE && fallback);
}

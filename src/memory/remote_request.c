/* Turns a memory call into an HTTP request. */
#include "memory/remote_wire.h"

#include "base/json.h"
#include "base/time.h"

/* The published client always sends these, so an engine may need them. */
static const struct {
    hippo_memory_op op;
    const char *key, *json;
} DEFAULTS[] = {
    {HIPPO_MEMORY_OP_LINK, "weight", "0.5"},
    {HIPPO_MEMORY_OP_EVENT, "source", "\"web_ui\""},
    {HIPPO_MEMORY_OP_THINK, "steps", "3"},
    {HIPPO_MEMORY_OP_THINK, "maxResults", "10"},
    {HIPPO_MEMORY_OP_THINK, "minActivation", "0.1"},
    {HIPPO_MEMORY_OP_LIST_CONCEPTS, "limit", "100"},
    {HIPPO_MEMORY_OP_LIST_CONCEPTS, "offset", "0"},
    {HIPPO_MEMORY_OP_SEARCH, "topK", "10"},
    {HIPPO_MEMORY_OP_LOG_CONVERSATION, "reply", "null"},
    {HIPPO_MEMORY_OP_LOG_CONVERSATION, "llmReplied", "true"},
    {HIPPO_MEMORY_OP_LOG_CONVERSATION, "score", "50"},
    {HIPPO_MEMORY_OP_LOG_CONVERSATION, "roundCount", "1"},
    {HIPPO_MEMORY_OP_RESOLVE_CONFLICT, "reason", "\"\""},
};

/* Dots are escaped too, or a label of ".." would climb the path. */
static void add_escaped(hippo_buf *out, hippo_str text) {
    for (size_t i = 0; i < text.len; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        bool letter = (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z';
        if (letter || (byte >= '0' && byte <= '9') || byte == '-' || byte == '_') {
            hippo_buf_add_char(out, (char)byte);
        } else {
            hippo_buf_printf(out, "%%%02X", byte);
        }
    }
}

/* Fills in the route. *parameter is the input field that went into the path, if any. */
static hippo_status add_path(hippo_wire_request *request, const hippo_memory_operation *operation, const char *fabric,
                             const hippo_json *input, const char **parameter, hippo_error *error) {
    const char *at = operation->route;
    for (const char *brace; (brace = strchr(at, '{')); at = strchr(brace, '}') + 1) {
        hippo_buf_add(&request->target, at, (size_t)(brace - at));
        if (strncmp(brace, "{fabric}", 8) == 0) {
            if (!fabric || !*fabric) return hippo_fail(error, HIPPO_INVALID, "%s needs a fabric", operation->name);
            request->fabric = fabric;
            add_escaped(&request->target, hippo_str_of(fabric));
            continue;
        }
        *parameter = strncmp(brace, "{id}", 4) == 0 ? "id" : "label";
        const hippo_json *value = hippo_json_get(input, *parameter);
        if (hippo_json_kind_of(value) != HIPPO_JSON_STRING || value->text.len == 0) {
            return hippo_fail(error, HIPPO_INVALID, "%s needs \"%s\", a string", operation->name, *parameter);
        }
        add_escaped(&request->target, value->text);
    }
    hippo_buf_add_text(&request->target, at);
    return HIPPO_OK;
}

/* A flag is sent only when it is true. */
static hippo_status add_query(hippo_buf *target, const hippo_json *input, const char *parameter, hippo_error *error) {
    char separator = '?';
    HIPPO_JSON_EACH(field, input) {
        if (field->kind == HIPPO_JSON_NULL || field->kind == HIPPO_JSON_FALSE) continue;
        if (hippo_str_is(field->key, parameter)) continue;
        if (field->kind == HIPPO_JSON_ARRAY || field->kind == HIPPO_JSON_OBJECT) {
            return hippo_fail(error, HIPPO_INVALID, "\"%s\" must be a string or a number", field->key.data);
        }
        hippo_buf_add_char(target, separator);
        separator = '&';
        add_escaped(target, field->key);
        hippo_buf_add_char(target, '=');
        add_escaped(target, field->text);
    }
    return HIPPO_OK;
}

static void write_member_key(hippo_buf *out, const hippo_json *field) {
    hippo_json_write_comma(out);
    hippo_json_write_string(out, field->key);
    hippo_buf_add_char(out, ':');
}

/* Lua writes an empty list as {}, which an engine would refuse where it expects a list. */
static bool is_empty_object(const hippo_json *value) {
    return value->kind == HIPPO_JSON_OBJECT && value->count == 0;
}

static void write_concepts(hippo_buf *out, const hippo_json *concepts) {
    hippo_buf_add_char(out, '[');
    HIPPO_JSON_EACH(concept, concepts) {
        hippo_json_write_comma(out);
        if (concept->kind != HIPPO_JSON_OBJECT) {
            hippo_json_write(out, concept);
            continue;
        }
        hippo_buf_add_char(out, '{');
        HIPPO_JSON_EACH(field, concept) {
            if (is_empty_object(field)) continue;
            write_member_key(out, field);
            hippo_json_write(out, field);
        }
        hippo_buf_add_char(out, '}');
    }
    hippo_buf_add_char(out, ']');
}

/* An engine refuses a bare date, and a time with no zone. */
static void write_instant(hippo_buf *out, const hippo_json *value) {
    int64_t us = 0;
    if (value->kind != HIPPO_JSON_STRING || !hippo_time_parse(value->text, &us)) {
        hippo_json_write(out, value);
        return;
    }
    char text[HIPPO_TIME_TEXT_SIZE];
    size_t len = hippo_time_format(us, us % 1000000 ? 6 : 0, text);
    hippo_json_write_string(out, (hippo_str){text, len});
}

static void write_body(hippo_buf *out, hippo_memory_op op, const hippo_json *input, const char *parameter) {
    hippo_buf_add_char(out, '{');
    HIPPO_JSON_EACH(field, input) {
        bool concepts = hippo_str_is(field->key, "concepts");
        if (hippo_str_is(field->key, parameter) || (is_empty_object(field) && !concepts)) continue;
        write_member_key(out, field);
        if (concepts && (field->kind == HIPPO_JSON_ARRAY || is_empty_object(field))) {
            write_concepts(out, field);
        } else if (hippo_str_is(field->key, "asOf")) {
            write_instant(out, field);
        } else {
            hippo_json_write(out, field);
        }
    }
    for (size_t i = 0; i < HIPPO_COUNT(DEFAULTS); i++) {
        if (DEFAULTS[i].op != op || hippo_json_get(input, DEFAULTS[i].key)) continue;
        hippo_json_write_key(out, DEFAULTS[i].key);
        hippo_buf_add_text(out, DEFAULTS[i].json);
    }
    hippo_buf_add_char(out, '}');
}

/* An engine would ignore these fields, and so retire a value that `multi` meant to keep. */
static bool uses_our_ingest_fields(const hippo_json *input) {
    HIPPO_JSON_EACH(concept, hippo_json_get(input, "concepts")) {
        if (hippo_json_bool_or(hippo_json_get(concept, "replace"), false)) return true;
        HIPPO_JSON_EACH(fact, hippo_json_get(concept, "facts")) {
            if (hippo_json_bool_or(hippo_json_get(fact, "multi"), false)) return true;
        }
    }
    return false;
}

static hippo_status encode(hippo_wire_request *request, const char *fabric, const hippo_json *input,
                           hippo_error *error) {
    if (input->kind != HIPPO_JSON_OBJECT) return hippo_fail(error, HIPPO_INVALID, "the input must be a JSON object");
    const hippo_memory_operation *operation = &hippo_memory_operations[request->op];
    const char *parameter = "";
    hippo_status status = add_path(request, operation, fabric, input, &parameter, error);
    if (status != HIPPO_OK) return status;

    request->standard = operation->standard;
    if (request->op == HIPPO_MEMORY_OP_INGEST && uses_our_ingest_fields(input)) {
        hippo_buf_add_text(&request->target, "/extended");
        request->standard = false;
    }
    if (strcmp(operation->method, "GET") == 0) return add_query(&request->target, input, parameter, error);
    if (request->op != HIPPO_MEMORY_OP_DELETE_FABRIC) write_body(&request->body, request->op, input, parameter);
    return HIPPO_OK;
}

hippo_status hippo_wire_encode(hippo_wire_request *request, hippo_memory_op op, const char *fabric, hippo_str input,
                               hippo_error *error) {
    hippo_buf_clear(&request->target);
    hippo_buf_clear(&request->body);
    request->op = op;
    request->fabric = NULL;

    hippo_arena arena = {0};
    const hippo_json *tree = hippo_json_parse(&arena, input.len ? input : HIPPO_STR("{}"), error);
    hippo_status status = tree ? encode(request, fabric, tree, error) : error->status;
    hippo_arena_free(&arena);
    return request->target.failed || request->body.failed ? hippo_fail_no_memory(error) : status;
}

void hippo_wire_request_free(hippo_wire_request *request) {
    hippo_buf_free(&request->target);
    hippo_buf_free(&request->body);
}

/* Turns an HTTP response into a memory call's status and output. */
#include "memory/remote_wire.h"

#include "base/json.h"
#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

enum { QUOTED_BYTES = 300, MESSAGE_BYTES = 1024 };

void hippo_wire_write_error(hippo_buf *out, const char *format, ...) {
    char message[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    hippo_buf_clear(out);
    hippo_buf_add_text(out, "{\"error\":");
    hippo_json_write_string(out, hippo_str_of(message));
    hippo_buf_add_char(out, '}');
}

void hippo_wire_write_lost_fabric(hippo_buf *out, const char *fabric) {
    hippo_wire_write_error(out, "Fabric '%s' not found", fabric);
}

/* A manager lists plain names, and an engine objects. */
static const hippo_json *fabric_name(const hippo_json *entry) {
    return entry->kind == HIPPO_JSON_OBJECT ? hippo_json_get(entry, "name") : entry;
}

bool hippo_wire_listing_lacks(hippo_str listing, const char *fabric) {
    hippo_arena arena = {0};
    const hippo_json *fabrics = hippo_json_get(hippo_json_parse(&arena, listing, NULL), "fabrics");
    bool lacks = hippo_json_first(fabrics) != NULL;
    HIPPO_JSON_EACH(entry, fabrics) {
        if (strcmp(hippo_json_text_or(fabric_name(entry), ""), fabric) == 0) lacks = false;
    }
    hippo_arena_free(&arena);
    return lacks;
}

static void write_listing(hippo_buf *out, const hippo_json *reply) {
    hippo_buf_add_text(out, "{\"fabrics\":[");
    HIPPO_JSON_EACH(entry, hippo_json_get(reply, "fabrics")) {
        bool plain = entry->kind != HIPPO_JSON_OBJECT;
        hippo_json_write_comma(out);
        if (plain) hippo_buf_add_text(out, "{\"name\":");
        hippo_json_write(out, entry);
        if (plain) hippo_buf_add_char(out, '}');
    }
    hippo_buf_add_text(out, "]}");
}

static bool contains(hippo_str text, hippo_str part) {
    return text.len && memmem(text.data, text.len, part.data, part.len);
}

static bool says_fabric_is_gone(hippo_str body, const char *problem, const char *fabric) {
    static const char on_delete[] = "fabric not found: ";
    if (strcmp(problem, "fabric_not_found") == 0) return true;
    if (strncasecmp(problem, on_delete, sizeof on_delete - 1) == 0) {
        return strcasecmp(problem + sizeof on_delete - 1, fabric) == 0;
    }
    char sentence[MESSAGE_BYTES];
    (void)snprintf(sentence, sizeof sentence, "Fabric '%s' not found", fabric);
    return contains(body, hippo_str_of(sentence));
}

/* Our own server names the status. */
static hippo_memory_status status_named(const char *code) {
    for (int status = HIPPO_MEMORY_INVALID; status <= HIPPO_MEMORY_FAILED; status++) {
        if (strcmp(code, hippo_memory_status_name((hippo_memory_status)status)) == 0) {
            return (hippo_memory_status)status;
        }
    }
    return HIPPO_MEMORY_OK;
}

static hippo_memory_status status_of_http(int http_status) {
    switch (http_status) {
    case 400:
    case 413:
    case 422: return HIPPO_MEMORY_INVALID;
    case 401: return HIPPO_MEMORY_UNAUTHORIZED;
    case 403: return HIPPO_MEMORY_FORBIDDEN;
    case 404: return HIPPO_MEMORY_NOT_FOUND;
    case 429: return HIPPO_MEMORY_BUSY;
    case 502:
    case 503: return HIPPO_MEMORY_UNREACHABLE;
    case 504: return HIPPO_MEMORY_TIMEOUT;
    default: return HIPPO_MEMORY_FAILED;
    }
}

/* Keeps the server's other fields, such as notFound, beside the message. */
static void add_details(hippo_buf *out, const hippo_json *reply) {
    if (out->failed) return;
    out->len--;
    HIPPO_JSON_EACH(field, reply) {
        if (hippo_str_is(field->key, "error") || hippo_str_is(field->key, "code")) continue;
        hippo_json_write_key(out, field->key.data);
        hippo_json_write(out, field);
    }
    hippo_buf_add_char(out, '}');
}

static hippo_memory_status decode_failure(const hippo_wire_request *request, int http_status, hippo_str body,
                                          const hippo_json *reply, hippo_buf *out, bool *unsure) {
    const char *name = hippo_memory_operations[request->op].name;
    const char *problem = hippo_json_text_or(hippo_json_get(reply, "error"), "");
    hippo_memory_status named = status_named(hippo_json_text_or(hippo_json_get(reply, "code"), ""));
    hippo_memory_status status = named != HIPPO_MEMORY_OK ? named : status_of_http(http_status);

    if (named == HIPPO_MEMORY_OK && http_status == 404) {
        bool no_route =
            body.len > 9 && memcmp(body.data, "Endpoint ", 9) == 0 && contains(body, HIPPO_STR(" not found"));
        if (request->fabric && says_fabric_is_gone(body, problem, request->fabric)) {
            status = HIPPO_MEMORY_FABRIC_NOT_FOUND;
        } else if (no_route || !request->standard) {
            status = HIPPO_MEMORY_UNSUPPORTED;
        } else {
            *unsure = request->fabric && !*problem;
        }
    }

    if (status == HIPPO_MEMORY_FABRIC_NOT_FOUND && request->fabric) {
        hippo_wire_write_lost_fabric(out, request->fabric);
        return status;
    }
    if (status == HIPPO_MEMORY_UNSUPPORTED && named == HIPPO_MEMORY_OK) {
        bool extended = request->op == HIPPO_MEMORY_OP_INGEST && !request->standard;
        hippo_wire_write_error(out, "this memory server does not offer %s%s", name,
                               extended ? " with multi or replace" : "");
        return status;
    }
    if (status == HIPPO_MEMORY_UNAUTHORIZED) {
        hippo_wire_write_error(out, "the memory server wants a valid API key (%s): check HIPPODB_API_KEY",
                               *problem ? problem : "HTTP 401");
    } else if (*problem && (named != HIPPO_MEMORY_OK || http_status == 400 || http_status == 404)) {
        hippo_wire_write_error(out, "%s", problem);
    } else {
        hippo_str words = *problem ? hippo_str_of(problem) : body;
        hippo_wire_write_error(out, "the memory server answered %s with HTTP %d: %.*s", name, http_status,
                               (int)hippo_utf8_prefix(words, QUOTED_BYTES), words.data);
    }
    add_details(out, reply);
    return status;
}

hippo_memory_status hippo_wire_decode(const hippo_wire_request *request, int http_status, hippo_str body,
                                      hippo_buf *out, bool *unsure) {
    *unsure = false;
    bool success = http_status >= 200 && http_status < 300;
    if (success) {
        hippo_json_reader reader = hippo_json_reader_of(body);
        if (hippo_json_peek(&reader) != HIPPO_JSON_OBJECT || !hippo_json_valid(body)) {
            hippo_wire_write_error(out, "the reply to %s is not a JSON object: is the URL that of a memory server?",
                                   hippo_memory_operations[request->op].name);
            return HIPPO_MEMORY_FAILED;
        }
        if (request->op != HIPPO_MEMORY_OP_LIST_FABRICS) {
            hippo_buf_add(out, body.data, body.len);
            return HIPPO_MEMORY_OK;
        }
    }

    hippo_arena arena = {0};
    const hippo_json *reply = hippo_json_parse(&arena, body, NULL);
    hippo_memory_status status = HIPPO_MEMORY_OK;
    if (!success) {
        if (hippo_json_kind_of(reply) != HIPPO_JSON_OBJECT) reply = NULL;
        status = decode_failure(request, http_status, body, reply, out, unsure);
    } else if (reply) {
        write_listing(out, reply);
    } else {
        out->failed = true;
    }
    hippo_arena_free(&arena);
    return status;
}

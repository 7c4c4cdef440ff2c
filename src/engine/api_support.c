#include "engine/api.h"

#include "base/json.h"
#include "engine/options.h"

#include <stdlib.h>

enum { ENCLOSED_BYTES = 64 << 10 };

hippo_error *hippo_api_error(const hippo_agent *agent) {
    return agent && agent->engine ? &agent->engine->error : NULL;
}

hippo_status hippo_api_misuse(const hippo_agent *agent, const char *needed) {
    return hippo_fail(hippo_api_error(agent), HIPPO_MISUSE, "the call needs %s", needed);
}

hippo_status hippo_api_read(const hippo_agent *agent, void *ours, size_t size, const void *theirs) {
    hippo_status status = hippo_options_read(ours, size, theirs, hippo_api_error(agent));
    if (status != HIPPO_OK) return status;
    return !agent ? HIPPO_MISUSE : agent->engine ? hippo_engine_check(agent->engine) : HIPPO_OK;
}

hippo_object hippo_object_begin(hippo_error *error) {
    hippo_object o = {.error = error};
    hippo_buf_add_char(&o.json, '{');
    return o;
}

void hippo_object_text(hippo_object *o, const char *key, const char *text) {
    if (!text) return;
    hippo_json_write_key(&o->json, key);
    hippo_json_write_string(&o->json, hippo_str_of(text));
}

void hippo_object_bool(hippo_object *o, const char *key, bool value) {
    hippo_json_write_key(&o->json, key);
    hippo_buf_add_text(&o->json, value ? "true" : "false");
}

/* Reads an image or a file. If its `data` is large, adds the text from *rest up to that, and then in its place the
 * number of a new enclosure. */
static void enclose_data(hippo_object *o, hippo_json_reader *r, const char **rest) {
    hippo_json_string key, data;
    for (bool in = hippo_json_enter_object(r); in && hippo_json_next_key(r, &key);) {
        if (!hippo_json_read_string(r, &data) || data.raw.len <= ENCLOSED_BYTES) continue;
        if (!hippo_str_equal(key.raw, HIPPO_STR("data"))) continue;
        if (!o->enclosures) o->enclosures = calloc(1, sizeof *o->enclosures);
        if (!o->enclosures || o->enclosures->count == HIPPO_MAX_ENCLOSURES) continue;
        hippo_buf *enclosure = &o->enclosures->items[o->enclosures->count++];
        hippo_json_unescape(enclosure, data);
        if (enclosure->failed) o->json.failed = true;
        hippo_buf_add(&o->json, *rest, (size_t)(data.raw.data - 1 - *rest));
        hippo_buf_printf(&o->json, "%zu", o->enclosures->count);
        *rest = r->at;
    }
}

/* Adds the members of the object at which the reader stands. */
static void add_members(hippo_object *o, hippo_json_reader *r) {
    const char *rest = NULL, *first = r->at + 1;
    hippo_json_string key;
    for (bool in = hippo_json_enter_object(r); in && hippo_json_next_key(r, &key);) {
        if (!rest) {
            hippo_json_write_comma(&o->json);
            rest = first;
        }
        bool is_list = hippo_str_equal(key.raw, HIPPO_STR("images")) || hippo_str_equal(key.raw, HIPPO_STR("files"));
        if (o->is_message && is_list) {
            for (bool has = hippo_json_enter_array(r); has && hippo_json_next_item(r);) enclose_data(o, r, &rest);
        } else {
            hippo_json_skip(r);
        }
    }
    if (rest && !r->problem) hippo_buf_add(&o->json, rest, (size_t)(r->at - 1 - rest));
}

void hippo_object_json(hippo_object *o, const char *key, const char *json, const char *field) {
    if (!json || o->status != HIPPO_OK) return;
    hippo_json_reader reader = hippo_json_reader_of(hippo_str_of(json));
    bool is_object = hippo_json_peek(&reader) == HIPPO_JSON_OBJECT;
    if (key) {
        hippo_str text = hippo_json_skip(&reader);
        hippo_json_write_key(&o->json, key);
        hippo_buf_add(&o->json, text.data, text.len);
    } else if (is_object) {
        add_members(o, &reader);
    } else {
        hippo_json_skip(&reader);
    }
    hippo_error problem = {.message = "expected a JSON object"};
    if (hippo_json_finish(&reader, &problem) != HIPPO_OK || !is_object) {
        o->status = hippo_fail(o->error, HIPPO_INVALID, "%s: %s", field, problem.message);
    }
}

hippo_status hippo_object_end(hippo_object *o) {
    hippo_buf_add_char(&o->json, '}');
    return o->status == HIPPO_OK && o->json.failed ? hippo_fail_no_memory(o->error) : o->status;
}

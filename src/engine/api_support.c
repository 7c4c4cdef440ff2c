#include "engine/api.h"

#include "base/json.h"
#include "engine/options.h"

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

void hippo_object_json(hippo_object *o, const char *key, const char *json, const char *field) {
    if (!json || o->status != HIPPO_OK) return;
    hippo_json_reader reader = hippo_json_reader_of(hippo_str_of(json));
    bool is_object = hippo_json_peek(&reader) == HIPPO_JSON_OBJECT;
    hippo_str text = hippo_json_skip(&reader);
    hippo_error problem = {.message = "expected a JSON object"};
    if (hippo_json_finish(&reader, &problem) != HIPPO_OK || !is_object) {
        o->status = hippo_fail(o->error, HIPPO_INVALID, "%s: %s", field, problem.message);
    } else if (key) {
        hippo_json_write_key(&o->json, key);
        hippo_buf_add(&o->json, text.data, text.len);
    } else if (memchr(text.data, '"', text.len)) {
        hippo_json_write_comma(&o->json);
        hippo_buf_add(&o->json, text.data + 1, text.len - 2);
    }
}

hippo_status hippo_object_end(hippo_object *o) {
    hippo_buf_add_char(&o->json, '}');
    return o->status == HIPPO_OK && o->json.failed ? hippo_fail_no_memory(o->error) : o->status;
}

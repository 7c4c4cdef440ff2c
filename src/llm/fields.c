/* Reading fields out of JSON text. */
#include "llm/dialect.h"

bool hippo_llm_pick(hippo_str object, const hippo_str *keys, hippo_str *values, size_t count) {
    for (size_t i = 0; i < count; i++) values[i] = HIPPO_STR("");
    if (object.len == 0) return false;
    hippo_json_reader reader = hippo_json_reader_of(object);
    if (!hippo_json_enter_object(&reader)) return false;
    for (hippo_json_string key; hippo_json_next_key(&reader, &key);) {
        hippo_str value = hippo_json_skip(&reader);
        if (value.len == 0 || value.data[0] == 'n') continue;
        for (size_t i = 0; i < count; i++) {
            if (hippo_str_equal(key.raw, keys[i])) values[i] = value;
        }
    }
    return hippo_json_finish(&reader, NULL) == HIPPO_OK;
}

hippo_str hippo_llm_member(hippo_str object, const char *key) {
    hippo_str name = hippo_str_of(key), value;
    hippo_llm_pick(object, &name, &value, 1);
    return value;
}

void hippo_llm_each(hippo_llm_decoder *decoder, hippo_str array, void (*take)(hippo_llm_decoder *, hippo_str item)) {
    if (array.len == 0) return;
    hippo_json_reader reader = hippo_json_reader_of(array);
    for (bool in = hippo_json_enter_array(&reader); in && hippo_json_next_item(&reader);) {
        take(decoder, hippo_json_skip(&reader));
    }
}

bool hippo_llm_same(hippo_str value, const hippo_buf *buf) {
    hippo_buf text = {0};
    hippo_json_reader reader = hippo_json_reader_of(value);
    bool same = hippo_json_read_text(&reader, &text) && hippo_str_equal(hippo_buf_str(&text), hippo_buf_str(buf));
    hippo_buf_free(&text);
    return same;
}

void hippo_llm_count(hippo_str value, int64_t *out) {
    int64_t count = -1;
    if (value.len == 0) return;
    hippo_json_reader reader = hippo_json_reader_of(value);
    hippo_json_read_int(&reader, &count);
    if (count >= 0 && count <= INT32_MAX) *out = count; /* so that sums cannot overflow */
}

/* The first line is a JSON Pointer, and the rest the text. What is found must be JSON, and text must fit its room. */
#include "base/json.h"
#include "base/text.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *pointer = strndup((const char *)data, size), *line_end = pointer ? strchr(pointer, '\n') : NULL, text[8];
    if (line_end) {
        *line_end = '\0';
        const char *json = line_end + 1;
        hippo_str found = {0};
        found.data = hippo_get_json(json, pointer, &found.len);
        if (found.data && !hippo_json_valid(found)) abort();
        int64_t len = hippo_get_text(json, pointer, text, sizeof text);
        if (len >= 0 && (!found.data || !hippo_utf8_valid(hippo_str_of(text)))) abort();
        if (hippo_get_count(json, pointer) > found.len) abort();
        (void)hippo_get_number(json, pointer, 0);
        (void)hippo_get_int(json, pointer, 0);
        (void)hippo_get_bool(json, pointer, false);
    }
    free(pointer);
    return 0;
}

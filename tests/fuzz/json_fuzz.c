/* The reader and the tree agree on what is JSON, and what we write is valid UTF-8 that reads back the same. */
#include "base/json.h"
#include "base/text.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition) {
    if (!condition) abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    hippo_str input = {(const char *)data, size};
    hippo_arena arena = {0};
    hippo_buf once = {0}, twice = {0};
    hippo_error error;
    const hippo_json *tree = hippo_json_parse(&arena, input, &error);
    require((tree != NULL) == hippo_json_valid(input));
    hippo_json_int_or(tree, 0);
    if (tree) {
        hippo_json_write(&once, tree);
    } else {
        hippo_json_write_string(&once, input);
    }
    require(hippo_utf8_valid(hippo_buf_str(&once)));
    hippo_json_write(&twice, hippo_json_parse(&arena, hippo_buf_str(&once), NULL));
    require(hippo_str_equal(hippo_buf_str(&once), hippo_buf_str(&twice)));
    hippo_buf_free(&once);
    hippo_buf_free(&twice);
    hippo_arena_free(&arena);
    return 0;
}

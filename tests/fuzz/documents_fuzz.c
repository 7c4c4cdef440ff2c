/* The first byte picks the format. Whatever is read must be an outline in UTF-8 that can be indexed and searched. */
#include "base/text.h"
#include "knowledge/read.h"
#include "knowledge/store.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const FORMATS[] = {"text", "pages", "markdown", "csv", "html", "docx"};
    static const atomic_bool never;
    if (size == 0) return 0;
    hippo_str bytes = {(const char *)data + 1, size - 1}, name = HIPPO_STR("a");
    hippo_buf outline = {0}, out = {0};
    hippo_error error;
    bool is_read = hippo_read_document(FORMATS[data[0] % HIPPO_COUNT(FORMATS)], bytes, &outline, &error) == HIPPO_OK;
    if (is_read && !hippo_utf8_valid(hippo_buf_str(&outline))) abort();
    /* A sandboxed agent can give the store any bytes as an outline. */
    hippo_store_file file = {.folder = name, .source = name, .outline = is_read ? hippo_buf_str(&outline) : bytes};
    hippo_store_query query = {.text = {bytes.data, bytes.len / 4}, .limit = 3};
    hippo_store *store = hippo_store_new(NULL, "english");
    if (hippo_store_put(store, &file, 1, &error) || hippo_store_settle(store, true, &never, &error)) abort();
    if (hippo_store_search(store, &query, &out, &error)) abort();
    (void)hippo_store_read(store, name, name, (int64_t)size / 2, 100, &out, &error);
    hippo_store_free(store);
    hippo_buf_free(&outline);
    hippo_buf_free(&out);
    return 0;
}

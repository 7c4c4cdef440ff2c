/* The first byte is the size of a read. However the rest is cut, the events must be the same. */
#include "net/sse.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void on_event(const hippo_sse_event *event, void *log) {
    hippo_buf_printf(log, "%zu %zu %zu %lld:", event->name.len, event->data.len, event->id.len,
                     (long long)event->retry_ms);
    hippo_buf_add(log, event->name.data, event->name.len);
    hippo_buf_add(log, event->data.data, event->data.len);
    hippo_buf_add(log, event->id.data, event->id.len);
}

static void parse(hippo_str body, size_t step, hippo_buf *log) {
    hippo_sse sse = {.on_event = on_event, .data = log, .max_bytes = 256};
    for (size_t at = 0; at < body.len; at += step) {
        size_t len = body.len - at < step ? body.len - at : step;
        char *read = hippo_str_copy((hippo_str){body.data + at, len}); /* freed, so that a stale borrow shows */
        hippo_status status = hippo_sse_feed(&sse, (hippo_str){read, len}, NULL);
        free(read);
        if (status != HIPPO_OK) break;
    }
    hippo_sse_free(&sse);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < 2) return 0;
    hippo_str body = {(const char *)data + 1, size - 1};
    hippo_buf whole = {0}, cut = {0};
    parse(body, body.len, &whole);
    parse(body, (size_t)data[0] + 1, &cut);
    if (!hippo_str_equal(hippo_buf_str(&whole), hippo_buf_str(&cut))) abort();
    hippo_buf_free(&whole);
    hippo_buf_free(&cut);
    return 0;
}

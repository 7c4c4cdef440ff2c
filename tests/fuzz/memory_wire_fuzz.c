/* The first byte picks an operation and the second a status. The rest is both a call's input and a server's body. */
#include "base/json.h"
#include "memory/remote_wire.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_request(const hippo_wire_request *request) {
    if (request->body.len && !hippo_json_valid(hippo_buf_str(&request->body))) abort();
    for (size_t i = 0; i < request->target.len; i++) {
        char byte = request->target.data[i];
        if (byte <= ' ' || byte > '~' || byte == '#' || byte == '.') abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const int statuses[] = {200, 302, 400, 401, 403, 404, 500};
    if (size < 2) return 0;
    hippo_str text = {(const char *)data + 2, size - 2};
    hippo_wire_request request = {0};
    hippo_error error;
    if (hippo_wire_encode(&request, data[0] % HIPPO_MEMORY_OP_COUNT, "a b", text, &error) == HIPPO_OK) {
        check_request(&request);
    }

    hippo_buf output = {0};
    bool unsure = false;
    hippo_wire_decode(&request, statuses[data[1] % HIPPO_COUNT(statuses)], text, &output, &unsure);
    if (!hippo_json_valid(hippo_buf_str(&output))) abort();
    hippo_wire_listing_lacks(text, "a b");
    hippo_buf_free(&output);
    hippo_wire_request_free(&request);
    return 0;
}

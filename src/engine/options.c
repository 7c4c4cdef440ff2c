#include "engine/options.h"

#include <string.h>

hippo_status hippo_options_read(void *ours, size_t size, const void *theirs, hippo_error *error) {
    memset(ours, 0, size);
    size_t their_size = theirs ? *(const size_t *)theirs : 0;
    if (their_size <= sizeof(size_t)) return hippo_fail(error, HIPPO_MISUSE, "the call needs options with `size` set");
    memcpy(ours, theirs, their_size < size ? their_size : size);
    for (size_t at = size; at < their_size; at++) {
        if (!((const char *)theirs)[at]) continue;
        return hippo_fail(error, HIPPO_UNSUPPORTED,
                          "the options set a field, at byte %zu, that hippodb_agent " HIPPO_VERSION " does not have",
                          at);
    }
    return HIPPO_OK;
}

/* Any bytes are refused, or become UTF-8 with LF line ends. */
#include "base/text.h"
#include "knowledge/read.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    hippo_buf text = {0};
    hippo_error error;
    if (hippo_decode_text((hippo_str){(const char *)data, size}, &text, &error) == HIPPO_OK && text.len) {
        if (!hippo_utf8_valid(hippo_buf_str(&text)) || memchr(text.data, '\r', text.len)) abort();
    }
    hippo_buf_free(&text);
    return 0;
}

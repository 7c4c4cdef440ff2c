#include "base/text.h"

#include <utf8proc.h>

size_t hippo_utf8_length(const char *at, const char *end) {
    utf8proc_int32_t code;
    utf8proc_ssize_t len = utf8proc_iterate((const utf8proc_uint8_t *)at, end - at, &code);
    return len > 0 ? (size_t)len : 0;
}

size_t hippo_ascii_skip(hippo_str text, size_t at) {
    for (uint64_t word; at + sizeof word <= text.len; at += sizeof word) {
        memcpy(&word, text.data + at, sizeof word);
        if (word & 0x8080808080808080U) break;
    }
    while (at < text.len && (unsigned char)text.data[at] < 0x80) at++;
    return at;
}

static size_t valid_prefix(hippo_str text) {
    size_t at = 0;
    while ((at = hippo_ascii_skip(text, at)) < text.len) {
        size_t len = hippo_utf8_length(text.data + at, text.data + text.len);
        if (!len) break;
        at += len;
    }
    return at;
}

bool hippo_utf8_valid(hippo_str text) {
    return valid_prefix(text) == text.len;
}

void hippo_utf8_repair(hippo_buf *out, hippo_str text) {
    for (;;) {
        size_t good = valid_prefix(text);
        hippo_buf_add(out, text.data, good);
        if (good == text.len) return;
        hippo_buf_add_text(out, HIPPO_REPLACEMENT);
        text = (hippo_str){text.data + good + 1, text.len - good - 1};
    }
}

size_t hippo_utf8_prefix(hippo_str text, size_t max_bytes) {
    if (text.len <= max_bytes) return text.len;
    while (max_bytes > 0 && ((unsigned char)text.data[max_bytes] & 0xC0) == 0x80) max_bytes--;
    return max_bytes;
}

/* UTF-8 text. */
#ifndef HIPPO_TEXT_H
#define HIPPO_TEXT_H

#include "base/buf.h"

#define HIPPO_REPLACEMENT "\xEF\xBF\xBD"

/* The length of the character at `at`, which is before `end`; 0 if it is malformed or cut. */
size_t hippo_utf8_length(const char *at, const char *end);

/* The offset of the first byte from `at` on that is not ASCII, or the text's length. */
size_t hippo_ascii_skip(hippo_str text, size_t at);

bool hippo_utf8_valid(hippo_str text);

/* Appends `text` with U+FFFD in place of each bad byte. */
void hippo_utf8_repair(hippo_buf *out, hippo_str text);

/* The length of the longest prefix of at most `max_bytes` that ends between characters. */
size_t hippo_utf8_prefix(hippo_str text, size_t max_bytes);

/* Rewrites a stream of text on its way to the host. */
typedef struct hippo_text_filter {
    /* Appends what can be shown to `out`. It may hold back a tail until more comes; `last` releases it. */
    void (*apply)(struct hippo_text_filter *filter, hippo_str text, bool last, hippo_buf *out);
} hippo_text_filter;

#endif

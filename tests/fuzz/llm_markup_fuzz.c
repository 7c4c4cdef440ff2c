/* The first byte chooses the size of a fragment. However a reply's text is cut, it must be sorted the same way. */
#include "llm/markup.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static hippo_markup sorted(hippo_str text, size_t step, bool expects) {
    hippo_markup markup = {.state = HIPPO_MARKUP_START, .expects = expects};
    hippo_buf_add_text(&markup.openers, "<tool_call>\n[TOOL_CALLS]\n");
    for (size_t at = 0; at < text.len; at += step) {
        hippo_markup_feed(&markup, (hippo_str){text.data + at, text.len - at < step ? text.len - at : step}, false);
    }
    hippo_markup_feed(&markup, HIPPO_STR(""), true);
    return markup;
}

/* A long run of white space at the start may be dropped. */
static bool same(hippo_buf *a, hippo_buf *b) {
    size_t from_a = strspn(hippo_buf_text(a), " \t\r\n"), from_b = strspn(hippo_buf_text(b), " \t\r\n");
    return hippo_str_equal((hippo_str){hippo_buf_text(a) + from_a, a->len - from_a},
                           (hippo_str){hippo_buf_text(b) + from_b, b->len - from_b});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < 2) return 0;
    hippo_str text = {(const char *)data + 1, size - 1};
    hippo_markup whole = sorted(text, text.len, data[0] & 1), cut = sorted(text, (size_t)data[0] / 16 + 1, data[0] & 1);
    if (!same(&whole.answer, &cut.answer) || !same(&whole.thinking, &cut.thinking)) abort();
    if (!same(&whole.pending, &cut.pending)) abort();
    hippo_markup_free(&whole);
    hippo_markup_free(&cut);
    return 0;
}

#include "gateway/fold.h"

#include "base/text.h"

#include <utf8proc.h>

enum { KEPT = -1, DROPPED = 0 };

/* Unicode keeps each script's digits together, from zero up. */
static int digit_of(utf8proc_int32_t point) {
    int value = 0;
    while (utf8proc_category(--point) == UTF8PROC_CATEGORY_ND) value++;
    return '0' + value % 10;
}

/* Whether an ASCII or a full-width digit ends at `at`. */
static bool follows_digit(hippo_str text, size_t at) {
    const unsigned char *end = (const unsigned char *)text.data + at;
    if (at >= 3 && end[-3] == 0xEF && end[-2] == 0xBC) return end[-1] >= 0x90 && end[-1] <= 0x99;
    return at >= 1 && end[-1] >= '0' && end[-1] <= '9';
}

static int fold_point(utf8proc_int32_t point, hippo_str text, size_t at) {
    if (point >= 0x3100 && point < 0xA620) return KEPT; /* ideographs, which need no lookup */
    if (point >= 0xFF01 && point <= 0xFF5E) return point - 0xFEE0;
    if (point == 0x3000) return ' ';
    if (point == 0x2212) return '-';
    /* The hyphen key gives this in Japanese input. Within a word, such as the one for "card", it is a letter. */
    if (point == 0x30FC) return follows_digit(text, at) ? '-' : KEPT;
    utf8proc_category_t category = utf8proc_category(point);
    return category == UTF8PROC_CATEGORY_ND ? digit_of(point) : category == UTF8PROC_CATEGORY_CF ? DROPPED : KEPT;
}

/* The character at [start, end) becomes `ascii`, or DROPPED. After the last, `start` is the text's length. */
typedef struct {
    size_t start, end;
    int ascii;
} change;

static change next_change(hippo_str text, size_t at) {
    while ((at = hippo_ascii_skip(text, at)) < text.len) {
        utf8proc_int32_t point;
        utf8proc_ssize_t length =
            utf8proc_iterate((const utf8proc_uint8_t *)text.data + at, (utf8proc_ssize_t)(text.len - at), &point);
        int ascii = length > 0 ? fold_point(point, text, at) : KEPT;
        if (ascii != KEPT) return (change){at, at + (size_t)length, ascii};
        at += length > 0 ? (size_t)length : 1;
    }
    return (change){text.len, text.len, KEPT};
}

bool hippo_fold(hippo_str text, hippo_buf *out) {
    size_t copied = 0;
    for (change c = next_change(text, 0); c.start < text.len; c = next_change(text, c.end)) {
        hippo_buf_add(out, text.data + copied, c.start - copied);
        if (c.ascii != DROPPED) hippo_buf_add_char(out, (char)c.ascii);
        copied = c.end;
    }
    if (copied) hippo_buf_add(out, text.data + copied, text.len - copied);
    return copied != 0;
}

typedef struct {
    hippo_str text;
    change next;
    size_t lost; /* how much shorter the folded text is before `next` */
} cursor;

/* Invisible marks at a span's edge stay outside it. */
static size_t unfold(cursor *c, size_t folded, bool is_start) {
    for (; c->next.start < c->text.len; c->next = next_change(c->text, c->next.end)) {
        size_t place = c->next.start - c->lost;
        if (place > folded || (place == folded && !(is_start && c->next.ascii == DROPPED))) break;
        c->lost += c->next.end - c->next.start - (c->next.ascii != DROPPED);
    }
    return folded + c->lost;
}

void hippo_unfold_spans(hippo_str text, hippo_spans *spans) {
    cursor c = {text, next_change(text, 0), 0};
    for (size_t i = 0; i < spans->count; i++) {
        spans->items[i].start = unfold(&c, spans->items[i].start, true);
        spans->items[i].end = unfold(&c, spans->items[i].end, false);
    }
}

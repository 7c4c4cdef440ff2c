/* The scanner's loop: splits text into words and hands those that could matter to a detector. */
#include "gateway/fold.h"
#include "gateway/scan.h"

#include <stdlib.h>

#define TEN(c) c, c, c, c, c, c, c, c, c, c
#define ALPHABET(c) TEN(c), TEN(c), c, c, c, c, c, c

/* clang-format off */
const unsigned char hippo_char_class[256] = {
    ['%'] = HIPPO_CH_MARK, ['('] = HIPPO_CH_MARK, ['+'] = HIPPO_CH_MARK, ['@'] = HIPPO_CH_MARK, ['\\'] = HIPPO_CH_MARK,
    ['\x1B'] = HIPPO_CH_MARK, ['_'] = HIPPO_CH_UNDERSCORE,
    ['0'] = TEN(HIPPO_CH_DIGIT),
    ['A'] = ALPHABET(HIPPO_CH_UPPER),
    ['a'] = ALPHABET(HIPPO_CH_LOWER),
};
/* clang-format on */

const hippo_pii_info *hippo_pii_describe(hippo_pii type) {
    static const hippo_pii_info types[HIPPO_PII_COUNT] = {
        [HIPPO_PII_EMAIL] = {"email", "EMAIL_ADDRESS", "EMAIL", true},
        [HIPPO_PII_PHONE] = {"phone", "PHONE_NUMBER", "PHONE", true},
        [HIPPO_PII_IBAN] = {"iban", "IBAN_CODE", "IBAN", true},
        [HIPPO_PII_IP] = {"ip", "IP_ADDRESS", "IP", true},
        [HIPPO_PII_URL] = {"url", "DOMAIN_NAME", "URL", true},
        [HIPPO_PII_CARD] = {"card", "CREDIT_CARD", "CARD", false},
        [HIPPO_PII_SSN] = {"ssn", "US_SSN", "SSN", false},
        [HIPPO_PII_LICENSE] = {"driver_license", "US_DRIVER_LICENSE", "DRIVER_LICENSE", false},
        [HIPPO_PII_NATIONAL_ID] = {"national_id", "NATIONAL_ID", "NATIONAL_ID", false},
        [HIPPO_PII_SECRET] = {"secret", "SECRET", "SECRET", false},
    };
    return &types[type];
}

void hippo_spans_add(hippo_spans *spans, size_t start, size_t end, unsigned type) {
    if (spans->count == spans->capacity) {
        size_t capacity = spans->capacity ? spans->capacity * 2 : 8;
        hippo_span *items = realloc(spans->items, capacity * sizeof *items);
        if (!items) {
            spans->failed = true;
            return;
        }
        spans->items = items;
        spans->capacity = capacity;
    }
    spans->items[spans->count++] = (hippo_span){start, end, type};
}

static int compare_spans(const void *left, const void *right) {
    const hippo_span *a = left;
    const hippo_span *b = right;
    if (a->start != b->start) return a->start < b->start ? -1 : 1;
    if (a->end != b->end) return a->end > b->end ? -1 : 1;
    return (a->type > b->type) - (a->type < b->type);
}

void hippo_spans_merge(hippo_spans *spans) {
    if (spans->count < 2) return;
    qsort(spans->items, spans->count, sizeof *spans->items, compare_spans);
    hippo_span *last = spans->items;
    for (size_t i = 1; i < spans->count; i++) {
        hippo_span span = spans->items[i];
        if (span.start >= last->end)
            *++last = span;
        else if (span.end > last->end)
            last->end = span.end;
    }
    spans->count = (size_t)(last - spans->items) + 1;
}

void hippo_spans_free(hippo_spans *spans) {
    free(spans->items);
    *spans = (hippo_spans){0};
}

size_t hippo_scan_found(hippo_scan *scan, size_t start, size_t end, hippo_pii type) {
    if (!(scan->types & HIPPO_PII_BIT(type))) return end;
    hippo_spans *spans = scan->spans;
    while (spans->count && spans->items[spans->count - 1].end > start) {
        const hippo_span *last = &spans->items[--spans->count];
        if (last->start < start) start = last->start;
    }
    hippo_spans_add(spans, start, end, type);
    return end;
}

static size_t scan_mark(hippo_scan *scan, size_t at) {
    unsigned char next = scan_byte(scan, at + 1);
    switch (scan->text[at]) {
    case '@': return hippo_scan_email(scan, at, 1);
    case '%': /* in a URL; the digits of an escape are not part of the value after it */
        if (scan_has(scan, at, "%40")) return hippo_scan_email(scan, at, 3);
        return scan_has(scan, at, "%20") || scan_has(scan, at, "%3d") ? at + 3 : 0;
    case '\x1B': /* a colour code in a program's output */
        if (next != '[') return 0;
        for (at += 2; scan_is(scan, at, HIPPO_CH_DIGIT) || scan_byte(scan, at) == ';';) at++;
        return scan->escape_end = at + scan_is(scan, at, HIPPO_CH_LETTER);
    case '\\': /* in text that is still escaped */
        if (scan_has(scan, at, "\\u0040")) return hippo_scan_email(scan, at, 6);
        return next == 'n' || next == 'r' || next == 't' ? at + 2 : 0;
    default: return next == '+' || scan_is(scan, at + 1, HIPPO_CH_DIGIT) ? hippo_scan_number(scan, at) : 0;
    }
}

/* A word that starts with a letter and holds a digit. */
static size_t scan_code(hippo_scan *scan, size_t start, size_t end) {
    size_t digit = scan_skip(scan, start, HIPPO_CH_LETTER | HIPPO_CH_UNDERSCORE);
    bool country_first = digit == start + 2 || (digit == start + 6 && scan_has(scan, start, "iban"));
    size_t next = country_first ? hippo_scan_iban(scan, digit - 2) : 0;
    if (!next) next = hippo_scan_document(scan, start, end);
    if (!next && digit > start + 1 && scan_skip(scan, digit, HIPPO_CH_DIGIT) == end)
        next = hippo_scan_number(scan, digit);
    return next;
}

static size_t scan_word(hippo_scan *scan, size_t start, size_t end, unsigned classes) {
    unsigned char after = scan_byte(scan, end);
    size_t length = end - start;
    size_t next = 0;
    if (scan_byte(scan, start - 1) == '-' && (next = hippo_scan_option(scan, start))) return next;
    if (after == ':') {
        if (scan_has(scan, end, "://")) return hippo_scan_url(scan, start, end + 3);
        if (length <= 4 && (next = hippo_scan_ipv6(scan, start))) return next;
    }
    if (classes & HIPPO_CH_DIGIT && (next = hippo_scan_foreign_password(scan, start, classes))) return next;
    if (scan_is(scan, start, HIPPO_CH_DIGIT)) return hippo_scan_number(scan, start);
    if ((length >= 15 || after == '-' || (after == '.' && length <= 4)) && (next = hippo_scan_token(scan, start)))
        return next;
    if (length >= 3 && (next = hippo_scan_labelled(scan, start, end))) return next;
    if (after == '.' && length == 3 && scan_has(scan, start, "www")) return hippo_scan_url(scan, start, start);
    return classes & HIPPO_CH_DIGIT ? scan_code(scan, start, end) : 0;
}

/* Most words of prose are letters before a space, and only a few of those can introduce a secret. */
static bool is_plain(const hippo_scan *scan, size_t start, size_t end, unsigned classes) {
    if ((classes & ~HIPPO_CH_LETTER) || end - start >= 15 || scan_byte(scan, start - 1) == '-') return false;
    if (scan_byte(scan, start - 1) == '/') return false; /* "/unlock" */
    if (end == scan->length) return true;
    if (scan->text[end] != ' ') return false;
    unsigned char first = scan->text[start];
    unsigned char next = scan_byte(scan, end + 1);
    if (next == '=' || next == ':' || first == 'B') return false; /* "Bearer", "Basic", "BEGIN" */
    if (end - start == 10 && scan_has(scan, start, "identified")) return false;
    if (end - start >= 8 && (scan_ends_with(scan, end, "password") || scan_ends_with(scan, end, "requirepass")))
        return false;
    return next != 'i' || !scan_has(scan, end, " is");
}

/* Returns whether all that the detectors left is ASCII. */
static bool scan_text(const char *text, size_t length, unsigned types, hippo_cue hint, hippo_spans *spans) {
    hippo_scan scan = {(const unsigned char *)text, length, types, hint, spans, 0, 0, {0}};
    spans->count = 0;
    unsigned bits = 0;
    for (size_t at = 0; types && at < length;) {
        unsigned classes = hippo_char_class[scan.text[at]];
        size_t start = at++;
        size_t next = 0;
        if (classes & HIPPO_CH_WORD) {
            for (unsigned c; at < length && ((c = hippo_char_class[scan.text[at]]) & HIPPO_CH_WORD); at++) classes |= c;
            if (!is_plain(&scan, start, at, classes)) next = scan_word(&scan, start, at, classes);
        } else if (classes) {
            next = scan_mark(&scan, start);
        } else {
            bits |= scan.text[start];
        }
        if (next > at) at = next;
    }
    return bits < 0x80;
}

/* Both readings count, since dropping a mark can join a value to the word beside it. */
void hippo_detect(const char *text, size_t length, unsigned types, hippo_cue hint, hippo_spans *spans) {
    if (scan_text(text, length, types, hint, spans)) return;
    hippo_buf folded = {0};
    if (!hippo_fold((hippo_str){text, length}, &folded)) return;
    hippo_spans more = {.failed = folded.failed};
    if (!folded.failed) scan_text(folded.data, folded.len, types, hint, &more);
    if (more.count) {
        hippo_unfold_spans((hippo_str){text, length}, &more);
        for (size_t i = 0; i < more.count; i++)
            hippo_spans_add(spans, more.items[i].start, more.items[i].end, more.items[i].type);
        hippo_spans_merge(spans);
    }
    spans->failed |= more.failed;
    hippo_spans_free(&more);
    hippo_buf_free(&folded);
}

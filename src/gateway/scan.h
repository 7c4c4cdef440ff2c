/* What the detectors share. Private to src/gateway. */
#ifndef HIPPO_GATEWAY_SCAN_H
#define HIPPO_GATEWAY_SCAN_H

#include "gateway/detect.h"

#include <string.h>

/* What is known of the shell command that reaches up to `end`. */
typedef struct {
    size_t end;
    uint32_t programs;
    bool is_quoted;
} hippo_command;

typedef struct {
    const unsigned char *text;
    size_t length;
    unsigned types;
    hippo_cue hint;
    hippo_spans *spans;
    size_t token_end;  /* no secret starts before this offset: a long token is read only once */
    size_t escape_end; /* of the last colour code, which is no part of the value after it */
    hippo_command command;
} hippo_scan;

enum { HIPPO_CH_DIGIT = 1, HIPPO_CH_LOWER = 2, HIPPO_CH_UPPER = 4, HIPPO_CH_UNDERSCORE = 8, HIPPO_CH_MARK = 16 };
enum {
    HIPPO_CH_LETTER = HIPPO_CH_LOWER | HIPPO_CH_UPPER,
    HIPPO_CH_ALNUM = HIPPO_CH_LETTER | HIPPO_CH_DIGIT,
    HIPPO_CH_WORD = HIPPO_CH_ALNUM | HIPPO_CH_UNDERSCORE
};

extern const unsigned char hippo_char_class[256];

enum {
    HIPPO_CUE_CARD = 1 << 0,
    HIPPO_CUE_PHONE = 1 << 1, /* names a telephone: "mobile" */
    HIPPO_CUE_CALL = 1 << 2,  /* suggests one: "reach" */
    HIPPO_CUE_SSN = 1 << 3,
    HIPPO_CUE_NATIONAL_ID = 1 << 4,
    HIPPO_CUE_LICENSE = 1 << 5,
    HIPPO_CUE_DRIVER = 1 << 6,
    HIPPO_CUE_IP = 1 << 7,
    HIPPO_CUE_VERSION = 1 << 8,
    HIPPO_CUE_RECORD = 1 << 9, /* names an identifier that is no one's secret: "order" */
    HIPPO_CUE_OTHER = 1 << 10, /* an amount, a place, a time */
    HIPPO_CUE_PIN = 1 << 11,
    HIPPO_CUE_LINE = 1 << 12,  /* can label a telephone, or be a place: "office" */
    HIPPO_CUE_GOODS = 1 << 13, /* a record whose number is as long as a card's: "parcel" */
    HIPPO_CUE_PAY = 1 << 14
};

/* The byte at `at`, or 0 outside the text. An offset that wrapped below zero is outside too. */
static inline unsigned char scan_byte(const hippo_scan *scan, size_t at) {
    return at < scan->length ? scan->text[at] : 0;
}

static inline bool scan_is(const hippo_scan *scan, size_t at, unsigned classes) {
    return (hippo_char_class[scan_byte(scan, at)] & classes) != 0;
}

static inline size_t scan_skip(const hippo_scan *scan, size_t at, unsigned classes) {
    while (scan_is(scan, at, classes)) at++;
    return at;
}

static inline unsigned char scan_lower(unsigned char c) {
    return (hippo_char_class[c] & HIPPO_CH_UPPER) ? (unsigned char)(c | 0x20) : c;
}

/* Whether the text at `at` starts with `word`, which is in lower case, in any case. */
static inline bool scan_has(const hippo_scan *scan, size_t at, const char *word) {
    for (; *word; word++, at++)
        if (scan_lower(scan_byte(scan, at)) != (unsigned char)*word) return false;
    return true;
}

static inline bool scan_ends_with(const hippo_scan *scan, size_t end, const char *word) {
    return scan_has(scan, end - strlen(word), word);
}

/* Records a finding, which takes over any that it overlaps. Returns `end`. */
size_t hippo_scan_found(hippo_scan *scan, size_t start, size_t end, hippo_pii type);

hippo_cue hippo_cue_before(const hippo_scan *scan, size_t at);
/* The meaning of the word that directly follows `at` on its line. */
unsigned hippo_cue_after(const hippo_scan *scan, size_t at);

/* Each detector returns the offset at which scanning goes on, or 0 if it has nothing to say. */
size_t hippo_scan_number(hippo_scan *scan, size_t start);
size_t hippo_scan_broken_card(hippo_scan *scan, size_t start);
size_t hippo_scan_iban(hippo_scan *scan, size_t start);
size_t hippo_scan_document(hippo_scan *scan, size_t start, size_t end);
size_t hippo_scan_email(hippo_scan *scan, size_t at_sign, size_t sign_length);
size_t hippo_scan_ipv6(hippo_scan *scan, size_t start);
size_t hippo_scan_url(hippo_scan *scan, size_t start, size_t host);
size_t hippo_scan_token(hippo_scan *scan, size_t start);
size_t hippo_scan_option(hippo_scan *scan, size_t start);
size_t hippo_scan_labelled(hippo_scan *scan, size_t start, size_t end);
size_t hippo_scan_foreign_password(hippo_scan *scan, size_t start, unsigned classes);

/* The two halves of hippo_scan_labelled, for JSON, whose names and values are read apart. */
bool hippo_names_secret(const char *name, size_t length);
bool hippo_may_be_secret(const char *value, size_t length);

/* Whether a name that ends like a secret's, such as NUM_PASS or max_token, only counts, and its value is a number. */
bool hippo_is_quantity(const char *name, size_t name_length, const char *value, size_t length);

/* Digits in groups, as people write cards and telephone numbers. */
enum { HIPPO_GROUPS_MAX = 12, HIPPO_DIGITS_MAX = 48 };

typedef struct {
    size_t start, end;
    unsigned first, length; /* its digits in hippo_digits.digits */
    char separator;         /* before it: ' ', '-', '.', '/', or 0 */
    bool bracketed;
} hippo_group;

typedef struct {
    size_t start;
    bool plus;
    bool joined;    /* hangs on a word, as in "ORD-123" */
    bool continued; /* follows other digits and a space */
    unsigned count;
    hippo_group groups[HIPPO_GROUPS_MAX];
    char digits[HIPPO_DIGITS_MAX];
} hippo_digits;

/* The number of digits in the first `count` groups. */
static inline unsigned run_digits(const hippo_digits *run, unsigned count) {
    return run->groups[count - 1].first + run->groups[count - 1].length;
}

/* Whether the groups from `first` have the lengths in `shape`, such as "324". */
static inline bool run_shaped(const hippo_digits *run, unsigned first, const char *shape) {
    for (unsigned i = first; *shape; shape++, i++)
        if (i >= run->count || run->groups[i].length != (unsigned)(*shape - '0')) return false;
    return true;
}

/* Whether a value may end after `count` groups. */
static inline bool run_breaks(const hippo_digits *run, unsigned count) {
    return count == run->count || (count < run->count && run->groups[count].separator == ' ');
}

/* The number of groups from `first` that make up a payment card, or 0. */
unsigned hippo_digits_card(const hippo_scan *scan, const hippo_digits *run, unsigned first);
size_t hippo_digits_phone(hippo_scan *scan, const hippo_digits *run);

#endif

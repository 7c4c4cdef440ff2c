#include "gateway/likeness.h"

#include "gateway/scan.h"

enum { TAIL_DIGITS = 9, NUMBER_MIN = 8, NUMBER_MAX = 19, CARD_MIN = 13, PASSWORD_MIN = 8, PASSWORD_MAX = 64 };

/* Each bit of a password's hash halves the harmless words that fit its outline, and the guesses that remain too. */
enum { OUTLINE_BITS = 6 };

/* What is hashed in place of a value. It starts with its kind, as no value does. */
typedef struct {
    char bytes[TAIL_DIGITS + 1];
    size_t length;
} key;

static const hippo_fingerprint *look_up(const hippo_known *known, const key *wanted) {
    return hippo_known_find(known, (hippo_str){wanted->bytes, wanted->length});
}

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool is_punctuation(char c) {
    return c == ' ' || c == '-' || c == '.' || c == '(' || c == ')' || c == '/' || c == '+';
}

/* The first digit from `at` on, or the end. Compilers turn the inner loop into a few vector instructions. */
static size_t next_digit(hippo_str text, size_t at) {
    enum { BLOCK = 16 };
    for (; at + BLOCK <= text.len; at += BLOCK) {
        unsigned char has_digit = 0;
        for (size_t i = 0; i < BLOCK; i++) has_digit |= (unsigned char)(text.data[at + i] - '0') < 10;
        if (has_digit) break;
    }
    while (at < text.len && !is_digit(text.data[at])) at++;
    return at;
}

/* How many digits a number has; 0 if `value` is none. */
static size_t count_digits(hippo_str value) {
    size_t count = 0;
    for (size_t i = 0; i < value.len; i++) {
        if (!is_digit(value.data[i]) && !is_punctuation(value.data[i])) return 0;
        count += is_digit(value.data[i]);
    }
    return count;
}

/* Appends the last `count` digits of a number to the key. */
static void add_tail(key *out, hippo_str value, size_t count) {
    out->length += count;
    for (size_t at = value.len, put = out->length; count; at--) {
        if (!is_digit(value.data[at - 1])) continue;
        out->bytes[--put] = value.data[at - 1];
        count--;
    }
}

static key number_key(hippo_str value, size_t digits) {
    key out = {{HIPPO_LIKE_NUMBER}, 1};
    add_tail(&out, value, digits);
    return out;
}

/* A password that has one of these is not found as a word, and has no outline. */
static bool ends_word(unsigned char c) {
    return !(hippo_char_class[c] & HIPPO_CH_WORD) && (c <= ' ' || c >= 0x7F || strchr("\"'`()[]{}<>=:,;/\\|", c));
}

static bool outline_key(hippo_str value, key *out) {
    size_t digits = count_digits(value);
    if (digits >= CARD_MIN && digits <= NUMBER_MAX) {
        *out = (key){{HIPPO_LIKE_OUTLINE, (char)digits}, 2};
        add_tail(out, value, 4);
        return true;
    }
    if (value.len < PASSWORD_MIN || value.len > PASSWORD_MAX) return false;
    unsigned classes = 0;
    uint32_t hash = 0;
    for (size_t i = 0; i < value.len; i++) {
        unsigned char c = (unsigned char)value.data[i];
        if (ends_word(c)) return false;
        classes |= hippo_char_class[c] & HIPPO_CH_WORD ? hippo_char_class[c] : HIPPO_CH_MARK;
        hash = (hash + c) * 0x9E3779B1U;
    }
    *out = (key){{HIPPO_LIKE_OUTLINE, (char)value.len, (char)classes, (char)(hash >> (32 - OUTLINE_BITS))}, 4};
    return (classes & HIPPO_CH_LOWER) && (classes & HIPPO_CH_DIGIT);
}

static bool own_number_key(hippo_str value, key *out) {
    size_t digits = count_digits(value);
    if (digits < NUMBER_MIN || digits > NUMBER_MAX) return false;
    *out = number_key(value, digits < TAIL_DIGITS ? digits : TAIL_DIGITS);
    return true;
}

int hippo_likeness_add_number(hippo_known *known, hippo_str label, hippo_str value, unsigned flags) {
    key made;
    if (!own_number_key(value, &made)) return 0;
    return hippo_known_add_key(known, HIPPO_LIKE_NUMBER, label, (hippo_str){made.bytes, made.length}, flags);
}

bool hippo_likeness_write(hippo_buf *out, hippo_likeness kind, hippo_str label, hippo_str value, unsigned flags) {
    key made;
    if (!(kind == HIPPO_LIKE_NUMBER ? own_number_key(value, &made) : outline_key(value, &made))) return false;
    hippo_fingerprint_write_key(out, kind, label, (hippo_str){made.bytes, made.length}, flags);
    return true;
}

const hippo_fingerprint *hippo_likeness_find(const hippo_known *known, hippo_likeness kind, hippo_str value) {
    key wanted;
    if (!known || !(known->likenesses & kind)) return NULL;
    if (kind == HIPPO_LIKE_OUTLINE) return outline_key(value, &wanted) ? look_up(known, &wanted) : NULL;
    const hippo_fingerprint *found = NULL;
    size_t digits = count_digits(value);
    for (size_t tail = TAIL_DIGITS; !found && tail >= NUMBER_MIN; tail--) {
        if (digits < tail || digits > NUMBER_MAX) continue;
        wanted = number_key(value, tail);
        found = look_up(known, &wanted);
    }
    return found;
}

/* The start of the fewest whole groups that end at `end` and hold `digits` digits, or else of all that there are. */
static size_t reach_back(const hippo_scan *scan, size_t floor, size_t end, size_t digits) {
    size_t start = end, count = 0;
    for (size_t at = end; at > floor && start - at <= 2 && count <= NUMBER_MAX; at--) {
        char c = (char)scan->text[at - 1];
        if (is_digit(c)) {
            start = at - 1;
            count++;
        } else if (count >= digits || !is_punctuation(c)) {
            break;
        }
    }
    bool is_bracketed = scan_byte(scan, start - 1) == '(' && memchr(scan->text + start, ')', end - start);
    return start - (is_bracketed && start > floor);
}

void hippo_likeness_find_numbers(const hippo_known *known, hippo_str text, unsigned type, hippo_spans *spans) {
    if (!known || !(known->likenesses & HIPPO_LIKE_NUMBER) || text.len < NUMBER_MIN) return;
    hippo_scan scan = {.text = (const unsigned char *)text.data, .length = text.len};
    for (size_t at = 0, floor = 0; (at = next_digit(text, at)) < text.len; at++) {
        at = scan_skip(&scan, at, HIPPO_CH_DIGIT);
        if (scan_is(&scan, at, HIPPO_CH_WORD)) continue;
        size_t start = reach_back(&scan, floor, at, TAIL_DIGITS);
        hippo_str number = {text.data + start, at - start};
        if (number.len < NUMBER_MIN || !hippo_likeness_find(known, HIPPO_LIKE_NUMBER, number)) continue;
        hippo_spans_add(spans, start, at, type);
        floor = at;
    }
}

void hippo_likeness_find_outlines(const hippo_known *known, hippo_str text, unsigned type, hippo_spans *spans) {
    if (!known || !(known->likenesses & HIPPO_LIKE_OUTLINE)) return;
    hippo_scan scan = {.text = (const unsigned char *)text.data, .length = text.len};
    size_t earlier = spans->count, next = 0, floor = 0;
    for (size_t at = 0; (at = next_digit(text, at)) < text.len; at++) { /* every outline has a digit */
        size_t start = at;
        while (start > floor && !ends_word(scan.text[start - 1])) start--;
        while (!ends_word(scan_byte(&scan, at))) at++;
        size_t end = at;
        hippo_str word = {text.data + start, end - start};
        bool is_found = scan.text[end - 1] != '.' && hippo_likeness_find(known, HIPPO_LIKE_OUTLINE, word);
        if (!is_found && strchr(".!?", scan.text[end - 1])) {
            word.len = --end - start;
            is_found = hippo_likeness_find(known, HIPPO_LIKE_OUTLINE, word);
        }
        for (size_t digits = CARD_MIN; !is_found && word.len <= 5 && digits <= 16 && is_digit(*word.data);
             digits += 3) {
            start = reach_back(&scan, floor, end, digits); /* a card in groups */
            is_found = count_digits(word) &&
                       hippo_likeness_find(known, HIPPO_LIKE_OUTLINE, (hippo_str){text.data + start, end - start});
        }
        while (next < earlier && spans->items[next].end <= start) next++;
        if (!is_found || (next < earlier && spans->items[next].start < end)) continue;
        hippo_spans_add(spans, start, end, type);
        floor = at;
    }
}

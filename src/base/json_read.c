#include "base/json.h"
#include "base/json_scan.h"
#include "base/text.h"

#include "base/locale.h"
#include <math.h>
#include <stdlib.h>
#include <utf8proc.h>

hippo_json_reader hippo_json_reader_of(hippo_str text) {
    const char *start = text.data ? text.data : "";
    return (hippo_json_reader){.start = start, .at = start, .end = start + text.len};
}

/* Records the first problem, and moves `end` back to the current place so that every later step finds nothing to
 * read. */
static bool fail(hippo_json_reader *r, const char *problem) {
    if (!r->problem) r->problem = r->at == r->end ? "the text ends too soon" : problem;
    r->end = r->at;
    return false;
}

/* The next byte after any white space, or 0 at the end. */
static inline char look(hippo_json_reader *r) {
    for (; r->at < r->end; r->at++) {
        char byte = *r->at;
        if (byte > ' ' || (byte != ' ' && byte != '\n' && byte != '\r' && byte != '\t')) return byte;
    }
    return 0;
}

static inline bool is_digit(char byte) {
    return byte >= '0' && byte <= '9';
}

hippo_json_kind hippo_json_peek(hippo_json_reader *r) {
    char byte = look(r);
    switch (byte) {
    case '"': return HIPPO_JSON_STRING;
    case '{': return HIPPO_JSON_OBJECT;
    case '[': return HIPPO_JSON_ARRAY;
    case 'n': return HIPPO_JSON_NULL;
    case 't': return HIPPO_JSON_TRUE;
    case 'f': return HIPPO_JSON_FALSE;
    default: return byte == '-' || is_digit(byte) ? HIPPO_JSON_NUMBER : HIPPO_JSON_NONE;
    }
}

static bool expect_kind(hippo_json_reader *r, hippo_json_kind kind) {
    if (hippo_json_peek(r) == kind) return true;
    hippo_json_skip(r);
    return false;
}

static bool open_bracket(hippo_json_reader *r) {
    if (r->depth == HIPPO_JSON_MAX_DEPTH) return fail(r, "nested more than 200 deep");
    r->depth++;
    r->at++;
    r->first = true;
    return true;
}

bool hippo_json_enter_object(hippo_json_reader *r) {
    return expect_kind(r, HIPPO_JSON_OBJECT) && open_bracket(r);
}

bool hippo_json_enter_array(hippo_json_reader *r) {
    return expect_kind(r, HIPPO_JSON_ARRAY) && open_bracket(r);
}

static inline bool next_in(hippo_json_reader *r, char closer, const char *problem) {
    char byte = look(r);
    bool first = r->first;
    r->first = false;
    if (byte == closer) {
        r->at++;
        r->depth--;
        return false;
    }
    if (first) return true;
    if (byte != ',') return fail(r, problem);
    r->at++;
    return true;
}

/* The value of four hex digits, or -1. */
static int read_hex(const char *at, const char *end) {
    if (end - at < 4) return -1;
    int value = 0;
    for (int i = 0; i < 4; i++) {
        int lower = at[i] | 0x20;
        if (!is_digit(at[i]) && (lower < 'a' || lower > 'f')) return -1;
        value = value * 16 + (is_digit(at[i]) ? at[i] - '0' : lower - 'a' + 10);
    }
    return value;
}

/* The byte that a backslash and `letter` stand for, or 0. */
static char short_escape(char letter) {
    switch (letter) {
    case '"':
    case '\\':
    case '/': return letter;
    case 'b': return '\b';
    case 'f': return '\f';
    case 'n': return '\n';
    case 'r': return '\r';
    case 't': return '\t';
    default: return 0;
    }
}

static bool scan_any_string(hippo_json_reader *r, hippo_json_string *out) {
    const char *begin = r->at + 1, *at = begin;
    bool plain = true;
    for (;;) {
        r->at = at = hippo_json_scan_plain(at, r->end);
        if (at == r->end || (unsigned char)*at < ' ') return fail(r, "a control character in a string");
        if (*at == '"') break;
        if (*at == '\\') {
            bool known = r->end - at > 1 && (short_escape(at[1]) || (at[1] == 'u' && read_hex(at + 2, r->end) >= 0));
            if (!known) return fail(r, "a bad escape in a string");
            at += 2;
            plain = false;
        } else {
            size_t len = hippo_utf8_length(at, r->end);
            plain = plain && len;
            at += len ? len : 1;
        }
    }
    *out = (hippo_json_string){{begin, (size_t)(at - begin)}, plain};
    r->at++;
    return true;
}

/* Most strings are plain ASCII, and need no call. */
static inline __attribute__((always_inline)) bool scan_string(hippo_json_reader *r, hippo_json_string *out) {
    const char *begin = r->at + 1, *at = hippo_json_scan_plain(begin, r->end);
    if (at == r->end || *at != '"') return scan_any_string(r, out);
    *out = (hippo_json_string){{begin, (size_t)(at - begin)}, true};
    r->at = at + 1;
    return true;
}

bool hippo_json_next_key(hippo_json_reader *r, hippo_json_string *key) {
    if (!next_in(r, '}', "expected ',' or '}'")) return false;
    if (look(r) != '"') return fail(r, "expected a key in double quotes");
    if (!scan_string(r, key)) return false;
    if (look(r) != ':') return fail(r, "expected ':'");
    r->at++;
    return true;
}

bool hippo_json_next_item(hippo_json_reader *r) {
    return next_in(r, ']', "expected ',' or ']'");
}

bool hippo_json_read_string(hippo_json_reader *r, hippo_json_string *out) {
    return expect_kind(r, HIPPO_JSON_STRING) && scan_string(r, out);
}

bool hippo_json_read_text(hippo_json_reader *r, hippo_buf *out) {
    hippo_json_string string;
    if (!hippo_json_read_string(r, &string)) return false;
    hippo_json_unescape(out, string);
    return true;
}

static inline bool take(hippo_json_reader *r, char byte) {
    if (r->at == r->end || *r->at != byte) return false;
    r->at++;
    return true;
}

static inline bool take_digits(hippo_json_reader *r) {
    const char *begin = r->at;
    while (r->at < r->end && is_digit(*r->at)) r->at++;
    return r->at > begin || fail(r, "expected a digit");
}

static bool scan_number(hippo_json_reader *r) {
    take(r, '-');
    if (!take(r, '0') && !take_digits(r)) return false;
    if (take(r, '.') && !take_digits(r)) return false;
    if (!take(r, 'e') && !take(r, 'E')) return true;
    if (!take(r, '+')) take(r, '-');
    return take_digits(r);
}

bool hippo_json_read_number(hippo_json_reader *r, hippo_str *out) {
    if (!expect_kind(r, HIPPO_JSON_NUMBER)) return false;
    const char *begin = r->at;
    if (!scan_number(r)) return false;
    *out = (hippo_str){begin, (size_t)(r->at - begin)};
    return true;
}

bool hippo_json_read_int(hippo_json_reader *r, int64_t *out) {
    hippo_str number;
    return hippo_json_read_number(r, &number) && hippo_json_to_int(number, out);
}

static inline void scan_word(hippo_json_reader *r, hippo_str word) {
    if ((size_t)(r->end - r->at) >= word.len && memcmp(r->at, word.data, word.len) == 0) {
        r->at += word.len;
    } else {
        fail(r, "expected a value");
    }
}

hippo_str hippo_json_skip(hippo_json_reader *r) {
    hippo_json_kind kind = hippo_json_peek(r);
    const char *begin = r->at;
    hippo_json_string string;
    switch (kind) {
    case HIPPO_JSON_STRING: scan_string(r, &string); break;
    case HIPPO_JSON_NUMBER: scan_number(r); break;
    case HIPPO_JSON_NULL: scan_word(r, HIPPO_STR("null")); break;
    case HIPPO_JSON_TRUE: scan_word(r, HIPPO_STR("true")); break;
    case HIPPO_JSON_FALSE: scan_word(r, HIPPO_STR("false")); break;
    case HIPPO_JSON_OBJECT:
        for (bool in = open_bracket(r); in && hippo_json_next_key(r, &string);) hippo_json_skip(r);
        break;
    case HIPPO_JSON_ARRAY:
        for (bool in = open_bracket(r); in && hippo_json_next_item(r);) hippo_json_skip(r);
        break;
    case HIPPO_JSON_NONE: fail(r, "expected a value"); break;
    }
    return (hippo_str){begin, (size_t)(r->at - begin)};
}

hippo_status hippo_json_finish(hippo_json_reader *r, hippo_error *error) {
    look(r);
    if (r->at != r->end) fail(r, "more text after the value");
    if (!r->problem) return HIPPO_OK;
    if (!error) return HIPPO_INVALID;
    size_t line = 1;
    const char *line_start = r->start;
    for (const char *at; (at = memchr(line_start, '\n', (size_t)(r->at - line_start))); line++) line_start = at + 1;
    return hippo_fail(error, HIPPO_INVALID, "bad JSON at line %zu, column %td: %s", line, r->at - line_start + 1,
                      r->problem);
}

bool hippo_json_valid(hippo_str text) {
    hippo_json_reader reader = hippo_json_reader_of(text);
    hippo_json_skip(&reader);
    return hippo_json_finish(&reader, NULL) == HIPPO_OK;
}

/* Appends the character of the \u escape, or pair of them, at `at`. Returns what follows. */
static const char *unescape_unicode(hippo_buf *out, const char *at, const char *end) {
    int code = read_hex(at + 2, end);
    at += 6;
    if (code >= 0xD800 && code <= 0xDFFF) {
        int low = code < 0xDC00 && end - at >= 6 && at[0] == '\\' && at[1] == 'u' ? read_hex(at + 2, end) : -1;
        bool paired = low >= 0xDC00 && low <= 0xDFFF;
        code = paired ? 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00) : 0xFFFD;
        if (paired) at += 6;
    }
    utf8proc_uint8_t bytes[4];
    hippo_buf_add(out, bytes, (size_t)utf8proc_encode_char(code, bytes));
    return at;
}

void hippo_json_unescape(hippo_buf *out, hippo_json_string string) {
    if (string.plain) {
        hippo_buf_add(out, string.raw.data, string.raw.len);
        return;
    }
    const char *at = string.raw.data, *end = at + string.raw.len;
    hippo_buf_reserve(out, string.raw.len);
    while (at < end) {
        const char *stop = hippo_json_scan_plain(at, end);
        hippo_buf_add(out, at, (size_t)(stop - at));
        at = stop;
        if (at == end) break;
        if (*at != '\\') {
            size_t len = hippo_utf8_length(at, end);
            hippo_buf_add(out, len ? at : HIPPO_REPLACEMENT, len ? len : strlen(HIPPO_REPLACEMENT));
            at += len ? len : 1;
        } else if (at[1] == 'u') {
            at = unescape_unicode(out, at, end);
        } else {
            hippo_buf_add_char(out, short_escape(at[1]));
            at += 2;
        }
    }
}

bool hippo_json_to_int(hippo_str number, int64_t *out) {
    bool negative = number.len && number.data[0] == '-';
    int64_t value = 0;
    for (size_t i = negative; i < number.len; i++) {
        if (!is_digit(number.data[i])) {
            double real = hippo_json_to_double(number);
            if (!(fabs(real) <= 0x1p53) || real != floor(real)) return false;
            *out = (int64_t)real;
            return true;
        }
        int digit = number.data[i] - '0';
        if (__builtin_mul_overflow(value, 10, &value)) return false;
        if (__builtin_add_overflow(value, negative ? -digit : digit, &value)) return false;
    }
    *out = value;
    return true;
}

double hippo_json_to_double(hippo_str number) {
    char small[64];
    char *text = number.len < sizeof small ? small : malloc(number.len + 1);
    locale_t c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0); /* the host's may want a decimal comma */
    double value = NAN;
    if (text && c_locale) {
        memcpy(text, number.data, number.len);
        text[number.len] = '\0';
        value = strtod_l(text, NULL, c_locale);
    }
    if (c_locale) freelocale(c_locale);
    if (text != small) free(text);
    return value;
}

/* Values that stand beside their field's name in a text that is no JSON: YAML and lines like it, XML, a form, a Python
 * dictionary, a table of names and values. Code looks much the same, so only a value with a digit in it counts. */
#include "gateway/masking.h"
#include "gateway/scan.h"

enum { NAME_MAX_BYTES = 48, NAME_MAX_WORDS = 3, VALUE_MAX_BYTES = 200, SEARCH_BYTES = 32 << 10 };

/* The first of the signs that may follow a name in [at, stop), or `stop`. A short reach keeps a rare sign cheap. */
static size_t next_sign(const char *text, size_t at, size_t stop) {
    for (size_t reach; at < stop; at = reach) {
        size_t first = reach = stop - at > 512 ? at + 512 : stop;
        for (const char *sign = ":=>|"; *sign; sign++) {
            const char *found = memchr(text + at, *sign, first - at);
            if (found) first = (size_t)(found - text);
        }
        if (first < reach) return first;
    }
    return stop;
}

static hippo_str part(const hippo_scan *scan, size_t start, size_t end) {
    return (hippo_str){(const char *)scan->text + start, end - start};
}

/* The name before the sign at `sign`. `opener` is what stands before that name, or 0 at the start of a line. */
static hippo_str read_name(const hippo_scan *scan, size_t sign, unsigned char *opener) {
    size_t end = sign, words = 1;
    while (sign - end < NAME_MAX_BYTES && scan_byte(scan, end - 1) && strchr(" *'", scan->text[end - 1])) end--;
    size_t start = end;
    for (unsigned char c; end - start <= NAME_MAX_BYTES && (c = scan_byte(scan, start - 1)); start--) {
        if (c == ' ' && !(scan_is(scan, start - 2, HIPPO_CH_WORD) || scan_byte(scan, start - 2) >= 0x80)) break;
        if (c != ' ' && c != '-' && c < 0x80 && !(hippo_char_class[c] & HIPPO_CH_WORD)) break;
        words += c == ' ';
    }
    size_t before = start;
    while (start - before < NAME_MAX_BYTES && scan_byte(scan, before - 1) && strchr(" \t*-", scan->text[before - 1]))
        before--;
    *opener = scan_byte(scan, before - 1) == '\n' ? 0 : scan_byte(scan, before - 1);
    return part(scan, start, words <= NAME_MAX_WORDS ? end : start);
}

/* The bytes that end a value, given how its name was written; NULL if that is no label. */
static const char *closers_of(const hippo_scan *scan, size_t sign, unsigned char opener) {
    switch (scan->text[sign]) {
    case '>': return opener == '<' || opener == ':' ? "<" : NULL;
    case '|': return opener == '|' || !opener ? "|" : NULL;
    case '=':
        return opener == '&' || opener == '?' || (!opener && scan_byte(scan, sign - 1) != ' ') ? "&"
               : opener                                                                        ? NULL
                                                                                               : "";
    default: return opener == '\'' || opener == '{' || opener == ',' ? ",}" : opener ? NULL : "";
    }
}

/* A type or a variable, such as Float64 or row1.salary, or a sum. */
static bool is_code(const hippo_scan *scan, size_t start, size_t end) {
    if (memmem(scan->text + start, end - start, " + ", 3)) return true;
    size_t digits = 0;
    unsigned classes = 0;
    for (size_t at = start; at < end; at++) {
        if (!scan_is(scan, at, HIPPO_CH_WORD) && scan->text[at] != '.') return false;
        classes |= hippo_char_class[scan->text[at]];
        digits += scan_is(scan, at, HIPPO_CH_DIGIT);
    }
    return digits < 4 && classes & HIPPO_CH_LOWER && scan_is(scan, start, HIPPO_CH_LETTER);
}

static hippo_str read_value(const hippo_scan *scan, size_t sign, const char *closers) {
    size_t start = sign + 1;
    while (start - sign < NAME_MAX_BYTES && (scan_byte(scan, start) == ' ' || scan_byte(scan, start) == '*')) start++;
    char quote[2] = {(char)scan_byte(scan, start), 0};
    bool is_quoted = quote[0] == '"' || quote[0] == '\'', has_digit = false;
    if (is_quoted) closers = quote;
    size_t end = start += is_quoted;
    for (unsigned char c; (c = scan_byte(scan, end)) >= ' ' && !strchr(closers, c); end++) {
        if (end - start == VALUE_MAX_BYTES || (!is_quoted && strchr("()[]{}<>=;*", c))) return HIPPO_STR("");
        has_digit |= hippo_char_class[c] == HIPPO_CH_DIGIT;
    }
    while (end > start && (scan->text[end - 1] == ' ' || scan->text[end - 1] == ',')) end--;
    if (!is_quoted && strchr(":=", scan->text[sign]) && is_code(scan, start, end)) return HIPPO_STR("");
    bool is_closed = scan->text[sign] != '>' || scan_has(scan, end, "</");
    return has_digit && is_closed && end - start >= 3 ? part(scan, start, end) : HIPPO_STR("");
}

/* "Address" has many meanings. A postal one has several words, of which one starts with a digit. */
static bool is_postal(hippo_str value) {
    if (!memchr(value.data, ' ', value.len)) return false;
    for (size_t i = 0; i < value.len; i++)
        if (hippo_char_class[(unsigned char)value.data[i]] == HIPPO_CH_DIGIT && (!i || value.data[i - 1] == ' '))
            return true;
    return false;
}

hippo_field *hippo_mask_find_labelled(hippo_masking *m, hippo_field *parent, hippo_str prose, size_t from,
                                      hippo_str *value) {
    hippo_scan scan = {.text = (const unsigned char *)prose.data, .length = prose.len};
    size_t stop = prose.len - from > SEARCH_BYTES ? from + SEARCH_BYTES : prose.len;
    /* The text before `from` may end in a name whose value is still to come. */
    for (size_t sign = from > NAME_MAX_BYTES ? from - NAME_MAX_BYTES : 0;
         (sign = next_sign(prose.data, sign, stop)) < stop; sign++) {
        unsigned char opener;
        hippo_str name = read_name(&scan, sign, &opener);
        const char *closers = name.len >= 3 ? closers_of(&scan, sign, opener) : NULL;
        if (!closers || !(*value = read_value(&scan, sign, closers)).len || value->data < prose.data + from) continue;
        hippo_field *field = hippo_mask_named_field(m, parent, name);
        if (!field) continue;
        bool is_secret = field->secret || hippo_str_is(field->policy.detail, "SECRET");
        if (is_secret && scan.text[sign] != '|') continue; /* the detectors know its other forms, and those of code */
        if (is_secret && memchr(value->data, ' ', value->len)) continue; /* a table that describes parameters */
        if (!hippo_mask_fits_name(field, *value)) continue;
        if (!field->policy.or_contact || is_postal(*value)) return field;
    }
    return NULL;
}

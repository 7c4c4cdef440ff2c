/* Reads a run of digit groups and decides what it is. Cards and telephones have files of their own. */
#include "gateway/scan.h"

#include <string.h>

/* The length of the separator at `at`, which is stored as its ASCII kind. Word processors write their own. */
static size_t read_separator(const hippo_scan *scan, size_t at, char *kind) {
    unsigned char c = scan_byte(scan, at);
    if (c == ' ' || c == '+') {
        *kind = ' ';
        if (c == '+') return scan_is(scan, at - 4, HIPPO_CH_DIGIT) && scan_is(scan, at + 4, HIPPO_CH_DIGIT); /* forms */
        if (scan_has(scan, at, " - ")) return 3;
        if (scan_has(scan, at, " / ")) {
            *kind = '/';
            return 3;
        }
        return scan_byte(scan, at + 1) == ' ' ? 2 : 1;
    }
    *kind = (char)c;
    if (c == '-' || c == '.' || c == '/') return 1;
    *kind = ' ';
    if (c == '%') return scan_has(scan, at, "%20") ? 3 : 0;
    if (c == 0xC2) return scan_byte(scan, at + 1) == 0xA0 ? 2 : 0;
    if (c != 0xE2 || scan_byte(scan, at + 1) != 0x80) return 0;
    unsigned char last = scan_byte(scan, at + 2);
    if (last >= 0x90 && last <= 0x93) *kind = '-';
    return *kind == '-' || last == 0x87 || last == 0x89 || last == 0xAF ? 3 : 0;
}

static bool read_group(const hippo_scan *scan, size_t at, char separator, hippo_digits *run) {
    hippo_group group = {.start = at, .separator = separator, .bracketed = scan_byte(scan, at) == '('};
    at += group.bracketed;
    if (!run->count && scan_byte(scan, at) == '+') {
        run->plus = true;
        at++;
    }
    group.first = run->count ? run_digits(run, run->count) : 0;
    for (; scan_is(scan, at, HIPPO_CH_DIGIT); at++) {
        if (group.first + group.length == HIPPO_DIGITS_MAX) return false;
        run->digits[group.first + group.length++] = (char)scan->text[at];
    }
    if (!group.length || (group.bracketed && (group.length > 5 || scan_byte(scan, at++) != ')'))) return false;
    /* A slash only sets off an area code, as in 030/123456. */
    if (separator == '/' && (run->count != 1 || run->digits[0] != '0' || group.length < 3)) return false;
    group.end = at;
    run->groups[run->count++] = group;
    return true;
}

/* Whether the digits that end at `at` belong to something else: a time, a decimal, a percentage or a word. */
static bool runs_on(const hippo_scan *scan, const hippo_group *group) {
    unsigned char next = scan_byte(scan, group->end);
    bool digit_follows = scan_is(scan, group->end + 1, HIPPO_CH_DIGIT);
    if (next == ':' || next == '/') return digit_follows && group->separator == ' ' && group->length <= 2;
    if (scan_lower(next) == 'x' && digit_follows) return false;
    return scan_is(scan, group->end, HIPPO_CH_WORD) && !scan_has(scan, group->end, "ext");
}

/* Returns the offset after the first stretch without spaces, where the next value may start. */
static size_t read_run(const hippo_scan *scan, size_t start, hippo_digits *run) {
    run->start = start;
    run->plus = false;
    run->count = 0;
    char separator = 0;
    for (size_t at = start; run->count < HIPPO_GROUPS_MAX && read_group(scan, at, separator, run);) {
        const hippo_group *last = &run->groups[run->count - 1];
        size_t length = read_separator(scan, last->end, &separator);
        if (!length && !last->bracketed && scan_byte(scan, last->end) != '(') break;
        if (!length) separator = 0;
        at = last->end + length;
    }
    if (!run->count) return 0;
    unsigned stretch = 1;
    while (!run_breaks(run, stretch)) stretch++;
    size_t next = scan_skip(scan, run->groups[stretch - 1].end, HIPPO_CH_WORD);
    if (runs_on(scan, &run->groups[run->count - 1])) {
        do run->count--;
        while (run->count && run->groups[run->count].separator != ' ');
    }
    return scan_is(scan, start, HIPPO_CH_DIGIT) ? next : 0;
}

static unsigned value_of(const hippo_digits *run, unsigned index) {
    const hippo_group *group = &run->groups[index];
    unsigned value = 0;
    for (unsigned i = 0; i < group->length && i < 9; i++)
        value = value * 10 + (unsigned)(run->digits[group->first + i] - '0');
    return value;
}

static bool separated_by(const hippo_digits *run, unsigned count, char separator) {
    for (unsigned i = 1; i < count; i++)
        if (run->groups[i].separator != separator) return false;
    return true;
}

static bool is_date(const hippo_digits *run) {
    if (run->count < 3 || run->plus || (!separated_by(run, 3, '-') && !separated_by(run, 3, '.'))) return false;
    bool year_first = run->groups[0].length == 4;
    if (!year_first && !run_breaks(run, 3)) return false;
    unsigned year = value_of(run, year_first ? 0 : 2);
    return year >= 1000 && year < 2200 && value_of(run, 1) <= 31 && value_of(run, year_first ? 2 : 0) <= 31;
}

static bool is_dotted_quad(const hippo_digits *run) {
    if (run->count < 4 || run->plus || !separated_by(run, 4, '.')) return false;
    if (run->count > 4 && run->groups[4].separator == '.') return false;
    for (unsigned i = 0; i < 4; i++) {
        const hippo_group *group = &run->groups[i];
        if (value_of(run, i) > 255 || (group->length > 1 && run->digits[group->first] == '0')) return false;
    }
    return true;
}

/* A dotted quad is a version if its context says so. Loopback and netmasks are no one's address. */
static bool is_address(const hippo_scan *scan, const hippo_digits *run) {
    unsigned first = value_of(run, 0);
    if (first == 0 || first == 127 || first == 255) return false;
    size_t before = run->start - 1;
    unsigned char mark = scan_byte(scan, before);
    hippo_cue cue = hippo_cue_before(scan, run->start);
    if (cue.nearest == HIPPO_CUE_IP && cue.adjacent) return true;
    if (cue.nearest == HIPPO_CUE_VERSION && (cue.adjacent || first < 20)) return false;
    if (run->joined && !scan_is(scan, before - 1, HIPPO_CH_DIGIT)) return false;
    if (mark == '=' && scan_byte(scan, before - 1) && strchr("=<>~", scan_byte(scan, before - 1))) return false;
    if (mark == '/' && scan_is(scan, before - 1, HIPPO_CH_LETTER)) { /* "Chrome/120.0.0.0", not "/hosts/10.1.2.3" */
        size_t name = before;
        while (before - name < 32 && scan_is(scan, name - 1, HIPPO_CH_LETTER)) name--;
        if (scan_is(scan, name, HIPPO_CH_UPPER) && scan_byte(scan, name - 1) != '/') return false;
    }
    bool like_section = first < 40 && first != 10 && run_digits(run, 4) - run->groups[0].length == 3; /* 20.7.1.3 */
    return !like_section || cue.nearest == HIPPO_CUE_IP || mark == '/';
}

static bool is_cpf(const hippo_digits *run) {
    if (!run_shaped(run, 0, "3332") || !separated_by(run, 3, '.') || run->groups[3].separator != '-') return false;
    for (int length = 9; length <= 10; length++) {
        int sum = 0;
        for (int i = 0; i < length; i++) sum += (run->digits[i] - '0') * (length + 1 - i);
        if (sum * 10 % 11 % 10 != run->digits[length] - '0') return false;
    }
    return true;
}

/* The kind of document that the words before a number announce, or HIPPO_PII_COUNT. */
static hippo_pii announced_document(hippo_cue cue) {
    if (!cue.adjacent) return HIPPO_PII_COUNT;
    if (cue.nearest == HIPPO_CUE_LICENSE && (cue.all & HIPPO_CUE_DRIVER)) return HIPPO_PII_LICENSE;
    return cue.nearest == HIPPO_CUE_NATIONAL_ID ? HIPPO_PII_NATIONAL_ID : HIPPO_PII_COUNT;
}

/* India's Permanent Account Number: ABCPE1234F, whose fourth letter is the kind of its holder. */
static bool is_indian_pan(const hippo_scan *scan, size_t start, size_t end) {
    if (end - start != 10 || scan_skip(scan, start, HIPPO_CH_LETTER) != start + 5) return false;
    if (scan_skip(scan, start + 5, HIPPO_CH_DIGIT) != end - 1 || !scan_is(scan, end - 1, HIPPO_CH_LETTER)) return false;
    hippo_cue cue = hippo_cue_before(scan, start);
    if (cue.all & (HIPPO_CUE_CARD | HIPPO_CUE_NATIONAL_ID)) return true; /* "PAN" is a card's word too */
    return strchr("ABCFGHJLPT", scan->text[start + 3]) && !(cue.adjacent && cue.nearest & HIPPO_CUE_RECORD);
}

size_t hippo_scan_document(hippo_scan *scan, size_t start, size_t end) {
    enum { LONGEST = 24 };
    if (scan_is(scan, start - 1, HIPPO_CH_WORD) || scan_byte(scan, start - 1) == '-') return 0;
    if (is_indian_pan(scan, start, end)) return hippo_scan_found(scan, start, end, HIPPO_PII_NATIONAL_ID);
    while (end - start <= LONGEST && scan_byte(scan, end) == '-' && scan_is(scan, end + 1, HIPPO_CH_DIGIT))
        end = scan_skip(scan, end + 1, HIPPO_CH_ALNUM);
    if (end - start > LONGEST) return 0;
    unsigned digits = 0;
    for (size_t at = start; at < end; at++) digits += scan_is(scan, at, HIPPO_CH_DIGIT);
    hippo_pii type = digits >= 6 ? announced_document(hippo_cue_before(scan, start)) : HIPPO_PII_COUNT;
    return type == HIPPO_PII_COUNT ? 0 : hippo_scan_found(scan, start, end, type);
}

static size_t scan_identity(hippo_scan *scan, const hippo_digits *run) {
    if (run->plus) return 0;
    if (is_cpf(run)) return hippo_scan_found(scan, run->start, run->groups[3].end, HIPPO_PII_NATIONAL_ID);
    hippo_cue cue = hippo_cue_before(scan, run->start);
    hippo_pii document = announced_document(cue);
    if (document != HIPPO_PII_COUNT)
        return hippo_scan_found(scan, run->start, run->groups[run->count - 1].end, document);

    unsigned count = run_shaped(run, 0, "324") ? 3 : run_shaped(run, 0, "9");
    if (!count || !run_breaks(run, count)) return 0;
    if (cue.nearest != HIPPO_CUE_SSN) {
        bool issued = value_of(run, 0) && value_of(run, 0) != 666 && count == 3 && value_of(run, 1) && value_of(run, 2);
        bool named_otherwise = cue.adjacent && (cue.nearest & (HIPPO_CUE_RECORD | HIPPO_CUE_PHONE));
        if (!issued || !separated_by(run, 3, '-') || run->joined || named_otherwise) return 0;
    }
    return hippo_scan_found(scan, run->start, run->groups[count - 1].end, HIPPO_PII_SSN);
}

/* A PIN or a card's security code is only ever known by its name. */
static size_t scan_pin(hippo_scan *scan, const hippo_digits *run) {
    const hippo_group *group = &run->groups[0];
    if (group->length < 3 || group->length > 6 || !run_breaks(run, 1) || run->plus) return 0;
    /* Short numbers are everywhere, so first look for the last letter of such a name, or of "is". */
    size_t at = run->start;
    while (at && run->start - at < 5 && !scan_is(scan, at - 1, HIPPO_CH_LETTER)) at--;
    if (!at || !strchr("cvpnesr", scan_lower(scan->text[at - 1]))) return 0;
    hippo_cue cue = hippo_cue_before(scan, run->start);
    if (cue.nearest != HIPPO_CUE_PIN || !cue.adjacent) return 0;
    return hippo_scan_found(scan, group->start, group->end, HIPPO_PII_SECRET);
}

/* A National Insurance number as it is printed: QQ 12 34 56 C. */
static size_t scan_insurance(hippo_scan *scan, const hippo_digits *run) {
    if (run->count != 3 || !run_shaped(run, 0, "222") || !separated_by(run, 3, ' ')) return 0;
    size_t start = run->start - 2 - (scan_byte(scan, run->start - 1) == ' '), end = run->groups[2].end + 2;
    unsigned char suffix = scan_byte(scan, end - 1);
    if (scan_is(scan, start - 1, HIPPO_CH_WORD) || scan_skip(scan, start, HIPPO_CH_UPPER) != start + 2) return 0;
    if (scan_byte(scan, end - 2) != ' ' || suffix < 'A' || suffix > 'D' || scan_is(scan, end, HIPPO_CH_WORD)) return 0;
    return hippo_scan_found(scan, start, end, HIPPO_PII_NATIONAL_ID);
}

static size_t classify(hippo_scan *scan, hippo_digits *run) {
    if (is_date(run)) return run->groups[2].end;
    if (is_dotted_quad(run)) {
        size_t end = run->groups[3].end;
        return is_address(scan, run) ? hippo_scan_found(scan, run->start, end, HIPPO_PII_IP) : end;
    }
    if (run_digits(run, run->count) < 7) {
        size_t next = scan_insurance(scan, run);
        return next ? next : scan_pin(scan, run);
    }
    /* Cards come first, so that no telephone number takes a part of one. */
    for (unsigned first = 0; first < run->count && first < 5; first++) {
        unsigned count = first && !run_breaks(run, first) ? 0 : hippo_digits_card(scan, run, first);
        if (!count) continue;
        if (!first) {
            size_t start = run->start + run->plus;
            return hippo_scan_found(scan, start, run->groups[count - 1].end, HIPPO_PII_CARD);
        }
        run->count = first;
    }
    if (run->continued && run_breaks(run, 1) && !run->plus && !run->groups[0].bracketed) return 0;
    size_t next = scan_identity(scan, run);
    if (!next) next = hippo_digits_phone(scan, run);
    return next ? next : scan_pin(scan, run);
}

size_t hippo_scan_number(hippo_scan *scan, size_t start) {
    bool four = scan_is(scan, start + 3, HIPPO_CH_DIGIT) && !scan_is(scan, start + 4, HIPPO_CH_DIGIT);
    size_t next = four ? hippo_scan_broken_card(scan, start) : 0;
    if (next) return next;
    hippo_digits run;
    next = read_run(scan, start, &run);
    if (!run.count) { /* it runs on into letters, as Spain's 12345678Z and China's final X do */
        if (next >= start + 9) hippo_scan_document(scan, start, next);
        return next;
    }
    unsigned char before = scan_byte(scan, start - 1);
    bool escape = start == scan->escape_end || scan_byte(scan, start - 2) == '\\' || scan_byte(scan, start - 3) == '%';
    bool after_digit = scan_is(scan, start - 2, HIPPO_CH_DIGIT);
    if (before == '.' && after_digit) return next;
    bool in_date =
        before == '/' && after_digit && run.groups[0].length <= 2 && scan_byte(scan, run.groups[0].end) == '/';
    if (in_date) return run.groups[0].end;
    run.joined = (scan_is(scan, start - 1, HIPPO_CH_WORD) && !escape) ||
                 ((before == '-' || before == '.') && scan_is(scan, start - 2, HIPPO_CH_ALNUM));
    bool after_finding = scan->spans->count && scan->spans->items[scan->spans->count - 1].end + 1 == start;
    run.continued = before == ' ' && after_digit && !after_finding;
    size_t found = classify(scan, &run);
    return found ? found : next;
}

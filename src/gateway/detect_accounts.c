/* Payment cards and IBANs. */
#include "gateway/scan.h"

#include <string.h>

#define LENGTH(n) (1U << (n))
#define LENGTHS(low, high) ((2U << (high)) - (1U << (low)))

/* Whether a card scheme issues numbers of this length with these first four digits. */
static bool is_issued(const char *digits, unsigned length) {
    static const struct {
        unsigned short low, high;
        unsigned lengths;
    } ranges[] = {
        {4000, 4999, LENGTH(13) | LENGTH(16) | LENGTH(19)}, /* Visa */
        {5100, 5599, LENGTH(16)},                           /* Mastercard */
        {2221, 2720, LENGTH(16)},
        {3400, 3499, LENGTH(15)}, /* American Express */
        {3700, 3799, LENGTH(15)},
        {3000, 3059, LENGTH(14) | LENGTH(16)}, /* Diners Club */
        {3600, 3699, LENGTH(14) | LENGTH(16)},
        {3800, 3999, LENGTH(14) | LENGTH(16)},
        {3500, 3599, LENGTH(16) | LENGTH(19)}, /* JCB */
        {1800, 1800, LENGTH(15)},
        {2131, 2131, LENGTH(15)},
        {2200, 2205, LENGTHS(16, 19)},         /* Mir */
        {6000, 6599, LENGTH(16) | LENGTH(19)}, /* Discover, RuPay, UnionPay */
        {8100, 8299, LENGTH(16)},
        {5000, 5099, LENGTH(16)}, /* Maestro, Dankort, Verve */
        {5018, 5020, LENGTHS(12, 19)},
        {5038, 5038, LENGTHS(12, 19)},
        {5600, 5899, LENGTH(12) | LENGTH(16) | LENGTHS(18, 19)},
        {6304, 6304, LENGTHS(12, 19)},
        {6390, 6390, LENGTHS(12, 19)},
        {6759, 6763, LENGTHS(12, 19)},
        {604, 604, LENGTH(12) | LENGTH(16)},
    };
    unsigned prefix = 0;
    for (int i = 0; i < 4; i++) prefix = prefix * 10 + (unsigned)(digits[i] - '0');
    for (size_t i = 0; i < sizeof ranges / sizeof *ranges; i++)
        if (prefix >= ranges[i].low && prefix <= ranges[i].high && (ranges[i].lengths & LENGTH(length))) return true;
    return false;
}

static bool passes_luhn(const char *digits, unsigned length) {
    static const unsigned char doubled[] = {0, 2, 4, 6, 8, 1, 3, 5, 7, 9};
    unsigned sum = 0;
    for (unsigned i = 0; i < length; i++) {
        unsigned digit = (unsigned)(digits[length - 1 - i] - '0');
        sum += i % 2 ? doubled[digit] : digit;
    }
    return sum % 10 == 0;
}

/* The check digit of EAN-13, the barcode on goods. */
static bool is_barcode(const char *digits, unsigned length) {
    unsigned sum = 0;
    for (unsigned i = 0; i < length; i++) sum += (unsigned)(digits[i] - '0') * (i % 2 ? 3 : 1);
    return length == 13 && sum % 10 == 0;
}

/* Whether the groups are laid out as on a card: in fours, or 4-6-5 or 4-6-4, with one kind of separator. */
static bool is_embossed(const hippo_digits *run, unsigned first, unsigned count) {
    const hippo_group *groups = run->groups + first;
    if (count == 1) return true;
    if (count == 3 && run_shaped(run, first, "46")) return groups[1].separator == groups[2].separator;
    for (unsigned i = 1; i < count; i++)
        if (groups[i - 1].length != 4 || groups[i].separator != groups[1].separator) return false;
    return groups[count - 1].length <= (count == 3 ? 5U : 4U);
}

static bool is_card(const hippo_scan *scan, const hippo_digits *run, unsigned first, unsigned count, unsigned length) {
    const char *digits = run->digits + run->groups[first].first;
    bool embossed = is_embossed(run, first, count);
    if (!embossed && (first || run->continued || count != run->count)) return false;
    if (count == 2 && run->groups[first + 1].separator == '.') return false;
    bool issued = is_issued(digits, length);
    bool checks = passes_luhn(digits, length);
    bool usual = issued && embossed && (length == 15 || length == 16);
    if (!checks && (!usual || first || run->continued)) return false;

    hippo_cue cue = hippo_cue_before(scan, run->groups[first].start);
    bool named = cue.nearest == HIPPO_CUE_CARD;
    if (!checks) return named && cue.adjacent; /* mistyped by a digit, it gives the rest away */
    if (named) return issued || (digits[0] >= '3' && digits[0] <= '6');
    if (!issued || !embossed || (run->joined && !first)) return false;
    if (!(cue.all & HIPPO_CUE_CARD)) {
        bool of_goods = cue.nearest & HIPPO_CUE_GOODS && !cue.directed && (count == 1 || cue.adjacent);
        if ((of_goods && !(cue.all & HIPPO_CUE_PAY)) || is_barcode(digits, length)) return false;
    }
    if (count > 1) return length > 12;
    if (cue.all & HIPPO_CUE_CARD) return true;
    if (usual && cue.directed) return true; /* "put the order on ..." */
    if (cue.adjacent && (cue.nearest & (HIPPO_CUE_RECORD | HIPPO_CUE_PHONE))) return false;
    return usual || !(cue.adjacent && cue.nearest == HIPPO_CUE_OTHER);
}

unsigned hippo_digits_card(const hippo_scan *scan, const hippo_digits *run, unsigned first) {
    unsigned skipped = run->groups[first].first;
    unsigned best = 0;
    if (first && run->groups[first].length < 4) return 0;
    for (unsigned count = 1; first + count <= run->count; count++) {
        unsigned length = run_digits(run, first + count) - skipped;
        if (length > 19 || run->groups[first + count - 1].bracketed) break;
        if (length < 12 || (run->plus && !first && length < 16) || !run_breaks(run, first + count)) continue;
        if (is_card(scan, run, first, count, length)) best = count;
    }
    return best;
}

/* Four fours with separators that end other numbers. Those of tables need a word such as "card" before them. */
size_t hippo_scan_broken_card(hippo_scan *scan, size_t start) {
    char digits[16];
    size_t at = start;
    unsigned unusual = 0, lines = 0, columns = 0;
    for (unsigned i = 0; i < sizeof digits; i++) {
        if (i && i % 4 == 0) {
            unsigned char separator = scan_byte(scan, at++);
            if ((separator == ' ' || separator == '-') && scan_has(scan, at, "\n")) separator = scan->text[at++];
            if (separator == '\r') separator = scan_byte(scan, at++);
            if (!separator || !strchr(" -_/,\t\n", separator)) return 0;
            if (separator == ',' && scan_byte(scan, at) == ' ') at++;
            unusual += separator != ' ' && separator != '-';
            lines += separator == '\n';
            columns += separator == ',' || separator == '\t';
        }
        if (!scan_is(scan, at, HIPPO_CH_DIGIT)) return 0;
        digits[i] = (char)scan->text[at++];
    }
    if (!unusual || scan_is(scan, at, HIPPO_CH_ALNUM) || !is_issued(digits, 16) || !passes_luhn(digits, 16)) return 0;
    bool in_list = scan_is(scan, start - 2, HIPPO_CH_DIGIT) && !scan_is(scan, start - 1, HIPPO_CH_ALNUM);
    if ((columns || lines > 1 || in_list) && hippo_cue_before(scan, start).nearest != HIPPO_CUE_CARD) return 0;
    return hippo_scan_found(scan, start, at, HIPPO_PII_CARD);
}

/* The length of a country's IBANs, or 0. */
static unsigned iban_length(unsigned char first, unsigned char second) {
    static const char lengths[] =
        "ad24ae23al28at20az28ba20be16bg22bh22bi27br29by28ch21cr22cy28cz24de22dj27dk18do28ee20eg29es24fi18fk18fo18fr27"
        "gb22ge22gi23gl18gr27gt28hn28hr21hu28ie22il23iq23is26it27jo30kw30kz20lb28lc32li21lt20lu20lv21ly25mc27md24me22"
        "mk19mn20mr27mt31mu30ni28nl18no15om23pk24pl28ps29pt25qa29ro24rs22ru33sa24sc31sd18se24si19sk24sm27so23st25sv28"
        "tl23tn24tr26ua29va22vg24xk20ye30";
    for (const char *row = lengths; *row; row += 4)
        if (row[0] == (char)first && row[1] == (char)second) return (unsigned)((row[2] - '0') * 10 + (row[3] - '0'));
    return 0;
}

/* Mistyped by a digit, an IBAN gives the rest away. */
static bool follows_iban(const hippo_scan *scan, size_t start) {
    for (size_t back = 4; back <= 16; back++)
        if (scan_has(scan, start - back, "iban")) return true;
    return false;
}

size_t hippo_scan_iban(hippo_scan *scan, size_t start) {
    if (!scan_is(scan, start + 3, HIPPO_CH_DIGIT)) return 0;
    unsigned length = iban_length(scan_lower(scan->text[start]), scan_lower(scan->text[start + 1]));
    if (!length) return 0;
    unsigned char symbols[34];
    size_t at = start;
    unsigned char joint = scan_byte(scan, start + 4);
    for (unsigned i = 0; i < length; i++) {
        if ((joint == '-' || joint == '.') && i && i % 4 == 0 && scan_byte(scan, at++) != joint) return 0;
        if (scan_byte(scan, at) == ' ')
            at++;
        else if (scan_has(scan, at, "\xC2\xA0"))
            at += 2;
        if (!scan_is(scan, at, HIPPO_CH_ALNUM)) return 0;
        symbols[i] = scan_lower(scan->text[at++]);
    }
    if (scan_is(scan, at, HIPPO_CH_ALNUM)) return 0;
    unsigned remainder = 0;
    for (unsigned i = 0; i < length; i++) {
        unsigned symbol = symbols[(i + 4) % length];
        remainder = (symbol <= '9' ? remainder * 10 + symbol - '0' : remainder * 100 + symbol - 'a' + 10) % 97;
    }
    return remainder == 1 || follows_iban(scan, start) ? hippo_scan_found(scan, start, at, HIPPO_PII_IBAN) : 0;
}

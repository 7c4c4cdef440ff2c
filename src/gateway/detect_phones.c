/* Telephone numbers. They have no checksum, so a number needs a form that little else has, or words that say so. */
#include "gateway/scan.h"

typedef enum { FORM_NONE, FORM_BARE, FORM_GROUPED, FORM_NATIONAL, FORM_INTERNATIONAL } form;

static bool has_separator(const hippo_digits *run, unsigned count, char separator) {
    for (unsigned i = 1; i < count; i++)
        if (run->groups[i].separator == separator) return true;
    return false;
}

/* The groups that can be one number: "555-123-4567 24" ends before its space, and none has over 15 digits. */
static unsigned extent(const hippo_digits *run) {
    unsigned count = 1;
    for (; count < run->count; count++) {
        unsigned digits = run_digits(run, count);
        if (run->groups[count].separator != ' ' || digits < (run->plus ? 11U : 10U)) continue;
        if (run->groups[count - 1].separator != ' ' || run->groups[count].length == 1) break;
        if (run_digits(run, run->count) > 15) break;
    }
    return count;
}

/* 555-123-4567, (555) 123-4567 or 555.123.4567, perhaps after 1 or 001. */
static bool is_north_american(const hippo_digits *run, unsigned count) {
    if (count != 3 && count != 4) return false;
    const hippo_group *groups = run->groups + count - 3;
    if (count == 4 && (run->groups[0].length > 3 || run->digits[run->groups[0].length - 1] != '1')) return false;
    if (!run_shaped(run, count - 3, "334")) return false;
    if (groups[0].bracketed) return true;
    if (groups[1].separator == ' ' && groups[2].separator == '-') return run->digits[groups->first] > '1';
    return groups[1].separator == groups[2].separator &&
           (groups[1].separator != ' ' || run->digits[groups->first] > '1');
}

static bool is_decimal_or_range(const hippo_digits *run, unsigned count) {
    if (count != 2) return run->groups[count - 1].separator == '.' && run->groups[1].separator != '.';
    if (run->groups[1].separator == '.') return !run->plus || run->groups[1].length != 10;
    if (run->groups[1].start - run->groups[0].end == 3 && run->digits[0] != '0' && run_shaped(run, 0, "44"))
        return true;
    bool years = run_shaped(run, 0, "44") && run->digits[0] <= '2' && run->digits[4] <= '2' &&
                 (run->digits[1] == '9' || run->digits[1] == '0') && (run->digits[5] == '9' || run->digits[5] == '0');
    return run->groups[1].separator == '-' && (years || run_shaped(run, 0, "54"));
}

static form form_of(const hippo_digits *run, unsigned count) {
    unsigned digits = run_digits(run, count);
    const hippo_group *first = &run->groups[0];
    if (digits < 7 || digits > 15 || is_decimal_or_range(run, count)) return FORM_NONE;
    if (run->plus) {
        if (run->digits[0] == '0') return FORM_NONE;
        if (count == 1 && digits == 14 && run->digits[0] == '2' && run->digits[1] == '0') return FORM_BARE; /* a date */
        return digits >= 10 || (count > 1 && digits >= 9) ? FORM_INTERNATIONAL : FORM_GROUPED;
    }
    if (count == 1) return FORM_BARE;
    if (is_north_american(run, count)) return FORM_NATIONAL;
    if (count == 5 && run->digits[0] == '8' && run_shaped(run, 0, "13322")) return FORM_NATIONAL; /* Russia */
    bool trunk = run->digits[0] == '0';
    if (first->bracketed) return digits >= 8 && (trunk || first->length <= 3) ? FORM_NATIONAL : FORM_GROUPED;
    for (unsigned i = 1; i < count; i++)
        if (run->groups[i].length < 2 && i > 1) return digits > 12 ? FORM_NONE : FORM_BARE;
    if (trunk && first->length >= 2 && first->length <= 5) {
        bool abroad = run->digits[1] == '0';
        if (abroad && run->digits[2] != '0' && digits >= 12) return FORM_NATIONAL;
        if (!abroad && digits <= 12 && digits >= (count > 2 ? 9U : 10U)) return FORM_NATIONAL;
    }
    return digits > 13 ? FORM_NONE : FORM_GROUPED;
}

/* The end of the number with its extension: "x12", " ext. 12". */
static size_t with_extension(const hippo_scan *scan, size_t end) {
    size_t at = end + (scan_byte(scan, end) == ' ');
    if (scan_has(scan, at, "ext")) {
        at += 3;
        at += scan_byte(scan, at) == '.';
        at += scan_byte(scan, at) == ' ';
    } else if (scan_has(scan, at, "x")) {
        at++;
    } else {
        return end;
    }
    size_t last = scan_skip(scan, at, HIPPO_CH_DIGIT);
    return last > at && last - at <= 6 ? last : end;
}

static bool follows_currency(const hippo_scan *scan, size_t at) {
    at -= scan_byte(scan, at - 1) == ' ';
    return scan_byte(scan, at - 1) == '$' || scan_has(scan, at - 2, "\xC2\xA3") ||
           scan_has(scan, at - 3, "\xE2\x82\xAC");
}

static bool is_phone(const hippo_scan *scan, const hippo_digits *run, unsigned count, size_t end) {
    form shape = form_of(run, count);
    if (shape == FORM_NONE || follows_currency(scan, run->start)) return false;
    if (shape == FORM_INTERNATIONAL && !scan_is(scan, run->start - 1, HIPPO_CH_DIGIT)) return true;

    hippo_cue cue = hippo_cue_before(scan, run->start);
    bool named = cue.nearest == HIPPO_CUE_PHONE;
    if (named && cue.adjacent) return true;
    unsigned after = hippo_cue_after(scan, end);
    if (run->joined) return false;
    if (after == HIPPO_CUE_PHONE || (after == HIPPO_CUE_LINE && shape != FORM_BARE)) return true;
    if (scan_byte(scan, end) == '-' && scan_is(scan, end + 1, HIPPO_CH_ALNUM)) return false;
    if (shape == FORM_NATIONAL)
        return cue.directed || !cue.adjacent || !(cue.nearest & (HIPPO_CUE_RECORD | HIPPO_CUE_VERSION));
    bool labelled = cue.nearest == HIPPO_CUE_LINE && cue.adjacent && !cue.directed;
    if (after == HIPPO_CUE_OTHER || (!named && !labelled && cue.nearest != HIPPO_CUE_CALL)) return false;
    if (shape == FORM_BARE) {
        unsigned digits = run_digits(run, count);
        bool full = digits >= 10 && !(digits == 10 && run->digits[0] == '1'); /* that would be a time in seconds */
        return digits <= 12 && (named || cue.directed || (cue.adjacent && full));
    }
    /* Two numbers before a name are a house and a street. */
    bool street = count == 2 && has_separator(run, count, ' ') && scan_byte(scan, end) == ' ' &&
                  scan_is(scan, end + 1, HIPPO_CH_UPPER) && scan_is(scan, end + 2, HIPPO_CH_LOWER);
    return cue.adjacent || !street;
}

size_t hippo_digits_phone(hippo_scan *scan, const hippo_digits *run) {
    unsigned count = extent(run);
    size_t end = with_extension(scan, run->groups[count - 1].end);
    if (scan_is(scan, end, HIPPO_CH_WORD) || !is_phone(scan, run, count, end)) return 0;
    return hippo_scan_found(scan, run->start, end, HIPPO_PII_PHONE);
}

#include "memory/retrieval/dates.h"

#include "base/time.h"

#include <stdio.h>
#include <strings.h>
#include <time.h>

static const char *const months[] = {"january", "february",  "march",   "april",    "may",      "june", "july",
                                     "august",  "september", "october", "november", "december", NULL};
static const char *const weekdays[] = {"monday", "tuesday",  "wednesday", "thursday",
                                       "friday", "saturday", "sunday",    NULL};

/* A part that was not written is 0. */
typedef struct {
    int year, month, day;
} date;

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool is_letter(char c) {
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

static void advance(hippo_str *text, size_t len) {
    *text = (hippo_str){text->data + len, text->len - len};
}

static size_t span(hippo_str text, bool (*belongs)(char)) {
    size_t len = 0;
    while (len < text.len && belongs(text.data[len])) len++;
    return len;
}

static bool take_mark(hippo_str *text, const char *marks) {
    if (!text->len || !*text->data || !strchr(marks, *text->data)) return false;
    advance(text, 1);
    return true;
}

static void skip_marks(hippo_str *text, const char *marks) {
    while (take_mark(text, marks)) continue;
}

static bool take_number(hippo_str *text, size_t fewest, size_t most, int *out) {
    size_t len = span(*text, is_digit);
    if (len < fewest || len > most) return false;
    *out = 0;
    for (size_t i = 0; i < len; i++) *out = *out * 10 + text->data[i] - '0';
    advance(text, len);
    return true;
}

static bool take_word(hippo_str *text, const char *word) {
    size_t len = span(*text, is_letter);
    if (len != strlen(word) || strncasecmp(text->data, word, len) != 0) return false;
    advance(text, len);
    return true;
}

/* Takes one of `names`, whole or cut to three or four letters, and returns its number from 1, or 0. */
static int take_name(hippo_str *text, const char *const *names) {
    size_t len = span(*text, is_letter);
    for (int i = 0; len >= 3 && names[i]; i++) {
        if (strncasecmp(text->data, names[i], len) != 0 || (len > 4 && names[i][len])) continue;
        advance(text, len);
        return i + 1;
    }
    return 0;
}

static bool take_day(hippo_str *text, int *day) {
    if (!take_number(text, 1, 2, day)) return false;
    (void)(take_word(text, "st") || take_word(text, "nd") || take_word(text, "rd") || take_word(text, "th"));
    return true;
}

static void skip_gap(hippo_str *text) {
    skip_marks(text, " ,.-/");
    if (take_word(text, "of")) skip_marks(text, " ");
}

/* 2023-05-08, 2023/5/8, 2023-05, 2023. */
static bool take_year_first(hippo_str *text, date *out) {
    if (!take_number(text, 4, 4, &out->year)) return false;
    hippo_str rest = *text;
    if (take_mark(&rest, "-/.") && take_number(&rest, 1, 2, &out->month)) *text = rest;
    if (out->month && take_mark(&rest, "-/.") && take_number(&rest, 1, 2, &out->day)) *text = rest;
    return true;
}

/* 8.5.2023, which has the day first wherever it is used. */
static bool take_dotted(hippo_str *text, date *out) {
    return take_number(text, 1, 2, &out->day) && take_mark(text, ".") && take_number(text, 1, 2, &out->month) &&
           take_mark(text, ".") && take_number(text, 4, 4, &out->year);
}

/* 18/5/2023 and 5/18/2023, but not 5/8/2023. */
static bool take_slashed(hippo_str *text, date *out) {
    int first, second;
    if (!take_number(text, 1, 2, &first) || !take_mark(text, "/-") || !take_number(text, 1, 2, &second)) return false;
    out->day = first > second ? first : second;
    out->month = first + second - out->day;
    return (out->day > 12 || first == second) && take_mark(text, "/-") && take_number(text, 4, 4, &out->year);
}

/* 8th of May, 2023; May 8 2023; May 2023; 8 May; May. */
static bool take_named(hippo_str *text, date *out) {
    if (take_day(text, &out->day)) skip_gap(text);
    out->month = take_name(text, months);
    if (!out->month) return false;
    hippo_str rest = *text;
    skip_gap(&rest);
    if (!out->day && take_day(&rest, &out->day)) {
        *text = rest;
        skip_gap(&rest);
    }
    if (take_number(&rest, 4, 4, &out->year)) *text = rest;
    return true;
}

static bool take_date(hippo_str *text, date *out) {
    bool (*const forms[])(hippo_str *, date *) = {take_year_first, take_dotted, take_slashed, take_named};
    for (size_t i = 0; i < HIPPO_COUNT(forms); i++) {
        hippo_str rest = *text;
        *out = (date){0};
        if (!forms[i](&rest, out) || out->month > 12 || out->day > 31) continue;
        *text = rest;
        return true;
    }
    return false;
}

/* A month or day past the end carries over. */
static int64_t day_number(int year, int month, int day) {
    struct tm parts = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    return hippo_day_of(hippo_time_midnight(&parts) * 1000);
}

/* Rewrites the time of day and zone, which end the text, as ISO 8601. */
static bool rewrite_time(hippo_str text, char *out, size_t size) {
    int hour, minute = 0, second = 0;
    if (!take_number(&text, 1, 2, &hour)) return false;
    bool has_minute = take_mark(&text, ":");
    if (has_minute && !take_number(&text, 2, 2, &minute)) return false;
    if (take_mark(&text, ":") && !take_number(&text, 2, 2, &second)) return false;
    hippo_str fraction = {text.data, 0};
    if (take_mark(&text, ".,")) {
        advance(&text, span(text, is_digit));
        fraction.len = (size_t)(text.data - fraction.data);
    }
    skip_marks(&text, " ");
    bool afternoon = take_word(&text, "pm");
    if (afternoon || take_word(&text, "am")) {
        if (hour < 1 || hour > 12) return false;
        hour = hour % 12 + (afternoon ? 12 : 0);
    } else if (!has_minute) {
        return false;
    }
    skip_marks(&text, " ");
    (void)(take_word(&text, "utc") || take_word(&text, "gmt"));
    int len = snprintf(out, size, "T%02d:%02d:%02d%.*s%.*s", hour, minute, second, (int)fraction.len, fraction.data,
                       (int)text.len, text.data);
    return (size_t)len < size;
}

bool hippo_date_parse(hippo_str text, int64_t *out_ms, int64_t *day) {
    while (text.len && text.data[text.len - 1] == ' ') text.len--;
    skip_marks(&text, " ");
    if (take_name(&text, weekdays)) skip_gap(&text);
    date found;
    if (!take_date(&text, &found) || !found.year || !found.day) return false;
    char iso[80];
    size_t len = (size_t)snprintf(iso, sizeof iso, "%04d-%02d-%02d", found.year, found.month, found.day);
    if (text.len) {
        skip_marks(&text, " ,");
        if (take_word(&text, "at") || take_word(&text, "t")) skip_marks(&text, " ");
        if (!rewrite_time(text, iso + len, sizeof iso - len)) return false;
    }
    int64_t us;
    if (!hippo_time_parse(hippo_str_of(iso), &us)) return false;
    *out_ms = us / 1000;
    *day = day_number(found.year, found.month, found.day);
    return true;
}

static hippo_days days_of(date found) {
    int64_t first = day_number(found.year, found.month ? found.month : 1, found.day ? found.day : 1);
    if (found.day) return (hippo_days){first, first};
    return (hippo_days){first, day_number(found.year, found.month ? found.month + 1 : 13, 0)};
}

static bool is_word_byte(char c) {
    return is_letter(c) || is_digit(c);
}

static date date_of(int64_t day) {
    struct tm parts = hippo_time_split((int64_t)day * (HIPPO_DAY_MS / 1000));
    return (date){parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday};
}

/* Takes whole words, which `phrase` separates by single spaces, and the spaces after them. */
static bool take_phrase(hippo_str *text, const char *phrase) {
    hippo_str rest = *text;
    for (size_t len; *phrase; phrase += len + (phrase[len] == ' ')) {
        len = strcspn(phrase, " ");
        if (span(rest, is_letter) != len || strncasecmp(rest.data, phrase, len) != 0) return false;
        advance(&rest, len);
        skip_marks(&rest, " ");
    }
    *text = rest;
    return true;
}

/* Returns the number from 1 of the phrase that it took, or 0. */
static int take_one_of(hippo_str *text, const char *const *phrases) {
    for (int i = 0; phrases[i]; i++) {
        if (take_phrase(text, phrases[i])) return i + 1;
    }
    return 0;
}

typedef enum { NO_UNIT, DAY, WEEK, MONTH, YEAR, WEEKEND } unit;

static unit take_unit(hippo_str *text) {
    static const char *const singular[] = {"day", "week", "month", "year", "weekend", NULL};
    static const char *const plural[] = {"days", "weeks", "months", "years", "weekends", NULL};
    int found = take_one_of(text, singular);
    return (unit)(found ? found : take_one_of(text, plural));
}

static bool take_count(hippo_str *text, int *count) {
    static const char *const numbers[] = {"one",   "two",  "three", "four",   "five",   "six", "seven",
                                          "eight", "nine", "ten",   "eleven", "twelve", NULL};
    static const char *const vague[] = {"a couple of", "a few", NULL};
    if (take_number(text, 1, 3, count)) {
        skip_marks(text, " ");
        return true;
    }
    int few = take_one_of(text, vague);
    *count = few ? few + 1 : take_phrase(text, "a") ? 1 : take_one_of(text, numbers);
    return *count > 0;
}

static int64_t days_since_monday(int64_t day) {
    return ((day + 3) % 7 + 7) % 7; /* day 0 was a Thursday */
}

/* The day, week, month, year or weekend that is `back` before the one that holds `today`. */
static hippo_days period(unit size, int64_t back, int64_t today) {
    date now = date_of(today);
    int64_t monday = today - days_since_monday(today) - 7 * back;
    int month = now.month - (int)back;
    switch (size) {
    case WEEK: return (hippo_days){monday, monday + 6};
    case WEEKEND: return (hippo_days){monday + 5, monday + 6};
    case MONTH: return (hippo_days){day_number(now.year, month, 1), day_number(now.year, month + 1, 0)};
    case YEAR: return days_of((date){.year = now.year - (int)back});
    default: return (hippo_days){today - back, today - back};
    }
}

static bool take_relative(hippo_str *text, int64_t today, hippo_days *out) {
    static const char *const this_day[] = {"today", "tonight", "this morning", "this afternoon", "this evening", NULL};
    static const char *const day_before[] = {"yesterday", "last night", NULL};
    static const char *const leads[] = {"this", "last", "on", NULL};
    int back = take_phrase(text, "day before yesterday") ? 2 : take_one_of(text, day_before) ? 1 : 0;
    unit size = back || take_one_of(text, this_day) ? DAY : NO_UNIT;
    int lead = size ? 0 : take_one_of(text, leads), weekday = lead ? take_one_of(text, weekdays) : 0;
    if (weekday) {
        size = DAY;
        back = (int)(days_since_monday(today) - weekday + 7) % 7 + 1;
    } else if (lead) {
        size = lead == 3 ? NO_UNIT : take_unit(text);
        back = lead - 1;
        if (size == DAY) return false; /* "the last day of the trip" */
    } else if (!size && !(take_count(text, &back) && (size = take_unit(text)) && take_phrase(text, "ago"))) {
        return false;
    }
    *out = period(size, back, today);
    return size != NO_UNIT;
}

/* A lone month or year is a date only after a word that leads to one: not in "may I" or "order 2023". */
static bool take_absolute(hippo_str *text, bool introduced, int64_t today, hippo_days *out) {
    date found;
    if (!take_date(text, &found) || !(introduced || (found.month && (found.year || found.day)))) return false;
    if (!found.year) {
        found.year = date_of(today).year;
        if (days_of(found).first > today) found.year--;
    }
    *out = days_of(found);
    return true;
}

static hippo_str find_date(hippo_str text, bool relative, int64_t today, hippo_days *out) {
    for (bool introduced = false; text.len;) {
        hippo_str rest = text;
        if (relative ? take_relative(&rest, today, out) : take_absolute(&rest, introduced, today, out)) {
            return (hippo_str){text.data, (size_t)(rest.data - text.data)};
        }
        rest = text;
        introduced = take_word(&rest, "in") || take_word(&rest, "of") || take_word(&rest, "during");
        advance(&text, span(text, is_word_byte));
        while (text.len && !is_word_byte(*text.data)) advance(&text, 1);
    }
    return text;
}

hippo_str hippo_date_find(hippo_str text, int64_t today, hippo_days *out) {
    /* In "the last week of May" the month says more. */
    hippo_str words = find_date(text, false, today, out);
    return words.len ? words : find_date(text, true, today, out);
}

#include "base/time.h"

#include <stdio.h>
#include <time.h>

enum { US_PER_S = 1000000, DAY_S = 86400 };

static int64_t read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * US_PER_S + now.tv_nsec / 1000;
}

int64_t hippo_time_now_us(void) {
    return read_clock(CLOCK_REALTIME);
}

int64_t hippo_time_monotonic_us(void) {
    return read_clock(CLOCK_MONOTONIC);
}

static int64_t floor_divide(int64_t a, int64_t b) {
    return a / b - (a % b < 0);
}

/* Days from 1970-01-01 to the first of a month, from 0. Years are counted from March, so that a leap day comes last. */
static int64_t month_start(int64_t year, int64_t month) {
    int64_t years_over = floor_divide(month - 2, 12), from_march = month - 2 - 12 * years_over;
    year += years_over;
    int64_t leap_days = floor_divide(year, 4) - floor_divide(year, 100) + floor_divide(year, 400);
    return 365 * year + leap_days + (153 * from_march + 2) / 5 - 719468;
}

int64_t hippo_time_midnight(const struct tm *date) {
    return (month_start(date->tm_year + 1900, date->tm_mon) + date->tm_mday - 1) * DAY_S;
}

struct tm hippo_time_split(int64_t seconds) {
    int64_t day = floor_divide(seconds, DAY_S);
    int64_t year = 1969 + floor_divide(day * 400, 146097), month = 0; /* a year or two early, never late */
    while (month_start(year + 1, 0) <= day) year++;
    while (month_start(year, month + 1) <= day) month++;
    int of_day = (int)(seconds - day * DAY_S);
    return (struct tm){
        .tm_year = (int)(year - 1900),
        .tm_mon = (int)month,
        .tm_mday = (int)(day - month_start(year, month)) + 1,
        .tm_yday = (int)(day - month_start(year, 0)),
        .tm_wday = (int)(day + 4 - 7 * floor_divide(day + 4, 7)),
        .tm_hour = of_day / 3600,
        .tm_min = of_day / 60 % 60,
        .tm_sec = of_day % 60,
    };
}

static bool take(hippo_str *text, const char *one_of) {
    if (!text->len || !*text->data || !strchr(one_of, *text->data)) return false;
    *text = (hippo_str){text->data + 1, text->len - 1};
    return true;
}

static bool take_number(hippo_str *text, int digits, int most, int *out) {
    for (*out = 0; digits > 0; digits--) {
        if (!take(text, "0123456789")) return false;
        *out = *out * 10 + (text->data[-1] - '0');
    }
    return *out <= most;
}

/* Reads the time of day and the offset, as microseconds to add to midnight UTC. */
static bool take_time(hippo_str *text, int64_t *out_us) {
    int hour, minute, second = 0, fraction = 0;
    if (!take_number(text, 2, 23, &hour) || !take(text, ":") || !take_number(text, 2, 59, &minute)) return false;
    if (take(text, ":") && !take_number(text, 2, 60, &second)) return false;
    if (take(text, ".,")) {
        int scale = US_PER_S;
        while (take(text, "0123456789")) fraction += (scale /= 10) * (text->data[-1] - '0');
        if (scale == US_PER_S) return false;
    }
    if (take(text, "+-")) {
        int sign = text->data[-1] == '+' ? 1 : -1, hours, minutes = 0;
        if (!take_number(text, 2, 23, &hours)) return false;
        if ((take(text, ":") || text->len) && !take_number(text, 2, 59, &minutes)) return false;
        minute -= sign * (hours * 60 + minutes);
    } else {
        take(text, "Zz");
    }
    *out_us = (int64_t)((hour * 60 + minute) * 60 + second) * US_PER_S + fraction;
    return true;
}

bool hippo_time_parse(hippo_str text, int64_t *out_us) {
    int year, month, day;
    int64_t time_us = 0;
    if (!take_number(&text, 4, 9999, &year) || !take(&text, "-") || !take_number(&text, 2, 12, &month) ||
        !take(&text, "-") || !take_number(&text, 2, 31, &day)) {
        return false;
    }
    if ((take(&text, "Tt ") && !take_time(&text, &time_us)) || text.len) return false;
    struct tm date = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    int64_t midnight = hippo_time_midnight(&date);
    date = hippo_time_split(midnight);
    if (date.tm_mday != day || date.tm_mon != month - 1) return false; /* a day that does not exist has moved */
    *out_us = midnight * US_PER_S + time_us;
    return true;
}

size_t hippo_time_format(int64_t us, int digits, char out[HIPPO_TIME_TEXT_SIZE]) {
    int fraction = (int)((us % US_PER_S + US_PER_S) % US_PER_S);
    struct tm t = hippo_time_split(floor_divide(us, US_PER_S));
    int len = snprintf(out, HIPPO_TIME_TEXT_SIZE, "%04d-%02d-%02dT%02d:%02d:%02d.%06d", t.tm_year + 1900, t.tm_mon + 1,
                       t.tm_mday, t.tm_hour, t.tm_min, t.tm_sec, fraction);
    len -= digits ? 6 - digits : 7;
    out[len++] = 'Z';
    out[len] = '\0';
    return (size_t)len;
}

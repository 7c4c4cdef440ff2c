/* Dates as people write them. A form that could mean two days, such as 05/08/2023, is not read. */
#ifndef HIPPO_DATES_H
#define HIPPO_DATES_H

#include "base/buf.h"

enum { HIPPO_DAY_MS = 86400000 };

/* Days since 1970, both ends included. */
typedef struct {
    int64_t first, last;
} hippo_days;

static inline int64_t hippo_day_of(int64_t ms) {
    return ms / HIPPO_DAY_MS - (ms % HIPPO_DAY_MS < 0);
}

/* Reads a whole text as a day with an optional time and zone, in UTC unless it has one. `day` is the day as written. */
bool hippo_date_parse(hippo_str text, int64_t *out_ms, int64_t *day);

/* Finds the first day, week, month or year that `text` names, by the calendar or counted back from `today`: yesterday,
 * last Friday, three weeks ago. Without a year, a date is the latest that starts by `today`. Returns the words that
 * name it, which are empty if there are none. */
hippo_str hippo_date_find(hippo_str text, int64_t today, hippo_days *out);

#endif

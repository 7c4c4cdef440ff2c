/* Clocks, and instants as ISO 8601 text. The host's zone is never consulted. */
#ifndef HIPPO_TIME_H
#define HIPPO_TIME_H

#include "base/buf.h"

#include <time.h>

/* Microseconds since 1970 UTC. */
int64_t hippo_time_now_us(void);
int64_t hippo_time_monotonic_us(void);

/* timegm and gmtime_r, which on a 32-bit system end in 2038. The first takes any month and day, and no time of day. */
int64_t hippo_time_midnight(const struct tm *date);
struct tm hippo_time_split(int64_t seconds);

/* Reads a date, or a date and time with optional seconds, fraction and offset. No offset means UTC. */
bool hippo_time_parse(hippo_str text, int64_t *out_us);

enum { HIPPO_TIME_TEXT_SIZE = 40 };

/* Writes 2026-03-10T23:30:00Z, with `digits` (0 to 6) of fraction. Returns the length. */
size_t hippo_time_format(int64_t us, int digits, char out[HIPPO_TIME_TEXT_SIZE]);

#endif

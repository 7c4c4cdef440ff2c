/* A status with the message that explains it. */
#ifndef HIPPO_ERROR_H
#define HIPPO_ERROR_H

#include "hippodb_agent.h"

#define HIPPO_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#define HIPPO_COUNT(array) (sizeof(array) / sizeof((array)[0]))

typedef struct {
    hippo_status status;
    char message[508];
} hippo_error;

/* Fills `error`, which may be NULL, and returns `status`. A long message is cut. */
hippo_status hippo_fail(hippo_error *error, hippo_status status, const char *format, ...) HIPPO_PRINTF(3);
hippo_status hippo_fail_no_memory(hippo_error *error);

/* The inverse of hippo_status_name; HIPPO_ERROR for any other code. */
hippo_status hippo_status_from_name(const char *name);

#endif

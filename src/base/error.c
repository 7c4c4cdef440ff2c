#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const char *const NAMES[] = {
    [HIPPO_OK] = "ok",
    [HIPPO_ERROR] = "error",
    [HIPPO_NO_MEMORY] = "no_memory",
    [HIPPO_MISUSE] = "misuse",
    [HIPPO_INVALID] = "invalid",
    [HIPPO_NOT_FOUND] = "not_found",
    [HIPPO_IO] = "io",
    [HIPPO_BUSY] = "busy",
    [HIPPO_CONFLICT] = "conflict",
    [HIPPO_CANCELLED] = "cancelled",
    [HIPPO_TOO_LARGE] = "too_large",
    [HIPPO_UNSUPPORTED] = "unsupported",
    [HIPPO_SCRIPT] = "script",
    [HIPPO_CONFIG] = "config",
    [HIPPO_TIMEOUT] = "timeout",
    [HIPPO_CONNECTION] = "connection",
    [HIPPO_AUTH] = "auth",
    [HIPPO_RATE_LIMIT] = "rate_limit",
    [HIPPO_OVERLOADED] = "overloaded",
    [HIPPO_CONTEXT_WINDOW] = "context_window",
    [HIPPO_BAD_REQUEST] = "bad_request",
    [HIPPO_FORBIDDEN] = "forbidden",
    [HIPPO_FABRIC_NOT_FOUND] = "fabric_not_found",
    [HIPPO_CAPABILITY_REMOVED] = "capability_removed",
};

const char *hippo_status_name(hippo_status status) {
    return NAMES[(size_t)status < HIPPO_COUNT(NAMES) ? status : HIPPO_ERROR];
}

hippo_status hippo_status_from_name(const char *name) {
    for (size_t i = HIPPO_ERROR; i < HIPPO_COUNT(NAMES); i++) {
        if (strcmp(name, NAMES[i]) == 0) return (hippo_status)i;
    }
    return HIPPO_ERROR;
}

hippo_status hippo_fail(hippo_error *error, hippo_status status, const char *format, ...) {
    if (!error) return status;
    va_list args;
    va_start(args, format);
    vsnprintf(error->message, sizeof error->message, format, args);
    va_end(args);
    error->status = status;
    return status;
}

hippo_status hippo_fail_no_memory(hippo_error *error) {
    return hippo_fail(error, HIPPO_NO_MEMORY, "out of memory");
}

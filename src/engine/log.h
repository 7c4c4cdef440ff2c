/* A log file that rotates by size. It is made, owner-only, by its first line. */
#ifndef HIPPO_LOG_H
#define HIPPO_LOG_H

#include "engine/shared.h"

typedef struct {
    hippo_shared shared;
    int fd;
    hippo_list in_open; /* in the engine's open_logs while `fd` is open */
    int64_t size, max_bytes;
    int backups;
    char path[];
} hippo_log;

/* A reference to release with hippo_shared_release, or NULL when out of memory. With `max_bytes` 0 it never rotates. */
hippo_log *hippo_log_open(hippo_engine *engine, const char *path, int64_t max_bytes, int backups);

/* Writes one line: the time in UTC, the level and the message, with its control characters escaped. */
hippo_status hippo_log_write(hippo_log *log, const char *level, hippo_str message, hippo_error *error);

#endif

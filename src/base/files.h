/* Files that hold users' data, which only their owner may read. */
#ifndef HIPPO_FILES_H
#define HIPPO_FILES_H

#include "base/error.h"

/* Reports errno as "cannot VERB PATH: reason". */
hippo_status hippo_fail_errno(hippo_error *error, const char *verb, const char *path);

/* Makes the missing folders above `path`, owner-only. */
hippo_status hippo_make_parents(const char *path, hippo_error *error);

/* Opens `path` with open(2) `flags`, first making it and its folders, owner-only, if they are missing. -1 on failure.
 * Never use it on a database that SQLite may have open: closing the descriptor would drop SQLite's locks. */
int hippo_open_private(const char *path, int flags, hippo_error *error);

/* Makes an empty owner-only file and its folders, unless `path` exists. Safe before sqlite3_open, whose side files
 * take the same mode. */
hippo_status hippo_create_private(const char *path, hippo_error *error);

#endif

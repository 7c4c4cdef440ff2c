/* Files under a root folder, reached without following any link, so that no path and no race leads outside it. */
#ifndef HIPPO_BENEATH_H
#define HIPPO_BENEATH_H

#include "base/buf.h"

/* `path` is relative to `root` and has no ".." in it. Only a regular file with a single name is accepted: a second
 * name, which is a hard link, could lie outside the root. */
hippo_status hippo_beneath_read(const char *root, const char *path, size_t max_bytes, hippo_buf *out,
                                hippo_error *error);

/* Makes missing folders. Space is reserved first, so a full disk leaves the old contents. */
hippo_status hippo_beneath_write(const char *root, const char *path, hippo_str bytes, bool append, hippo_error *error);

#endif

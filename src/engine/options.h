/* The structs of the public header, which begin with their size. */
#ifndef HIPPO_OPTIONS_H
#define HIPPO_OPTIONS_H

#include "base/error.h"

/* Copies a caller's struct into ours. One from an older header is shorter, and the rest is zeroed. One from a newer
 * header is longer, and is HIPPO_UNSUPPORTED if it sets a field that this release lacks. */
hippo_status hippo_options_read(void *ours, size_t size, const void *theirs, hippo_error *error);

#endif

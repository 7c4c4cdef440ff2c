/* The embedded store: one SQLite file a fabric, worked on by the store's own threads. */
#ifndef HIPPO_EMBEDDED_H
#define HIPPO_EMBEDDED_H

#include "memory/memory.h"
#include "net/loop.h"

/* Touches no file and starts no thread before the first call. With a NULL `dir`, fabrics live in memory until closed.
 */
hippo_status hippo_memory_embedded_open(hippo_loop *loop, const char *dir, hippo_memory **out, hippo_error *error);

#endif

/* The memory interface over HTTP: a HippoDb engine, its manager, or `hippo memory serve`.
 *
 * Only a request that cannot have reached the server is sent again, so no write happens twice. */
#ifndef HIPPO_MEMORY_REMOTE_H
#define HIPPO_MEMORY_REMOTE_H

#include "memory/memory.h"
#include "net/loop.h"

/* All is copied. Zero means the default. */
typedef struct {
    const char *url;     /* http or https; a path prefix is kept */
    const char *api_key; /* none */
    const char *ca_file, *proxy;
    uint64_t timeout_ms;         /* of a whole call, with its retries; 60 s */
    uint64_t connect_timeout_ms; /* of each attempt; 10 s */
} hippo_memory_remote_options;

/* Sends nothing. The caller owns *out until hippo_memory_close. */
hippo_status hippo_memory_remote_open(hippo_loop *loop, const hippo_memory_remote_options *options, hippo_memory **out,
                                      hippo_error *error);

#endif

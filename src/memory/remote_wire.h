/* The HippoDb protocol as a client sees it: a call becomes a request, and a response becomes a status and JSON. */
#ifndef HIPPO_MEMORY_REMOTE_WIRE_H
#define HIPPO_MEMORY_REMOTE_WIRE_H

#include "base/buf.h"
#include "memory/memory.h"

/* Zero is empty. */
typedef struct {
    hippo_memory_op op;
    const char *fabric; /* borrowed; NULL on a route outside any fabric */
    bool standard;      /* a HippoDb engine has the route */
    hippo_buf target;   /* path and query */
    hippo_buf body;     /* empty if there is none */
} hippo_wire_request;

/* Replaces what `request` held. */
hippo_status hippo_wire_encode(hippo_wire_request *request, hippo_memory_op op, const char *fabric, hippo_str input,
                               hippo_error *error);
void hippo_wire_request_free(hippo_wire_request *request);

/* Appends the call's output to `out`. Sets *unsure for a 404 that does not say whether the fabric is what is missing.
 */
hippo_memory_status hippo_wire_decode(const hippo_wire_request *request, int http_status, hippo_str body,
                                      hippo_buf *out, bool *unsure);

/* Whether a reply to list_fabrics proves that `fabric` is gone. An empty list does not: a manager gives one to a caller
 * that it lets in without a key. */
bool hippo_wire_listing_lacks(hippo_str listing, const char *fabric);

/* Replaces the contents of `out` with {"error": message}. */
void hippo_wire_write_error(hippo_buf *out, const char *format, ...) HIPPO_PRINTF(2);
void hippo_wire_write_lost_fabric(hippo_buf *out, const char *fabric);

#endif

/* An incremental parser of Server-Sent Events, as the HTML standard defines them. */
#ifndef HIPPO_SSE_H
#define HIPPO_SSE_H

#include "base/buf.h"

/* Borrowed until the callback returns. */
typedef struct {
    hippo_str name; /* empty for a plain message */
    hippo_str data;
    hippo_str id;     /* the last one that the stream gave */
    int64_t retry_ms; /* likewise; 0 if none */
} hippo_sse_event;

/* Zero it, then set the first three fields. */
typedef struct {
    void (*on_event)(const hippo_sse_event *event, void *data);
    void *data;
    size_t max_bytes; /* of one event */

    hippo_sse_event event; /* its name and data point into the input for as long as they can */
    hippo_buf line, name, text, id;
    bool started, after_cr, has_data;
} hippo_sse;

/* Calls on_event for each event that `bytes` completes. After a failure the parser can only be freed. */
hippo_status hippo_sse_feed(hippo_sse *sse, hippo_str bytes, hippo_error *error);

void hippo_sse_free(hippo_sse *sse);

#endif

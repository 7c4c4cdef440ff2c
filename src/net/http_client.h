/* HTTP requests on libcurl, with reused connections, checked TLS and HTTP/2. Redirects are never followed, proxies in
 * the environment are ignored, and a request that may have reached the server is never sent again. */
#ifndef HIPPO_HTTP_CLIENT_H
#define HIPPO_HTTP_CLIENT_H

#include "base/buf.h"
#include "net/loop.h"

typedef struct hippo_http hippo_http;

/* All is copied. Zero means the default. */
typedef struct {
    const char *method; /* GET, or POST with a body */
    const char *url;
    hippo_str headers;     /* lines of "Name: value\n", built with hippo_http_add_header */
    const hippo_str *body; /* pieces to join */
    size_t body_count;
    bool lends_body; /* it is one piece, which stays until hippo_http_free() and so is not copied */
    const char *proxy, *ca_file;
    /* Both or neither. The request is signed with SigV4 for "aws:amz:REGION:SERVICE", with "KEY_ID:SECRET". */
    const char *aws_scope, *aws_keys;
    uint64_t connect_timeout_ms;    /* 10 s */
    uint64_t first_byte_timeout_ms; /* until the body's first byte; no limit */
    uint64_t idle_timeout_ms;       /* between later bytes; no limit */
    uint64_t timeout_ms;            /* in all; no limit */
    size_t max_bytes;               /* of body held at once; 64 MiB */
    /* Sending it twice does no harm, so it may go again if a reused connection turns out to be dead. */
    bool repeatable;

    /* The callbacks run outside libcurl, never inside hippo_http_start, and may free the transfer.
     * With on_data the body streams, and the bytes are borrowed for the call; it also comes, perhaps with no bytes,
     * when the headers are in. Without on_data, the body is kept for hippo_http_body. */
    void (*on_data)(hippo_http *http, hippo_str bytes, void *data);
    /* Runs once, unless the transfer is freed first. `error` is NULL when a whole response came, whatever its status.
     */
    void (*on_done)(hippo_http *http, const hippo_error *error, void *data);
    void *data;
} hippo_http_request;

/* Appends a header line. Refuses a bad name, and a value with a line break or NUL. */
hippo_status hippo_http_add_header(hippo_buf *headers, hippo_str name, hippo_str value, hippo_error *error);

/* The caller owns *out until hippo_http_free. Error messages name the host but never the path, query or credentials. */
hippo_status hippo_http_start(hippo_loop *loop, const hippo_http_request *request, hippo_http **out,
                              hippo_error *error);

/* Stops the transfer if it still runs, which closes its connection. Takes NULL. */
void hippo_http_free(hippo_http *http);

/* 0 until the response begins. */
int hippo_http_status(const hippo_http *http);

/* Takes the first header off `rest`, which starts as hippo_http_headers(). Names are in lower case. */
bool hippo_http_next_header(hippo_str *rest, hippo_str *name, hippo_str *value);
hippo_str hippo_http_headers(const hippo_http *http);

hippo_str hippo_http_body(const hippo_http *http);

/* After a failure: whether the server may have received the request. */
bool hippo_http_was_sent(const hippo_http *http);

/* Closes the idle connections. Every transfer has been freed. */
void hippo_http_client_close(hippo_loop *loop);

#endif

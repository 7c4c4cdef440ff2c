/* An HTTP/1.1 server: libmicrohttpd, run from our loop. Loop thread only. */
#ifndef HIPPO_HTTP_SERVER_H
#define HIPPO_HTTP_SERVER_H

#include "base/buf.h"
#include "net/loop.h"

typedef struct hippo_http_server hippo_http_server;

/* One request and its response. */
typedef struct hippo_exchange hippo_exchange;

typedef struct {
    const char *host;
    uint16_t port;             /* 0 picks a free one */
    size_t max_connections;    /* at the limit, the one that has waited longest without a request is dropped */
    size_t max_body_bytes;     /* of one request */
    size_t max_upload_bytes;   /* of all the large bodies being received */
    size_t max_queued_bytes;   /* of a stream whose client has stopped reading; 32 times this while it reads */
    size_t request_timeout_ms; /* to send a request; a body earns more time as it arrives */
    size_t idle_timeout_ms;    /* between requests, and for a client that reads nothing */
    /* Told when there is a request to take. It must only set flags and defer work. */
    void (*on_arrival)(void *data);
    void *data;
} hippo_http_server_options;

hippo_status hippo_http_server_open(hippo_loop *loop, const hippo_http_server_options *options, hippo_http_server **out,
                                    hippo_error *error);

/* Drops every connection. Exchanges stay valid until released. Safe with NULL. */
void hippo_http_server_close(hippo_http_server *server);

/* The oldest request that has arrived whole, or NULL. The caller owns it until hippo_exchange_release. */
hippo_exchange *hippo_http_server_take(hippo_http_server *server);

typedef struct {
    char host[INET6_ADDRSTRLEN]; /* the address that was bound, in numbers */
    uint16_t port;
    size_t connections;
    size_t exchanges; /* requests that have arrived and whose responses are not yet all sent */
} hippo_http_server_info;

const hippo_http_server_info *hippo_http_server_describe(const hippo_http_server *server);

typedef struct {
    hippo_str method;
    hippo_str target;  /* path and query, as sent */
    hippo_str headers; /* name, NUL, value, NUL and so on, with names in lower case */
    hippo_str body;
} hippo_http_incoming;

/* Borrowed until the exchange is released or the request discarded, which a long response should do early. */
hippo_http_incoming hippo_exchange_request(const hippo_exchange *exchange);
void hippo_exchange_discard_request(hippo_exchange *exchange);

/* Answers, once. `headers` has the form above. With `body` the response is whole; with NULL it is a stream, to be
 * written and finished. HIPPO_INVALID for a header that would break the message. */
hippo_status hippo_exchange_respond(hippo_exchange *exchange, unsigned status, hippo_str headers,
                                    const hippo_str *body);

/* Queues bytes on a stream. False if the client has left, or was dropped now for being too far behind. */
bool hippo_exchange_write(hippo_exchange *exchange, hippo_str bytes);
void hippo_exchange_finish(hippo_exchange *exchange);

/* Breaks the connection, after what a stream has queued, so that the client can tell that the response was cut. */
void hippo_exchange_abort(hippo_exchange *exchange);

/* Whether the response has been sent in full, or never will be. */
bool hippo_exchange_closed(const hippo_exchange *exchange);
/* Whether all that was given so far has gone to the socket. */
bool hippo_exchange_flushed(const hippo_exchange *exchange);

/* `on_change` is told when the exchange closes and, `for_flush`, when it is next flushed. It must only set flags and
 * defer work. */
void hippo_exchange_watch(hippo_exchange *exchange, bool for_flush, void (*on_change)(void *data), void *data);

/* Gives the exchange up, aborting an unfinished response. Safe with NULL. */
void hippo_exchange_release(hippo_exchange *exchange);

#endif

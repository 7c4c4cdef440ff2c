/* Makes requests to one HTTPS server share its HTTP/2 connections. When those are full, libcurl opens another for each
 * request that comes before the first of them is ready. So requests go to libcurl one at a time, each when the one
 * before has a connection, unless the server turns out to need a connection for each. */
#ifndef HIPPO_HTTP_ORIGINS_H
#define HIPPO_HTTP_ORIGINS_H

#include "net/loop.h"

/* A request's place at its server. Every function but the first does nothing to one that has not joined. */
typedef struct hippo_http_place {
    struct hippo_http_origin *origin;
    hippo_list in_waiting;
    void (*admit)(struct hippo_http_place *place);
} hippo_http_place;

/* `admit` is called from the loop when the request may start. Requests with the same `key` can share a connection.
 * False if out of memory. */
bool hippo_http_origin_join(hippo_loop *loop, hippo_list *origins, uint64_t key, hippo_http_place *place);

void hippo_http_origin_connected(hippo_http_place *place, bool is_new_connection);

/* Says whether the server shares connections: by its answer's version, and no if it cannot be reached. */
void hippo_http_origin_shares(hippo_http_place *place, bool shares);

void hippo_http_origin_leave(hippo_http_place *place);

#endif

/* What the files of the HTTP server share. */
#ifndef HIPPO_HTTP_SERVER_INTERNAL_H
#define HIPPO_HTTP_SERVER_INTERNAL_H

#include "net/dynamic.h"
#include "net/http_server.h"

#include <microhttpd.h>

/* clang-format off */
#define HIPPO_MHD_FUNCTIONS(X) \
    X(MHD_add_response_header) X(MHD_create_response_from_buffer) X(MHD_create_response_from_callback) \
    X(MHD_destroy_response) X(MHD_get_connection_info) X(MHD_get_connection_values) \
    X(MHD_get_daemon_info) X(MHD_get_timeout) X(MHD_lookup_connection_value) \
    X(MHD_queue_response) X(MHD_resume_connection) X(MHD_run) \
    X(MHD_start_daemon) X(MHD_stop_daemon) X(MHD_suspend_connection)
/* clang-format on */

/* Filled in when the first server opens. */
extern struct hippo_mhd_library { HIPPO_MHD_FUNCTIONS(HIPPO_DYNAMIC_MEMBER) } hippo_mhd;

struct hippo_http_server {
    hippo_loop *loop;
    hippo_http_server_options options;
    hippo_http_server_info info;
    struct MHD_Daemon *daemon;
    uv_poll_t poll; /* on the daemon's epoll descriptor */
    hippo_timer *timer;
    hippo_work pump;    /* runs the daemon: once for all that a pass of the loop has queued */
    hippo_list waiting; /* connections without a whole request, oldest first */
    hippo_list active;  /* the others */
    hippo_list arrived; /* exchanges not yet taken */
    hippo_list lingering;
    size_t lingering_count;
    size_t upload_bytes;
    size_t accepted; /* in this run of the daemon */
};

typedef struct {
    hippo_list link;
    hippo_http_server *server;
    struct MHD_Connection *mhd;
    hippo_exchange *exchange;
    hippo_timer *deadline;
    uv_poll_t poll; /* the daemon does not watch a suspended connection */
    int fd;
    bool suspended, has_poll, refused;
} hippo_http_connection;

hippo_http_connection *hippo_http_connection_of(struct MHD_Connection *mhd);

/* Takes the connection out of the daemon's hands until it is woken. Only inside the daemon's callbacks. */
void hippo_http_connection_suspend(hippo_http_connection *connection);
void hippo_http_connection_wake(hippo_http_connection *connection);
void hippo_http_connection_drop(hippo_http_connection *connection);

/* A whole request has arrived, so the deadline is off and the client's leaving is noticed. */
void hippo_http_connection_begin(hippo_http_connection *connection);
void hippo_http_connection_end(hippo_http_connection *connection);

/* While `blocked`, the exchange is flushed when the socket has room, and dropped if that takes the idle timeout. */
void hippo_http_connection_await_room(hippo_http_connection *connection, bool blocked);

/* Keeps a copy of a socket that the daemon is closing open for a moment, if there is room. */
void hippo_http_linger(hippo_http_server *server, int fd);
void hippo_http_linger_end_all(hippo_http_server *server);

/* The daemon's callbacks for a request. */
void *hippo_exchange_on_target(void *server, const char *target, struct MHD_Connection *mhd);
enum MHD_Result hippo_exchange_on_access(void *server, struct MHD_Connection *mhd, const char *path, const char *method,
                                         const char *version, const char *upload, size_t *upload_len, void **slot);

/* Sends what a stream has queued, as far as the socket takes it. */
void hippo_exchange_flush(hippo_exchange *exchange);

/* Ends the connection's exchange, if it has one. */
void hippo_exchange_detach(hippo_http_connection *connection);

#endif

#include "net/http_server_internal.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    CONNECTION_BYTES = 16 * 1024, /* the daemon's buffer, which a request's line and headers must fit */
    SPARE_CONNECTIONS = 16,       /* so that a newcomer is let in while the one that it displaced is closing */
    ACCEPTS_PER_RUN = 10,
};

/* Connections */

hippo_http_connection *hippo_http_connection_of(struct MHD_Connection *mhd) {
    return hippo_mhd.MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static int socket_of(struct MHD_Connection *mhd) {
    return hippo_mhd.MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

void hippo_http_connection_suspend(hippo_http_connection *connection) {
    connection->suspended = true;
    hippo_mhd.MHD_suspend_connection(connection->mhd);
}

void hippo_http_connection_wake(hippo_http_connection *connection) {
    if (!connection->suspended) return;
    connection->suspended = false;
    hippo_mhd.MHD_resume_connection(connection->mhd);
    hippo_defer(connection->server->loop, &connection->server->pump);
}

void hippo_http_connection_drop(hippo_http_connection *connection) {
    /* The daemon owns the socket, and closes it on seeing this. Without lingering, unread output is freed too. */
    setsockopt(connection->fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
    shutdown(connection->fd, SHUT_RDWR);
    hippo_exchange_detach(connection);
    hippo_list_remove(&connection->link);
    hippo_http_connection_wake(connection);
}

static void on_deadline(void *connection) {
    hippo_http_connection_drop(connection);
}

static void on_socket(uv_poll_t *poll, int status, int events) {
    hippo_http_connection *connection = poll->data;
    if (status < 0 || (events & UV_DISCONNECT))
        hippo_http_connection_drop(connection);
    else
        hippo_exchange_flush(connection->exchange);
}

void hippo_http_connection_await_room(hippo_http_connection *connection, bool blocked) {
    if (connection->has_poll) uv_poll_start(&connection->poll, UV_DISCONNECT | (blocked ? UV_WRITABLE : 0), on_socket);
    if (blocked)
        hippo_timer_start(connection->deadline, connection->server->options.idle_timeout_ms);
    else
        hippo_timer_stop(connection->deadline);
}

static void move_to(hippo_list *list, hippo_http_connection *connection) {
    hippo_list_remove(&connection->link);
    hippo_list_push(list, &connection->link);
}

void hippo_http_connection_begin(hippo_http_connection *connection) {
    hippo_http_server *server = connection->server;
    server->info.exchanges++;
    move_to(&server->active, connection);
    hippo_timer_stop(connection->deadline);
    if (!connection->has_poll) {
        connection->has_poll = uv_poll_init(&server->loop->uv, &connection->poll, connection->fd) == 0;
        connection->poll.data = connection;
    }
    if (connection->has_poll) uv_poll_start(&connection->poll, UV_DISCONNECT, on_socket);
}

void hippo_http_connection_end(hippo_http_connection *connection) {
    hippo_http_server *server = connection->server;
    server->info.exchanges--;
    move_to(&server->waiting, connection);
    hippo_timer_start(connection->deadline, server->options.idle_timeout_ms);
    if (connection->has_poll) uv_poll_stop(&connection->poll);
}

static hippo_http_connection *connection_new(hippo_http_server *server, struct MHD_Connection *mhd) {
    hippo_http_connection *connection = calloc(1, sizeof *connection);
    if (connection) connection->deadline = hippo_timer_new(server->loop, on_deadline, connection);
    if (!connection || !connection->deadline) {
        free(connection);
        shutdown(socket_of(mhd), SHUT_RDWR);
        return NULL;
    }
    server->accepted++;
    connection->server = server;
    connection->mhd = mhd;
    connection->fd = socket_of(mhd);
    hippo_list_push(&server->waiting, &connection->link);
    hippo_timer_start(connection->deadline, server->options.request_timeout_ms);
    /* If every other connection is at work, the oldest one waiting is this one. */
    if (++server->info.connections > server->options.max_connections)
        hippo_http_connection_drop(HIPPO_CONTAINER(server->waiting.next, hippo_http_connection, link));
    return connection;
}

static void on_handle_closed(uv_handle_t *handle) {
    free(handle->data);
}

static void connection_free(hippo_http_connection *connection) {
    hippo_exchange_detach(connection);
    if (connection->refused) hippo_http_linger(connection->server, connection->fd);
    connection->server->info.connections--;
    hippo_list_remove(&connection->link);
    hippo_timer_free(connection->deadline);
    if (connection->has_poll)
        uv_close((uv_handle_t *)&connection->poll, on_handle_closed);
    else
        free(connection);
}

static void on_connection(void *server, struct MHD_Connection *mhd, void **slot,
                          enum MHD_ConnectionNotificationCode code) {
    if (code == MHD_CONNECTION_NOTIFY_STARTED)
        *slot = connection_new(server, mhd);
    else if (*slot)
        connection_free(*slot);
}

static void on_completed(void *server, struct MHD_Connection *mhd, void **slot, enum MHD_RequestTerminationCode code) {
    (void)server, (void)slot, (void)code;
    hippo_http_connection *connection = hippo_http_connection_of(mhd);
    if (connection) hippo_exchange_detach(connection);
}

/* The daemon */

static void pump(hippo_work *work) {
    hippo_http_server *server = HIPPO_CONTAINER(work, hippo_http_server, pump);
    server->accepted = 0;
    hippo_mhd.MHD_run(server->daemon);
    MHD_UNSIGNED_LONG_LONG timeout_ms;
    bool has_timeout = hippo_mhd.MHD_get_timeout(server->daemon, &timeout_ms) == MHD_YES;
    /* The daemon accepts only a few in a run. On a busy loop, the rest would wait a long pass for each few. */
    if (server->accepted >= ACCEPTS_PER_RUN || (has_timeout && timeout_ms == 0))
        hippo_defer(server->loop, work);
    else if (has_timeout)
        hippo_timer_start(server->timer, timeout_ms);
    else
        hippo_timer_stop(server->timer);
}

static void on_timer(void *data) {
    hippo_http_server *server = data;
    hippo_defer(server->loop, &server->pump);
}

static void on_ready(uv_poll_t *poll, int status, int events) {
    (void)status, (void)events;
    on_timer(poll->data);
}

static int listen_at(const struct addrinfo *address) {
    int fd = socket(address->ai_family, SOCK_STREAM, 0);
    if (fd < 0) return -errno;
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    fcntl(fd, F_SETFL, O_NONBLOCK);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(fd, address->ai_addr, address->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0) return fd;
    int failure = -errno;
    close(fd);
    return failure;
}

static void describe_socket(int fd, hippo_http_server_info *info) {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } bound = {0};
    socklen_t len = sizeof bound;
    getsockname(fd, &bound.any, &len);
    uv_ip_name(&bound.any, info->host, sizeof info->host);
    info->port = ntohs(bound.any.sa_family == AF_INET6 ? bound.v6.sin6_port : bound.v4.sin_port);
}

/* The listening socket, or -1. The daemon could make it, but would not say why it failed. */
static int listen_on(const char *host, unsigned port, hippo_error *error) {
    char service[8];
    (void)snprintf(service, sizeof service, "%u", port);
    struct addrinfo *addresses;
    int rc = getaddrinfo(host, service, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &addresses);
    if (rc) {
        hippo_fail(error, HIPPO_IO, "cannot listen on %s: %s", host, gai_strerror(rc));
        return -1;
    }
    int fd = -EADDRNOTAVAIL;
    for (struct addrinfo *at = addresses; at && (fd == -EADDRNOTAVAIL || fd == -EAFNOSUPPORT); at = at->ai_next)
        fd = listen_at(at);
    freeaddrinfo(addresses);
    if (fd >= 0) return fd;
    hippo_fail(error, HIPPO_IO, "cannot listen on %s port %u: %s", host, port, uv_strerror(fd));
    return -1;
}

static struct MHD_Daemon *start_daemon(hippo_http_server *server, int fd) {
    const hippo_http_server_options *options = &server->options;
    struct MHD_OptionItem items[] = {
        {MHD_OPTION_LISTEN_SOCKET, fd, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, (intptr_t)options->max_connections + SPARE_CONNECTIONS, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_BYTES, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, (intptr_t)(options->idle_timeout_ms + 999) / 1000, NULL},
        {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)on_connection, server},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)on_completed, server},
        {MHD_OPTION_URI_LOG_CALLBACK, (intptr_t)hippo_exchange_on_target, server},
        {MHD_OPTION_END, 0, NULL},
    };
    return hippo_mhd.MHD_start_daemon(MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, hippo_exchange_on_access,
                                      server, MHD_OPTION_ARRAY, items, MHD_OPTION_END);
}

struct hippo_mhd_library hippo_mhd;
static hippo_error load_failure;

static void load_library(void) {
    hippo_dynamic_open("libmicrohttpd.so.12", HIPPO_MHD_FUNCTIONS(HIPPO_DYNAMIC_NAME), &hippo_mhd, &load_failure);
}

hippo_status hippo_http_server_open(hippo_loop *loop, const hippo_http_server_options *options, hippo_http_server **out,
                                    hippo_error *error) {
    *out = NULL;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_library);
    if (load_failure.status != HIPPO_OK) return hippo_fail(error, load_failure.status, "%s", load_failure.message);
    hippo_http_server *server = calloc(1, sizeof *server);
    if (!server) return hippo_fail_no_memory(error);
    *server = (hippo_http_server){.loop = loop, .options = *options, .pump.run = pump};
    server->options.host = NULL; /* borrowed */
    hippo_list_init(&server->waiting);
    hippo_list_init(&server->active);
    hippo_list_init(&server->arrived);
    hippo_list_init(&server->lingering);

    int fd = listen_on(options->host, options->port, error);
    if (fd < 0) goto fail;
    describe_socket(fd, &server->info);
    server->daemon = start_daemon(server, fd); /* which now owns the socket */
    server->timer = hippo_timer_new(loop, on_timer, server);
    if (!server->daemon || !server->timer ||
        uv_poll_init(&loop->uv, &server->poll,
                     hippo_mhd.MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd)) {
        hippo_fail(error, HIPPO_IO, "cannot start the HTTP server: out of descriptors or memory");
        goto fail;
    }
    server->poll.data = server;
    uv_poll_start(&server->poll, UV_READABLE, on_ready);
    hippo_defer(loop, &server->pump);
    *out = server;
    return HIPPO_OK;
fail:
    if (server->daemon) hippo_mhd.MHD_stop_daemon(server->daemon);
    hippo_timer_free(server->timer);
    free(server);
    return HIPPO_IO;
}

void hippo_http_server_close(hippo_http_server *server) {
    if (!server) return;
    /* The daemon aborts the process if it is stopped with a connection suspended. */
    HIPPO_LIST_EACH(link, &server->active) {
        hippo_http_connection_wake(HIPPO_CONTAINER(link, hippo_http_connection, link));
    }
    uv_close((uv_handle_t *)&server->poll, on_handle_closed);
    hippo_mhd.MHD_stop_daemon(server->daemon);
    hippo_http_linger_end_all(server);
    hippo_defer_cancel(&server->pump);
    hippo_timer_free(server->timer);
}

const hippo_http_server_info *hippo_http_server_describe(const hippo_http_server *server) {
    return &server->info;
}

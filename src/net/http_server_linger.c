/* Closing a socket with unread input resets it, and a client that is still sending a body never sees why it was
 * refused. So such a socket stays open a moment longer, and its input is thrown away. */
#include "net/http_server_internal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { LINGER_MS = 2000, MAX_LINGERING = 64, DISCARD_BYTES = 32 * 1024 };

typedef struct {
    hippo_list link;
    hippo_http_server *server;
    hippo_timer *deadline;
    uv_poll_t poll;
    int fd;
} lingering;

static void on_closed(uv_handle_t *handle) {
    free(handle->data);
}

static void end(void *data) {
    lingering *socket = data;
    socket->server->lingering_count--;
    hippo_list_remove(&socket->link);
    hippo_timer_free(socket->deadline);
    uv_close((uv_handle_t *)&socket->poll, on_closed);
    close(socket->fd);
}

static void on_readable(uv_poll_t *poll, int status, int events) {
    (void)events;
    lingering *socket = poll->data;
    char discarded[DISCARD_BYTES];
    ssize_t len = status < 0 ? 0 : recv(socket->fd, discarded, sizeof discarded, MSG_DONTWAIT);
    if (len == 0 || (len < 0 && errno != EAGAIN && errno != EINTR)) end(socket);
}

void hippo_http_linger(hippo_http_server *server, int fd) {
    lingering *socket = server->lingering_count < MAX_LINGERING ? calloc(1, sizeof *socket) : NULL;
    if (!socket) return;
    socket->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    socket->deadline = hippo_timer_new(server->loop, end, socket);
    if (socket->fd < 0 || !socket->deadline || uv_poll_init(&server->loop->uv, &socket->poll, socket->fd) != 0) {
        if (socket->fd >= 0) close(socket->fd);
        hippo_timer_free(socket->deadline);
        free(socket);
        return;
    }
    socket->server = server;
    socket->poll.data = socket;
    server->lingering_count++;
    hippo_list_push(&server->lingering, &socket->link);
    hippo_timer_start(socket->deadline, LINGER_MS);
    uv_poll_start(&socket->poll, UV_READABLE, on_readable);
}

void hippo_http_linger_end_all(hippo_http_server *server) {
    for (hippo_list *link; (link = hippo_list_pop(&server->lingering));) end(HIPPO_CONTAINER(link, lingering, link));
}

#include "net/socket_set.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

enum {
    MANY_SOCKETS = 16,
    OPENING_READS = 4, /* enough for a response's head and first words */
    SLICE_US = 100,
    READS_PER_POLL = 8,
};

struct hippo_socket_set {
    hippo_loop *loop;
    hippo_socket_ready *on_ready;
    void *data;
    hippo_list sockets;
    size_t count;
    int flowing_fd; /* the epoll set of those in mid-stream, or -1 until there is one */
    uv_poll_t flowing;
    uint64_t behind_since_us; /* when a slice last left some unread, or 0 */
};

struct hippo_socket {
    uv_poll_t poll;
    hippo_list link;
    hippo_socket_set *set;
    int fd, events, reads;
    bool flowing;
};

static void free_handle_data(uv_handle_t *handle) {
    free(handle->data);
}

static void on_flowing(uv_poll_t *poll, int status, int events) {
    (void)status, (void)events;
    hippo_socket_set *set = poll->data;
    uint64_t now_us = uv_hrtime() / 1000, others_us = set->behind_since_us ? now_us - set->behind_since_us : 0;
    /* Under overload, streams get as much time as all else. */
    uint64_t until_us = now_us + (others_us > SLICE_US ? others_us : SLICE_US);
    int count;
    do {
        struct epoll_event ready[READS_PER_POLL];
        count = epoll_wait(set->flowing_fd, ready, READS_PER_POLL, 0);
        for (int i = 0; i < count; i++) {
            const hippo_socket *socket = ready[i].data.ptr; /* one that was removed is freed after this pass */
            if (socket->flowing) set->on_ready(set->data, socket->fd, UV_READABLE);
        }
        now_us = uv_hrtime() / 1000;
    } while (count == READS_PER_POLL && now_us < until_us);
    set->behind_since_us = count == READS_PER_POLL ? now_us : 0;
}

static bool open_flowing(hippo_socket_set *set) {
    int fd = epoll_create1(EPOLL_CLOEXEC);
    if (fd < 0) return false;
    if (uv_poll_init(&set->loop->uv, &set->flowing, fd) != 0) {
        close(fd);
        return false;
    }
    set->flowing_fd = fd;
    set->flowing.data = set;
    uv_poll_start(&set->flowing, UV_READABLE, on_flowing);
    return true;
}

/* If this fails, the socket only stays where it is. */
static void start_flowing(hippo_socket *socket) {
    hippo_socket_set *set = socket->set;
    if (set->flowing_fd < 0 && !open_flowing(set)) return;
    struct epoll_event wanted = {.events = EPOLLIN, .data.ptr = socket};
    socket->flowing = epoll_ctl(set->flowing_fd, EPOLL_CTL_ADD, socket->fd, &wanted) == 0;
    if (socket->flowing) uv_poll_stop(&socket->poll);
    uv_ref((uv_handle_t *)&set->flowing);
}

static void stop_flowing(hippo_socket *socket) {
    if (socket->flowing) epoll_ctl(socket->set->flowing_fd, EPOLL_CTL_DEL, socket->fd, NULL);
    socket->flowing = false;
    socket->reads = 0;
}

static void on_poll(uv_poll_t *poll, int status, int events) {
    hippo_socket *socket = poll->data;
    hippo_socket_set *set = socket->set;
    if (socket->reads < OPENING_READS)
        socket->reads++;
    else if (status == 0 && socket->events == UV_READABLE && set->count > MANY_SOCKETS)
        start_flowing(socket);
    set->on_ready(set->data, socket->fd, status < 0 ? 0 : events);
}

hippo_socket *hippo_socket_add(hippo_socket_set *set, int fd) {
    hippo_socket *socket = calloc(1, sizeof *socket);
    if (!socket || uv_poll_init_socket(&set->loop->uv, &socket->poll, fd) != 0) {
        free(socket);
        return NULL;
    }
    socket->poll.data = socket;
    socket->set = set;
    socket->fd = fd;
    hippo_list_push(&set->sockets, &socket->link);
    set->count++;
    return socket;
}

void hippo_socket_watch(hippo_socket *socket, int events) {
    stop_flowing(socket);
    socket->events = events;
    uv_poll_start(&socket->poll, events, on_poll);
}

void hippo_socket_remove(hippo_socket *socket) {
    hippo_socket_set *set = socket->set;
    stop_flowing(socket);
    hippo_list_remove(&socket->link);
    if (--set->count == 0 && set->flowing_fd >= 0) uv_unref((uv_handle_t *)&set->flowing); /* the loop may end */
    uv_close((uv_handle_t *)&socket->poll, free_handle_data);
}

hippo_socket_set *hippo_socket_set_new(hippo_loop *loop, hippo_socket_ready *on_ready, void *data) {
    hippo_socket_set *set = malloc(sizeof *set);
    if (!set) return NULL;
    *set = (hippo_socket_set){.loop = loop, .on_ready = on_ready, .data = data, .flowing_fd = -1};
    hippo_list_init(&set->sockets);
    return set;
}

void hippo_socket_set_free(hippo_socket_set *set) {
    if (!set) return;
    while (set->count > 0) hippo_socket_remove(HIPPO_CONTAINER(set->sockets.next, hippo_socket, link));
    if (set->flowing_fd < 0) {
        free(set);
        return;
    }
    uv_close((uv_handle_t *)&set->flowing, free_handle_data);
    close(set->flowing_fd);
}

/* Watches the HTTP client's sockets. When many stream at once, those in mid-stream are read in short slices between
 * passes of the loop, so that a new turn does not queue behind all of their deltas at each of its steps. */
#ifndef HIPPO_SOCKET_SET_H
#define HIPPO_SOCKET_SET_H

#include "net/loop.h"

typedef struct hippo_socket_set hippo_socket_set;
typedef struct hippo_socket hippo_socket;

/* `events` are libuv's, or 0 for an error. */
typedef void hippo_socket_ready(void *data, int fd, int events);

/* NULL when out of memory. */
hippo_socket_set *hippo_socket_set_new(hippo_loop *loop, hippo_socket_ready *on_ready, void *data);
/* Also removes its sockets. Safe with NULL. */
void hippo_socket_set_free(hippo_socket_set *set);

/* NULL when out of memory. */
hippo_socket *hippo_socket_add(hippo_socket_set *set, int fd);
void hippo_socket_watch(hippo_socket *socket, int events);
/* Before the descriptor is closed. Safe inside `on_ready`. */
void hippo_socket_remove(hippo_socket *socket);

#endif

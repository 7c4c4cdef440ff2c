/* Threads that live in a host's process. */
#ifndef HIPPO_THREAD_H
#define HIPPO_THREAD_H

#include <pthread.h>

/* pthread_create, with all signals blocked in the new thread: they are the host's. */
int hippo_thread_start(pthread_t *thread, void *(*run)(void *), void *data);

/* A child inherits every lock as it stood, so a fork in the middle of a job could leave SQLite or OpenSSL locked for
 * ever in it. Between these two calls a fork on another thread waits, for a second at most. */
void hippo_fork_hold(void);
void hippo_fork_release(void);

#endif

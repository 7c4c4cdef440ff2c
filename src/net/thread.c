#include "net/thread.h"

#include <signal.h>
#include <time.h>

enum { FORK_WAIT_S = 1 };

static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static int holds, forks; /* guarded by the gate */

static void before_fork(void) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += FORK_WAIT_S;
    pthread_mutex_lock(&gate);
    forks++;
    while (holds > 0 && pthread_cond_timedwait(&changed, &gate, &deadline) == 0) continue;
}

static void in_parent(void) {
    forks--;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&gate);
}

/* The child has none of the threads that held or waited. */
static void in_child(void) {
    holds = forks = 0;
    changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    pthread_mutex_unlock(&gate);
}

static void watch_forks(void) {
    pthread_atfork(before_fork, in_parent, in_child);
}

void hippo_fork_hold(void) {
    pthread_mutex_lock(&gate);
    while (forks > 0) pthread_cond_wait(&changed, &gate);
    holds++;
    pthread_mutex_unlock(&gate);
}

void hippo_fork_release(void) {
    pthread_mutex_lock(&gate);
    if (--holds == 0 && forks > 0) pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&gate);
}

int hippo_thread_start(pthread_t *thread, void *(*run)(void *), void *data) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int rc = pthread_create(thread, NULL, run, data);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return rc;
}

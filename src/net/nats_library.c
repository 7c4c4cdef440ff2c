#include "net/nats_library.h"

#ifdef HIPPO_NATS_SONAME
#include <pthread.h>
#include <signal.h>

/* Written once, under `once`. */
static hippo_nats_library library;
static hippo_error failure;

static void load(void) {
    if (hippo_dynamic_open(HIPPO_NATS_SONAME, HIPPO_NATS_FUNCTIONS(HIPPO_DYNAMIC_NAME), &library, &failure)) return;
    /* libnats ignores SIGPIPE for the whole process. That is the host's choice, and our threads block it anyway. */
    struct sigaction hosts;
    sigaction(SIGPIPE, NULL, &hosts);
    (void)library.nats_Open(-1); /* it fails if the host has opened it too; a real fault shows on connecting */
    sigaction(SIGPIPE, &hosts, NULL);
}

const hippo_nats_library *hippo_nats_library_open(hippo_error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (failure.status == HIPPO_OK) return &library;
    *error = failure;
    return NULL;
}
#endif

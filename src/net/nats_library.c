#include "net/nats_library.h"

#ifdef HIPPO_NATS_SONAME
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>

/* Written once, under `once`. */
static hippo_nats_library library;
static hippo_error failure;

static bool find_functions(void *handle) {
#define FUNCTION(name) {#name, offsetof(hippo_nats_library, name)},
    static const struct {
        const char *name;
        size_t offset;
    } FUNCTIONS[] = {HIPPO_NATS_FUNCTIONS(FUNCTION)};
    for (size_t i = 0; i < HIPPO_COUNT(FUNCTIONS); i++) {
        void *address = dlsym(handle, FUNCTIONS[i].name);
        if (!address) return false;
        memcpy((char *)&library + FUNCTIONS[i].offset, &address, sizeof address);
    }
    return true;
}

static void load(void) {
    void *handle = dlopen(HIPPO_NATS_SONAME, RTLD_NOW | RTLD_LOCAL);
    if (!handle || !find_functions(handle)) {
        hippo_fail(&failure, HIPPO_UNSUPPORTED, "the network needs libnats: %s", dlerror());
        return;
    }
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

#include "net/curl_library.h"

#include "net/worker.h"

#include <stdlib.h>

hippo_curl_library hippo_curl;
static hippo_error failure;

static void load(void) {
    hippo_dynamic_open("libcurl.so.4", HIPPO_CURL_FUNCTIONS(HIPPO_DYNAMIC_NAME), &hippo_curl, &failure);
}

static void await_load(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
}

static void *load_on_thread(void *unused) {
    await_load();
    return unused;
}

static bool exit_awaits_load;

/* An exit in mid-load would run the destructors of libraries that are half made. */
static void guard_exit(void) {
    exit_awaits_load = atexit(await_load) == 0;
}

bool hippo_curl_prepare(pthread_t *thread) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, guard_exit);
    return exit_awaits_load && hippo_thread_start(thread, load_on_thread, NULL) == 0;
}

/* Never on the loading thread: OpenSSL registers its cleanup here, and an exit would run that before our guard. */
static void start(void) {
    await_load();
    if (failure.status == HIPPO_OK && hippo_curl.curl_global_init(CURL_GLOBAL_DEFAULT))
        hippo_fail(&failure, HIPPO_ERROR, "libcurl did not start");
}

hippo_status hippo_curl_open(hippo_error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    if (error && failure.status != HIPPO_OK) *error = failure;
    return failure.status;
}

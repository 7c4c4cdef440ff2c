#include "net/curl_library.h"

#include "net/worker.h"

#include <openssl/crypto.h>
#include <stdlib.h>

hippo_curl_library hippo_curl;
static hippo_error failure;
static pthread_once_t loaded = PTHREAD_ONCE_INIT;

static void load(void) {
    if (hippo_dynamic_open("libcurl.so.4", HIPPO_CURL_FUNCTIONS(HIPPO_DYNAMIC_NAME), &hippo_curl, &failure)) return;
    if (hippo_curl.curl_global_init(CURL_GLOBAL_DEFAULT)) hippo_fail(&failure, HIPPO_ERROR, "libcurl did not start");
}

static void await_load(void) {
    pthread_once(&loaded, load);
}

/* OpenSSL would otherwise free this thread's state as it ends, by when an exit may be cleaning up. */
static void load_and_let_go(void) {
    load();
    OPENSSL_thread_stop();
}

static void *load_on_thread(void *unused) {
    pthread_once(&loaded, load_and_let_go);
    return unused;
}

static bool exit_awaits_load;

/* An exit in mid-load would tear down libraries that are half made. Handlers run last first, so OpenSSL is made to
 * register its cleanup before ours, by the cheapest of its options. */
static void guard_exit(void) {
    exit_awaits_load = OPENSSL_init_crypto(OPENSSL_INIT_ATFORK, NULL) && atexit(await_load) == 0;
}

bool hippo_curl_prepare(pthread_t *thread) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, guard_exit);
    return exit_awaits_load && hippo_thread_start(thread, load_on_thread, NULL) == 0;
}

hippo_status hippo_curl_open(hippo_error *error) {
    await_load();
    if (error && failure.status != HIPPO_OK) *error = failure;
    return failure.status;
}

#include "net/curl_library.h"

#include "net/thread.h"

#include <stdatomic.h>
#include <uv.h>

#define SONAME "libcurl.so.4"

enum { LOADER_WAIT_MS = 200 };

hippo_curl_library hippo_curl;
static hippo_error failure;
static atomic_bool is_begun, is_past_loader;
static pthread_once_t loaded = PTHREAD_ONCE_INIT;

static void load(void) {
    is_begun = true;
    if (hippo_dynamic_open(SONAME, HIPPO_CURL_FUNCTIONS(HIPPO_DYNAMIC_NAME), &hippo_curl, &failure)) return;
    if (hippo_curl.curl_global_init(CURL_GLOBAL_DEFAULT)) hippo_fail(&failure, HIPPO_ERROR, "libcurl did not start");
}

hippo_status hippo_curl_open(hippo_error *error) {
    pthread_once(&loaded, load);
    if (error && failure.status != HIPPO_OK) *error = failure;
    return failure.status;
}

/* A host that opens an agent in a plug-in's constructor holds the system loader's lock. So this thread takes that lock
 * before it holds anything that the host's thread needs. */
static void *open_apart(void *unused) {
    hippo_error ignored;
    hippo_fork_hold();
    hippo_dynamic_open(SONAME, "", NULL, &ignored);
    is_past_loader = true;
    hippo_curl_open(NULL);
    hippo_fork_release();
    return unused;
}

hippo_curl_opening hippo_curl_begin_opening(void) {
    hippo_curl_opening opening = {0};
    opening.is_running =
        !atomic_exchange(&is_begun, true) && hippo_thread_start(&opening.thread, open_apart, NULL) == 0;
    return opening;
}

void hippo_curl_finish_opening(hippo_curl_opening opening) {
    hippo_curl_open(NULL);
    if (!opening.is_running) return;
    for (int ms = 0; ms < LOADER_WAIT_MS && !is_past_loader; ms++) uv_sleep(1);
    /* A thread that still waits for the loader waits for our caller, and ends by itself afterwards. */
    is_past_loader ? pthread_join(opening.thread, NULL) : pthread_detach(opening.thread);
}

#include "net/curl_library.h"

#include "net/thread.h"

#include <stdatomic.h>

hippo_curl_library hippo_curl;
static hippo_error failure;
static atomic_bool is_begun;
static pthread_once_t loaded = PTHREAD_ONCE_INIT;

static void load(void) {
    is_begun = true;
    if (hippo_dynamic_open("libcurl.so.4", HIPPO_CURL_FUNCTIONS(HIPPO_DYNAMIC_NAME), &hippo_curl, &failure)) return;
    if (hippo_curl.curl_global_init(CURL_GLOBAL_DEFAULT)) hippo_fail(&failure, HIPPO_ERROR, "libcurl did not start");
}

hippo_status hippo_curl_open(hippo_error *error) {
    pthread_once(&loaded, load);
    if (error && failure.status != HIPPO_OK) *error = failure;
    return failure.status;
}

static void *open_apart(void *unused) {
    hippo_fork_hold();
    hippo_curl_open(NULL);
    hippo_fork_release();
    return unused;
}

hippo_curl_opening hippo_curl_begin_opening(void) {
    hippo_curl_opening opening = {0};
    opening.is_running = !is_begun && hippo_thread_start(&opening.thread, open_apart, NULL) == 0;
    return opening;
}

void hippo_curl_finish_opening(hippo_curl_opening opening) {
    if (opening.is_running) pthread_join(opening.thread, NULL);
    hippo_curl_open(NULL);
}

#include "net/curl_library.h"

#include <pthread.h>

hippo_curl_library hippo_curl;
static hippo_error failure;
static pthread_once_t loaded = PTHREAD_ONCE_INIT;

static void load(void) {
    if (hippo_dynamic_open("libcurl.so.4", HIPPO_CURL_FUNCTIONS(HIPPO_DYNAMIC_NAME), &hippo_curl, &failure)) return;
    if (hippo_curl.curl_global_init(CURL_GLOBAL_DEFAULT)) hippo_fail(&failure, HIPPO_ERROR, "libcurl did not start");
}

hippo_status hippo_curl_open(hippo_error *error) {
    pthread_once(&loaded, load);
    if (error && failure.status != HIPPO_OK) *error = failure;
    return failure.status;
}

/* libcurl's functions. */
#ifndef HIPPO_CURL_LIBRARY_H
#define HIPPO_CURL_LIBRARY_H

#include "net/dynamic.h"

#include <curl/curl.h>

/* These are macros, which would swallow the members of the same names. */
#undef curl_easy_setopt
#undef curl_easy_getinfo
#undef curl_multi_setopt

/* clang-format off */
#define HIPPO_CURL_FUNCTIONS(X) \
    X(curl_global_init) X(curl_version_info) X(curl_getdate) X(curl_slist_append) X(curl_slist_free_all) \
    X(curl_easy_init) X(curl_easy_cleanup) X(curl_easy_setopt) X(curl_easy_getinfo) X(curl_easy_strerror) \
    X(curl_multi_init) X(curl_multi_cleanup) X(curl_multi_setopt) X(curl_multi_add_handle) X(curl_multi_remove_handle) \
    X(curl_multi_socket_action) X(curl_multi_info_read) X(curl_multi_assign)
/* clang-format on */

typedef struct {
    HIPPO_CURL_FUNCTIONS(HIPPO_DYNAMIC_MEMBER)
} hippo_curl_library;

/* Usable once hippo_curl_open has succeeded. */
extern hippo_curl_library hippo_curl;

/* Any thread. It waits for another that is opening the library. */
hippo_status hippo_curl_open(hippo_error *error);

#endif

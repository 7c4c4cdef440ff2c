/* Tells libcurl which certificate authorities to trust, without holding the loop while it parses them. */
#ifndef HIPPO_HTTP_TRUST_H
#define HIPPO_HTTP_TRUST_H

#include "net/curl_library.h"
#include "net/http_client.h"

/* A request that waits for its certificates. Embed it, zeroed, and set `on_ready`. Unlink it to give up. */
typedef struct hippo_trust_wait {
    hippo_list link;
    void (*on_ready)(struct hippo_trust_wait *wait);
} hippo_trust_wait;

/* Sets the options of an HTTPS request. If `wait` is then linked, the request must not start before its `on_ready`.
 * `sources` is the loop's list of what has been read. False if out of memory. */
bool hippo_http_trust(hippo_loop *loop, hippo_list *sources, CURL *easy, const hippo_http_request *request,
                      hippo_trust_wait *wait);

/* An HTTPS proxy is trusted by the system's certificates. This has only the one that it needs read, where it can. */
void hippo_http_trust_proxy(CURL *easy, const hippo_http_request *request);

/* No request is left. */
void hippo_http_trust_free(hippo_list *sources);

#endif

#include "net/http_client.h"

#include "base/map.h"
#include "net/curl_library.h"
#include "net/http_origins.h"
#include "net/http_trust.h"

#include <stdlib.h>
#include <strings.h>

enum { CONNECT_TIMEOUT_MS = 10000, MAX_BYTES = 64 << 20, MAX_HEADER_BYTES = 256 << 10, USUAL_UPLOAD_BYTES = 64 << 10 };

typedef struct hippo_http_client {
    hippo_loop *loop;
    CURLM *multi;
    uv_timer_t timer;
    hippo_work kick;
    hippo_list ready; /* transfers with something to tell their owners */
    hippo_list sockets, origins, trusted;
    hippo_buf spare; /* the one buffer that streams pass among them */
} client;

typedef struct {
    uv_poll_t poll;
    hippo_list link;
    client *owner;
    curl_socket_t fd;
    int ready_for;
    hippo_work serve;
} watched_socket;

struct hippo_http {
    client *owner;
    CURL *easy;
    struct curl_slist *request_headers;
    hippo_buf request_body, headers, body;
    size_t request_bytes;
    void (*on_data)(hippo_http *http, hippo_str bytes, void *data);
    void (*on_done)(hippo_http *http, const hippo_error *error, void *data);
    void *data;
    char host[64];
    hippo_http_place place;
    uint64_t origin_key;
    hippo_trust_wait trust;

    hippo_timer *timer;
    uint64_t first_byte_timeout_ms, idle_timeout_ms, timeout_ms;
    uint64_t started_ms, last_byte_ms; /* the latter is 0 before the body begins */
    size_t max_bytes;

    hippo_list in_ready;
    int status, attempts;
    CURLcode result;
    bool repeatable, too_large, finished, in_callback, freed;
};

/* Headers */

hippo_status hippo_http_add_header(hippo_buf *headers, hippo_str name, hippo_str value, hippo_error *error) {
    bool is_token = name.len > 0;
    for (size_t i = 0; i < name.len; i++) {
        is_token =
            is_token && name.data[i] > ' ' && name.data[i] < 0x7F && !strchr("\"(),/:;<=>?@[\\]{}", name.data[i]);
    }
    if (!is_token) return hippo_fail(error, HIPPO_INVALID, "a header's name is empty or holds a forbidden character");
    for (size_t i = 0; i < value.len; i++) {
        if (value.data[i] == '\r' || value.data[i] == '\n' || value.data[i] == '\0') {
            return hippo_fail(error, HIPPO_INVALID, "the header %.*s holds a line break or NUL", (int)name.len,
                              name.data);
        }
    }
    hippo_buf_add(headers, name.data, name.len);
    hippo_buf_add_text(headers, value.len ? ": " : ";"); /* libcurl's spelling of an empty value */
    hippo_buf_add(headers, value.data, value.len);
    hippo_buf_add_char(headers, '\n');
    return headers->failed ? hippo_fail_no_memory(error) : HIPPO_OK;
}

static hippo_str take_line(hippo_str *rest) {
    const char *end = memchr(rest->data, '\n', rest->len);
    hippo_str line = {rest->data, end ? (size_t)(end - rest->data) : rest->len};
    size_t taken = line.len + (end != NULL);
    *rest = (hippo_str){rest->data + taken, rest->len - taken};
    return line;
}

bool hippo_http_next_header(hippo_str *rest, hippo_str *name, hippo_str *value) {
    if (!rest->len) return false;
    hippo_str line = take_line(rest);
    const char *colon = memchr(line.data, ':', line.len), *from = colon + 1, *to = line.data + line.len;
    while (from < to && (unsigned char)*from <= ' ') from++;
    while (from < to && (unsigned char)to[-1] <= ' ') to--;
    *name = (hippo_str){line.data, (size_t)(colon - line.data)};
    *value = (hippo_str){from, (size_t)(to - from)};
    return true;
}

hippo_str hippo_http_headers(const hippo_http *http) {
    return hippo_buf_str(&http->headers);
}

int hippo_http_status(const hippo_http *http) {
    return http->status;
}

hippo_str hippo_http_body(const hippo_http *http) {
    return hippo_buf_str(&http->body);
}

bool hippo_http_was_sent(const hippo_http *http) {
    return http->attempts > 0;
}

/* libcurl's callbacks only buffer and set flags. */

static void mark_ready(hippo_http *http) {
    if (!hippo_list_linked(&http->in_ready)) hippo_list_push(&http->owner->ready, &http->in_ready);
}

static size_t on_header(char *line, size_t one, size_t len, void *data) {
    (void)one;
    hippo_http *http = data;
    hippo_buf *headers = &http->headers;
    const char *colon = memchr(line, ':', len);
    if (len > 5 && memcmp(line, "HTTP/", 5) == 0) {
        headers->len = 0; /* those of a 1xx response, or of a proxy */
    } else if (colon && line[len - 1] == '\n') {
        http->too_large = headers->len + len > MAX_HEADER_BYTES;
        if (http->too_large || !hippo_buf_reserve(headers, len)) return 0;
        char *name = headers->data + headers->len;
        hippo_buf_add(headers, line, len);
        for (; *name != ':'; name++) *name = (char)(*name >= 'A' && *name <= 'Z' ? *name | 0x20 : *name);
    } else if (len <= 2) {
        long status = 0, version = 0;
        hippo_curl.curl_easy_getinfo(http->easy, CURLINFO_RESPONSE_CODE, &status);
        if (status >= 200) http->status = (int)status;
        if (status >= 200 && http->on_data) mark_ready(http);
        hippo_curl.curl_easy_getinfo(http->easy, CURLINFO_HTTP_VERSION, &version);
        hippo_http_origin_shares(&http->place, version >= CURL_HTTP_VERSION_2_0);
        /* Once all of it is sent and accepted, libcurl has no more use for the request, which may be large. */
        curl_off_t sent = 0;
        hippo_curl.curl_easy_getinfo(http->easy, CURLINFO_SIZE_UPLOAD_T, &sent);
        if (status / 100 == 2 && (size_t)sent == http->request_bytes) hippo_buf_free(&http->request_body);
    }
    return len;
}

static void swap(hippo_buf *a, hippo_buf *b) {
    hippo_buf was_a = *a;
    *a = *b;
    *b = was_a;
}

static size_t on_body(char *bytes, size_t one, size_t len, void *data) {
    (void)one;
    hippo_http *http = data;
    http->too_large = len > http->max_bytes - http->body.len;
    if (http->too_large) return 0;
    if (http->on_data && !http->body.data) swap(&http->body, &http->owner->spare);
    hippo_buf_add(&http->body, bytes, len);
    if (!http->last_byte_ms && http->idle_timeout_ms) hippo_timer_start(http->timer, 0); /* the limit changes */
    http->last_byte_ms = uv_now(&http->owner->loop->uv);
    if (http->on_data) mark_ready(http);
    return http->body.failed ? 0 : len;
}

/* libcurl sends a request again when a reused connection closes without an answer, though the server may have acted. */
static int on_connected(void *data, char *remote, char *local, int remote_port, int local_port) { /* NOLINT: its type */
    (void)remote, (void)local, (void)remote_port, (void)local_port;
    hippo_http *http = data;
    long opened = 0;
    hippo_curl.curl_easy_getinfo(http->easy, CURLINFO_NUM_CONNECTS, &opened);
    hippo_http_origin_connected(&http->place, opened > 0);
    return http->attempts++ == 0 || http->repeatable ? CURL_PREREQFUNC_OK : CURL_PREREQFUNC_ABORT;
}

/* Delivery */

static void release_transfer(hippo_http *http) {
    hippo_http_origin_leave(&http->place);
    hippo_list_remove(&http->trust.link);
    if (http->easy) {
        hippo_curl.curl_multi_remove_handle(http->owner->multi, http->easy);
        hippo_curl.curl_easy_cleanup(http->easy);
    }
    hippo_curl.curl_slist_free_all(http->request_headers);
    hippo_buf_free(&http->request_body);
    hippo_timer_free(http->timer);
    hippo_list_remove(&http->in_ready);
    http->easy = NULL;
    http->request_headers = NULL;
    http->timer = NULL;
}

void hippo_http_free(hippo_http *http) {
    if (!http) return;
    release_transfer(http);
    http->freed = true;
    if (http->in_callback) return;
    hippo_buf_free(&http->headers);
    hippo_buf_free(&http->body);
    free(http);
}

static void explain(const hippo_http *http, hippo_error *error) {
    if (http->too_large) {
        hippo_fail(error, HIPPO_TOO_LARGE, "%s sent more than %zu bytes", http->host,
                   http->status ? http->max_bytes : (size_t)MAX_HEADER_BYTES);
    } else if (http->result == CURLE_OUT_OF_MEMORY || http->body.failed || http->headers.failed) {
        hippo_fail_no_memory(error);
    } else if (http->result == CURLE_PEER_FAILED_VERIFICATION) {
        hippo_fail(error, HIPPO_CONNECTION,
                   "cannot connect to %s: its certificate is expired, for another name, or from an unknown authority; "
                   "TLS_CA_FILE can name the authorities to trust",
                   http->host);
    } else if (http->result == CURLE_SSL_CACERT_BADFILE) {
        hippo_fail(error, HIPPO_CONNECTION,
                   "cannot connect to %s: the certificates to trust cannot be read; check TLS_CA_FILE, SSL_CERT_FILE "
                   "and SSL_CERT_DIR",
                   http->host);
    } else if (!http->attempts) {
        long number = 0;
        hippo_curl.curl_easy_getinfo(http->easy, CURLINFO_OS_ERRNO, &number);
        bool from_os = number && http->result == CURLE_COULDNT_CONNECT;
        hippo_fail(error, HIPPO_CONNECTION, "cannot connect to %s: %s", http->host,
                   from_os ? uv_strerror((int)-number) : hippo_curl.curl_easy_strerror(http->result));
    } else {
        CURLcode cause = http->result == CURLE_ABORTED_BY_CALLBACK ? CURLE_GOT_NOTHING : http->result;
        hippo_fail(error, HIPPO_CONNECTION, "the connection to %s broke: %s", http->host,
                   hippo_curl.curl_easy_strerror(cause));
    }
}

static void complete(hippo_http *http, const hippo_error *error) {
    release_transfer(http);
    http->on_done(http, error, http->data);
}

static void deliver(hippo_http *http) {
    if (http->on_data && http->status) {
        http->in_callback = true;
        http->on_data(http, hippo_buf_str(&http->body), http->data);
        http->in_callback = false;
        http->body.len = 0;
        if (!http->body.failed && !http->owner->spare.data) swap(&http->body, &http->owner->spare);
        if (http->freed) {
            hippo_http_free(http);
            return;
        }
    }
    if (!http->finished) return;
    hippo_error error;
    if (!http->attempts) hippo_http_origin_shares(&http->place, false); /* or each would wait out its own failure */
    if (http->result != CURLE_OK) explain(http, &error);
    complete(http, http->result == CURLE_OK ? NULL : &error);
}

static void drive(client *owner, curl_socket_t fd, int events) {
    int unused;
    hippo_curl.curl_multi_socket_action(owner->multi, fd, events, &unused);
    for (CURLMsg *message; (message = hippo_curl.curl_multi_info_read(owner->multi, &unused));) {
        hippo_http *http;
        hippo_curl.curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, (char **)&http);
        http->result = message->data.result;
        http->finished = true;
        mark_ready(http);
    }
    for (hippo_list *link; (link = hippo_list_pop(&owner->ready));)
        deliver(HIPPO_CONTAINER(link, hippo_http, in_ready));
}

/* One timer serves all three limits. It is set for the nearest, and bytes that arrive do not touch it. */
static void on_deadline(void *data) {
    hippo_http *http = data;
    bool begun = http->last_byte_ms != 0;
    uint64_t now_ms = uv_now(&http->owner->loop->uv),
             limit_ms = begun ? http->idle_timeout_ms : http->first_byte_timeout_ms;
    uint64_t due_ms = limit_ms ? (begun ? http->last_byte_ms : http->started_ms) + limit_ms : UINT64_MAX;
    const char *what = begun ? "went silent for" : "did not answer within";
    if (http->timeout_ms && http->started_ms + http->timeout_ms <= due_ms) {
        limit_ms = http->timeout_ms;
        due_ms = http->started_ms + limit_ms;
        what = "did not finish within";
    }
    if (due_ms > now_ms) {
        if (limit_ms) hippo_timer_start(http->timer, due_ms - now_ms);
        return;
    }
    hippo_error error;
    hippo_fail(&error, HIPPO_TIMEOUT, "%s %s %g s", http->host, what, (double)limit_ms / 1000);
    complete(http, &error);
}

/* The multi handle on libuv */

static void on_serve(hippo_work *work) {
    const watched_socket *socket = HIPPO_CONTAINER(work, watched_socket, serve);
    drive(socket->owner, socket->fd, socket->ready_for);
}

static void on_poll(uv_poll_t *poll, int status, int events) {
    watched_socket *socket = poll->data;
    int flags = (events & UV_READABLE ? CURL_CSELECT_IN : 0) | (events & UV_WRITABLE ? CURL_CSELECT_OUT : 0);
    socket->ready_for = status < 0 ? CURL_CSELECT_ERR : flags;
    /* Under a budget the sockets queue with all other work, so that each gets its turn. */
    if (socket->owner->loop->deadline_ns) {
        hippo_defer(socket->owner->loop, &socket->serve);
    } else {
        on_serve(&socket->serve);
    }
}

static void free_handle_data(uv_handle_t *handle) {
    free(handle->data);
}

static void unwatch(watched_socket *socket) {
    hippo_list_remove(&socket->link);
    hippo_defer_cancel(&socket->serve);
    uv_close((uv_handle_t *)&socket->poll, free_handle_data);
}

static int on_socket(CURL *easy, curl_socket_t fd, int what, void *data, void *assigned) {
    (void)easy;
    client *owner = data;
    watched_socket *socket = assigned;
    if (what == CURL_POLL_REMOVE) {
        if (socket) unwatch(socket);
        return 0;
    }
    if (!socket) {
        socket = malloc(sizeof *socket);
        if (socket) *socket = (watched_socket){.poll.data = socket, .owner = owner, .fd = fd, .serve.run = on_serve};
        if (!socket || uv_poll_init_socket(&owner->loop->uv, &socket->poll, fd) != 0) {
            free(socket);
            return 0; /* -1 would kill the multi handle for good. Unwatched, this transfer ends at its time limit. */
        }
        hippo_list_push(&owner->sockets, &socket->link);
        hippo_curl.curl_multi_assign(owner->multi, fd, socket);
    }
    uv_poll_start(&socket->poll, (what & CURL_POLL_IN ? UV_READABLE : 0) | (what & CURL_POLL_OUT ? UV_WRITABLE : 0),
                  on_poll);
    return 0;
}

static void on_curl_timer(uv_timer_t *timer) {
    drive(timer->data, CURL_SOCKET_TIMEOUT, 0);
}

static void on_kick(hippo_work *work) {
    drive(HIPPO_CONTAINER(work, client, kick), CURL_SOCKET_TIMEOUT, 0);
}

static int on_timer_change(CURLM *multi, long timeout_ms, void *data) {
    (void)multi;
    client *owner = data;
    uv_timer_stop(&owner->timer);
    /* Under a budget each request is started by itself, since libcurl would start all that had gathered in one call. */
    if (timeout_ms == 0) (owner->loop->deadline_ns ? hippo_defer_first : hippo_defer)(owner->loop, &owner->kick);
    if (timeout_ms > 0) uv_timer_start(&owner->timer, on_curl_timer, (uint64_t)timeout_ms, 0);
    return 0;
}

static client *client_of(hippo_loop *loop) {
    if (loop->http) return loop->http;
    client *owner = calloc(1, sizeof *owner);
    if (!owner) return NULL;
    owner->multi = hippo_curl.curl_multi_init();
    if (!owner->multi) {
        free(owner);
        return NULL;
    }
    owner->loop = loop;
    owner->kick.run = on_kick;
    hippo_list_init(&owner->ready);
    hippo_list_init(&owner->sockets);
    hippo_list_init(&owner->origins);
    hippo_list_init(&owner->trusted);
    uv_timer_init(&loop->uv, &owner->timer);
    owner->timer.data = owner;
    hippo_curl.curl_multi_setopt(owner->multi, CURLMOPT_SOCKETFUNCTION, on_socket);
    hippo_curl.curl_multi_setopt(owner->multi, CURLMOPT_SOCKETDATA, owner);
    hippo_curl.curl_multi_setopt(owner->multi, CURLMOPT_TIMERFUNCTION, on_timer_change);
    hippo_curl.curl_multi_setopt(owner->multi, CURLMOPT_TIMERDATA, owner);
    hippo_curl.curl_multi_setopt(owner->multi, CURLMOPT_MAXCONNECTS, (long)loop->limits.idle_connections);
    hippo_curl.curl_multi_setopt(owner->multi, CURLMOPT_MAX_TOTAL_CONNECTIONS, (long)loop->limits.connections);
    return loop->http = owner;
}

void hippo_http_client_close(hippo_loop *loop) {
    client *owner = loop->http;
    if (!owner) return;
    loop->http = NULL;
    hippo_curl.curl_multi_cleanup(owner->multi);
    hippo_http_trust_free(&owner->trusted);
    for (hippo_list *link; (link = hippo_list_pop(&owner->sockets));)
        unwatch(HIPPO_CONTAINER(link, watched_socket, link));
    hippo_defer_cancel(&owner->kick);
    hippo_buf_free(&owner->spare);
    uv_close((uv_handle_t *)&owner->timer, free_handle_data);
}

/* Starting */

/* Keeps the host and port, for messages. */
static hippo_status check_url(hippo_http *http, const char *url, hippo_error *error) {
    size_t scheme = strncasecmp(url, "http://", 7) == 0 ? 7 : strncasecmp(url, "https://", 8) == 0 ? 8 : 0;
    if (!scheme) return hippo_fail(error, HIPPO_INVALID, "a URL must start with http:// or https://");
    for (const char *at = url; *at; at++) {
        if ((unsigned char)*at <= ' ')
            return hippo_fail(error, HIPPO_INVALID, "a URL cannot hold spaces or line breaks");
    }
    const char *from = url + scheme, *to = from + strcspn(from, "/?#");
    for (const char *at = from; at < to; at++) {
        if (*at == '@') from = at + 1;
    }
    size_t len = (size_t)(to - from);
    memcpy(http->host, from, len < sizeof http->host ? len : sizeof http->host - 1);
    return len ? HIPPO_OK : hippo_fail(error, HIPPO_INVALID, "a URL must name a host");
}

static bool add_line(hippo_http *http, const char *line) {
    struct curl_slist *longer = hippo_curl.curl_slist_append(http->request_headers, line);
    if (longer) http->request_headers = longer;
    return longer != NULL;
}

static bool copy_request(hippo_http *http, const hippo_http_request *request) {
    hippo_buf *buf = &http->request_body;
    for (size_t i = 0; i < request->body_count; i++) http->request_bytes += request->body[i].len;
    size_t size = request->lends_body ? 0 : http->request_bytes, count = request->lends_body ? 0 : request->body_count;
    hippo_buf_reserve(buf, size > request->headers.len ? size : request->headers.len);
    bool typed = false;
    for (hippo_str rest = request->headers; rest.len; buf->len = 0) {
        hippo_str line = take_line(&rest);
        hippo_buf_add(buf, line.data, line.len);
        typed = typed || strncasecmp(hippo_buf_text(buf), "content-type", 12) == 0;
        if (!add_line(http, hippo_buf_text(buf))) return false;
    }
    for (size_t i = 0; i < count; i++) hippo_buf_add(buf, request->body[i].data, request->body[i].len);
    /* libcurl would call any body a form, and wait for a go-ahead before a large one. Version 7.88 would
     * sign the line that stops the wait, though it is never sent. */
    return !buf->failed && (typed || add_line(http, "Content-Type:")) &&
           (request->aws_scope || add_line(http, "Expect:"));
}

static bool sign(CURL *easy, const hippo_http_request *request) {
    return !request->aws_scope ||
           (hippo_curl.curl_easy_setopt(easy, CURLOPT_AWS_SIGV4, request->aws_scope) == CURLE_OK &&
            hippo_curl.curl_easy_setopt(easy, CURLOPT_USERPWD, request->aws_keys) == CURLE_OK);
}

static bool configure(hippo_http *http, const hippo_http_request *request) {
    CURL *easy = http->easy;
    const char *method = request->method ? request->method : request->body_count ? "POST" : "GET";
    bool is_head = strcmp(method, "HEAD") == 0;
    bool has_body = request->body_count || method[0] == 'P'; /* POST, PUT and PATCH need a length even when empty */
    uint64_t connect_ms = request->connect_timeout_ms ? request->connect_timeout_ms : CONNECT_TIMEOUT_MS;
    hippo_curl.curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    hippo_curl.curl_easy_setopt(easy, CURLOPT_PRIVATE, http);
    hippo_curl.curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)connect_ms);
    hippo_curl.curl_easy_setopt(easy, CURLOPT_HTTPHEADER, http->request_headers);
    hippo_curl.curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    hippo_curl.curl_easy_setopt(easy, CURLOPT_HEADERDATA, http);
    hippo_curl.curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    hippo_curl.curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    hippo_curl.curl_easy_setopt(easy, CURLOPT_WRITEDATA, http);
    hippo_curl.curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, on_connected);
    hippo_curl.curl_easy_setopt(easy, CURLOPT_PREREQDATA, http);
    /* Over TLS each request holds this buffer until its answer has ended. libcurl keeps it from 16 KiB up. */
    size_t body_len = http->request_bytes;
    if (body_len < USUAL_UPLOAD_BYTES) hippo_curl.curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE, (long)body_len);
    hippo_http_trust_proxy(easy, request);
    /* An escaped dot is data, such as a concept named "..". libcurl 8.14 would resolve it to another path. */
    if (strcasestr(request->url, "/%2e")) hippo_curl.curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    if (is_head) hippo_curl.curl_easy_setopt(easy, CURLOPT_NOBODY, 1L);
    if (has_body && !is_head) {
        hippo_curl.curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body_len);
        const char *body = request->lends_body ? request->body->data : hippo_buf_text(&http->request_body);
        hippo_curl.curl_easy_setopt(easy, CURLOPT_POSTFIELDS, body);
    }
    return hippo_curl.curl_easy_setopt(easy, CURLOPT_URL, request->url) == CURLE_OK &&
           hippo_curl.curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, method) == CURLE_OK &&
           /* Asks for no compression, which delays streams, but has libcurl inflate what comes compressed anyway. */
           hippo_curl.curl_easy_setopt(easy, CURLOPT_ACCEPT_ENCODING, "identity") == CURLE_OK &&
           hippo_curl.curl_easy_setopt(easy, CURLOPT_USERAGENT, "hippodb_agent/" HIPPO_VERSION) == CURLE_OK &&
           hippo_curl.curl_easy_setopt(easy, CURLOPT_PROXY, request->proxy ? request->proxy : "") == CURLE_OK &&
           sign(easy, request);
}

static bool begin(hippo_http *http) {
    return hippo_curl.curl_multi_add_handle(http->owner->multi, http->easy) == CURLM_OK;
}

static void fail_for_memory(hippo_http *http) {
    hippo_error error;
    hippo_fail_no_memory(&error);
    complete(http, &error);
}

static void on_admitted(hippo_http_place *place) {
    hippo_http *http = HIPPO_CONTAINER(place, hippo_http, place);
    if (!begin(http)) fail_for_memory(http);
}

static bool join_origin(hippo_http *http) {
    http->place.admit = on_admitted;
    return hippo_http_origin_join(http->owner->loop, &http->owner->origins, http->origin_key, &http->place);
}

static void on_trusted(hippo_trust_wait *wait) {
    hippo_http *http = HIPPO_CONTAINER(wait, hippo_http, trust);
    if (!join_origin(http)) fail_for_memory(http);
}

/* Only HTTPS has certificates to read, and can turn out to be HTTP/2. */
static bool begin_in_turn(hippo_http *http, const hippo_http_request *request) {
    if (strncasecmp(request->url, "https:", 6) != 0) return begin(http);
    uint64_t proxy_key = hippo_hash(hippo_str_of(request->proxy ? request->proxy : ""), 0);
    http->origin_key = hippo_hash(hippo_str_of(http->host), proxy_key);
    http->trust.on_ready = on_trusted;
    if (!hippo_http_trust(http->owner->loop, &http->owner->trusted, http->easy, request, &http->trust)) return false;
    return hippo_list_linked(&http->trust.link) || join_origin(http);
}

hippo_status hippo_http_start(hippo_loop *loop, const hippo_http_request *request, hippo_http **out,
                              hippo_error *error) {
    *out = NULL;
    const char *method = request->method;
    if (method && (!*method || method[strspn(method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")])) {
        return hippo_fail(error, HIPPO_INVALID, "an HTTP method is a word in capitals");
    }
    if (!loop->http && hippo_curl_open(error) != HIPPO_OK) return HIPPO_UNSUPPORTED;
    client *owner = client_of(loop);
    hippo_http *http = owner ? malloc(sizeof *http) : NULL;
    if (!http) return hippo_fail_no_memory(error);
    uv_update_time(&loop->uv);
    *http = (hippo_http){
        .owner = owner,
        .on_data = request->on_data,
        .on_done = request->on_done,
        .data = request->data,
        .first_byte_timeout_ms = request->first_byte_timeout_ms,
        .idle_timeout_ms = request->idle_timeout_ms,
        .timeout_ms = request->timeout_ms,
        .started_ms = uv_now(&loop->uv),
        .max_bytes = request->max_bytes ? request->max_bytes : MAX_BYTES,
        .repeatable = request->repeatable,
    };
    hippo_status status = check_url(http, request->url, error);
    if (status == HIPPO_OK) {
        http->timer = hippo_timer_new(loop, on_deadline, http);
        http->easy = hippo_curl.curl_easy_init();
        bool started = http->timer && http->easy && copy_request(http, request) && configure(http, request) &&
                       begin_in_turn(http, request);
        if (!started) status = hippo_fail_no_memory(error);
    }
    if (status != HIPPO_OK) {
        hippo_http_free(http);
        return status;
    }
    on_deadline(http); /* sets the timer: no limit can have passed yet */
    *out = http;
    return HIPPO_OK;
}

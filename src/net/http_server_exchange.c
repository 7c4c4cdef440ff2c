#include "base/time.h"
#include "net/http_server_internal.h"

#include <errno.h>
#include <stdlib.h>
#include <strings.h>

enum { BURST_FACTOR = 32, STALL_US = 2000000 };
enum {
    SMALL_BODY_BYTES = 64 * 1024, /* never refused for what others are uploading */
    MIN_BODY_BYTES_PER_MS = 32,
    STREAM_BLOCK_BYTES = 256, /* a buffer that the daemon insists on */
};

#define REFUSAL(code, message) "{\"error\":{\"code\":\"" code "\",\"message\":\"" message "\"}}"

typedef enum { HEAD, BODY, ARRIVED, OWNED, RELEASED } exchange_stage;

/* Freed once it has no connection and no owner. */
struct hippo_exchange {
    hippo_http_connection *connection;
    exchange_stage stage;
    hippo_list in_arrived;
    void (*on_change)(void *data);
    void *data;

    hippo_buf method, target, headers, body;
    int64_t started_us;
    size_t received, charged; /* bytes of the body, and those that count against max_upload_bytes */
    unsigned refusal;

    struct MHD_Response *response; /* until the daemon takes it */
    unsigned status;
    hippo_buf queue;
    int64_t blocked_since_us; /* when the socket last took some of the queue, and not all */
    size_t queue_sent;
    hippo_work flush;
    bool chunked; /* HTTP/1.0 has no chunks: closing ends its stream */
    bool finished, aborted;
    bool head_sent, blocked, flush_awaited;
};

static void changed(hippo_exchange *exchange) {
    if (exchange->on_change) exchange->on_change(exchange->data);
}

static void discard_body(hippo_exchange *exchange) {
    if (exchange->connection) exchange->connection->server->upload_bytes -= exchange->charged;
    exchange->charged = 0;
    hippo_buf_free(&exchange->body);
}

void hippo_exchange_discard_request(hippo_exchange *exchange) {
    discard_body(exchange);
    hippo_buf_free(&exchange->method);
    hippo_buf_free(&exchange->target);
    hippo_buf_free(&exchange->headers);
}

static void exchange_free(hippo_exchange *exchange) {
    hippo_list_remove(&exchange->in_arrived);
    hippo_exchange_discard_request(exchange);
    free(exchange);
}

void hippo_exchange_detach(hippo_http_connection *connection) {
    hippo_exchange *exchange = connection->exchange;
    if (!exchange) return;
    if (exchange->stage >= ARRIVED) hippo_http_connection_end(connection);
    connection->server->upload_bytes -= exchange->charged;
    connection->exchange = NULL;
    exchange->connection = NULL;
    if (exchange->response) hippo_mhd.MHD_destroy_response(exchange->response);
    hippo_buf_free(&exchange->queue);
    hippo_defer_cancel(&exchange->flush);
    if (exchange->stage == OWNED)
        changed(exchange);
    else
        exchange_free(exchange);
}

/* Receiving */

hippo_exchange *hippo_http_server_take(hippo_http_server *server) {
    hippo_list *link = hippo_list_pop(&server->arrived);
    if (!link) return NULL;
    hippo_exchange *exchange = HIPPO_CONTAINER(link, hippo_exchange, in_arrived);
    exchange->stage = OWNED;
    return exchange;
}

void *hippo_exchange_on_target(void *server, const char *target, struct MHD_Connection *mhd) {
    hippo_http_connection *connection = hippo_http_connection_of(mhd);
    if (!connection || !hippo_list_linked(&connection->link)) return NULL; /* dropped */
    hippo_exchange_detach(connection);
    hippo_exchange *exchange = connection->exchange = calloc(1, sizeof *exchange);
    if (!exchange) return NULL;
    exchange->connection = connection;
    exchange->started_us = hippo_time_monotonic_us();
    hippo_buf_add_text(&exchange->target, target ? target : "");
    hippo_timer_start(connection->deadline, ((hippo_http_server *)server)->options.request_timeout_ms);
    return exchange;
}

static enum MHD_Result on_header(void *headers, enum MHD_ValueKind kind, const char *name, const char *value) {
    (void)kind;
    for (; *name; name++) hippo_buf_add_char(headers, (char)(*name >= 'A' && *name <= 'Z' ? *name + 32 : *name));
    hippo_buf_add_char(headers, '\0');
    hippo_str text = hippo_str_of(value); /* the daemon trims only its start */
    while (text.len > 0 && (text.data[text.len - 1] == ' ' || text.data[text.len - 1] == '\t')) text.len--;
    hippo_buf_add(headers, text.data, text.len);
    hippo_buf_add_char(headers, '\0');
    return MHD_YES;
}

static enum MHD_Result refuse(hippo_http_connection *connection, unsigned status) {
    connection->refused = true;
    char body[160] = REFUSAL("busy", "too many large requests are arriving");
    if (status == MHD_HTTP_BAD_REQUEST) {
        (void)snprintf(body, sizeof body, REFUSAL("invalid", "a body needs one Content-Length, or to be chunked"));
    } else if (status == MHD_HTTP_CONTENT_TOO_LARGE) {
        (void)snprintf(body, sizeof body, REFUSAL("too_large", "the body is over the limit of %zu bytes"),
                       connection->server->options.max_body_bytes);
    }
    struct MHD_Response *response =
        hippo_mhd.MHD_create_response_from_buffer(strlen(body), body, MHD_RESPMEM_MUST_COPY);
    if (!response) return MHD_NO;
    hippo_mhd.MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, "application/json");
    hippo_mhd.MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
    enum MHD_Result result = hippo_mhd.MHD_queue_response(connection->mhd, status, response);
    hippo_mhd.MHD_destroy_response(response);
    return result;
}

/* Counts the ways in which the end of the body is given. An encoding that we cannot read counts as too many. */
static enum MHD_Result count_framing(void *count, enum MHD_ValueKind kind, const char *name, const char *value) {
    (void)kind;
    if (strcasecmp(name, MHD_HTTP_HEADER_CONTENT_LENGTH) == 0) *(int *)count += 1;
    if (strcasecmp(name, MHD_HTTP_HEADER_TRANSFER_ENCODING) == 0)
        *(int *)count += value && strcasecmp(value, "chunked") == 0 ? 1 : 2;
    return MHD_YES;
}

static enum MHD_Result receive_head(hippo_exchange *exchange, const char *method, const char *version) {
    hippo_http_connection *connection = exchange->connection;
    exchange->stage = BODY;
    exchange->chunked = strcasecmp(version, MHD_HTTP_VERSION_1_0) != 0;
    /* The daemon would pick one, and a proxy in front of it might pick another. */
    int framings = 0;
    hippo_mhd.MHD_get_connection_values(connection->mhd, MHD_HEADER_KIND, count_framing, &framings);
    if (framings > 1) return refuse(connection, MHD_HTTP_BAD_REQUEST);
    const char *length =
        hippo_mhd.MHD_lookup_connection_value(connection->mhd, MHD_HEADER_KIND, MHD_HTTP_HEADER_CONTENT_LENGTH);
    if (length && strtoull(length, NULL, 10) > connection->server->options.max_body_bytes)
        return refuse(connection, MHD_HTTP_CONTENT_TOO_LARGE);
    hippo_buf_add_text(&exchange->method, method);
    hippo_mhd.MHD_get_connection_values(connection->mhd, MHD_HEADER_KIND, on_header, &exchange->headers);
    return MHD_YES;
}

/* The daemon cannot answer in the middle of a body, so a refused one is read to its end, if that is near. */
static enum MHD_Result receive_body(hippo_exchange *exchange, const char *bytes, size_t len) {
    hippo_http_server *server = exchange->connection->server;
    const hippo_http_server_options *options = &server->options;
    exchange->received += len;
    size_t charge = exchange->received > SMALL_BODY_BYTES ? len : 0;
    if (exchange->received > options->max_body_bytes)
        exchange->refusal = MHD_HTTP_CONTENT_TOO_LARGE;
    else if (server->upload_bytes + charge > options->max_upload_bytes)
        exchange->refusal = MHD_HTTP_SERVICE_UNAVAILABLE;
    if (exchange->refusal) {
        discard_body(exchange);
        return exchange->received / 2 > options->max_body_bytes ? MHD_NO : MHD_YES;
    }
    server->upload_bytes += charge;
    exchange->charged += charge;
    hippo_buf_add(&exchange->body, bytes, len);

    size_t allowed_ms = options->request_timeout_ms + exchange->received / MIN_BODY_BYTES_PER_MS;
    size_t spent_ms = (size_t)(hippo_time_monotonic_us() - exchange->started_us) / 1000;
    hippo_timer_start(exchange->connection->deadline, allowed_ms > spent_ms ? allowed_ms - spent_ms : 0);
    return MHD_YES;
}

static enum MHD_Result arrive(hippo_exchange *exchange) {
    hippo_http_connection *connection = exchange->connection;
    if (exchange->refusal) return refuse(connection, exchange->refusal);
    if (exchange->method.failed || exchange->target.failed || exchange->headers.failed || exchange->body.failed)
        return MHD_NO;
    exchange->stage = ARRIVED;
    hippo_http_connection_begin(connection);
    hippo_http_connection_suspend(connection);
    hippo_http_server *server = connection->server;
    hippo_list_push(&server->arrived, &exchange->in_arrived);
    server->options.on_arrival(server->options.data);
    return MHD_YES;
}

static enum MHD_Result hand_over_response(hippo_exchange *exchange) {
    struct MHD_Response *response = exchange->response;
    if (!response) return MHD_NO; /* woken to abort */
    exchange->response = NULL;
    enum MHD_Result result = hippo_mhd.MHD_queue_response(exchange->connection->mhd, exchange->status, response);
    hippo_mhd.MHD_destroy_response(response);
    return result;
}

enum MHD_Result hippo_exchange_on_access(void *server, struct MHD_Connection *mhd, const char *path, const char *method,
                                         const char *version, const char *upload, size_t *upload_len, void **slot) {
    (void)server, (void)path, (void)slot;
    hippo_http_connection *connection = hippo_http_connection_of(mhd);
    hippo_exchange *exchange = connection ? connection->exchange : NULL;
    if (!exchange) return MHD_NO;
    if (exchange->stage == HEAD) return receive_head(exchange, method, version);
    if (exchange->stage != BODY) return hand_over_response(exchange);
    size_t len = *upload_len;
    *upload_len = 0;
    return len ? receive_body(exchange, upload, len) : arrive(exchange);
}

hippo_http_incoming hippo_exchange_request(const hippo_exchange *exchange) {
    return (hippo_http_incoming){hippo_buf_str(&exchange->method), hippo_buf_str(&exchange->target),
                                 hippo_buf_str(&exchange->headers), hippo_buf_str(&exchange->body)};
}

/* Responding */

/* The daemon sends a stream's head and its end, and we send the chunks between while the connection is suspended. To
 * resume it for each would have the daemon walk all the others. */

/* False if the connection is broken. */
static bool send_queue(hippo_exchange *exchange) {
    hippo_buf *queue = &exchange->queue;
    size_t len = queue->len - exchange->queue_sent;
    if (len == 0) return true;
    ssize_t sent = send(exchange->connection->fd, queue->data + exchange->queue_sent, len, MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN) return false;
    if (sent > 0) exchange->queue_sent += (size_t)sent;
    if (exchange->queue_sent >= queue->len / 2) {
        hippo_buf_consume(queue, exchange->queue_sent);
        exchange->queue_sent = 0;
    }
    bool blocked = queue->len > 0;
    if (blocked != exchange->blocked || (blocked && sent > 0)) {
        exchange->blocked_since_us = hippo_time_monotonic_us();
        hippo_http_connection_await_room(exchange->connection, blocked);
    }
    exchange->blocked = blocked;
    return true;
}

static void report_flush(hippo_exchange *exchange) {
    if (!exchange->flush_awaited || exchange->blocked) return;
    exchange->flush_awaited = false;
    changed(exchange);
}

void hippo_exchange_flush(hippo_exchange *exchange) {
    if (!send_queue(exchange)) {
        hippo_http_connection_drop(exchange->connection);
    } else if (exchange->finished && !exchange->blocked) {
        hippo_http_connection_wake(exchange->connection);
    } else {
        report_flush(exchange);
    }
}

static void on_flush(hippo_work *work) {
    hippo_exchange_flush(HIPPO_CONTAINER(work, hippo_exchange, flush));
}

/* One send for all that a pass of the loop has queued. */
static void flush_soon(hippo_exchange *exchange) {
    if (exchange->head_sent && !exchange->blocked) hippo_defer(exchange->connection->server->loop, &exchange->flush);
}

static ssize_t on_stream_read(void *data, uint64_t position, char *out, size_t room) { /* NOLINT: its type */
    (void)position, (void)out, (void)room;
    hippo_http_connection *connection = data;
    hippo_exchange *exchange = connection->exchange;
    if (!exchange || !send_queue(exchange)) return MHD_CONTENT_READER_END_WITH_ERROR;
    if (exchange->finished && !exchange->blocked)
        return exchange->aborted ? MHD_CONTENT_READER_END_WITH_ERROR : MHD_CONTENT_READER_END_OF_STREAM;
    exchange->head_sent = true;
    hippo_http_connection_suspend(connection);
    report_flush(exchange);
    return 0;
}

static bool add_headers(struct MHD_Response *response, hippo_str headers) {
    for (const char *name = headers.data; name < headers.data + headers.len;) {
        const char *value = name + strlen(name) + 1;
        if (hippo_mhd.MHD_add_response_header(response, name, value) == MHD_NO) return false;
        name = value + strlen(value) + 1;
    }
    return true;
}

hippo_status hippo_exchange_respond(hippo_exchange *exchange, unsigned status, hippo_str headers,
                                    const hippo_str *body) {
    if (exchange->status || exchange->aborted) return HIPPO_MISUSE;
    hippo_http_connection *connection = exchange->connection;
    if (connection) {
        struct MHD_Response *response =
            body ? hippo_mhd.MHD_create_response_from_buffer(body->len, (void *)body->data, MHD_RESPMEM_MUST_COPY)
                 : hippo_mhd.MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, STREAM_BLOCK_BYTES, on_stream_read,
                                                               connection, NULL);
        if (!response) return HIPPO_NO_MEMORY;
        if (!add_headers(response, headers)) {
            hippo_mhd.MHD_destroy_response(response);
            return HIPPO_INVALID;
        }
        exchange->response = response;
        exchange->flush.run = on_flush;
        hippo_http_connection_wake(connection);
    }
    exchange->status = status;
    exchange->finished = body != NULL;
    return HIPPO_OK;
}

/* A burst can outrun the fastest client, so a long queue is held against one only if it has stopped reading. */
static bool is_too_far_behind(const hippo_exchange *exchange) {
    size_t unread = exchange->queue.len - exchange->queue_sent;
    size_t limit = exchange->connection->server->options.max_queued_bytes;
    if (unread <= limit) return false;
    return unread / BURST_FACTOR > limit ||
           (exchange->blocked && hippo_time_monotonic_us() - exchange->blocked_since_us > STALL_US);
}

bool hippo_exchange_write(hippo_exchange *exchange, hippo_str bytes) {
    hippo_http_connection *connection = exchange->connection;
    if (!connection || !exchange->status || exchange->finished) return false;
    bool behind = is_too_far_behind(exchange);
    if (!behind && bytes.len > 0) { /* an empty chunk would end the stream */
        if (exchange->chunked) hippo_buf_printf(&exchange->queue, "%zx\r\n", bytes.len);
        hippo_buf_add(&exchange->queue, bytes.data, bytes.len);
        if (exchange->chunked) hippo_buf_add_text(&exchange->queue, "\r\n");
    }
    if (behind || exchange->queue.failed) {
        hippo_http_connection_drop(connection);
        return false;
    }
    flush_soon(exchange);
    return true;
}

void hippo_exchange_finish(hippo_exchange *exchange) {
    exchange->finished = true;
    if (!exchange->connection) return;
    if (exchange->head_sent)
        flush_soon(exchange);
    else
        hippo_http_connection_wake(exchange->connection);
}

void hippo_exchange_abort(hippo_exchange *exchange) {
    if (exchange->finished) return;
    exchange->aborted = true;
    hippo_exchange_finish(exchange);
}

bool hippo_exchange_closed(const hippo_exchange *exchange) {
    return !exchange->connection;
}

bool hippo_exchange_flushed(const hippo_exchange *exchange) {
    return !exchange->connection || (exchange->head_sent && !exchange->finished && exchange->queue.len == 0);
}

void hippo_exchange_watch(hippo_exchange *exchange, bool for_flush, void (*on_change)(void *data), void *data) {
    exchange->flush_awaited |= for_flush;
    exchange->on_change = on_change;
    exchange->data = data;
}

void hippo_exchange_release(hippo_exchange *exchange) {
    if (!exchange) return;
    if (!exchange->connection) {
        exchange_free(exchange);
        return;
    }
    exchange->stage = RELEASED;
    exchange->on_change = NULL;
    hippo_exchange_abort(exchange);
}

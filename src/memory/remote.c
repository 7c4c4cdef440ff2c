/* The remote back end: queues calls, retries failed connections, and finds out whether a fabric is gone. */
#include "memory/remote.h"

#include "base/json.h"
#include "base/time.h"
#include "memory/embedded/embedded.h"
#include "memory/remote_wire.h"
#include "net/http_client.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

enum {
    DEFAULT_TIMEOUT_MS = 60000,
    CONNECT_RETRIES = 2,
    FIRST_RETRY_MS = 250,
    MAX_ACTIVE = 32, /* so a crowd of turns does not open a connection each */
    MAX_REPLY_BYTES = 1 << 30,
};

typedef struct {
    hippo_memory base;
    hippo_loop *loop;
    char *url, *ca_file, *proxy;
    hippo_buf headers;
    uint64_t timeout_ms, connect_timeout_ms;
    hippo_memory *empty; /* a store in RAM that is never written to; made on first use */
    hippo_list queue;
    size_t jobs, active;
    bool closed;
} remote;

typedef enum {
    STEP_CALL,
    STEP_LIST,   /* after an unclear 404: is the fabric still listed? */
    STEP_CREATE, /* the fabric is absent and the call may make it */
    STEP_EMPTY,  /* the fabric is absent and reads as empty */
} job_step;

typedef struct {
    remote *remote;
    hippo_memory_call *call;
    hippo_list queued;
    hippo_work next; /* starts the job, and later delivers its result */
    hippo_timer *deadline, *retry;
    hippo_http *http;
    hippo_wire_request request;
    hippo_memory_call empty_call;
    hippo_memory_status status;
    hippo_buf output;
    job_step step;
    int retries;
    bool active, created, finished;
} job;

static void free_remote(remote *self) {
    hippo_memory_close(self->empty);
    hippo_buf_free(&self->headers);
    free(self->url);
    free(self->ca_file);
    free(self->proxy);
    free(self);
}

static void free_job(job *self) {
    hippo_timer_free(self->deadline);
    hippo_timer_free(self->retry);
    hippo_wire_request_free(&self->request);
    hippo_buf_free(&self->output);
    free(self);
}

static void admit_queued(remote *self) {
    for (hippo_list *link; self->active < MAX_ACTIVE && (link = hippo_list_pop(&self->queue));) {
        job *first = HIPPO_CONTAINER(link, job, queued);
        first->active = true;
        self->active++;
        hippo_defer(self->loop, &first->next);
    }
}

static void deliver(hippo_work *work) {
    job *self = HIPPO_CONTAINER(work, job, next);
    remote *owner = self->remote;
    hippo_memory_call *call = self->call;

    call->output = self->output.failed ? NULL : hippo_str_copy(hippo_buf_str(&self->output));
    call->output_len = call->output ? self->output.len : 0;
    call->status = call->output ? self->status : HIPPO_MEMORY_FAILED;
    call->backend = NULL;
    if (self->active) owner->active--;
    free_job(self);
    admit_queued(owner);
    call->done(call);
    if (--owner->jobs == 0 && owner->closed) free_remote(owner);
}

/* Ends the job with what `output` holds. */
static void finish(job *self, hippo_memory_status status) {
    self->finished = true;
    self->status = status;
    hippo_http_free(self->http);
    self->http = NULL;
    hippo_timer_stop(self->deadline);
    hippo_timer_stop(self->retry);
    hippo_list_remove(&self->queued);
    self->next.run = deliver;
    hippo_defer(self->remote->loop, &self->next);
}

static void fail(job *self, hippo_memory_status status, const char *message) {
    hippo_wire_write_error(&self->output, "%s", message);
    finish(self, status);
}

static bool only_reads(hippo_memory_op op) {
    return hippo_memory_operations[op].scope == HIPPO_MEMORY_READ;
}

/* A note for a write whose outcome is not known. */
static const char *doubt(const job *self) {
    bool sent = self->step == STEP_CALL && self->http && hippo_http_was_sent(self->http);
    return sent && !only_reads(self->call->op) ? "; the write may have been stored" : "";
}

static void on_response(hippo_http *http, const hippo_error *error, void *data);

static void transmit(void *data) {
    job *self = data;
    remote *owner = self->remote;
    hippo_buf url = {0};
    hippo_buf_printf(&url, "%s%s", owner->url, hippo_buf_text(&self->request.target));
    hippo_str body = hippo_buf_str(&self->request.body);
    hippo_http_request request = {
        .method = hippo_memory_operations[self->request.op].method,
        .url = hippo_buf_text(&url),
        .headers = hippo_buf_str(&owner->headers),
        .body = body.len ? &body : NULL,
        .body_count = body.len ? 1 : 0,
        .proxy = owner->proxy,
        .ca_file = owner->ca_file,
        .connect_timeout_ms = owner->connect_timeout_ms,
        .max_bytes = MAX_REPLY_BYTES,
        .repeatable = only_reads(self->request.op) || self->request.op == HIPPO_MEMORY_OP_CREATE_FABRIC,
        .on_done = on_response,
        .data = self,
    };
    hippo_error error;
    hippo_status status =
        url.failed ? hippo_fail_no_memory(&error) : hippo_http_start(owner->loop, &request, &self->http, &error);
    hippo_buf_free(&url);
    if (status != HIPPO_OK) fail(self, HIPPO_MEMORY_FAILED, error.message);
}

static void begin_step(job *self, job_step step, hippo_memory_op op, hippo_str input) {
    self->step = step;
    self->retries = 0;
    hippo_error error;
    hippo_status status = hippo_wire_encode(&self->request, op, self->call->fabric, input, &error);
    if (status == HIPPO_OK) {
        transmit(self);
    } else {
        fail(self, status == HIPPO_NO_MEMORY ? HIPPO_MEMORY_FAILED : HIPPO_MEMORY_INVALID, error.message);
    }
}

static void send_call(hippo_work *work) {
    job *self = HIPPO_CONTAINER(work, job, next);
    begin_step(self, STEP_CALL, self->call->op, (hippo_str){self->call->input, self->call->input_len});
}

static void create_fabric(job *self) {
    hippo_buf input = {0};
    hippo_buf_add_text(&input, "{\"name\":");
    hippo_json_write_string(&input, hippo_str_of(self->call->fabric));
    hippo_buf_add_char(&input, '}');
    self->created = true;
    if (input.failed) {
        fail(self, HIPPO_MEMORY_FAILED, "out of memory");
    } else {
        begin_step(self, STEP_CREATE, HIPPO_MEMORY_OP_CREATE_FABRIC, hippo_buf_str(&input));
    }
    hippo_buf_free(&input);
}

static void on_empty_answer(hippo_memory_call *call) {
    job *self = call->userdata;
    hippo_buf_clear(&self->output);
    hippo_buf_add(&self->output, call->output, call->output_len);
    if (!call->output) self->output.failed = true;
    free(call->output);
    finish(self, call->status);
}

/* Asking an empty store gives every operation its proper reply, and spends none of the key's fabrics on a read. */
static void answer_as_empty(job *self) {
    remote *owner = self->remote;
    hippo_error error;
    if (!owner->empty && hippo_memory_embedded_open(owner->loop, NULL, &owner->empty, &error) != HIPPO_OK) {
        fail(self, HIPPO_MEMORY_FAILED, error.message);
        return;
    }
    self->step = STEP_EMPTY;
    hippo_timer_stop(self->deadline);
    self->empty_call = *self->call;
    self->empty_call.done = on_empty_answer;
    self->empty_call.userdata = self;
    self->empty_call.backend = NULL;
    if (!hippo_memory_start(owner->empty, &self->empty_call)) fail(self, HIPPO_MEMORY_FAILED, "out of memory");
}

static void on_fabric_absent(job *self) {
    const hippo_memory_call *call = self->call;
    if (!call->create || self->created || call->op == HIPPO_MEMORY_OP_DELETE_FABRIC) {
        hippo_wire_write_lost_fabric(&self->output, call->fabric);
        finish(self, HIPPO_MEMORY_FABRIC_NOT_FOUND);
    } else if (hippo_memory_operations[call->op].scope == HIPPO_MEMORY_WRITE) {
        create_fabric(self);
    } else {
        answer_as_empty(self);
    }
}

static void on_transport_error(job *self, const hippo_error *error) {
    if (!hippo_http_was_sent(self->http) && self->retries < CONNECT_RETRIES) {
        uint64_t full_ms = (uint64_t)FIRST_RETRY_MS << self->retries++;
        uint64_t jitter_ms = (uint64_t)hippo_time_monotonic_us() % (full_ms / 2);
        hippo_http_free(self->http);
        self->http = NULL;
        hippo_timer_start(self->retry, full_ms - jitter_ms);
        return;
    }
    hippo_wire_write_error(&self->output, "%s: %s%s", hippo_memory_operations[self->call->op].name, error->message,
                           doubt(self));
    finish(self, error->status == HIPPO_TIMEOUT      ? HIPPO_MEMORY_TIMEOUT
                 : error->status == HIPPO_CONNECTION ? HIPPO_MEMORY_UNREACHABLE
                                                     : HIPPO_MEMORY_FAILED);
}

/* After an unclear 404, the list of fabrics tells whether the fabric itself is missing. If not, the 404 is reported. */
static void on_listing(job *self, const hippo_error *error) {
    bool gone = !error && hippo_http_status(self->http) == 200 &&
                hippo_wire_listing_lacks(hippo_http_body(self->http), self->call->fabric);
    hippo_http_free(self->http);
    self->http = NULL;
    if (gone) {
        on_fabric_absent(self);
    } else {
        finish(self, HIPPO_MEMORY_NOT_FOUND);
    }
}

static void on_response(hippo_http *http, const hippo_error *error, void *data) {
    job *self = data;
    if (self->step == STEP_LIST) {
        on_listing(self, error);
        return;
    }
    if (error) {
        on_transport_error(self, error);
        return;
    }
    bool unsure = false;
    hippo_buf_clear(&self->output);
    hippo_memory_status status =
        hippo_wire_decode(&self->request, hippo_http_status(http), hippo_http_body(http), &self->output, &unsure);
    hippo_http_free(http);
    self->http = NULL;

    if (self->step == STEP_CREATE && status == HIPPO_MEMORY_OK) {
        send_call(&self->next);
    } else if (unsure) {
        begin_step(self, STEP_LIST, HIPPO_MEMORY_OP_LIST_FABRICS, HIPPO_STR(""));
    } else if (status == HIPPO_MEMORY_FABRIC_NOT_FOUND && self->request.fabric) {
        on_fabric_absent(self);
    } else {
        finish(self, status);
    }
}

static void on_deadline(void *data) {
    job *self = data;
    hippo_wire_write_error(&self->output, "%s: the memory server did not answer within %" PRIu64 " ms%s",
                           hippo_memory_operations[self->call->op].name, self->remote->timeout_ms, doubt(self));
    finish(self, HIPPO_MEMORY_TIMEOUT);
}

static bool start(hippo_memory *memory, hippo_memory_call *call) {
    remote *self = HIPPO_CONTAINER(memory, remote, base);
    job *added = calloc(1, sizeof *added);
    if (!added) return false;
    added->deadline = hippo_timer_new(self->loop, on_deadline, added);
    added->retry = hippo_timer_new(self->loop, transmit, added);
    if (!added->deadline || !added->retry) {
        free_job(added);
        return false;
    }
    added->remote = self;
    added->call = call;
    added->next.run = send_call;
    call->backend = added;
    self->jobs++;
    hippo_timer_start(added->deadline, self->timeout_ms);
    hippo_list_push(&self->queue, &added->queued);
    admit_queued(self);
    return true;
}

static void cancel(hippo_memory *memory, hippo_memory_call *call) {
    (void)memory;
    job *self = call->backend;
    if (self && !self->finished && self->step != STEP_EMPTY) fail(self, HIPPO_MEMORY_CANCELLED, "cancelled");
}

static void close_remote(hippo_memory *memory) {
    remote *self = HIPPO_CONTAINER(memory, remote, base);
    self->closed = true;
    if (self->jobs == 0) free_remote(self);
}

static const hippo_memory_backend BACKEND = {.start = start, .cancel = cancel, .close = close_remote};

static hippo_status add_headers(hippo_buf *headers, const char *api_key, hippo_error *error) {
    hippo_status status =
        hippo_http_add_header(headers, HIPPO_STR("Content-Type"), HIPPO_STR("application/json"), error);
    if (status != HIPPO_OK || !api_key || !*api_key) return status;
    hippo_buf value = {0};
    hippo_buf_printf(&value, "Bearer %s", api_key);
    status = value.failed ? hippo_fail_no_memory(error)
                          : hippo_http_add_header(headers, HIPPO_STR("Authorization"), hippo_buf_str(&value), error);
    hippo_buf_free(&value);
    return status;
}

/* False if memory ran out. */
static bool copy_option(char **out, const char *text) {
    return !text || (*out = hippo_str_copy(hippo_str_of(text)));
}

hippo_status hippo_memory_remote_open(hippo_loop *loop, const hippo_memory_remote_options *options, hippo_memory **out,
                                      hippo_error *error) {
    *out = NULL;
    hippo_str url = hippo_str_of(options->url);
    bool web = strncasecmp(url.data, "http://", 7) == 0 || strncasecmp(url.data, "https://", 8) == 0;
    if (!web || strpbrk(url.data, "?# ")) {
        return hippo_fail(error, HIPPO_CONFIG, "a memory server's URL must look like http://host:7700");
    }
    while (url.data[url.len - 1] == '/') url.len--;

    remote *self = calloc(1, sizeof *self);
    if (!self) return hippo_fail_no_memory(error);
    self->base.backend = &BACKEND;
    self->loop = loop;
    self->timeout_ms = options->timeout_ms ? options->timeout_ms : DEFAULT_TIMEOUT_MS;
    self->connect_timeout_ms = options->connect_timeout_ms;
    hippo_list_init(&self->queue);
    self->url = hippo_str_copy(url);
    bool copied =
        self->url && copy_option(&self->ca_file, options->ca_file) && copy_option(&self->proxy, options->proxy);
    hippo_status status = copied ? add_headers(&self->headers, options->api_key, error) : hippo_fail_no_memory(error);
    if (status != HIPPO_OK) {
        free_remote(self);
        return status;
    }
    *out = &self->base;
    return HIPPO_OK;
}

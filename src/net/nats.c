#include "net/nats.h"

#include "net/nats_library.h"

#ifdef HIPPO_NATS_SONAME
#include "net/worker.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_BACKLOG_BYTES = 64 << 20, MAX_STRINGS = 2 + 2 * HIPPO_NATS_MAX_HEADERS };

typedef struct {
    hippo_work work; /* its link then serves the connection's list */
    hippo_nats *nats;
    size_t size;
    hippo_nats_event event;
    char bytes[];
} posted_event;

typedef struct command {
    hippo_job job;
    hippo_nats *nats;
    void (*run)(struct command *command);
    size_t size;
    int64_t number;
    const char *strings[MAX_STRINGS];
    hippo_str data;
    char bytes[];
} command;

typedef struct {
    hippo_list link;
    hippo_work completed;
    hippo_nats *nats;
    int64_t id;
    natsSubscription *handle;
    atomic_int users; /* the worker's list, and libnats's callbacks */
} subscription;

struct hippo_nats {
    hippo_loop *loop;
    int64_t timeout_ms, ping_ms;
    bool tls;
    atomic_size_t unread_bytes;
    atomic_bool dropping;
    /* One for the owner, and one for each final callback that libnats still owes. Only the loop counts down. */
    atomic_int users;

    /* The loop's. */
    hippo_worker *worker;
    void (*on_event)(void *data); /* NULL once closed */
    void *data;
    hippo_list events;
    size_t unsent_bytes;
    hippo_job disconnect;
    hippo_work disconnected, destroy;

    /* The worker's. */
    const hippo_nats_library *lib;
    natsConnection *connection;
    hippo_list subscriptions;
};

/* Lifetime */

static void on_destroy(hippo_work *work) {
    hippo_nats *nats = HIPPO_CONTAINER(work, hippo_nats, destroy);
    hippo_worker_close(nats->worker);
    hippo_loop_release(nats->loop);
    free(nats);
}

static void release(hippo_nats *nats) {
    if (--nats->users == 0) hippo_defer(nats->loop, &nats->destroy);
}

static void on_disconnected(hippo_work *work) {
    release(HIPPO_CONTAINER(work, hippo_nats, disconnected));
}

static void on_completed(hippo_work *work) {
    subscription *sub = HIPPO_CONTAINER(work, subscription, completed);
    release(sub->nats);
    free(sub);
}

/* Events, from any thread */

static hippo_str append(char **end, hippo_str text) {
    hippo_str copy = {*end, text.len};
    if (text.len) memcpy(*end, text.data, text.len);
    (*end)[text.len] = '\0';
    *end += text.len + 1;
    return copy;
}

static void on_posted(hippo_work *work) {
    hippo_nats *nats = HIPPO_CONTAINER(work, posted_event, work)->nats;
    hippo_list_push(&nats->events, &work->link);
    if (nats->on_event) {
        nats->on_event(nats->data);
    } else {
        hippo_nats_pop(nats);
    }
}

static void post(hippo_nats *nats, hippo_nats_event event) {
    size_t size = sizeof(posted_event) + event.subject.len + event.reply.len + event.data.len + 3;
    posted_event *posted = malloc(size);
    if (!posted) return; /* as if lost on the wire: whoever waits has a deadline */
    *posted = (posted_event){.work.run = on_posted, .nats = nats, .size = size, .event = event};
    char *end = posted->bytes;
    posted->event.subject = append(&end, event.subject);
    posted->event.reply = append(&end, event.reply);
    posted->event.data = append(&end, event.data);
    nats->unread_bytes += size;
    hippo_loop_post(nats->loop, &posted->work);
}

static void post_text(hippo_nats *nats, hippo_nats_event_type type, int64_t number, const char *text) {
    post(nats, (hippo_nats_event){.type = type, .number = number, .data = hippo_str_of(text)});
}

static const char *last_error(hippo_nats *nats, natsConnection *connection) {
    const char *text = NULL;
    natsStatus status = nats->lib->natsConnection_GetLastError(connection, &text);
    return text && *text ? text : nats->lib->natsStatus_GetText(status ? status : NATS_CONNECTION_CLOSED);
}

/* libnats's callbacks */

static void on_message(natsConnection *connection, natsSubscription *handle, natsMsg *message, void *data) {
    (void)connection, (void)handle;
    subscription *sub = data;
    hippo_nats *nats = sub->nats;
    const hippo_nats_library *lib = nats->lib;
    bool full = nats->unread_bytes > MAX_BACKLOG_BYTES, was_full = atomic_exchange(&nats->dropping, full);
    if (full && !was_full) post_text(nats, HIPPO_NATS_PROBLEM, 0, "messages come too fast, and some are dropped");
    if (!full) {
        hippo_nats_event event = {
            .type = HIPPO_NATS_MESSAGE,
            .number = sub->id,
            .subject = hippo_str_of(lib->natsMsg_GetSubject(message)),
            .reply = hippo_str_of(lib->natsMsg_GetReply(message)),
            .data = {lib->natsMsg_GetData(message), (size_t)lib->natsMsg_GetDataLength(message)},
        };
        const char *status;
        if (!event.data.len && lib->natsMsgHeader_Get(message, "Status", &status) == NATS_OK) {
            event.status = (int)strtol(status, NULL, 10);
        }
        post(nats, event);
    }
    lib->natsMsg_Destroy(message);
}

static void release_subscription(void *data) {
    subscription *sub = data;
    if (--sub->users == 0) hippo_loop_post(sub->nats->loop, &sub->completed);
}

static void on_problem(natsConnection *connection, natsSubscription *handle, natsStatus status, void *data) {
    (void)handle, (void)status;
    post_text(data, HIPPO_NATS_PROBLEM, 0, last_error(data, connection));
}

static void on_closed(natsConnection *connection, void *data) {
    hippo_nats *nats = data;
    post_text(nats, HIPPO_NATS_CLOSED, HIPPO_CONNECTION, last_error(nats, connection));
    hippo_loop_post(nats->loop, &nats->disconnected);
}

/* Commands, on the worker's thread */

enum { SERVERS, NAME, CREDENTIALS_FILE, CA_FILE, CERTIFICATE_FILE, KEY_FILE };

static natsStatus configure(hippo_nats *nats, natsOptions *options, const char *const *strings) {
    const hippo_nats_library *lib = nats->lib;
    const char *servers[HIPPO_NATS_MAX_SERVERS];
    int count = 0;
    for (char *rest = (char *)strings[SERVERS]; rest && count < HIPPO_NATS_MAX_SERVERS;) {
        servers[count++] = strsep(&rest, ",");
    }
    natsStatus s = lib->natsOptions_SetServers(options, servers, count);
    if (!s) s = lib->natsOptions_SetName(options, strings[NAME]);
    if (!s) s = lib->natsOptions_SetTimeout(options, nats->timeout_ms);
    if (!s) s = lib->natsOptions_SetWriteDeadline(options, nats->timeout_ms);
    if (!s) s = lib->natsOptions_SetPingInterval(options, nats->ping_ms);
    if (!s) s = lib->natsOptions_SetMaxPingsOut(options, 2);
    if (!s) s = lib->natsOptions_SetAllowReconnect(options, false);
    if (!s) s = lib->natsOptions_SetSendAsap(options, true);
    if (!s) s = lib->natsOptions_UseGlobalMessageDelivery(options, true); /* one thread, so one order */
    if (!s) s = lib->natsOptions_SetClosedCB(options, on_closed, nats);
    if (!s) s = lib->natsOptions_SetErrorHandler(options, on_problem, nats);
    if (!s && strings[CREDENTIALS_FILE]) {
        s = lib->natsOptions_SetUserCredentialsFromFiles(options, strings[CREDENTIALS_FILE], NULL);
    }
    if (!s && nats->tls) s = lib->natsOptions_SetSecure(options, true);
    if (!s && strings[CA_FILE]) s = lib->natsOptions_LoadCATrustedCertificates(options, strings[CA_FILE]);
    if (!s && strings[CERTIFICATE_FILE]) {
        s = lib->natsOptions_LoadCertificatesChain(options, strings[CERTIFICATE_FILE], strings[KEY_FILE]);
    }
    return s;
}

/* libnats writes "(file.c:12): cause". */
static const char *cause_of(hippo_nats *nats, natsStatus status) {
    const char *text = nats->lib->nats_GetLastError(NULL), *cause = text ? strstr(text, "): ") : NULL;
    return cause && status != NATS_NO_SERVER ? cause + 3 : nats->lib->natsStatus_GetText(status);
}

static void run_connect(command *c) {
    hippo_nats *nats = c->nats;
    hippo_error error;
    const hippo_nats_library *lib = nats->lib = hippo_nats_library_open(&error);
    if (!lib) {
        post_text(nats, HIPPO_NATS_CLOSED, error.status, error.message);
        return;
    }
    natsOptions *options = NULL;
    natsStatus s = lib->natsOptions_Create(&options);
    if (!s) s = configure(nats, options, c->strings);
    hippo_status failure = s ? HIPPO_CONFIG : HIPPO_CONNECTION;
    nats->users++;
    if (!s) s = lib->natsConnection_Connect(&nats->connection, options);
    if (s) {
        nats->users--; /* never the last: the owner's goes after this command */
        post_text(nats, HIPPO_NATS_CLOSED, s == NATS_CONNECTION_AUTH_FAILED ? HIPPO_AUTH : failure, cause_of(nats, s));
    } else {
        post_text(nats, HIPPO_NATS_CONNECTED, lib->natsConnection_GetMaxPayload(nats->connection), NULL);
    }
    lib->natsOptions_Destroy(options);
}

/* A broken connection has an event of its own. */
static void report(hippo_nats *nats, natsStatus status) {
    if (status && status != NATS_CONNECTION_CLOSED) post_text(nats, HIPPO_NATS_PROBLEM, 0, cause_of(nats, status));
}

static void run_publish(command *c) {
    const hippo_nats_library *lib = c->nats->lib;
    natsMsg *message = NULL;
    natsStatus s = lib->natsMsg_Create(&message, c->strings[0], c->strings[1], c->data.data, (int)c->data.len);
    for (int i = 2; !s && i < MAX_STRINGS && c->strings[i]; i += 2) {
        s = lib->natsMsgHeader_Set(message, c->strings[i], c->strings[i + 1]);
    }
    if (!s) s = lib->natsConnection_PublishMsg(c->nats->connection, message);
    report(c->nats, s);
    lib->natsMsg_Destroy(message);
}

static void run_subscribe(command *c) {
    hippo_nats *nats = c->nats;
    const hippo_nats_library *lib = nats->lib;
    subscription *sub = malloc(sizeof *sub);
    if (!sub) {
        post_text(nats, HIPPO_NATS_CLOSED, HIPPO_NO_MEMORY, "out of memory");
        return;
    }
    *sub = (subscription){.completed.run = on_completed, .nats = nats, .id = c->number, .users = 2};
    const char *subject = c->strings[0], *queue = c->strings[1];
    natsStatus s =
        queue ? lib->natsConnection_QueueSubscribe(&sub->handle, nats->connection, subject, queue, on_message, sub)
              : lib->natsConnection_Subscribe(&sub->handle, nats->connection, subject, on_message, sub);
    if (s) {
        post_text(nats, HIPPO_NATS_CLOSED, HIPPO_CONNECTION, cause_of(nats, s));
        free(sub);
        return;
    }
    nats->users++;
    hippo_list_push(&nats->subscriptions, &sub->link);
    /* This fails if the connection has just broken, which has ended the callbacks too. */
    if (lib->natsSubscription_SetOnCompleteCB(sub->handle, release_subscription, sub)) sub->users--;
}

static void end_subscription(hippo_nats *nats, subscription *sub) {
    hippo_list_remove(&sub->link);
    nats->lib->natsSubscription_Destroy(sub->handle);
    release_subscription(sub);
}

static void run_unsubscribe(command *c) {
    HIPPO_LIST_EACH(link, &c->nats->subscriptions) {
        subscription *sub = HIPPO_CONTAINER(link, subscription, link);
        if (sub->id != c->number) continue;
        end_subscription(c->nats, sub);
        return;
    }
}

static void run_drain(command *c) {
    HIPPO_LIST_EACH(link, &c->nats->subscriptions) {
        subscription *sub = HIPPO_CONTAINER(link, subscription, link);
        if (sub->id == c->number) c->nats->lib->natsSubscription_Drain(sub->handle);
    }
}

static void run_flush(command *c) {
    natsStatus s = c->nats->lib->natsConnection_FlushTimeout(c->nats->connection, c->nats->timeout_ms);
    if (!s) post_text(c->nats, HIPPO_NATS_FLUSHED, c->number, NULL);
}

static void run_disconnect(hippo_job *job) {
    hippo_nats *nats = HIPPO_CONTAINER(job, hippo_nats, disconnect);
    if (!nats->connection) return;
    nats->lib->natsConnection_Destroy(nats->connection);
    for (hippo_list *link; (link = hippo_list_pop(&nats->subscriptions));) {
        end_subscription(nats, HIPPO_CONTAINER(link, subscription, link));
    }
}

static void run_command(hippo_job *job) {
    command *c = HIPPO_CONTAINER(job, command, job);
    if (c->nats->connection || c->run == run_connect) c->run(c);
}

/* The loop's side */

static void on_command_done(hippo_job *job) {
    command *c = HIPPO_CONTAINER(job, command, job);
    c->nats->unsent_bytes -= c->size;
    free(c);
}

static hippo_status submit(hippo_nats *nats, const command *wanted, hippo_error *error) {
    size_t size = sizeof(command) + wanted->data.len + 1;
    for (int i = 0; i < MAX_STRINGS; i++) size += hippo_str_of(wanted->strings[i]).len + 1;
    if (wanted->run == run_publish && size + nats->unsent_bytes > MAX_BACKLOG_BYTES) {
        return hippo_fail(error, HIPPO_BUSY, "over %d MiB wait to be sent to NATS", MAX_BACKLOG_BYTES >> 20);
    }
    command *c = malloc(size);
    if (!c) return hippo_fail_no_memory(error);
    *c = (command){.nats = nats, .run = wanted->run, .size = size, .number = wanted->number};
    c->job = (hippo_job){.run = run_command, .done = on_command_done};
    char *end = c->bytes;
    for (int i = 0; i < MAX_STRINGS; i++) {
        if (wanted->strings[i]) c->strings[i] = append(&end, hippo_str_of(wanted->strings[i])).data;
    }
    c->data = append(&end, wanted->data);
    nats->unsent_bytes += size;
    hippo_worker_submit(nats->worker, &c->job);
    return HIPPO_OK;
}

hippo_status hippo_nats_open(hippo_loop *loop, const hippo_nats_options *options, void (*on_event)(void *data),
                             void *data, hippo_nats **out, hippo_error *error) {
    *out = NULL;
    hippo_nats *nats = malloc(sizeof *nats);
    if (!nats) return hippo_fail_no_memory(error);
    *nats = (hippo_nats){
        .loop = loop,
        .timeout_ms = options->timeout_ms,
        .ping_ms = options->ping_ms,
        .tls = options->tls,
        .users = 1,
        .on_event = on_event,
        .data = data,
        .disconnected.run = on_disconnected,
        .destroy.run = on_destroy,
    };
    hippo_list_init(&nats->events);
    hippo_list_init(&nats->subscriptions);
    hippo_loop_hold(loop);
    command first = {
        .run = run_connect,
        .strings = {[SERVERS] = options->servers,
                    [NAME] = options->name,
                    [CREDENTIALS_FILE] = options->credentials_file,
                    [CA_FILE] = options->ca_file,
                    [CERTIFICATE_FILE] = options->certificate_file,
                    [KEY_FILE] = options->key_file},
    };
    hippo_status status = hippo_worker_open_apart(loop, &nats->worker, error);
    if (!status) status = submit(nats, &first, error);
    if (status) {
        on_destroy(&nats->destroy);
    } else {
        *out = nats;
    }
    return status;
}

const hippo_nats_event *hippo_nats_peek(hippo_nats *nats) {
    if (hippo_list_empty(&nats->events)) return NULL;
    return &HIPPO_CONTAINER(nats->events.next, posted_event, work.link)->event;
}

void hippo_nats_pop(hippo_nats *nats) {
    posted_event *posted = HIPPO_CONTAINER(hippo_list_pop(&nats->events), posted_event, work.link);
    nats->unread_bytes -= posted->size;
    free(posted);
}

hippo_status hippo_nats_publish(hippo_nats *nats, const hippo_nats_message *message, hippo_error *error) {
    command c = {.run = run_publish, .strings = {message->subject, message->reply}, .data = message->data};
    memcpy(c.strings + 2, message->headers, sizeof message->headers);
    return submit(nats, &c, error);
}

hippo_status hippo_nats_subscribe(hippo_nats *nats, int64_t id, const char *subject, const char *queue,
                                  hippo_error *error) {
    return submit(nats, &(command){.run = run_subscribe, .number = id, .strings = {subject, queue}}, error);
}

hippo_status hippo_nats_unsubscribe(hippo_nats *nats, int64_t id, hippo_error *error) {
    return submit(nats, &(command){.run = run_unsubscribe, .number = id}, error);
}

hippo_status hippo_nats_drain(hippo_nats *nats, int64_t id, hippo_error *error) {
    return submit(nats, &(command){.run = run_drain, .number = id}, error);
}

hippo_status hippo_nats_flush(hippo_nats *nats, int64_t id, hippo_error *error) {
    return submit(nats, &(command){.run = run_flush, .number = id}, error);
}

static void on_disconnect_done(hippo_job *job) {
    release(HIPPO_CONTAINER(job, hippo_nats, disconnect));
}

void hippo_nats_close(hippo_nats *nats) {
    if (!nats) return;
    nats->on_event = NULL;
    while (hippo_nats_peek(nats)) hippo_nats_pop(nats);
    nats->disconnect = (hippo_job){.run = run_disconnect, .done = on_disconnect_done};
    hippo_worker_submit(nats->worker, &nats->disconnect);
}
#endif

/* One connection to a NATS server. No call blocks: libnats runs on a worker thread, and answers come as events.
 * A connection that breaks stays broken, and nothing is kept for later; to reconnect is the caller's policy. */
#ifndef HIPPO_NATS_H
#define HIPPO_NATS_H

#include "base/buf.h"
#include "net/loop.h"

typedef struct hippo_nats hippo_nats;

enum { HIPPO_NATS_MAX_SERVERS = 32, HIPPO_NATS_MAX_HEADERS = 4 };

/* Copied. All but `servers` and the times may be NULL. */
typedef struct {
    const char *servers; /* URLs, separated by commas */
    const char *name;
    const char *credentials_file;
    bool tls; /* refuse a server without it */
    const char *ca_file;
    const char *certificate_file, *key_file;
    int64_t timeout_ms; /* to connect, to write and to flush */
    int64_t ping_ms;    /* the connection breaks when two pings go unanswered */
} hippo_nats_options;

typedef enum {
    HIPPO_NATS_CONNECTED, /* `number` is the largest payload allowed */
    HIPPO_NATS_MESSAGE,   /* `number` is the subscription */
    HIPPO_NATS_FLUSHED,   /* the server has read all that came before the flush `number` */
    HIPPO_NATS_PROBLEM,   /* `data` says what was refused or dropped */
    HIPPO_NATS_CLOSED,    /* `data` says why, and `number` is a hippo_status */
} hippo_nats_event_type;

typedef struct {
    hippo_nats_event_type type;
    int64_t number;
    int status; /* of a message from the server itself, such as 503; else 0 */
    hippo_str subject, reply, data;
} hippo_nats_event;

typedef struct {
    const char *subject;
    const char *reply; /* may be NULL */
    hippo_str data;
    const char *headers[HIPPO_NATS_MAX_HEADERS][2]; /* name and value; unused ones are NULL */
} hippo_nats_message;

/* Starts to connect. `on_event` is called from the loop whenever one is waiting. The connection keeps the loop alive.
 */
hippo_status hippo_nats_open(hippo_loop *loop, const hippo_nats_options *options, void (*on_event)(void *data),
                             void *data, hippo_nats **out, hippo_error *error);

/* The oldest event, or NULL. It is borrowed until hippo_nats_pop. */
const hippo_nats_event *hippo_nats_peek(hippo_nats *nats);
void hippo_nats_pop(hippo_nats *nats);

/* These take effect in order, and copy their arguments. HIPPO_BUSY means that too much is waiting to be written. */
hippo_status hippo_nats_publish(hippo_nats *nats, const hippo_nats_message *message, hippo_error *error);
hippo_status hippo_nats_subscribe(hippo_nats *nats, int64_t id, const char *subject, const char *queue,
                                  hippo_error *error);
hippo_status hippo_nats_unsubscribe(hippo_nats *nats, int64_t id, hippo_error *error);
/* Has the server send no more, and still delivers the messages that are on their way. */
hippo_status hippo_nats_drain(hippo_nats *nats, int64_t id, hippo_error *error);
hippo_status hippo_nats_flush(hippo_nats *nats, int64_t id, hippo_error *error);

/* Writes what was published, then disconnects and frees itself. `on_event` is not called again. Takes NULL. */
void hippo_nats_close(hippo_nats *nats);

#endif

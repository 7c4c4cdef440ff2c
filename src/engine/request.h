/* A request to an agent: a method and JSON in, events and one JSON result out. */
#ifndef HIPPO_REQUEST_H
#define HIPPO_REQUEST_H

#include "engine/agent.h"

#define HIPPO_DEFAULT_CONVERSATION "default"

typedef enum { HIPPO_CARRY_ON, HIPPO_STOP, HIPPO_CANCEL } hippo_request_signal;

/* What a hippo_event pointer really points to. A delta's JSON is only built when someone asks. */
typedef struct {
    hippo_event event;
    hippo_str json;
    hippo_buf *scratch;
} hippo_event_source;

/* The large `data` of a C host's images and files, kept out of the request's JSON as lib/attached.lua does it. */
enum { HIPPO_MAX_ENCLOSURES = 40 };
typedef struct {
    size_t count;
    hippo_buf items[HIPPO_MAX_ENCLOSURES];
} hippo_enclosures;

/* Takes NULL. */
void hippo_enclosures_free(hippo_enclosures *enclosures);

typedef struct {
    const char *method;
    hippo_str args;
    hippo_enclosures *enclosures; /* may be NULL; the request owns them if it is accepted */
    /* With a conversation, the request waits for those before it in that conversation. NULL is the local user. */
    const char *user, *conversation;
    void (*on_event)(const hippo_event *event, void *data); /* may be NULL */
    /* Runs exactly once, and the request is gone afterwards. `json` is the result, or the error as an object; it is
     * empty when there is only `error` to go by. */
    void (*on_done)(const hippo_error *error, hippo_str json, void *data);
    void *data;
} hippo_request_options;

typedef struct hippo_request {
    hippo_agent *agent;
    hippo_instance *instance;
    uint64_t serial;
    hippo_list link, in_lane;
    struct hippo_lane *lane;
    hippo_signal admitted; /* it has come to the head of its lane */
    char *method;
    hippo_buf json; /* the arguments, and later the result */
    hippo_enclosures *enclosures;
    hippo_error *error;
    bool internal, reloading, refused, started, failed;
    bool holds_result; /* its method has put that in `json` already */

    hippo_task *task;
    struct hippo_request **box; /* in the userdata that its method holds */
    bool handles_signals;
    hippo_request_signal signal;
    hippo_work start, deliver_signal, complete;

    char *conversation;
    int64_t turn_id;
    void (*on_event)(const hippo_event *event, void *data);
    void (*on_done)(const hippo_error *error, hippo_str json, void *data);
    void *data;
} hippo_request;

/* *out, if wanted, is valid until on_done. */
hippo_status hippo_request_submit(hippo_agent *agent, const hippo_request_options *options, hippo_request **out,
                                  hippo_error *error);

/* Runs a method on one instance, for no one. False if it cannot. */
bool hippo_request_notify(hippo_instance *instance, const char *method);

/* Asks a request to end. If its method listens for signals it ends in its own way; otherwise its task is cancelled. */
void hippo_request_send_signal(hippo_request *request, hippo_request_signal signal);

/* Signals the request that runs in a conversation, unless it is newer than `serial`. Returns whether there was one. */
bool hippo_request_signal_conversation(hippo_agent *agent, const char *user, const char *conversation,
                                       hippo_request_signal signal, uint64_t serial);

/* Signals every request, or only those of conversations. Returns how many. */
int hippo_request_signal_all(hippo_agent *agent, hippo_request_signal signal, bool turns_only);

/* Puts a request in a conversation's queue. HIPPO_BUSY when that is full. */
hippo_status hippo_request_join_lane(hippo_request *request, const char *user, const char *conversation);
bool hippo_request_is_admitted(const hippo_request *request);

/* Hands an event to `on_event`, which may be NULL. */
void hippo_event_deliver(void (*on_event)(const hippo_event *, void *), void *data, hippo_event event, hippo_str json);

/* Hands the host a "text_delta", or a "thinking_delta", of whole UTF-8. Not from inside libcurl. The host's callback
 * runs now, but a stop that it asks for comes later, from the loop. */
void hippo_request_delta(hippo_request *request, bool thinking, int round, hippo_str text);

/* These three are in bindings/request.c, and may raise. */

/* The request behind the userdata that a method was given, or NULL once it is done. It stays valid while the method
 * runs. */
hippo_request *hippo_request_check(lua_State *L, int index);
/* Pushes that userdata, still pointing to no request. */
void hippo_lua_push_request(lua_State *L);
/* For hippo_vm_call: tells the request's method of its signal. */
int hippo_lua_signal_request(lua_State *L);

#endif

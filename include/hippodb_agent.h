/* hippodb_agent: an embeddable LLM agent engine. This header is the contract; docs/c-api.md is the guide.
 *
 * Threads. An engine, and all that was opened from it, belongs to one thread: the loop thread. Calls marked
 * "Any thread" are the only exceptions. Callbacks run on the loop thread, inside hippo_run() or hippo_step().
 *
 * Options. Zero a struct, set `size` to its sizeof, and fill what you need: 0 and NULL mean the default. Options and
 * their strings are copied. Strings are UTF-8 and end in NUL. A struct from a newer header is HIPPO_UNSUPPORTED if it
 * sets a field that this library lacks.
 *
 * The process. Engines share nothing. The library installs no signal handler, never prints or exits, and ignores the
 * locale. After fork(), the child may open engines of its own. There, a call on one of the parent's engines or agents
 * is HIPPO_MISUSE, and closing one does nothing. */
#ifndef HIPPODB_AGENT_H
#define HIPPODB_AGENT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HIPPO_VERSION "0.2.0"
#define HIPPO_VERSION_NUMBER 2000 /* major * 1000000 + minor * 1000 + patch */

#if defined(__GNUC__)
#define HIPPO_API __attribute__((visibility("default")))
#else
#define HIPPO_API
#endif

/* The version of the library in use, which may be newer than this header. */
HIPPO_API const char *hippo_version(void);
HIPPO_API int hippo_version_number(void);

/* Errors */

typedef enum {
    HIPPO_OK = 0,
    HIPPO_ERROR = 1,               /* none of the others */
    HIPPO_NO_MEMORY = 2,           /* an allocation failed */
    HIPPO_MISUSE = 3,              /* a call broke this header's contract */
    HIPPO_INVALID = 4,             /* malformed input */
    HIPPO_NOT_FOUND = 5,           /* no such file, method, approval or concept */
    HIPPO_IO = 6,                  /* the disk or the OS failed */
    HIPPO_BUSY = 7,                /* a queue is full, or a file is locked */
    HIPPO_CONFLICT = 8,            /* someone else wrote first */
    HIPPO_CANCELLED = 9,           /* cancelled, or its owner was closed */
    HIPPO_TOO_LARGE = 10,          /* past a documented limit */
    HIPPO_UNSUPPORTED = 11,        /* not offered by this back end, or a file of a newer format */
    HIPPO_SCRIPT = 12,             /* an agent's Lua failed */
    HIPPO_CONFIG = 13,             /* a bad or missing setting */
    HIPPO_TIMEOUT = 14,            /* a deadline passed */
    HIPPO_CONNECTION = 15,         /* unreachable, or the connection broke */
    HIPPO_AUTH = 16,               /* a key was refused */
    HIPPO_RATE_LIMIT = 17,         /* the provider asks for fewer requests, or credit has run out */
    HIPPO_OVERLOADED = 18,         /* the server failed */
    HIPPO_CONTEXT_WINDOW = 19,     /* the prompt is too long for the model */
    HIPPO_BAD_REQUEST = 20,        /* the server refused the request as such */
    HIPPO_FORBIDDEN = 21,          /* a key lacks the scope */
    HIPPO_FABRIC_NOT_FOUND = 22,   /* the memory fabric is gone */
    HIPPO_CAPABILITY_REMOVED = 23, /* a call that HippoDb has retired */
} hippo_status;

/* The status in lower case without its prefix, such as "rate_limit": the `code` that Lua sees. Any thread. */
HIPPO_API const char *hippo_status_name(hippo_status status);

/* Engines */

typedef struct hippo_engine hippo_engine;

/* Opens an engine: one event loop. The caller owns *out until hippo_engine_close(). On failure *out is NULL. */
HIPPO_API hippo_status hippo_engine_open(hippo_engine **out);

typedef struct {
    size_t size;
    /* Gives every Lua state of the engine its memory, which is most of what an agent holds. The library's C buffers,
     * SQLite, libcurl and OpenSSL use malloc(). It works as realloc() does, but frees `block` when `size` is 0.
     * `old_size` is 0 for a new block. Called on the loop thread only. */
    void *(*allocate)(void *userdata, void *block, size_t old_size, size_t size);
    /* Hears each line of the agents' logs, whether or not LOGS writes it to a file too. `level` is DEBUG, INFO, WARN or
     * ERROR, and `log` is the agent's name, "memory" or "gateway". It may also run inside hippo_agent_open(), and must
     * not call the library. */
    void (*on_log)(void *userdata, const char *level, const char *log, const char *message);
    void *userdata;
    /* The most threads that the agents share for their disk and other slow work: 8 by default. They start when needed.
     */
    int max_threads;
    /* The most descriptors for the loop, databases, logs and HTTP connections: at least 32. Files that have been idle
     * longest are closed, and a request waits for a free connection. By default files get a seventh of the process's
     * limit or 90, whichever is less, and only idle connections are limited. */
    int max_descriptors;
} hippo_engine_options;

/* hippo_engine_open() with options. HIPPO_IO if the process has too few free descriptors. */
HIPPO_API hippo_status hippo_engine_open_with(const hippo_engine_options *options, hippo_engine **out);

/* Cancels all requests, runs their on_done callbacks, finishes pending writes and frees the engine. From a callback,
 * this happens when hippo_run() or hippo_step() returns. Agents still open then only accept hippo_agent_close(). */
HIPPO_API void hippo_engine_close(hippo_engine *engine);

/* Why the last call on the engine or one of its agents failed. Borrowed until the next such call. */
HIPPO_API const char *hippo_errmsg(const hippo_engine *engine);

/* Blocks until every request that the host started is done. HIPPO_MISUSE from a callback. */
HIPPO_API hippo_status hippo_run(hippo_engine *engine);

/* Does the work that is ready, without blocking. Returns how many of the host's requests are still running, or -1 from
 * a callback. Call it again when hippo_engine_fd() is readable or hippo_engine_timeout_ms() has passed. */
HIPPO_API int hippo_step(hippo_engine *engine);

/* hippo_step() for a host with a frame to keep. It starts no more work once `budget_us` has gone by, so it runs over by
 * one piece of work at most. It always does one piece, if any is ready. */
HIPPO_API int hippo_step_for(hippo_engine *engine, uint64_t budget_us);

/* A descriptor to poll for reading. It stays the engine's. */
HIPPO_API int hippo_engine_fd(const hippo_engine *engine);

/* How long the host may wait before the next hippo_step(); -1 for no limit. Ask again after each call into the
 * library. */
HIPPO_API int hippo_engine_timeout_ms(hippo_engine *engine);

/* Events and results. Each is borrowed, with all that it points to, until its callback returns. */

typedef struct {
    size_t size;
    const char *type;         /* such as "text_delta" or "turn_end"; see docs/turns.md */
    const char *conversation; /* "" outside a turn */
    int64_t turn_id;
    int round;
    const char *delta; /* whole UTF-8 for "text_delta" and "thinking_delta", without a final NUL; else NULL */
    size_t delta_len;
} hippo_event;

/* The event with all its fields, as a JSON object. NULL when out of memory. */
HIPPO_API const char *hippo_event_json(const hippo_event *event);

typedef struct {
    size_t size;
    hippo_status status; /* not HIPPO_OK when the request or its turn failed */
    const char *message; /* why, or "" */
    const char *json;    /* the whole result, or the error as an object */

    /* For a turn; "" otherwise. */
    const char *turn_status; /* completed, waiting, stopped, cancelled, max_rounds, over_budget or failed */
    const char *text;
    size_t text_len;
    const char *approval_id; /* when waiting: the first call to decide */

    /* When a model failed; "" or 0 otherwise. */
    const char *model;
    const char *provider;
    int status_code;
    double retry_after_s;
    bool retryable;
} hippo_result;

typedef struct {
    void (*on_event)(const hippo_event *event, void *userdata);
    /* Runs exactly once if the request was accepted, after its last event. */
    void (*on_done)(const hippo_result *result, void *userdata);
    void *userdata;
} hippo_callbacks;

/* Agents */

typedef struct hippo_agent hippo_agent;

typedef struct {
    size_t size;
    const char *path;          /* an agent's folder or .lua file, or */
    const char *source;        /* Lua text that returns hippo.agent{...} */
    const char *settings_json; /* an object, such as {"model":"openai/gpt-6-luna"}; beats all other sources */
    bool use_environment;      /* read settings, keys and ${VAR} from the process environment too */
    bool watch;                /* reload when the agent's files change */
    /* Hears events that belong to no request, such as "reload". Never called after hippo_agent_close(). */
    void (*on_event)(const hippo_event *event, void *userdata);
    void *userdata;
    /* For code that the host does not trust. It gets its own files to read, its model, and `grants_json`; all its Lua
     * is metered. docs/c-api.md says what this does not defend against. */
    bool sandbox;
    const char *grants_json; /* {"read":[PATH,...],"write":[PATH,...],"urls":[URL,...]}, each with all beneath it */
    size_t max_memory_bytes; /* for its Lua states: 64 MiB in a sandbox, otherwise no limit */
} hippo_agent_options;

/* Loads and checks an agent in a Lua state of its own. The caller owns *out until hippo_agent_close(). On failure
 * *out is NULL and hippo_errmsg() names the file and line, or the setting. The agent starts at the next step, and from
 * then on runs its schedules. */
HIPPO_API hippo_status hippo_agent_open(hippo_engine *engine, const hippo_agent_options *options, hippo_agent **out);

/* The memory that the agent's Lua states hold now, with those of its sub-agents and services. */
HIPPO_API size_t hippo_agent_memory_bytes(const hippo_agent *agent);

/* Cancels the agent's turns, whose on_done callbacks still run, and releases the handle. */
HIPPO_API void hippo_agent_close(hippo_agent *agent);

/* Turns */

typedef struct {
    size_t size;
    const char *text;         /* the user's message */
    const char *user;         /* whose memory and conversations; by default one local user */
    const char *conversation; /* by default "default" */
    const char *data_json;    /* ctx.data: an object that tools see, and the model and the disk do not */
    const char *options_json; /* any other option of agent:chat, such as {"reasoning_effort":"low"} */
} hippo_turn_options;

/* Starts a turn, or queues it behind its conversation's running one. `callbacks` may be NULL. */
HIPPO_API hippo_status hippo_turn_start(hippo_agent *agent, const hippo_turn_options *options,
                                        const hippo_callbacks *callbacks);

/* Ends a conversation's running turn, if any. Stop aborts the model but lets a running tool finish. Cancel also
 * interrupts a tool that is not atomic. Any thread, while the agent and its engine are open. */
HIPPO_API hippo_status hippo_turn_stop(hippo_agent *agent, const char *user, const char *conversation);
HIPPO_API hippo_status hippo_turn_cancel(hippo_agent *agent, const char *user, const char *conversation);

typedef struct {
    size_t size;
    const char *id; /* the approval's */
    bool approve;
    const char *by;        /* who decided, for the record */
    const char *data_json; /* ctx.data for the rest of the turn */
} hippo_decision;

/* Answers an approval. The waiting turn goes on, and `callbacks` hear the rest of it. */
HIPPO_API hippo_status hippo_turn_decide(hippo_agent *agent, const hippo_decision *decision,
                                         const hippo_callbacks *callbacks);

typedef struct {
    size_t size;
    const char *id;   /* the question's: "/questions/0/id" in a waiting turn's `json`, beside its text and schema */
    const char *text; /* what a person typed, such as "yes" or "3", which is read as the schema needs */
    const char *value_json; /* or else the value itself */
    const char *by;         /* who answered, for the record */
    const char *data_json;  /* ctx.data for the rest of the turn */
} hippo_answer;

/* Answers a tool's question, as hippo_turn_decide() answers an approval. One that does not fit the question's schema
 * fails with HIPPO_INVALID, and the question still waits. */
HIPPO_API hippo_status hippo_turn_answer(hippo_agent *agent, const hippo_answer *answer,
                                         const hippo_callbacks *callbacks);

/* Adds a message to a conversation's running turn, before its next round. The result's "/steered" is false if no turn
 * took it. One that the turn ended without reading is in that turn's "/unread". */
HIPPO_API hippo_status hippo_turn_steer(hippo_agent *agent, const char *user, const char *conversation,
                                        const char *text, const hippo_callbacks *callbacks);

/* Erases from memory and the journal, for good: all of `user`, or only what holds `text` when that is not NULL. */
HIPPO_API hippo_status hippo_agent_erase(hippo_agent *agent, const char *user, const char *text,
                                         const hippo_callbacks *callbacks);

/* Makes any other request, such as "history", "approvals", "call", "reset" or "reload". `args_json` is an object or
 * NULL. */
HIPPO_API hippo_status hippo_agent_request(hippo_agent *agent, const char *method, const char *args_json,
                                           const hippo_callbacks *callbacks);

/* Tools, hooks and models written in C */

typedef struct hippo_call hippo_call;

typedef struct {
    size_t size;
    const char *name;
    const char *description;
    const char *parameters_json; /* a JSON Schema */
    const char *options_json;    /* any other field of hippo.tool that is data, such as {"effect":"read"} */
    /* Starts a call, whose arguments have been validated. Each call must be ended exactly once, now or later. */
    void (*run)(hippo_call *call, void *userdata);
    /* The result is no longer wanted. Optional. The call must still be ended. Another thread may be ending it at this
     * moment; it stays valid until this returns. */
    void (*on_cancel)(hippo_call *call, void *userdata);
    /* Runs exactly once: when the agent has closed, when the tool is removed and none of its calls is wanted any more,
     * or at once if hippo_agent_add_tool() fails. Optional. */
    void (*destroy)(void *userdata);
    void *userdata;
} hippo_tool_options;

/* Adds a tool for all later turns. It survives reloads. HIPPO_CONFLICT if one of that name has been added. */
HIPPO_API hippo_status hippo_agent_add_tool(hippo_agent *agent, const hippo_tool_options *options);

/* Removes a tool that hippo_agent_add_tool() added, or gives HIPPO_NOT_FOUND. Calls that have begun go on. */
HIPPO_API hippo_status hippo_agent_remove_tool(hippo_agent *agent, const char *name);

typedef struct {
    size_t size;
    const char *name;
    const char *on;           /* "turn_start", "before_model", "before_tool", "after_tool" or "turn_end" */
    const char *options_json; /* any other field of hippo.hook that is data, such as {"tools":["refund"]} */
    /* The call's arguments are what a hook in Lua is given; see docs/agents.md. Finish it with no result to let the
     * turn go on, or with a verdict such as {"approval":true}. Fail it to refuse, with the message as the reason. */
    void (*run)(hippo_call *call, void *userdata);
    /* These three are as for a tool. */
    void (*on_cancel)(hippo_call *call, void *userdata);
    void (*destroy)(void *userdata);
    void *userdata;
} hippo_hook_options;

/* Adds a hook, which runs after the agent's own. It survives reloads. HIPPO_CONFLICT if one has that name. */
HIPPO_API hippo_status hippo_agent_add_hook(hippo_agent *agent, const hippo_hook_options *options);

typedef struct {
    size_t size;
    const char *name;   /* settings call it host/NAME */
    bool embeds;        /* it turns texts into vectors, for EMBEDDING_MODEL */
    int context_tokens; /* its context window: 8,192 by default */
    /* The call's arguments are the ask: {system, messages, tools, max_tokens, ...}, or for an embedder {texts, kind};
     * see docs/c-api.md. Answer with the hippo_model_ calls below, then end it. A result given to hippo_call_finish()
     * is the rest of the text. */
    void (*run)(hippo_call *call, void *userdata);
    /* These three are as for a tool, but `destroy` runs when the engine closes. */
    void (*on_cancel)(hippo_call *call, void *userdata);
    void (*destroy)(void *userdata);
    void *userdata;
} hippo_model_options;

/* Adds a model for all of the engine's agents. The first that does not embed answers those that set no MODEL.
 * HIPPO_CONFLICT if one has that name. */
HIPPO_API hippo_status hippo_engine_add_model(hippo_engine *engine, const hippo_model_options *options);

/* The arguments, and {user, conversation, call_id, data}, as JSON objects. Borrowed until the call is ended. Any
 * thread. */
HIPPO_API const char *hippo_call_arguments(const hippo_call *call);
HIPPO_API const char *hippo_call_context(const hippo_call *call);

/* Whether the result is no longer wanted. Any thread. */
HIPPO_API bool hippo_call_is_cancelled(const hippo_call *call);

/* End a call and release it: with a result that the model reads (JSON or plain text), or with an error. Any thread,
 * even after the engine has closed. */
HIPPO_API void hippo_call_finish(hippo_call *call, const char *result, size_t len);
HIPPO_API void hippo_call_fail(hippo_call *call, const char *message);

/* A model's reply, in pieces, before its call is ended. All are copied. Text may be split inside a character. A reply
 * whose output tokens reach the ask's max_tokens counts as cut off. An embedder gives a vector for each text, in order.
 * Any thread. */
HIPPO_API void hippo_model_text(hippo_call *call, const char *text, size_t len);
HIPPO_API void hippo_model_thinking(hippo_call *call, const char *text, size_t len);
HIPPO_API void hippo_model_call(hippo_call *call, const char *tool, const char *arguments_json);
HIPPO_API void hippo_model_usage(hippo_call *call, int64_t input_tokens, int64_t output_tokens);
HIPPO_API void hippo_model_vector(hippo_call *call, const float *values, size_t count);

/* hippo_call_fail() with a kind. HIPPO_RATE_LIMIT, HIPPO_OVERLOADED and HIPPO_CONNECTION are tried again, and
 * HIPPO_CONTEXT_WINDOW fails the turn and shortens the next one's history. Any thread. */
HIPPO_API void hippo_model_fail(hippo_call *call, hippo_status status, const char *message);

/* Reading JSON. Each finds a value in arguments, an event or a result by its JSON Pointer, such as "/calls/0/name"; ""
 * is the whole. `json` may be NULL. Any thread. */

/* Copies a string as snprintf() would, but cuts it between characters. Returns its whole length in bytes, or -1 if
 * there is no string there. `out` may be NULL when `size` is 0. */
HIPPO_API int64_t hippo_get_text(const char *json, const char *pointer, char *out, size_t size);

/* Each gives `fallback` if there is no value of its kind there. */
HIPPO_API int64_t hippo_get_int(const char *json, const char *pointer, int64_t fallback);
HIPPO_API double hippo_get_number(const char *json, const char *pointer, double fallback);
HIPPO_API bool hippo_get_bool(const char *json, const char *pointer, bool fallback);

/* The number of items in an array; 0 for anything else. */
HIPPO_API size_t hippo_get_count(const char *json, const char *pointer);

/* Where any value begins inside `json`, or NULL. It can be read with these calls in turn. `len` may be NULL. */
HIPPO_API const char *hippo_get_json(const char *json, const char *pointer, size_t *len);

/* The `hippo` command, for hosts that ship it. Unlike the rest, it prints and handles signals. Returns the exit
 * code. */
HIPPO_API int hippo_cli_main(int argc, char **argv);

#ifdef __cplusplus
}
#endif

#endif

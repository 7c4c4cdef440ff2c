/* The tools, hooks and models that a host supplies, whose calls may be answered on any thread. */
#ifndef HIPPO_HOST_FUNCTION_H
#define HIPPO_HOST_FUNCTION_H

#include "engine/agent.h"

typedef struct {
    hippo_list link;  /* in its agent's list, or for a model the engine's */
    size_t holders;   /* that list, and each call that the engine waits for */
    uint64_t id;      /* by which Lua knows it */
    const char *kind; /* "tool", "hook" or "model" */
    char *name;
    hippo_buf definition; /* JSON: the fields of hippo.tool, of hippo.hook, or of a model */
    void (*run)(hippo_call *call, void *userdata);
    void (*on_cancel)(hippo_call *call, void *userdata);
    void (*destroy)(void *userdata);
    void *userdata;
} hippo_host_function;

/* What a model has said, and the engine has yet to take. */
typedef struct {
    hippo_buf text, thinking;
    hippo_buf calls;   /* JSON objects with commas between them */
    hippo_buf vectors; /* JSON arrays likewise */
    int64_t input_tokens, output_tokens;
} hippo_model_news;

struct hippo_call {
    hippo_host_function *function;
    char *arguments, *context;
    hippo_signal changed; /* loop thread only, as is `done` */
    bool done;
    hippo_work report;

    pthread_mutex_t lock; /* guards the rest */
    int holders;          /* the host, the engine, and the report while it is posted */
    hippo_loop *loop;     /* NULL once the engine has stopped waiting */
    bool answered, report_posted;
    hippo_status status;
    hippo_buf result; /* or the message of a failure */
    hippo_model_news news;
};

/* Copies `wanted` to the end of `list`, taking over its definition. On failure it is NULL, and nothing is taken. */
hippo_host_function *hippo_host_function_add(hippo_engine *engine, hippo_list *list, const hippo_host_function *wanted);

/* The one that was added last under that kind and name, or with a NULL `kind` the one with that id. NULL if none. */
hippo_host_function *hippo_host_function_find(const hippo_list *list, const char *kind, const char *name, uint64_t id);

/* Takes it out of its list. Its `destroy` runs once the engine waits for none of its calls. */
void hippo_host_function_remove(hippo_host_function *function);
void hippo_host_functions_free(hippo_list *list);
void hippo_host_function_release(hippo_host_function *function);

/* Calls agent/c_functions.lua's `verb` in each of the agent's instances, whose Lua checks the definition. */
hippo_status hippo_host_function_announce(hippo_agent *agent, const char *verb, const hippo_host_function *function,
                                          hippo_error *error);

/* Runs the function. The engine holds the call until hippo_call_abandon. NULL when out of memory. */
hippo_call *hippo_call_start(hippo_loop *loop, hippo_host_function *function, hippo_str arguments, hippo_str context);

/* Moves the whole characters of a model's text and thinking to the two buffers. Once the call is done, all of them. */
void hippo_call_take_text(hippo_call *call, hippo_buf *text, hippo_buf *thinking);

/* Stops waiting, and tells the host if it has not answered yet. */
void hippo_call_abandon(hippo_call *call);

/* These two are in bindings/host_call.c, and may raise. */

/* Pushes { id, kind, name, definition }. */
void hippo_lua_push_host_function(lua_State *L, const hippo_host_function *function);
/* Starts the function of `list` that the id, arguments and context at `index` name, and pushes the call. */
int hippo_lua_call_host(lua_State *L, const hippo_list *list, int index);

#endif

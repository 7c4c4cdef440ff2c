/* A Lua state for code that a model wrote: no I/O, no metatables, and limits on time, memory and output.
 * Only JSON enters and leaves. A sandbox runs one script. */
#ifndef HIPPO_SANDBOX_H
#define HIPPO_SANDBOX_H

#include "base/buf.h"
#include "engine/lua_api.h"

enum { HIPPO_SANDBOX_MAX_SOURCE = 64 * 1024 };

typedef struct hippo_sandbox hippo_sandbox;

typedef struct {
    int64_t cpu_ms; /* in all; the time between steps does not count */
    size_t memory_bytes;
    size_t output_bytes; /* of all that is printed, and of each value that leaves */
    /* Gives it its memory, as hippo_engine_options.allocate does; NULL for malloc. */
    void *(*allocate)(void *userdata, void *block, size_t old_size, size_t size);
    void *userdata;
} hippo_sandbox_limits;

typedef enum {
    HIPPO_SANDBOX_DONE,  /* `text` is the JSON of what the script returned */
    HIPPO_SANDBOX_CALL,  /* it waits for the tool `name`, with the JSON arguments in `text` */
    HIPPO_SANDBOX_ERROR, /* `text` is the message */
    HIPPO_SANDBOX_LIMIT, /* `text` names the limit that it broke */
} hippo_sandbox_state;

/* The strings are borrowed until the next call on the sandbox. */
typedef struct {
    hippo_sandbox_state state;
    hippo_str text, name;
} hippo_sandbox_step;

typedef struct {
    hippo_str source;
    const char *entry; /* a global function to call once the source has run, or NULL */
    hippo_str args;    /* a JSON array: the arguments of `entry`, or else of the source */
    bool tools;        /* whether the script has the table `tools` */
    bool check_only;   /* compile, and run nothing */
} hippo_sandbox_script;

/* NULL when memory is short. */
hippo_sandbox *hippo_sandbox_new(hippo_sandbox_limits limits);
void hippo_sandbox_free(hippo_sandbox *sandbox);

hippo_sandbox_step hippo_sandbox_start(hippo_sandbox *sandbox, const hippo_sandbox_script *script);

/* Answers a call with JSON or, if not `ok`, with a message that is raised in the script. */
hippo_sandbox_step hippo_sandbox_resume(hippo_sandbox *sandbox, bool ok, hippo_str text);

hippo_str hippo_sandbox_output(const hippo_sandbox *sandbox);

/* For any metered state: replaces the functions of the globals `string` and `table` that could spin inside C, where no
 * hook fires. They call the thread's hook themselves, with a NULL record. May raise. */
void hippo_sandbox_guard_library(lua_State *L, size_t memory_bytes);

#endif

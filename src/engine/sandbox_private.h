/* What the sandbox's files share. Every lua_State here is the sandbox's own. */
#ifndef HIPPO_SANDBOX_PRIVATE_H
#define HIPPO_SANDBOX_PRIVATE_H

#include "engine/lua_api.h"
#include "engine/sandbox.h"

#define HIPPO_SANDBOX_MEMORY "the script used more memory than SANDBOX_MEMORY_MB allows"
#define HIPPO_SANDBOX_OUTPUT "the script produced more output than SANDBOX_OUTPUT_KB allows"

struct hippo_sandbox {
    lua_State *state, *thread;
    hippo_sandbox_limits limits;
    size_t used_bytes;
    int64_t spent_us, cpu_start_us, next_check_us;
    const char *verdict; /* the limit that was broken. No Lua code runs once it is set. */
    bool waiting;
    hippo_buf output, value, name;
};

static inline hippo_sandbox *sandbox_of(lua_State *L) {
    return *(hippo_sandbox **)lua_getextraspace(L);
}

/* Raises if a limit has been broken. C code that can run long calls it now and then. */
void hippo_sandbox_check(lua_State *L);
/* Ends the script, beyond the reach of pcall. */
int hippo_sandbox_kill(lua_State *L, const char *verdict);

void hippo_sandbox_open_library(lua_State *L, bool tools);
/* Sets find, match, gmatch and gsub in the table on top of the stack. */
void hippo_sandbox_open_patterns(lua_State *L);

/* These raise on failure. Nulls in objects are left out; elsewhere they are the global `null`. */
void hippo_sandbox_push_json(lua_State *L, hippo_str text);
/* Replaces the sandbox's `value` with the JSON of the value at `index`. */
void hippo_sandbox_encode(lua_State *L, int index);
/* Marks the table on top of the stack as a list, which matters when it is empty. */
void hippo_sandbox_mark_list(lua_State *L);

#endif

/* A Lua state that is attached to an engine. */
#ifndef HIPPO_VM_H
#define HIPPO_VM_H

#include "engine/engine.h"

#include <lauxlib.h>
#include <lua.h>

typedef struct hippo_vm {
    hippo_engine *engine;
    lua_State *L;                /* an idle thread, for entering Lua from C */
    struct hippo_task *current;  /* the running task */
    struct hippo_task *cleaning; /* the cancelled task whose variables are being closed */
    hippo_list tasks;            /* those not finished */
    bool owns_engine;            /* a host's state, whose engine ends with it */
    bool closing;                /* its Lua must not be entered any more */
} hippo_vm;

/* A new state with the standard library and ours. NULL when out of memory. */
hippo_vm *hippo_vm_open(hippo_engine *engine);

/* Cancels the state's tasks and closes it. Not from its own Lua. Takes NULL. */
void hippo_vm_close(hippo_vm *vm);

hippo_vm *hippo_vm_of(lua_State *L);

static inline hippo_loop *hippo_loop_of(lua_State *L) {
    return &hippo_vm_of(L)->engine->loop;
}

/* The one way from a C callback into Lua: calls fn(data) in protected mode, with `data` as a light userdata. It cannot
 * wait. A failure goes to `error`, or to the state's warning function if that is NULL. */
hippo_status hippo_vm_call(hippo_vm *vm, lua_CFunction fn, void *data, hippo_error *error);

/* Pushes require(name). May raise. */
void hippo_vm_require(lua_State *L, const char *name);

/* Reports an error value that nobody can be given, through lua_warning. Does not raise. */
void hippo_vm_warn(lua_State *L, int index, const char *where);

#endif

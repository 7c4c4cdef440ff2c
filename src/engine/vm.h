/* A Lua state that is attached to an engine. */
#ifndef HIPPO_VM_H
#define HIPPO_VM_H

#include "engine/lua_api.h"
#include "engine/quota.h"

/* A stretch of Lua that runs without waiting, as the watchdog times it. Zero begins one. */
typedef struct {
    int64_t wall_us, cpu_us;
} hippo_slice;

typedef struct hippo_vm {
    hippo_engine *engine;
    hippo_quota *quota; /* NULL for a host's state */
    hippo_slice slice;  /* in a sandbox, of the Lua that is no task's */
    bool overran;
    int max_pause_percent;       /* belongs to engine/garbage.c */
    int calls;                   /* how deep hippo_vm_call is */
    lua_State *L;                /* an idle thread, for entering Lua from C */
    struct hippo_task *current;  /* the running task */
    struct hippo_task *cleaning; /* the cancelled task whose variables are being closed */
    hippo_list tasks;            /* those not finished */
    bool owns_engine;            /* a host's state, whose engine ends with it */
    bool closing;                /* its Lua must not be entered any more */
} hippo_vm;

/* A new state with the standard library and ours, which shares `quota` or for NULL has its own. NULL when out of
 * memory. */
hippo_vm *hippo_vm_open(hippo_engine *engine, hippo_quota *quota);

static inline bool hippo_vm_is_sandboxed(const hippo_vm *vm) {
    return vm->quota && vm->quota->sandboxed;
}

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

/* These two are in bindings/grants.c, and may raise. The first takes from Lua's own library what a sandbox must not
 * have, and the second does so for the binding on top of the stack. */
void hippo_lua_restrict_state(lua_State *L);
void hippo_lua_restrict_module(lua_State *L, const char *module);

#endif

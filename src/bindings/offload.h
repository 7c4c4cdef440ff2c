/* Runs a binding's C work on the engine's threads while its task waits.
 *
 *     typedef struct { hippo_offload base; hippo_str text; hippo_buf out; } folding;
 *     static void run(hippo_offload *work) { folding *f = (folding *)work; ... no Lua here ... }
 *     static int push(lua_State *L, hippo_offload *work) { hippo_lua_push_buf(L, &((folding *)work)->out); return 1; }
 *     static void release(hippo_offload *work) { hippo_buf_free(&((folding *)work)->out); }
 *     static int l_fold(lua_State *L) {
 *         static const hippo_offload_class FOLD = {run, push, release};
 *         folding *f = hippo_offload_new(L, sizeof *f, &FOLD);
 *         f->text = hippo_lua_check_str(L, 1);
 *         return f->text.len < 50000 ? hippo_offload_here(L, &f->base) : hippo_offload_start(L, &f->base);
 *     }
 */
#ifndef HIPPO_OFFLOAD_H
#define HIPPO_OFFLOAD_H

#include "bindings/support.h"
#include "net/worker.h"

typedef struct hippo_offload hippo_offload;

typedef struct {
    void (*run)(hippo_offload *work);               /* on a thread; long work should look at `cancelled` */
    int (*push)(lua_State *L, hippo_offload *work); /* then in the task: pushes the results and counts them */
    void (*release)(hippo_offload *work);           /* once, on the loop, with nothing running; may be NULL */
} hippo_offload_class;

/* The first member of a binding's own struct. */
struct hippo_offload {
    atomic_bool cancelled; /* nobody waits for the result any more */
    const hippo_offload_class *type;
    hippo_vm *vm;
    hippo_worker *worker; /* while the work runs */
    hippo_job job;
    hippo_signal finished;
    int stack_at, pin;
    bool released;
};

/* Pushes the zeroed struct, which is released when the calling C function ends. Do not pop it. May raise. */
void *hippo_offload_new(lua_State *L, size_t size, const hippo_offload_class *type);

/* Ends a C function by running the work on a thread. Every value on the stack stays alive until `run` has returned,
 * even if the task is cancelled, so `run` may read their strings and userdata. Other tasks go on meanwhile, and must
 * not change or close what it uses. Where the caller cannot wait, the work runs at once. */
int hippo_offload_start(lua_State *L, hippo_offload *work);

/* Ends a C function by running the work at once, for input too small to be worth the trip. */
int hippo_offload_here(lua_State *L, hippo_offload *work);

#endif

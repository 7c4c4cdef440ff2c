/* When our Lua states collect their garbage. */
#ifndef HIPPO_GARBAGE_H
#define HIPPO_GARBAGE_H

#include "engine/vm.h"

/* Sets up the collector of a new state. */
void hippo_garbage_configure(hippo_vm *vm);

/* Fits the collector's pause to the state's present size. A host's own state is left alone. */
void hippo_garbage_pace(hippo_vm *vm);

/* Collects an agent's state while it is idle. Embed it, zeroed. */
typedef struct {
    hippo_vm *vm;
    hippo_timer *idle_timer;
    hippo_work step;
    int kept_kib; /* after the last collection of ours */
    bool is_warming_up;
} hippo_collector;

/* Call from the state's Lua, once its agent has opened. With `has_company`, the engine has other agents. May raise. */
void hippo_collector_start(hippo_collector *collector, lua_State *L, bool has_company);

/* The state has work again. These three do nothing for a collector that was not started. */
void hippo_collector_busy(hippo_collector *collector);
/* The state's last request has ended. */
void hippo_collector_idle(hippo_collector *collector);
void hippo_collector_stop(hippo_collector *collector);

/* The state has answered a request of its caller's, so it has loaded the code for one. */
void hippo_collector_warm(hippo_collector *collector);

#endif

/* An engine: one loop, with the agents and shared objects that live on it. */
#ifndef HIPPO_ENGINE_H
#define HIPPO_ENGINE_H

#include "base/map.h"
#include "base/slabs.h"
#include "net/loop.h"

#include <stdatomic.h>
#include <unistd.h>

struct hippo_engine {
    hippo_loop loop;
    hippo_engine_options options;
    pid_t process;        /* the one that opened it */
    hippo_list open_logs; /* the longest unwritten first */
    int open_log_count;
    hippo_slabs slabs; /* for its Lua states */
    hippo_work trim;
    hippo_buf scratch; /* for hippo_lua_scratch */
    hippo_map shared;
    hippo_list agents, models;
    hippo_error error;            /* for hippo_errmsg */
    int calls_into_lua;           /* how deep hippo_vm_call is, since a log callback can come while an agent opens */
    int host_requests;            /* what hippo_run waits for */
    _Atomic uint64_t serial;      /* the last number given to an agent or a request */
    _Atomic pthread_t stepped_by; /* the thread inside hippo_run or hippo_step, or 0 */
    bool closing;
};

/* Whether this is the child of a fork, which has none of the engine's threads and shares its descriptors. */
static inline bool hippo_engine_is_inherited(const hippo_engine *engine) {
    return engine && engine->process != getpid();
}

/* Has the memory that Lua states have freed given back to the system, over the next steps. */
void hippo_engine_trim(hippo_engine *engine);

/* HIPPO_MISUSE unless the engine can take a call from the host. */
hippo_status hippo_engine_check(hippo_engine *engine);

#endif

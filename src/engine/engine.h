/* An engine: one loop, with the agents and shared objects that live on it. */
#ifndef HIPPO_ENGINE_H
#define HIPPO_ENGINE_H

#include "base/map.h"
#include "net/loop.h"

#include <stdatomic.h>

struct hippo_engine {
    hippo_loop loop;
    hippo_map shared;
    hippo_list agents;
    hippo_error error;            /* for hippo_errmsg */
    int host_requests;            /* what hippo_run waits for */
    _Atomic uint64_t serial;      /* the last number given to an agent or a request */
    _Atomic pthread_t stepped_by; /* the thread inside hippo_run or hippo_step, or 0 */
    bool closing;
};

#endif

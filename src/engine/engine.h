/* An engine: one loop, with the agents and shared objects that live on it. */
#ifndef HIPPO_ENGINE_H
#define HIPPO_ENGINE_H

#include "base/map.h"
#include "net/loop.h"

struct hippo_engine {
    hippo_loop loop;
    hippo_map shared;
    hippo_list agents;
    hippo_error error;  /* for hippo_errmsg */
    int host_requests;  /* what hippo_run waits for */
    uint64_t agent_ids; /* the last one given out */
    bool closing;
};

#endif

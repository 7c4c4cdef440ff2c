/* An agent, or a service: a Lua module that answers requests, and what must last while its code is reloaded. */
#ifndef HIPPO_AGENT_H
#define HIPPO_AGENT_H

#include "engine/garbage.h"
#include "engine/shared.h"
#include "engine/task.h"

#define HIPPO_RUNTIME_MODULE "hippodb_agent.features"

/* One load of the code. A retired instance takes no new requests, and closes after its last. */
typedef struct hippo_instance {
    hippo_agent *agent;
    hippo_list link;
    hippo_vm *vm; /* NULL once a host's state has closed under it */
    bool owns_vm;
    int object;                   /* a registry reference to what the module's `open` returned */
    struct hippo_instance **host; /* in the userdata through which its Lua reaches us */
    size_t requests;
    bool retired, told_to_close;
    hippo_work reap;
    hippo_collector collector; /* for a state of its own */
} hippo_instance;

struct hippo_agent {
    hippo_shared shared;  /* counts the handles; the last starts the shutdown */
    size_t pins;          /* keep this memory: one until the shutdown ends, and one for each handle */
    hippo_engine *engine; /* NULL after the shutdown */
    uint64_t id;
    hippo_list link;
    char *module, *config;
    char *cwd; /* when it was opened, so that a reload finds the same files; NULL if there was none */

    hippo_quota *quota; /* NULL for one that runs in its opener's state */
    hippo_instance *current;
    hippo_list instances, requests, functions;
    hippo_map lanes;
    size_t queue_limit;
    bool closing;
    hippo_work finish_closing;
    hippo_signal closed;

    void (*on_event)(const hippo_event *event, void *userdata);
    void *userdata;
};

/* Makes an agent, with one handle for the caller, that others can find under `key` unless that is NULL. It has no code
 * until one of the next two calls succeeds. */
hippo_agent *hippo_agent_new(hippo_engine *engine, const char *key, const char *module, hippo_str config);

/* Loads the module in a state of its own, within the `sandbox` and `max_memory_bytes` of its configuration. If `opener`
 * is an agent's state, it shares that one's limits unless it has its own, and always its sandbox. */
hippo_status hippo_agent_load(hippo_agent *agent, const hippo_vm *opener, hippo_error *error);

/* The same for a host, and also loads libcurl: that takes several milliseconds, which a step must not. */
hippo_status hippo_agent_load_for_host(hippo_agent *agent, const hippo_vm *opener, hippo_error *error);

/* Loads the module in the caller's state, with the value at `index` as its configuration. May raise. */
void hippo_agent_load_here(hippo_agent *agent, lua_State *L, int index);

/* Another handle to the agent of that key, or NULL. */
hippo_agent *hippo_agent_find(hippo_engine *engine, const char *key);

/* hippo_agent_close in two steps, between which `closed` can be awaited. */
void hippo_agent_release(hippo_agent *agent);
void hippo_agent_unpin(hippo_agent *agent);

/* Shuts all agents down, running the loop until they are. */
void hippo_agent_close_all(hippo_engine *engine);

/* Loads the code again, in a new state that takes no requests yet. NULL on failure. */
hippo_instance *hippo_instance_load(hippo_agent *agent, hippo_error *error);

/* Gives it the new requests, and retires the instance that had them. */
void hippo_instance_promote(hippo_instance *instance);
void hippo_instance_retire(hippo_instance *instance);

/* Call when a request of the agent's has gone. `instance` is where it ran, or NULL. */
void hippo_agent_request_ended(hippo_agent *agent, hippo_instance *instance);

/* Pushes the userdata through which an instance's Lua reaches its agent (bindings/host.c). May raise. */
void hippo_lua_push_host(lua_State *L, hippo_instance *instance);

#endif

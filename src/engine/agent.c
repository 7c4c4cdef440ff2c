#include "engine/agent.h"

#include "engine/host_function.h"
#include "engine/request.h"
#include "net/curl_library.h"

#include <stdlib.h>

enum { DEFAULT_QUEUE_LIMIT = 16, SANDBOX_MEMORY_BYTES = 64 << 20 };

/* Instances */

static void free_instance(hippo_instance *instance) {
    hippo_agent *agent = instance->agent;
    hippo_vm *vm = instance->vm;
    if (instance->host) *instance->host = NULL;
    if (agent->current == instance) agent->current = NULL;
    hippo_defer_cancel(&instance->reap);
    hippo_collector_stop(&instance->collector);
    hippo_list_remove(&instance->link);
    if (instance->owns_vm) {
        hippo_vm_close(vm);
    } else if (vm && !vm->closing && lua_checkstack(vm->L, 2)) {
        luaL_unref(vm->L, LUA_REGISTRYINDEX, instance->object);
    }
    free(instance);
    hippo_agent_request_ended(agent, NULL);
}

static void on_reap(hippo_work *work) {
    hippo_instance *instance = HIPPO_CONTAINER(work, hippo_instance, reap);
    if (instance->requests > 0) return;
    bool ask_first = !instance->told_to_close;
    instance->told_to_close = true;
    if (!ask_first || !hippo_request_notify(instance, "close")) free_instance(instance);
}

void hippo_instance_retire(hippo_instance *instance) {
    if (instance->retired) return;
    instance->retired = true;
    if (!hippo_request_notify(instance, "retire")) hippo_defer(&instance->agent->engine->loop, &instance->reap);
}

void hippo_instance_promote(hippo_instance *instance) {
    hippo_instance *previous = instance->agent->current;
    instance->agent->current = instance;
    if (previous) hippo_instance_retire(previous);
}

static hippo_instance *new_instance(hippo_agent *agent) {
    hippo_instance *instance = malloc(sizeof *instance);
    if (!instance) return NULL;
    *instance = (hippo_instance){.agent = agent, .object = LUA_NOREF, .reap.run = on_reap};
    hippo_list_push(&agent->instances, &instance->link);
    return instance;
}

/* Calls dispatch.open(module, config, host) for the configuration on top of the stack. */
static void open_object(lua_State *L, hippo_instance *instance) {
    hippo_vm_require(L, "hippodb_agent.agent.dispatch");
    lua_getfield(L, -1, "open");
    lua_pushstring(L, instance->agent->module);
    lua_pushvalue(L, -4);
    hippo_lua_push_host(L, instance);
    lua_call(L, 3, 1);
    instance->object = luaL_ref(L, LUA_REGISTRYINDEX);
    lua_pop(L, 2);
}

static int l_open_from_json(lua_State *L) {
    hippo_instance *instance = lua_touserdata(L, 1);
    lua_pushstring(L, instance->agent->config);
    open_object(L, instance);
    const hippo_list *agents = &instance->agent->engine->agents;
    hippo_collector_start(&instance->collector, L, agents->next != agents->prev);
    return 0;
}

hippo_instance *hippo_instance_load(hippo_agent *agent, hippo_error *error) {
    hippo_instance *instance = new_instance(agent);
    if (!instance) {
        hippo_fail_no_memory(error);
        return NULL;
    }
    instance->owns_vm = true;
    instance->vm = hippo_vm_open(agent->engine, agent->quota);
    if (!instance->vm) hippo_fail_no_memory(error);
    if (instance->vm && hippo_vm_call(instance->vm, l_open_from_json, instance, error) == HIPPO_OK) return instance;
    free_instance(instance);
    if (agent->quota->max_bytes != SIZE_MAX &&
        (error->status == HIPPO_NO_MEMORY || strstr(error->message, "not enough memory"))) {
        hippo_fail(error, HIPPO_NO_MEMORY, "the agent needs more memory than max_memory_bytes, %zu, allows",
                   agent->quota->max_bytes);
    }
    return NULL;
}

static int l_plan_sandbox(lua_State *L) {
    hippo_agent *agent = lua_touserdata(L, 1);
    hippo_vm_require(L, "hippodb_agent.features.sandboxing");
    lua_getfield(L, -1, "plan");
    lua_pushstring(L, agent->config);
    lua_pushstring(L, agent->cwd);
    lua_call(L, 2, 3);
    size_t len;
    const char *grants = lua_tolstring(L, -2, &len);
    hippo_buf_add(&agent->quota->grants, grants, len);
    agent->quota->watchdog_ms = (int)lua_tointeger(L, -1);
    free(agent->config);
    agent->config = strdup(lua_tostring(L, -3));
    return agent->config && !agent->quota->grants.failed ? 0 : luaL_error(L, "not enough memory");
}

/* The grants are worked out in a state that none of the agent's code has run in. */
static hippo_status plan_sandbox(hippo_agent *agent, hippo_error *error) {
    hippo_vm *planner = hippo_vm_open(agent->engine, NULL);
    hippo_status status = planner ? hippo_vm_call(planner, l_plan_sandbox, agent, error) : hippo_fail_no_memory(error);
    hippo_vm_close(planner);
    agent->quota->sandboxed = true;
    return status;
}

hippo_status hippo_agent_load(hippo_agent *agent, const hippo_vm *opener, hippo_error *error) {
    bool sandboxed = hippo_get_bool(agent->config, "/sandbox", hippo_get_json(agent->config, "/sandbox", NULL));
    int64_t max_bytes = hippo_get_int(agent->config, "/max_memory_bytes", sandboxed ? SANDBOX_MEMORY_BYTES : 0);
    hippo_quota *shared = opener ? opener->quota : NULL;
    if (shared && shared->is_agents && (shared->sandboxed || !max_bytes)) {
        agent->quota = shared;
        shared->refs++;
    } else {
        agent->quota = hippo_quota_new(agent->engine);
        if (!agent->quota) return hippo_fail_no_memory(error);
        agent->quota->is_agents = true;
        if (max_bytes > 0 && (uint64_t)max_bytes < SIZE_MAX) agent->quota->max_bytes = (size_t)max_bytes;
        if (sandboxed && plan_sandbox(agent, error) != HIPPO_OK) return error->status;
    }
    agent->current = hippo_instance_load(agent, error);
    return agent->current ? HIPPO_OK : error->status;
}

hippo_status hippo_agent_load_for_host(hippo_agent *agent, const hippo_vm *opener, hippo_error *error) {
    hippo_status status = hippo_agent_load(agent, opener, error);
    /* A host with a model of its own may never need libcurl. */
    if (status == HIPPO_OK && hippo_list_empty(&agent->engine->models)) hippo_curl_open(NULL);
    return status;
}

size_t hippo_agent_memory_bytes(const hippo_agent *agent) {
    return agent && agent->quota ? agent->quota->used_bytes : 0;
}

void hippo_agent_load_here(hippo_agent *agent, lua_State *L, int index) {
    hippo_instance *instance = agent->current = new_instance(agent);
    if (!instance) {
        luaL_error(L, "not enough memory");
        return;
    }
    instance->vm = hippo_vm_of(L);
    lua_pushvalue(L, index);
    open_object(L, instance);
}

/* Agents */

void hippo_agent_unpin(hippo_agent *agent) {
    if (--agent->pins > 0) return;
    free(agent->module);
    free(agent->config);
    free(agent->cwd);
    hippo_quota_release(agent->quota);
    free(agent);
}

static void on_finish_closing(hippo_work *work) {
    hippo_agent *agent = HIPPO_CONTAINER(work, hippo_agent, finish_closing);
    if (!hippo_list_empty(&agent->instances) || !hippo_list_empty(&agent->requests)) return;
    hippo_list_remove(&agent->link);
    hippo_map_free(&agent->lanes);
    hippo_shared_forget(&agent->shared);
    agent->engine = NULL;
    hippo_host_functions_free(&agent->functions);
    hippo_signal_notify(&agent->closed);
    hippo_agent_unpin(agent);
}

void hippo_agent_request_ended(hippo_agent *agent, hippo_instance *instance) {
    hippo_loop *loop = &agent->engine->loop;
    if (instance && --instance->requests == 0) {
        instance->retired ? hippo_defer(loop, &instance->reap) : hippo_collector_idle(&instance->collector);
    }
    if (agent->closing) hippo_defer(loop, &agent->finish_closing);
}

/* Only queues work, so it is safe in a finalizer and in the agent's own callbacks. */
static void shut_down(hippo_agent *agent) {
    if (agent->closing) return;
    agent->on_event = NULL;
    hippo_request_signal_all(agent, HIPPO_CANCEL, false);
    agent->closing = true;
    HIPPO_LIST_EACH(link, &agent->instances) hippo_instance_retire(HIPPO_CONTAINER(link, hippo_instance, link));
    hippo_agent_request_ended(agent, NULL);
}

static void on_last_handle(hippo_shared *shared) {
    shut_down(HIPPO_CONTAINER(shared, hippo_agent, shared));
}

hippo_agent *hippo_agent_new(hippo_engine *engine, const char *key, const char *module, hippo_str config) {
    hippo_agent *agent = malloc(sizeof *agent);
    if (!agent) return NULL;
    *agent = (hippo_agent){
        .pins = 2,
        .engine = engine,
        .id = ++engine->serial,
        .module = strdup(module),
        .config = hippo_str_copy(config),
        .cwd = getcwd(NULL, 0),
        .queue_limit = DEFAULT_QUEUE_LIMIT,
        .finish_closing.run = on_finish_closing,
    };
    hippo_list_init(&agent->instances);
    hippo_list_init(&agent->requests);
    hippo_list_init(&agent->functions);
    hippo_list_push(&engine->agents, &agent->link);
    if (agent->module && agent->config && hippo_shared_add(engine, &agent->shared, key, on_last_handle)) return agent;
    shut_down(agent);
    agent->pins--;
    return NULL;
}

hippo_agent *hippo_agent_find(hippo_engine *engine, const char *key) {
    hippo_shared *shared = hippo_shared_find(engine, key);
    if (!shared) return NULL;
    hippo_agent *agent = HIPPO_CONTAINER(shared, hippo_agent, shared);
    agent->pins++;
    return agent;
}

void hippo_agent_release(hippo_agent *agent) {
    hippo_shared_release(&agent->shared);
}

void hippo_agent_close(hippo_agent *agent) {
    if (!agent || hippo_engine_is_inherited(agent->engine)) return;
    hippo_agent_release(agent);
    hippo_agent_unpin(agent);
}

void hippo_agent_close_all(hippo_engine *engine) {
    while (!hippo_list_empty(&engine->agents)) {
        /* Shut agents down before services, since an agent may need its services in order to close. */
        bool services_only = true;
        HIPPO_LIST_EACH(link, &engine->agents) {
            const hippo_agent *agent = HIPPO_CONTAINER(link, hippo_agent, link);
            services_only = services_only && agent->shared.key;
        }
        HIPPO_LIST_EACH(link, &engine->agents) {
            hippo_agent *agent = HIPPO_CONTAINER(link, hippo_agent, link);
            if (services_only || !agent->shared.key) shut_down(agent);
        }
        hippo_loop_step(&engine->loop, true);
    }
}

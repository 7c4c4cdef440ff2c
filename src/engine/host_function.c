#include "engine/host_function.h"

#include "base/locale.h"

#include <stdlib.h>

hippo_host_function *hippo_host_function_add(hippo_engine *engine, hippo_list *list,
                                             const hippo_host_function *wanted) {
    hippo_host_function *function = malloc(sizeof *function);
    char *name = strdup(wanted->name);
    if (!function || !name) {
        free(function);
        free(name);
        return NULL;
    }
    *function = *wanted;
    function->holders = 1;
    function->id = ++engine->serial;
    function->name = name;
    hippo_list_push(list, &function->link);
    return function;
}

hippo_host_function *hippo_host_function_find(const hippo_list *list, const char *kind, const char *name, uint64_t id) {
    for (const hippo_list *link = list->prev; link != list; link = link->prev) {
        hippo_host_function *function = HIPPO_CONTAINER(link, hippo_host_function, link);
        if (kind ? strcmp(function->kind, kind) == 0 && strcmp(function->name, name) == 0 : function->id == id) {
            return function;
        }
    }
    return NULL;
}

void hippo_host_function_release(hippo_host_function *function) {
    if (--function->holders > 0) return;
    if (function->destroy) HIPPO_CALL_HOST(function->destroy(function->userdata));
    hippo_buf_free(&function->definition);
    free(function->name);
    free(function);
}

void hippo_host_function_remove(hippo_host_function *function) {
    hippo_list_remove(&function->link);
    hippo_host_function_release(function);
}

void hippo_host_functions_free(hippo_list *list) {
    for (hippo_list *link; (link = hippo_list_pop(list));) {
        hippo_host_function_release(HIPPO_CONTAINER(link, hippo_host_function, link));
    }
}

typedef struct {
    const hippo_instance *instance;
    const char *verb;
    const hippo_host_function *function;
} announcement;

static int l_announce(lua_State *L) {
    const announcement *news = lua_touserdata(L, 1);
    hippo_vm_require(L, "hippodb_agent.agent.c_functions");
    lua_getfield(L, -1, news->verb);
    lua_rawgeti(L, LUA_REGISTRYINDEX, news->instance->object);
    hippo_lua_push_host_function(L, news->function);
    lua_call(L, 2, 0);
    return 0;
}

hippo_status hippo_host_function_announce(hippo_agent *agent, const char *verb, const hippo_host_function *function,
                                          hippo_error *error) {
    hippo_status status = HIPPO_OK;
    HIPPO_LIST_EACH(link, &agent->instances) {
        announcement news = {HIPPO_CONTAINER(link, hippo_instance, link), verb, function};
        if (status == HIPPO_OK && !news.instance->retired)
            status = hippo_vm_call(news.instance->vm, l_announce, &news, error);
    }
    return status;
}

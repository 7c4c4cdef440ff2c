#include "engine/c_tool.h"

#include "base/locale.h"

#include <stdlib.h>

static void let_go(hippo_call *call) {
    pthread_mutex_lock(&call->lock);
    bool last = --call->holders == 0;
    pthread_mutex_unlock(&call->lock);
    if (!last) return;
    pthread_mutex_destroy(&call->lock);
    hippo_buf_free(&call->result);
    free(call->arguments);
    free(call->context);
    free(call);
}

static void on_report(hippo_work *work) {
    hippo_call *call = HIPPO_CONTAINER(work, hippo_call, report);
    call->done = true;
    hippo_signal_notify(&call->ended);
    let_go(call);
}

static void answer(hippo_call *call, hippo_str result, bool failed) {
    pthread_mutex_lock(&call->lock);
    hippo_buf_add(&call->result, result.data, result.len);
    call->answered = true;
    call->failed = failed;
    bool wanted = call->loop != NULL;
    if (wanted) hippo_loop_post(call->loop, &call->report); /* which takes over the tool's hold */
    pthread_mutex_unlock(&call->lock);
    if (!wanted) let_go(call);
}

void hippo_call_finish(hippo_call *call, const char *result, size_t len) {
    answer(call, (hippo_str){result, result ? len : 0}, false);
}

void hippo_call_fail(hippo_call *call, const char *message) {
    answer(call, hippo_str_of(message), true);
}

const char *hippo_call_arguments(const hippo_call *call) {
    return call->arguments;
}

const char *hippo_call_context(const hippo_call *call) {
    return call->context;
}

bool hippo_call_is_cancelled(const hippo_call *call) {
    pthread_mutex_t *lock = (pthread_mutex_t *)&call->lock;
    pthread_mutex_lock(lock);
    bool cancelled = !call->loop;
    pthread_mutex_unlock(lock);
    return cancelled;
}

hippo_call *hippo_call_start(hippo_loop *loop, const hippo_c_tool *tool, hippo_str arguments, hippo_str context) {
    hippo_call *call = malloc(sizeof *call);
    if (!call) return NULL;
    *call = (hippo_call){
        .tool = tool,
        .arguments = hippo_str_copy(arguments),
        .context = hippo_str_copy(context),
        .report.run = on_report,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .holders = 1,
        .loop = loop,
    };
    if (!call->arguments || !call->context) {
        let_go(call);
        return NULL;
    }
    call->holders++;
    hippo_loop_hold(loop);
    HIPPO_CALL_HOST(tool->options.run(call, tool->options.userdata));
    return call;
}

void hippo_call_abandon(hippo_call *call) {
    pthread_mutex_lock(&call->lock);
    hippo_loop *loop = call->loop;
    call->loop = NULL;
    bool answered = call->answered;
    pthread_mutex_unlock(&call->lock);
    hippo_loop_release(loop);
    const hippo_tool_options *options = &call->tool->options;
    if (!answered && options->on_cancel) HIPPO_CALL_HOST(options->on_cancel(call, options->userdata));
    let_go(call);
}

typedef struct {
    const hippo_instance *instance;
    hippo_c_tool *tool;
} announcement;

static int l_announce(lua_State *L) {
    const announcement *news = lua_touserdata(L, 1);
    lua_rawgeti(L, LUA_REGISTRYINDEX, news->instance->object);
    lua_getfield(L, -1, "add_c_tool");
    lua_insert(L, -2);
    lua_pushlightuserdata(L, news->tool);
    lua_pushlstring(L, news->tool->definition.data, news->tool->definition.len);
    lua_call(L, 3, 0);
    return 0;
}

hippo_status hippo_c_tool_announce(hippo_agent *agent, hippo_c_tool *tool, hippo_error *error) {
    hippo_status status = HIPPO_OK;
    HIPPO_LIST_EACH(link, &agent->instances) {
        announcement news = {HIPPO_CONTAINER(link, hippo_instance, link), tool};
        if (status == HIPPO_OK && !news.instance->retired)
            status = hippo_vm_call(news.instance->vm, l_announce, &news, error);
    }
    return status;
}

void hippo_c_tools_free(hippo_list *tools) {
    for (hippo_list *link; (link = hippo_list_pop(tools));) {
        hippo_c_tool *tool = HIPPO_CONTAINER(link, hippo_c_tool, link);
        if (tool->options.destroy) HIPPO_CALL_HOST(tool->options.destroy(tool->options.userdata));
        hippo_buf_free(&tool->definition);
        free(tool);
    }
}

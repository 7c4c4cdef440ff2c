#include "engine/request.h"

#include "base/json.h"

#include <stdlib.h>

/* A conversation's requests, of which the first runs. */
typedef struct hippo_lane {
    hippo_map_node node;
    hippo_list requests;
    size_t count;
    hippo_buf key;
} hippo_lane;

static hippo_loop *loop_of(const hippo_request *request) {
    return &request->agent->engine->loop;
}

/* Lanes */

static hippo_lane *find_lane(const hippo_agent *agent, const char *user, const char *conversation, hippo_buf *key) {
    if (user) hippo_buf_add_text(key, user);
    hippo_buf_add_char(key, '\0');
    hippo_buf_add_text(key, conversation);
    hippo_map_node *node = key->failed ? NULL : hippo_map_get(&agent->lanes, hippo_buf_str(key));
    return node ? HIPPO_CONTAINER(node, hippo_lane, node) : NULL;
}

static hippo_request *head_of(const hippo_lane *lane) {
    return HIPPO_CONTAINER(lane->requests.next, hippo_request, in_lane);
}

hippo_status hippo_request_join_lane(hippo_request *request, const char *user, const char *conversation) {
    hippo_agent *agent = request->agent;
    hippo_buf key = {0};
    hippo_lane *lane = find_lane(agent, user, conversation, &key);
    if (lane) {
        hippo_buf_free(&key);
        if (lane->count > agent->queue_limit && !request->reloading) return HIPPO_BUSY;
    } else {
        lane = key.failed ? NULL : calloc(1, sizeof *lane);
        if (!lane || !hippo_map_add(&agent->lanes, &lane->node, hippo_buf_str(&key))) {
            hippo_buf_free(&key);
            free(lane);
            return HIPPO_NO_MEMORY;
        }
        lane->key = key;
        hippo_list_init(&lane->requests);
    }
    lane->count++;
    hippo_list_push(&lane->requests, &request->in_lane);
    request->lane = lane;
    return HIPPO_OK;
}

bool hippo_request_is_admitted(const hippo_request *request) {
    return request->lane && head_of(request->lane) == request;
}

static void admit(hippo_request *request) {
    if (!request->started) hippo_defer(loop_of(request), &request->start);
    hippo_signal_notify(&request->admitted);
}

static void leave_lane(hippo_request *request) {
    hippo_lane *lane = request->lane;
    if (!lane) return;
    bool was_head = head_of(lane) == request;
    request->lane = NULL;
    hippo_list_remove(&request->in_lane);
    if (--lane->count == 0) {
        hippo_map_remove(&request->agent->lanes, &lane->node);
        hippo_buf_free(&lane->key);
        free(lane);
    } else if (was_head) {
        admit(head_of(lane));
    }
}

/* Events */

void hippo_event_deliver(void (*on_event)(const hippo_event *, void *), void *data, hippo_event event, hippo_str json) {
    if (!on_event) return;
    hippo_buf scratch = {0};
    hippo_event_source source = {.event = event, .json = json, .scratch = &scratch};
    source.event.size = sizeof event;
    if (!event.conversation) source.event.conversation = "";
    on_event(&source.event, data);
    if (scratch.data) hippo_buf_free(&scratch);
}

const char *hippo_event_json(const hippo_event *event) {
    const hippo_event_source *source = (const hippo_event_source *)event;
    if (source->json.data) return source->json.data;
    hippo_buf *out = source->scratch;
    hippo_buf_clear(out);
    hippo_buf_add_text(out, "{\"conversation\":");
    hippo_json_write_string(out, hippo_str_of(event->conversation));
    hippo_json_write_key(out, "delta");
    hippo_json_write_string(out, (hippo_str){event->delta, event->delta_len});
    hippo_buf_printf(out, ",\"round\":%d,\"turn_id\":%lld,\"type\":\"%s\"}", event->round, (long long)event->turn_id,
                     event->type);
    return out->failed ? NULL : hippo_buf_text(out);
}

void hippo_request_delta(hippo_request *request, bool thinking, int round, hippo_str text) {
    if (!request || !text.len) return;
    hippo_event event = {
        .type = thinking ? "thinking_delta" : "text_delta",
        .conversation = request->conversation,
        .turn_id = request->turn_id,
        .round = round,
        .delta = text.data,
        .delta_len = text.len,
    };
    hippo_event_deliver(request->on_event, request->data, event, (hippo_str){0});
}

/* Ending */

void hippo_enclosures_free(hippo_enclosures *enclosures) {
    for (size_t i = 0; enclosures && i < enclosures->count; i++) hippo_buf_free(&enclosures->items[i]);
    free(enclosures);
}

static void free_request(hippo_request *request) {
    leave_lane(request);
    hippo_defer_cancel(&request->start);
    hippo_defer_cancel(&request->deliver_signal);
    hippo_list_remove(&request->link);
    hippo_buf_free(&request->json);
    hippo_enclosures_free(request->enclosures);
    free(request->error);
    free(request->method);
    free(request->conversation);
    free(request);
}

static void finish_reload(hippo_request *request, const hippo_error *error) {
    hippo_agent *agent = request->agent;
    if (!error && !agent->closing) {
        hippo_instance_promote(request->instance);
    } else if (request->instance) {
        hippo_instance_retire(request->instance);
    }
    hippo_buf json = {0};
    hippo_buf_printf(&json, "{\"type\":\"reload\",\"ok\":%s", error ? "false" : "true");
    if (error) {
        hippo_json_write_key(&json, "error");
        hippo_json_write_string(&json, hippo_str_of(error->message));
    }
    hippo_buf_add_char(&json, '}');
    hippo_str text = {hippo_buf_text(&json), json.len};
    if (!json.failed) hippo_event_deliver(agent->on_event, agent->userdata, (hippo_event){.type = "reload"}, text);
    hippo_buf_free(&json);
}

static void on_complete(hippo_work *work) {
    static const hippo_error NO_MEMORY = {HIPPO_NO_MEMORY, "out of memory"};
    hippo_request *request = HIPPO_CONTAINER(work, hippo_request, complete);
    const hippo_error *error = request->error ? request->error : request->failed ? &NO_MEMORY : NULL;
    if (request->reloading) finish_reload(request, error);
    leave_lane(request);
    hippo_str json = {hippo_buf_text(&request->json), request->json.len};
    if (request->on_done) request->on_done(error, json, request->data);
    hippo_agent *agent = request->agent;
    hippo_instance *instance = request->instance;
    if (instance && strcmp(request->method, "start") != 0 && !request->reloading)
        hippo_collector_warm(&instance->collector);
    free_request(request);
    hippo_agent_request_ended(agent, instance);
}

/* `status` may be HIPPO_OK. */
static void end(hippo_request *request, hippo_status status, const char *message, hippo_str json) {
    if (status != HIPPO_OK || !request->holds_result) hippo_buf_clear(&request->json);
    hippo_buf_add(&request->json, json.data, json.len);
    request->failed = status != HIPPO_OK || request->json.failed;
    if (status != HIPPO_OK) request->error = malloc(sizeof *request->error);
    if (request->error) hippo_fail(request->error, status, "%s", message);
    hippo_defer(loop_of(request), &request->complete);
}

/* dispatch.serve returns the JSON, and after a failure its code and message too. It raises only for lack of memory. */
static void on_task_finished(hippo_task *task, void *data) {
    hippo_request *request = data;
    *request->box = NULL;
    request->task = NULL;
    task->observed = true;
    hippo_signal_notify(&request->admitted);
    if (task->state == HIPPO_TASK_CANCELLED) {
        end(request, HIPPO_CANCELLED, "the request was cancelled", HIPPO_STR(""));
    } else if (task->state == HIPPO_TASK_FAILED) {
        end(request, HIPPO_NO_MEMORY, "out of memory", HIPPO_STR(""));
    } else {
        hippo_str json;
        json.data = lua_tolstring(task->co, 1, &json.len);
        const char *code = lua_tostring(task->co, 2);
        end(request, code ? hippo_status_from_name(code) : HIPPO_OK, lua_tostring(task->co, 3), json);
    }
}

/* Starting */

static int l_start(lua_State *L) {
    hippo_request *request = lua_touserdata(L, 1);
    hippo_lua_push_request(L);
    hippo_vm_require(L, "hippodb_agent.agent.dispatch");
    lua_getfield(L, -1, "serve");
    lua_rawgeti(L, LUA_REGISTRYINDEX, request->instance->object);
    lua_pushstring(L, request->reloading ? "start" : request->method);
    lua_pushlstring(L, hippo_buf_text(&request->json), request->json.len);
    lua_pushvalue(L, 2);
    hippo_task *task = request->task = hippo_task_spawn(L, 4, true);
    task->on_finish = on_task_finished;
    task->data = request;
    lua_pushvalue(L, 2);
    lua_setiuservalue(L, -2, 2);
    request->box = lua_touserdata(L, 2);
    *request->box = request;
    hippo_buf_free(&request->json);
    return 0;
}

/* The instance that runs the turn which a "steer" names, or NULL. After a reload it is not the current one. */
static hippo_instance *steered_instance(const hippo_request *request) {
    hippo_arena arena = {0};
    hippo_buf key = {0};
    hippo_error ignored; /* the method reports bad arguments */
    const hippo_json *args = hippo_json_parse(&arena, hippo_buf_str(&request->json), &ignored);
    const hippo_lane *lane = find_lane(request->agent, hippo_json_text_or(hippo_json_get(args, "user"), NULL),
                                       hippo_json_text_or(hippo_json_get(args, "conversation"), "default"), &key);
    hippo_buf_free(&key);
    hippo_arena_free(&arena);
    return lane && !head_of(lane)->reloading ? head_of(lane)->instance : NULL;
}

static hippo_status choose_instance(hippo_request *request, hippo_error *error) {
    hippo_agent *agent = request->agent;
    if (request->instance) return HIPPO_OK;
    if (!agent->current || agent->current->told_to_close || (request->reloading && agent->closing)) {
        return hippo_fail(error, HIPPO_CANCELLED, "the agent is closed");
    }
    if (request->reloading && !agent->current->owns_vm) {
        return hippo_fail(error, HIPPO_UNSUPPORTED, "only an agent that was opened from a path can be reloaded");
    }
    if (strcmp(request->method, "steer") == 0) request->instance = steered_instance(request);
    if (!request->instance) request->instance = request->reloading ? hippo_instance_load(agent, error) : agent->current;
    if (!request->instance) return error->status;
    if (request->instance->requests++ == 0) hippo_collector_busy(&request->instance->collector);
    return HIPPO_OK;
}

static void on_start(hippo_work *work) {
    hippo_request *request = HIPPO_CONTAINER(work, hippo_request, start);
    request->started = true;
    hippo_error error = {HIPPO_CANCELLED, "the agent is closed"};
    if (choose_instance(request, &error) != HIPPO_OK || !request->instance->vm ||
        request->instance->object == LUA_NOREF ||
        hippo_vm_call(request->instance->vm, l_start, request, &error) != HIPPO_OK) {
        end(request, error.status, error.message, HIPPO_STR(""));
    } else if (request->signal) {
        hippo_defer(loop_of(request), &request->deliver_signal);
    }
}

/* Signals */

static void on_signal(hippo_work *work) {
    hippo_request *request = HIPPO_CONTAINER(work, hippo_request, deliver_signal);
    hippo_task *task = request->task;
    if (!task) return;
    if (task->arguments > 0) {
        hippo_defer(loop_of(request), work); /* its method has yet to say whether it listens */
    } else if (!request->handles_signals || hippo_vm_call(task->vm, hippo_lua_signal_request, task, NULL) != HIPPO_OK) {
        hippo_task_cancel(task);
    }
}

void hippo_request_send_signal(hippo_request *request, hippo_request_signal signal) {
    if (signal <= request->signal) return;
    request->signal = signal;
    if (request->lane && !hippo_request_is_admitted(request)) {
        leave_lane(request);
        admit(request); /* so that its method can report the end */
    }
    hippo_defer(loop_of(request), &request->deliver_signal);
}

bool hippo_request_signal_conversation(hippo_agent *agent, const char *user, const char *conversation,
                                       hippo_request_signal signal, uint64_t serial) {
    hippo_buf key = {0};
    const hippo_lane *lane = find_lane(agent, user, conversation, &key);
    hippo_buf_free(&key);
    if (!lane || head_of(lane)->serial > serial) return false;
    hippo_request_send_signal(head_of(lane), signal);
    return true;
}

int hippo_request_signal_all(hippo_agent *agent, hippo_request_signal signal, bool turns_only) {
    int count = 0;
    HIPPO_LIST_EACH(link, &agent->requests) {
        hippo_request *request = HIPPO_CONTAINER(link, hippo_request, link);
        if (request->internal || (turns_only && (!request->lane || request->reloading))) continue;
        hippo_request_send_signal(request, signal);
        count++;
    }
    return count;
}

/* Submitting */

static hippo_request *new_request(hippo_agent *agent, const hippo_request_options *options) {
    hippo_request *request = malloc(sizeof *request);
    if (!request) return NULL;
    *request = (hippo_request){
        .agent = agent,
        .serial = ++agent->engine->serial,
        .method = strdup(options->method),
        .reloading = strcmp(options->method, "reload") == 0,
        .start.run = on_start,
        .deliver_signal.run = on_signal,
        .complete.run = on_complete,
        .on_event = options->on_event,
        .on_done = options->on_done,
        .data = options->data,
    };
    hippo_list_push(&agent->requests, &request->link);
    hippo_buf_add(&request->json, options->args.data, options->args.len);
    if (request->method && !request->json.failed) return request;
    free_request(request);
    return NULL;
}

hippo_status hippo_request_submit(hippo_agent *agent, const hippo_request_options *options, hippo_request **out,
                                  hippo_error *error) {
    if (agent->closing) return hippo_fail(error, HIPPO_CANCELLED, "the agent is closed");
    if (strcmp(options->method, "close") == 0 || strcmp(options->method, "retire") == 0) {
        return hippo_fail(error, HIPPO_MISUSE, "only the engine makes the request \"%s\"", options->method);
    }
    hippo_request *request = new_request(agent, options);
    if (!request) return hippo_fail_no_memory(error);
    /* Reloads take turns in a lane that no conversation's name can spell. */
    const char *conversation = request->reloading ? "\xFF" : options->conversation;
    hippo_status status = conversation ? hippo_request_join_lane(request, options->user, conversation) : HIPPO_OK;
    if (status == HIPPO_NO_MEMORY) {
        free_request(request);
        return hippo_fail_no_memory(error);
    }
    request->enclosures = options->enclosures;
    request->refused = status == HIPPO_BUSY;
    if (!request->lane || hippo_request_is_admitted(request)) admit(request);
    if (out) *out = request;
    return HIPPO_OK;
}

bool hippo_request_notify(hippo_instance *instance, const char *method) {
    hippo_request *request =
        new_request(instance->agent, &(hippo_request_options){.method = method, .args = HIPPO_STR("{}")});
    if (!request) return false;
    request->internal = true;
    request->instance = instance;
    instance->requests++;
    admit(request);
    return true;
}

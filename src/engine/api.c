/* The public calls on agents: each turns its options into JSON and makes a request. */
#include "base/json.h"
#include "base/locale.h"
#include "engine/c_tool.h"
#include "engine/options.h"
#include "engine/request.h"

#include <stdlib.h>

static hippo_error *error_of(const hippo_agent *agent) {
    return agent && agent->engine ? &agent->engine->error : NULL;
}

static hippo_status misuse(const hippo_agent *agent, const char *needed) {
    return hippo_fail(error_of(agent), HIPPO_MISUSE, "the call needs %s", needed);
}

/* Begins a call on an agent, and reads its options. */
static hippo_status read_options(const hippo_agent *agent, void *ours, size_t size, const void *theirs) {
    hippo_status status = hippo_options_read(ours, size, theirs, error_of(agent));
    if (status != HIPPO_OK) return status;
    return !agent ? HIPPO_MISUSE : agent->engine ? hippo_engine_check(agent->engine) : HIPPO_OK;
}

/* A JSON object under construction, and the first thing that went wrong with it. */
typedef struct {
    hippo_buf json;
    hippo_status status;
    hippo_error *error;
} object;

static object object_begin(hippo_error *error) {
    object o = {.error = error};
    hippo_buf_add_char(&o.json, '{');
    return o;
}

static void add_text(object *o, const char *key, const char *text) {
    if (!text) return;
    hippo_json_write_key(&o->json, key);
    hippo_json_write_string(&o->json, hippo_str_of(text));
}

static void add_bool(object *o, const char *key, bool value) {
    hippo_json_write_key(&o->json, key);
    hippo_buf_add_text(&o->json, value ? "true" : "false");
}

/* Adds the caller's JSON object under `key`, or with a NULL key adds its members. */
static void add_object(object *o, const char *key, const char *json, const char *field) {
    if (!json || o->status != HIPPO_OK) return;
    hippo_json_reader reader = hippo_json_reader_of(hippo_str_of(json));
    bool is_object = hippo_json_peek(&reader) == HIPPO_JSON_OBJECT;
    hippo_str text = hippo_json_skip(&reader);
    hippo_error problem = {.message = "expected a JSON object"};
    if (hippo_json_finish(&reader, &problem) != HIPPO_OK || !is_object) {
        o->status = hippo_fail(o->error, HIPPO_INVALID, "%s: %s", field, problem.message);
    } else if (key) {
        hippo_json_write_key(&o->json, key);
        hippo_buf_add(&o->json, text.data, text.len);
    } else if (memchr(text.data, '"', text.len)) {
        hippo_json_write_comma(&o->json);
        hippo_buf_add(&o->json, text.data + 1, text.len - 2);
    }
}

static hippo_status object_end(object *o) {
    hippo_buf_add_char(&o->json, '}');
    return o->status == HIPPO_OK && o->json.failed ? hippo_fail_no_memory(o->error) : o->status;
}

hippo_status hippo_agent_open(hippo_engine *engine, const hippo_agent_options *given, hippo_agent **out) {
    if (out) *out = NULL;
    if (hippo_engine_check(engine) != HIPPO_OK || !out) return HIPPO_MISUSE;
    hippo_agent_options options;
    if (hippo_options_read(&options, sizeof options, given, &engine->error) != HIPPO_OK) return engine->error.status;
    if (!options.path == !options.source || engine->closing) {
        return hippo_fail(&engine->error, HIPPO_MISUSE, "the call needs an open engine, and either `path` or `source`");
    }
    object config = object_begin(&engine->error);
    add_text(&config, "path", options.path);
    add_text(&config, "source", options.source);
    add_object(&config, "settings", options.settings_json, "settings_json");
    add_bool(&config, "use_environment", options.use_environment);
    add_bool(&config, "watch", options.watch);
    hippo_status status = object_end(&config);
    hippo_agent *agent = NULL;
    if (status == HIPPO_OK) {
        agent = hippo_agent_new(engine, NULL, HIPPO_RUNTIME_MODULE, hippo_buf_str(&config.json));
        status = agent ? hippo_agent_load(agent, &engine->error) : hippo_fail_no_memory(&engine->error);
    }
    hippo_buf_free(&config.json);
    if (!agent || status != HIPPO_OK) {
        hippo_agent_close(agent);
        return status;
    }
    agent->on_event = options.on_event;
    agent->userdata = options.userdata;
    *out = agent;
    return HIPPO_OK;
}

/* Requests */

typedef struct {
    hippo_engine *engine;
    hippo_callbacks callbacks;
    bool is_turn;
} host_request;

static void on_event(const hippo_event *event, void *data) {
    const host_request *request = data;
    HIPPO_CALL_HOST(request->callbacks.on_event(event, request->callbacks.userdata));
}

static void read_result(hippo_result *result, const hippo_json *root, bool is_turn) {
    const hippo_json *turn = is_turn && result->status == HIPPO_OK ? root : NULL;
    const hippo_json *failure = result->status == HIPPO_OK ? hippo_json_get(turn, "error") : root;
    const hippo_json *text = hippo_json_get(turn, "text");
    if (turn && failure)
        result->status = hippo_status_from_name(hippo_json_text_or(hippo_json_get(failure, "code"), ""));
    result->message = hippo_json_text_or(hippo_json_get(failure, "message"), result->message);
    result->turn_status = hippo_json_text_or(hippo_json_get(turn, "status"), is_turn ? "failed" : "");
    result->text = hippo_json_text_or(text, "");
    result->text_len = text ? text->text.len : 0;
    result->approval_id =
        hippo_json_text_or(hippo_json_get(hippo_json_first(hippo_json_get(turn, "approvals")), "id"), "");
    result->model = hippo_json_text_or(hippo_json_get(failure, "model"), "");
    result->provider = hippo_json_text_or(hippo_json_get(failure, "provider"), "");
    result->status_code = (int)hippo_json_int_or(hippo_json_get(failure, "status_code"), 0);
    result->retry_after_s = hippo_json_double_or(hippo_json_get(failure, "retry_after"), 0);
    result->retryable = hippo_json_bool_or(hippo_json_get(failure, "retryable"), false);
}

static void on_done(const hippo_error *error, hippo_str json, void *data) {
    host_request request = *(host_request *)data;
    free(data);
    request.engine->host_requests--;
    if (!request.callbacks.on_done) return;
    hippo_arena arena = {0};
    hippo_error problem = {0};
    const hippo_json *root = json.len && (error || request.is_turn) ? hippo_json_parse(&arena, json, &problem) : NULL;
    if (!error && request.is_turn && !root) error = json.len ? &problem : NULL;
    hippo_result result = {
        .size = sizeof result,
        .status = error ? error->status : HIPPO_OK,
        .message = error ? error->message : "",
        .json = json.len ? json.data : "{}",
    };
    read_result(&result, root, request.is_turn);
    HIPPO_CALL_HOST(request.callbacks.on_done(&result, request.callbacks.userdata));
    hippo_arena_free(&arena);
}

/* Ends and frees `args`. */
static hippo_status submit(hippo_agent *agent, hippo_request_options options, object *args,
                           const hippo_callbacks *callbacks) {
    hippo_status status = object_end(args);
    if (status == HIPPO_OK && agent->engine) status = hippo_engine_check(agent->engine);
    host_request *request = status == HIPPO_OK ? calloc(1, sizeof *request) : NULL;
    if (status == HIPPO_OK && !request) status = hippo_fail_no_memory(args->error);
    if (request) {
        request->engine = agent->engine;
        request->is_turn = strcmp(options.method, "chat") == 0 || strcmp(options.method, "decide") == 0;
        if (callbacks) request->callbacks = *callbacks;
        options.args = hippo_buf_str(&args->json);
        options.on_event = request->callbacks.on_event ? on_event : NULL;
        options.on_done = on_done;
        options.data = request;
        status = hippo_request_submit(agent, &options, NULL, args->error);
    }
    if (status == HIPPO_OK) {
        agent->engine->host_requests++;
    } else {
        free(request);
    }
    hippo_buf_free(&args->json);
    return status;
}

hippo_status hippo_turn_start(hippo_agent *agent, const hippo_turn_options *given, const hippo_callbacks *callbacks) {
    hippo_turn_options options;
    hippo_status status = read_options(agent, &options, sizeof options, given);
    if (status != HIPPO_OK) return status;
    if (!options.text) return misuse(agent, "`text`");
    const char *conversation = options.conversation ? options.conversation : HIPPO_DEFAULT_CONVERSATION;
    object args = object_begin(error_of(agent));
    add_object(&args, NULL, options.options_json, "options_json");
    add_text(&args, "text", options.text);
    add_text(&args, "user", options.user);
    add_text(&args, "conversation", conversation);
    add_object(&args, "data", options.data_json, "data_json");
    return submit(agent, (hippo_request_options){.method = "chat", .user = options.user, .conversation = conversation},
                  &args, callbacks);
}

hippo_status hippo_turn_decide(hippo_agent *agent, const hippo_decision *given, const hippo_callbacks *callbacks) {
    hippo_decision decision;
    hippo_status status = read_options(agent, &decision, sizeof decision, given);
    if (status != HIPPO_OK) return status;
    if (!decision.id) return misuse(agent, "the approval's `id`");
    object args = object_begin(error_of(agent));
    add_text(&args, "id", decision.id);
    add_bool(&args, "approve", decision.approve);
    add_text(&args, "by", decision.by);
    add_object(&args, "data", decision.data_json, "data_json");
    return submit(agent, (hippo_request_options){.method = "decide"}, &args, callbacks);
}

hippo_status hippo_agent_erase(hippo_agent *agent, const char *user, const char *text,
                               const hippo_callbacks *callbacks) {
    if (!agent) return HIPPO_MISUSE;
    object args = object_begin(error_of(agent));
    add_text(&args, "user", user);
    add_text(&args, "text", text);
    if (!text) add_bool(&args, "all", true);
    return submit(agent, (hippo_request_options){.method = "erase"}, &args, callbacks);
}

hippo_status hippo_agent_request(hippo_agent *agent, const char *method, const char *args_json,
                                 const hippo_callbacks *callbacks) {
    if (!agent || !method) return misuse(agent, "a method");
    object args = object_begin(error_of(agent));
    add_object(&args, NULL, args_json, "args_json");
    return submit(agent, (hippo_request_options){.method = method}, &args, callbacks);
}

/* Stopping, from any thread */

typedef struct {
    hippo_work work;
    hippo_engine *engine;
    uint64_t agent_id, serial; /* the agent may be gone, and a later turn begun, by the time this is read */
    hippo_request_signal signal;
    char names[]; /* the user, then the conversation */
} stop_order;

static void on_stop_order(hippo_work *work) {
    stop_order *order = HIPPO_CONTAINER(work, stop_order, work);
    HIPPO_LIST_EACH(link, &order->engine->agents) {
        hippo_agent *agent = HIPPO_CONTAINER(link, hippo_agent, link);
        if (agent->id != order->agent_id) continue;
        const char *conversation = order->names + strlen(order->names) + 1;
        hippo_request_signal_conversation(agent, order->names, conversation, order->signal, order->serial);
    }
    free(order);
}

static hippo_status signal_turn(hippo_agent *agent, const char *user, const char *conversation,
                                hippo_request_signal signal) {
    if (!agent || !agent->engine || hippo_engine_is_inherited(agent->engine)) return HIPPO_MISUSE;
    hippo_engine *engine = agent->engine;
    hippo_str first = hippo_str_of(user),
              second = hippo_str_of(conversation ? conversation : HIPPO_DEFAULT_CONVERSATION);
    stop_order *order = malloc(sizeof *order + first.len + second.len + 2);
    if (!order) return HIPPO_NO_MEMORY;
    *order = (stop_order){
        .work.run = on_stop_order, .engine = engine, .agent_id = agent->id, .serial = engine->serial, .signal = signal};
    memcpy(order->names, first.data, first.len + 1);
    memcpy(order->names + first.len + 1, second.data, second.len + 1);
    if (pthread_equal(engine->stepped_by, pthread_self())) {
        on_stop_order(&order->work); /* from a callback it must land before the next tool starts */
    } else {
        hippo_loop_post(&engine->loop, &order->work);
    }
    return HIPPO_OK;
}

hippo_status hippo_turn_stop(hippo_agent *agent, const char *user, const char *conversation) {
    return signal_turn(agent, user, conversation, HIPPO_STOP);
}

hippo_status hippo_turn_cancel(hippo_agent *agent, const char *user, const char *conversation) {
    return signal_turn(agent, user, conversation, HIPPO_CANCEL);
}

/* Tools */

static hippo_status add_tool(hippo_agent *agent, const hippo_tool_options *options) {
    if (!agent || agent->closing || !options->name || !options->run) {
        return misuse(agent, "an open agent, and options with `size`, `name` and `run`");
    }
    hippo_error *error = error_of(agent);
    object definition = object_begin(error);
    add_object(&definition, NULL, options->options_json, "options_json");
    add_text(&definition, "name", options->name);
    add_text(&definition, "description", options->description);
    add_object(&definition, "parameters", options->parameters_json, "parameters_json");
    hippo_status status = object_end(&definition);
    hippo_c_tool *tool = status == HIPPO_OK ? malloc(sizeof *tool) : NULL;
    if (tool) {
        *tool = (hippo_c_tool){.definition = definition.json, .options = *options};
        status = hippo_c_tool_announce(agent, tool, error);
    } else if (status == HIPPO_OK) {
        status = hippo_fail_no_memory(error);
    }
    if (tool && status == HIPPO_OK) {
        hippo_list_push(&agent->tools, &tool->link);
    } else {
        hippo_buf_free(&definition.json);
        free(tool);
    }
    return status;
}

hippo_status hippo_agent_add_tool(hippo_agent *agent, const hippo_tool_options *given) {
    hippo_tool_options options;
    hippo_status status = read_options(agent, &options, sizeof options, given);
    if (status == HIPPO_OK) status = add_tool(agent, &options);
    if (status != HIPPO_OK && options.destroy) options.destroy(options.userdata);
    return status;
}

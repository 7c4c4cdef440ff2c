/* The public calls on agents: each turns its options into JSON and makes a request. */
#include "engine/api.h"

#include "base/json.h"
#include "base/locale.h"
#include "engine/options.h"
#include "engine/request.h"

#include <stdlib.h>

hippo_status hippo_agent_open(hippo_engine *engine, const hippo_agent_options *given, hippo_agent **out) {
    if (out) *out = NULL;
    if (hippo_engine_check(engine) != HIPPO_OK || !out) return HIPPO_MISUSE;
    hippo_agent_options options;
    if (hippo_options_read(&options, sizeof options, given, &engine->error) != HIPPO_OK) return engine->error.status;
    if (!options.path == !options.source || engine->closing) {
        return hippo_fail(&engine->error, HIPPO_MISUSE, "the call needs an open engine, and either `path` or `source`");
    }
    if (options.grants_json && !options.sandbox)
        return hippo_fail(&engine->error, HIPPO_MISUSE, "`grants_json` needs `sandbox`");
    hippo_object config = hippo_object_begin(&engine->error);
    hippo_object_text(&config, "path", options.path);
    hippo_object_text(&config, "source", options.source);
    hippo_object_json(&config, "settings", options.settings_json, "settings_json");
    hippo_object_bool(&config, "use_environment", options.use_environment);
    if (options.sandbox)
        hippo_object_json(&config, "sandbox", options.grants_json ? options.grants_json : "{}", "grants_json");
    if (options.max_memory_bytes && options.max_memory_bytes < SIZE_MAX / 2)
        hippo_buf_printf(&config.json, ",\"max_memory_bytes\":%zu", options.max_memory_bytes);
    hippo_object_bool(&config, "has_c_host", true);
    hippo_object_bool(&config, "watch", options.watch);
    hippo_status status = hippo_object_end(&config);
    hippo_agent *agent = NULL;
    if (status == HIPPO_OK) {
        agent = hippo_agent_new(engine, NULL, HIPPO_RUNTIME_MODULE, hippo_buf_str(&config.json));
        status = agent ? hippo_agent_load_for_host(agent, NULL, &engine->error) : hippo_fail_no_memory(&engine->error);
    }
    hippo_buf_free(&config.json);
    /* Schedules, expiries and unfinished erasures must not wait for a request. If this fails, the next one says why. */
    hippo_request_options start = {.method = "start", .args = HIPPO_STR("{}")};
    if (agent && status == HIPPO_OK) status = hippo_request_submit(agent, &start, NULL, &engine->error);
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
static hippo_status submit(hippo_agent *agent, hippo_request_options options, hippo_object *args,
                           const hippo_callbacks *callbacks) {
    hippo_status status = hippo_object_end(args);
    if (status == HIPPO_OK && agent->engine) status = hippo_engine_check(agent->engine);
    host_request *request = status == HIPPO_OK ? calloc(1, sizeof *request) : NULL;
    if (status == HIPPO_OK && !request) status = hippo_fail_no_memory(args->error);
    if (request) {
        request->engine = agent->engine;
        request->is_turn = strcmp(options.method, "chat") == 0 || strcmp(options.method, "decide") == 0 ||
                           strcmp(options.method, "answer") == 0;
        if (callbacks) request->callbacks = *callbacks;
        options.args = hippo_buf_str(&args->json);
        options.on_event = request->callbacks.on_event ? on_event : NULL;
        options.enclosures = args->enclosures;
        options.on_done = on_done;
        options.data = request;
        status = hippo_request_submit(agent, &options, NULL, args->error);
    }
    if (status == HIPPO_OK && agent->engine) { /* an agent without one is closed, and was refused */
        agent->engine->host_requests++;
    } else {
        free(request);
    }
    if (status != HIPPO_OK) hippo_enclosures_free(args->enclosures);
    hippo_buf_free(&args->json);
    return status;
}

hippo_status hippo_turn_start(hippo_agent *agent, const hippo_turn_options *given, const hippo_callbacks *callbacks) {
    hippo_turn_options options;
    hippo_status status = hippo_api_read(agent, &options, sizeof options, given);
    if (status != HIPPO_OK) return status;
    if (!options.text) return hippo_api_misuse(agent, "`text`");
    const char *conversation = options.conversation ? options.conversation : HIPPO_DEFAULT_CONVERSATION;
    hippo_object args = hippo_object_begin(hippo_api_error(agent));
    args.is_message = true;
    hippo_object_json(&args, NULL, options.options_json, "options_json");
    hippo_object_text(&args, "text", options.text);
    hippo_object_text(&args, "user", options.user);
    hippo_object_text(&args, "conversation", conversation);
    hippo_object_json(&args, "data", options.data_json, "data_json");
    return submit(agent, (hippo_request_options){.method = "chat", .user = options.user, .conversation = conversation},
                  &args, callbacks);
}

hippo_status hippo_turn_decide(hippo_agent *agent, const hippo_decision *given, const hippo_callbacks *callbacks) {
    hippo_decision decision;
    hippo_status status = hippo_api_read(agent, &decision, sizeof decision, given);
    if (status != HIPPO_OK) return status;
    if (!decision.id) return hippo_api_misuse(agent, "the approval's `id`");
    hippo_object args = hippo_object_begin(hippo_api_error(agent));
    hippo_object_text(&args, "id", decision.id);
    hippo_object_bool(&args, "approve", decision.approve);
    hippo_object_text(&args, "by", decision.by);
    hippo_object_json(&args, "data", decision.data_json, "data_json");
    return submit(agent, (hippo_request_options){.method = "decide"}, &args, callbacks);
}

hippo_status hippo_turn_answer(hippo_agent *agent, const hippo_answer *given, const hippo_callbacks *callbacks) {
    hippo_answer answer;
    hippo_status status = hippo_api_read(agent, &answer, sizeof answer, given);
    if (status != HIPPO_OK) return status;
    if (!answer.id) return hippo_api_misuse(agent, "the question's `id`");
    if (!answer.text == !answer.value_json) return hippo_api_misuse(agent, "one of `text` and `value_json`");
    hippo_object args = hippo_object_begin(hippo_api_error(agent));
    hippo_object_text(&args, "id", answer.id);
    hippo_object_text(&args, "text", answer.text);
    hippo_object_text(&args, "value_json", answer.value_json);
    hippo_object_text(&args, "by", answer.by);
    hippo_object_json(&args, "data", answer.data_json, "data_json");
    return submit(agent, (hippo_request_options){.method = "answer"}, &args, callbacks);
}

hippo_status hippo_turn_steer(hippo_agent *agent, const char *user, const char *conversation, const char *text,
                              const hippo_callbacks *callbacks) {
    if (!agent || !text) return hippo_api_misuse(agent, "`text`");
    hippo_object args = hippo_object_begin(hippo_api_error(agent));
    hippo_object_text(&args, "user", user);
    hippo_object_text(&args, "conversation", conversation);
    hippo_object_text(&args, "text", text);
    return submit(agent, (hippo_request_options){.method = "steer"}, &args, callbacks);
}

hippo_status hippo_agent_erase(hippo_agent *agent, const char *user, const char *text,
                               const hippo_callbacks *callbacks) {
    if (!agent) return HIPPO_MISUSE;
    hippo_object args = hippo_object_begin(hippo_api_error(agent));
    hippo_object_text(&args, "user", user);
    hippo_object_text(&args, "text", text);
    if (!text) hippo_object_bool(&args, "all", true);
    return submit(agent, (hippo_request_options){.method = "erase"}, &args, callbacks);
}

hippo_status hippo_agent_request(hippo_agent *agent, const char *method, const char *args_json,
                                 const hippo_callbacks *callbacks) {
    if (!agent || !method) return hippo_api_misuse(agent, "a method");
    hippo_object args = hippo_object_begin(hippo_api_error(agent));
    args.is_message = strcmp(method, "chat") == 0;
    hippo_object_json(&args, NULL, args_json, "args_json");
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

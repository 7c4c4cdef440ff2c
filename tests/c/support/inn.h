/* For tests of the header's promises: an engine with a model of the host's, and an agent with a tool of the host's. */
#ifndef HIPPO_TEST_INN_H
#define HIPPO_TEST_INN_H

#include "host.h"

#include <poll.h>

typedef struct {
    hippo_engine *engine;
    hippo_agent *agent;
    const char *arguments; /* what the model passes to `act` */
    bool keeps_calls;      /* `act` leaves its call in `call` */
    hippo_call *call;
    hippo_status failure; /* of every ask */
    int asks, runs, cancels, destroys;
    char ask[1 << 15], context[256];
} inn;

/* Calls `act` when the last message is the user's and has "Act" in it. Otherwise it says "Done". */
static inline void inn_answer(hippo_call *call, void *userdata) {
    inn *i = userdata;
    char pointer[32], role[16];
    size_t len;
    KEEP(i->ask, hippo_call_arguments(call));
    i->asks++;
    snprintf(pointer, sizeof pointer, "/messages/%zu", hippo_get_count(i->ask, "/messages") - 1);
    const char *last = hippo_get_json(i->ask, pointer, &len);
    hippo_get_text(last, "/role", role, sizeof role);
    bool acts = strcmp(role, "user") == 0 && memmem(last, len, "Act", 3);
    if (i->failure) {
        hippo_model_fail(call, i->failure, "out of order");
        return;
    }
    if (acts) hippo_model_call(call, "act", i->arguments ? i->arguments : "{\"n\":1}");
    hippo_model_usage(call, 100, 1);
    hippo_call_finish(call, "Done", acts ? 0 : 4);
}

static inline void inn_act(hippo_call *call, void *userdata) {
    inn *i = userdata;
    i->runs++;
    KEEP(i->context, hippo_call_context(call));
    if (i->keeps_calls) {
        i->call = call;
    } else {
        hippo_call_finish(call, "poured", 6);
    }
}

static inline void inn_count_cancel(hippo_call *call, void *userdata) {
    (void)call;
    ((inn *)userdata)->cancels++;
}

static inline void inn_count_destroy(void *userdata) {
    ((inn *)userdata)->destroys++;
}

#define INN_SOURCE "return hippo.agent{ name = 'inn' }"
#define INN_IN_MEMORY "{\"data_dir\":\":memory:\"}"
#define INN_PARAMETERS "{\"type\":\"object\",\"properties\":{\"n\":{\"type\":\"integer\"}}}"

static inline void inn_open_engine(inn *i, hippo_engine_options options) {
    options.size = sizeof options;
    hippo_model_options model = {.size = sizeof model, .name = "keeper", .run = inn_answer, .userdata = i};
    assert_int_equal(hippo_engine_open_with(&options, &i->engine), HIPPO_OK);
    assert_int_equal(hippo_engine_add_model(i->engine, &model), HIPPO_OK);
}

/* Opens the engine too, unless it is open. `tool_options` is the `options_json` of `act`. */
static inline void inn_open(inn *i, hippo_agent_options options, const char *tool_options) {
    if (!i->engine) inn_open_engine(i, (hippo_engine_options){0});
    options.size = sizeof options;
    if (!options.source && !options.path) options.source = INN_SOURCE;
    if (!options.settings_json) options.settings_json = INN_IN_MEMORY;
    if (hippo_agent_open(i->engine, &options, &i->agent) != HIPPO_OK) fail_msg("%s", hippo_errmsg(i->engine));
    hippo_tool_options tool = {.size = sizeof tool,
                               .name = "act",
                               .parameters_json = INN_PARAMETERS,
                               .options_json = tool_options,
                               .run = inn_act,
                               .on_cancel = inn_count_cancel,
                               .userdata = i};
    assert_int_equal(hippo_agent_add_tool(i->agent, &tool), HIPPO_OK);
}

static inline void inn_close(inn *i) {
    hippo_agent_close(i->agent);
    hippo_engine_close(i->engine);
    i->engine = NULL;
}

static inline int inn_step(const inn *i) {
    int wait_ms = hippo_engine_timeout_ms(i->engine);
    poll(&(struct pollfd){.fd = hippo_engine_fd(i->engine), .events = POLLIN}, 1, wait_ms);
    return hippo_step(i->engine);
}

static inline heard inn_turn(const inn *i, hippo_turn_options options) {
    heard turn = {0};
    options.size = sizeof options;
    assert_int_equal(hippo_turn_start(i->agent, &options, HEAR(&turn)), HIPPO_OK);
    hippo_run(i->engine);
    return turn;
}

static inline heard inn_say(const inn *i, const char *text) {
    return inn_turn(i, (hippo_turn_options){.text = text});
}

static inline heard inn_request(const inn *i, const char *method, const char *args_json) {
    heard answer = {0};
    assert_int_equal(hippo_agent_request(i->agent, method, args_json, HEAR(&answer)), HIPPO_OK);
    hippo_run(i->engine);
    return answer;
}

static inline void assert_holds(const char *text, const char *part) {
    if (!text || !strstr(text, part)) fail_msg("no %s in %s", part, text ? text : "NULL");
}

static inline void assert_lacks(const char *text, const char *part) {
    if (strstr(text, part)) fail_msg("%s in %s", part, text);
}

#endif

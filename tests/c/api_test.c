#include "support/host.h"

#include <poll.h>
#include <signal.h>

static const char AGENT[] =
    "return hippo.agent{ name = 'test', builtins = {}, settings = { journal = false, memory = false } }";

typedef struct {
    hippo_engine *engine;
    hippo_agent *agent;
    hippo_call *call;
    pthread_t helper;
    int runs, cancels, destroys;
    char seen[256];
} host;

static void finish_at_once(hippo_call *call, void *userdata) {
    host *h = userdata;
    h->runs++;
    snprintf(h->seen, sizeof h->seen, "%s %s", hippo_call_arguments(call), hippo_call_context(call));
    hippo_call_finish(call, "{\"ok\":1}", 8);
}

static void keep_call(hippo_call *call, void *userdata) {
    ((host *)userdata)->call = call;
}

static void count_cancel(hippo_call *call, void *userdata) {
    (void)call;
    ((host *)userdata)->cancels++;
}

static void count_destroy(void *userdata) {
    ((host *)userdata)->destroys++;
}

static hippo_status add_tool(host *h, void (*run)(hippo_call *, void *), const char *options_json) {
    hippo_tool_options tool = {
        .size = sizeof tool,
        .name = "act",
        .parameters_json = "{\"type\":\"object\",\"properties\":{\"n\":{\"type\":\"integer\"}}}",
        .options_json = options_json,
        .run = run,
        .on_cancel = count_cancel,
        .destroy = count_destroy,
        .userdata = h,
    };
    return hippo_agent_add_tool(h->agent, &tool);
}

static void open_host(host *h, void (*run)(hippo_call *, void *), const char *options_json) {
    hippo_agent_options options = {.size = sizeof options, .source = AGENT, .settings_json = provider.settings};
    assert_int_equal(hippo_engine_open(&h->engine), HIPPO_OK);
    assert_int_equal(hippo_agent_open(h->engine, &options, &h->agent), HIPPO_OK);
    if (run) assert_int_equal(add_tool(h, run, options_json), HIPPO_OK);
}

static void close_host(host *h) {
    hippo_agent_close(h->agent);
    hippo_engine_close(h->engine);
}

/* Sleeps exactly as long as the engine allows, so a wrong timeout or descriptor hangs. */
static int step_when_ready(const host *h) {
    struct pollfd work = {.fd = hippo_engine_fd(h->engine), .events = POLLIN};
    poll(&work, 1, hippo_engine_timeout_ms(h->engine));
    return hippo_step(h->engine);
}

static void streams_a_turn_through_a_c_tool(void **state) {
    (void)state;
    host h = {0};
    heard turn = {0};
    open_host(&h, finish_at_once, NULL);
    hippo_turn_options options = {
        .size = sizeof options, .text = "Go", .user = "u7", .conversation = "c", .data_json = "{\"k\":2}"};
    assert_int_equal(hippo_turn_start(h.agent, &options, HEAR(&turn)), HIPPO_OK);
    assert_int_equal(turn.done, 0);
    assert_int_equal(hippo_run(h.engine), HIPPO_OK);
    assert_string_equal(turn.turn_status, "completed");
    assert_string_equal(turn.text, "All done");
    assert_string_equal(turn.streamed, "All done");
    assert_non_null(strstr(turn.last_event, "\"type\":\"turn_end\""));
    assert_string_equal(h.seen,
                        "{\"n\":1} {\"call_id\":\"c1\",\"conversation\":\"c\",\"data\":{\"k\":2},\"user\":\"u7\"}");
    close_host(&h);
    assert_int_equal(h.destroys, 1);
}

static void gives_a_models_error_its_type(void **state) {
    (void)state;
    host h = {0};
    heard turn = {0};
    open_host(&h, NULL, NULL);
    say(h.agent, "overload", HEAR(&turn));
    hippo_run(h.engine);
    assert_int_equal(turn.result.status, HIPPO_RATE_LIMIT);
    assert_string_equal(turn.turn_status, "failed");
    assert_string_equal(turn.provider, "openai");
    assert_non_null(strstr(turn.message, "slow down"));
    assert_true(turn.result.status_code == 429 && turn.result.retry_after_s == 7 && turn.result.retryable);
    close_host(&h);
}

static void *finish_elsewhere(void *call) {
    hippo_call_fail(call, "jammed");
    return NULL;
}

static void start_helper(hippo_call *call, void *userdata) {
    pthread_create(&((host *)userdata)->helper, NULL, finish_elsewhere, call);
}

static void is_stepped_by_a_host_while_a_thread_ends_the_call(void **state) {
    (void)state;
    host h = {0};
    heard turn = {0};
    open_host(&h, start_helper, NULL);
    say(h.agent, "Go", HEAR(&turn));
    while (step_when_ready(&h) > 0) continue;
    pthread_join(h.helper, NULL);
    assert_string_equal(turn.turn_status, "completed");
    assert_non_null(strstr(turn.json, "{\"error\":\"jammed\"}"));
    close_host(&h);
}

static void *cancel_elsewhere(void *agent) {
    hippo_turn_cancel(agent, NULL, NULL);
    return NULL;
}

static void is_cancelled_from_another_thread_and_ended_after_closing(void **state) {
    (void)state;
    host h = {0};
    heard turn = {0};
    open_host(&h, keep_call, NULL);
    hippo_turn_cancel(h.agent, NULL, NULL); /* must not reach a turn that starts later */
    say(h.agent, "Go", HEAR(&turn));
    while (!h.call) assert_int_equal(step_when_ready(&h), 1);
    assert_false(hippo_call_is_cancelled(h.call));
    pthread_create(&h.helper, NULL, cancel_elsewhere, h.agent);
    hippo_run(h.engine);
    pthread_join(h.helper, NULL);
    assert_string_equal(turn.turn_status, "cancelled");
    assert_true(h.cancels == 1 && hippo_call_is_cancelled(h.call));
    close_host(&h);
    hippo_call_finish(h.call, "late", 4);
}

static void answers_a_question_and_steers_the_rest_of_the_turn(void **state) {
    (void)state;
    host h = {0};
    heard turn = {0}, unfit = {0}, rest = {0}, steered = {0};
    hippo_agent_options options = {.size = sizeof options, .settings_json = provider.settings};
    options.source = "return { name = 'test', builtins = {}, settings = { journal = false, memory = false }, tools = {"
                     "{ name = 'act', run = function(_, ctx) return { n = ctx.ask('How many?', 'integer') } end } } }";
    assert_int_equal(hippo_engine_open(&h.engine), HIPPO_OK);
    assert_int_equal(hippo_agent_open(h.engine, &options, &h.agent), HIPPO_OK);
    say(h.agent, "Go", HEAR(&turn));
    hippo_run(h.engine);
    char id[64];
    assert_true(hippo_get_text(turn.json, "/questions/0/id", id, sizeof id) > 0);
    hippo_turn_answer(h.agent, &(hippo_answer){.size = sizeof(hippo_answer), .id = id, .text = "lots"}, HEAR(&unfit));
    hippo_turn_answer(h.agent, &(hippo_answer){.size = sizeof(hippo_answer), .id = id, .value_json = "3"}, HEAR(&rest));
    hippo_run(h.engine);
    assert_int_equal(unfit.result.status, HIPPO_INVALID);
    assert_string_equal(rest.text, "All done");
    assert_int_equal(hippo_get_int(rest.json, "/calls/0/result/n", 0), 3);

    say(h.agent, "Again", NULL);
    hippo_turn_steer(h.agent, NULL, NULL, "Quickly", HEAR(&steered));
    hippo_run(h.engine);
    assert_true(hippo_get_bool(steered.json, "/steered", false));
    assert_non_null(strstr(provider.request, "Quickly"));
    close_host(&h);
}

static void waits_for_a_decision(void **state) {
    (void)state;
    host h = {0};
    heard turn = {0}, rest = {0}, again = {0};
    open_host(&h, finish_at_once, "{\"approval\":true}");
    say(h.agent, "Go", HEAR(&turn));
    hippo_run(h.engine);
    assert_string_equal(turn.turn_status, "waiting");
    assert_int_equal(h.runs, 0);
    hippo_decision decision = {.size = sizeof decision, .id = turn.approval_id, .approve = true, .by = "ops"};
    hippo_turn_decide(h.agent, &decision, HEAR(&rest));
    hippo_turn_decide(h.agent, &decision, HEAR(&again));
    hippo_run(h.engine);
    assert_string_equal(rest.text, "All done");
    assert_int_equal(again.result.status, HIPPO_NOT_FOUND);
    assert_int_equal(h.runs, 1);
    close_host(&h);
}

static void keeps_its_tools_and_history_through_a_reload_until_erased(void **state) {
    (void)state;
    host h = {0};
    heard reload = {0}, history = {0};
    open_host(&h, finish_at_once, NULL);
    say(h.agent, "plum-41", NULL);
    hippo_agent_request(h.agent, "reload", NULL, HEAR(&reload));
    hippo_run(h.engine);
    assert_int_equal(reload.result.status, HIPPO_OK);
    say(h.agent, "Again", NULL);
    hippo_run(h.engine);
    assert_int_equal(h.runs, 2);
    for (int erased = 0; erased <= 1; erased++) {
        if (erased) hippo_agent_erase(h.agent, NULL, "plum-41", NULL);
        hippo_run(h.engine);
        hippo_agent_request(h.agent, "history", "{}", HEAR(&history));
        hippo_run(h.engine);
        assert_int_equal(history.result.status, HIPPO_OK);
        assert_int_equal(strstr(history.json, "plum-41") == NULL, erased);
    }
    close_host(&h);
}

static void forks_and_rewinds(void **state) {
    (void)state;
    host h = {0};
    heard fork = {0}, rewound = {0}, copy = {0};
    open_host(&h, finish_at_once, NULL);
    say(h.agent, "To Nantes", NULL);
    say(h.agent, "To Lyon", NULL);
    hippo_run(h.engine);
    hippo_agent_request(h.agent, "fork", "{\"to\": \"copy\"}", HEAR(&fork));
    hippo_agent_request(h.agent, "rewind", "{\"turn\": 1}", HEAR(&rewound));
    hippo_run(h.engine);
    assert_int_equal(fork.result.status, HIPPO_OK);
    assert_non_null(strstr(rewound.json, "\"turns\":1"));
    hippo_agent_request(h.agent, "history", "{\"conversation\": \"copy\"}", HEAR(&copy));
    hippo_run(h.engine);
    assert_non_null(strstr(copy.json, "To Lyon"));
    close_host(&h);
}

static void closes_in_either_order(void **state) {
    (void)state;
    host h = {0};
    heard turn = {0}, queued = {0};
    open_host(&h, keep_call, NULL);
    say(h.agent, "Go", HEAR(&turn));
    say(h.agent, "Next", HEAR(&queued));
    while (!h.call) step_when_ready(&h);
    hippo_engine_close(h.engine);
    assert_true(turn.done == 1 && turn.turn_ends == 1 && queued.done == 1 && h.cancels == 1 && h.destroys == 1);
    assert_string_equal(turn.turn_status, "cancelled");
    assert_int_equal(say(h.agent, "More", NULL), HIPPO_CANCELLED);
    hippo_agent_close(h.agent);
    hippo_call_finish(h.call, NULL, 0);
    hippo_agent_close(NULL);
    hippo_engine_close(NULL);
}

static void close_everything(const hippo_event *event, void *userdata) {
    host *h = userdata;
    if (!event->delta || !h->agent) return;
    assert_int_equal(hippo_run(h->engine), HIPPO_MISUSE);
    assert_int_equal(hippo_step(h->engine), -1);
    close_host(h);
    h->agent = NULL;
}

static void closes_from_a_callback(void **state) {
    (void)state;
    host h = {0};
    open_host(&h, finish_at_once, NULL);
    say(h.agent, "Go", &(hippo_callbacks){.on_event = close_everything, .userdata = &h});
    assert_int_equal(hippo_run(h.engine), HIPPO_OK);
    assert_true(!h.agent && h.destroys == 1);
}

static void explains_bad_input(void **state) {
    (void)state;
    host h = {0};
    open_host(&h, NULL, NULL);
    hippo_agent *other;
    hippo_agent_options options = {.size = sizeof options, .source = "return hippo.agent{\nname = }"};
    assert_int_equal(hippo_agent_open(h.engine, &options, &other), HIPPO_SCRIPT);
    assert_null(other);
    assert_non_null(strstr(hippo_errmsg(h.engine), "source:2:"));
    options.source = AGENT;
    options.settings_json = "{\"max_rounds\":0}";
    assert_int_equal(hippo_agent_open(h.engine, &options, &other), HIPPO_CONFIG);
    assert_non_null(strstr(hippo_errmsg(h.engine), "MAX_ROUNDS"));
    options.size = 0;
    assert_int_equal(hippo_agent_open(h.engine, &options, &other), HIPPO_MISUSE);

    assert_int_equal(hippo_agent_request(h.agent, "history", "{\"user\":", NULL), HIPPO_INVALID);
    assert_non_null(strstr(hippo_errmsg(h.engine), "args_json: bad JSON at line 1, column 9"));
    assert_int_equal(add_tool(&h, finish_at_once, "{\"efect\":\"read\"}"), HIPPO_INVALID);
    assert_non_null(strstr(hippo_errmsg(h.engine), "did you mean \"effect\""));
    assert_int_equal(h.destroys, 1);
    close_host(&h);
}

static void *run_an_engine(void *record) {
    host h = {0};
    open_host(&h, finish_at_once, NULL);
    say(h.agent, "Go", HEAR(record));
    hippo_run(h.engine);
    close_host(&h);
    return NULL;
}

static void runs_an_engine_on_each_thread_and_leaves_signals_alone(void **state) {
    (void)state;
    struct sigaction before, after;
    sigaction(SIGPIPE, NULL, &before);
    static heard turns[3];
    pthread_t threads[3];
    for (int i = 0; i < 3; i++) pthread_create(&threads[i], NULL, run_an_engine, &turns[i]);
    for (int i = 0; i < 3; i++) {
        pthread_join(threads[i], NULL);
        assert_string_equal(turns[i].text, "All done");
    }
    sigaction(SIGPIPE, NULL, &after);
    assert_true(before.sa_handler == after.sa_handler);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(streams_a_turn_through_a_c_tool),
        cmocka_unit_test(gives_a_models_error_its_type),
        cmocka_unit_test(is_stepped_by_a_host_while_a_thread_ends_the_call),
        cmocka_unit_test(is_cancelled_from_another_thread_and_ended_after_closing),
        cmocka_unit_test(waits_for_a_decision),
        cmocka_unit_test(answers_a_question_and_steers_the_rest_of_the_turn),
        cmocka_unit_test(keeps_its_tools_and_history_through_a_reload_until_erased),
        cmocka_unit_test(forks_and_rewinds),
        cmocka_unit_test(closes_in_either_order),
        cmocka_unit_test(closes_from_a_callback),
        cmocka_unit_test(explains_bad_input),
        cmocka_unit_test(runs_an_engine_on_each_thread_and_leaves_signals_alone),
    };
    return cmocka_run_group_tests(tests, provider_start, provider_stop);
}

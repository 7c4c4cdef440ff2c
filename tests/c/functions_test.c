/* A host's own models, hooks and tools, and reading JSON by pointer. */
#include "support/host.h"

static const char AGENT[] = "return hippo.agent{ name = 'inn' }";

typedef struct {
    hippo_engine *engine;
    hippo_agent *agent;
    hippo_call *call;
    pthread_t thread;
    bool has_thread;
    int asks, runs, cancels, destroys, embedded;
    char seen[256];
} host;

static void count_cancel(hippo_call *call, void *userdata) {
    (void)call;
    ((host *)userdata)->cancels++;
}

static void count_destroy(void *userdata) {
    ((host *)userdata)->destroys++;
}

static void keep_call(hippo_call *call, void *userdata) {
    ((host *)userdata)->call = call;
}

/* Calls `act` for a user's message, and afterwards answers a byte at a time. */
static void *generate(void *call) {
    const char *ask = hippo_call_arguments(call);
    char pointer[32], role[16];
    snprintf(pointer, sizeof pointer, "/messages/%zu/role", hippo_get_count(ask, "/messages") - 1);
    hippo_get_text(ask, pointer, role, sizeof role);
    if (strcmp(role, "user") == 0) hippo_model_call(call, "act", "{\"n\":1}");
    hippo_model_thinking(call, "?", strcmp(role, "user") == 0);
    for (const char *byte = strcmp(role, "user") ? "Tr\u00e8s \U0001F37A" : ""; *byte; byte++)
        hippo_model_text(call, byte, 1);
    hippo_model_usage(call, 30, 4);
    hippo_call_finish(call, NULL, 0);
    return NULL;
}

static void answer_on_a_thread(hippo_call *call, void *userdata) {
    host *h = userdata;
    if (h->has_thread) pthread_join(h->thread, NULL);
    h->has_thread = pthread_create(&h->thread, NULL, generate, call) == 0;
}

static void act(hippo_call *call, void *userdata) {
    host *h = userdata;
    h->runs += (int)hippo_get_int(hippo_call_arguments(call), "/n", 0);
    hippo_call_finish(call, "ok", 2);
}

static hippo_status add_model(host *h, const char *name, void (*run)(hippo_call *, void *)) {
    hippo_model_options model = {.size = sizeof model,
                                 .name = name,
                                 .embeds = strcmp(name, "vectors") == 0,
                                 .run = run,
                                 .on_cancel = count_cancel,
                                 .destroy = count_destroy,
                                 .userdata = h};
    return hippo_engine_add_model(h->engine, &model);
}

static hippo_status add_tool(host *h, void (*run)(hippo_call *, void *)) {
    hippo_tool_options tool = {.size = sizeof tool,
                               .name = "act",
                               .run = run,
                               .destroy = count_destroy,
                               .userdata = h,
                               .parameters_json =
                                   "{\"type\":\"object\",\"properties\":{\"n\":{\"type\":\"integer\"}}}"};
    return hippo_agent_add_tool(h->agent, &tool);
}

static hippo_status add_hook(host *h, const char *on, void (*run)(hippo_call *, void *)) {
    hippo_hook_options hook = {
        .size = sizeof hook, .name = on, .on = on, .run = run, .destroy = count_destroy, .userdata = h};
    return hippo_agent_add_hook(h->agent, &hook);
}

static void open_host(host *h, void (*model)(hippo_call *, void *), const char *settings) {
    hippo_agent_options options = {
        .size = sizeof options, .source = AGENT, .settings_json = settings ? settings : "{\"data_dir\":\":memory:\"}"};
    assert_int_equal(hippo_engine_open(&h->engine), HIPPO_OK);
    assert_int_equal(add_model(h, "tiny", model), HIPPO_OK);
    assert_int_equal(hippo_agent_open(h->engine, &options, &h->agent), HIPPO_OK);
}

static void close_host(host *h) {
    hippo_agent_close(h->agent);
    hippo_engine_close(h->engine);
    if (h->has_thread) pthread_join(h->thread, NULL);
}

static heard run_turn(const host *h) {
    heard turn = {0};
    assert_int_equal(say(h->agent, "Go", HEAR(&turn)), HIPPO_OK);
    hippo_run(h->engine);
    return turn;
}

static void a_model_answers_from_another_thread(void **state) {
    (void)state;
    host h = {0};
    open_host(&h, answer_on_a_thread, NULL);
    add_tool(&h, act);
    heard turn = run_turn(&h);
    assert_string_equal(turn.text, "Tr\u00e8s \U0001F37A");
    assert_string_equal(turn.streamed, "?Tr\u00e8s \U0001F37A");
    assert_true(h.runs == 1 && hippo_get_int(turn.json, "/usage/input", 0) == 60);
    assert_int_equal(add_model(&h, "tiny", keep_call), HIPPO_CONFLICT);
    assert_int_equal(add_model(&h, "two words", keep_call), HIPPO_INVALID);
    assert_int_equal(h.destroys, 2);
    close_host(&h);
    assert_int_equal(h.destroys, 4);
}

static void a_model_hears_of_a_stop_and_may_answer_after_the_close(void **state) {
    (void)state;
    host h = {0};
    heard turn = {0};
    open_host(&h, keep_call, NULL);
    say(h.agent, "Go", HEAR(&turn));
    while (!h.call) hippo_step(h.engine);
    hippo_turn_stop(h.agent, NULL, NULL);
    hippo_run(h.engine);
    assert_string_equal(turn.turn_status, "stopped");
    assert_true(h.cancels == 1 && hippo_call_is_cancelled(h.call));
    close_host(&h);
    hippo_model_text(h.call, "late", 4);
    hippo_call_finish(h.call, NULL, 0);
}

static void refuse(hippo_call *call, void *userdata) {
    ((host *)userdata)->asks++;
    hippo_model_fail(call, HIPPO_RATE_LIMIT, "the GPU is busy");
}

static void a_models_failure_keeps_its_kind_and_is_tried_again(void **state) {
    (void)state;
    host h = {0};
    open_host(&h, refuse, "{\"data_dir\":\":memory:\",\"llm_max_retries\":2,\"llm_retry_delay_s\":0.001}");
    heard turn = run_turn(&h);
    assert_true(turn.result.status == HIPPO_RATE_LIMIT && turn.result.retryable && h.asks == 3);
    assert_string_equal(turn.message, "host/tiny: the GPU is busy");
    close_host(&h);
}

static void run_out_of_tokens(hippo_call *call, void *userdata) {
    (void)userdata;
    hippo_model_usage(call, 1, hippo_get_int(hippo_call_arguments(call), "/max_tokens", 0));
    hippo_call_finish(call, "Once upon", 9);
}

static void note_warning(const hippo_event *event, void *userdata) {
    host *h = userdata;
    if (strcmp(event->type, "warning") == 0)
        hippo_get_text(hippo_event_json(event), "/message", h->seen, sizeof h->seen);
}

static void a_reply_that_reaches_max_tokens_is_cut_off(void **state) {
    (void)state;
    host h = {0};
    open_host(&h, run_out_of_tokens, NULL);
    say(h.agent, "Go", &(hippo_callbacks){.on_event = note_warning, .userdata = &h});
    hippo_run(h.engine);
    assert_non_null(strstr(h.seen, "cut off"));
    close_host(&h);
}

static void embed(hippo_call *call, void *userdata) {
    for (size_t i = hippo_get_count(hippo_call_arguments(call), "/texts"); i > 0; i--) {
        hippo_model_vector(call, (const float[]){0.5F, 1}, 2);
    }
    ((host *)userdata)->embedded++;
    hippo_call_finish(call, NULL, 0);
}

static void count_complaints(void *userdata, const char *level, const char *log, const char *message) {
    (void)level, (void)log;
    ((host *)userdata)->asks += strstr(message, "host/vectors") != NULL;
}

static void an_embedder_serves_memory(void **state) {
    (void)state;
    host h = {0};
    hippo_engine_open_with(
        &(hippo_engine_options){.size = sizeof(hippo_engine_options), .on_log = count_complaints, .userdata = &h},
        &h.engine);
    add_model(&h, "vectors", embed);
    add_model(&h, "tiny", run_out_of_tokens);
    hippo_agent_options options = {.size = sizeof options,
                                   .source = AGENT,
                                   .settings_json = "{\"data_dir\":\":memory:\",\"embedding_model\":\"host/vectors\"}"};
    assert_int_equal(hippo_agent_open(h.engine, &options, &h.agent), HIPPO_OK);
    assert_string_equal(run_turn(&h).text, "Once upon");
    while (!h.embedded) hippo_step(h.engine);
    close_host(&h);
    assert_int_equal(h.asks, 0);
}

static void triple(hippo_call *call, void *userdata) {
    host *h = userdata;
    hippo_get_text(hippo_call_arguments(call), "/name", h->seen, sizeof h->seen);
    hippo_call_finish(call, "{\"args\":{\"n\":3}}", 16);
}

static void pass(hippo_call *call, void *userdata) {
    ((host *)userdata)->asks++;
    hippo_call_finish(call, NULL, 0);
}

static void withhold(hippo_call *call, void *userdata) {
    (void)userdata;
    hippo_call_fail(call, "not tonight");
}

static void hooks_rewrite_pass_and_refuse_and_survive_a_reload(void **state) {
    (void)state;
    host h = {0};
    open_host(&h, answer_on_a_thread, NULL);
    add_tool(&h, act);
    assert_int_equal(add_hook(&h, "before_tool", triple), HIPPO_OK);
    assert_int_equal(add_hook(&h, "before_model", pass), HIPPO_OK);
    assert_int_equal(add_hook(&h, "before_model", pass), HIPPO_CONFLICT);
    assert_int_equal(add_hook(&h, "sometime", pass), HIPPO_INVALID);
    run_turn(&h);
    hippo_agent_request(h.agent, "reload", NULL, NULL);
    hippo_run(h.engine);
    assert_string_equal(run_turn(&h).turn_status, "completed");
    assert_true(h.runs == 6 && h.asks == 4 && strcmp(h.seen, "act") == 0);
    add_hook(&h, "turn_end", withhold);
    heard turn = run_turn(&h);
    assert_string_equal(turn.message, "not tonight");
    assert_string_equal(turn.text, "");
    close_host(&h);
    assert_int_equal(h.destroys, 7);
}

static void a_removed_tool_finishes_its_call_and_is_then_gone(void **state) {
    (void)state;
    host h = {0};
    heard turn = {0};
    open_host(&h, answer_on_a_thread, NULL);
    add_tool(&h, keep_call);
    assert_int_equal(add_tool(&h, act), HIPPO_CONFLICT);
    say(h.agent, "Go", HEAR(&turn));
    while (!h.call) hippo_step(h.engine);
    assert_int_equal(hippo_agent_remove_tool(h.agent, "act"), HIPPO_OK);
    assert_int_equal(hippo_agent_remove_tool(h.agent, "act"), HIPPO_NOT_FOUND);
    assert_int_equal(h.destroys, 1);
    hippo_call_finish(h.call, "ok", 2);
    hippo_run(h.engine);
    assert_true(h.destroys == 2 && !hippo_get_bool(turn.json, "/calls/0/is_error", true));
    assert_true(hippo_get_bool(run_turn(&h).json, "/calls/0/is_error", false));
    assert_int_equal(add_tool(&h, act), HIPPO_OK);
    run_turn(&h);
    assert_int_equal(h.runs, 1);
    close_host(&h);
}

static void reads_json_by_pointer(void **state) {
    (void)state;
    const char *json = " {\"a/b\":[1,2.5,{\"\":true}],\"m~\\u006e\":\"h\\u00e9\\n\",\"k\":1,\"k\":2,\"z\":null}";
    char text[8];
    size_t len;
    assert_true(hippo_get_int(json, "/a~1b/0", -1) == 1 && hippo_get_number(json, "/a~1b/1", 0) == 2.5);
    assert_true(hippo_get_int(json, "/a~1b/1", -1) == -1 && hippo_get_int(json, "/k", 0) == 2);
    assert_true(hippo_get_bool(json, "/a~1b/2/", false) && hippo_get_bool(json, "/z", true));
    assert_true(hippo_get_count(json, "/a~1b") == 3 && hippo_get_count(json, "") == 0);
    assert_true(hippo_get_text(json, "/m~0n", NULL, 0) == 4 && hippo_get_text(json, "/m~0n", text, 3) == 4);
    assert_string_equal(text, "h");
    assert_true(hippo_get_text(json, "/k", text, sizeof text) == -1 && !*text);
    assert_true(hippo_get_bool(hippo_get_json(json, "/a~1b/2", &len), "/", false) && len == 9);
    const char *nowhere[] = {"k", "/a~1b/3", "/a~1b/01", "/a~1b/-", "/k/0", "/m~", "/m~2n", NULL};
    for (size_t i = 0; i < sizeof nowhere / sizeof *nowhere; i++) assert_null(hippo_get_json(json, nowhere[i], NULL));
    assert_true(!hippo_get_json(NULL, "", NULL) && !hippo_get_json("{\"a\":[1,", "/a", NULL));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_model_answers_from_another_thread),
        cmocka_unit_test(a_model_hears_of_a_stop_and_may_answer_after_the_close),
        cmocka_unit_test(a_models_failure_keeps_its_kind_and_is_tried_again),
        cmocka_unit_test(a_reply_that_reaches_max_tokens_is_cut_off),
        cmocka_unit_test(an_embedder_serves_memory),
        cmocka_unit_test(hooks_rewrite_pass_and_refuse_and_survive_a_reload),
        cmocka_unit_test(a_removed_tool_finishes_its_call_and_is_then_gone),
        cmocka_unit_test(reads_json_by_pointer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

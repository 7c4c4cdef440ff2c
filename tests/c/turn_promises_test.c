/* What the header promises about turns, and about the host's tools, hooks and models within them. */
#include "support/inn.h"

static inn i;

static int reset(void **state) {
    (void)state;
    i = (inn){0};
    return 0;
}

static int finish(void **state) {
    (void)state;
    inn_close(&i);
    return 0;
}

typedef struct {
    int deltas, others, done;
} tally;

static void check_event(const hippo_event *event, void *userdata) {
    tally *t = userdata;
    const char *json = hippo_event_json(event);
    char type[32];
    hippo_get_text(json, "/type", type, sizeof type);
    assert_true(event->size == sizeof *event && t->done == 0 && strcmp(type, event->type) == 0);
    assert_true(strcmp(event->conversation, "default") == 0 && event->turn_id == 2);
    if (strcmp(event->type, "text_delta") == 0) {
        assert_true(event->delta_len == 4 && memcmp(event->delta, "Done", 4) == 0 && event->round == 2);
        assert_int_equal(hippo_get_text(json, "/delta", NULL, 0), 4);
        t->deltas++;
    } else {
        assert_null(event->delta);
        t->others++;
    }
}

static void check_completed(const hippo_result *result, void *userdata) {
    assert_true(result->size == sizeof *result && result->status == HIPPO_OK && result->text_len == 4);
    assert_true(!*result->message && !*result->approval_id && !*result->model && !*result->provider);
    assert_true(!result->status_code && result->retry_after_s == 0 && !result->retryable);
    assert_holds(result->json, "\"result\":\"poured\"");
    ((tally *)userdata)->done++;
}

static void fills_in_each_event_and_then_the_result(void **state) {
    (void)state;
    tally t = {0};
    inn_open(&i, (hippo_agent_options){0}, NULL);
    inn_say(&i, "Hello");
    say(i.agent, "Act", &(hippo_callbacks){check_event, check_completed, &t});
    hippo_run(i.engine);
    assert_true(t.deltas == 1 && t.others > 2 && t.done == 1);
}

static void keep_model(const hippo_result *result, void *userdata) {
    snprintf(userdata, 32, "%s", result->model);
}

static void says_how_a_request_or_a_turn_ended(void **state) {
    (void)state;
    char code[32];
    inn_open(&i, (hippo_agent_options){0}, NULL);
    heard answer = inn_request(&i, "history", NULL);
    assert_true(answer.result.status == HIPPO_OK && !*answer.turn_status && !*answer.text && !*answer.message);
    answer = inn_request(&i, "juggle", NULL);
    hippo_get_text(answer.json, "/code", code, sizeof code);
    assert_true(answer.result.status == HIPPO_NOT_FOUND && strstr(answer.message, "juggle") && !*answer.turn_status);
    assert_string_equal(code, hippo_status_name(HIPPO_NOT_FOUND));

    hippo_turn_options limited = {.text = "Act", .options_json = "{\"max_rounds\":1}"};
    assert_string_equal(inn_turn(&i, limited).turn_status, "max_rounds");
    limited.options_json = "{\"max_turn_tokens\":50}";
    assert_string_equal(inn_turn(&i, limited).turn_status, "over_budget");
    i.failure = HIPPO_AUTH;
    say(i.agent, "Hello", &(hippo_callbacks){.on_done = keep_model, .userdata = code});
    hippo_run(i.engine);
    assert_holds(code, "keeper");
}

static int has_secret(const char *path, const struct stat *info, int type, struct FTW *place) {
    (void)info, (void)place;
    static char bytes[4 << 20];
    FILE *file = type == FTW_F ? fopen(path, "rb") : NULL;
    size_t len = file ? fread(bytes, 1, sizeof bytes, file) : 0;
    if (file) fclose(file);
    return memmem(bytes, len, "plum-41", 7) != NULL;
}

static void keeps_data_from_the_model_and_the_disk_through_a_decision(void **state) {
    (void)state;
    char settings[128];
    heard rest = {0};
    snprintf(settings, sizeof settings, "{\"data_dir\":\"%s/data\"}", provider.data_dir);
    inn_open(&i, (hippo_agent_options){.settings_json = settings}, "{\"approval\":true}");
    heard turn = inn_turn(&i, (hippo_turn_options){.text = "Act", .data_json = "{\"pin\":\"plum-41\"}"});
    hippo_decision decision = {sizeof decision, turn.approval_id, true, "Ines", "{\"later\":\"plum-41\"}"};
    hippo_turn_decide(i.agent, &decision, HEAR(&rest));
    hippo_run(i.engine);
    assert_holds(i.context, "\"later\":\"plum-41\"");
    assert_holds(hippo_get_json(rest.json, "/decided", NULL), "Ines");
    assert_lacks(i.ask, "plum-41");
    assert_int_equal(nftw(provider.data_dir, has_secret, 8, FTW_PHYS), 0);

    turn = inn_say(&i, "Act");
    decision = (hippo_decision){.size = sizeof decision, .id = turn.approval_id};
    hippo_turn_decide(i.agent, &decision, HEAR(&rest));
    hippo_run(i.engine);
    assert_true(i.runs == 1 && strcmp(rest.turn_status, "completed") == 0);
}

static void an_answer_is_typed_text_with_a_name_and_data(void **state) {
    (void)state;
    char id[64];
    heard rest = {0};
    const char *source = "return hippo.agent{ name = 'inn', tools = { hippo.tool{ name = 'act', run = function(_, ctx)"
                         "return { paid = ctx.ask('Paid?', 'boolean'), till = ctx.data.till } end } } }";
    inn_open_engine(&i, (hippo_engine_options){0});
    hippo_agent_options options = {.size = sizeof options, .source = source, .settings_json = INN_IN_MEMORY};
    assert_int_equal(hippo_agent_open(i.engine, &options, &i.agent), HIPPO_OK);
    heard turn = inn_say(&i, "Act");
    hippo_get_text(turn.json, "/questions/0/id", id, sizeof id);
    assert_true(hippo_get_text(turn.json, "/questions/0/text", NULL, 0) == 5 &&
                hippo_get_json(turn.json, "/questions/0/schema", NULL));
    hippo_answer answer = {sizeof answer, id, .text = "yes", .by = "Ines", .data_json = "{\"till\":2}"};
    hippo_turn_answer(i.agent, &answer, HEAR(&rest));
    hippo_run(i.engine);
    assert_true(hippo_get_bool(rest.json, "/calls/0/result/paid", false));
    assert_int_equal(hippo_get_int(rest.json, "/calls/0/result/till", 0), 2);
    assert_holds(hippo_get_json(rest.json, "/decided", NULL), "Ines");
}

static void start_and_hold(heard *turn) {
    i.keeps_calls = true;
    i.call = NULL;
    say(i.agent, "Act", HEAR(turn));
    while (!i.call) inn_step(&i);
}

static void queues_a_turn_behind_its_own_conversation_only(void **state) {
    (void)state;
    heard first = {0}, second = {0}, apart = {0};
    inn_open(&i, (hippo_agent_options){0}, NULL);
    start_and_hold(&first);
    say(i.agent, "Hello", HEAR(&second));
    hippo_turn_start(i.agent, &(hippo_turn_options){sizeof(hippo_turn_options), "Hello", .user = "bo"}, HEAR(&apart));
    while (!apart.done) inn_step(&i);
    assert_int_equal(second.done, 0);
    hippo_call_finish(i.call, NULL, 0);
    hippo_run(i.engine);
    assert_true(hippo_get_int(first.json, "/turn_id", 0) == 1 && hippo_get_int(second.json, "/turn_id", 0) == 2);
}

/* The signal must not end the turn before the tool has answered. */
static void expect_the_tool_to_finish(hippo_status (*signal)(hippo_agent *, const char *, const char *),
                                      const char *status) {
    heard turn = {0}, later = {0};
    start_and_hold(&turn);
    assert_int_equal(signal(i.agent, NULL, NULL), HIPPO_OK);
    hippo_turn_start(i.agent, &(hippo_turn_options){sizeof(hippo_turn_options), "Hello", .user = "bo"}, HEAR(&later));
    while (!later.done) inn_step(&i);
    assert_true(!turn.done && !i.cancels && !hippo_call_is_cancelled(i.call));
    hippo_call_finish(i.call, "poured", 6);
    hippo_run(i.engine);
    assert_string_equal(turn.turn_status, status);
    assert_holds(turn.json, "\"result\":\"poured\"");
}

static void a_stop_lets_a_running_tool_finish(void **state) {
    (void)state;
    inn_open(&i, (hippo_agent_options){0}, NULL);
    expect_the_tool_to_finish(hippo_turn_stop, "stopped");
}

static void a_cancel_lets_an_atomic_tool_finish(void **state) {
    (void)state;
    inn_open(&i, (hippo_agent_options){0}, "{\"atomic\":true}");
    expect_the_tool_to_finish(hippo_turn_cancel, "cancelled");
}

static void says_what_became_of_a_steering_message(void **state) {
    (void)state;
    heard turn = {0}, steered = {0};
    inn_open(&i, (hippo_agent_options){0}, NULL);
    hippo_turn_steer(i.agent, NULL, NULL, "Anyone?", HEAR(&steered));
    hippo_run(i.engine);
    assert_false(hippo_get_bool(steered.json, "/steered", true));
    start_and_hold(&turn);
    hippo_turn_steer(i.agent, NULL, NULL, "Two, please", HEAR(&steered));
    while (steered.done < 2) inn_step(&i);
    hippo_turn_cancel(i.agent, NULL, NULL);
    hippo_run(i.engine);
    hippo_call_finish(i.call, NULL, 0);
    assert_true(hippo_get_bool(steered.json, "/steered", false));
    assert_int_equal(hippo_get_text(turn.json, "/unread/0", NULL, 0), strlen("Two, please"));
}

static void erases_all_of_one_user_and_nothing_of_another(void **state) {
    (void)state;
    heard erased = {0};
    inn_open(&i, (hippo_agent_options){0}, NULL);
    inn_turn(&i, (hippo_turn_options){.text = "My goat is called Quince", .user = "ann"});
    inn_turn(&i, (hippo_turn_options){.text = "My goat is called Medlar", .user = "bo"});
    hippo_agent_erase(i.agent, "ann", NULL, HEAR(&erased));
    hippo_run(i.engine);
    assert_int_equal(erased.result.status, HIPPO_OK);
    assert_lacks(inn_request(&i, "history", "{\"user\":\"ann\"}").json, "Quince");
    inn_turn(&i, (hippo_turn_options){.text = "What is my goat called?", .user = "ann", .conversation = "new"});
    assert_lacks(i.ask, "Quince");
    inn_turn(&i, (hippo_turn_options){.text = "What is my goat called?", .user = "bo", .conversation = "new"});
    assert_holds(i.ask, "Medlar");
}

static void runs_a_tool_only_with_valid_arguments(void **state) {
    (void)state;
    i.arguments = "{\"n\":\"many\"}";
    inn_open(&i, (hippo_agent_options){0}, NULL);
    assert_true(hippo_get_bool(inn_say(&i, "Act").json, "/calls/0/is_error", false));
    assert_int_equal(i.runs, 0);
}

static void ask_for_approval(hippo_call *call, void *userdata) {
    *(int64_t *)userdata = hippo_get_int(hippo_call_arguments(call), "/args/n", 0);
    hippo_call_finish(call, "{\"approval\":true}", 17);
}

static void add_hook(const char *name, const char *on, const char *options_json, void (*run)(hippo_call *, void *),
                     void *userdata) {
    hippo_hook_options hook = {sizeof hook, name, on, options_json, run, inn_count_cancel, .userdata = userdata};
    assert_int_equal(hippo_agent_add_hook(i.agent, &hook), HIPPO_OK);
}

static void a_hook_follows_the_agents_own_and_guards_only_its_tools(void **state) {
    (void)state;
    int64_t seen = 0, seen_by_other = 0;
    const char *source = "return hippo.agent{ name = 'inn', hooks = { hippo.hook{ name = 'own', on = 'before_tool',"
                         "run = function() return { args = { n = 5 } } end } } }";
    inn_open(&i, (hippo_agent_options){.source = source}, NULL);
    add_hook("mine", "before_tool", "{\"tools\":[\"act\"]}", ask_for_approval, &seen);
    add_hook("other", "before_tool", "{\"tools\":[\"refund\"]}", ask_for_approval, &seen_by_other);
    assert_string_equal(inn_say(&i, "Act").turn_status, "waiting");
    assert_true(seen == 5 && seen_by_other == 0 && i.runs == 0);
}

static void a_hook_hears_of_a_cancel(void **state) {
    (void)state;
    heard turn = {0};
    inn_open(&i, (hippo_agent_options){0}, NULL);
    add_hook("door", "turn_start", NULL, inn_act, &i);
    start_and_hold(&turn);
    assert_holds(hippo_call_arguments(i.call), "\"text\":\"Act\"");
    hippo_turn_cancel(i.agent, NULL, NULL);
    hippo_run(i.engine);
    assert_true(i.cancels == 1 && i.asks == 0 && strcmp(turn.turn_status, "cancelled") == 0);
    hippo_call_finish(i.call, NULL, 0);
}

static void asks_a_model_again_only_after_a_passing_failure(void **state) {
    (void)state;
    const hippo_status failures[] = {HIPPO_OVERLOADED, HIPPO_CONNECTION, HIPPO_BAD_REQUEST, HIPPO_AUTH};
    const char *settings = "{\"data_dir\":\":memory:\",\"llm_max_retries\":1,\"llm_retry_delay_s\":0.001}";
    for (int n = 0; n < 4; n++) {
        if (n) inn_close(&i);
        inn_open(&i, (hippo_agent_options){.settings_json = settings}, NULL);
        i.failure = failures[n], i.asks = 0;
        assert_int_equal(inn_say(&i, "Hello").result.status, failures[n]);
        assert_int_equal(i.asks, n < 2 ? 2 : 1);
    }
}

static void answer_from_one_buffer(hippo_call *call, void *userdata) {
    char piece[8] = "Good ";
    *(int64_t *)userdata = hippo_get_int(hippo_call_arguments(call), "/max_tokens", 0);
    hippo_model_text(call, piece, 5);
    memcpy(piece, "night", 6);
    hippo_call_finish(call, piece, 5);
    memset(piece, '!', sizeof piece);
}

static void a_models_pieces_are_copied_and_its_window_has_a_default(void **state) {
    (void)state;
    int64_t max_tokens[2] = {0};
    inn_open(&i, (hippo_agent_options){0}, NULL);
    for (int n = 0; n < 2; n++) {
        hippo_model_options model = {sizeof model, n ? "stated" : "plain", .context_tokens = n * 8192,
                                     .run = answer_from_one_buffer, .userdata = &max_tokens[n]};
        assert_int_equal(hippo_engine_add_model(i.engine, &model), HIPPO_OK);
        const char *options = n ? "{\"model\":\"host/stated\"}" : "{\"model\":\"host/plain\"}";
        assert_string_equal(inn_turn(&i, (hippo_turn_options){.text = "Hello", .options_json = options}).text,
                            "Good night");
    }
    assert_true(max_tokens[0] > 0 && max_tokens[0] < 8192 && max_tokens[0] == max_tokens[1]);
    assert_string_equal(inn_say(&i, "Hello").text, "Done"); /* the first model is still the default */
}

int main(void) {
#define TEST(name) cmocka_unit_test_setup_teardown(name, reset, finish)
    const struct CMUnitTest tests[] = {
        TEST(fills_in_each_event_and_then_the_result),
        TEST(says_how_a_request_or_a_turn_ended),
        TEST(keeps_data_from_the_model_and_the_disk_through_a_decision),
        TEST(an_answer_is_typed_text_with_a_name_and_data),
        TEST(queues_a_turn_behind_its_own_conversation_only),
        TEST(a_stop_lets_a_running_tool_finish),
        TEST(a_cancel_lets_an_atomic_tool_finish),
        TEST(says_what_became_of_a_steering_message),
        TEST(erases_all_of_one_user_and_nothing_of_another),
        TEST(runs_a_tool_only_with_valid_arguments),
        TEST(a_hook_follows_the_agents_own_and_guards_only_its_tools),
        TEST(a_hook_hears_of_a_cancel),
        TEST(asks_a_model_again_only_after_a_passing_failure),
        TEST(a_models_pieces_are_copied_and_its_window_has_a_default),
    };
    return cmocka_run_group_tests(tests, provider_start, provider_stop);
}

/* A host that uses the library's parts together, as a game with mods would. */
#include "support/host.h"

#include <poll.h>

static const char MOD[] = "return hippo.agent{ name = 'mod', tools = { hippo.tool{ name = 'act',"
                          "  run = function(_, ctx) return { mugs = ctx.ask('How many?', 'integer') } end } } }";

typedef struct {
    hippo_engine *engine;
    hippo_agent *agent;
    char ask[1 << 15], finished[64];
    int asks, hooked, reloads;
    hippo_status first_failure;
    void (*run)(hippo_call *, void *); /* the model, if it is not `reply` */
} game;

/* Calls `act` when the user wants ale. */
static void reply(hippo_call *call, void *userdata) {
    game *g = userdata;
    char pointer[32], text[64];
    KEEP(g->ask, hippo_call_arguments(call));
    g->asks++;
    if (g->first_failure) {
        hippo_model_fail(call, g->first_failure, "too long");
        g->first_failure = HIPPO_OK;
        return;
    }
    snprintf(pointer, sizeof pointer, "/messages/%zu/text", hippo_get_count(g->ask, "/messages") - 1);
    int64_t len = hippo_get_text(g->ask, pointer, NULL, 0);
    char *whole = calloc(1, (size_t)len + 1);
    hippo_get_text(g->ask, pointer, whole, (size_t)len + 1);
    bool wants_ale = strstr(whole, "Ale, please") != NULL;
    free(whole);
    if (wants_ale) hippo_model_call(call, "act", "{}");
    hippo_get_text(hippo_call_context(call), "/conversation", text, sizeof text);
    hippo_call_finish(call, text, wants_ale ? 0 : strlen(text));
}

static void count_hook(hippo_call *call, void *userdata) {
    ((game *)userdata)->hooked++;
    hippo_call_finish(call, NULL, 0);
}

static void on_agent_event(const hippo_event *event, void *userdata) {
    game *g = userdata;
    g->reloads += strcmp(event->type, "reload") == 0;
    if (strcmp(event->type, "turn_finished") == 0)
        hippo_get_text(hippo_event_json(event), "/text", g->finished, sizeof g->finished);
}

static void frame(const game *g) {
    int wait_ms = hippo_engine_timeout_ms(g->engine);
    poll(&(struct pollfd){.fd = hippo_engine_fd(g->engine), .events = POLLIN}, 1, wait_ms);
    hippo_step_for(g->engine, 2000);
}

static void open_game(game *g, hippo_agent_options options, int context_tokens) {
    hippo_engine_options caps = {.size = sizeof caps, .max_threads = 1, .max_descriptors = 32};
    hippo_model_options model = {
        .size = sizeof model, .name = "npc", .context_tokens = context_tokens, .run = reply, .userdata = g};
    if (g->run) model.run = g->run;
    assert_int_equal(hippo_engine_open_with(&caps, &g->engine), HIPPO_OK);
    assert_int_equal(hippo_engine_add_model(g->engine, &model), HIPPO_OK);
    options.size = sizeof options, options.on_event = on_agent_event, options.userdata = g;
    if (hippo_agent_open(g->engine, &options, &g->agent) != HIPPO_OK) fail_msg("%s", hippo_errmsg(g->engine));
}

static void close_game(const game *g) {
    hippo_agent_close(g->agent);
    hippo_engine_close(g->engine);
}

static heard run_turn(const game *g, const char *text, const char *options_json) {
    heard turn = {0};
    hippo_turn_options options = {.size = sizeof options, .text = text, .options_json = options_json};
    assert_int_equal(hippo_turn_start(g->agent, &options, HEAR(&turn)), HIPPO_OK);
    while (!turn.done) frame(g);
    return turn;
}

static heard answer(const game *g, const char *id, const char *text) {
    heard turn = {0};
    hippo_turn_answer(g->agent, &(hippo_answer){.size = sizeof(hippo_answer), .id = id, .text = text}, HEAR(&turn));
    while (!turn.done) frame(g);
    return turn;
}

static void a_sandboxed_mod_reads_a_file_and_keeps_a_question_and_a_schedule_through_a_restart(void **state) {
    (void)state;
    static game g;
    char settings[128], id[64];
    snprintf(settings, sizeof settings, "{\"data_dir\":\"%s/mod\"}", provider.data_dir);
    hippo_agent_options options = {
        .source = MOD, .settings_json = settings, .sandbox = true, .max_memory_bytes = 8 << 20};
    open_game(&g, options, 0);
    heard turn = run_turn(&g, "Read", "{\"files\":[{\"name\":\"a.csv\",\"data\":\"aXRlbSxjb3N0CmFsZSwzCg==\"}]}");
    assert_string_equal(turn.text, "default");
    assert_non_null(strstr(g.ask, "item: ale | cost: 3"));
    turn = run_turn(&g, "Ale, please", NULL);
    assert_true(hippo_get_text(turn.json, "/questions/0/id", id, sizeof id) > 0);
    heard set = {0};
    hippo_agent_request(g.agent, "schedule", "{\"text\":\"Ring\",\"conversation\":\"bell\",\"after_s\":0.5}",
                        HEAR(&set));
    hippo_run(g.engine);
    assert_int_equal(set.result.status, HIPPO_OK);
    assert_in_range(hippo_agent_memory_bytes(g.agent), 1, 8 << 20);
    close_game(&g);

    open_game(&g, options, 0);
    hippo_hook_options hook = {.size = sizeof hook, .name = "h", .on = "after_tool", .run = count_hook, .userdata = &g};
    assert_int_equal(hippo_agent_add_hook(g.agent, &hook), HIPPO_OK);
    assert_int_equal(hippo_agent_remove_tool(g.agent, "act"), HIPPO_NOT_FOUND);
    while (!*g.finished) frame(&g);
    assert_string_equal(g.finished, "bell");
    assert_int_equal(answer(&g, id, "lots").result.status, HIPPO_INVALID);
    assert_int_equal(hippo_get_int(answer(&g, id, "2").json, "/calls/0/result/mugs", 0), 2);
    assert_int_equal(g.hooked, 1);
    close_game(&g);
}

/* The size of the last ask of a long conversation. */
static size_t talk_at_length(game *g, int context_tokens) {
    char text[2000] = {0};
    for (size_t i = 0; i < sizeof text - 1; i++) text[i] = "some words "[i % 11];
    open_game(g, (hippo_agent_options){.source = MOD, .settings_json = "{\"data_dir\":\":memory:\"}"}, context_tokens);
    for (int i = 0; i < 12; i++) assert_string_equal(run_turn(g, text, NULL).message, "");
    return strlen(g->ask);
}

static void a_models_window_bounds_its_asks_and_its_refusal_shortens_them(void **state) {
    (void)state;
    static game small, large;
    size_t bounded = talk_at_length(&small, 4000), whole = talk_at_length(&large, 100000);
    assert_true(bounded < 16000 && whole > 24000);
    large.first_failure = HIPPO_CONTEXT_WINDOW;
    assert_int_equal(run_turn(&large, "Once", NULL).result.status, HIPPO_CONTEXT_WINDOW);
    assert_string_equal(run_turn(&large, "Again", NULL).turn_status, "completed");
    assert_true(strlen(large.ask) < whole);
    close_game(&small);
    close_game(&large);
}

static void write_agent(const char *path, const char *prompt) {
    FILE *file = fopen(path, "w");
    fprintf(file, "return hippo.agent{ name = 'a', system_prompt = '%s' }", prompt);
    fclose(file);
}

static void watches_its_files(void **state) {
    (void)state;
    static game g;
    char path[128];
    snprintf(path, sizeof path, "%s/agent.lua", provider.data_dir);
    write_agent(path, "Be gruff.");
    open_game(&g, (hippo_agent_options){.path = path, .watch = true, .settings_json = "{\"data_dir\":\":memory:\"}"},
              0);
    run_turn(&g, "Hello", NULL);
    write_agent(path, "Be jolly.");
    while (!g.reloads) frame(&g);
    run_turn(&g, "Hello", NULL);
    assert_non_null(strstr(g.ask, "Be jolly."));
    close_game(&g);
}

static void reads_the_environment_only_when_asked(void **state) {
    (void)state;
    static game g;
    setenv("MAX_MESSAGE_BYTES", "1024", 1);
    char text[2000] = {0};
    memset(text, 'a', sizeof text - 1);
    for (int asked = 0; asked < 2; asked++) {
        hippo_agent_options options = {.source = MOD,
                                       .use_environment = asked,
                                       .settings_json = "{\"data_dir\":\":memory:\",\"model\":\"host/npc\"}"};
        open_game(&g, options, 0);
        assert_int_equal(run_turn(&g, text, NULL).result.status, asked ? HIPPO_TOO_LARGE : HIPPO_OK);
        close_game(&g);
    }
    unsetenv("MAX_MESSAGE_BYTES");
}

static void names_its_version_and_each_status(void **state) {
    (void)state;
    char version[32];
    int number = hippo_version_number();
    snprintf(version, sizeof version, "%d.%d.%d", number / 1000000, number / 1000 % 1000, number % 1000);
    assert_int_equal(number, HIPPO_VERSION_NUMBER);
    assert_string_equal(hippo_version(), version);
    assert_string_equal(HIPPO_VERSION, version);
    assert_string_equal(hippo_status_name(HIPPO_OK), "ok");
    assert_string_equal(hippo_status_name(HIPPO_RATE_LIMIT), "rate_limit");
    assert_string_equal(hippo_status_name(HIPPO_CAPABILITY_REMOVED), "capability_removed");
}

typedef struct {
    const char *data;
    int found;
    bool done;
} search;

static void count_pictures(const hippo_result *result, void *userdata) {
    search *s = userdata;
    for (const char *at = result->json; (at = strstr(at, s->data)); at += strlen(s->data)) s->found++;
    s->done = true;
}

static void reply_seen(hippo_call *call, void *unused) {
    (void)unused;
    hippo_call_finish(call, "Seen", 4);
}

static void pictures_of_megabytes_given_inline_come_whole_out_of_a_trace(void **state) {
    (void)state;
    enum { GROUPS = 600000 };
    static char data[GROUPS * 4 + 16] = "iVBORw0KGgoA", escaped[GROUPS * 5 + 16] = "iVBORw0KGgoA";
    static char options[sizeof data + sizeof escaped + 256];
    for (size_t i = 0, from = strlen(data); i < GROUPS; i++) {
        memcpy(data + from + i * 4, "AbC/", 5);
        memcpy(escaped + from + i * 5, "AbC\\/", 6);
    }
    int len = snprintf(options, sizeof options,
                       " { \"images\": [{\"data\": \"%s\", \"media_type\": \"image/png\"}],"
                       " \"files\": [{\"name\": \"a.png\", \"data\": \"%s\"}] } ",
                       data, escaped);
    static game g = {.run = reply_seen};
    open_game(&g, (hippo_agent_options){.source = MOD, .settings_json = "{\"data_dir\":\":memory:\"}"}, 0);
    assert_string_equal(run_turn(&g, "Look", options).text, "Seen");
    search traced = {.data = data};
    assert_int_equal(hippo_agent_request(g.agent, "trace", "{}", &(hippo_callbacks){NULL, count_pictures, &traced}),
                     HIPPO_OK);
    while (!traced.done) frame(&g);
    assert_int_equal(traced.found, 2);

    assert_int_equal(run_turn(&g, "Look", "{\"files\":[7,{\"data\":1}]}").result.status, HIPPO_INVALID);
    hippo_turn_options dropped = {.size = sizeof dropped, .text = "Look", .options_json = options};
    assert_int_equal(hippo_turn_start(g.agent, &dropped, NULL), HIPPO_OK);
    options[len - 2] = '\0';
    assert_int_equal(hippo_turn_start(g.agent, &dropped, NULL), HIPPO_INVALID);
    close_game(&g);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sandboxed_mod_reads_a_file_and_keeps_a_question_and_a_schedule_through_a_restart),
        cmocka_unit_test(a_models_window_bounds_its_asks_and_its_refusal_shortens_them),
        cmocka_unit_test(pictures_of_megabytes_given_inline_come_whole_out_of_a_trace),
        cmocka_unit_test(watches_its_files),
        cmocka_unit_test(reads_the_environment_only_when_asked),
        cmocka_unit_test(names_its_version_and_each_status),
    };
    return cmocka_run_group_tests(tests, provider_start, provider_stop);
}

/* What the header promises about engines, agents, options and callbacks, beyond what the other tests show. */
#include "support/inn.h"

#include <dirent.h>
#include <sys/stat.h>

static inn i;

static int reset(void **state) {
    (void)state;
    i = (inn){0};
    return 0;
}

static void write_file(const char *name, const char *text, char path[128]) {
    snprintf(path, 128, "%s/%s", provider.data_dir, name);
    FILE *file = fopen(path, "w");
    assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static struct {
    pthread_t loop;
    _Atomic int elsewhere;
    int allocations, bad_sizes, bad_levels, agent_lines, memory_lines, gateway_lines;
    bool had_scripts_string;
} witness;

static void *allocate(void *userdata, void *block, size_t old_size, size_t size) {
    (void)userdata;
    witness.elsewhere += !pthread_equal(pthread_self(), witness.loop);
    witness.allocations++;
    witness.had_scripts_string |= size > 3000000 && size < 3000100;
    witness.bad_sizes += !block != !old_size;
    if (size) return realloc(block, size);
    free(block);
    return NULL;
}

static void note_line(void *userdata, const char *level, const char *log, const char *message) {
    (void)userdata;
    witness.elsewhere += !pthread_equal(pthread_self(), witness.loop);
    witness.bad_levels += !*level || !strstr("DEBUG INFO WARN ERROR", level) || !*message;
    witness.agent_lines += strcmp(log, "inn") == 0;
    witness.memory_lines += strcmp(log, "memory") == 0;
    witness.gateway_lines += strcmp(log, "gateway") == 0;
}

static void allocates_and_logs_on_the_loop_thread_even_with_logs_off(void **state) {
    (void)state;
    char settings[128];
    snprintf(settings, sizeof settings, "{\"data_dir\":\"%s/quiet\",\"logs\":false}", provider.data_dir);
    witness.loop = pthread_self();
    inn_open_engine(&i, (hippo_engine_options){.allocate = allocate, .on_log = note_line});
    inn_open(&i, (hippo_agent_options){.settings_json = settings}, NULL);
    inn_say(&i, "Act, and charge my card 4242 4242 4242 4242");
    inn_close(&i);
    assert_true(witness.allocations > 0 && witness.elsewhere + witness.bad_sizes + witness.bad_levels == 0);
    assert_true(witness.agent_lines > 0 && witness.memory_lines > 0 && witness.gateway_lines > 0);
    snprintf(settings, sizeof settings, "%s/quiet/logs", provider.data_dir);
    assert_int_not_equal(access(settings, F_OK), 0);
}

static void allocates_for_a_models_script_too(void **state) {
    (void)state;
    inn_open_engine(&i, (hippo_engine_options){.allocate = allocate});
    inn_open(&i, (hippo_agent_options){.settings_json = "{\"data_dir\":\":memory:\",\"code_mode\":true}"}, NULL);
    const char *call = "{\"name\":\"run_code\",\"args\":{\"code\":\"return #('x'):rep(1000):rep(3000)\"}}";
    assert_holds(inn_request(&i, "call", call).json, "3000000");
    inn_close(&i);
    assert_true(witness.had_scripts_string);
}

static int count_threads(void) {
    DIR *folder = opendir("/proc/self/task");
    int count = 0;
    for (const struct dirent *entry; folder && (entry = readdir(folder));) count += entry->d_name[0] != '.';
    if (folder) closedir(folder);
    return count;
}

static void a_new_engine_has_no_threads_and_nothing_to_wait_for(void **state) {
    (void)state;
    int before = count_threads();
    inn_open_engine(&i, (hippo_engine_options){0});
    assert_int_equal(hippo_step(i.engine), 0);
    assert_int_equal(hippo_run(i.engine), HIPPO_OK);
    assert_int_equal(hippo_engine_timeout_ms(i.engine), -1);
    assert_true(count_threads() <= before); /* an earlier test's may still be leaving the list */
    inn_close(&i);
}

static void engines_share_no_models(void **state) {
    (void)state;
    static inn other;
    inn_open(&i, (hippo_agent_options){0}, NULL);
    assert_int_equal(hippo_engine_open(&other.engine), HIPPO_OK);
    inn_open(&other, (hippo_agent_options){0}, NULL);
    assert_int_equal(inn_say(&other, "Hello").result.status, HIPPO_CONFIG);
    assert_true(i.asks == 0 && strcmp(inn_say(&i, "Hello").text, "Done") == 0);
    inn_close(&other);
    inn_close(&i);
}

static void pass(hippo_call *call, void *userdata) {
    ((inn *)userdata)->runs++;
    hippo_call_finish(call, NULL, 0);
}

static void copies_options_and_their_strings(void **state) {
    (void)state;
    struct {
        char model[8], source[64], settings[64], tool[8], description[8], parameters[80], hook[8], on[16];
        char text[16], user[8], conversation[8], data[16];
    } s = {"npc",  INN_SOURCE,    INN_IN_MEMORY, "act", "Pours", INN_PARAMETERS,
           "seen", "before_tool", "Act now",     "ann", "bar",   "{\"k\":7}"};
    heard turn = {0}, reload = {0};
    hippo_engine_open(&i.engine);
    hippo_model_options model = {.size = sizeof model, .name = s.model, .run = inn_answer, .userdata = &i};
    hippo_agent_options agent = {.size = sizeof agent, .source = s.source, .settings_json = s.settings};
    hippo_tool_options tool = {sizeof tool, s.tool, s.description, s.parameters, .run = inn_act, .userdata = &i};
    hippo_hook_options hook = {.size = sizeof hook, .name = s.hook, .on = s.on, .run = pass, .userdata = &i};
    hippo_turn_options options = {sizeof options, s.text, s.user, s.conversation, .data_json = s.data};
    hippo_callbacks callbacks = *HEAR(&turn);
    assert_int_equal(hippo_engine_add_model(i.engine, &model), HIPPO_OK);
    assert_int_equal(hippo_agent_open(i.engine, &agent, &i.agent), HIPPO_OK);
    assert_int_equal(hippo_agent_add_tool(i.agent, &tool) | hippo_agent_add_hook(i.agent, &hook), HIPPO_OK);
    assert_int_equal(hippo_turn_start(i.agent, &options, &callbacks), HIPPO_OK);
    hippo_agent_request(i.agent, "reload", NULL, HEAR(&reload)); /* which reads the source and the settings again */
    memset(&s, '!', sizeof s);
    model = (hippo_model_options){0}, tool = (hippo_tool_options){0}, hook = (hippo_hook_options){0};
    callbacks = (hippo_callbacks){0};
    hippo_run(i.engine);
    assert_true(reload.result.status == HIPPO_OK && strcmp(turn.text, "Done") == 0 && i.runs == 2);
    assert_true(strstr(i.ask, "Act now") && strstr(i.ask, "Pours"));
    assert_holds(i.context, "\"conversation\":\"bar\",\"data\":{\"k\":7},\"user\":\"ann\"");
    inn_close(&i);
}

/* A struct as a newer header would have it, with its new field set. */
#define NEWER(type, ...)                                                                                               \
    (&(struct {                                                                                                        \
          type known;                                                                                                  \
          int64_t later;                                                                                               \
      }){{.size = sizeof(type) + sizeof(int64_t), __VA_ARGS__}, 1}                                                     \
          .known)

static void refuses_each_struct_that_sets_an_unknown_field(void **state) {
    (void)state;
    inn_open(&i, (hippo_agent_options){0}, NULL);
    hippo_engine *engine = i.engine;
#define FUNCTION .name = "new", .run = pass, .destroy = inn_count_destroy, .userdata = &i
    const hippo_status statuses[] = {
        hippo_engine_open_with(NEWER(hippo_engine_options, .max_threads = 1), &engine),
        hippo_turn_start(i.agent, NEWER(hippo_turn_options, .text = "Hello"), NULL),
        hippo_turn_decide(i.agent, NEWER(hippo_decision, .id = "1"), NULL),
        hippo_turn_answer(i.agent, NEWER(hippo_answer, .id = "1", .text = "yes"), NULL),
        hippo_agent_add_tool(i.agent, NEWER(hippo_tool_options, FUNCTION)),
        hippo_agent_add_hook(i.agent, NEWER(hippo_hook_options, FUNCTION, .on = "turn_end")),
        hippo_engine_add_model(i.engine, NEWER(hippo_model_options, FUNCTION)),
    };
    for (size_t n = 0; n < sizeof statuses / sizeof *statuses; n++) assert_int_equal(statuses[n], HIPPO_UNSUPPORTED);
    assert_true(!engine && i.destroys == 3);
    inn_close(&i);
}

static void finishes_its_writes_as_it_closes_and_then_takes_no_call(void **state) {
    (void)state;
    char settings[128];
    snprintf(settings, sizeof settings, "{\"data_dir\":\"%s/kept\"}", provider.data_dir);
    inn_open(&i, (hippo_agent_options){.settings_json = settings}, NULL);
    inn_say(&i, "My goat is called Quince");
    hippo_engine_close(i.engine);
    heard never = {0};
    hippo_tool_options tool = {.size = sizeof tool, .name = "late", .run = pass};
    hippo_hook_options hook = {.size = sizeof hook, .name = "late", .on = "turn_end", .run = pass};
    const hippo_status statuses[] = {
        say(i.agent, "Hello", HEAR(&never)),
        hippo_turn_stop(i.agent, NULL, NULL),
        hippo_turn_cancel(i.agent, NULL, NULL),
        hippo_turn_decide(i.agent, &(hippo_decision){.size = sizeof(hippo_decision), .id = "1"}, HEAR(&never)),
        hippo_turn_answer(i.agent, &(hippo_answer){sizeof(hippo_answer), "1", .text = "yes"}, HEAR(&never)),
        hippo_turn_steer(i.agent, NULL, NULL, "Hurry", HEAR(&never)),
        hippo_agent_erase(i.agent, NULL, NULL, HEAR(&never)),
        hippo_agent_request(i.agent, "history", NULL, HEAR(&never)),
        hippo_agent_add_tool(i.agent, &tool),
        hippo_agent_remove_tool(i.agent, "act"),
        hippo_agent_add_hook(i.agent, &hook),
    };
    for (size_t n = 0; n < sizeof statuses / sizeof *statuses; n++) assert_int_not_equal(statuses[n], HIPPO_OK);
    assert_int_equal(never.done, 0);
    hippo_agent_close(i.agent);

    i.engine = NULL;
    inn_open(&i, (hippo_agent_options){.settings_json = settings}, NULL);
    assert_holds(inn_request(&i, "history", NULL).json, "Quince");
    inn_turn(&i, (hippo_turn_options){.text = "What is my goat called?", .conversation = "other"});
    assert_holds(i.ask, "Quince"); /* from memory, which is written after a turn has ended */
    inn_close(&i);
}

static void try_to_step(const hippo_result *result, void *userdata) {
    (void)result;
    *(int *)userdata = hippo_step_for(i.engine, 1000);
}

static void a_step_counts_the_hosts_requests_and_cannot_be_nested(void **state) {
    (void)state;
    int nested = 0;
    i.keeps_calls = true;
    inn_open(&i, (hippo_agent_options){0}, NULL);
    say(i.agent, "Act", &(hippo_callbacks){.on_done = try_to_step, .userdata = &nested});
    say(i.agent, "Hello", NULL);
    while (!i.call) assert_int_equal(inn_step(&i), 2);
    assert_int_equal(hippo_step_for(i.engine, 1000), 2);
    hippo_call_finish(i.call, NULL, 0);
    while (inn_step(&i) > 0) continue;
    assert_int_equal(nested, -1);
    inn_close(&i);
}

static void its_settings_beat_the_environment_the_dotenv_and_the_role(void **state) {
    (void)state;
    char path[128], text[2000] = {0};
    write_file(".env", "MAX_MESSAGE_BYTES=1024\n", path);
    write_file("agent.lua", "return hippo.agent{ name = 'inn', settings = { max_message_bytes = 1024 } }", path);
    setenv("MAX_MESSAGE_BYTES", "1024", 1);
    memset(text, 'a', sizeof text - 1);
    const char *settings = "{\"data_dir\":\":memory:\",\"model\":\"host/keeper\",\"max_message_bytes\":4096}";
    inn_open(&i, (hippo_agent_options){.path = path, .settings_json = settings, .use_environment = true}, NULL);
    unsetenv("MAX_MESSAGE_BYTES");
    assert_string_equal(inn_say(&i, text).text, "Done");

    hippo_agent *broken = i.agent;
    write_file("broken.lua", "local n = 1\n\nreturn n .. {}", path);
    hippo_agent_options options = {.size = sizeof options, .path = path};
    assert_true(hippo_agent_open(i.engine, &options, &broken) == HIPPO_SCRIPT && !broken);
    assert_holds(hippo_errmsg(i.engine), "broken.lua:3:");
    inn_close(&i);
}

static void count_reload(const hippo_event *event, void *userdata) {
    assert_true(event->size == sizeof *event && !*event->conversation && !event->delta);
    *(int *)userdata += strcmp(event->type, "reload") == 0;
}

static void closing_an_agent_cancels_its_turns_and_ends_its_events(void **state) {
    (void)state;
    int reloads = 0;
    heard turn = {0}, reload = {0};
    i.keeps_calls = true;
    inn_open(&i, (hippo_agent_options){.on_event = count_reload, .userdata = &reloads}, NULL);
    inn_request(&i, "reload", NULL);
    assert_int_equal(reloads, 1);
    say(i.agent, "Act", HEAR(&turn));
    while (!i.call) inn_step(&i);
    hippo_agent_request(i.agent, "reload", NULL, HEAR(&reload));
    hippo_agent_close(i.agent);
    assert_int_equal(turn.done, 0);
    hippo_run(i.engine);
    assert_string_equal(turn.turn_status, "cancelled");
    assert_true(turn.done == 1 && reload.done == 1 && reloads == 1 && i.cancels == 1);
    hippo_call_finish(i.call, NULL, 0);
    hippo_engine_close(i.engine);
}

static void only_a_sandbox_limits_memory_by_default(void **state) {
    (void)state;
    hippo_agent *agent;
    inn_open_engine(&i, (hippo_engine_options){0});
    hippo_agent_options options = {.size = sizeof options, .settings_json = INN_IN_MEMORY};
    for (int mib = 56; mib <= 72; mib += 16) {
        char source[160];
        snprintf(source, sizeof source,
                 "local mib = ('x'):rep(1 << 20) HOARD = {} for n = 1, %d do HOARD[n] = mib .. n end %s", mib,
                 INN_SOURCE);
        options.source = source;
        for (int sandbox = 0; sandbox < 2; sandbox++) {
            options.sandbox = sandbox;
            options.settings_json = "{\"data_dir\":\":memory:\",\"watchdog_ms\":60000}";
            assert_int_equal(hippo_agent_open(i.engine, &options, &agent),
                             sandbox && mib > 64 ? HIPPO_NO_MEMORY : HIPPO_OK);
            hippo_agent_close(agent);
            hippo_run(i.engine);
        }
    }
    hippo_engine_close(i.engine);
}

static void counts_a_sub_agents_memory_as_its_callers(void **state) {
    (void)state;
    char path[128];
    write_file("cellar.lua", "string.casks = ('x'):rep(8 << 20) return hippo.agent{ name = 'cellar' }", path);
    write_file("caller.lua",
               "return hippo.agent{ name = 'inn', tools = {"
               "hippo.subagent{ name = 'cellar', description = 'Fetches', path = 'cellar.lua' } } }",
               path);
    inn_open(&i, (hippo_agent_options){.path = path}, NULL);
    assert_in_range(hippo_agent_memory_bytes(i.agent), 1, 8 << 20);
    assert_holds(inn_request(&i, "call", "{\"name\":\"cellar\",\"args\":{\"message\":\"Hello\"}}").json, "Done");
    assert_in_range(hippo_agent_memory_bytes(i.agent), 8 << 20, 32 << 20);
    inn_close(&i);
}

static void an_agent_stays_small_and_collects_its_garbage_when_idle(void **state) {
    (void)state;
    enum { MOST_BYTES = 1250 << 10, GARBAGE_BYTES = 4 << 20 };
    const char *source = "return hippo.agent{ name = 'inn', tools = { hippo.tool{ name = 'litter', run = function()"
                         "local kept = ('x'):rep(4 << 20) collectgarbage() return #kept end } } }";
    inn_open(&i, (hippo_agent_options){.source = source}, NULL);
    inn_say(&i, "Act");
    inn_request(&i, "call", "{\"name\":\"litter\"}");
    assert_true(hippo_agent_memory_bytes(i.agent) > GARBAGE_BYTES);
    while (hippo_agent_memory_bytes(i.agent) > GARBAGE_BYTES) inn_step(&i);
    while (hippo_engine_timeout_ms(i.engine) == 0) inn_step(&i);
    assert_in_range(hippo_agent_memory_bytes(i.agent), 1, MOST_BYTES);
    inn_close(&i);
}

static void names_every_status_apart(void **state) {
    (void)state;
    for (hippo_status one = HIPPO_OK; one <= HIPPO_CAPABILITY_REMOVED; one++) {
        const char *name = hippo_status_name(one);
        assert_true(*name && !name[strspn(name, "abcdefghijklmnopqrstuvwxyz_")]);
        for (hippo_status other = HIPPO_OK; other < one; other++)
            assert_string_not_equal(name, hippo_status_name(other));
    }
}

static void reads_nothing_from_no_json(void **state) {
    (void)state;
    assert_true(hippo_get_text(NULL, "", NULL, 0) == -1 && hippo_get_count(NULL, "") == 0);
    assert_true(hippo_get_int(NULL, "", 7) == 7 && hippo_get_number(NULL, "", 2) == 2 &&
                hippo_get_bool(NULL, "", true));
    assert_true(hippo_get_number("{\"a\":\"1\"}", "/a", 2) == 2 && hippo_get_int("5", "", 0) == 5);
}

int main(void) {
#define TEST(name) cmocka_unit_test_setup(name, reset)
    const struct CMUnitTest tests[] = {
        TEST(a_new_engine_has_no_threads_and_nothing_to_wait_for),
        TEST(allocates_and_logs_on_the_loop_thread_even_with_logs_off),
        TEST(allocates_for_a_models_script_too),
        TEST(engines_share_no_models),
        TEST(copies_options_and_their_strings),
        TEST(refuses_each_struct_that_sets_an_unknown_field),
        TEST(finishes_its_writes_as_it_closes_and_then_takes_no_call),
        TEST(a_step_counts_the_hosts_requests_and_cannot_be_nested),
        TEST(its_settings_beat_the_environment_the_dotenv_and_the_role),
        TEST(closing_an_agent_cancels_its_turns_and_ends_its_events),
        TEST(only_a_sandbox_limits_memory_by_default),
        TEST(counts_a_sub_agents_memory_as_its_callers),
        TEST(an_agent_stays_small_and_collects_its_garbage_when_idle),
        TEST(names_every_status_apart),
        TEST(reads_nothing_from_no_json),
    };
    return cmocka_run_group_tests(tests, provider_start, provider_stop);
}

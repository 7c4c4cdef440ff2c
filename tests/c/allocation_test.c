/* Fails the Nth allocation of a whole session, once or for good. Nothing may crash, hang or leak, and every accepted
 * request must end exactly once. The linker routes our own allocations, and Lua's, through the wrappers below.
 * By default N moves in steps, longer under a sanitizer, which sees each of Lua's too.
 * `allocation_test 1` tries them all. */
#include "support/host.h"

#include <stdatomic.h>

static const char AGENT[] = "return hippo.agent{ name = 'test', system_prompt = 'Help. {manifest}' }";

static atomic_long countdown = -1, failures;
static atomic_bool for_good;
#ifdef HIPPO_SANITIZED
static long step = 211, first = 1;
#else
static long step = 5, first = 1;
#endif

static bool should_fail(void) {
    long left = countdown;
    if (left > 0) left = --countdown;
    if (left != 0) return false;
    if (!for_good) countdown = -1;
    failures++;
    return true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses): the linker's names */
#define WRAP(type, name, parameters, arguments)                                                                        \
    type __real_##name parameters;                                                                                     \
    type __wrap_##name parameters;                                                                                     \
    type __wrap_##name parameters {                                                                                    \
        return should_fail() ? NULL : __real_##name arguments;                                                         \
    }
WRAP(void *, malloc, (size_t size), (size))
WRAP(void *, calloc, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, (void *block, size_t size), (block, size))
WRAP(char *, strdup, (const char *text), (text))
/* NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses) */

/* Lua makes far more allocations than our C does, and all fail alike, so only a sample of them is counted. */
static void *allocate_for_lua(void *count, void *block, size_t old_size, size_t size) {
    (void)old_size;
    if (size) return ++*(unsigned *)count % 64 == 0 && should_fail() ? NULL : __real_realloc(block, size);
    free(block);
    return NULL;
}

static void act(hippo_call *call, void *userdata) {
    (void)userdata;
    const char *result = "{\"email\":\"pat@example.com\"}";
    hippo_call_finish(call, result, strlen(result));
}

static void count_destroy(void *destroys) {
    ++*(int *)destroys;
}

/* Returns whether the turn completed. */
static bool run_session(long n) {
    hippo_engine *engine;
    hippo_agent *agent;
    heard turn = {0}, rest = {0}, reload = {0};
    int destroys = 0;
    unsigned lua_allocations = 0;
    hippo_engine_options sampled = {.size = sizeof sampled, .allocate = allocate_for_lua, .userdata = &lua_allocations};
    char conversation[32];
    snprintf(conversation, sizeof conversation, "%d-%ld", (int)for_good, n);
    hippo_agent_options options = {.size = sizeof options, .source = AGENT, .settings_json = provider.settings};
    hippo_tool_options tool = {.size = sizeof tool,
                               .name = "act",
                               .options_json = "{\"approval\":true}",
                               .run = act,
                               .destroy = count_destroy,
                               .userdata = &destroys};
    hippo_turn_options message = {.size = sizeof message, .text = "Act, please", .conversation = conversation};
    hippo_decision decision = {.size = sizeof decision, .id = turn.approval_id, .approve = true};

    if (hippo_engine_open_with(&sampled, &engine) != HIPPO_OK) return false;
    bool opened = hippo_agent_open(engine, &options, &agent) == HIPPO_OK;
    bool started = opened && hippo_agent_add_tool(agent, &tool) == HIPPO_OK &&
                   hippo_turn_start(agent, &message, HEAR(&turn)) == HIPPO_OK;
    hippo_run(engine);
    bool decided = turn.approval_id[0] && hippo_turn_decide(agent, &decision, HEAR(&rest)) == HIPPO_OK;
    hippo_run(engine);
    bool reloading = opened && hippo_agent_request(agent, "reload", NULL, HEAR(&reload)) == HIPPO_OK;
    hippo_agent_close(agent);
    hippo_engine_close(engine);

    assert_true(turn.done == started && rest.done == decided && reload.done == reloading && destroys == opened);
    bool completed = strcmp(rest.turn_status, "completed") == 0;
    if (completed) assert_string_equal(rest.text, "All done");
    return completed;
}

static void sweep(bool persistent) {
    for_good = persistent;
    for (long n = first;; n += n < 40 ? 1 : step) {
        failures = 0;
        countdown = n;
        bool completed = run_session(n);
        countdown = -1;
        if (failures == 0) {
            assert_true(completed && n > 300);
            return;
        }
    }
}

static void survives_one_failed_allocation(void **state) {
    (void)state;
    sweep(false);
}

static void survives_running_out_of_memory(void **state) {
    (void)state;
    sweep(true);
}

int main(int argc, char **argv) {
    if (argc > 1) step = strtol(argv[1], NULL, 10);
    if (argc > 2) first = strtol(argv[2], NULL, 10);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(survives_one_failed_allocation),
        cmocka_unit_test(survives_running_out_of_memory),
    };
    return cmocka_run_group_tests(tests, provider_start, provider_stop);
}

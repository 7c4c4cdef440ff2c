/* What the header promises about the host's process: its forks, descriptors, threads, locale, folder and memory. */
#include "support/host.h"

#include <dirent.h>
#include <fcntl.h>
#include <glob.h>
#include <locale.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>

#define AGENT(body)                                                                                                    \
    "return hippo.agent{ name = 'test', tools = { hippo.tool{ name = 'act', description = 'Acts', "                    \
    "parameters = { n = 'integer' }, run = function(args, ctx) " body " end } } }"

/* cmocka's assertions cannot be used in a child. */
#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), _exit(1)))

/* Prints the state, the CPU time and the system call of each thread of a process. */
static void describe_threads(pid_t process) {
    char pattern[64], line[256];
    snprintf(pattern, sizeof pattern, "/proc/%d/task/*/*", (int)process);
    glob_t found;
    if (glob(pattern, 0, NULL, &found) != 0) return;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *name = strrchr(found.gl_pathv[i], '/') + 1;
        bool is_wanted = !strcmp(name, "stat") || !strcmp(name, "syscall") || !strcmp(name, "wchan");
        FILE *file = is_wanted ? fopen(found.gl_pathv[i], "r") : NULL;
        if (file && fgets(line, sizeof line, file)) fprintf(stderr, "%s: %s\n", found.gl_pathv[i], line);
        if (file) fclose(file);
    }
    globfree(&found);
}

static void in_child(void (*body)(void)) {
    enum { PATIENCE_S = 100 };
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        body();
        _exit(0);
    }
    int status = -1;
    for (time_t deadline = time(NULL) + PATIENCE_S; waitpid(child, &status, WNOHANG) == 0; usleep(2000)) {
        if (time(NULL) < deadline) continue;
        describe_threads(child);
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
        fail_msg("the child hangs");
    }
    assert_int_equal(status, 0);
}

static hippo_agent *open_agent(hippo_engine *engine, const char *source, const char *data_dir) {
    char settings[1024];
    snprintf(settings, sizeof settings, "%.*s/%s\"}", (int)strlen(provider.settings) - 2, provider.settings, data_dir);
    hippo_agent_options options = {.size = sizeof options, .source = source, .settings_json = settings};
    hippo_agent *agent;
    CHECK(hippo_agent_open(engine, &options, &agent) == HIPPO_OK);
    return agent;
}

static heard run_alone(const char *source, const char *data_dir) {
    hippo_engine *engine;
    heard turn = {0};
    CHECK(hippo_engine_open(&engine) == HIPPO_OK);
    hippo_agent *agent = open_agent(engine, source, data_dir);
    say(agent, "Go", HEAR(&turn));
    hippo_run(engine);
    hippo_agent_close(agent);
    hippo_engine_close(engine);
    CHECK(strcmp(turn.text, "All done") == 0);
    return turn;
}

static int count_entries(const char *path) {
    DIR *folder = opendir(path);
    int count = 0;
    for (const struct dirent *entry; folder && (entry = readdir(folder));) count += entry->d_name[0] != '.';
    if (folder) closedir(folder);
    return count;
}

static hippo_engine *parents_engine;
static hippo_agent *parents_agent;

static void use_engines_after_a_fork(void) {
    hippo_agent *other;
    CHECK(say(parents_agent, "Go", NULL) == HIPPO_MISUSE && strstr(hippo_errmsg(parents_engine), "fork"));
    CHECK(hippo_run(parents_engine) == HIPPO_MISUSE && hippo_step(parents_engine) == -1);
    CHECK(hippo_turn_stop(parents_agent, NULL, NULL) == HIPPO_MISUSE && hippo_engine_fd(parents_engine) == -1);
    CHECK(hippo_agent_request(parents_agent, "history", NULL, NULL) == HIPPO_MISUSE);
    CHECK(hippo_agent_open(parents_engine, &(hippo_agent_options){.size = 16, .path = "a"}, &other) == HIPPO_MISUSE);
    hippo_agent_close(parents_agent);
    hippo_engine_close(parents_engine);
#ifndef HIPPO_SANITIZED /* a sanitizer's own locks do not survive a fork among threads */
    run_alone(AGENT(""), "child");
#endif
}

static void a_child_opens_its_own_engine_while_the_parents_goes_on(void **state) {
    (void)state;
    heard turn = {0};
    hippo_engine_open(&parents_engine);
    parents_agent = open_agent(parents_engine, AGENT(""), "parent");
    say(parents_agent, "Go", HEAR(&turn));
    for (int forks = 0; forks < 6; forks++) {
        in_child(use_engines_after_a_fork);
        hippo_step(parents_engine);
    }
    hippo_run(parents_engine);
    assert_string_equal(turn.text, "All done");
    hippo_agent_close(parents_agent);
    hippo_engine_close(parents_engine);
}

static void run_without_standard_streams(void) {
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
    run_alone(AGENT(""), "closed");
}

static void open_with_few_descriptors(void) {
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64});
    int last = -1;
    for (int fd; (fd = open("/dev/null", O_RDONLY)) >= 0;) last = fd;
    hippo_engine *engine = NULL;
    int spare = 0;
    for (hippo_status status; (status = hippo_engine_open(&engine)) != HIPPO_OK; close(last - spare++)) {
        CHECK(status == HIPPO_IO && !engine && spare < 16);
    }
    CHECK(spare > 2);
    hippo_engine_close(engine);
}

static void runs_without_standard_streams(void **state) {
    (void)state;
    in_child(run_without_standard_streams);
}

static void does_not_abort_for_want_of_descriptors(void **state) {
    (void)state;
    in_child(open_with_few_descriptors);
}

static void keeps_many_agents_within_the_caps_and_leaves_nothing_open(void **state) {
    (void)state;
    enum { AGENTS = 24, THREADS = 2, DESCRIPTORS = 64 };
    run_alone(AGENT(""), "first"); /* libuv keeps a pipe for the whole process */
    int threads = count_entries("/proc/self/task"), files = count_entries("/proc/self/fd"), most_files = 0;
    hippo_engine *engine;
    hippo_agent *agents[AGENTS];
    static heard turns[AGENTS];
    hippo_engine_options options = {.size = sizeof options, .max_threads = THREADS, .max_descriptors = DESCRIPTORS};
    assert_int_equal(hippo_engine_open_with(&options, &engine), HIPPO_OK);
    for (int i = 0; i < AGENTS; i++) {
        char name[16];
        snprintf(name, sizeof name, "npc%d", i);
        agents[i] = open_agent(engine, AGENT(""), name);
        say(agents[i], "Go", HEAR(&turns[i]));
    }
    while (hippo_step_for(engine, 1000) > 0) {
        int now = count_entries("/proc/self/fd") - files;
        most_files = now > most_files ? now : most_files;
    }
    assert_in_range(most_files, 1, DESCRIPTORS);
    assert_in_range(count_entries("/proc/self/task") - threads, 1, THREADS);
    for (int i = 0; i < AGENTS; i++) {
        assert_string_equal(turns[i].text, "All done");
        hippo_agent_close(agents[i]);
    }
    hippo_engine_close(engine);
    assert_in_range(count_entries("/proc/self/fd"), 0, files + 1); /* the provider may not have closed its end yet */
    options.max_descriptors = 31;
    assert_int_equal(hippo_engine_open_with(&options, &engine), HIPPO_INVALID);
}

static void a_step_with_no_budget_does_one_piece_of_work(void **state) {
    (void)state;
    hippo_engine *engine;
    heard answers = {0};
    hippo_engine_open(&engine);
    hippo_agent *agent = open_agent(engine, AGENT(""), "budget");
    for (int i = 0; i < 20; i++) hippo_agent_request(agent, "describe", NULL, HEAR(&answers));
    for (int before = 0; hippo_step_for(engine, 0) > 0; before = answers.done)
        assert_in_range(answers.done, before, before + 1);
    assert_int_equal(answers.done, 20);
    hippo_agent_close(agent);
    hippo_engine_close(engine);
}

typedef struct {
    size_t used;
    int lines;
} supplies;

static void *allocate(void *userdata, void *block, size_t old_size, size_t size) {
    ((supplies *)userdata)->used += size - old_size;
    if (size) return realloc(block, size);
    free(block);
    return NULL;
}

static void count_line(void *userdata, const char *level, const char *log, const char *message) {
    ((supplies *)userdata)->lines += !strcmp(level, "WARN") && !strcmp(log, "test") && strstr(message, "low on ale");
}

static void uses_the_hosts_allocator_and_log(void **state) {
    (void)state;
    supplies given = {0};
    hippo_engine *engine;
    hippo_engine_options options = {
        .size = sizeof options, .allocate = allocate, .on_log = count_line, .userdata = &given};
    hippo_engine_open_with(&options, &engine);
    hippo_agent *agent = open_agent(engine, AGENT("ctx.log.warn('low on ale')"), "supplied");
    say(agent, "Go", NULL);
    hippo_run(engine);
    assert_true(given.lines == 1 && given.used > 100000 && given.used == hippo_agent_memory_bytes(agent));
    hippo_agent_close(agent);
    hippo_engine_close(engine);
    assert_int_equal(given.used, 0);
}

static void write_file(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void change_folder_after_opening(void) {
    CHECK(chdir(provider.data_dir) == 0 && mkdir("ag", 0700) == 0 && mkdir("elsewhere", 0700) == 0);
    write_file("ag/agent.lua", AGENT(""));
    const char *data_dirs[] = {":memory:", "relative"};
    for (int i = 0; i < 2; i++) {
        char settings[1024];
        int len = (int)(strstr(provider.settings, "\"data_dir\"") - provider.settings);
        snprintf(settings, sizeof settings, "%.*s\"data_dir\":\"%s\"}", len, provider.settings, data_dirs[i]);
        hippo_agent_options options = {.size = sizeof options, .path = "ag", .settings_json = settings};
        hippo_engine *engine;
        hippo_agent *agent;
        heard reload = {0}, turn = {0};
        CHECK(hippo_engine_open(&engine) == HIPPO_OK && hippo_agent_open(engine, &options, &agent) == HIPPO_OK);
        CHECK(chdir("elsewhere") == 0);
        hippo_agent_request(agent, "reload", NULL, HEAR(&reload));
        hippo_run(engine);
        say(agent, "Go", HEAR(&turn));
        hippo_run(engine);
        hippo_agent_close(agent);
        hippo_engine_close(engine);
        CHECK(reload.result.status == HIPPO_OK && strcmp(turn.text, "All done") == 0);
        CHECK(count_entries(".") == 0 && chdir("..") == 0 && access(":memory:", F_OK) != 0 &&
              access("ag/.hippo", F_OK) != 0);
    }
    CHECK(access("relative/journal/test.db", F_OK) == 0);
}

static void fixes_its_paths_when_it_opens(void **state) {
    (void)state;
    in_child(change_folder_after_opening);
}

static void write_a_number(const hippo_result *result, void *userdata) {
    snprintf(userdata, 16, "%.1f", hippo_get_number(result->json, "/half", 0));
}

static void run_in_turkish(void) {
    CHECK(setenv("LOCPATH", provider.data_dir, true) == 0 && setlocale(LC_ALL, "tr_TR"));
    CHECK(strstr(run_alone(AGENT("return ('TITLE'):lower() .. 1.5"), "turkish").json, "title1.5"));
    hippo_engine *engine;
    char written[16] = "";
    hippo_engine_open(&engine);
    hippo_agent *agent = open_agent(engine, AGENT("return { half = 0.5 }"), "turkish");
    hippo_agent_request(agent, "call", "{\"name\":\"act\",\"args\":{\"n\":1}}",
                        &(hippo_callbacks){NULL, write_a_number, written});
    hippo_run(engine);
    CHECK(strcmp(written, "0,5") == 0); /* the host's own code keeps its locale */
}

static void ignores_the_locale(void **state) {
    (void)state;
    char command[256];
    snprintf(command, sizeof command, "localedef -i tr_TR -f ISO-8859-9 %s/tr_TR", provider.data_dir);
    assert_int_equal(system(command), 0); /* NOLINT(cert-env33-c): a fixed command */
    in_child(run_in_turkish);
}

static void ignore_children(void) {
    signal(SIGCHLD, SIG_IGN);
    heard turn = run_alone(AGENT("local ran = hippo.exec{ 'echo', 'hi' } return { ran.stdout, ran.ok, ran.status }"),
                           "children");
    CHECK(strstr(turn.json, "[\"hi\\n\",false,\"unknown\"]"));
}

static void says_when_a_childs_status_is_lost(void **state) {
    (void)state;
    in_child(ignore_children);
}

static void print_nothing(void) {
    char path[128];
    snprintf(path, sizeof path, "%s/printed", provider.data_dir);
    int file = open(path, O_RDWR | O_CREAT, 0600);
    dup2(file, STDOUT_FILENO);
    dup2(file, STDERR_FILENO);
    struct sigaction before[32] = {0}, after[32] = {0};
    for (int i = 1; i < 32; i++) sigaction(i, NULL, &before[i]);
    run_alone(AGENT("warn('careful') hippo.exec{ 'true' } hippo.spawn(error, 'unheard') error('broken')"), "quiet");
    for (int i = 1; i < 32; i++)
        CHECK(sigaction(i, NULL, &after[i]) != 0 || before[i].sa_handler == after[i].sa_handler);
    fflush(NULL);
    CHECK(lseek(file, 0, SEEK_END) == 0);
}

static void prints_nothing_and_installs_no_handler(void **state) {
    (void)state;
    in_child(print_nothing);
}

static void takes_options_from_older_and_newer_headers(void **state) {
    (void)state;
    struct {
        hippo_agent_options known;
        int64_t later;
    } newer = {{.size = sizeof newer, .source = AGENT(""), .settings_json = provider.settings}, 0};
    hippo_engine *engine;
    hippo_agent *agent, *refused;
    hippo_engine_open(&engine);
    assert_int_equal(hippo_agent_open(engine, &newer.known, &agent), HIPPO_OK);
    hippo_agent_close(agent);
    newer.later = 1;
    assert_int_equal(hippo_agent_open(engine, &newer.known, &refused), HIPPO_UNSUPPORTED);
    newer.known.size = offsetof(hippo_agent_options, sandbox);
    newer.known.max_memory_bytes = 1;
    assert_int_equal(hippo_agent_open(engine, &newer.known, &agent), HIPPO_OK);
    hippo_agent_close(agent);
    hippo_engine_close(engine);
}

static void sandboxes_an_agent_with_grants(void **state) {
    (void)state;
    hippo_agent_options options = {.size = sizeof options,
                                   .source =
                                       AGENT("return { io.open('/etc/passwd') ~= nil, io.open('/dev/null') ~= nil }"),
                                   .settings_json = provider.settings,
                                   .grants_json = "{\"read\":[\"/dev/null\"]}"};
    hippo_engine *engine;
    hippo_agent *agent;
    heard turn = {0};
    hippo_engine_open(&engine);
    assert_int_equal(hippo_agent_open(engine, &options, &agent), HIPPO_MISUSE);
    options.sandbox = true;
    assert_int_equal(hippo_agent_open(engine, &options, &agent), HIPPO_OK);
    say(agent, "Go", HEAR(&turn));
    hippo_run(engine);
    assert_non_null(strstr(turn.json, "[false,true]"));
    hippo_agent_close(agent);
    options.max_memory_bytes = 50000;
    assert_int_equal(hippo_agent_open(engine, &options, &agent), HIPPO_NO_MEMORY);
    hippo_engine_close(engine);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(runs_without_standard_streams),
        cmocka_unit_test(does_not_abort_for_want_of_descriptors),
        cmocka_unit_test(a_child_opens_its_own_engine_while_the_parents_goes_on),
        cmocka_unit_test(keeps_many_agents_within_the_caps_and_leaves_nothing_open),
        cmocka_unit_test(a_step_with_no_budget_does_one_piece_of_work),
        cmocka_unit_test(uses_the_hosts_allocator_and_log),
        cmocka_unit_test(fixes_its_paths_when_it_opens),
        cmocka_unit_test(ignores_the_locale),
        cmocka_unit_test(says_when_a_childs_status_is_lost),
        cmocka_unit_test(prints_nothing_and_installs_no_handler),
        cmocka_unit_test(takes_options_from_older_and_newer_headers),
        cmocka_unit_test(sandboxes_an_agent_with_grants),
    };
    return cmocka_run_group_tests(tests, provider_start, provider_stop);
}

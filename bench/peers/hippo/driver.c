/* hippodb_agent with a host in C: `driver BASE_URL WORKLOAD`. The contract is in ../README.md. */
#include <hippodb_agent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { USERS = 20 };

static long deltas, tool_calls;

static void require(bool condition, const char *message) {
    if (condition) return;
    fprintf(stderr, "driver: %s\n", message);
    exit(1);
}

static void on_event(const hippo_event *event, void *userdata) {
    (void)userdata;
    if (strcmp(event->type, "text_delta") == 0) deltas++;
    if (strcmp(event->type, "tool_result") == 0 && strstr(hippo_event_json(event), "\"is_error\":false")) tool_calls++;
}

static void on_done(const hippo_result *result, void *userdata) {
    (void)userdata;
    require(strcmp(result->turn_status, "completed") == 0, result->message);
}

static void start(hippo_agent *agent, const char *text, long n) {
    const char *mode = getenv("BENCH_MODE");
    char user[32], conversation[48];
    snprintf(user, sizeof user, "user%ld", n % USERS);
    snprintf(conversation, sizeof conversation, "%d-%ld", (int)getpid(), n);
    hippo_turn_options turn = {.size = sizeof turn, .text = text, .conversation = conversation};
    if (mode && strcmp(mode, "full") == 0) turn.user = user;
    hippo_callbacks callbacks = {.on_event = on_event, .on_done = on_done};
    require(hippo_turn_start(agent, &turn, &callbacks) == HIPPO_OK, "cannot start a turn");
}

static double clock_ms(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static long status_kb(const char *key) {
    FILE *file = fopen("/proc/self/status", "r");
    char line[256];
    long kb = 0;
    while (file && fgets(line, sizeof line, file)) {
        if (strncmp(line, key, strlen(key)) == 0) kb = strtol(line + strlen(key), NULL, 10);
    }
    if (file) fclose(file);
    return kb;
}

int main(int argc, char **argv) {
    const char *path = getenv("BENCH_WORKLOAD_FILE"), *turns_given = getenv("BENCH_TURNS");
    FILE *file = argc == 3 && path ? fopen(path, "r") : NULL;
    require(file, "usage: BENCH_WORKLOAD_FILE=FILE BENCH_AGENT=FILE driver BASE_URL WORKLOAD");
    char lines[4][256], settings[512], *rest;
    for (int i = 0; i < 4; i++) {
        require(fgets(lines[i], sizeof lines[i], file), "the workload is too short");
        lines[i][strcspn(lines[i], "\n")] = '\0';
    }
    fclose(file);
    long turns = strtol(lines[0], &rest, 10);
    bool at_once = strtol(rest, NULL, 10);
    if (turns_given) turns = strtol(turns_given, NULL, 10);

    hippo_engine *engine;
    hippo_agent *agent;
    snprintf(settings, sizeof settings, "{\"llm_base_url\":\"%s\"}", argv[1]);
    hippo_agent_options options = {
        .size = sizeof options, .path = getenv("BENCH_AGENT"), .settings_json = settings, .use_environment = true};
    require(hippo_engine_open(&engine) == HIPPO_OK, "cannot open an engine");
    require(hippo_agent_open(engine, &options, &agent) == HIPPO_OK, hippo_errmsg(engine));
    if (lines[2][0]) start(agent, lines[2], 0);
    hippo_run(engine);

    deltas = tool_calls = 0;
    long rss_before_kb = status_kb("VmRSS:");
    double cpu_before = clock_ms(CLOCK_PROCESS_CPUTIME_ID), wall_before = clock_ms(CLOCK_MONOTONIC);
    for (long n = 1; n <= turns; n++) {
        start(agent, lines[3], n);
        if (!at_once || n == turns) hippo_run(engine);
    }
    hippo_agent_close(agent);
    hippo_engine_close(engine); /* so that writes in the background are counted */
    printf("{\"turns\":%ld,\"deltas\":%ld,\"tool_calls\":%ld,\"user_ms\":%.3f,\"sys_ms\":0,\"wall_ms\":%.3f,"
           "\"rss_before_kb\":%ld,\"rss_peak_kb\":%ld}\n",
           turns, deltas, tool_calls, clock_ms(CLOCK_PROCESS_CPUTIME_ID) - cpu_before,
           clock_ms(CLOCK_MONOTONIC) - wall_before, rss_before_kb, status_kb("VmHWM:"));
    return 0;
}

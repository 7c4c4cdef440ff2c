/* A game's loop with many agents, each with a data folder of its own: `host AGENT BASE_URL FOLDER`. See docs/speed.md.
 */
#include <dirent.h>
#include <hippodb_agent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { AGENTS = 100, BUDGET_US = 2000, FRAME_NS = 1000000000 / 60, MAX_FRAMES = 7200, FRAMES_AFTER = 30 };

static void require(bool condition, const char *message) {
    if (condition) return;
    fprintf(stderr, "host: %s\n", message);
    exit(2);
}

static double clock_ms(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static double resident_mib(void) {
    FILE *file = fopen("/proc/self/statm", "r");
    long pages = 0;
    require(file && fscanf(file, "%*d %ld", &pages) == 1, "cannot read /proc/self/statm");
    fclose(file);
    return (double)pages * (double)sysconf(_SC_PAGESIZE) / (1 << 20);
}

static int count_entries(const char *path) {
    DIR *folder = opendir(path);
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

static void on_done(const hippo_result *result, void *completed) {
    require(strcmp(result->turn_status, "completed") == 0, result->message);
    require(!hippo_get_bool(result->json, "/calls/0/is_error", true), "the tool did not run");
    ++*(int *)completed;
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static bool report(const char *name, double value, double target) {
    printf("%-32s %8.2f  (target %g)%s\n", name, value, target, value <= target ? "" : " MISSED");
    return value <= target;
}

int main(int argc, char **argv) {
    require(argc == 4, "usage: host AGENT BASE_URL FOLDER");
    hippo_engine *engine;
    hippo_agent *agents[AGENTS];
    require(hippo_engine_open(&engine) == HIPPO_OK, "cannot open an engine");
    double mib_before = resident_mib(), began_ms = clock_ms(CLOCK_THREAD_CPUTIME_ID);
    for (int i = 0; i < AGENTS; i++) {
        char settings[2048];
        snprintf(settings, sizeof settings,
                 "{\"model\":\"openai/gpt-4o-mini\",\"llm_api_key\":\"mock\",\"llm_base_url\":\"%s\","
                 "\"tls_ca_file\":\"%s/mock.pem\",\"data_dir\":\"%s/%d\"}",
                 argv[2], argv[3], argv[3], i);
        hippo_agent_options options = {.size = sizeof options, .path = argv[1], .settings_json = settings};
        require(hippo_agent_open(engine, &options, &agents[i]) == HIPPO_OK, hippo_errmsg(engine));
    }
    double open_ms = (clock_ms(CLOCK_THREAD_CPUTIME_ID) - began_ms) / AGENTS;

    int completed = 0, frames = 0;
    hippo_turn_options turn = {.size = sizeof turn, .text = "rounds=2 deltas=50 gap_ms=20"};
    for (int i = 0; i < AGENTS; i++) hippo_turn_start(agents[i], &turn, &(hippo_callbacks){NULL, on_done, &completed});
    static double steps_ms[MAX_FRAMES];
    struct timespec next;
    clock_gettime(CLOCK_MONOTONIC, &next);
    for (int after = 0; after < FRAMES_AFTER; after += completed == AGENTS) {
        require(frames < MAX_FRAMES, "the turns did not end");
        began_ms = clock_ms(CLOCK_THREAD_CPUTIME_ID);
        hippo_step_for(engine, BUDGET_US);
        steps_ms[frames++] = clock_ms(CLOCK_THREAD_CPUTIME_ID) - began_ms;
        next.tv_sec += (next.tv_nsec + FRAME_NS) / 1000000000;
        next.tv_nsec = (next.tv_nsec + FRAME_NS) % 1000000000;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
    }
    double lua_mib = 0;
    for (int i = 0; i < AGENTS; i++) lua_mib += (double)hippo_agent_memory_bytes(agents[i]) / (1 << 20) / AGENTS;
    printf("%d agents, opened in %.1f ms of CPU each; %d frames; %.2f MiB of Lua each\n", AGENTS, open_ms, frames,
           lua_mib);
    qsort(steps_ms, (size_t)frames, sizeof *steps_ms, by_value);
    bool met = report("a step's CPU at p99, ms", steps_ms[frames * 99 / 100], 3);
    met &= report("a step's CPU at worst, ms", steps_ms[frames - 1], 8);
    met &= report("resident MiB an agent", (resident_mib() - mib_before) / AGENTS, 1.2);
    met &= report("threads", count_entries("/proc/self/task"), 12);
    met &= report("descriptors", count_entries("/proc/self/fd") - 1, 200);
    began_ms = clock_ms(CLOCK_MONOTONIC);
    double began_cpu_ms = clock_ms(CLOCK_PROCESS_CPUTIME_ID);
    for (int i = 0; i < AGENTS; i++) hippo_agent_close(agents[i]);
    hippo_engine_close(engine);
    met &= report("closing, ms", clock_ms(CLOCK_MONOTONIC) - began_ms, 200);
    printf("closing took %.0f ms of CPU, on all threads\n", clock_ms(CLOCK_PROCESS_CPUTIME_ID) - began_cpu_ms);
    return !met;
}

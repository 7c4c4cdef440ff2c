/* The longest step that one large input causes: `large AGENT BASE_URL FOLDER`. See docs/speed.md. */
#include <hippodb_agent.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { BUDGET_US = 2000, PICTURE_BYTES = 21000000, STEPS_AFTER = 300 };

static const char *agent_path, *base_url, *folder;

static void require(bool condition, const char *message) {
    if (condition) return;
    fprintf(stderr, "large: %s\n", message);
    exit(2);
}

static double cpu_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void on_done(const hippo_result *result, void *userdata) {
    (void)userdata;
    require(result->status == HIPPO_OK, result->message);
}

/* Steps an agent through one request, and the work that it leaves. */
static void measure(const char *title, const char *certificates, const char *method, const char *args) {
    static int count;
    char json[2048];
    snprintf(json, sizeof json,
             "{\"model\":\"openai/gpt-4o-mini\",\"llm_api_key\":\"mock\",\"llm_base_url\":\"%s\","
             "\"tls_ca_file\":\"%s/%s\",\"data_dir\":\"%s/large-%d\"}",
             base_url, folder, certificates, folder, ++count);
    hippo_engine *engine;
    hippo_agent *agent;
    require(hippo_engine_open(&engine) == HIPPO_OK, "cannot open an engine");
    hippo_agent_options options = {.size = sizeof options, .path = agent_path, .settings_json = json};
    require(hippo_agent_open(engine, &options, &agent) == HIPPO_OK, hippo_errmsg(engine));
    require(hippo_agent_request(agent, method, args, &(hippo_callbacks){NULL, on_done, NULL}) == HIPPO_OK, method);
    double longest_ms = 0, total_ms = 0;
    for (int after = 0; after < STEPS_AFTER; usleep(500)) {
        double began_ms = cpu_ms();
        after += hippo_step_for(engine, BUDGET_US) == 0;
        double took_ms = cpu_ms() - began_ms;
        total_ms += took_ms;
        if (took_ms > longest_ms) longest_ms = took_ms;
    }
    printf("%-40s longest step %6.1f ms of %5.0f\n", title, longest_ms, total_ms);
    hippo_agent_close(agent);
    hippo_engine_close(engine);
}

static void write_picture(const char *path) {
    FILE *file = fopen(path, "wb");
    require(file && fputs("\x89PNG\r\n\x1a\n", file) >= 0, "cannot write the picture");
    for (int i = 0; i < PICTURE_BYTES; i++) putc(rand(), file);
    fclose(file);
}

int main(int argc, char **argv) {
    require(argc == 4, "usage: large AGENT BASE_URL FOLDER");
    agent_path = argv[1], base_url = argv[2], folder = argv[3];
    const char *message = "{\"text\":\"rounds=1 deltas=5\"}";
    char picture[1024], with_picture[2048];
    snprintf(picture, sizeof picture, "%s/picture.png", folder);
    snprintf(with_picture, sizeof with_picture, "{\"text\":\"rounds=1 deltas=5\",\"files\":[{\"path\":\"%s\"}]}",
             picture);
    write_picture(picture);

    measure("a short message", "mock.pem", "chat", message);
    measure("the system's bundle as TLS_CA_FILE", "bundle.pem", "chat", message);
    measure("a picture of 21 MB", "mock.pem", "chat", with_picture);
    setenv("BENCH_ROWS", "50000", 1);
    measure("a tool's table of 50,000 rows", "mock.pem", "chat", "{\"text\":\"rounds=2 deltas=5\"}");
    measure("the same, called by the host", "mock.pem", "call", "{\"name\":\"tool_00\",\"args\":{\"query\":\"\"}}");
    unsetenv("BENCH_ROWS");
    setenv("BENCH_TOOLS", "5000", 1);
    measure("5,000 tools, and a message", "mock.pem", "chat", message);
    return 0;
}

/* `host AGENT` makes a request for each line "METHOD JSON" of its input, and prints "ok" or why it failed. */
#include <hippodb_agent.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void on_done(const hippo_result *result, void *unused) {
    (void)unused;
    puts(result->status == HIPPO_OK ? "ok" : result->message);
    (void)fflush(stdout);
}

int main(int argc, char **argv) {
    hippo_engine *engine;
    hippo_agent *agent;
    if (argc != 2 || hippo_engine_open(&engine) != HIPPO_OK) return 2;
    hippo_agent_options options = {.size = sizeof options, .path = argv[1]};
    if (hippo_agent_open(engine, &options, &agent) != HIPPO_OK) return 2;
    puts("ok");
    (void)fflush(stdout);
    for (char line[4096];;) {
        struct pollfd ready[] = {{STDIN_FILENO, POLLIN, 0}, {hippo_engine_fd(engine), POLLIN, 0}};
        poll(ready, 2, hippo_engine_timeout_ms(engine));
        if (ready[0].revents) {
            char *args = fgets(line, sizeof line, stdin) ? strchr(line, ' ') : NULL;
            if (!args) break;
            *args = '\0';
            if (hippo_agent_request(agent, line, args + 1, &(hippo_callbacks){NULL, on_done, NULL})) return 2;
        }
        hippo_step(engine);
        hippo_step(engine); /* its poll ends the step before, for the meter */
    }
    hippo_agent_close(agent);
    hippo_engine_close(engine);
    return 0;
}

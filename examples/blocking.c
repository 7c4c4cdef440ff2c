/* The smallest host: opens an agent, sends one message, and prints the reply as it streams.
 *
 *     cc blocking.c $(pkg-config --cflags --libs hippodb_agent) -o blocking
 *     ./blocking agents/shop "Where is order 1042?"
 */
#include <hippodb_agent.h>
#include <stdio.h>
#include <string.h>

static void on_event(const hippo_event *event, void *userdata) {
    (void)userdata;
    if (strcmp(event->type, "text_delta") != 0) return;
    fwrite(event->delta, 1, event->delta_len, stdout);
    fflush(stdout);
}

static void on_done(const hippo_result *result, void *userdata) {
    bool *completed = userdata;
    *completed = strcmp(result->turn_status, "completed") == 0;
    putchar('\n');
    if (!*completed) fprintf(stderr, "%s: %s\n", result->turn_status, result->message);
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fprintf(stderr, "usage: %s AGENT MESSAGE\n", argv[0]);
        return 2;
    }
    hippo_engine *engine;
    if (hippo_engine_open(&engine) != HIPPO_OK) return 1;

    bool completed = false;
    hippo_agent *agent;
    hippo_agent_options options = {.size = sizeof options, .path = argv[1], .use_environment = true};
    hippo_turn_options turn = {.size = sizeof turn, .text = argv[2]};
    hippo_callbacks callbacks = {.on_event = on_event, .on_done = on_done, .userdata = &completed};
    if (hippo_agent_open(engine, &options, &agent) != HIPPO_OK ||
        hippo_turn_start(agent, &turn, &callbacks) != HIPPO_OK) {
        fprintf(stderr, "%s\n", hippo_errmsg(engine));
    }
    hippo_run(engine);

    hippo_agent_close(agent);
    hippo_engine_close(engine);
    return completed ? 0 : 1;
}

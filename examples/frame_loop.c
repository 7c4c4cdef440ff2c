/* A host with a loop of its own, as a game has. It steps the engine between frames, and its one tool is an action that
 * takes many frames to finish.
 *
 *     cc frame_loop.c $(pkg-config --cflags --libs hippodb_agent) -o frame_loop
 *     ./frame_loop "Walk to the well"
 */
#include <hippodb_agent.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

enum { FRAME_MS = 16, STEPS_TO_THE_WELL = 30 };

static const char AGENT[] = "return hippo.agent{ name = 'villager', builtins = {},"
                            " system_prompt = 'You are a villager in a game. Do as the player asks.',"
                            " settings = { memory = false, journal = false, logs = false } }";

typedef struct {
    hippo_call *walk; /* the call in progress */
    int steps_left, frames;
    bool completed;
} game;

static void start_walking(hippo_call *call, void *userdata) {
    game *g = userdata;
    g->walk = call;
    g->steps_left = STEPS_TO_THE_WELL;
}

static void stop_walking(hippo_call *call, void *userdata) {
    game *g = userdata;
    g->walk = NULL;
    hippo_call_fail(call, "interrupted");
}

static void advance_one_frame(game *g) {
    g->frames++;
    if (!g->walk || --g->steps_left > 0) return;
    const char *result = "{\"arrived\":true}";
    hippo_call_finish(g->walk, result, strlen(result));
    g->walk = NULL;
}

static void on_done(const hippo_result *result, void *userdata) {
    game *g = userdata;
    g->completed = strcmp(result->turn_status, "completed") == 0;
    printf("after %d frames: %s\n", g->frames, g->completed ? result->text : result->message);
}

static long long now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

static void play(hippo_engine *engine, game *g) {
    for (long long next_frame_ms = now_ms(); hippo_step(engine) > 0;) {
        if (now_ms() >= next_frame_ms) {
            advance_one_frame(g);
            next_frame_ms += FRAME_MS;
        }
        /* Sleep until the next frame, unless the engine has work sooner. */
        long long wait_ms = next_frame_ms - now_ms();
        int engine_ms = hippo_engine_timeout_ms(engine);
        if (engine_ms >= 0 && engine_ms < wait_ms) wait_ms = engine_ms;
        struct pollfd work = {.fd = hippo_engine_fd(engine), .events = POLLIN};
        poll(&work, 1, wait_ms > 0 ? (int)wait_ms : 0);
    }
}

int main(int argc, char **argv) {
    hippo_engine *engine;
    if (hippo_engine_open(&engine) != HIPPO_OK) return 1;

    game g = {0};
    hippo_agent *agent;
    hippo_agent_options options = {.size = sizeof options, .source = AGENT, .use_environment = true};
    hippo_tool_options walk = {
        .size = sizeof walk,
        .name = "walk_to_well",
        .description = "Walk to the village well. It takes a while.",
        .run = start_walking,
        .on_cancel = stop_walking,
        .userdata = &g,
    };
    hippo_turn_options turn = {.size = sizeof turn, .text = argc > 1 ? argv[1] : "Walk to the well"};
    if (hippo_agent_open(engine, &options, &agent) == HIPPO_OK && hippo_agent_add_tool(agent, &walk) == HIPPO_OK &&
        hippo_turn_start(agent, &turn, &(hippo_callbacks){.on_done = on_done, .userdata = &g}) == HIPPO_OK) {
        play(engine, &g);
    } else {
        fprintf(stderr, "%s\n", hippo_errmsg(engine));
    }

    hippo_agent_close(agent);
    hippo_engine_close(engine);
    return g.completed ? 0 : 1;
}

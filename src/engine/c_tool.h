/* Tools written in C, whose calls may end on any thread. */
#ifndef HIPPO_C_TOOL_H
#define HIPPO_C_TOOL_H

#include "engine/agent.h"

typedef struct {
    hippo_list link;
    hippo_buf definition;       /* JSON: the fields of hippo.tool */
    hippo_tool_options options; /* without its strings */
} hippo_c_tool;

struct hippo_call {
    const hippo_c_tool *tool;
    char *arguments, *context;
    hippo_signal ended; /* loop thread only, as is `done` */
    bool done;
    hippo_work report;

    pthread_mutex_t lock; /* guards the rest */
    int holders;          /* the tool and the engine */
    hippo_loop *loop;     /* NULL once the engine has stopped waiting */
    bool answered, failed;
    hippo_buf result;
};

/* Runs the tool. The engine holds the call until hippo_call_abandon. NULL when out of memory. */
hippo_call *hippo_call_start(hippo_loop *loop, const hippo_c_tool *tool, hippo_str arguments, hippo_str context);

/* Stops waiting, and tells the tool if it has not answered yet. */
void hippo_call_abandon(hippo_call *call);

/* Adds a tool to each of the agent's instances, whose Lua checks it. */
hippo_status hippo_c_tool_announce(hippo_agent *agent, hippo_c_tool *tool, hippo_error *error);

void hippo_c_tools_free(hippo_list *tools);

#endif

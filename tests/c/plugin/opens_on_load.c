/* A plug-in that opens an agent while it is being loaded, as a C++ global would. The loader is locked meanwhile. */
#include <hippodb_agent.h>

__attribute__((visibility("default"))) hippo_status opened = HIPPO_ERROR;

__attribute__((constructor)) static void open_and_close(void) {
    hippo_engine *engine;
    if (hippo_engine_open(&engine) != HIPPO_OK) return;
    hippo_agent *agent;
    hippo_agent_options options = {
        .size = sizeof options, .source = "return hippo.agent({ name = 'a', settings = { data_dir = ':memory:' } })"};
    opened = hippo_agent_open(engine, &options, &agent);
    hippo_engine_close(engine);
}

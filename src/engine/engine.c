#include "engine/engine.h"

#include "engine/agent.h"
#include "net/http_client.h"

#include <assert.h>
#include <stdlib.h>

const char *hippo_version(void) {
    return HIPPO_VERSION;
}

int hippo_version_number(void) {
    return HIPPO_VERSION_NUMBER;
}

hippo_status hippo_engine_open(hippo_engine **out) {
    if (!out) return HIPPO_MISUSE;
    *out = NULL;
    hippo_engine *engine = calloc(1, sizeof *engine);
    if (!engine) return HIPPO_NO_MEMORY;
    hippo_list_init(&engine->agents);
    hippo_status status = hippo_loop_init(&engine->loop, NULL);
    if (status == HIPPO_OK) {
        *out = engine;
    } else {
        free(engine);
    }
    return status;
}

void hippo_engine_close(hippo_engine *engine) {
    if (!engine) return;
    engine->closing = true;
    if (engine->loop.running) return;
    hippo_agent_close_all(engine);
    hippo_http_client_close(&engine->loop);
    bool all_handles_closed = hippo_loop_close(&engine->loop);
    assert(all_handles_closed && engine->shared.count == 0);
    (void)all_handles_closed;
    hippo_map_free(&engine->shared);
    free(engine);
}

const char *hippo_errmsg(const hippo_engine *engine) {
    return engine ? engine->error.message : "no engine";
}

/* Returns how many of the host's requests are left. The engine is gone if a callback closed it. */
static int step(hippo_engine *engine, bool until_done) {
    engine->stepped_by = pthread_self();
    do {
        hippo_loop_step(&engine->loop, until_done && engine->host_requests > 0);
    } while (until_done && engine->host_requests > 0 && !engine->closing);
    engine->stepped_by = 0;
    if (!engine->closing) return engine->host_requests;
    hippo_engine_close(engine);
    return 0;
}

hippo_status hippo_run(hippo_engine *engine) {
    if (!engine) return HIPPO_MISUSE;
    if (engine->loop.running) return hippo_fail(&engine->error, HIPPO_MISUSE, "hippo_run was called from a callback");
    step(engine, true);
    return HIPPO_OK;
}

int hippo_step(hippo_engine *engine) {
    return engine && !engine->loop.running ? step(engine, false) : -1;
}

int hippo_engine_fd(const hippo_engine *engine) {
    return uv_backend_fd(&engine->loop.uv);
}

int hippo_engine_timeout_ms(hippo_engine *engine) {
    return hippo_loop_timeout_ms(&engine->loop);
}

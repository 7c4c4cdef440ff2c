#include "engine/engine.h"

#include "engine/host_function.h"
#include "engine/options.h"
#include "net/http_client.h"

#include <assert.h>
#include <stdlib.h>

const char *hippo_version(void) {
    return HIPPO_VERSION;
}

int hippo_version_number(void) {
    return HIPPO_VERSION_NUMBER;
}

enum { MIN_DESCRIPTORS = 32, MAX_THREADS = 1024 };

static void on_trim(hippo_work *work) {
    hippo_engine *engine = HIPPO_CONTAINER(work, hippo_engine, trim);
    if (hippo_slabs_trim(&engine->slabs)) hippo_engine_trim(engine);
}

void hippo_engine_trim(hippo_engine *engine) {
    if (!engine->closing) hippo_defer(&engine->loop, &engine->trim);
}

hippo_status hippo_engine_open(hippo_engine **out) {
    return hippo_engine_open_with(&(hippo_engine_options){.size = sizeof(hippo_engine_options)}, out);
}

hippo_status hippo_engine_open_with(const hippo_engine_options *given, hippo_engine **out) {
    if (!out) return HIPPO_MISUSE;
    *out = NULL;
    hippo_engine_options options;
    hippo_status status = hippo_options_read(&options, sizeof options, given, NULL);
    if (status != HIPPO_OK) return status;
    if (options.max_threads < 0 || options.max_threads > MAX_THREADS) return HIPPO_INVALID;
    if (options.max_descriptors && options.max_descriptors < MIN_DESCRIPTORS) return HIPPO_INVALID;
    if (!hippo_lua_bind(false)) return HIPPO_UNSUPPORTED;
    hippo_engine *engine = calloc(1, sizeof *engine);
    if (!engine) return HIPPO_NO_MEMORY;
    engine->options = options;
    engine->process = getpid();
    engine->trim.run = on_trim;
    hippo_slabs_init(&engine->slabs);
    hippo_list_init(&engine->agents);
    hippo_list_init(&engine->models);
    hippo_list_init(&engine->open_logs);
    status = hippo_loop_init(&engine->loop, options.max_threads, options.max_descriptors, NULL);
    if (status == HIPPO_OK) {
        *out = engine;
    } else {
        free(engine);
    }
    return status;
}

hippo_status hippo_engine_check(hippo_engine *engine) {
    if (!hippo_engine_is_inherited(engine)) return engine ? HIPPO_OK : HIPPO_MISUSE;
    return hippo_fail(&engine->error, HIPPO_MISUSE, "the engine was opened before a fork; the child must open its own");
}

void hippo_engine_close(hippo_engine *engine) {
    if (!engine || hippo_engine_is_inherited(engine)) return;
    engine->closing = true;
    if (engine->loop.running) return;
    hippo_defer_cancel(&engine->trim);
    hippo_agent_close_all(engine);
    hippo_host_functions_free(&engine->models);
    hippo_http_client_close(&engine->loop);
    bool all_handles_closed = hippo_loop_close(&engine->loop);
    assert(all_handles_closed && engine->shared.count == 0);
    (void)all_handles_closed;
    hippo_map_free(&engine->shared);
    hippo_buf_free(&engine->scratch);
    hippo_slabs_destroy(&engine->slabs);
    free(engine);
}

const char *hippo_errmsg(const hippo_engine *engine) {
    return engine ? engine->error.message : "no engine";
}

/* Ends a call that ran the loop. Returns how many of the host's requests are left. The engine is gone if a callback
 * closed it. */
static int end_steps(hippo_engine *engine) {
    engine->stepped_by = 0;
    if (!engine->closing) return engine->host_requests;
    hippo_engine_close(engine);
    return 0;
}

static bool begin_steps(hippo_engine *engine) {
    if (hippo_engine_check(engine) != HIPPO_OK) return false;
    if (engine->loop.running || engine->calls_into_lua > 0) {
        hippo_fail(&engine->error, HIPPO_MISUSE, "the engine cannot be run from a callback");
        return false;
    }
    engine->stepped_by = pthread_self();
    return true;
}

hippo_status hippo_run(hippo_engine *engine) {
    if (!begin_steps(engine)) return HIPPO_MISUSE;
    do {
        hippo_loop_step(&engine->loop, engine->host_requests > 0);
    } while (engine->host_requests > 0 && !engine->closing);
    end_steps(engine);
    return HIPPO_OK;
}

int hippo_step(hippo_engine *engine) {
    if (!begin_steps(engine)) return -1;
    hippo_loop_step(&engine->loop, false);
    return end_steps(engine);
}

int hippo_step_for(hippo_engine *engine, uint64_t budget_us) {
    if (!begin_steps(engine)) return -1;
    hippo_loop_step_for(&engine->loop, budget_us);
    return end_steps(engine);
}

int hippo_engine_fd(const hippo_engine *engine) {
    return engine && !hippo_engine_is_inherited(engine) ? uv_backend_fd(&engine->loop.uv) : -1;
}

int hippo_engine_timeout_ms(hippo_engine *engine) {
    return hippo_engine_check(engine) == HIPPO_OK ? hippo_loop_timeout_ms(&engine->loop) : -1;
}

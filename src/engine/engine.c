#include "engine/engine.h"

#include "net/http_client.h"

#include <assert.h>
#include <stdlib.h>

hippo_status hippo_engine_open(hippo_engine **out) {
    hippo_engine *engine = *out = calloc(1, sizeof *engine);
    hippo_list_init(&engine->agents);
    return hippo_loop_init(&engine->loop, NULL);
}

void hippo_engine_close(hippo_engine *engine) {
    hippo_http_client_close(&engine->loop);
    bool closed = hippo_loop_close(&engine->loop);
    assert(closed);
    hippo_map_free(&engine->shared);
    free(engine);
}

#include "engine/shared.h"

#include <stdlib.h>

hippo_shared *hippo_shared_find(hippo_engine *engine, const char *key) {
    hippo_map_node *node = hippo_map_get(&engine->shared, hippo_str_of(key));
    if (!node) return NULL;
    hippo_shared *shared = HIPPO_CONTAINER(node, hippo_shared, node);
    shared->refs++;
    return shared;
}

bool hippo_shared_add(hippo_engine *engine, hippo_shared *shared, const char *key, void (*destroy)(hippo_shared *)) {
    *shared = (hippo_shared){.engine = engine, .refs = 1, .destroy = destroy};
    if (!key) return true;
    shared->key = strdup(key);
    if (shared->key && hippo_map_add(&engine->shared, &shared->node, hippo_str_of(shared->key))) return true;
    free(shared->key);
    shared->key = NULL;
    destroy(shared);
    return false;
}

void hippo_shared_forget(hippo_shared *shared) {
    if (shared->key) hippo_map_remove(&shared->engine->shared, &shared->node);
    free(shared->key);
    shared->key = NULL;
}

void hippo_shared_release(hippo_shared *shared) {
    if (!shared || --shared->refs > 0) return;
    hippo_shared_forget(shared);
    shared->destroy(shared);
}

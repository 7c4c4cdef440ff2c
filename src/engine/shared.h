/* Counted objects that an engine's Lua states find by key, and that therefore outlive a reload. */
#ifndef HIPPO_SHARED_H
#define HIPPO_SHARED_H

#include "engine/engine.h"

/* Embed it, zeroed. */
typedef struct hippo_shared {
    hippo_map_node node;
    hippo_engine *engine;
    size_t refs;
    char *key;
    void (*destroy)(struct hippo_shared *shared);
} hippo_shared;

/* A new reference to the object of that key, or NULL. Keys start with their kind, as in "journal:PATH". */
hippo_shared *hippo_shared_find(hippo_engine *engine, const char *key);

/* Registers an object, with one reference for the caller. With a NULL key it cannot be found. When out of memory it
 * calls `destroy` and returns false. */
bool hippo_shared_add(hippo_engine *engine, hippo_shared *shared, const char *key, void (*destroy)(hippo_shared *));

/* Takes the object out of the engine's sight; its references stay good. */
void hippo_shared_forget(hippo_shared *shared);

/* The last release calls `destroy`. Takes NULL. */
void hippo_shared_release(hippo_shared *shared);

#endif

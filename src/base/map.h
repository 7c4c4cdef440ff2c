/* An intrusive hash map from bytes to a member's node. Zero is empty. */
#ifndef HIPPO_MAP_H
#define HIPPO_MAP_H

#include "base/buf.h"

typedef struct hippo_map_node {
    struct hippo_map_node *next;
    hippo_str key;
    uint64_t hash;
} hippo_map_node;

typedef struct {
    hippo_map_node **buckets;
    size_t size, count;
} hippo_map;

/* A fast hash that is the same in every process. Not for secrets. */
uint64_t hippo_hash(hippo_str bytes, uint64_t seed);

hippo_map_node *hippo_map_get(const hippo_map *map, hippo_str key);

/* Adds a node under a key that is not in the map, and is borrowed while it is. False when out of memory. */
bool hippo_map_add(hippo_map *map, hippo_map_node *node, hippo_str key);

void hippo_map_remove(hippo_map *map, hippo_map_node *node);

/* The node after `node`, or the first for NULL, in no particular order. Take it before removing `node`. */
hippo_map_node *hippo_map_next(const hippo_map *map, const hippo_map_node *node);

/* Frees the map's own memory, not the nodes. */
void hippo_map_free(hippo_map *map);

#endif

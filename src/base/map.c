#include "base/map.h"

#include <stdlib.h>

static uint64_t mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9E3779B97F4A7C15U;
    hash ^= hash >> 32;
    hash *= 0xD6E8FEB86659FD93U;
    return hash ^ (hash >> 29);
}

uint64_t hippo_hash(hippo_str bytes, uint64_t seed) {
    uint64_t hash = seed ^ bytes.len;
    uint64_t word;
    size_t at = 0;
    for (; at + sizeof word <= bytes.len; at += sizeof word) {
        memcpy(&word, bytes.data + at, sizeof word);
        hash = mix(hash, word);
    }
    for (word = 0; at < bytes.len; at++) word = word << 8 | (unsigned char)bytes.data[at];
    return mix(hash, word);
}

/* The seed follows address-space randomisation, so that clients cannot choose keys that collide. */
static uint64_t hash_key(hippo_str key) {
    return hippo_hash(key, (uint64_t)(uintptr_t)&hash_key);
}

hippo_map_node *hippo_map_get(const hippo_map *map, hippo_str key) {
    if (!map->count) return NULL;
    uint64_t hash = hash_key(key);
    hippo_map_node *node = map->buckets[hash & (map->size - 1)];
    while (node && !(node->hash == hash && hippo_str_equal(node->key, key))) node = node->next;
    return node;
}

static void link_node(hippo_map_node **buckets, size_t size, hippo_map_node *node) {
    hippo_map_node **bucket = &buckets[node->hash & (size - 1)];
    node->next = *bucket;
    *bucket = node;
}

static bool grow(hippo_map *map) {
    size_t size = map->size ? map->size * 2 : 8;
    hippo_map_node **buckets = calloc(size, sizeof(hippo_map_node *));
    if (!buckets) return false;
    for (size_t i = 0; i < map->size; i++) {
        for (hippo_map_node *node = map->buckets[i], *next; node; node = next) {
            next = node->next;
            link_node(buckets, size, node);
        }
    }
    free(map->buckets);
    map->buckets = buckets;
    map->size = size;
    return true;
}

bool hippo_map_add(hippo_map *map, hippo_map_node *node, hippo_str key) {
    if (map->count == map->size && !grow(map)) return false;
    node->key = key;
    node->hash = hash_key(key);
    link_node(map->buckets, map->size, node);
    map->count++;
    return true;
}

void hippo_map_remove(hippo_map *map, hippo_map_node *node) {
    hippo_map_node **slot = &map->buckets[node->hash & (map->size - 1)];
    while (*slot != node) slot = &(*slot)->next;
    *slot = node->next;
    map->count--;
}

hippo_map_node *hippo_map_next(const hippo_map *map, const hippo_map_node *node) {
    if (node && node->next) return node->next;
    for (size_t i = node ? (node->hash & (map->size - 1)) + 1 : 0; i < map->size; i++) {
        if (map->buckets[i]) return map->buckets[i];
    }
    return NULL;
}

void hippo_map_free(hippo_map *map) {
    free(map->buckets);
    *map = (hippo_map){0};
}

/* Many allocations that are freed together. Zero is empty. */
#ifndef HIPPO_ARENA_H
#define HIPPO_ARENA_H

#include "base/buf.h"

typedef struct {
    struct hippo_arena_block *last;
    size_t used, size;
} hippo_arena;

/* Zeroed memory, aligned for pointers, doubles and 64-bit integers, or NULL. */
void *hippo_arena_alloc(hippo_arena *arena, size_t size);

/* A NUL-terminated copy, or NULL. */
char *hippo_arena_copy(hippo_arena *arena, hippo_str text);

void hippo_arena_free(hippo_arena *arena);

#endif

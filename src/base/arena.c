#include "base/arena.h"

#include <stdlib.h>

enum { FIRST_BLOCK = 1000, LARGEST_STEP = 1 << 20 };

struct hippo_arena_block {
    struct hippo_arena_block *previous;
    uint64_t words[];
};

void *hippo_arena_alloc(hippo_arena *arena, size_t size) {
    if (size > SIZE_MAX / 2) return NULL;
    size = (size + sizeof(uint64_t) - 1) & ~(sizeof(uint64_t) - 1);
    if (!arena->last || arena->size - arena->used < size) {
        size_t next = !arena->last ? FIRST_BLOCK : arena->size < LARGEST_STEP ? arena->size * 3 / 2 : LARGEST_STEP;
        if (next < size) next = size;
        struct hippo_arena_block *block = malloc(sizeof *block + next);
        if (!block) return NULL;
        block->previous = arena->last;
        *arena = (hippo_arena){.last = block, .size = next};
    }
    void *memory = (char *)arena->last->words + arena->used;
    arena->used += size;
    return memset(memory, 0, size);
}

char *hippo_arena_copy(hippo_arena *arena, hippo_str text) {
    char *copy = hippo_arena_alloc(arena, text.len + 1);
    if (copy && text.len) memcpy(copy, text.data, text.len);
    return copy;
}

void hippo_arena_free(hippo_arena *arena) {
    for (struct hippo_arena_block *block = arena->last, *previous; block; block = previous) {
        previous = block->previous;
        free(block);
    }
    *arena = (hippo_arena){0};
}

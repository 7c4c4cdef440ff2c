#include "engine/heap.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* A sanitizer must see each block. */
#ifdef HIPPO_SANITIZED
enum { LARGEST_SMALL = 0 };
#else
enum { LARGEST_SMALL = 512 };
#endif
enum { GRAIN = 16, PAGE_BYTES = 4096, CHUNK_BYTES = 64 * 1024 };

typedef struct link {
    struct link *next;
} link;

struct hippo_heap {
    link *free_blocks[LARGEST_SMALL / GRAIN + 1]; /* by size in grains */
    link *chunks;
    char *unused;
    size_t unused_bytes;
};

hippo_heap *hippo_heap_new(void) {
    return calloc(1, sizeof(hippo_heap));
}

static size_t grains_in(size_t size) {
    return (size + GRAIN - 1) / GRAIN;
}

static void *take(hippo_heap *heap, size_t size) {
    if (size > LARGEST_SMALL) return malloc(size);
    size_t grains = grains_in(size);
    link *block = heap->free_blocks[grains];
    if (block) {
        heap->free_blocks[grains] = block->next;
        return block;
    }
    if (heap->unused_bytes < grains * GRAIN) {
        link *chunk = malloc(CHUNK_BYTES);
        if (!chunk) return NULL;
#ifdef MADV_POPULATE_WRITE
        /* One call in place of a fault for each page. It is only advice, so failing is fine. */
        size_t to_page = -(uintptr_t)chunk % PAGE_BYTES;
        madvise((char *)chunk + to_page, CHUNK_BYTES - to_page, MADV_POPULATE_WRITE);
#endif
        chunk->next = heap->chunks;
        heap->chunks = chunk;
        heap->unused = (char *)chunk + GRAIN;
        heap->unused_bytes = CHUNK_BYTES - GRAIN;
    }
    heap->unused_bytes -= grains * GRAIN;
    heap->unused += grains * GRAIN;
    return heap->unused - grains * GRAIN;
}

static void give_back(hippo_heap *heap, link *block, size_t size) {
    if (size > LARGEST_SMALL) {
        free(block);
        return;
    }
    block->next = heap->free_blocks[grains_in(size)];
    heap->free_blocks[grains_in(size)] = block;
}

void *hippo_heap_allocate(void *heap, void *block, size_t old_size, size_t size) {
    if (!block) return size ? take(heap, size) : NULL;
    if (size > LARGEST_SMALL && old_size > LARGEST_SMALL) return realloc(block, size);
    if (grains_in(size) == grains_in(old_size)) return block;
    void *moved = size ? take(heap, size) : NULL;
    if (size && !moved) return NULL;
    if (moved) memcpy(moved, block, size < old_size ? size : old_size);
    give_back(heap, block, old_size);
    return moved;
}

void hippo_heap_free(hippo_heap *heap) {
    for (link *chunk = heap ? heap->chunks : NULL, *next; chunk; chunk = next) {
        next = chunk->next;
        free(chunk);
    }
    free(heap);
}

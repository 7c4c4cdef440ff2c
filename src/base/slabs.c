#include "base/slabs.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* A slab is aligned to its size, so a block's address leads to it. The size is a multiple of every system's page. */
enum { SLAB_BYTES = 64 << 10, SLABS_PER_MAPPING = 16, SLABS_PER_TRIM = 16 };
/* Room for a state that is opened and closed often, such as a sub-agent's. */
enum { EMPTY_SLABS_KEPT = 32 };

typedef struct {
    hippo_list link; /* in no list while the slab is full */
    hippo_list in_all;
    void *freed; /* a chain through the first word of each freed block */
    uint32_t used_blocks, untouched_at;
} slab;

static bool is_small(size_t size) {
    return size > 0 && size <= HIPPO_SLAB_MAX_BLOCK;
}

static size_t class_of(size_t size) {
    return (size - 1) / HIPPO_SLAB_STEP;
}

static bool map_more(hippo_slabs *slabs) {
    size_t bytes = (size_t)SLABS_PER_MAPPING * SLAB_BYTES;
    char *start = mmap(NULL, bytes + SLAB_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) return false;
    size_t excess = (uintptr_t)start % SLAB_BYTES;
    slabs->fresh = start + SLAB_BYTES - excess;
    slabs->fresh_end = slabs->fresh + bytes;
    munmap(start, SLAB_BYTES - excess);
    if (excess) munmap(slabs->fresh_end, excess);
    return true;
}

static bool add_slab(hippo_slabs *slabs, hippo_list *with_room) {
    slab *s = (slab *)hippo_list_pop(&slabs->empty);
    if (s) {
        slabs->empty_count--;
    } else {
        if (slabs->fresh == slabs->fresh_end && !map_more(slabs)) return false;
        s = (void *)slabs->fresh;
        slabs->fresh += SLAB_BYTES;
        hippo_list_push(&slabs->all, &s->in_all);
    }
    s->freed = NULL;
    s->used_blocks = 0;
    s->untouched_at = (sizeof *s + HIPPO_SLAB_STEP - 1) / HIPPO_SLAB_STEP * HIPPO_SLAB_STEP;
    hippo_list_push(with_room, &s->link);
    return true;
}

static void *take(hippo_slabs *slabs, size_t size) {
    if (!is_small(size)) return malloc(size);
    hippo_list *with_room = &slabs->with_room[class_of(size)];
    if (hippo_list_empty(with_room) && !add_slab(slabs, with_room)) return NULL;
    slab *s = (slab *)with_room->next;
    uint32_t block_bytes = (uint32_t)(class_of(size) + 1) * HIPPO_SLAB_STEP;
    void *block = s->freed;
    if (block) {
        s->freed = *(void **)block;
    } else {
        block = (char *)s + s->untouched_at;
        s->untouched_at += block_bytes;
    }
    s->used_blocks++;
    if (!s->freed && s->untouched_at + block_bytes > SLAB_BYTES) hippo_list_remove(&s->link);
    return block;
}

static void put_back(hippo_slabs *slabs, void *block, size_t size) {
    if (!is_small(size)) {
        free(block);
        return;
    }
    if (slabs->is_ending) return;
    slab *s = (void *)((char *)block - (uintptr_t)block % SLAB_BYTES);
    *(void **)block = s->freed;
    s->freed = block;
    if (--s->used_blocks == 0) {
        hippo_list_remove(&s->link);
        hippo_list_push(slabs->empty.next, &s->link); /* at the front, since its pages are in the cache */
        slabs->empty_count++;
    } else if (!hippo_list_linked(&s->link)) {
        hippo_list_push(&slabs->with_room[class_of(size)], &s->link);
    }
}

void *hippo_slabs_resize(hippo_slabs *slabs, void *block, size_t old_size, size_t size) {
    if (!block) return size ? take(slabs, size) : NULL;
    void *moved = NULL;
    if (size) {
        if (!is_small(old_size) && !is_small(size)) return realloc(block, size);
        if (class_of(old_size) == class_of(size)) return block;
        moved = take(slabs, size);
        if (!moved) return NULL;
        memcpy(moved, block, size < old_size ? size : old_size);
    }
    put_back(slabs, block, old_size);
    return moved;
}

/* Unmaps the slab that has been empty longest. */
static void unmap_one(hippo_slabs *slabs) {
    hippo_list *oldest = slabs->empty.prev;
    hippo_list_remove(oldest);
    hippo_list_remove(&((slab *)oldest)->in_all);
    slabs->empty_count--;
    munmap(oldest, SLAB_BYTES);
}

bool hippo_slabs_trim(hippo_slabs *slabs) {
    for (int n = 0; n < SLABS_PER_TRIM && slabs->empty_count > EMPTY_SLABS_KEPT; n++) unmap_one(slabs);
    return slabs->empty_count > EMPTY_SLABS_KEPT;
}

void hippo_slabs_init(hippo_slabs *slabs) {
    *slabs = (hippo_slabs){0};
    for (size_t i = 0; i <= class_of(HIPPO_SLAB_MAX_BLOCK); i++) hippo_list_init(&slabs->with_room[i]);
    hippo_list_init(&slabs->empty);
    hippo_list_init(&slabs->all);
}

void hippo_slabs_destroy(hippo_slabs *slabs) {
    for (hippo_list *link = slabs->all.next; link != &slabs->all;) { /* neighbours are unmapped together */
        char *start = (char *)HIPPO_CONTAINER(link, slab, in_all), *end = start;
        for (; link != &slabs->all && (char *)HIPPO_CONTAINER(link, slab, in_all) == end; link = link->next) {
            end += SLAB_BYTES;
        }
        munmap(start, (size_t)(end - start));
    }
    if (slabs->fresh != slabs->fresh_end) munmap(slabs->fresh, (size_t)(slabs->fresh_end - slabs->fresh));
}

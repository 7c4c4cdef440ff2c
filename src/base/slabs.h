/* An allocator for callers who know each block's size, as Lua does. Small blocks of one size lie side by side in a
 * slab with no header, where malloc would add a fifth to a Lua state. Larger blocks are malloc's. For one thread. */
#ifndef HIPPO_SLABS_H
#define HIPPO_SLABS_H

#include "base/list.h"

/* Blocks are aligned to the step, which is enough for Lua's numbers and for pointers. */
enum { HIPPO_SLAB_STEP = 8, HIPPO_SLAB_MAX_BLOCK = 512 };

typedef struct {
    hippo_list with_room[HIPPO_SLAB_MAX_BLOCK / HIPPO_SLAB_STEP]; /* by the size of their blocks */
    hippo_list empty, all;
    size_t empty_count;
    bool is_ending;          /* while it is set, a small block that is freed is left for hippo_slabs_destroy */
    char *fresh, *fresh_end; /* mapped, and not used yet */
} hippo_slabs;

void hippo_slabs_init(hippo_slabs *slabs);
/* No block may be in use any more. */
void hippo_slabs_destroy(hippo_slabs *slabs);

/* As realloc(), but frees `block` when `size` is 0. `old_size` is 0 for a new block. */
void *hippo_slabs_resize(hippo_slabs *slabs, void *block, size_t old_size, size_t size);

/* Gives a few empty slabs back to the system. Returns whether there are more to give. */
bool hippo_slabs_trim(hippo_slabs *slabs);

#endif

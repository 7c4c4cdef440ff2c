/* The allocator of our Lua states. Lua makes and drops small blocks by the million, and says how large each was, so
 * they come from free lists by size, with no header. Their memory returns to the system when the state closes. */
#ifndef HIPPO_HEAP_H
#define HIPPO_HEAP_H

#include <stddef.h>

typedef struct hippo_heap hippo_heap;

/* NULL when out of memory. */
hippo_heap *hippo_heap_new(void);

/* A lua_Alloc. */
void *hippo_heap_allocate(void *heap, void *block, size_t old_size, size_t size);

/* After lua_close. */
void hippo_heap_free(hippo_heap *heap);

#endif

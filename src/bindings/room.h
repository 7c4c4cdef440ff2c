/* Large strings that do not hold up the loop. Four fifths of the time that a large copy takes go on the system's
 * supplying of fresh pages. So a thread writes to a block first, and the state's allocator is then offered it. */
#ifndef HIPPO_ROOM_H
#define HIPPO_ROOM_H

#include "bindings/support.h"

/* A shorter string is not worth the trip to a thread. */
enum { HIPPO_LARGE_STRING_BYTES = 2 << 20 };

/* Ends a C function with `make`, which pushes a new string of `bytes` and must not wait. For a large one the task
 * first waits, if it can, so `make` must look again at whatever other tasks may change. It finds the caller's stack,
 * perhaps with one more value on top, and must pop none of that. */
int hippo_lua_with_room(lua_State *L, uint64_t bytes, lua_CFunction make);

#endif

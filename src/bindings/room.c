#include "bindings/room.h"

#include "bindings/offload.h"
#include "engine/quota.h"

#include <limits.h>

typedef struct {
    hippo_offload base;
    hippo_offer room;
    lua_CFunction make;
} making;

static void touch_room(hippo_offload *work) {
    const hippo_offer *room = &((making *)work)->room;
    memset(room->block, 0, room->size);
}

static int make_in_room(lua_State *L, hippo_offload *work) {
    making *m = (making *)work;
    work->vm->quota->offer = &m->room;
    return m->make(L);
}

static void release_room(hippo_offload *work) {
    hippo_quota *quota = work->vm->quota;
    hippo_offer *room = &((making *)work)->room;
    if (quota->offer == room) quota->offer = NULL;
    hippo_quota_allocate(quota, room->block, room->size, 0);
}

int hippo_lua_with_room(lua_State *L, uint64_t bytes, lua_CFunction make) {
    static const hippo_offload_class MAKE = {touch_room, make_in_room, release_room};
    hippo_quota *quota = hippo_vm_of(L)->quota;
    if (!quota || bytes < HIPPO_LARGE_STRING_BYTES || bytes >= SIZE_MAX / 2) return make(L);
    /* The new string would set off a collection. Freeing megabytes takes long too, so that is done beforehand. */
    lua_gc(L, LUA_GCSTEP, bytes >> 10 < INT_MAX ? (int)(bytes >> 10) : INT_MAX);
    making *m = hippo_offload_new(L, sizeof *m, &MAKE);
    m->make = make;
    m->room.size = (size_t)bytes + HIPPO_OFFER_SLACK;
    m->room.block = hippo_quota_allocate(quota, NULL, 0, m->room.size);
    /* Without a block, Lua may still find room by collecting its garbage. */
    return m->room.block ? hippo_offload_start(L, &m->base) : make(L);
}

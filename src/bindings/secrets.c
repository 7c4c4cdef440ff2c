/* hippodb_agent.core.secrets: the values behind cards and secrets. See lua/meta/secrets.lua. */
#include "bindings/support.h"
#include "engine/shared.h"

#include <stdlib.h>

enum { MAX_BYTES = 8 << 20 };

typedef struct secret {
    hippo_map_node node;
    struct secret *newer;
    size_t length;
    char bytes[]; /* the key, then the value */
} secret;

typedef struct {
    hippo_shared shared;
    hippo_map map;
    secret *oldest, **end;
    size_t size;
} store;

static store *check_store(lua_State *L) {
    store **box = luaL_checkudata(L, 1, "hippo.Secrets");
    luaL_argcheck(L, *box, 1, "closed");
    return *box;
}

static void remove_at(store *self, secret **link) {
    secret *removed = *link;
    if (!(*link = removed->newer)) self->end = link;
    self->size -= sizeof *removed + removed->node.key.len + removed->length;
    hippo_map_remove(&self->map, &removed->node);
    free(removed);
}

static int l_put(lua_State *L) {
    store *self = check_store(L);
    hippo_str key = hippo_lua_check_str(L, 2), value = hippo_lua_check_str(L, 3);
    luaL_argcheck(L, !hippo_map_get(&self->map, key), 2, "in use");
    size_t size = sizeof(secret) + key.len + value.len;
    while (self->oldest && self->size + size > MAX_BYTES) remove_at(self, &self->oldest);
    secret *added = calloc(1, size);
    if (added) {
        memcpy(added->bytes, key.data, key.len);
        memcpy(added->bytes + key.len, value.data, added->length = value.len);
    }
    if (!added || !hippo_map_add(&self->map, &added->node, (hippo_str){added->bytes, key.len})) {
        free(added);
        return luaL_error(L, "not enough memory");
    }
    *self->end = added;
    self->end = &added->newer;
    self->size += size;
    return 0;
}

static int l_get(lua_State *L) {
    const secret *found = (const secret *)hippo_map_get(&check_store(L)->map, hippo_lua_check_str(L, 2));
    if (found) lua_pushlstring(L, found->bytes + found->node.key.len, found->length);
    return found != NULL;
}

static void drop(store *self, hippo_str prefix) {
    for (secret **link = &self->oldest; *link;) {
        if ((*link)->node.key.len >= prefix.len && memcmp((*link)->bytes, prefix.data, prefix.len) == 0)
            remove_at(self, link);
        else
            link = &(*link)->newer;
    }
}

static int l_drop(lua_State *L) {
    drop(check_store(L), hippo_lua_check_str(L, 2));
    return 0;
}

static void destroy(hippo_shared *shared) {
    store *self = (store *)shared;
    drop(self, HIPPO_STR(""));
    hippo_map_free(&self->map);
    free(self);
}

static void close_store(void *object) {
    store **box = object;
    if (*box) hippo_shared_release(&(*box)->shared);
    *box = NULL;
}

static int l_open(lua_State *L) {
    static const luaL_Reg methods[] = {{"put", l_put}, {"get", l_get}, {"drop", l_drop}, {NULL, NULL}};
    static const hippo_lua_class type = {"hippo.Secrets", methods, close_store};
    const char *key = lua_pushfstring(L, "secrets:%s", luaL_checkstring(L, 1));
    hippo_engine *engine = hippo_vm_of(L)->engine;
    store **box = (store **)hippo_lua_new(L, sizeof(store *), &type);
    if ((*box = (store *)hippo_shared_find(engine, key))) return 1;
    store *self = calloc(1, sizeof *self);
    if (self) self->end = &self->oldest;
    if (!self || !hippo_shared_add(engine, &self->shared, key, destroy)) return luaL_error(L, "not enough memory");
    *box = self;
    return 1;
}

HIPPO_BINDING(secrets) {
    static const luaL_Reg functions[] = {{"open", l_open}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}

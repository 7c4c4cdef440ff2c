/* Our Lua modules, bindings and assets, as the build embedded them (cmake/embed.lua). */
#ifndef HIPPO_LIBRARY_H
#define HIPPO_LIBRARY_H

#include "base/buf.h"
#include "engine/lua_api.h"

typedef struct {
    const char *name;
    lua_CFunction open; /* a binding; otherwise the bytes are at `offset` */
    size_t offset, len;
} hippo_library_entry;

/* Sorted by name. */
extern const hippo_library_entry HIPPO_LIBRARY[];
extern const size_t HIPPO_LIBRARY_COUNT;
extern const char HIPPO_LIBRARY_BYTES[];

/* Lets `require` find our modules, ahead of any on the disk. May raise. */
void hippo_library_install(lua_State *L);

/* Pushes the function that opens a module, or returns false. May raise. */
bool hippo_library_push(lua_State *L, const char *name);

/* An asset by its path under lua/hippodb_agent, with a leading slash. `data` is NULL if there is none. */
hippo_str hippo_library_asset(const char *path);

#endif

/* What every binding needs. All of it may raise. */
#ifndef HIPPO_BINDINGS_SUPPORT_H
#define HIPPO_BINDINGS_SUPPORT_H

#include "base/buf.h"
#include "engine/task.h"

/* Declares and begins the function that opens hippodb_agent.core.NAME. */
#define HIPPO_BINDING(name)                                                                                            \
    int luaopen_hippo_##name(lua_State *L);                                                                            \
    int luaopen_hippo_##name(lua_State *L)

typedef struct {
    const char *name;        /* such as "hippo.Log" */
    const luaL_Reg *methods; /* may be NULL */
    /* Releases what the object holds. It serves as __gc, __close and the method close, so it must cope with a zeroed
     * object and with being called again. May be NULL. */
    void (*close)(void *object);
} hippo_lua_class;

/* Pushes a zeroed userdata with one user value. Make it first, then acquire into it, so that no error can leak. */
void *hippo_lua_new(lua_State *L, size_t size, const hippo_lua_class *type);

void *hippo_lua_check(lua_State *L, int index, const hippo_lua_class *type) __attribute__((returns_nonnull));

/* Pushes a buffer that is freed when the calling C function ends. Do not pop it. */
hippo_buf *hippo_lua_scratch(lua_State *L);

/* Pushes a buffer's contents; raises if it ran out of memory. */
void hippo_lua_push_buf(lua_State *L, const hippo_buf *buf);

/* Pops a string, and has the userdata at `owner` keep it alive through its first user value. May raise. */
hippo_str hippo_lua_keep_alive(lua_State *L, int owner);

/* Pushes { code = code, message = message }, which tostring turns into the message. */
void hippo_lua_push_error(lua_State *L, const char *code, const char *message);

/* `return hippo_lua_fail(L, &error)` gives nil, err. */
int hippo_lua_fail(lua_State *L, const hippo_error *error);

hippo_str hippo_lua_check_str(lua_State *L, int index);

static inline void hippo_lua_push_str(lua_State *L, hippo_str text) {
    lua_pushlstring(L, text.data, text.len);
}

/* Fields of the options table at `index`. A wrong type raises an error that names the field. A string is borrowed from
 * the table, ends in NUL, and has NULL `data` when absent. */
hippo_str hippo_lua_field_str(lua_State *L, int index, const char *name);
lua_Integer hippo_lua_field_int(lua_State *L, int index, const char *name, lua_Integer fallback);
bool hippo_lua_field_bool(lua_State *L, int index, const char *name, bool fallback);

/* A time limit in milliseconds; HIPPO_FOREVER for nil or none. */
int64_t hippo_lua_opt_timeout(lua_State *L, int index);

/* JSON, as core.json does it (bindings/json.c). */

/* Pushes the value, or nothing on bad JSON. */
hippo_status hippo_lua_json_decode(lua_State *L, hippo_str text, hippo_error *error);
/* Appends the value at `index`. Raises if it is not JSON. */
void hippo_lua_json_encode(lua_State *L, int index, hippo_buf *out);
/* Pushes an empty table that encodes as an array. */
void hippo_lua_json_new_array(lua_State *L, int size);

/* Appends the header lines for a table of name = value (bindings/http.c). */
hippo_status hippo_lua_add_headers(lua_State *L, int index, hippo_buf *headers, hippo_error *error);

#endif

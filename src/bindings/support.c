#include "bindings/support.h"

#include <math.h>

static int l_close(lua_State *L) {
    const hippo_lua_class *type = lua_touserdata(L, lua_upvalueindex(1));
    type->close(hippo_lua_check(L, 1, type));
    return 0;
}

/* The metatable is registered last, so that running out of memory cannot leave half of one. */
static void push_metatable(lua_State *L, const hippo_lua_class *type) {
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, type) != LUA_TNIL) return;
    lua_pop(L, 1);
    lua_newtable(L);
    lua_pushstring(L, type->name);
    lua_setfield(L, -2, "__name");
    lua_newtable(L);
    if (type->close) {
        lua_pushlightuserdata(L, (void *)type);
        lua_pushcclosure(L, l_close, 1);
        lua_pushvalue(L, -1);
        lua_setfield(L, -4, "__gc");
        lua_pushvalue(L, -1);
        lua_setfield(L, -4, "__close");
        lua_setfield(L, -2, "close");
    }
    if (type->methods) luaL_setfuncs(L, type->methods, 0);
    lua_setfield(L, -2, "__index");
    lua_pushvalue(L, -1);
    lua_setfield(L, LUA_REGISTRYINDEX, type->name); /* for luaL_checkudata in a file that cannot see the class */
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, type);
}

void *hippo_lua_check(lua_State *L, int index, const hippo_lua_class *type) {
    void *object = lua_touserdata(L, index);
    bool matches = object && lua_getmetatable(L, index);
    if (matches) {
        lua_rawgetp(L, LUA_REGISTRYINDEX, type);
        matches = lua_rawequal(L, -1, -2);
        lua_pop(L, 2);
    }
    luaL_argexpected(L, matches, index, type->name);
    return object;
}

void *hippo_lua_new(lua_State *L, size_t size, const hippo_lua_class *type) {
    luaL_checkstack(L, 6, NULL);
    void *object = memset(lua_newuserdatauv(L, size, 1), 0, size);
    push_metatable(L, type);
    lua_setmetatable(L, -2);
    return object;
}

static void close_scratch(void *buf) {
    hippo_buf_free(buf);
}

enum { KEPT_SCRATCH_BYTES = 64 * 1024 };
static const char SPARE_SCRATCH_KEY = 0;

/* A state keeps the userdata for the next call, since objects with finalizers are costly to collect. The engine keeps
 * the bytes, so that each of its states need not. */
static int l_recycle_scratch(lua_State *L) {
    hippo_buf *buf = lua_touserdata(L, 1);
    hippo_buf_clear(buf);
    const hippo_vm *vm = hippo_vm_of(L);
    if (!vm->closing && buf->cap <= KEPT_SCRATCH_BYTES && buf->cap > vm->engine->scratch.cap) {
        hippo_buf smaller = vm->engine->scratch;
        vm->engine->scratch = *buf;
        *buf = smaller;
    }
    hippo_buf_free(buf);
    lua_settop(L, 1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &SPARE_SCRATCH_KEY);
    return 0;
}

hippo_buf *hippo_lua_scratch(lua_State *L) {
    static const hippo_lua_class SCRATCH = {"hippo.Scratch", NULL, close_scratch};
    luaL_checkstack(L, 4, NULL);
    bool has_spare = lua_rawgetp(L, LUA_REGISTRYINDEX, &SPARE_SCRATCH_KEY) == LUA_TUSERDATA;
    lua_pushboolean(L, false);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &SPARE_SCRATCH_KEY);
    if (!has_spare) {
        lua_pop(L, 1);
        hippo_lua_new(L, sizeof(hippo_buf), &SCRATCH);
        lua_getmetatable(L, -1);
        lua_pushcfunction(L, l_recycle_scratch);
        lua_setfield(L, -2, "__close");
        lua_pop(L, 1);
    }
    lua_toclose(L, -1);
    hippo_buf *buf = lua_touserdata(L, -1);
    const hippo_vm *vm = hippo_vm_of(L);
    if (vm->closing) return buf; /* a host's state may have closed its engine already */
    *buf = vm->engine->scratch;
    vm->engine->scratch = (hippo_buf){0};
    return buf;
}

hippo_str hippo_lua_keep_alive(lua_State *L, int owner) {
    owner = lua_absindex(L, owner);
    hippo_str text = hippo_lua_check_str(L, -1);
    lua_createtable(L, 2, 0); /* this string, and what the owner kept before it */
    lua_insert(L, -2);
    lua_rawseti(L, -2, 1);
    lua_getiuservalue(L, owner, 1);
    lua_rawseti(L, -2, 2);
    lua_setiuservalue(L, owner, 1);
    return text;
}

void hippo_lua_push_buf(lua_State *L, const hippo_buf *buf) {
    if (buf->failed) luaL_error(L, "not enough memory");
    hippo_lua_push_str(L, hippo_buf_str(buf));
}

static int l_error_text(lua_State *L) {
    lua_getfield(L, 1, "message");
    luaL_tolstring(L, -1, NULL);
    return 1;
}

static int l_error_concat(lua_State *L) {
    luaL_tolstring(L, 1, NULL);
    luaL_tolstring(L, 2, NULL);
    lua_concat(L, 2);
    return 1;
}

void hippo_lua_push_error(lua_State *L, const char *code, const char *message) {
    static const luaL_Reg METAMETHODS[] = {{"__tostring", l_error_text}, {"__concat", l_error_concat}, {NULL, NULL}};
    luaL_checkstack(L, 4, NULL);
    lua_createtable(L, 0, 2);
    lua_pushstring(L, code);
    lua_setfield(L, -2, "code");
    lua_pushstring(L, message);
    lua_setfield(L, -2, "message");
    if (luaL_newmetatable(L, "hippo.Error")) luaL_setfuncs(L, METAMETHODS, 0);
    lua_setmetatable(L, -2);
}

int hippo_lua_fail(lua_State *L, const hippo_error *error) {
    lua_pushnil(L);
    hippo_lua_push_error(L, hippo_status_name(error->status), error->message);
    return 2;
}

hippo_str hippo_lua_check_str(lua_State *L, int index) {
    hippo_str text;
    text.data = luaL_checklstring(L, index, &text.len);
    return text;
}

/* Pushes a field. Returns whether it is set. */
static bool push_field(lua_State *L, int index, const char *name, int wanted) {
    int type = lua_getfield(L, index, name);
    if (type != LUA_TNIL && type != wanted) {
        luaL_error(L, "%s: expected %s, got %s", name, lua_typename(L, wanted), lua_typename(L, type));
    }
    return type != LUA_TNIL;
}

hippo_str hippo_lua_field_str(lua_State *L, int index, const char *name) {
    hippo_str text = {0};
    if (push_field(L, index, name, LUA_TSTRING)) text.data = lua_tolstring(L, -1, &text.len);
    lua_pop(L, 1);
    return text;
}

lua_Integer hippo_lua_field_int(lua_State *L, int index, const char *name, lua_Integer fallback) {
    int is_integer = 1;
    if (push_field(L, index, name, LUA_TNUMBER)) fallback = lua_tointegerx(L, -1, &is_integer);
    if (!is_integer) luaL_error(L, "%s: expected a whole number", name);
    lua_pop(L, 1);
    return fallback;
}

bool hippo_lua_field_bool(lua_State *L, int index, const char *name, bool fallback) {
    if (push_field(L, index, name, LUA_TBOOLEAN)) fallback = lua_toboolean(L, -1);
    lua_pop(L, 1);
    return fallback;
}

int64_t hippo_lua_opt_timeout(lua_State *L, int index) {
    if (lua_isnoneornil(L, index)) return HIPPO_FOREVER;
    lua_Number ms = luaL_checknumber(L, index);
    return ms > 0x1p50 ? HIPPO_FOREVER : ms > 0 ? (int64_t)ceil(ms) : 0;
}

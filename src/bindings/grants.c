/* All that the Lua state of a sandboxed agent can reach. Our own Lua runs there too, and is trusted no more than the
 * agent's. A C function that has no row below is refused, so a new binding is safe until someone has thought about it.
 */
#include "bindings/support.h"
#include "engine/sandbox.h"

#include <errno.h>
#include <lualib.h>

#define CORE "hippodb_agent.core."

/* How an argument is treated, besides the kinds of hippo_grant. */
enum { OWN_KEY = 'k' /* it names a shared object, so it is made particular to this sandbox */ };

typedef struct {
    int index;
    const char *field; /* of the table at `index`, or NULL for the argument itself */
    int kind;
} guard;

enum { MAX_GUARDS = 5 };
#define ADDRESS_GUARDS                                                                                                 \
    {1, "url", HIPPO_GRANT_URL}, {1, "proxy", HIPPO_GRANT_PROXY}, {                                                    \
        1, "ca_file", HIPPO_GRANT_READ                                                                                 \
    }

typedef struct {
    const char *module;
    const char *functions; /* with a space on each side of each; NULL for all of a module that only computes */
    guard guards[MAX_GUARDS];
} rule;

/* clang-format off */
static const rule ALLOWED[] = {
    {CORE "assets", NULL, {{0}}},    {CORE "bignum", NULL, {{0}}},   {CORE "crypto", NULL, {{0}}},
    {CORE "gateway", NULL, {{0}}},   {CORE "json", NULL, {{0}}},     {CORE "markdown", NULL, {{0}}},
    {CORE "phrases", NULL, {{0}}},   {CORE "regex", NULL, {{0}}},    {CORE "sandbox", NULL, {{0}}},
    {CORE "sse", NULL, {{0}}},       {CORE "task", NULL, {{0}}},     {CORE "text", NULL, {{0}}},
    {CORE "time", NULL, {{0}}},      {CORE "vault", NULL, {{0}}},    {CORE "yaml", NULL, {{0}}},
    {CORE "agent", " open ", {{3, NULL, OWN_KEY}}}, /* what it opens shares the sandbox */
    {CORE "agent", " open_here ", {{0}}},
    {CORE "beneath", " read ", {{1, NULL, HIPPO_GRANT_READ}}},
    {CORE "beneath", " write ", {{1, NULL, HIPPO_GRANT_WRITE}}},
    {CORE "fs", " stat list realpath free_bytes ", {{1, NULL, HIPPO_GRANT_READ}}},
    {CORE "fs", " mkdir write_private ", {{1, NULL, HIPPO_GRANT_WRITE}}},
    {CORE "fs", " try_lock ", {{0}}},
    {CORE "http", " start ", {ADDRESS_GUARDS}},
    {CORE "journal", " open ", {{1, NULL, HIPPO_GRANT_WRITE}, {2, NULL, OWN_KEY}}},
    {CORE "journal", " holds ", {{0}}},
    {CORE "knowledge", " open ", {{2, NULL, HIPPO_GRANT_WRITE}, {3, NULL, OWN_KEY}}},
    {CORE "knowledge", " compare put ", {{3, NULL, HIPPO_GRANT_READ}}},
    {CORE "knowledge", " read ", {{0}}},
    {CORE "llm", " start ", {ADDRESS_GUARDS}},
    {CORE "llm", " receive decode header_lines http_date ", {{0}}},
    {CORE "log", " open ", {{1, NULL, HIPPO_GRANT_WRITE}}},
    {CORE "log", " tell_host ", {{0}}},
    {CORE "memory", " open ", {ADDRESS_GUARDS, {1, "dir", HIPPO_GRANT_WRITE}, {1, "key", OWN_KEY}}},
    {CORE "memory", " operations ", {{0}}},
    {CORE "models", " find list call ", {{0}}},
    {CORE "retrieval", " terms joined_terms day index vectors ", {{0}}},
    {CORE "secrets", " open ", {{1, NULL, OWN_KEY}}},
    {LUA_GNAME, " assert error ipairs next pairs pcall rawequal rawget rawlen rawset require select"
                " tonumber tostring type warn xpcall ", {{0}}},
    {LUA_COLIBNAME, " isyieldable running yield ", {{0}}},
    {LUA_DBLIBNAME, " getinfo ", {{0}}},
    {LUA_IOLIBNAME, " type ", {{0}}},
    {LUA_OSLIBNAME, " clock date difftime time ", {{0}}},
    {LUA_OSLIBNAME, " remove ", {{1, NULL, HIPPO_GRANT_WRITE}}},
    {LUA_OSLIBNAME, " rename ", {{1, NULL, HIPPO_GRANT_WRITE}, {2, NULL, HIPPO_GRANT_WRITE}}},
};
/* clang-format on */

/* A path that may not be read looks absent. */
static int refuse(lua_State *L, int kind, const char *target) {
    hippo_error error;
    size_t shown = kind == HIPPO_GRANT_READ || kind == HIPPO_GRANT_WRITE ? strlen(target) : strcspn(target, "?");
    hippo_fail(&error, kind == HIPPO_GRANT_READ ? HIPPO_NOT_FOUND : HIPPO_FORBIDDEN,
               "the host has not granted this sandboxed agent %.*s", (int)shown, target);
    return hippo_lua_fail(L, &error);
}

static int l_refused(lua_State *L) {
    return refuse(L, 0, lua_tostring(L, lua_upvalueindex(1)));
}

/* Calls the real function, the first upvalue, with the stack as it is. It may yield, as its results are ours. */
static int finish_call(lua_State *L, int status, lua_KContext unused) {
    (void)status, (void)unused;
    return lua_gettop(L);
}

static int call_real(lua_State *L) {
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_insert(L, 1);
    lua_callk(L, lua_gettop(L) - 1, LUA_MULTRET, 0, finish_call);
    return lua_gettop(L);
}

/* A plain copy cannot show one value to the guard and another to the function. */
static void replace_by_copy(lua_State *L, int index) {
    luaL_checktype(L, index, LUA_TTABLE);
    lua_newtable(L);
    for (lua_pushnil(L); lua_next(L, index); lua_rawset(L, -4)) {
        lua_pushvalue(L, -2);
        lua_insert(L, -2);
    }
    lua_replace(L, index);
}

static int l_guarded(lua_State *L) {
    const guard *guards = ((const rule *)lua_touserdata(L, lua_upvalueindex(2)))->guards;
    const hippo_quota *quota = hippo_vm_of(L)->quota;
    if (guards->field) replace_by_copy(L, guards->index);
    for (const guard *g = guards; g < guards + MAX_GUARDS && g->index; g++) {
        if (lua_gettop(L) < g->index) lua_settop(L, g->index);
        g->field ? (void)lua_getfield(L, g->index, g->field) : lua_pushvalue(L, g->index);
        const char *target = lua_tostring(L, -1);
        if (target && g->kind == OWN_KEY) {
            lua_pushfstring(L, "sandbox:%I:%s", (lua_Integer)quota->id, target);
            g->field ? lua_setfield(L, g->index, g->field) : lua_replace(L, g->index);
        } else if (target && !hippo_quota_allows(quota, (hippo_grant)g->kind, target)) {
            return refuse(L, g->kind, target);
        }
        lua_pop(L, 1);
    }
    return call_real(L);
}

static const rule *rule_for(const char *module, const char *spaced_name) {
    for (const rule *r = ALLOWED; r < ALLOWED + HIPPO_COUNT(ALLOWED); r++) {
        if (strcmp(r->module, module) == 0 && (!r->functions || strstr(r->functions, spaced_name))) return r;
    }
    return NULL;
}

void hippo_lua_restrict_module(lua_State *L, const char *module) {
    int table = lua_gettop(L);
    luaL_checktype(L, table, LUA_TTABLE);
    for (lua_pushnil(L); lua_next(L, table); lua_settop(L, table + 1)) {
        if (!lua_isfunction(L, -1)) continue;
        const char *name = lua_tostring(L, table + 1);
        const rule *r = rule_for(module, lua_pushfstring(L, " %s ", name));
        lua_pop(L, 1);
        if (r && !r->guards->index) continue;
        if (r) {
            lua_pushlightuserdata(L, (void *)r);
        } else {
            lua_pushfstring(L, "%s.%s", strncmp(module, CORE, sizeof CORE - 1) ? module : module + sizeof CORE - 1,
                            name);
        }
        lua_pushcclosure(L, r ? l_guarded : l_refused, r ? 2 : 1);
        lua_setfield(L, table, name);
    }
}

/* The functions of Lua's own library that need more than a row */

static int l_open(lua_State *L) {
    const char *path = luaL_checkstring(L, 1);
    hippo_grant kind = strpbrk(luaL_optstring(L, 2, "r"), "wa+") ? HIPPO_GRANT_WRITE : HIPPO_GRANT_READ;
    if (hippo_quota_allows(hippo_vm_of(L)->quota, kind, path)) return call_real(L);
    lua_pushnil(L);
    lua_pushfstring(L, "%s: the host has not granted it to this sandboxed agent", path);
    lua_pushinteger(L, kind == HIPPO_GRANT_READ ? ENOENT : EACCES);
    return 3;
}

/* Bytecode is not checked, and can corrupt the process. */
static int l_load(lua_State *L) {
    if (lua_gettop(L) < 3) lua_settop(L, 3);
    lua_pushliteral(L, "t");
    lua_replace(L, 3);
    return call_real(L);
}

/* A finalizer runs with no watchdog. */
static int l_setmetatable(lua_State *L) {
    lua_settop(L, 2);
    lua_pushliteral(L, "__gc");
    luaL_argcheck(L, !lua_istable(L, 2) || lua_rawget(L, 2) == LUA_TNIL, 2, "a sandbox allows no __gc");
    lua_settop(L, 2);
    return lua_tocfunction(L, lua_upvalueindex(1))(L);
}

/* The metamethods of a userdata take any argument on trust. */
static int l_getmetatable(lua_State *L) {
    return lua_istable(L, 1) ? lua_tocfunction(L, lua_upvalueindex(1))(L) : (lua_pushnil(L), 1);
}

static int l_print(lua_State *L) {
    for (int i = 1, count = lua_gettop(L); i <= count; i++, lua_pop(L, 1)) {
        const char *text = luaL_tolstring(L, i, NULL);
        if (i > 1) lua_warning(L, "\t", true);
        lua_warning(L, text, i < count);
    }
    return 0;
}

static int l_nothing(lua_State *L) {
    lua_pushnil(L);
    return 1;
}

static const struct {
    const char *module, *name;
    lua_CFunction replacement; /* has the real one as its upvalue */
} REPLACED[] = {
    {LUA_GNAME, "load", l_load},
    {LUA_GNAME, "setmetatable", l_setmetatable},
    {LUA_GNAME, "getmetatable", l_getmetatable},
    {LUA_GNAME, "print", l_print},
    {LUA_IOLIBNAME, "open", l_open},
    {LUA_OSLIBNAME, "getenv", l_nothing},
};

static void clear(lua_State *L, const char *module, const char *name) {
    lua_getglobal(L, module);
    lua_pushnil(L);
    lua_setfield(L, -2, name);
    lua_pop(L, 1);
}

void hippo_lua_restrict_state(lua_State *L) {
    static const char *const MODULES[] = {LUA_GNAME,     LUA_COLIBNAME,   LUA_DBLIBNAME,
                                          LUA_IOLIBNAME, LUA_LOADLIBNAME, LUA_OSLIBNAME};
    int top = lua_gettop(L);
    luaL_checkstack(L, HIPPO_COUNT(REPLACED) * 2 + LUA_MINSTACK, NULL);
    for (size_t i = 0; i < HIPPO_COUNT(REPLACED); i++) {
        lua_getglobal(L, REPLACED[i].module);
        lua_getfield(L, -1, REPLACED[i].name);
        lua_pushcclosure(L, REPLACED[i].replacement, 1);
    }
    for (size_t i = 0; i < HIPPO_COUNT(MODULES); i++, lua_pop(L, 1)) {
        lua_getglobal(L, MODULES[i]);
        hippo_lua_restrict_module(L, MODULES[i]);
    }
    for (size_t i = HIPPO_COUNT(REPLACED); i-- > 0; lua_pop(L, 1)) lua_setfield(L, -2, REPLACED[i].name);
    clear(L, LUA_IOLIBNAME, "stdin");
    clear(L, LUA_IOLIBNAME, "stdout");
    clear(L, LUA_IOLIBNAME, "stderr");
    /* Only package.preload is searched, until our library adds itself. */
    lua_getglobal(L, LUA_LOADLIBNAME);
    lua_getfield(L, -1, "searchers");
    for (lua_Integer i = luaL_len(L, -1); i > 1; i--) {
        lua_pushnil(L);
        lua_rawseti(L, -2, i);
    }
    hippo_sandbox_guard_library(L, hippo_vm_of(L)->quota->max_bytes);
    lua_settop(L, top);
}

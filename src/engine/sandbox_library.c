/* The globals that a script gets: an allow list, with a guard on each function that could spin inside C. */
#include "engine/sandbox_private.h"

#include <lualib.h>

static int finish_pcall(lua_State *L, int status, lua_KContext context) {
    (void)context;
    if (status == LUA_ERRMEM) return hippo_sandbox_kill(L, HIPPO_SANDBOX_MEMORY);
    hippo_sandbox_check(L);
    if (status != LUA_OK && status != LUA_YIELD) {
        lua_pushboolean(L, 0);
        lua_replace(L, 1);
    }
    return lua_gettop(L);
}

/* Catches a script's own errors, but not a broken limit. */
static int l_pcall(lua_State *L) {
    luaL_checkany(L, 1);
    lua_pushboolean(L, 1);
    lua_insert(L, 1);
    return finish_pcall(L, lua_pcallk(L, lua_gettop(L) - 2, LUA_MULTRET, 0, 0, finish_pcall), 0);
}

static int l_print(lua_State *L) {
    hippo_sandbox *sandbox = sandbox_of(L);
    int count = lua_gettop(L);
    for (int i = 1; i <= count; i++) {
        hippo_str text;
        if (lua_istable(L, i)) {
            hippo_sandbox_encode(L, i);
            text = hippo_buf_str(&sandbox->value);
        } else {
            text.data = luaL_tolstring(L, i, &text.len);
        }
        if (text.len >= sandbox->limits.output_bytes - sandbox->output.len)
            return hippo_sandbox_kill(L, HIPPO_SANDBOX_OUTPUT);
        hippo_buf_add(&sandbox->output, text.data, text.len);
        hippo_buf_add_char(&sandbox->output, i < count ? '\t' : '\n');
        lua_settop(L, count);
    }
    return sandbox->output.failed ? hippo_sandbox_kill(L, HIPPO_SANDBOX_MEMORY) : 0;
}

static int l_array(lua_State *L) {
    if (lua_isnoneornil(L, 1))
        lua_newtable(L);
    else
        luaL_checktype(L, 1, LUA_TTABLE), lua_settop(L, 1);
    hippo_sandbox_mark_list(L);
    return 1;
}

static int l_encode(lua_State *L) {
    luaL_checkany(L, 1);
    hippo_sandbox_encode(L, 1);
    lua_pushlstring(L, sandbox_of(L)->value.data, sandbox_of(L)->value.len);
    return 1;
}

static int l_decode(lua_State *L) {
    hippo_str text;
    text.data = luaL_checklstring(L, 1, &text.len);
    hippo_sandbox_push_json(L, text);
    return 1;
}

/* Each guard has the real function as its first upvalue. Calling it in place keeps its name in error messages. */
static int call_guarded(lua_State *L) {
    return lua_tocfunction(L, lua_upvalueindex(1))(L);
}

static lua_Unsigned most_items(lua_State *L) {
    return (lua_Unsigned)lua_tointeger(L, lua_upvalueindex(2));
}

/* Refuses a list whose length is false, on which the function would loop in C for ever. A table with a few dozen keys
 * can have a length of 2^62. */
static int guard_length(lua_State *L) {
    luaL_argcheck(L, !lua_istable(L, 1) || luaL_getmetafield(L, 1, "__len") == LUA_TNIL, 1, "the list has __len");
    luaL_argcheck(L, !lua_istable(L, 1) || lua_rawlen(L, 1) <= most_items(L), 1, "the list has holes");
    return call_guarded(L);
}

static int guard_move(lua_State *L) {
    lua_Integer first = luaL_checkinteger(L, 2);
    lua_Integer last = luaL_checkinteger(L, 3);
    luaL_argcheck(L, last < first || (lua_Unsigned)last - (lua_Unsigned)first <= most_items(L), 3, "too many items");
    return call_guarded(L);
}

static int l_less(lua_State *L) {
    lua_pushboolean(L, lua_compare(L, 1, 2, LUA_OPLT));
    return 1;
}

/* With a function to call, the meter runs at each comparison. */
static int guard_sort(lua_State *L) {
    if (lua_isnoneornil(L, 2)) {
        lua_settop(L, 1);
        lua_pushcfunction(L, l_less);
    }
    return guard_length(L);
}

static int guard_rep(lua_State *L) {
    size_t length;
    size_t separator;
    luaL_checklstring(L, 1, &length);
    luaL_optlstring(L, 3, "", &separator);
    if (length || separator) return call_guarded(L);
    lua_pushliteral(L, "");
    return 1;
}

static void guard(lua_State *L, const char *name, lua_CFunction check, size_t memory_bytes) {
    lua_getfield(L, -1, name);
    lua_pushinteger(L, (lua_Integer)(memory_bytes / sizeof(lua_Number)));
    lua_pushcclosure(L, check, 2);
    lua_setfield(L, -2, name);
}

void hippo_sandbox_guard_library(lua_State *L, size_t memory_bytes) {
    lua_getglobal(L, LUA_STRLIBNAME); /* which is also where the methods of strings are found */
    lua_pushnil(L);
    lua_setfield(L, -2, "dump");
    guard(L, "rep", guard_rep, memory_bytes);
    hippo_sandbox_open_patterns(L);
    lua_getglobal(L, LUA_TABLIBNAME);
    guard(L, "insert", guard_length, memory_bytes);
    guard(L, "remove", guard_length, memory_bytes);
    guard(L, "move", guard_move, memory_bytes);
    guard(L, "sort", guard_sort, memory_bytes);
    lua_pop(L, 2);
}

static int finish_tool(lua_State *L, int status, lua_KContext context) {
    (void)status, (void)context;
    const hippo_str *text = lua_touserdata(L, -1);
    if (!lua_toboolean(L, -2)) {
        lua_pushlstring(L, text->data, text->len);
        return lua_error(L);
    }
    hippo_sandbox_push_json(L, *text);
    return !lua_islightuserdata(L, -1);
}

static int l_call_tool(lua_State *L) {
    hippo_sandbox *sandbox = sandbox_of(L);
    if (lua_isnoneornil(L, 1)) lua_settop(L, 0), lua_newtable(L);
    luaL_checktype(L, 1, LUA_TTABLE);
    if (!lua_isyieldable(L)) return luaL_error(L, "a tool cannot be called from inside sort or gsub");
    hippo_sandbox_encode(L, 1);
    hippo_str name;
    name.data = lua_tolstring(L, lua_upvalueindex(1), &name.len);
    hippo_buf_clear(&sandbox->name);
    hippo_buf_add(&sandbox->name, name.data, name.len);
    if (sandbox->name.failed) return hippo_sandbox_kill(L, HIPPO_SANDBOX_MEMORY);
    return lua_yieldk(L, 0, 0, finish_tool);
}

static int l_index_tools(lua_State *L) {
    size_t length;
    luaL_checklstring(L, 2, &length);
    luaL_argcheck(L, length <= 256, 2, "too long for a tool's name");
    lua_pushcclosure(L, l_call_tool, 1);
    return 1;
}

static void open_base(lua_State *L) {
    static const char *const allowed[] = {"assert", "error",  "ipairs", "next",     "pairs",    "rawequal", "rawget",
                                          "rawlen", "rawset", "select", "tonumber", "tostring", "type",     "_VERSION"};
    static const luaL_Reg own[] = {{"pcall", l_pcall}, {"print", l_print}, {"array", l_array}, {NULL, NULL}};
    lua_pushcfunction(L, luaopen_base);
    lua_call(L, 0, 1);
    lua_pushnil(L);
    while (lua_next(L, -2)) {
        size_t i = 0;
        while (i < HIPPO_COUNT(allowed) && strcmp(allowed[i], lua_tostring(L, -2)) != 0) i++;
        lua_pop(L, 1);
        if (i < HIPPO_COUNT(allowed)) continue;
        lua_pushvalue(L, -1);
        lua_pushnil(L);
        lua_rawset(L, -4);
    }
    luaL_setfuncs(L, own, 0);
    lua_pushlightuserdata(L, NULL);
    lua_setfield(L, -2, "null");
}

void hippo_sandbox_open_library(lua_State *L, bool tools) {
    static const luaL_Reg json[] = {{"encode", l_encode}, {"decode", l_decode}, {NULL, NULL}};
    int top = lua_gettop(L);
    open_base(L);
    luaL_requiref(L, LUA_MATHLIBNAME, luaopen_math, 1);
    luaL_requiref(L, LUA_UTF8LIBNAME, luaopen_utf8, 1);
    luaL_requiref(L, LUA_STRLIBNAME, luaopen_string, 1);
    luaL_requiref(L, LUA_TABLIBNAME, luaopen_table, 1);
    hippo_sandbox_guard_library(L, sandbox_of(L)->limits.memory_bytes);

    luaL_newlib(L, json);
    lua_setglobal(L, "json");
    if (tools) {
        lua_newtable(L);
        lua_createtable(L, 0, 1);
        lua_pushcfunction(L, l_index_tools);
        lua_setfield(L, -2, "__index");
        lua_setmetatable(L, -2);
        lua_setglobal(L, "tools");
    }
    lua_settop(L, top);
}

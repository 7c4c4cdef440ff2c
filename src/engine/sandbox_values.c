/* JSON to and from a sandbox. Unlike the engine's codec, it is metered and bounds what it writes: a few tables that
 * share their children can stand for terabytes. Tables are read raw. */
#include "engine/sandbox_private.h"

#include "base/json.h"

enum { DEPTH_MAX = 64 };

void hippo_sandbox_mark_list(lua_State *L) {
    luaL_newmetatable(L, "list");
    lua_setmetatable(L, -2);
}

static void push_string(lua_State *L, hippo_json_string string) {
    hippo_buf *scratch = &sandbox_of(L)->name;
    hippo_str text = string.raw;
    if (!string.plain) {
        hippo_buf_clear(scratch);
        hippo_json_unescape(scratch, string);
        if (scratch->failed) hippo_sandbox_kill(L, HIPPO_SANDBOX_MEMORY);
        text = hippo_buf_str(scratch);
    }
    lua_pushlstring(L, text.data, text.len);
}

static void push_value(lua_State *L, hippo_json_reader *reader) {
    luaL_checkstack(L, 4, "nested too deep");
    hippo_json_kind kind = hippo_json_peek(reader);
    hippo_json_string string = {{"", 0}, true};
    if (kind == HIPPO_JSON_OBJECT) {
        lua_newtable(L);
        for (bool in = hippo_json_enter_object(reader); in && hippo_json_next_key(reader, &string);) {
            push_string(L, string);
            push_value(L, reader);
            if (lua_islightuserdata(L, -1))
                lua_pop(L, 2);
            else
                lua_rawset(L, -3);
        }
    } else if (kind == HIPPO_JSON_ARRAY) {
        lua_newtable(L);
        hippo_sandbox_mark_list(L);
        lua_Integer count = 0;
        for (bool in = hippo_json_enter_array(reader); in && hippo_json_next_item(reader);) {
            push_value(L, reader);
            lua_rawseti(L, -2, ++count);
        }
    } else if (kind == HIPPO_JSON_STRING) {
        hippo_json_read_string(reader, &string);
        push_string(L, string);
    } else {
        hippo_str token = hippo_json_skip(reader);
        int64_t integer;
        if (kind == HIPPO_JSON_TRUE || kind == HIPPO_JSON_FALSE)
            lua_pushboolean(L, kind == HIPPO_JSON_TRUE);
        else if (kind != HIPPO_JSON_NUMBER || reader->problem)
            lua_pushlightuserdata(L, NULL);
        else if (hippo_json_to_int(token, &integer))
            lua_pushinteger(L, integer);
        else
            lua_pushnumber(L, hippo_json_to_double(token));
    }
}

void hippo_sandbox_push_json(lua_State *L, hippo_str text) {
    hippo_json_reader reader = hippo_json_reader_of(text);
    hippo_error error;
    push_value(L, &reader);
    if (hippo_json_finish(&reader, &error) != HIPPO_OK) luaL_error(L, "%s", error.message);
}

static void encode_value(lua_State *L, hippo_buf *out, int depth);

/* A table is a list if its keys are exactly 1 to n. */
static bool is_list(lua_State *L) {
    lua_Unsigned length = lua_rawlen(L, -1);
    lua_Unsigned count = 0;
    for (lua_pushnil(L); lua_next(L, -2); count++) {
        lua_pop(L, 1);
        if (lua_isinteger(L, -1) && (lua_Unsigned)lua_tointeger(L, -1) - 1 < length) continue;
        lua_pop(L, 1);
        return false;
    }
    if (count) return count == length;
    if (!lua_getmetatable(L, -1)) return false;
    lua_pop(L, 1);
    return true;
}

static void encode_text(lua_State *L, hippo_buf *out) {
    hippo_str text;
    text.data = lua_tolstring(L, -1, &text.len);
    if (text.len > sandbox_of(L)->limits.output_bytes) hippo_sandbox_kill(L, HIPPO_SANDBOX_OUTPUT);
    hippo_json_write_string(out, text);
}

static void encode_table(lua_State *L, hippo_buf *out, int depth) {
    if (depth == DEPTH_MAX) luaL_error(L, "a table holds itself, or is nested more than %d deep", DEPTH_MAX);
    luaL_checkstack(L, 4, "nested too deep");
    hippo_sandbox_check(L);
    if (is_list(L)) {
        hippo_buf_add_char(out, '[');
        for (lua_Integer i = 1; lua_rawgeti(L, -1, i) != LUA_TNIL; i++) {
            hippo_json_write_comma(out);
            encode_value(L, out, depth + 1);
        }
        lua_pop(L, 1);
        hippo_buf_add_char(out, ']');
        return;
    }
    hippo_buf_add_char(out, '{');
    for (lua_pushnil(L); lua_next(L, -2);) {
        if (!lua_isstring(L, -2)) luaL_error(L, "a %s cannot be a key in JSON", luaL_typename(L, -2));
        hippo_json_write_comma(out);
        lua_pushvalue(L, -2);
        encode_text(L, out);
        lua_pop(L, 1);
        hippo_buf_add_char(out, ':');
        encode_value(L, out, depth + 1);
    }
    hippo_buf_add_char(out, '}');
}

/* Writes and pops the value on top of the stack. */
static void encode_value(lua_State *L, hippo_buf *out, int depth) {
    int type = lua_type(L, -1);
    if (type == LUA_TTABLE)
        encode_table(L, out, depth);
    else if (type == LUA_TSTRING)
        encode_text(L, out);
    else if (lua_isinteger(L, -1))
        hippo_json_write_int(out, lua_tointeger(L, -1));
    else if (type == LUA_TNUMBER)
        hippo_json_write_double(out, lua_tonumber(L, -1));
    else if (type == LUA_TBOOLEAN)
        hippo_buf_add_text(out, lua_toboolean(L, -1) ? "true" : "false");
    else if (type == LUA_TNIL || type == LUA_TLIGHTUSERDATA)
        hippo_buf_add_text(out, "null");
    else
        luaL_error(L, "a %s cannot be written as JSON", lua_typename(L, type));
    if (out->failed) hippo_sandbox_kill(L, HIPPO_SANDBOX_MEMORY);
    if (out->len > sandbox_of(L)->limits.output_bytes) hippo_sandbox_kill(L, HIPPO_SANDBOX_OUTPUT);
    lua_pop(L, 1);
}

void hippo_sandbox_encode(lua_State *L, int index) {
    hippo_buf *out = &sandbox_of(L)->value;
    hippo_buf_clear(out);
    lua_pushvalue(L, index);
    encode_value(L, out, 0);
}

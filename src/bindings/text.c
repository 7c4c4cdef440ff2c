#include "base/text.h"
#include "bindings/room.h"

#include <utf8proc.h>

static int l_repair(lua_State *L) {
    hippo_str text = hippo_lua_check_str(L, 1);
    lua_settop(L, 1);
    if (hippo_utf8_valid(text)) return 1;
    hippo_buf *out = hippo_lua_scratch(L);
    hippo_utf8_repair(out, text);
    hippo_lua_push_buf(L, out);
    return 1;
}

static int l_cut(lua_State *L) {
    hippo_str text = hippo_lua_check_str(L, 1);
    lua_Integer max_bytes = luaL_checkinteger(L, 2);
    size_t len = hippo_utf8_prefix(text, max_bytes < 0 ? 0 : (size_t)max_bytes);
    lua_settop(L, 1);
    if (len < text.len) lua_pushlstring(L, text.data, len);
    return 1;
}

static bool is_space(char byte) {
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

static int l_trim(lua_State *L) {
    hippo_str text = hippo_lua_check_str(L, 1);
    size_t from = 0, to = text.len;
    while (from < to && is_space(text.data[from])) from++;
    while (from < to && is_space(text.data[to - 1])) to--;
    lua_settop(L, 1);
    if (to - from < text.len) lua_pushlstring(L, text.data + from, to - from);
    return 1;
}

static bool is_control(char byte) {
    return (unsigned char)byte < ' ' || byte == 0x7F;
}

static int l_one_line(lua_State *L) {
    hippo_str text = hippo_lua_check_str(L, 1);
    hippo_buf *out = hippo_lua_scratch(L);
    hippo_buf_reserve(out, text.len);
    for (size_t i = 0; i < text.len; i++) {
        if (!is_control(text.data[i])) {
            hippo_buf_add_char(out, text.data[i]);
        } else if (i == 0 || !is_control(text.data[i - 1])) {
            hippo_buf_add_char(out, ' ');
        }
    }
    hippo_lua_push_buf(L, out);
    return 1;
}

static int l_fold(lua_State *L) {
    hippo_str text = hippo_lua_check_str(L, 1);
    const utf8proc_option_t options = UTF8PROC_DECOMPOSE | UTF8PROC_STRIPMARK | UTF8PROC_CASEFOLD;
    const utf8proc_uint8_t *bytes = (const utf8proc_uint8_t *)text.data;
    utf8proc_ssize_t count = utf8proc_decompose(bytes, (utf8proc_ssize_t)text.len, NULL, 0, options);
    lua_settop(L, 1);
    if (count <= 0) return 1;
    utf8proc_int32_t *points = lua_newuserdatauv(L, ((size_t)count + 1) * sizeof *points, 0);
    utf8proc_decompose(bytes, (utf8proc_ssize_t)text.len, points, count, options);
    lua_pushlstring(L, (const char *)points, (size_t)utf8proc_reencode(points, count, UTF8PROC_COMPOSE));
    return 1;
}

/* Pushes the strings of the list at index 1, and counts them. */
static int push_pieces(lua_State *L) {
    int count = 0;
    for (; lua_rawgeti(L, 1, count + 1) == LUA_TSTRING; count++) luaL_checkstack(L, 2, "too many pieces");
    lua_pop(L, 1);
    return count;
}

static int push_joined(lua_State *L) {
    lua_concat(L, push_pieces(L));
    return 1;
}

static int l_join(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    lua_settop(L, 1);
    int count = push_pieces(L);
    uint64_t bytes = 0;
    for (int i = 0; i < count; i++) bytes += lua_rawlen(L, 2 + i);
    lua_settop(L, 1);
    return hippo_lua_with_room(L, count > 1 ? bytes : 0, push_joined);
}

static hippo_str check_part(lua_State *L) {
    hippo_str text = hippo_lua_check_str(L, 1);
    lua_Integer first = luaL_checkinteger(L, 2), last = luaL_checkinteger(L, 3);
    luaL_argcheck(L, last >= 0 && (lua_Unsigned)last <= text.len, 3, "out of range");
    luaL_argcheck(L, first >= 1 && first <= last + 1, 2, "out of range");
    return (hippo_str){text.data + first - 1, (size_t)(last - first + 1)};
}

static int push_part(lua_State *L) {
    hippo_lua_push_str(L, check_part(L));
    return 1;
}

static int l_part(lua_State *L) {
    return hippo_lua_with_room(L, check_part(L).len, push_part);
}

HIPPO_BINDING(text) {
    static const luaL_Reg FUNCTIONS[] = {{"repair", l_repair},     {"cut", l_cut},   {"trim", l_trim},
                                         {"one_line", l_one_line}, {"fold", l_fold}, {"join", l_join},
                                         {"part", l_part},         {NULL, NULL}};
    luaL_newlib(L, FUNCTIONS);
    return 1;
}

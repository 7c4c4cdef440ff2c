#include "base/text.h"
#include "bindings/offload.h"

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

/* Four fifths of the time that a large copy takes go on the system's supplying of fresh pages. So a thread writes to
 * the block first, and the state's allocator is then offered it for the string. */
typedef struct {
    hippo_offload base;
    hippo_offer room;
} joining;

enum { LARGE_JOIN_BYTES = 2 << 20 };

static void touch_room(hippo_offload *work) {
    const hippo_offer *room = &((joining *)work)->room;
    memset(room->block, 0, room->size);
}

static int push_joined(lua_State *L, hippo_offload *work) {
    int count = push_pieces(L);
    work->vm->quota->offer = &((joining *)work)->room;
    lua_concat(L, count);
    return 1;
}

static void release_room(hippo_offload *work) {
    hippo_quota *quota = work->vm->quota;
    hippo_offer *room = &((joining *)work)->room;
    if (quota->offer == room) quota->offer = NULL;
    hippo_quota_allocate(quota, room->block, room->size, 0);
}

static int l_join(lua_State *L) {
    static const hippo_offload_class JOIN = {touch_room, push_joined, release_room};
    luaL_checktype(L, 1, LUA_TTABLE);
    lua_settop(L, 1);
    int count = push_pieces(L);
    uint64_t bytes = 0;
    for (int i = 0; i < count; i++) bytes += lua_rawlen(L, 2 + i);
    hippo_quota *quota = hippo_vm_of(L)->quota;
    if (quota && count > 1 && bytes >= LARGE_JOIN_BYTES && bytes < SIZE_MAX / 2) {
        /* The new string would set off a collection. Freeing megabytes takes long too, so that is done beforehand. */
        lua_gc(L, LUA_GCSTEP, bytes >> 10 < INT_MAX ? (int)(bytes >> 10) : INT_MAX);
        joining *j = hippo_offload_new(L, sizeof *j, &JOIN);
        j->room.size = (size_t)bytes + HIPPO_OFFER_SLACK;
        j->room.block = hippo_quota_allocate(quota, NULL, 0, j->room.size);
        if (j->room.block) return hippo_offload_start(L, &j->base);
        count = push_pieces(L); /* Lua may find room by collecting its garbage */
    }
    lua_concat(L, count);
    return 1;
}

HIPPO_BINDING(text) {
    static const luaL_Reg FUNCTIONS[] = {
        {"repair", l_repair}, {"cut", l_cut},   {"trim", l_trim}, {"one_line", l_one_line},
        {"fold", l_fold},     {"join", l_join}, {NULL, NULL}};
    luaL_newlib(L, FUNCTIONS);
    return 1;
}

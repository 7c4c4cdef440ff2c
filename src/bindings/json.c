/* JSON to and from Lua values. A table's metatable carries what Lua would lose: that it is an array, that it is ready
 * JSON text, or the order of its keys. Objects with the same keys in the same order share one metatable. */
#include "base/json.h"
#include "base/json_scan.h"
#include "bindings/support.h"

#include <math.h>
#include <stdlib.h>

static const char ARRAY_KEY = 1, RAW_KEY = 2, SHAPES_KEY = 3;

/* Slot 1 of a marking metatable holds the address of one of those keys. A shape is in slot 2: each key in turn, as a
 * uint32_t length and its bytes. */
typedef enum { MARK_NONE, MARK_ARRAY, MARK_RAW, MARK_SHAPE } mark;

static int l_raw_text(lua_State *L) {
    lua_rawgeti(L, 1, 1);
    return 1;
}

static void push_marker(lua_State *L, const char *key) {
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, key) != LUA_TNIL) return;
    lua_pop(L, 1);
    lua_createtable(L, 1, 1);
    if (key == &SHAPES_KEY) {
        lua_pushliteral(L, "v");
        lua_setfield(L, -2, "__mode");
        lua_pushvalue(L, -1);
        lua_setmetatable(L, -2);
    } else {
        lua_pushlightuserdata(L, (void *)key);
        lua_rawseti(L, -2, 1);
    }
    if (key == &RAW_KEY) {
        lua_pushcfunction(L, l_raw_text);
        lua_setfield(L, -2, "__tostring");
    }
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, key);
}

/* A shape is borrowed from the table's metatable. */
static mark mark_of(lua_State *L, int index, hippo_str *shape) {
    if (!lua_getmetatable(L, index)) return MARK_NONE;
    mark found = MARK_NONE;
    if (lua_rawgeti(L, -1, 1) == LUA_TLIGHTUSERDATA) {
        const void *key = lua_touserdata(L, -1);
        found = key == &ARRAY_KEY    ? MARK_ARRAY
                : key == &RAW_KEY    ? MARK_RAW
                : key == &SHAPES_KEY ? MARK_SHAPE
                                     : MARK_NONE;
    }
    if (found == MARK_SHAPE) {
        lua_rawgeti(L, -2, 2);
        shape->data = lua_tolstring(L, -1, &shape->len);
        lua_pop(L, 1);
    }
    lua_pop(L, 2);
    return found;
}

static void shape_add(hippo_buf *shape, hippo_str key) {
    uint32_t len = (uint32_t)key.len;
    hippo_buf_add(shape, &len, sizeof len);
    hippo_buf_add(shape, key.data, len);
}

static bool shape_next(hippo_str *shape, hippo_str *key) {
    uint32_t len;
    if (shape->len < sizeof len) return false;
    memcpy(&len, shape->data, sizeof len);
    *key = (hippo_str){shape->data + sizeof len, len};
    *shape = (hippo_str){key->data + len, shape->len - sizeof len - len};
    return true;
}

/* Gives the table on top the shape that starts at `from` in `shapes`. */
static void set_shape(lua_State *L, const hippo_buf *shapes, size_t from) {
    if (shapes->failed) luaL_error(L, "not enough memory");
    push_marker(L, &SHAPES_KEY);
    lua_pushlstring(L, shapes->data + from, shapes->len - from);
    lua_pushvalue(L, -1);
    if (lua_rawget(L, -3) != LUA_TTABLE) {
        lua_pop(L, 1);
        lua_createtable(L, 2, 0);
        lua_pushlightuserdata(L, (void *)&SHAPES_KEY);
        lua_rawseti(L, -2, 1);
        lua_pushvalue(L, -2);
        lua_rawseti(L, -2, 2);
        lua_pushvalue(L, -2);
        lua_pushvalue(L, -2);
        lua_rawset(L, -5);
    }
    lua_setmetatable(L, -4);
    lua_pop(L, 2);
}

void hippo_lua_json_new_array(lua_State *L, int size) {
    luaL_checkstack(L, 4, NULL);
    lua_createtable(L, size, 0);
    push_marker(L, &ARRAY_KEY);
    lua_setmetatable(L, -2);
}

/* Replaces the string on top with a value that encodes as that text. */
static void make_raw(lua_State *L) {
    lua_createtable(L, 1, 0);
    lua_insert(L, -2);
    lua_rawseti(L, -2, 1);
    push_marker(L, &RAW_KEY);
    lua_setmetatable(L, -2);
}

static int compare_str(hippo_str a, hippo_str b) {
    int order = memcmp(a.data, b.data, a.len < b.len ? a.len : b.len);
    return order ? order : (a.len > b.len) - (a.len < b.len);
}

/* Decoding */

static void push_string(lua_State *L, hippo_json_string string, hippo_buf *scratch) {
    if (string.plain) {
        hippo_lua_push_str(L, string.raw);
        return;
    }
    size_t from = scratch->len;
    hippo_json_unescape(scratch, string);
    if (scratch->failed) luaL_error(L, "not enough memory");
    lua_pushlstring(L, scratch->data + from, scratch->len - from);
    scratch->len = from;
}

/* A number that Lua would round to another integer, or to infinity, stays text. */
static void push_number(lua_State *L, hippo_str text) {
    bool whole = true;
    for (size_t i = 1; whole && i < text.len; i++) whole = text.data[i] >= '0' && text.data[i] <= '9';
    int64_t integer;
    double real = whole ? 0 : hippo_json_to_double(text);
    if (whole && hippo_json_to_int(text, &integer)) {
        lua_pushinteger(L, integer);
    } else if (!whole && isfinite(real)) {
        lua_pushnumber(L, real);
    } else {
        hippo_lua_push_str(L, text);
        make_raw(L);
    }
}

/* Pushes and passes the string at which the reader stands, if the table at `ready` has it under its position. */
static bool push_ready(lua_State *L, int ready, hippo_json_reader *r) {
    const char *first = r->at + 1;
    bool is_ready = lua_rawgeti(L, ready, first - r->start + 1) == LUA_TSTRING;
    const char *quote = is_ready ? memchr(first, '"', (size_t)(r->end - first)) : NULL;
    if (quote) {
        r->at = quote + 1;
    } else {
        lua_pop(L, 1);
    }
    return quote != NULL;
}

static void push_value(lua_State *L, hippo_json_reader *r, hippo_buf *scratch, int ready);

/* Moves the keys and values above `table` into it, and notes each new key in `shape`. */
static void store_members(lua_State *L, int table, hippo_buf *shape) {
    int top = lua_gettop(L);
    if (lua_isnil(L, table)) {
        lua_createtable(L, 0, (top - table) / 2);
        lua_replace(L, table);
    }
    for (int at = table + 1; at < top; at += 2) {
        hippo_str key;
        key.data = lua_tolstring(L, at, &key.len);
        lua_pushvalue(L, at);
        if (lua_rawget(L, table) == LUA_TNIL) shape_add(shape, key);
        lua_copy(L, at, -1);
        lua_pushvalue(L, at + 1);
        lua_rawset(L, table);
    }
    lua_settop(L, table);
}

/* Members wait on the stack, so that a usual object's table is made once, at its full size. */
static void push_object(lua_State *L, hippo_json_reader *r, hippo_buf *scratch, int ready) {
    enum { WAITING_MEMBERS = 16 };
    lua_pushnil(L);
    int table = lua_gettop(L), members = 0;
    size_t from = scratch->len;
    bool sorted = true;
    hippo_json_string written;
    hippo_str previous = {0};
    for (bool in = hippo_json_enter_object(r); in && hippo_json_next_key(r, &written); previous = written.raw) {
        push_string(L, written, scratch);
        sorted = sorted && written.plain && (!previous.data || compare_str(previous, written.raw) < 0);
        push_value(L, r, scratch, ready);
        if (++members % WAITING_MEMBERS == 0) store_members(L, table, scratch);
    }
    store_members(L, table, scratch);
    if (!sorted) set_shape(L, scratch, from);
    scratch->len = from;
}

static void push_value(lua_State *L, hippo_json_reader *r, hippo_buf *scratch, int ready) {
    luaL_checkstack(L, 8, "nested too deep");
    hippo_json_kind kind = hippo_json_peek(r);
    hippo_json_string string;
    hippo_str number;
    if (ready && kind == HIPPO_JSON_STRING && push_ready(L, ready, r)) return;
    if (kind == HIPPO_JSON_OBJECT) {
        push_object(L, r, scratch, ready);
    } else if (kind == HIPPO_JSON_ARRAY) {
        hippo_lua_json_new_array(L, 0);
        lua_Integer count = 0;
        for (bool in = hippo_json_enter_array(r); in && hippo_json_next_item(r);) {
            push_value(L, r, scratch, ready);
            lua_rawseti(L, -2, ++count);
        }
    } else if (kind == HIPPO_JSON_STRING && hippo_json_read_string(r, &string)) {
        push_string(L, string, scratch);
    } else if (kind == HIPPO_JSON_NUMBER && hippo_json_read_number(r, &number)) {
        push_number(L, number);
    } else if (kind == HIPPO_JSON_TRUE || kind == HIPPO_JSON_FALSE) {
        hippo_json_skip(r);
        lua_pushboolean(L, kind == HIPPO_JSON_TRUE);
    } else {
        hippo_json_skip(r);
        lua_pushlightuserdata(L, NULL);
    }
}

static hippo_status decode(lua_State *L, hippo_str text, int ready, hippo_error *error) {
    luaL_checkstack(L, 2, NULL);
    lua_pushnil(L); /* the value's place, below the scratch buffer */
    int place = lua_gettop(L);
    hippo_json_reader reader = hippo_json_reader_of(text);
    push_value(L, &reader, hippo_lua_scratch(L), ready);
    lua_replace(L, place);
    hippo_status status = hippo_json_finish(&reader, error);
    lua_closeslot(L, place + 1); /* before 5.4.5, lua_settop corrupts the heap if closing a slot moves the stack */
    lua_settop(L, status == HIPPO_OK ? place : place - 1);
    return status;
}

hippo_status hippo_lua_json_decode(lua_State *L, hippo_str text, hippo_error *error) {
    return decode(L, text, 0, error);
}

/* Encoding */

typedef struct {
    hippo_str text; /* borrowed from the table; NULL for an integer key */
    lua_Integer integer;
    int value; /* its place on the stack, from list_few_keys */
} table_key;

static int compare_keys(const void *left, const void *right) {
    const table_key *a = left, *b = right;
    if (a->text.data && b->text.data) return compare_str(a->text, b->text);
    if (a->text.data || b->text.data) return a->text.data ? 1 : -1;
    return (a->integer > b->integer) - (a->integer < b->integer);
}

static size_t count_keys(lua_State *L, int table) {
    size_t count = 0;
    for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) count++;
    return count;
}

static int push_member(lua_State *L, int table, table_key key) {
    if (!key.text.data) return lua_rawgeti(L, table, key.integer);
    hippo_lua_push_str(L, key.text);
    return lua_rawget(L, table);
}

enum { FEW_KEYS = 12 };

/* Lists a small object's keys, sorted, in one pass that leaves their values on the stack. False, with nothing left
 * there, if it has too many keys or one that is no string. */
static bool list_few_keys(lua_State *L, int table, table_key keys[FEW_KEYS], size_t *count) {
    int top = lua_gettop(L);
    if (!lua_checkstack(L, FEW_KEYS + 8)) return false;
    *count = 0;
    for (lua_pushnil(L); lua_next(L, table); lua_insert(L, -2)) {
        if (*count == FEW_KEYS || lua_type(L, -2) != LUA_TSTRING) {
            lua_settop(L, top);
            return false;
        }
        size_t at = (*count)++;
        table_key key = {.value = top + (int)*count};
        key.text.data = lua_tolstring(L, -2, &key.text.len);
        for (; at > 0 && compare_str(keys[at - 1].text, key.text) > 0; at--) keys[at] = keys[at - 1];
        keys[at] = key;
    }
    return true;
}

/* Lists an object's keys: those of its shape in order, then the others sorted. Pushes one value, which holds the list
 * when `few` is too small. */
static table_key *list_keys(lua_State *L, int table, hippo_str shape, table_key few[FEW_KEYS], size_t *count) {
    size_t total = count_keys(L, table), shaped = 0;
    table_key *keys = few;
    if (total > FEW_KEYS) {
        keys = lua_newuserdatauv(L, total * sizeof *keys, 0);
    } else {
        lua_pushnil(L);
    }
    for (hippo_str key; shaped < total && shape_next(&shape, &key); lua_pop(L, 1)) {
        keys[shaped] = (table_key){.text = key};
        if (push_member(L, table, keys[shaped]) != LUA_TNIL) shaped++;
    }
    *count = shaped;
    if (shaped == total) return keys;
    if (shaped) lua_createtable(L, 0, (int)shaped);
    int listed = shaped ? lua_gettop(L) : 0;
    for (size_t i = 0; i < shaped; i++) {
        hippo_lua_push_str(L, keys[i].text);
        lua_pushboolean(L, true);
        lua_rawset(L, listed);
    }
    for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
        table_key key = {0};
        if (lua_type(L, -2) == LUA_TSTRING) {
            key.text.data = lua_tolstring(L, -2, &key.text.len);
        } else if (lua_isinteger(L, -2)) {
            key.integer = lua_tointeger(L, -2);
        } else {
            luaL_error(L, "a %s cannot be a key in JSON", luaL_typename(L, -2));
        }
        bool known = listed && push_member(L, listed, key) != LUA_TNIL;
        if (listed) lua_pop(L, 1);
        if (!known && *count < total) keys[(*count)++] = key;
    }
    if (listed) lua_pop(L, 1);
    qsort(keys + shaped, *count - shaped, sizeof *keys, compare_keys);
    return keys;
}

static bool is_array(lua_State *L, int table, mark marked) {
    if (marked != MARK_NONE) return marked == MARK_ARRAY;
    bool has_first = lua_rawgeti(L, table, 1) != LUA_TNIL;
    lua_pop(L, 1);
    return has_first;
}

typedef struct {
    lua_State *L;
    hippo_buf *out;
    bool pretty;
} encoder;

static void write_value(const encoder *e, int depth);

static void write_indent(const encoder *e, int depth) {
    if (e->pretty) hippo_buf_printf(e->out, "\n%*s", depth * 2, "");
}

static void write_array(const encoder *e, int table, int depth) {
    lua_State *L = e->L;
    size_t count = count_keys(L, table);
    hippo_buf_add_char(e->out, '[');
    for (size_t i = 1; i <= count; i++) {
        if (lua_rawgeti(L, table, (lua_Integer)i) == LUA_TNIL) {
            luaL_error(L, "a list with named keys or gaps cannot be JSON; use hippo.null for a gap");
        }
        if (i > 1) hippo_buf_add_char(e->out, ',');
        write_indent(e, depth + 1);
        write_value(e, depth + 1);
    }
    if (count) write_indent(e, depth);
    hippo_buf_add_char(e->out, ']');
}

static void write_object(const encoder *e, int table, hippo_str shape, int depth) {
    table_key few[FEW_KEYS];
    size_t count;
    int top = lua_gettop(e->L);
    bool is_few = !shape.len && list_few_keys(e->L, table, few, &count);
    const table_key *keys = is_few ? few : list_keys(e->L, table, shape, few, &count);
    hippo_buf_add_char(e->out, '{');
    for (size_t i = 0; i < count; i++) {
        if (i > 0) hippo_buf_add_char(e->out, ',');
        write_indent(e, depth + 1);
        if (keys[i].text.data) {
            hippo_json_write_string(e->out, keys[i].text);
        } else {
            hippo_buf_printf(e->out, "\"" LUA_INTEGER_FMT "\"", keys[i].integer);
        }
        hippo_buf_add(e->out, ": ", e->pretty ? 2 : 1);
        if (is_few) {
            lua_pushvalue(e->L, keys[i].value);
        } else {
            push_member(e->L, table, keys[i]);
        }
        write_value(e, depth + 1);
    }
    if (count) write_indent(e, depth);
    hippo_buf_add_char(e->out, '}');
    lua_settop(e->L, top);
}

static void write_table(const encoder *e, int table, int depth) {
    lua_State *L = e->L;
    luaL_checkstack(L, 8, "nested too deep");
    hippo_str shape = {0};
    mark marked = mark_of(L, table, &shape);
    if (marked == MARK_RAW) {
        lua_rawgeti(L, table, 1);
        hippo_str text = hippo_lua_check_str(L, -1);
        hippo_buf_add(e->out, text.data, text.len);
        lua_pop(L, 1);
    } else if (depth == HIPPO_JSON_MAX_DEPTH) {
        luaL_error(L, "a table that contains itself, or is nested more than %d deep, cannot be JSON", depth);
    } else if (is_array(L, table, marked)) {
        write_array(e, table, depth);
    } else {
        write_object(e, table, shape, depth);
    }
}

/* Writes the value on top and pops it. */
static void write_value(const encoder *e, int depth) {
    lua_State *L = e->L;
    int type = lua_type(L, -1);
    if (type == LUA_TSTRING) {
        hippo_json_write_string(e->out, hippo_lua_check_str(L, -1));
    } else if (type == LUA_TTABLE) {
        write_table(e, lua_gettop(L), depth);
    } else if (lua_isinteger(L, -1)) {
        hippo_json_write_int(e->out, lua_tointeger(L, -1));
    } else if (type == LUA_TNUMBER) {
        if (!isfinite(lua_tonumber(L, -1))) luaL_error(L, "an infinite or undefined number cannot be JSON");
        hippo_json_write_double(e->out, lua_tonumber(L, -1));
    } else if (type == LUA_TBOOLEAN) {
        hippo_buf_add_text(e->out, lua_toboolean(L, -1) ? "true" : "false");
    } else if (type == LUA_TNIL || (type == LUA_TLIGHTUSERDATA && !lua_touserdata(L, -1))) {
        hippo_buf_add_text(e->out, "null");
    } else {
        luaL_error(L, "a %s cannot be JSON", lua_typename(L, type));
    }
    lua_pop(L, 1);
}

void hippo_lua_json_encode(lua_State *L, int index, hippo_buf *out) {
    luaL_checkstack(L, 1, NULL);
    lua_pushvalue(L, index);
    write_value(&(encoder){.L = L, .out = out}, 0);
}

/* The module */

static int l_encode(lua_State *L) {
    luaL_checkany(L, 1);
    bool pretty = lua_istable(L, 2) && hippo_lua_field_bool(L, 2, "pretty", false);
    encoder e = {.L = L, .out = hippo_lua_scratch(L), .pretty = pretty};
    lua_pushvalue(L, 1);
    write_value(&e, 0);
    hippo_lua_push_buf(L, e.out);
    return 1;
}

static int l_decode(lua_State *L) {
    hippo_error error;
    return hippo_lua_json_decode(L, hippo_lua_check_str(L, 1), &error) == HIPPO_OK ? 1 : hippo_lua_fail(L, &error);
}

static int l_decode_with(lua_State *L) {
    luaL_checktype(L, 2, LUA_TTABLE);
    hippo_error error;
    return decode(L, hippo_lua_check_str(L, 1), 2, &error) == HIPPO_OK ? 1 : hippo_lua_fail(L, &error);
}

static int l_valid(lua_State *L) {
    lua_pushboolean(L, hippo_json_valid(hippo_lua_check_str(L, 1)));
    return 1;
}

static int l_is_plain(lua_State *L) {
    hippo_str text = hippo_lua_check_str(L, 1);
    lua_pushboolean(L, hippo_json_scan_plain(text.data, text.data + text.len) == text.data + text.len);
    return 1;
}

static int l_array(lua_State *L) {
    if (lua_isnoneornil(L, 1)) {
        hippo_lua_json_new_array(L, 0);
        return 1;
    }
    luaL_checktype(L, 1, LUA_TTABLE);
    lua_settop(L, 1);
    push_marker(L, &ARRAY_KEY);
    lua_setmetatable(L, 1);
    return 1;
}

static int l_raw(lua_State *L) {
    luaL_checkstring(L, 1);
    lua_settop(L, 1);
    make_raw(L);
    return 1;
}

static const char *kind_of_table(lua_State *L) {
    static const char *const KINDS[] = {NULL, "null", "boolean", "boolean", "number", "string", "array", "object"};
    hippo_str shape;
    mark marked = mark_of(L, 1, &shape);
    if (marked != MARK_RAW) return is_array(L, 1, marked) ? "array" : "object";
    lua_rawgeti(L, 1, 1);
    hippo_json_reader reader = hippo_json_reader_of(hippo_lua_check_str(L, -1));
    return KINDS[hippo_json_peek(&reader)];
}

static int l_kind(lua_State *L) {
    switch (lua_type(L, 1)) {
    case LUA_TTABLE: lua_pushstring(L, kind_of_table(L)); break;
    case LUA_TLIGHTUSERDATA: lua_pushstring(L, lua_touserdata(L, 1) ? NULL : "null"); break;
    case LUA_TSTRING:
    case LUA_TNUMBER:
    case LUA_TBOOLEAN: lua_pushstring(L, luaL_typename(L, 1)); break;
    default: lua_pushnil(L); break;
    }
    return 1;
}

static int l_keys(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    hippo_str shape = {0};
    mark_of(L, 1, &shape);
    table_key few[FEW_KEYS];
    size_t count;
    const table_key *keys = list_keys(L, 1, shape, few, &count);
    hippo_lua_json_new_array(L, (int)count);
    for (size_t i = 0; i < count; i++) {
        if (keys[i].text.data) {
            hippo_lua_push_str(L, keys[i].text);
        } else {
            lua_pushinteger(L, keys[i].integer);
        }
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
}

static int l_order(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    luaL_checktype(L, 2, LUA_TTABLE);
    hippo_buf *shape = hippo_lua_scratch(L);
    hippo_buf_reserve(shape, 1);
    lua_newtable(L); /* the keys so far: a repeat would be written twice */
    for (lua_Integer i = 1; lua_rawgeti(L, 2, i) != LUA_TNIL; i++) {
        hippo_str key = hippo_lua_check_str(L, -1);
        lua_pushvalue(L, -1);
        if (lua_rawget(L, -3) == LUA_TNIL) shape_add(shape, key);
        lua_pop(L, 1);
        lua_pushboolean(L, true);
        lua_rawset(L, -3);
    }
    lua_pushvalue(L, 1);
    set_shape(L, shape, 0);
    return 1;
}

HIPPO_BINDING(json) {
    static const luaL_Reg FUNCTIONS[] = {
        {"encode", l_encode},
        {"decode", l_decode},
        {"valid", l_valid},
        {"array", l_array},
        {"raw", l_raw},
        {"kind", l_kind},
        {"keys", l_keys},
        {"order", l_order},
        {"is_plain", l_is_plain},
        {"decode_with", l_decode_with},
        {NULL, NULL},
    };
    luaL_newlib(L, FUNCTIONS);
    lua_pushlightuserdata(L, NULL);
    lua_setfield(L, -2, "null");
    return 1;
}

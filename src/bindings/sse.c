#include "net/sse.h"
#include "bindings/support.h"

enum { DEFAULT_MAX_BYTES = 32 << 20 };

/* Events wait in `queue`, each as three counted strings and a number, since Lua may not raise through the parser. */
typedef struct {
    hippo_sse sse;
    hippo_buf queue;
    bool spent;
} parser;

static void enqueue(hippo_buf *queue, hippo_str text) {
    hippo_buf_add(queue, &text.len, sizeof text.len);
    hippo_buf_add(queue, text.data, text.len);
}

static void on_event(const hippo_sse_event *event, void *data) {
    hippo_buf *queue = data;
    enqueue(queue, event->name.len ? event->name : HIPPO_STR("message"));
    enqueue(queue, event->data);
    enqueue(queue, event->id);
    hippo_buf_add(queue, &event->retry_ms, sizeof event->retry_ms);
}

static const char *set_next(lua_State *L, const char *at, const char *field, bool even_empty) {
    size_t len;
    memcpy(&len, at, sizeof len);
    if (len > 0 || even_empty) {
        lua_pushlstring(L, at + sizeof len, len);
        lua_setfield(L, -2, field);
    }
    return at + sizeof len + len;
}

static const char *push_event(lua_State *L, const char *at) {
    int64_t retry_ms;
    lua_createtable(L, 0, 4);
    at = set_next(L, at, "event", true);
    at = set_next(L, at, "data", true);
    at = set_next(L, at, "id", false);
    memcpy(&retry_ms, at, sizeof retry_ms);
    if (retry_ms > 0) {
        lua_pushinteger(L, retry_ms);
        lua_setfield(L, -2, "retry");
    }
    return at + sizeof retry_ms;
}

static const hippo_lua_class PARSER;

static int l_feed(lua_State *L) {
    parser *p = hippo_lua_check(L, 1, &PARSER);
    hippo_str bytes = hippo_lua_check_str(L, 2);
    hippo_error error;
    if (p->spent) return luaL_error(L, "feed: the parser has failed or is closed");
    hippo_buf_clear(&p->queue);
    p->spent = hippo_sse_feed(&p->sse, bytes, &error) != HIPPO_OK;
    if (p->spent) return hippo_lua_fail(L, &error);
    if (p->queue.failed) return luaL_error(L, "not enough memory");
    hippo_str queue = hippo_buf_str(&p->queue);
    lua_newtable(L);
    lua_Integer count = 0;
    for (const char *at = queue.data; at < queue.data + queue.len;) {
        at = push_event(L, at);
        lua_rawseti(L, -2, ++count);
    }
    return 1;
}

static int l_position(lua_State *L) {
    const parser *p = hippo_lua_check(L, 1, &PARSER);
    if (p->spent) return 0;
    p->sse.event.id.len ? hippo_lua_push_str(L, p->sse.event.id) : lua_pushnil(L);
    p->sse.event.retry_ms ? lua_pushinteger(L, p->sse.event.retry_ms) : lua_pushnil(L);
    return 2;
}

static void close_parser(void *object) {
    parser *p = object;
    hippo_sse_free(&p->sse);
    hippo_buf_free(&p->queue);
    p->spent = true;
}

static const luaL_Reg METHODS[] = {{"feed", l_feed}, {"position", l_position}, {NULL, NULL}};
static const hippo_lua_class PARSER = {"hippo.SseParser", METHODS, close_parser};

static int l_parser(lua_State *L) {
    lua_Integer max_bytes = luaL_optinteger(L, 1, DEFAULT_MAX_BYTES);
    luaL_argcheck(L, max_bytes > 0, 1, "expected a positive size");
    parser *p = hippo_lua_new(L, sizeof *p, &PARSER);
    p->sse = (hippo_sse){.on_event = on_event, .data = &p->queue, .max_bytes = (size_t)max_bytes};
    return 1;
}

HIPPO_BINDING(sse) {
    static const luaL_Reg FUNCTIONS[] = {{"parser", l_parser}, {NULL, NULL}};
    luaL_newlib(L, FUNCTIONS);
    return 1;
}

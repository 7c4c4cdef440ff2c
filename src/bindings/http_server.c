#include "net/http_server.h"
#include "bindings/room.h"

typedef struct {
    hippo_http_server *server;
    hippo_signal arrival;
} server_box;

typedef struct {
    hippo_exchange *exchange;
    hippo_signal change;
} exchange_box;

static const hippo_lua_class SERVER, EXCHANGE;

static void on_signal(void *signal) {
    hippo_signal_notify(signal);
}

/* Exchanges. One that was closed acts as if its client had left. */

static void close_exchange(void *object) {
    exchange_box *box = object;
    hippo_exchange_release(box->exchange);
    box->exchange = NULL;
    hippo_signal_notify(&box->change);
}

static hippo_exchange *check_exchange(lua_State *L) {
    return ((exchange_box *)hippo_lua_check(L, 1, &EXCHANGE))->exchange;
}

static void add_field(lua_State *L, int index, hippo_buf *headers) {
    if (!lua_isstring(L, index)) luaL_error(L, "headers: expected name = text pairs");
    lua_pushvalue(L, index); /* converting a key in place would derail lua_next */
    hippo_str text = hippo_lua_check_str(L, -1);
    if (strlen(text.data) != text.len) luaL_error(L, "headers: a name or value holds a NUL");
    hippo_buf_add(headers, text.data, text.len + 1);
    lua_pop(L, 1);
}

static int l_respond(lua_State *L) {
    hippo_exchange *exchange = check_exchange(L);
    lua_Integer status = luaL_checkinteger(L, 2);
    luaL_argcheck(L, status >= 200 && status <= 599, 2, "expected a status from 200 to 599");
    luaL_checktype(L, 3, LUA_TTABLE);
    bool whole = !lua_isnoneornil(L, 4);
    hippo_str body = whole ? hippo_lua_check_str(L, 4) : HIPPO_STR("");
    hippo_buf *headers = hippo_lua_scratch(L);
    for (lua_pushnil(L); lua_next(L, 3); lua_pop(L, 1)) {
        add_field(L, -2, headers);
        add_field(L, -1, headers);
    }
    if (!exchange) return 0;
    hippo_status result = HIPPO_NO_MEMORY;
    if (!headers->failed)
        result = hippo_exchange_respond(exchange, (unsigned)status, hippo_buf_str(headers), whole ? &body : NULL);
    if (result == HIPPO_OK) return 0;
    if (result == HIPPO_MISUSE) return luaL_error(L, "the response has already begun");
    return luaL_error(L, result == HIPPO_INVALID ? "headers: one is empty or holds a line break" : "not enough memory");
}

static int l_write(lua_State *L) {
    hippo_exchange *exchange = check_exchange(L);
    hippo_str bytes = hippo_lua_check_str(L, 2);
    lua_pushboolean(L, exchange && hippo_exchange_write(exchange, bytes));
    return 1;
}

static int l_finish(lua_State *L) {
    hippo_exchange *exchange = check_exchange(L);
    if (exchange) hippo_exchange_finish(exchange);
    return 0;
}

static int l_abort(lua_State *L) {
    hippo_exchange *exchange = check_exchange(L);
    if (exchange) hippo_exchange_abort(exchange);
    return 0;
}

static hippo_str body_of(const hippo_exchange *exchange) {
    return exchange ? hippo_exchange_request(exchange).body : HIPPO_STR("");
}

static int push_body(lua_State *L) {
    hippo_exchange *exchange = check_exchange(L);
    hippo_lua_push_str(L, body_of(exchange));
    if (exchange) hippo_exchange_discard_request(exchange);
    return 1;
}

static int l_take_body(lua_State *L) {
    return hippo_lua_with_room(L, body_of(check_exchange(L)).len, push_body);
}

static int l_state(lua_State *L) {
    hippo_exchange *exchange = check_exchange(L);
    lua_pushboolean(L, !exchange || hippo_exchange_closed(exchange));
    lua_pushboolean(L, !exchange || hippo_exchange_flushed(exchange));
    return 2;
}

static int after_change(lua_State *L, int status, lua_KContext unused) {
    (void)L, (void)status, (void)unused;
    return 0;
}

static int l_wait(lua_State *L) {
    exchange_box *box = hippo_lua_check(L, 1, &EXCHANGE);
    bool for_flush = lua_toboolean(L, 2);
    if (!box->exchange) return 0;
    hippo_exchange_watch(box->exchange, for_flush, on_signal, &box->change);
    return hippo_await(L, &box->change, hippo_lua_opt_timeout(L, 3), 0, after_change);
}

static const luaL_Reg EXCHANGE_METHODS[] = {
    {"respond", l_respond}, {"write", l_write}, {"finish", l_finish},       {"abort", l_abort},
    {"state", l_state},     {"wait", l_wait},   {"take_body", l_take_body}, {NULL, NULL},
};
static const hippo_lua_class EXCHANGE = {"hippo.Exchange", EXCHANGE_METHODS, close_exchange};

/* Servers */

static void close_server(void *object) {
    server_box *box = object;
    hippo_http_server_close(box->server);
    box->server = NULL;
    hippo_signal_notify(&box->arrival);
}

/* A repeated header is joined with commas, so that no check can see one value while another is used. */
static void push_headers(lua_State *L, hippo_str headers) {
    lua_createtable(L, 0, 8);
    for (const char *name = headers.data; name < headers.data + headers.len;) {
        const char *value = name + strlen(name) + 1;
        if (lua_getfield(L, -1, name) == LUA_TNIL)
            lua_pushstring(L, value);
        else
            lua_pushfstring(L, "%s, %s", lua_tostring(L, -1), value);
        lua_setfield(L, -3, name);
        lua_pop(L, 1);
        name = value + strlen(value) + 1;
    }
}

static int after_accept(lua_State *L, int status, lua_KContext unused) {
    (void)status, (void)unused;
    server_box *listener = hippo_lua_check(L, 1, &SERVER);
    exchange_box *box = lua_touserdata(L, 2);
    if (!listener->server) return 0;
    box->exchange = hippo_http_server_take(listener->server);
    if (!box->exchange) return hippo_await(L, &listener->arrival, HIPPO_FOREVER, 0, after_accept);
    hippo_http_incoming request = hippo_exchange_request(box->exchange);
    hippo_lua_push_str(L, request.method);
    hippo_lua_push_str(L, request.target);
    push_headers(L, request.headers);
    if (request.body.len >= HIPPO_LARGE_STRING_BYTES) return 4;
    hippo_lua_push_str(L, request.body);
    hippo_exchange_discard_request(box->exchange);
    return 5;
}

static int l_accept(lua_State *L) {
    lua_settop(L, 1);
    hippo_lua_new(L, sizeof(exchange_box), &EXCHANGE);
    return after_accept(L, LUA_OK, 0);
}

static int l_describe(lua_State *L) {
    static const hippo_http_server_info CLOSED;
    server_box *box = hippo_lua_check(L, 1, &SERVER);
    const hippo_http_server_info *info = box->server ? hippo_http_server_describe(box->server) : &CLOSED;
    lua_createtable(L, 0, 4);
    lua_pushstring(L, info->host);
    lua_setfield(L, -2, "host");
    lua_pushinteger(L, info->port);
    lua_setfield(L, -2, "port");
    lua_pushinteger(L, (lua_Integer)info->connections);
    lua_setfield(L, -2, "connections");
    lua_pushinteger(L, (lua_Integer)info->exchanges);
    lua_setfield(L, -2, "exchanges");
    return 1;
}

static const luaL_Reg SERVER_METHODS[] = {{"accept", l_accept}, {"describe", l_describe}, {NULL, NULL}};
static const hippo_lua_class SERVER = {"hippo.Listener", SERVER_METHODS, close_server};

static size_t field_between(lua_State *L, const char *name, int least, int most) {
    lua_Integer value = hippo_lua_field_int(L, 1, name, -1);
    if (value < least || value > most) luaL_error(L, "%s: expected a number from %d to %d", name, least, most);
    return (size_t)value;
}

static int l_listen(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    server_box *box = hippo_lua_new(L, sizeof *box, &SERVER);
    hippo_http_server_options options = {
        .host = hippo_lua_field_str(L, 1, "host").data,
        .port = (uint16_t)field_between(L, "port", 0, UINT16_MAX),
        .max_connections = field_between(L, "max_connections", 1, 1 << 20),
        .max_body_bytes = field_between(L, "max_body_bytes", 0, INT32_MAX),
        .max_upload_bytes = field_between(L, "max_upload_bytes", 0, INT32_MAX),
        .max_queued_bytes = field_between(L, "max_queued_bytes", 0, INT32_MAX),
        .request_timeout_ms = field_between(L, "request_timeout_ms", 1, INT32_MAX),
        .idle_timeout_ms = field_between(L, "idle_timeout_ms", 1, INT32_MAX),
        .on_arrival = on_signal,
        .data = &box->arrival,
    };
    luaL_argcheck(L, options.host, 1, "host: expected a string");
    hippo_error error;
    if (hippo_http_server_open(hippo_loop_of(L), &options, &box->server, &error) != HIPPO_OK)
        return hippo_lua_fail(L, &error);
    return 1;
}

HIPPO_BINDING(http_server) {
    static const luaL_Reg FUNCTIONS[] = {{"listen", l_listen}, {NULL, NULL}};
    luaL_newlib(L, FUNCTIONS);
    return 1;
}

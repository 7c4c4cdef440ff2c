#include "bindings/support.h"
#include "net/http_client.h"

typedef struct {
    hippo_http *http;
    hippo_signal changed;
    hippo_buf unread; /* of a streamed body */
    size_t max_bytes;
    hippo_error error;
    bool done, sent;
} transfer;

static const hippo_lua_class TRANSFER;

static void on_done(hippo_http *http, const hippo_error *error, void *data) {
    transfer *t = data;
    t->done = true;
    t->sent = hippo_http_was_sent(http);
    if (error) t->error = *error;
    hippo_signal_notify(&t->changed);
}

static void close_transfer(void *object) {
    transfer *t = object;
    if (t->http && t->error.status == HIPPO_OK) hippo_fail(&t->error, HIPPO_CANCELLED, "the request was closed");
    if (t->http) on_done(t->http, NULL, t);
    hippo_http_free(t->http);
    t->http = NULL;
    hippo_buf_free(&t->unread);
}

static void on_data(hippo_http *http, hippo_str bytes, void *data) {
    (void)http;
    transfer *t = data;
    hippo_buf_add(&t->unread, bytes.data, bytes.len);
    if (t->unread.failed || t->unread.len > t->max_bytes) {
        hippo_fail(&t->error, HIPPO_TOO_LARGE, "more than %zu bytes of the response were left unread", t->max_bytes);
        close_transfer(t);
    }
    hippo_signal_notify(&t->changed);
}

hippo_status hippo_lua_add_headers(lua_State *L, int index, hippo_buf *headers, hippo_error *error) {
    index = lua_absindex(L, index);
    luaL_checktype(L, index, LUA_TTABLE);
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
        if (lua_type(L, -2) != LUA_TSTRING || !lua_isstring(L, -1))
            luaL_error(L, "headers: expected name = text pairs");
        hippo_status status =
            hippo_http_add_header(headers, hippo_lua_check_str(L, -2), hippo_lua_check_str(L, -1), error);
        if (status != HIPPO_OK) {
            lua_pop(L, 2);
            return status;
        }
    }
    return HIPPO_OK;
}

static uint64_t field_limit(lua_State *L, const char *name) {
    lua_Integer limit = hippo_lua_field_int(L, 1, name, 0);
    if (limit < 0) luaL_error(L, "%s: cannot be negative", name);
    return (uint64_t)limit;
}

static int l_start(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    hippo_str url = hippo_lua_field_str(L, 1, "url"), body = hippo_lua_field_str(L, 1, "body");
    if (!url.data || strlen(url.data) != url.len) return luaL_error(L, "url: expected text without NUL");
    hippo_buf *headers = hippo_lua_scratch(L);
    hippo_error error;
    if (lua_getfield(L, 1, "headers") != LUA_TNIL && hippo_lua_add_headers(L, -1, headers, &error) != HIPPO_OK) {
        return hippo_lua_fail(L, &error);
    }
    transfer *t = hippo_lua_new(L, sizeof *t, &TRANSFER);
    t->max_bytes = (size_t)hippo_lua_field_int(L, 1, "max_bytes", 64 << 20);
    hippo_http_request request = {
        .method = hippo_lua_field_str(L, 1, "method").data,
        .url = url.data,
        .headers = hippo_buf_str(headers),
        .body = &body,
        .body_count = body.data ? 1 : 0,
        .proxy = hippo_lua_field_str(L, 1, "proxy").data,
        .ca_file = hippo_lua_field_str(L, 1, "ca_file").data,
        .connect_timeout_ms = field_limit(L, "connect_timeout_ms"),
        .first_byte_timeout_ms = field_limit(L, "first_byte_timeout_ms"),
        .idle_timeout_ms = field_limit(L, "idle_timeout_ms"),
        .timeout_ms = field_limit(L, "timeout_ms"),
        .max_bytes = t->max_bytes,
        .repeatable = hippo_lua_field_bool(L, 1, "repeatable", false),
        .on_data = hippo_lua_field_bool(L, 1, "stream", false) ? on_data : NULL,
        .on_done = on_done,
        .data = t,
    };
    return hippo_http_start(hippo_loop_of(L), &request, &t->http, &error) == HIPPO_OK ? 1 : hippo_lua_fail(L, &error);
}

static int push_failure(lua_State *L, const transfer *t) {
    hippo_lua_fail(L, &t->error);
    lua_pushboolean(L, t->sent);
    lua_setfield(L, -2, "sent");
    return 2;
}

/* Repeated headers are joined with commas. */
static void push_headers(lua_State *L, const hippo_http *http) {
    lua_newtable(L);
    for (hippo_str rest = hippo_http_headers(http), name, value; hippo_http_next_header(&rest, &name, &value);) {
        hippo_lua_push_str(L, name);
        lua_pushvalue(L, -1);
        bool repeated = lua_rawget(L, -3) != LUA_TNIL;
        if (!repeated) lua_pop(L, 1);
        if (repeated) lua_pushliteral(L, ", ");
        hippo_lua_push_str(L, value);
        lua_concat(L, repeated ? 3 : 1);
        lua_rawset(L, -3);
    }
}

static int await_response(lua_State *L, int status, lua_KContext whole) {
    (void)status;
    transfer *t = hippo_lua_check(L, 1, &TRANSFER);
    bool begun = !whole && t->http && hippo_http_status(t->http);
    if (!t->done && !begun) return hippo_await(L, &t->changed, HIPPO_FOREVER, whole, await_response);
    if (!begun && t->error.status != HIPPO_OK) return push_failure(L, t);
    lua_pushinteger(L, hippo_http_status(t->http));
    push_headers(L, t->http);
    hippo_lua_push_str(L, hippo_http_body(t->http));
    return 3;
}

static int l_wait(lua_State *L) {
    return await_response(L, LUA_OK, true);
}

static int l_head(lua_State *L) {
    return await_response(L, LUA_OK, false);
}

static int await_bytes(lua_State *L, int status, lua_KContext unused) {
    (void)status;
    transfer *t = hippo_lua_check(L, 1, &TRANSFER);
    if (t->unread.len) {
        hippo_lua_push_buf(L, &t->unread);
        t->unread.len = 0;
        return 1;
    }
    if (!t->done) return hippo_await(L, &t->changed, HIPPO_FOREVER, unused, await_bytes);
    if (t->error.status != HIPPO_OK) return push_failure(L, t);
    lua_pushnil(L);
    return 1;
}

static int l_read(lua_State *L) {
    return await_bytes(L, LUA_OK, 0);
}

static const luaL_Reg METHODS[] = {{"wait", l_wait}, {"head", l_head}, {"read", l_read}, {NULL, NULL}};
static const hippo_lua_class TRANSFER = {"hippo.Transfer", METHODS, close_transfer};

HIPPO_BINDING(http) {
    static const luaL_Reg FUNCTIONS[] = {{"start", l_start}, {NULL, NULL}};
    luaL_newlib(L, FUNCTIONS);
    return 1;
}

#include "net/nats.h"
#include "bindings/support.h"

#ifdef HIPPO_NATS_SONAME
typedef struct {
    hippo_nats *nats;
    hippo_signal changed;
} connection;

static const hippo_lua_class CONNECTION;

static void on_event(void *data) {
    hippo_signal_notify(&((connection *)data)->changed);
}

static void close_connection(void *data) {
    connection *c = data;
    hippo_nats_close(c->nats);
    c->nats = NULL;
    on_event(c);
}

static hippo_nats *check_open(lua_State *L) {
    connection *c = hippo_lua_check(L, 1, &CONNECTION);
    if (!c->nats) luaL_error(L, "the NATS connection is closed");
    return c->nats;
}

static int push_outcome(lua_State *L, hippo_status status, const hippo_error *error) {
    if (status) return hippo_lua_fail(L, error);
    lua_pushboolean(L, true);
    return 1;
}

static int l_publish(lua_State *L) {
    hippo_nats *nats = check_open(L);
    hippo_nats_message message = {
        .subject = luaL_checkstring(L, 2),
        .data = hippo_lua_check_str(L, 3),
        .reply = luaL_optstring(L, 4, NULL),
    };
    if (!lua_isnoneornil(L, 5)) {
        luaL_checktype(L, 5, LUA_TTABLE);
        lua_pushnil(L);
        for (int n = 0; lua_next(L, 5); n++, lua_pop(L, 1)) {
            luaL_argcheck(L, n < HIPPO_NATS_MAX_HEADERS, 5, "too many headers");
            luaL_argcheck(L, lua_type(L, -2) == LUA_TSTRING && lua_type(L, -1) == LUA_TSTRING, 5, "expected strings");
            message.headers[n][0] = lua_tostring(L, -2);
            message.headers[n][1] = lua_tostring(L, -1);
        }
    }
    hippo_error error;
    return push_outcome(L, hippo_nats_publish(nats, &message, &error), &error);
}

static int l_subscribe(lua_State *L) {
    hippo_nats *nats = check_open(L);
    const char *subject = luaL_checkstring(L, 3), *queue = luaL_optstring(L, 4, NULL);
    hippo_error error;
    return push_outcome(L, hippo_nats_subscribe(nats, luaL_checkinteger(L, 2), subject, queue, &error), &error);
}

static int l_unsubscribe(lua_State *L) {
    hippo_error error;
    return push_outcome(L, hippo_nats_unsubscribe(check_open(L), luaL_checkinteger(L, 2), &error), &error);
}

static int l_drain(lua_State *L) {
    hippo_error error;
    return push_outcome(L, hippo_nats_drain(check_open(L), luaL_checkinteger(L, 2), &error), &error);
}

static int l_flush(lua_State *L) {
    hippo_error error;
    return push_outcome(L, hippo_nats_flush(check_open(L), luaL_checkinteger(L, 2), &error), &error);
}

static int next_event(lua_State *L, int status, lua_KContext unused) {
    static const char *const TYPES[] = {"connected", "message", "flushed", "problem", "closed"};
    (void)status, (void)unused;
    connection *c = hippo_lua_check(L, 1, &CONNECTION);
    if (!c->nats) return 0;
    const hippo_nats_event *event = hippo_nats_peek(c->nats);
    if (!event) return hippo_await(L, &c->changed, HIPPO_FOREVER, 0, next_event);
    lua_pushstring(L, TYPES[event->type]);
    if (event->type == HIPPO_NATS_CLOSED) {
        lua_pushstring(L, hippo_status_name((hippo_status)event->number));
    } else {
        lua_pushinteger(L, event->number);
    }
    hippo_lua_push_str(L, event->data);
    hippo_lua_push_str(L, event->subject);
    hippo_lua_push_str(L, event->reply);
    lua_pushinteger(L, event->status);
    hippo_nats_pop(c->nats);
    return 6;
}

static int l_next(lua_State *L) {
    return next_event(L, LUA_OK, 0);
}

static const luaL_Reg METHODS[] = {
    {"publish", l_publish}, {"subscribe", l_subscribe}, {"unsubscribe", l_unsubscribe},
    {"flush", l_flush},     {"next", l_next},           {"drain", l_drain},
    {NULL, NULL},
};
static const hippo_lua_class CONNECTION = {"hippo.NatsConnection", METHODS, close_connection};

static int l_open(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    hippo_nats_options options = {
        .servers = hippo_lua_field_str(L, 1, "servers").data,
        .name = hippo_lua_field_str(L, 1, "name").data,
        .credentials_file = hippo_lua_field_str(L, 1, "credentials_file").data,
        .tls = hippo_lua_field_bool(L, 1, "tls", false),
        .ca_file = hippo_lua_field_str(L, 1, "ca_file").data,
        .certificate_file = hippo_lua_field_str(L, 1, "certificate_file").data,
        .key_file = hippo_lua_field_str(L, 1, "key_file").data,
        .timeout_ms = hippo_lua_field_int(L, 1, "timeout_ms", 2000),
        .ping_ms = hippo_lua_field_int(L, 1, "ping_ms", 3000),
    };
    luaL_argcheck(L, options.servers, 1, "servers: expected string");
    connection *c = hippo_lua_new(L, sizeof *c, &CONNECTION);
    hippo_error error;
    return hippo_nats_open(hippo_loop_of(L), &options, on_event, c, &c->nats, &error) ? hippo_lua_fail(L, &error) : 1;
}
#else
static int l_open(lua_State *L) {
    hippo_error error;
    hippo_fail(&error, HIPPO_UNSUPPORTED, "this build has no network: install libnats-dev and build again");
    return hippo_lua_fail(L, &error);
}
#endif

HIPPO_BINDING(nats) {
    static const luaL_Reg FUNCTIONS[] = {{"open", l_open}, {NULL, NULL}};
    luaL_newlib(L, FUNCTIONS);
    return 1;
}

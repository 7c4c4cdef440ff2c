/* A call to a tool, hook or model of the host's, as the Lua that waits for it sees it. */
#include "bindings/support.h"
#include "engine/host_function.h"

static const hippo_lua_class CALL;

static void set_text(lua_State *L, const char *name, const hippo_buf *text) {
    hippo_lua_push_buf(L, text);
    lua_setfield(L, -2, name);
}

static void set_integer(lua_State *L, const char *name, int64_t number) {
    lua_pushinteger(L, number);
    lua_setfield(L, -2, name);
}

void hippo_lua_push_host_function(lua_State *L, const hippo_host_function *function) {
    lua_createtable(L, 0, 4);
    set_integer(L, "id", (int64_t)function->id);
    set_text(L, "definition", &function->definition);
    lua_pushstring(L, function->kind);
    lua_setfield(L, -2, "kind");
    lua_pushstring(L, function->name);
    lua_setfield(L, -2, "name");
}

static void close_call(void *object) {
    hippo_call **box = object, *call = *box;
    *box = NULL;
    if (call) hippo_call_abandon(call);
}

static hippo_call *check_call(lua_State *L) {
    hippo_call *call = *(hippo_call **)hippo_lua_check(L, 1, &CALL);
    luaL_argcheck(L, call, 1, "the call is closed");
    return call; /* NOLINT: luaL_argcheck does not return for NULL */
}

/* The host no longer touches a call that is done, so its fields need no lock. */
static int await_outcome(lua_State *L, int status, lua_KContext unused) {
    (void)status;
    hippo_call *call = check_call(L);
    if (!call->done) return hippo_await(L, &call->changed, HIPPO_FOREVER, unused, await_outcome);
    lua_createtable(L, 0, 6);
    set_text(L, "result", &call->result);
    set_text(L, "calls", &call->news.calls);
    set_text(L, "vectors", &call->news.vectors);
    set_integer(L, "input", call->news.input_tokens);
    set_integer(L, "output", call->news.output_tokens);
    lua_pushstring(L, call->status == HIPPO_OK ? NULL : hippo_status_name(call->status));
    lua_setfield(L, -2, "failure");
    return 1;
}

static int l_wait(lua_State *L) {
    return await_outcome(L, LUA_OK, 0);
}

static int take_text(lua_State *L, int status, lua_KContext has_waited) {
    (void)status;
    hippo_call *call = check_call(L);
    pthread_mutex_lock(&call->lock);
    bool has_news = call->news.text.len + call->news.thinking.len > 3; /* so at least one whole character */
    pthread_mutex_unlock(&call->lock);
    if (!call->done && !has_news && !has_waited) {
        return hippo_await(L, &call->changed, hippo_lua_opt_timeout(L, 2), true, take_text);
    }
    hippo_buf *text = hippo_lua_scratch(L), *thinking = hippo_lua_scratch(L);
    hippo_call_take_text(call, text, thinking);
    hippo_lua_push_buf(L, text);
    hippo_lua_push_buf(L, thinking);
    lua_pushboolean(L, call->done);
    return 3;
}

static int l_read(lua_State *L) {
    return take_text(L, LUA_OK, false);
}

static const luaL_Reg METHODS[] = {{"wait", l_wait}, {"read", l_read}, {NULL, NULL}};
static const hippo_lua_class CALL = {"hippo.HostCall", METHODS, close_call};

int hippo_lua_call_host(lua_State *L, const hippo_list *list, int index) {
    uint64_t id = (uint64_t)luaL_checkinteger(L, index);
    hippo_str arguments = hippo_lua_check_str(L, index + 1), context = hippo_lua_check_str(L, index + 2);
    hippo_call **box = hippo_lua_new(L, sizeof(hippo_call *), &CALL);
    hippo_host_function *function = list ? hippo_host_function_find(list, NULL, NULL, id) : NULL;
    if (!function) return luaL_error(L, "the host has removed it");
    *box = hippo_call_start(hippo_loop_of(L), function, arguments, context);
    return *box ? 1 : luaL_error(L, "not enough memory");
}

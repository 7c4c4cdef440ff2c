/* A request as its method sees it. Once the request is done, the methods do nothing. */
#include "engine/request.h"
#include "bindings/agent.h"
#include "bindings/offload.h"
#include "bindings/room.h"

#include <stdlib.h>

static const hippo_lua_class REQUEST;

hippo_request *hippo_request_check(lua_State *L, int index) {
    return *(hippo_request **)hippo_lua_check(L, index, &REQUEST);
}

void hippo_lua_push_request(lua_State *L) {
    hippo_lua_new(L, sizeof(hippo_request *), &REQUEST);
}

static void push_signal(lua_State *L, hippo_request_signal signal) {
    lua_pushstring(L, signal == HIPPO_CANCEL ? "cancel" : signal == HIPPO_STOP ? "stop" : NULL);
}

int hippo_lua_signal_request(lua_State *L) {
    const hippo_task *task = lua_touserdata(L, 1);
    lua_rawgeti(L, LUA_REGISTRYINDEX, task->pin);
    lua_getiuservalue(L, -1, 2);
    lua_getiuservalue(L, -1, 1);
    push_signal(L, ((const hippo_request *)task->data)->signal);
    lua_call(L, 1, 0);
    return 0;
}

static int l_on_signal(lua_State *L) {
    hippo_request *request = hippo_request_check(L, 1);
    luaL_checktype(L, 2, LUA_TFUNCTION);
    lua_settop(L, 2);
    lua_setiuservalue(L, 1, 1);
    if (request) request->handles_signals = true;
    return 0;
}

static int l_signal(lua_State *L) {
    const hippo_request *request = hippo_request_check(L, 1);
    push_signal(L, request ? request->signal : HIPPO_CANCEL);
    return 1;
}

static int l_emit(lua_State *L) {
    const hippo_request *request = hippo_request_check(L, 1);
    luaL_checktype(L, 2, LUA_TTABLE);
    if (!request || !request->on_event) return 0;
    hippo_lua_emit(L, 2, request->on_event, request->data);
    return 0;
}

static int l_delta(lua_State *L) {
    hippo_request *request = hippo_request_check(L, 1);
    hippo_request_delta(request, lua_toboolean(L, 4), (int)luaL_checkinteger(L, 3), hippo_lua_check_str(L, 2));
    return 0;
}

static int l_label(lua_State *L) {
    hippo_request *request = hippo_request_check(L, 1);
    hippo_str conversation = hippo_lua_check_str(L, 2);
    lua_Integer turn_id = luaL_checkinteger(L, 3);
    if (!request) return 0;
    free(request->conversation);
    request->conversation = hippo_str_copy(conversation);
    request->turn_id = turn_id;
    return request->conversation ? 0 : luaL_error(L, "not enough memory");
}

static int await_lane(lua_State *L, int status, lua_KContext unused) {
    (void)status;
    hippo_request *request = hippo_request_check(L, 1);
    if (request && request->lane && !hippo_request_is_admitted(request)) {
        return hippo_await(L, &request->admitted, HIPPO_FOREVER, unused, await_lane);
    }
    lua_pushboolean(L, request && request->lane);
    return 1;
}

static int l_enter(lua_State *L) {
    hippo_request *request = hippo_request_check(L, 1);
    const char *user = luaL_optstring(L, 2, NULL), *conversation = luaL_checkstring(L, 3);
    if (request && !request->lane && !request->refused && !request->signal) {
        if (hippo_request_join_lane(request, user, conversation) == HIPPO_NO_MEMORY)
            return luaL_error(L, "not enough memory");
    }
    return await_lane(L, LUA_OK, 0);
}

typedef struct {
    hippo_offload base;
    hippo_str json;
    hippo_buf copy;
} holding;

static void copy_result(hippo_offload *work) {
    holding *h = (holding *)work;
    hippo_buf_add(&h->copy, h->json.data, h->json.len);
}

static int hand_over_result(lua_State *L, hippo_offload *work) {
    holding *h = (holding *)work;
    hippo_request *request = hippo_request_check(L, 1);
    if (!request || h->copy.failed) return 0;
    hippo_buf_free(&request->json);
    request->json = h->copy;
    request->holds_result = true;
    h->copy = (hippo_buf){0};
    lua_pushboolean(L, true);
    return 1;
}

static void release_result(hippo_offload *work) {
    hippo_buf_free(&((holding *)work)->copy);
}

static int l_hold_result(lua_State *L) {
    static const hippo_offload_class HOLD = {copy_result, hand_over_result, release_result};
    hippo_str json = hippo_lua_check_str(L, 2);
    if (json.len < HIPPO_LARGE_STRING_BYTES) return 0;
    holding *h = hippo_offload_new(L, sizeof *h, &HOLD);
    h->json = json;
    return hippo_offload_start(L, &h->base);
}

static const luaL_Reg METHODS[] = {
    {"on_signal", l_on_signal},
    {"signal", l_signal},
    {"emit", l_emit},
    {"delta", l_delta},
    {"label", l_label},
    {"enter", l_enter},
    {"take_enclosure", hippo_lua_take_enclosure},
    {"hold_result", l_hold_result},
    {NULL, NULL},
};
static const hippo_lua_class REQUEST = {"hippo.Request", METHODS, NULL};

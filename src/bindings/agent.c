/* Agents as a Lua host sees them: handles, and requests in progress. */
#include "bindings/agent.h"

#include "base/json.h"
#include "bindings/room.h"

/* Events */

void hippo_lua_emit(lua_State *L, int index, void (*on_event)(const hippo_event *, void *), void *data) {
    hippo_event event = {
        .type = hippo_lua_field_str(L, index, "type").data,
        .conversation = hippo_lua_field_str(L, index, "conversation").data,
        .turn_id = hippo_lua_field_int(L, index, "turn_id", 0),
        .round = (int)hippo_lua_field_int(L, index, "round", 0),
    };
    luaL_argcheck(L, event.type, index, "an event needs a type");
    hippo_buf *json = hippo_lua_scratch(L);
    hippo_lua_json_encode(L, index, json);
    if (json->failed) luaL_error(L, "not enough memory");
    hippo_event_deliver(on_event, data, event, (hippo_str){hippo_buf_text(json), json->len});
}

static void push_event(lua_State *L, const hippo_event *event) {
    hippo_error error;
    if (!event->delta) {
        hippo_str json = ((const hippo_event_source *)event)->json;
        if (hippo_lua_json_decode(L, json, &error) != HIPPO_OK) luaL_error(L, "an event: %s", error.message);
        return;
    }
    lua_createtable(L, 0, 5);
    lua_pushstring(L, event->type);
    lua_setfield(L, -2, "type");
    lua_pushlstring(L, event->delta, event->delta_len);
    lua_setfield(L, -2, "delta");
    lua_pushinteger(L, event->round);
    lua_setfield(L, -2, "round");
    lua_pushstring(L, event->conversation);
    lua_setfield(L, -2, "conversation");
    lua_pushinteger(L, event->turn_id);
    lua_setfield(L, -2, "turn_id");
}

/* A Lua function that hears events. */
typedef struct {
    hippo_vm *vm;
    int function; /* a registry reference; 0 for none */
    const hippo_event *event;
} listener;

static int l_call_listener(lua_State *L) {
    const listener *to = lua_touserdata(L, 1);
    lua_rawgeti(L, LUA_REGISTRYINDEX, to->function);
    push_event(L, to->event);
    lua_call(L, 1, 0);
    return 0;
}

static hippo_status tell(const listener *to, const hippo_event *event, hippo_error *error) {
    listener call = {to->vm, to->function, event};
    return hippo_vm_call(to->vm, l_call_listener, &call, error);
}

static void unreference(hippo_vm *vm, int *reference) {
    if (*reference && !vm->closing && lua_checkstack(vm->L, 2)) luaL_unref(vm->L, LUA_REGISTRYINDEX, *reference);
    *reference = 0;
}

static int reference_of(lua_State *L, int index) {
    lua_pushvalue(L, index);
    return luaL_ref(L, LUA_REGISTRYINDEX);
}

/* Requests in progress */

typedef struct {
    hippo_request *request; /* NULL once done */
    listener events;
    int pin;
    int enclosures; /* a registry reference to a list of strings; 0 for none */
    hippo_signal ended;
    hippo_buf json;
    bool failed, listener_failed;
} pending;

static const hippo_lua_class PENDING;

static void keep_error(pending *p, const hippo_error *error) {
    hippo_buf_clear(&p->json);
    hippo_buf_printf(&p->json, "{\"code\":\"%s\",\"message\":", hippo_status_name(error->status));
    hippo_json_write_string(&p->json, hippo_str_of(error->message));
    hippo_buf_add_char(&p->json, '}');
    p->failed = true;
}

/* A listener's error stops the request, and is raised to whoever waits for it. */
static void on_request_event(const hippo_event *event, void *data) {
    pending *p = data;
    hippo_error error;
    if (p->listener_failed || tell(&p->events, event, &error) == HIPPO_OK || !p->request) return;
    p->listener_failed = true;
    keep_error(p, &error);
    hippo_request_send_signal(p->request, HIPPO_STOP);
}

static void on_request_done(const hippo_error *error, hippo_str json, void *data) {
    pending *p = data;
    hippo_buf *held = p->request && !error ? &p->request->json : NULL;
    p->request = NULL;
    if (!p->listener_failed) {
        p->failed = error != NULL;
        if (held) { /* a result may be megabytes, and the request has no more use for it */
            p->json = *held;
            *held = (hippo_buf){0};
        } else {
            hippo_buf_add(&p->json, json.data, json.len);
        }
        if (error && !json.len) keep_error(p, error);
    }
    hippo_signal_notify(&p->ended);
    unreference(p->events.vm, &p->events.function);
    unreference(p->events.vm, &p->enclosures);
    unreference(p->events.vm, &p->pin);
}

static void close_pending(void *object) {
    static const hippo_error CLOSED = {HIPPO_CANCELLED, "the request was cancelled"};
    pending *p = object;
    if (p->request) {
        p->request->on_event = NULL;
        p->request->on_done = NULL;
        hippo_request_send_signal(p->request, HIPPO_CANCEL);
        on_request_done(&CLOSED, HIPPO_STR(""), p);
    }
    hippo_buf_free(&p->json);
}

static int await_result(lua_State *L, int status, lua_KContext unused) {
    pending *p = hippo_lua_check(L, 1, &PENDING);
    if (p->request && status == HIPPO_AWAIT_TIMED_OUT) return 0;
    if (p->request) return hippo_await(L, &p->ended, hippo_lua_opt_timeout(L, 2), unused, await_result);
    hippo_error error;
    if (p->json.failed) return luaL_error(L, "not enough memory");
    if (hippo_lua_json_decode(L, hippo_buf_str(&p->json), &error) != HIPPO_OK) {
        hippo_fail(&error, HIPPO_CANCELLED, "the request was cancelled");
        return hippo_lua_fail(L, &error);
    }
    if (!p->failed) return 1;
    hippo_lua_push_error(L, "", "");
    lua_getmetatable(L, -1);
    lua_setmetatable(L, -3);
    lua_pop(L, 1);
    if (p->listener_failed) return lua_error(L);
    lua_pushnil(L);
    lua_insert(L, -2);
    return 2;
}

static int l_pending_wait(lua_State *L) {
    return await_result(L, LUA_OK, 0);
}

static int push_result_text(lua_State *L) {
    hippo_lua_push_buf(L, &((pending *)hippo_lua_check(L, 1, &PENDING))->json);
    return 1;
}

static int await_large_result(lua_State *L, int status, lua_KContext unused) {
    (void)status;
    pending *p = hippo_lua_check(L, 1, &PENDING);
    if (p->request) return hippo_await(L, &p->ended, HIPPO_FOREVER, unused, await_large_result);
    if (p->failed || p->json.len < HIPPO_LARGE_STRING_BYTES) return 0;
    return hippo_lua_with_room(L, p->json.len, push_result_text);
}

static int l_pending_large_result(lua_State *L) {
    return await_large_result(L, LUA_OK, 0);
}

static int signal_pending(lua_State *L, hippo_request_signal signal) {
    const pending *p = hippo_lua_check(L, 1, &PENDING);
    if (p->request) hippo_request_send_signal(p->request, signal);
    lua_pushboolean(L, p->request != NULL);
    return 1;
}

static int l_pending_stop(lua_State *L) {
    return signal_pending(L, HIPPO_STOP);
}

static int l_pending_cancel(lua_State *L) {
    return signal_pending(L, HIPPO_CANCEL);
}

static int l_pending_done(lua_State *L) {
    lua_pushboolean(L, !((const pending *)hippo_lua_check(L, 1, &PENDING))->request);
    return 1;
}

static const luaL_Reg PENDING_METHODS[] = {
    {"wait", l_pending_wait}, {"large_result", l_pending_large_result},
    {"stop", l_pending_stop}, {"cancel", l_pending_cancel},
    {"done", l_pending_done}, {NULL, NULL},
};
static const hippo_lua_class PENDING = {"hippo.Pending", PENDING_METHODS, close_pending};

int hippo_lua_submit(lua_State *L, hippo_agent *agent) {
    lua_settop(L, 7);
    hippo_request_options options = {
        .method = luaL_checkstring(L, 2),
        .args = HIPPO_STR("{}"),
        .user = luaL_optstring(L, 5, NULL),
        .conversation = luaL_optstring(L, 6, NULL),
        .on_event = lua_isnil(L, 4) ? NULL : on_request_event,
        .on_done = on_request_done,
    };
    if (!lua_isnil(L, 3)) {
        hippo_buf *args = hippo_lua_scratch(L);
        hippo_lua_json_encode(L, 3, args);
        if (args->failed) return luaL_error(L, "not enough memory");
        options.args = hippo_buf_str(args);
    }
    pending *p = options.data = hippo_lua_new(L, sizeof *p, &PENDING);
    p->events.vm = hippo_vm_of(L);
    if (options.on_event) p->events.function = reference_of(L, 4);
    if (lua_istable(L, 7)) p->enclosures = reference_of(L, 7);
    p->pin = reference_of(L, -1); /* a request that nobody waits for goes on */
    hippo_error error = {HIPPO_CANCELLED, "the agent is closed"};
    if (!agent || hippo_request_submit(agent, &options, &p->request, &error) != HIPPO_OK) {
        on_request_done(&error, HIPPO_STR(""), p);
    }
    return 1;
}

/* Enclosures are strings too large to be copied with a request's JSON. They stay in the submitter's state until the
 * request's method takes them. */

/* Pushes the list in the submitter's state, and returns that state. NULL if there is no list, or no submitter. */
static lua_State *push_enclosures(const hippo_request *request) {
    const pending *p = request && request->on_done == on_request_done ? request->data : NULL;
    if (!p || !p->enclosures || p->events.vm->closing || !lua_checkstack(p->events.vm->L, 2)) return NULL;
    lua_rawgeti(p->events.vm->L, LUA_REGISTRYINDEX, p->enclosures);
    return p->events.vm->L;
}

/* The enclosure that the arguments name, if a C host gave it. */
static hippo_buf *find_host_enclosure(lua_State *L) {
    const hippo_request *request = hippo_request_check(L, 1);
    lua_Integer number = luaL_checkinteger(L, 2);
    hippo_enclosures *all = request ? request->enclosures : NULL;
    return all && number >= 1 && (lua_Unsigned)number <= all->count ? &all->items[number - 1] : NULL;
}

/* The enclosure that the arguments name, borrowed from its list. Its `data` is NULL if there is none. */
static hippo_str find_enclosure(lua_State *L) {
    const hippo_buf *given = find_host_enclosure(L);
    if (given) return (hippo_str){given->data, given->len};
    lua_Integer number = luaL_checkinteger(L, 2);
    lua_State *owner = push_enclosures(hippo_request_check(L, 1));
    hippo_str found = {0};
    if (!owner) return found;
    if (lua_rawgeti(owner, -1, number) == LUA_TSTRING) found.data = lua_tolstring(owner, -1, &found.len);
    lua_pop(owner, 2);
    return found;
}

static int push_enclosure(lua_State *L) {
    hippo_str found = find_enclosure(L);
    if (!found.data) return 0;
    hippo_lua_push_str(L, found);
    hippo_buf *given = find_host_enclosure(L);
    if (given) hippo_buf_free(given);
    lua_Integer number = luaL_checkinteger(L, 2);
    lua_State *owner = push_enclosures(hippo_request_check(L, 1));
    if (!owner) return 1;
    lua_pushnil(owner);
    lua_rawseti(owner, -2, number); /* the key exists, so this cannot raise */
    lua_pop(owner, 1);
    return 1;
}

int hippo_lua_take_enclosure(lua_State *L) {
    return hippo_lua_with_room(L, find_enclosure(L).len, push_enclosure);
}

int hippo_lua_signal_agent(lua_State *L, hippo_agent *agent) {
    static const char *const NAMES[] = {"stop", "cancel", NULL};
    hippo_request_signal signal = luaL_checkoption(L, 2, NULL, NAMES) ? HIPPO_CANCEL : HIPPO_STOP;
    const char *user = luaL_optstring(L, 3, NULL), *conversation = luaL_optstring(L, 4, NULL);
    int count = 0;
    if (agent && agent->engine) {
        count = conversation ? hippo_request_signal_conversation(agent, user, conversation, signal, UINT64_MAX)
                             : hippo_request_signal_all(agent, signal, true);
    }
    lua_pushinteger(L, count);
    return 1;
}

/* Handles */

typedef struct {
    hippo_agent *agent;
    bool released;
    listener events;
} handle;

static const hippo_lua_class HANDLE;

static void release_handle(handle *h) {
    if (!h->agent || h->released) return;
    h->released = true;
    if (h->agent->userdata == h) h->agent->on_event = NULL;
    unreference(h->events.vm, &h->events.function);
    hippo_agent_release(h->agent);
}

static void close_handle(void *object) {
    handle *h = object;
    release_handle(h);
    if (!h->agent) return;
    hippo_signal_notify(&h->agent->closed); /* its waiters look again */
    hippo_agent_unpin(h->agent);
    h->agent = NULL;
}

static hippo_agent *open_agent_of(lua_State *L) {
    const handle *h = hippo_lua_check(L, 1, &HANDLE);
    return h->released ? NULL : h->agent;
}

static int l_submit(lua_State *L) {
    return hippo_lua_submit(L, open_agent_of(L));
}

static int l_signal(lua_State *L) {
    return hippo_lua_signal_agent(L, open_agent_of(L));
}

static void on_agent_event(const hippo_event *event, void *data) {
    tell(&((const handle *)data)->events, event, NULL);
}

static int l_listen(lua_State *L) {
    handle *h = hippo_lua_check(L, 1, &HANDLE);
    luaL_checktype(L, 2, LUA_TFUNCTION);
    if (!open_agent_of(L)) return 0;
    int function = reference_of(L, 2);
    unreference(h->events.vm, &h->events.function);
    h->events.function = function;
    h->agent->on_event = on_agent_event;
    h->agent->userdata = h;
    return 0;
}

static int await_closed(lua_State *L, int status, lua_KContext unused) {
    (void)status;
    handle *h = hippo_lua_check(L, 1, &HANDLE);
    release_handle(h);
    if (h->agent && h->agent->closing && h->agent->engine && hippo_can_wait(L)) {
        return hippo_await(L, &h->agent->closed, HIPPO_FOREVER, unused, await_closed);
    }
    close_handle(h);
    return 0;
}

static int l_shut_down(lua_State *L) {
    return await_closed(L, LUA_OK, 0);
}

static int l_memory_bytes(lua_State *L) {
    lua_pushinteger(L, (lua_Integer)hippo_agent_memory_bytes(open_agent_of(L)));
    return 1;
}

static const luaL_Reg HANDLE_METHODS[] = {
    {"memory_bytes", l_memory_bytes}, {"submit", l_submit}, {"signal", l_signal}, {"listen", l_listen},
    {"shut_down", l_shut_down},       {NULL, NULL},
};
static const hippo_lua_class HANDLE = {"hippo.Handle", HANDLE_METHODS, close_handle};

static handle *push_handle(lua_State *L) {
    handle *h = hippo_lua_new(L, sizeof *h, &HANDLE);
    h->events.vm = hippo_vm_of(L);
    return h;
}

static int l_open(lua_State *L) {
    const char *module = luaL_checkstring(L, 1), *key = luaL_optstring(L, 3, NULL);
    hippo_str config = hippo_lua_check_str(L, 2);
    handle *h = push_handle(L);
    hippo_engine *engine = h->events.vm->engine;
    h->agent = key ? hippo_agent_find(engine, key) : NULL;
    if (h->agent) return 1;
    h->agent = hippo_agent_new(engine, key, module, config);
    if (!h->agent) return luaL_error(L, "not enough memory");
    hippo_error error;
    bool is_hosts = !engine->loop.running && strcmp(module, HIPPO_RUNTIME_MODULE) == 0;
    if ((is_hosts ? hippo_agent_load_for_host : hippo_agent_load)(h->agent, h->events.vm, &error) == HIPPO_OK) return 1;
    close_handle(h);
    return hippo_lua_fail(L, &error);
}

static int l_open_here(lua_State *L) {
    const char *module = luaL_checkstring(L, 1);
    luaL_checktype(L, 2, LUA_TTABLE);
    handle *h = push_handle(L);
    h->agent = hippo_agent_new(h->events.vm->engine, NULL, module, HIPPO_STR(""));
    if (!h->agent) return luaL_error(L, "not enough memory");
    hippo_agent_load_here(h->agent, L, 2);
    return 1;
}

HIPPO_BINDING(agent) {
    static const luaL_Reg FUNCTIONS[] = {{"open", l_open}, {"open_here", l_open_here}, {NULL, NULL}};
    luaL_newlib(L, FUNCTIONS);
    lua_pushliteral(L, HIPPO_RUNTIME_MODULE);
    lua_setfield(L, -2, "RUNTIME");
    return 1;
}

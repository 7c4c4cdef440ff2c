/* hippodb_agent.core.memory: handles on the memory interface. */
#include "memory/memory.h"

#include "bindings/support.h"
#include "engine/shared.h"
#include "memory/embedded/embedded.h"
#include "memory/remote.h"

#include <stdlib.h>

typedef struct {
    hippo_shared shared;
    hippo_memory *memory;
    hippo_list calls, watches;
    size_t handles;
} store;

/* Outlives its handle, to hear when the store has closed its files. */
typedef struct {
    store *store; /* NULL from then on */
    hippo_list link;
    hippo_signal closed;
} watch;

typedef struct {
    store *store;
} handle;

/* A call outlives the task that was waiting for it, and keeps its store open. */
typedef struct {
    hippo_memory_call call;
    hippo_list link;
    store *store; /* NULL unless it is under way */
    hippo_buf input;
    hippo_signal finished;
    bool abandoned;
    char fabric[];
} pending;

typedef struct {
    pending *pending;
} waiter;

static const hippo_lua_class HANDLE;

static void free_pending(pending *p) {
    hippo_buf_free(&p->input);
    free(p->call.output);
    free(p);
}

static void on_done(hippo_memory_call *call) {
    pending *p = call->userdata;
    store *s = p->store;
    p->store = NULL;
    hippo_list_remove(&p->link);
    hippo_signal_notify(&p->finished);
    if (p->abandoned) free_pending(p);
    hippo_shared_release(&s->shared);
}

static void close_waiter(void *object) {
    waiter *w = object;
    pending *p = w->pending;
    w->pending = NULL;
    if (!p) return;
    if (p->store) {
        p->abandoned = true;
        hippo_memory_cancel(p->store->memory, &p->call);
    } else {
        free_pending(p);
    }
}

static int finish_call(lua_State *L, int status, lua_KContext waiter_at) {
    (void)status;
    pending *p = ((waiter *)lua_touserdata(L, (int)waiter_at))->pending;
    if (p->store) return hippo_await(L, &p->finished, HIPPO_FOREVER, waiter_at, finish_call);
    if (!p->call.output) return luaL_error(L, "not enough memory");
    hippo_error error;
    if (hippo_lua_json_decode(L, (hippo_str){p->call.output, p->call.output_len}, &error) != HIPPO_OK) {
        return luaL_error(L, "memory gave a bad reply: %s", error.message);
    }
    if (p->call.status == HIPPO_MEMORY_OK) return 1;
    lua_pushstring(L, hippo_memory_status_name(p->call.status));
    return 2;
}

static store *check_store(lua_State *L) {
    handle *h = hippo_lua_check(L, 1, &HANDLE);
    if (!h->store) luaL_error(L, "the memory is closed");
    return h->store;
}

static int l_call(lua_State *L) {
    static const hippo_lua_class WAITER = {"hippo.MemoryCall", NULL, close_waiter};
    const hippo_memory_operation *operation = hippo_memory_operation_find(luaL_checkstring(L, 2));
    luaL_argcheck(L, operation, 2, "unknown operation");
    hippo_str fabric = hippo_lua_check_str(L, 3);
    luaL_argcheck(L, strlen(fabric.data) == fabric.len, 3, "a fabric's name cannot hold a NUL");
    lua_settop(L, 5);
    waiter *w = hippo_lua_new(L, sizeof *w, &WAITER);
    lua_toclose(L, -1);
    pending *p = w->pending = calloc(1, sizeof *p + fabric.len + 1);
    if (!p) return luaL_error(L, "not enough memory");
    memcpy(p->fabric, fabric.data, fabric.len);
    if (!lua_isnil(L, 4)) hippo_lua_json_encode(L, 4, &p->input);
    p->call = (hippo_memory_call){
        .op = operation->op,
        .fabric = p->fabric,
        .input = p->input.data,
        .input_len = p->input.len,
        .create = lua_toboolean(L, 5),
        .done = on_done,
        .userdata = p,
    };
    store *s = check_store(L);
    if (p->input.failed || !hippo_memory_start(s->memory, &p->call)) return luaL_error(L, "not enough memory");
    p->store = s;
    s->shared.refs++;
    hippo_list_push(&s->calls, &p->link);
    return finish_call(L, LUA_OK, lua_gettop(L));
}

static int l_progress(lua_State *L) {
    store *s = check_store(L);
    size_t records = 0;
    HIPPO_LIST_EACH(link, &s->calls) records += HIPPO_CONTAINER(link, pending, link)->call.progress;
    lua_pushinteger(L, (lua_Integer)records);
    return 1;
}

static const hippo_lua_class WATCH;

static void close_watch(void *object) {
    watch *w = object;
    w->store = NULL;
    hippo_list_remove(&w->link);
    hippo_signal_notify(&w->closed);
}

static int finish_wait(lua_State *L, int status, lua_KContext context) {
    (void)L, (void)status, (void)context;
    return 0;
}

static int l_wait(lua_State *L) {
    watch *w = hippo_lua_check(L, 1, &WATCH);
    if (!w->store || w->store->handles || !hippo_can_wait(L)) return 0;
    return hippo_await(L, &w->closed, hippo_lua_opt_timeout(L, 2), 0, finish_wait);
}

static const luaL_Reg watch_methods[] = {{"wait", l_wait}, {NULL, NULL}};
static const hippo_lua_class WATCH = {"hippo.MemoryClosing", watch_methods, close_watch};

static int l_closing(lua_State *L) {
    store *s = check_store(L);
    watch *w = hippo_lua_new(L, sizeof *w, &WATCH);
    if (!s->memory->closed) return 1;
    w->store = s;
    hippo_list_push(&s->watches, &w->link);
    return 1;
}

static void close_handle(void *object) {
    handle *h = object;
    if (!h->store) return;
    h->store->handles--;
    hippo_shared_release(&h->store->shared);
    h->store = NULL;
}

static const luaL_Reg handle_methods[] = {
    {"call", l_call}, {"progress", l_progress}, {"closing", l_closing}, {NULL, NULL}};
static const hippo_lua_class HANDLE = {"hippo.MemoryHandle", handle_methods, close_handle};

static void free_store(void *userdata) {
    store *s = userdata;
    for (hippo_list *link; (link = hippo_list_pop(&s->watches));) close_watch(HIPPO_CONTAINER(link, watch, link));
    free(s);
}

static void destroy_store(hippo_shared *shared) {
    store *s = HIPPO_CONTAINER(shared, store, shared);
    bool has_files = s->memory->closed != NULL;
    hippo_memory_close(s->memory);
    if (!has_files) free_store(s);
}

static int l_open(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    const char *key = hippo_lua_field_str(L, 1, "key").data, *dir = hippo_lua_field_str(L, 1, "dir").data;
    hippo_memory_remote_options remote = {
        .url = hippo_lua_field_str(L, 1, "url").data,
        .api_key = hippo_lua_field_str(L, 1, "api_key").data,
        .ca_file = hippo_lua_field_str(L, 1, "ca_file").data,
        .proxy = hippo_lua_field_str(L, 1, "proxy").data,
        .timeout_ms = (uint64_t)hippo_lua_field_int(L, 1, "timeout_ms", 0),
        .connect_timeout_ms = (uint64_t)hippo_lua_field_int(L, 1, "connect_timeout_ms", 0),
    };
    hippo_engine *engine = hippo_vm_of(L)->engine;
    handle *h = hippo_lua_new(L, sizeof *h, &HANDLE);
    hippo_shared *found = key ? hippo_shared_find(engine, key) : NULL;
    if (found) {
        h->store = HIPPO_CONTAINER(found, store, shared);
        h->store->handles++;
        return 1;
    }
    store *s = calloc(1, sizeof *s);
    if (!s) return luaL_error(L, "not enough memory");
    hippo_list_init(&s->calls);
    hippo_list_init(&s->watches);
    hippo_error error;
    hippo_status status = remote.url ? hippo_memory_remote_open(&engine->loop, &remote, &s->memory, &error)
                                     : hippo_memory_embedded_open(&engine->loop, dir, &s->memory, &error);
    if (status != HIPPO_OK) {
        free(s);
        return hippo_lua_fail(L, &error);
    }
    s->memory->closed = dir && !remote.url ? free_store : NULL;
    s->memory->userdata = s;
    if (!hippo_shared_add(engine, &s->shared, key, destroy_store)) return luaL_error(L, "not enough memory");
    s->handles = 1;
    h->store = s;
    return 1;
}

static void push_operation(lua_State *L, const hippo_memory_operation *operation) {
    static const char *const scopes[] = {"read", "write", "delete"};
    const char *const fields[][2] = {
        {"name", operation->name},
        {"method", operation->method},
        {"route", operation->route},
        {"scope", scopes[operation->scope]},
    };
    lua_createtable(L, 0, HIPPO_COUNT(fields) + 1);
    for (size_t i = 0; i < HIPPO_COUNT(fields); i++) {
        lua_pushstring(L, fields[i][1]);
        lua_setfield(L, -2, fields[i][0]);
    }
    lua_pushboolean(L, operation->standard);
    lua_setfield(L, -2, "standard");
}

static int l_operations(lua_State *L) {
    lua_createtable(L, HIPPO_MEMORY_OP_COUNT, 0);
    for (int i = 0; i < HIPPO_MEMORY_OP_COUNT; i++) {
        push_operation(L, &hippo_memory_operations[i]);
        lua_rawseti(L, -2, i + 1);
    }
    return 1;
}

HIPPO_BINDING(memory) {
    static const luaL_Reg functions[] = {{"open", l_open}, {"operations", l_operations}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}

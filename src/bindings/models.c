/* The models that the host has added to the engine: how an agent calls one, and how Lua supplies one. */
#include "bindings/support.h"
#include "engine/host_function.h"

static int l_find(lua_State *L) {
    const hippo_list *models = &hippo_vm_of(L)->engine->models;
    const hippo_host_function *model = hippo_host_function_find(models, "model", luaL_checkstring(L, 1), 0);
    if (model) hippo_lua_push_host_function(L, model);
    return model != NULL;
}

static int l_list(lua_State *L) {
    lua_newtable(L);
    lua_Integer count = 0;
    HIPPO_LIST_EACH(link, &hippo_vm_of(L)->engine->models) {
        hippo_lua_push_host_function(L, HIPPO_CONTAINER(link, hippo_host_function, link));
        lua_rawseti(L, -2, ++count);
    }
    return 1;
}

static int l_call(lua_State *L) {
    return hippo_lua_call_host(L, &hippo_vm_of(L)->engine->models, 1);
}

/* A model in Lua answers through the same calls as one in C. Its side of a call is an `answer`. */

typedef struct {
    hippo_call *call; /* NULL once it has been ended */
} answer;

static const hippo_lua_class ANSWER;

static void close_answer(void *object) {
    answer *a = object;
    if (a->call) hippo_model_fail(a->call, HIPPO_CANCELLED, "the model ended without an answer");
    a->call = NULL;
}

static hippo_call *check_call(lua_State *L) {
    const answer *a = hippo_lua_check(L, 1, &ANSWER);
    luaL_argcheck(L, a->call, 1, "the reply has ended");
    return a->call;
}

static int l_text(lua_State *L) {
    hippo_str text = hippo_lua_check_str(L, 2);
    (lua_toboolean(L, 3) ? hippo_model_thinking : hippo_model_text)(check_call(L), text.data, text.len);
    return 0;
}

static int l_tool_call(lua_State *L) {
    hippo_model_call(check_call(L), luaL_checkstring(L, 2), luaL_checkstring(L, 3));
    return 0;
}

static int l_usage(lua_State *L) {
    hippo_model_usage(check_call(L), luaL_checkinteger(L, 2), luaL_checkinteger(L, 3));
    return 0;
}

static int l_finish(lua_State *L) {
    hippo_str text = hippo_lua_check_str(L, 2);
    const char *code = luaL_optstring(L, 3, NULL);
    hippo_call *call = check_call(L);
    ((answer *)lua_touserdata(L, 1))->call = NULL;
    if (code) hippo_model_fail(call, hippo_status_from_name(code), text.data);
    if (!code) hippo_call_finish(call, text.data, text.len);
    return 0;
}

static const luaL_Reg ANSWER_METHODS[] = {
    {"text", l_text}, {"call", l_tool_call}, {"usage", l_usage}, {"finish", l_finish}, {NULL, NULL}};
static const hippo_lua_class ANSWER = {"hippo.ModelAnswer", ANSWER_METHODS, close_answer};

/* It lives as long as its state. Its user value is a table with the Lua function at 1, and the task of each call. */
typedef struct {
    hippo_vm *vm;
    hippo_host_function *function;
    int pin;
    hippo_call *call; /* the one that is being started or cancelled */
} supplier;

static supplier *push_tasks(lua_State *L) {
    supplier *s = lua_touserdata(L, 1);
    lua_rawgeti(L, LUA_REGISTRYINDEX, s->pin);
    lua_getiuservalue(L, -1, 1);
    return s;
}

static int l_start_answer(lua_State *L) {
    supplier *s = push_tasks(L);
    hippo_call *call = s->call;
    lua_rawgeti(L, -1, 1);
    answer *a = hippo_lua_new(L, sizeof *a, &ANSWER);
    lua_pushstring(L, call->arguments);
    hippo_task_spawn(L, 2, true);
    a->call = call;
    s->call = NULL;
    lua_rawsetp(L, -2, call);
    return 0;
}

static int l_cancel_answer(lua_State *L) {
    const supplier *s = push_tasks(L);
    if (lua_rawgetp(L, -1, s->call) == LUA_TUSERDATA) hippo_task_cancel(lua_touserdata(L, -1));
    return 0;
}

static void on_run(hippo_call *call, void *data) {
    supplier *s = data;
    hippo_error error;
    s->call = call;
    if (hippo_vm_call(s->vm, l_start_answer, s, &error) != HIPPO_OK && s->call) {
        hippo_model_fail(call, error.status, error.message);
    }
}

static void on_cancel(hippo_call *call, void *data) {
    supplier *s = data;
    hippo_error ignored;
    s->call = call;
    hippo_vm_call(s->vm, l_cancel_answer, s, &ignored);
}

static void close_supplier(void *object) {
    supplier *s = object;
    if (!s->function) return;
    s->function->on_cancel = NULL;
    s->function->destroy = NULL;
    hippo_host_function_remove(s->function);
}

static void on_destroy(void *data) {
    ((supplier *)data)->function = NULL;
}

static int l_add(lua_State *L) {
    static const hippo_lua_class SUPPLIER = {"hippo.ModelSupplier", NULL, close_supplier};
    hippo_host_function wanted = {.kind = "model",
                                  .name = (char *)luaL_checkstring(L, 1),
                                  .run = on_run,
                                  .on_cancel = on_cancel,
                                  .destroy = on_destroy};
    hippo_str definition = hippo_lua_check_str(L, 2);
    luaL_checktype(L, 3, LUA_TFUNCTION);
    supplier *s = wanted.userdata = hippo_lua_new(L, sizeof *s, &SUPPLIER);
    s->vm = hippo_vm_of(L);
    lua_newtable(L);
    lua_pushvalue(L, 3);
    lua_rawseti(L, -2, 1);
    lua_newtable(L);
    lua_pushliteral(L, "v"); /* a task that has finished may go; the function is kept by the metatable */
    lua_setfield(L, -2, "__mode");
    lua_pushvalue(L, 3);
    lua_rawseti(L, -2, 1);
    lua_setmetatable(L, -2);
    lua_setiuservalue(L, -2, 1);
    s->pin = luaL_ref(L, LUA_REGISTRYINDEX);
    hippo_buf_add(&wanted.definition, definition.data, definition.len);
    if (!wanted.definition.failed)
        s->function = hippo_host_function_add(s->vm->engine, &s->vm->engine->models, &wanted);
    if (s->function) return 0;
    hippo_buf_free(&wanted.definition);
    return luaL_error(L, "not enough memory");
}

HIPPO_BINDING(models) {
    static const luaL_Reg FUNCTIONS[] = {
        {"find", l_find}, {"list", l_list}, {"call", l_call}, {"add", l_add}, {NULL, NULL}};
    luaL_newlib(L, FUNCTIONS);
    return 1;
}

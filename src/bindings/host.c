/* An agent as its own Lua sees it. */
#include "bindings/agent.h"
#include "engine/host_function.h"

static const hippo_lua_class HOST;

/* This runs for a live instance only if a host closes the Lua state in which the agent runs. */
static void close_host(void *object) {
    hippo_instance **box = object;
    if (!*box) return;
    if (!(*box)->owns_vm) (*box)->vm = NULL;
    (*box)->host = NULL;
    *box = NULL;
}

void hippo_lua_push_host(lua_State *L, hippo_instance *instance) {
    instance->host = hippo_lua_new(L, sizeof(hippo_instance *), &HOST);
    *instance->host = instance;
}

static hippo_agent *agent_of(lua_State *L) {
    const hippo_instance *instance = *(hippo_instance **)hippo_lua_check(L, 1, &HOST);
    return instance ? instance->agent : NULL;
}

static int l_id(lua_State *L) {
    const hippo_agent *agent = agent_of(L);
    lua_pushinteger(L, agent ? (lua_Integer)agent->id : 0);
    return 1;
}

static int l_cwd(lua_State *L) {
    const hippo_agent *agent = agent_of(L);
    lua_pushstring(L, agent ? agent->cwd : NULL);
    return 1;
}

static int l_submit(lua_State *L) {
    return hippo_lua_submit(L, agent_of(L));
}

static int l_signal(lua_State *L) {
    return hippo_lua_signal_agent(L, agent_of(L));
}

static int l_emit(lua_State *L) {
    const hippo_agent *agent = agent_of(L);
    luaL_checktype(L, 2, LUA_TTABLE);
    if (agent && agent->on_event) hippo_lua_emit(L, 2, agent->on_event, agent->userdata);
    return 0;
}

static int l_limit_queues(lua_State *L) {
    hippo_agent *agent = agent_of(L);
    lua_Integer limit = luaL_checkinteger(L, 2);
    if (agent) agent->queue_limit = (size_t)limit;
    return 0;
}

/* Lua's warnings go to a Lua function, on a thread of their own since a finalizer may give one. */
static void on_warning(void *data, const char *text, int more) {
    lua_State *L = data;
    if (!lua_checkstack(L, 4)) return;
    lua_pushvalue(L, 1);
    lua_pushvalue(L, 2);
    lua_pushlightuserdata(L, (void *)text);
    lua_pushboolean(L, more);
    lua_pcall(L, 3, 0, 0);
    lua_settop(L, 2);
}

static int l_pass_warning(lua_State *L) {
    lua_pushstring(L, lua_touserdata(L, 2));
    lua_replace(L, 2);
    lua_call(L, 2, 0);
    return 0;
}

static int l_on_warning(lua_State *L) {
    const hippo_instance *instance = *(hippo_instance **)hippo_lua_check(L, 1, &HOST);
    luaL_checktype(L, 2, LUA_TFUNCTION);
    if (!instance || !instance->owns_vm) return 0;
    lua_State *thread = lua_newthread(L);
    luaL_ref(L, LUA_REGISTRYINDEX);
    lua_pushcfunction(thread, l_pass_warning);
    lua_pushvalue(L, 2);
    lua_xmove(L, thread, 1);
    lua_setwarnf(L, on_warning, thread);
    return 0;
}

static int l_functions(lua_State *L) {
    const hippo_agent *agent = agent_of(L);
    lua_newtable(L);
    if (!agent) return 1;
    lua_Integer count = 0;
    HIPPO_LIST_EACH(link, &agent->functions) {
        hippo_lua_push_host_function(L, HIPPO_CONTAINER(link, hippo_host_function, link));
        lua_rawseti(L, -2, ++count);
    }
    return 1;
}

static int l_call(lua_State *L) {
    const hippo_agent *agent = agent_of(L);
    return hippo_lua_call_host(L, agent ? &agent->functions : NULL, 2);
}

static const luaL_Reg METHODS[] = {
    {"id", l_id},
    {"cwd", l_cwd},
    {"submit", l_submit},
    {"signal", l_signal},
    {"emit", l_emit},
    {"limit_queues", l_limit_queues},
    {"on_warning", l_on_warning},
    {"functions", l_functions},
    {"call", l_call},
    {NULL, NULL},
};
static const hippo_lua_class HOST = {"hippo.Host", METHODS, close_host};

#include "net/process.h"
#include "bindings/support.h"

typedef struct {
    hippo_process *process; /* NULL once closed */
    hippo_signal changed;
    size_t max_bytes;
    size_t searched; /* this much of the unread output holds no line end */
} box;

static void close_box(void *object) {
    box *child = object;
    hippo_process_free(child->process);
    child->process = NULL;
    hippo_signal_notify(&child->changed);
}

static void on_change(void *data) {
    hippo_signal_notify(&((box *)data)->changed);
}

static box *check_box(lua_State *L);

static hippo_process *check_open(lua_State *L) {
    hippo_process *process = check_box(L)->process;
    if (!process) luaL_error(L, "the process is closed");
    return process;
}

static int l_changed_done(lua_State *L, int status, lua_KContext context) {
    (void)context;
    lua_pushboolean(L, status != HIPPO_AWAIT_TIMED_OUT);
    return 1;
}

static int l_changed(lua_State *L) {
    return hippo_await(L, &check_box(L)->changed, hippo_lua_opt_timeout(L, 2), 0, l_changed_done);
}

static int l_take(lua_State *L) {
    box *child = check_box(L);
    hippo_str output = hippo_process_output(check_open(L));
    if (lua_toboolean(L, 2)) {
        const char *end = memchr(output.data + child->searched, '\n', output.len - child->searched);
        child->searched = end ? 0 : output.len;
        output.len = end ? (size_t)(end - output.data) + 1 : 0;
    }
    if (output.len == 0) return 0;
    child->searched = 0;
    hippo_lua_push_str(L, output);
    hippo_process_consume(child->process, output.len);
    return 1;
}

static int l_is_full(lua_State *L) {
    lua_pushboolean(L, hippo_process_output(check_open(L)).len > check_box(L)->max_bytes);
    return 1;
}

static int l_pid(lua_State *L) {
    lua_pushinteger(L, hippo_process_id(check_open(L)));
    return 1;
}

static int l_stderr(lua_State *L) {
    hippo_lua_push_str(L, hippo_process_stderr(check_open(L)));
    return 1;
}

static int l_exited(lua_State *L) {
    const hippo_process_exit *ending = hippo_process_exited(check_open(L));
    if (!ending) return 0;
    lua_pushinteger(L, ending->code);
    lua_pushinteger(L, ending->signal);
    return 2;
}

static int l_write(lua_State *L) {
    hippo_error error;
    if (hippo_process_write(check_open(L), hippo_lua_check_str(L, 2), &error)) return hippo_lua_fail(L, &error);
    lua_pushboolean(L, true);
    return 1;
}

static int l_end_input(lua_State *L) {
    hippo_process_end_input(check_open(L));
    return 0;
}

static int l_kill(lua_State *L) {
    static const char *const NAMES[] = {"TERM", "KILL", "INT", "HUP", "QUIT", "STOP", "CONT", "USR1", "USR2", NULL};
    static const int SIGNALS[] = {SIGTERM, SIGKILL, SIGINT, SIGHUP, SIGQUIT, SIGSTOP, SIGCONT, SIGUSR1, SIGUSR2};
    hippo_process_kill(check_open(L), SIGNALS[luaL_checkoption(L, 2, "TERM", NAMES)]);
    return 0;
}

static const luaL_Reg METHODS[] = {
    {"pid", l_pid},       {"changed", l_changed}, {"take", l_take}, {"is_full", l_is_full},     {"stderr", l_stderr},
    {"exited", l_exited}, {"write", l_write},     {"kill", l_kill}, {"end_input", l_end_input}, {NULL, NULL},
};
static const hippo_lua_class CHILD = {"hippo.Child", METHODS, close_box};

static box *check_box(lua_State *L) {
    return hippo_lua_check(L, 1, &CHILD);
}

/* Pushes the list of strings at `index` as a C array, which borrows them. */
static char *const *push_strings(lua_State *L, int index) {
    luaL_checktype(L, index, LUA_TTABLE);
    size_t count = lua_rawlen(L, index);
    const char **strings = lua_newuserdatauv(L, (count + 1) * sizeof(char *), 0);
    for (size_t i = 0; i < count; i++) {
        size_t len = 0;
        strings[i] = lua_rawgeti(L, index, (lua_Integer)i + 1) == LUA_TSTRING ? lua_tolstring(L, -1, &len) : NULL;
        luaL_argcheck(L, strings[i] && strlen(strings[i]) == len, index, "expected strings without a NUL byte");
        lua_pop(L, 1);
    }
    strings[count] = NULL;
    return (char *const *)strings;
}

static int l_start(lua_State *L) {
    luaL_checktype(L, 3, LUA_TTABLE);
    hippo_process_options options = {
        .cwd = hippo_lua_field_str(L, 3, "cwd").data,
        .max_output_bytes = (size_t)hippo_lua_field_int(L, 3, "max_bytes", 64 << 20),
        .max_stderr_bytes = (size_t)hippo_lua_field_int(L, 3, "max_stderr_bytes", 1 << 20),
        .linger_ms = (uint64_t)hippo_lua_field_int(L, 3, "linger_ms", 0),
        .detach = hippo_lua_field_bool(L, 3, "detach", false),
        .on_change = on_change,
    };
    options.env = lua_isnil(L, 2) ? NULL : push_strings(L, 2);
    options.argv = push_strings(L, 1);
    luaL_argcheck(L, options.argv[0], 1, "expected the name of a program");
    box *child = options.data = hippo_lua_new(L, sizeof *child, &CHILD);
    child->max_bytes = options.max_output_bytes;
    hippo_error error;
    if (hippo_process_start(hippo_loop_of(L), &options, &child->process, &error)) return hippo_lua_fail(L, &error);
    return 1;
}

HIPPO_BINDING(process) {
    static const luaL_Reg FUNCTIONS[] = {{"start", l_start}, {NULL, NULL}};
    luaL_newlib(L, FUNCTIONS);
    return 1;
}

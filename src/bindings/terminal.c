/* For the command line only: signals, and standard input that does not block the loop. */
#include "bindings/support.h"
#include "net/line_editor.h"
#include "net/worker.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* Signals */

static const char *const SIGNAL_NAMES[] = {"INT", "TERM", "HUP", NULL};
static const int SIGNAL_NUMBERS[] = {SIGINT, SIGTERM, SIGHUP};

typedef struct {
    uv_signal_t *handles[HIPPO_COUNT(SIGNAL_NUMBERS)];
    hippo_signal arrived;
    const char *pending;
} signals;

static const hippo_lua_class SIGNALS;

static void on_signal(uv_signal_t *handle, int number) {
    signals *s = handle->data;
    for (size_t i = 0; i < HIPPO_COUNT(SIGNAL_NUMBERS); i++) {
        if (SIGNAL_NUMBERS[i] == number) s->pending = SIGNAL_NAMES[i];
    }
    hippo_signal_notify(&s->arrived);
}

static void free_handle(uv_handle_t *handle) {
    free(handle);
}

static void close_signals(void *object) {
    signals *s = object;
    for (size_t i = 0; i < HIPPO_COUNT(s->handles); i++) {
        if (s->handles[i]) uv_close((uv_handle_t *)s->handles[i], free_handle);
        s->handles[i] = NULL;
    }
    hippo_signal_notify(&s->arrived);
}

static int take_signal(lua_State *L, int status, lua_KContext unused) {
    (void)status, (void)unused;
    signals *s = hippo_lua_check(L, 1, &SIGNALS);
    lua_pushstring(L, s->pending);
    s->pending = NULL;
    return 1;
}

static int l_signals_wait(lua_State *L) {
    signals *s = hippo_lua_check(L, 1, &SIGNALS);
    return s->pending ? take_signal(L, LUA_OK, 0) : hippo_await(L, &s->arrived, HIPPO_FOREVER, 0, take_signal);
}

static const luaL_Reg SIGNALS_METHODS[] = {{"wait", l_signals_wait}, {NULL, NULL}};
static const hippo_lua_class SIGNALS = {"hippo.Signals", SIGNALS_METHODS, close_signals};

static int l_signals(lua_State *L) {
    int count = lua_gettop(L);
    signals *s = hippo_lua_new(L, sizeof *s, &SIGNALS);
    for (int i = 1; i <= count; i++) {
        int which = luaL_checkoption(L, i, NULL, SIGNAL_NAMES);
        if (s->handles[which]) continue;
        uv_signal_t *handle = malloc(sizeof *handle);
        if (!handle || uv_signal_init(&hippo_loop_of(L)->uv, handle) != 0) {
            free(handle);
            return luaL_error(L, "cannot watch for signals");
        }
        handle->data = s;
        s->handles[which] = handle;
        uv_signal_start(handle, on_signal, SIGNAL_NUMBERS[which]);
    }
    return 1;
}

/* Standard input, read on a thread: it may be a file, which cannot be polled, or a terminal, whose mode others share.
 */

typedef struct {
    hippo_worker *worker;
    hippo_job job;
    hippo_line_editor *editor;
    uv_file interrupt[2]; /* a pipe, valid while there is a worker; closing its writing end stops a read */
    hippo_buf prompt, bytes;
    hippo_signal ready;
    bool reading, ended;
} input;

static const hippo_lua_class INPUT;

static void read_input(hippo_job *job) {
    input *in = HIPPO_CONTAINER(job, input, job);
    bool more = in->editor ? hippo_line_editor_read(in->editor, hippo_buf_text(&in->prompt), &in->bytes)
                           : hippo_read_stdin(in->interrupt[0], &in->bytes, 1 << 16);
    in->ended = !more;
}

static void on_input(hippo_job *job) {
    input *in = HIPPO_CONTAINER(job, input, job);
    in->reading = false;
    hippo_signal_notify(&in->ready);
}

static void close_input(void *object) {
    input *in = object;
    if (!in->worker) return;
    close(in->interrupt[1]);
    hippo_worker_close(in->worker);
    hippo_line_editor_close(in->editor);
    close(in->interrupt[0]);
    hippo_buf_free(&in->prompt);
    hippo_buf_free(&in->bytes);
    in->worker = NULL;
    in->editor = NULL;
    in->ended = true;
}

static int await_input(lua_State *L, int status, lua_KContext unused) {
    (void)status;
    input *in = hippo_lua_check(L, 1, &INPUT);
    if (!in->reading && !in->bytes.len && !in->ended) {
        hippo_buf_clear(&in->prompt);
        hippo_buf_add_text(&in->prompt, luaL_optstring(L, 2, ""));
        in->reading = true;
        hippo_worker_submit(in->worker, &in->job);
    }
    if (in->reading) return hippo_await(L, &in->ready, HIPPO_FOREVER, unused, await_input);
    if (!in->bytes.len) return 0;
    hippo_lua_push_buf(L, &in->bytes);
    in->bytes.len = 0;
    return 1;
}

static int l_input_read(lua_State *L) {
    return await_input(L, LUA_OK, 0);
}

static const luaL_Reg INPUT_METHODS[] = {{"read", l_input_read}, {NULL, NULL}};
static const hippo_lua_class INPUT = {"hippo.Input", INPUT_METHODS, close_input};

static int l_input(lua_State *L) {
    bool edits = lua_toboolean(L, 1);
    input *in = hippo_lua_new(L, sizeof *in, &INPUT);
    in->job = (hippo_job){.run = read_input, .done = on_input};
    hippo_error error = {HIPPO_IO, "too many open files"};
    if (uv_pipe(in->interrupt, 0, 0) != 0) return hippo_lua_fail(L, &error);
    if (hippo_worker_open_apart(hippo_loop_of(L), &in->worker, &error) != HIPPO_OK) {
        close(in->interrupt[0]);
        close(in->interrupt[1]);
        return hippo_lua_fail(L, &error);
    }
    if (edits && hippo_line_editor_open(in->interrupt[0], &in->editor, &error) != HIPPO_OK)
        return hippo_lua_fail(L, &error);
    return 1;
}

static int l_is_tty(lua_State *L) {
    static const char *const STREAMS[] = {"stdin", "stdout", "stderr", NULL};
    lua_pushboolean(L, isatty(luaL_checkoption(L, 1, NULL, STREAMS)));
    return 1;
}

static int l_close_stream(lua_State *L) {
    return luaL_fileresult(L, fclose(((luaL_Stream *)lua_touserdata(L, 1))->f) == 0, NULL);
}

static int l_take_stdout(lua_State *L) {
    luaL_Stream *stream = lua_newuserdatauv(L, sizeof *stream, 0);
    stream->closef = NULL;
    luaL_setmetatable(L, LUA_FILEHANDLE);
    fflush(stdout);
    stream->f = fdopen(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "w");
    if (!stream->f) return luaL_error(L, "standard output is closed");
    stream->closef = l_close_stream;
    dup2(STDERR_FILENO, STDOUT_FILENO);
    return 1;
}

HIPPO_BINDING(terminal) {
    static const luaL_Reg FUNCTIONS[] = {
        {"signals", l_signals}, {"input", l_input}, {"is_tty", l_is_tty}, {"take_stdout", l_take_stdout}, {NULL, NULL}};
    luaL_newlib(L, FUNCTIONS);
    return 1;
}

/* Tells of changes in folders. A watcher does not keep the loop alive. */
#include "base/descriptors.h"
#include "bindings/support.h"

#include <stdlib.h>

typedef struct {
    uv_fs_event_t event;
    hippo_list link;
} folder;

typedef struct {
    hippo_list folders;
    hippo_signal signal;
    bool changed, closed;
} watcher;

static void on_folder_closed(uv_handle_t *handle) {
    free(handle);
}

static void close_watcher(void *object) {
    watcher *self = object;
    if (!hippo_list_linked(&self->folders)) return;
    for (hippo_list *link; (link = hippo_list_pop(&self->folders));)
        uv_close((uv_handle_t *)&HIPPO_CONTAINER(link, folder, link)->event, on_folder_closed);
    self->closed = true;
    hippo_signal_notify(&self->signal);
}

static void on_event(uv_fs_event_t *event, const char *name, int events, int status) {
    (void)name, (void)events, (void)status;
    watcher *self = event->data;
    self->changed = true;
    hippo_signal_notify(&self->signal);
}

static watcher *check_watcher(lua_State *L);

static int l_add(lua_State *L) {
    watcher *self = check_watcher(L);
    const char *path = luaL_checkstring(L, 2);
    if (self->closed) return 0;
    hippo_error error;
    if (hippo_descriptors_check(1, &error) != HIPPO_OK) return hippo_lua_fail(L, &error);
    folder *added = malloc(sizeof *added);
    if (!added) return luaL_error(L, "not enough memory");
    uv_fs_event_init(&hippo_loop_of(L)->uv, &added->event);
    uv_unref((uv_handle_t *)&added->event);
    added->event.data = self;
    hippo_list_push(&self->folders, &added->link);
    int rc = uv_fs_event_start(&added->event, on_event, path, 0);
    if (rc == 0) {
        lua_pushboolean(L, true);
        return 1;
    }
    hippo_fail(&error, rc == UV_ENOENT ? HIPPO_NOT_FOUND : HIPPO_IO, "cannot watch %s: %s", path, uv_strerror(rc));
    return hippo_lua_fail(L, &error);
}

static int l_wait_done(lua_State *L, int status, lua_KContext context) {
    (void)status, (void)context;
    watcher *self = check_watcher(L);
    lua_pushboolean(L, self->changed);
    self->changed = false;
    return 1;
}

static int l_wait(lua_State *L) {
    watcher *self = check_watcher(L);
    if (self->changed) return l_wait_done(L, LUA_OK, 0);
    return hippo_await(L, &self->signal, hippo_lua_opt_timeout(L, 2), 0, l_wait_done);
}

static const luaL_Reg METHODS[] = {{"add", l_add}, {"wait", l_wait}, {NULL, NULL}};
static const hippo_lua_class WATCHER = {"hippo.Watcher", METHODS, close_watcher};

static watcher *check_watcher(lua_State *L) {
    return hippo_lua_check(L, 1, &WATCHER);
}

static int l_new(lua_State *L) {
    watcher *self = hippo_lua_new(L, sizeof *self, &WATCHER);
    hippo_list_init(&self->folders);
    return 1;
}

HIPPO_BINDING(watch) {
    static const luaL_Reg FUNCTIONS[] = {{"new", l_new}, {NULL, NULL}};
    luaL_newlib(L, FUNCTIONS);
    return 1;
}

/* What Lua's io and os leave out. These calls block, as those do. */
#include "base/files.h"
#include "base/platform.h"
#include "bindings/support.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

static const char *check_path(lua_State *L, int index) {
    hippo_str path = hippo_lua_check_str(L, index);
    luaL_argcheck(L, strlen(path.data) == path.len, index, "a path cannot hold NUL");
    return path.data;
}

static int fail(lua_State *L, const char *verb, const char *path) {
    hippo_error error;
    hippo_fail_errno(&error, verb, path);
    return hippo_lua_fail(L, &error);
}

static int succeed(lua_State *L) {
    lua_pushboolean(L, true);
    return 1;
}

static int l_stat(lua_State *L) {
    const char *path = check_path(L, 1);
    struct stat info;
    if ((lua_toboolean(L, 2) ? lstat(path, &info) : stat(path, &info)) != 0) return fail(L, "find", path);
    mode_t mode = info.st_mode;
    lua_createtable(L, 0, 4);
    lua_pushstring(L, S_ISREG(mode) ? "file" : S_ISDIR(mode) ? "directory" : S_ISLNK(mode) ? "link" : "other");
    lua_setfield(L, -2, "type");
    lua_pushinteger(L, info.st_size);
    lua_setfield(L, -2, "size");
    lua_pushinteger(L, mode & 07777);
    lua_setfield(L, -2, "mode");
    lua_pushnumber(L, (double)info.st_mtim.tv_sec + (double)info.st_mtim.tv_nsec / 1e9);
    lua_setfield(L, -2, "modified");
    return 1;
}

typedef struct {
    struct dirent **entries;
    int count;
} listing;

static void close_listing(void *object) {
    listing *list = object;
    while (list->count > 0) free(list->entries[--list->count]);
    free(list->entries);
    list->entries = NULL;
}

static int is_child(const struct dirent *entry) {
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static int by_bytes(const struct dirent **a, const struct dirent **b) {
    return strcmp((*a)->d_name, (*b)->d_name);
}

static int l_list(lua_State *L) {
    static const hippo_lua_class LISTING = {"hippo.Listing", NULL, close_listing};
    const char *path = check_path(L, 1);
    listing *list = hippo_lua_new(L, sizeof *list, &LISTING);
    lua_toclose(L, -1);
    list->count = scandir(path, &list->entries, is_child, by_bytes);
    if (list->count < 0) return fail(L, "list", path);
    lua_createtable(L, list->count, 0);
    for (int i = 0; i < list->count; i++) {
        lua_pushstring(L, list->entries[i]->d_name);
        lua_rawseti(L, -2, i + 1);
    }
    return 1;
}

static int l_realpath(lua_State *L) {
    const char *path = check_path(L, 1);
    char resolved[PATH_MAX];
    if (!realpath(path, resolved)) return fail(L, "find", path);
    lua_pushstring(L, resolved);
    return 1;
}

static int l_mkdir(lua_State *L) {
    hippo_error error;
    const char *inside = lua_pushfstring(L, "%s/", check_path(L, 1));
    return hippo_make_parents(inside, &error) == HIPPO_OK ? succeed(L) : hippo_lua_fail(L, &error);
}

static int l_mkdtemp(lua_State *L) {
    char folder[PATH_MAX - 16], path[PATH_MAX];
    size_t size = sizeof folder;
    if (uv_os_tmpdir(folder, &size) != 0) return luaL_error(L, "the name of the temporary folder is too long");
    snprintf(path, sizeof path, "%s/hippo-XXXXXX", folder);
    if (!mkdtemp(path)) return fail(L, "make a folder in", folder);
    lua_pushstring(L, path);
    return 1;
}

static bool write_all(int fd, hippo_str bytes) {
    for (size_t at = 0; at < bytes.len;) {
        ssize_t written = write(fd, bytes.data + at, bytes.len - at);
        if (written < 0 && errno != EINTR) return false;
        if (written > 0) at += (size_t)written;
    }
    return fsync(fd) == 0;
}

static int l_write_private(lua_State *L) {
    const char *path = check_path(L, 1);
    hippo_str bytes = hippo_lua_check_str(L, 2);
    bool keep_existing = lua_toboolean(L, 3);
    const char *draft = lua_pushfstring(L, "%s.%d.%p", path, (int)getpid(), (void *)L);
    hippo_error error;
    int fd = hippo_open_private(draft, O_WRONLY | O_TRUNC, &error);
    if (fd < 0) return hippo_lua_fail(L, &error);
    bool written =
        write_all(fd, bytes) && (keep_existing ? link(draft, path) == 0 || errno == EEXIST : rename(draft, path) == 0);
    if (!written) hippo_fail_errno(&error, "write", path);
    close(fd);
    unlink(draft);
    return written ? succeed(L) : hippo_lua_fail(L, &error);
}

static int l_try_lock(lua_State *L) {
    luaL_Stream *stream = luaL_checkudata(L, 1, LUA_FILEHANDLE);
    luaL_argcheck(L, stream->closef != NULL, 1, "the file is closed");
    /* On a file system that has no locks, going on without one is better than never writing. */
    lua_pushboolean(L, flock(fileno(stream->f), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK);
    return 1;
}

static int l_free_bytes(lua_State *L) {
    const char *path = check_path(L, 1);
    struct statvfs info;
    if (statvfs(path, &info) != 0) return fail(L, "find", path);
    if (info.f_blocks == 0) return 0;
    bool has_inodes = info.f_files == 0 || info.f_ffree > 0;
    fsblkcnt_t blocks = geteuid() == 0 ? info.f_bfree : info.f_bavail;
    lua_pushnumber(L, has_inodes ? (double)blocks * (double)info.f_frsize : 0);
    return 1;
}

static int l_environment(lua_State *L) {
    lua_newtable(L);
    for (char **entry = hippo_platform_environment(); *entry; entry++) {
        const char *equals = strchr(*entry, '=');
        if (!equals) continue;
        lua_pushlstring(L, *entry, (size_t)(equals - *entry));
        lua_pushstring(L, equals + 1);
        lua_rawset(L, -3);
    }
    return 1;
}

static int l_pid(lua_State *L) {
    lua_pushinteger(L, getpid());
    return 1;
}

HIPPO_BINDING(fs) {
    static const luaL_Reg FUNCTIONS[] = {
        {"stat", l_stat},
        {"list", l_list},
        {"realpath", l_realpath},
        {"mkdir", l_mkdir},
        {"mkdtemp", l_mkdtemp},
        {"write_private", l_write_private},
        {"try_lock", l_try_lock},
        {"environment", l_environment},
        {"pid", l_pid},
        {"free_bytes", l_free_bytes},
        {NULL, NULL},
    };
    luaL_newlib(L, FUNCTIONS);
    return 1;
}

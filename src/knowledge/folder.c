#include "knowledge/folder.h"

#include "base/files.h"
#include "base/platform.h"
#include "base/text.h"
#include "knowledge/read.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_DEPTH = 40, MAX_ENDING_BYTES = 12 };

typedef struct {
    const char *endings;
    const atomic_bool *cancelled;
    struct stat left_out;
    char path[PATH_MAX]; /* starts with the real path of the root, and a slash */
    size_t root_len;
    hippo_buf *out;
} walk;

static bool is_document(const walk *w, const char *name) {
    const char *dot = strrchr(name, '.');
    size_t len = dot ? strlen(dot + 1) : 0;
    if (len == 0 || len > MAX_ENDING_BYTES) return false;
    char ending[MAX_ENDING_BYTES + 3] = " ";
    for (size_t i = 1; i <= len; i++) ending[i] = (char)(dot[i] >= 'A' && dot[i] <= 'Z' ? dot[i] - 'A' + 'a' : dot[i]);
    ending[len + 1] = ' ';
    return strstr(w->endings, ending);
}

static void add(walk *w, const char *mark, const char *stamp) {
    hippo_str source = hippo_str_of(w->path + w->root_len);
    if (!hippo_utf8_valid(source)) mark = "!", stamp = "its name is not UTF-8: rename it";
    hippo_utf8_repair(w->out, source);
    hippo_buf_add_char(w->out, '\0');
    hippo_buf_printf(w->out, "%s%s", mark, stamp);
    hippo_buf_add_char(w->out, '\0');
}

/* A link must not bring in what the folder does not hold, or what it hides. Kubernetes keeps a mounted folder's files
 * under a name that starts with two dots, so those do not count as hidden. */
static bool leads_inside(const walk *w) {
    char target[PATH_MAX];
    if (!realpath(w->path, target) || strncmp(target, w->path, w->root_len) != 0) return false;
    for (const char *at = target + w->root_len - 1; (at = strstr(at, "/.")); at++) {
        if (at[2] != '.') return false;
    }
    return true;
}

static void list_folder(walk *w, DIR *folder, size_t len, int depth) { // NOLINT(misc-no-recursion): to MAX_DEPTH
    for (const struct dirent *entry; !*w->cancelled && (entry = readdir(folder));) { // NOLINT(concurrency-mt-unsafe)
        const char *name = entry->d_name;
        bool is_wanted = is_document(w, name),
             is_lock = name[0] == '~' && name[1] == '$'; /* Word's, while it is open */
        struct stat info;
        if (name[0] == '.' || is_lock || (entry->d_type == DT_REG && !is_wanted) || len + strlen(name) + 2 > PATH_MAX)
            continue;
        size_t end = (size_t)(stpcpy(w->path + len, name) - w->path);
        if (fstatat(dirfd(folder), name, &info, AT_SYMLINK_NOFOLLOW) != 0) continue;
        if (S_ISLNK(info.st_mode)) {
            bool is_folder = fstatat(dirfd(folder), name, &info, 0) == 0 && S_ISDIR(info.st_mode);
            if (!is_folder && !is_wanted) continue;
            if (!leads_inside(w)) {
                add(w, "!", "it is a link that leads outside the folder, to something hidden, or nowhere");
                continue;
            }
            char first[3];
            if (is_folder && (readlink(w->path, first, 3) != 3 || memcmp(first, "..d", 3) != 0))
                continue; /* listed by its own name */
        }
        if (S_ISREG(info.st_mode) && is_wanted) {
            char stamp[100];
            (void)snprintf(stamp, sizeof stamp, "%lld %lld.%ld %lld.%ld", (long long)info.st_size,
                           (long long)info.st_mtim.tv_sec, info.st_mtim.tv_nsec, (long long)info.st_ctim.tv_sec,
                           info.st_ctim.tv_nsec);
            add(w, "", stamp);
        } else if (S_ISDIR(info.st_mode) && (info.st_ino != w->left_out.st_ino || info.st_dev != w->left_out.st_dev)) {
            DIR *inner = depth < MAX_DEPTH ? opendir(w->path) : NULL;
            if (!inner) {
                add(w, "!",
                    depth < MAX_DEPTH ? "it is a folder that cannot be listed" : "it is a folder that lies too deep");
                continue;
            }
            w->path[end] = '/';
            list_folder(w, inner, end + 1, depth + 1);
            closedir(inner);
        }
    }
}

static bool set_root(walk *w, const char *root) {
    if (!realpath(root, w->path)) return false;
    w->root_len = strlen(w->path);
    if (w->root_len > 1 && w->root_len + 1 < PATH_MAX) w->path[w->root_len++] = '/';
    w->path[w->root_len] = '\0';
    return true;
}

hippo_status hippo_list_documents(const char *root, const char *endings, const char *left_out,
                                  const atomic_bool *cancelled, hippo_buf *out, hippo_error *error) {
    walk w = {.endings = endings, .cancelled = cancelled, .out = out};
    DIR *folder = set_root(&w, root) ? opendir(w.path) : NULL;
    if (!folder) return hippo_fail_errno(error, "list", root);
    (void)stat(left_out, &w.left_out);
    list_folder(&w, folder, w.root_len, 0);
    closedir(folder);
    if (*cancelled) return hippo_fail(error, HIPPO_CANCELLED, "cancelled");
    return out->failed ? hippo_fail_no_memory(error) : HIPPO_OK;
}

hippo_status hippo_load_document(const char *root, const char *source, hippo_buf *out, hippo_error *error) {
    walk w = {0};
    bool fits = set_root(&w, root) && w.root_len + strlen(source) < PATH_MAX;
    if (fits) memcpy(w.path + w.root_len, source, strlen(source) + 1);
    if (!fits || !leads_inside(&w)) return hippo_fail(error, HIPPO_NOT_FOUND, "it is no longer in the folder");
    struct stat info;
    int file = open(w.path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    hippo_status status = HIPPO_OK;
    if (file < 0 || fstat(file, &info) != 0) {
        status = hippo_fail_errno(error, "read", "it");
    } else if (!S_ISREG(info.st_mode)) {
        status = hippo_fail(error, HIPPO_INVALID, "it is not a file");
    } else if (info.st_size > HIPPO_MAX_DOCUMENT_BYTES) {
        status = hippo_fail(error, HIPPO_TOO_LARGE, "it is larger than %d MiB", HIPPO_MAX_DOCUMENT_BYTES >> 20);
    } else if (!hippo_buf_reserve(out, (size_t)info.st_size)) {
        status = hippo_fail_no_memory(error);
    } else {
        for (ssize_t got = 1, left = info.st_size; got && left && status == HIPPO_OK;) {
            got = read(file, out->data + out->len, (size_t)left);
            if (got < 0 && errno != EINTR) status = hippo_fail_errno(error, "read", "it");
            if (got > 0) out->len += (size_t)got, left -= got;
        }
    }
    if (file >= 0) close(file);
    return status;
}

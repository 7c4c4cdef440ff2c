#include "base/beneath.h"

#include "base/files.h"
#include "base/platform.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

/* Opens `path` one name at a time. -1 on failure, with errno set. */
static int walk(const char *root, const char *path, int flags) {
    int fd = open(root, HIPPO_OPEN_TO_SEARCH | O_DIRECTORY | O_CLOEXEC);
    for (bool last = false; fd >= 0 && !last;) {
        size_t len = strcspn(path, "/");
        last = path[len] == '\0';
        char name[NAME_MAX + 1] = "";
        int next = -1, failure = len > NAME_MAX ? ENAMETOOLONG : EINVAL;
        if (len <= NAME_MAX && !hippo_str_is((hippo_str){path, len}, "..")) {
            memcpy(name, path, len);
            if (!last && (flags & O_CREAT)) mkdirat(fd, name, 0700);
            /* O_NONBLOCK, or a named pipe would hang the loop. */
            int mode = last ? flags | O_NONBLOCK | O_NOCTTY : HIPPO_OPEN_TO_SEARCH | O_DIRECTORY;
            next = openat(fd, name, mode | O_NOFOLLOW | O_CLOEXEC, 0600);
            failure = errno;
        }
        close(fd);
        fd = next;
        errno = failure;
        path += len + 1;
    }
    return fd;
}

static hippo_status open_file(const char *root, const char *path, int flags, int *fd, struct stat *info,
                              hippo_error *error) {
    *fd = walk(root, path, flags);
    if (*fd < 0 && errno == ELOOP) return hippo_fail(error, HIPPO_INVALID, "%s is a link that leads nowhere", path);
    if (*fd < 0 || fstat(*fd, info) < 0) return hippo_fail_errno(error, "open", path);
    if (!S_ISREG(info->st_mode)) return hippo_fail(error, HIPPO_INVALID, "%s is not a regular file", path);
    if (info->st_nlink > 1) return hippo_fail(error, HIPPO_INVALID, "%s is a hard link, which is refused", path);
    return HIPPO_OK;
}

static hippo_status read_all(int fd, const char *path, size_t max_bytes, hippo_buf *out, hippo_error *error) {
    enum { READ_BYTES = 65536 };
    while (out->len <= max_bytes) {
        if (!hippo_buf_reserve(out, READ_BYTES)) return hippo_fail_no_memory(error);
        ssize_t got = read(fd, out->data + out->len, READ_BYTES);
        if (got == 0) return HIPPO_OK;
        if (got < 0) return hippo_fail_errno(error, "read", path);
        out->len += (size_t)got;
    }
    return hippo_fail(error, HIPPO_TOO_LARGE, "%s is over %zu bytes", path, max_bytes);
}

hippo_status hippo_beneath_read(const char *root, const char *path, size_t max_bytes, hippo_buf *out,
                                hippo_error *error) {
    int fd;
    struct stat info = {0};
    hippo_status status = open_file(root, path, O_RDONLY, &fd, &info, error);
    if (status == HIPPO_OK) status = read_all(fd, path, max_bytes, out, error);
    if (fd >= 0) close(fd);
    return status;
}

/* Makes `bytes` the end of the file, from `at`. False on failure, with errno set. */
static bool write_from(int fd, off_t at, hippo_str bytes) {
    if (bytes.len && !hippo_platform_reserve(fd, at, (off_t)bytes.len)) return false;
    for (size_t done = 0; done < bytes.len;) {
        ssize_t written = pwrite(fd, bytes.data + done, bytes.len - done, at + (off_t)done);
        if (written < 0) return false;
        done += (size_t)written;
    }
    return (fcntl(fd, F_GETFL) & O_APPEND) || ftruncate(fd, at + (off_t)bytes.len) == 0;
}

hippo_status hippo_beneath_write(const char *root, const char *path, hippo_str bytes, bool append, hippo_error *error) {
    int fd;
    struct stat info = {0};
    hippo_status status = open_file(root, path, O_WRONLY | O_CREAT | (append ? O_APPEND : 0), &fd, &info, error);
    if (status == HIPPO_OK && !write_from(fd, append ? info.st_size : 0, bytes))
        status = hippo_fail_errno(error, "write", path);
    if (fd >= 0) close(fd);
    return status;
}

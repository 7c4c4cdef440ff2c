#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

hippo_status hippo_fail_errno(hippo_error *error, const char *verb, const char *path) {
    int number = errno;
    hippo_fail(error, number == ENOENT ? HIPPO_NOT_FOUND : HIPPO_IO, "cannot %s %s: %s", verb, path, strerror(number));
    errno = number;
    return number == ENOENT ? HIPPO_NOT_FOUND : HIPPO_IO;
}

hippo_status hippo_make_parents(const char *path, hippo_error *error) {
    char *folder = strdup(path);
    if (!folder) return hippo_fail_no_memory(error);
    hippo_status status = HIPPO_OK;
    for (char *slash = folder; status == HIPPO_OK && *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(folder, S_IRWXU) != 0 && errno != EEXIST) status = hippo_fail_errno(error, "make the folder", folder);
        *slash = '/';
    }
    free(folder);
    return status;
}

int hippo_open_private(const char *path, int flags, hippo_error *error) {
    flags |= O_CREAT | O_CLOEXEC;
    int fd = open(path, flags, S_IRUSR | S_IWUSR);
    if (fd < 0 && errno == ENOENT) {
        if (hippo_make_parents(path, error) != HIPPO_OK) return -1;
        fd = open(path, flags, S_IRUSR | S_IWUSR);
    }
    if (fd < 0) hippo_fail_errno(error, "open", path);
    return fd;
}

hippo_status hippo_create_private(const char *path, hippo_error *error) {
    hippo_error problem;
    int fd = hippo_open_private(path, O_WRONLY | O_EXCL, &problem);
    if (fd >= 0) close(fd);
    if (fd >= 0 || access(path, F_OK) == 0) return HIPPO_OK;
    if (error) *error = problem;
    return problem.status;
}

#include "base/platform.h"

#ifdef __linux__
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int hippo_platform_watch_exit(pid_t child) {
    return (int)syscall(SYS_pidfd_open, child, 0);
}

int hippo_platform_close_others(posix_spawn_file_actions_t *actions, short *flags) { /* NOLINT: macOS sets a flag */
    (void)flags;
#ifdef __GLIBC__
    return posix_spawn_file_actions_addclosefrom_np(actions, STDERR_FILENO + 1);
#else
    DIR *open = opendir("/proc/self/fd");
    if (!open) return errno;
    int rc = 0;
    for (const struct dirent *entry; !rc && (entry = readdir(open));) {
        int fd = atoi(entry->d_name);
        if (fd > STDERR_FILENO && fd != dirfd(open)) rc = posix_spawn_file_actions_addclose(actions, fd);
    }
    closedir(open);
    return rc;
#endif
}

bool hippo_platform_reserve(int fd, off_t at, off_t len) {
    return fallocate(fd, FALLOC_FL_KEEP_SIZE, at, len) == 0 || errno == EOPNOTSUPP;
}

void *hippo_platform_open_library(const char *soname, int flags) {
    return dlopen(soname, flags);
}

char **hippo_platform_environment(void) {
    return environ;
}
#endif

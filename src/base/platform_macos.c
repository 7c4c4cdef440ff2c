#include "base/platform.h"

#ifdef __APPLE__
#include <crt_externs.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/event.h>
#include <unistd.h>

int hippo_platform_watch_exit(pid_t child) {
    int queue = kqueue();
    struct kevent wanted;
    EV_SET(&wanted, child, EVFILT_PROC, EV_ADD, NOTE_EXIT, 0, NULL);
    if (queue < 0 || kevent(queue, &wanted, 1, NULL, 0, NULL) == 0) return queue;
    int failure = errno;
    close(queue);
    errno = failure;
    return -1;
}

int hippo_platform_close_others(posix_spawn_file_actions_t *actions, short *flags) {
    (void)actions;
    *flags |= POSIX_SPAWN_CLOEXEC_DEFAULT;
    return 0;
}

bool hippo_platform_reserve(int fd, off_t at, off_t len) {
    (void)at;
    fstore_t room = {.fst_flags = F_ALLOCATEALL, .fst_posmode = F_PEOFPOSMODE, .fst_length = len};
    return fcntl(fd, F_PREALLOCATE, &room) == 0 || errno == ENOTSUP;
}

void *hippo_platform_open_library(const char *soname, int flags) {
    const char *suffix = strstr(soname, ".so.");
    char name[128];
    if (suffix) snprintf(name, sizeof name, "%.*s%s.dylib", (int)(suffix - soname), soname, suffix + strlen(".so"));
    return dlopen(suffix ? name : soname, flags);
}

char **hippo_platform_environment(void) {
    return *_NSGetEnviron();
}
#endif

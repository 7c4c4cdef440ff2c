/* All that POSIX and libuv leave to each system. platform_linux.c and platform_macos.c each supply it. */
#ifndef HIPPO_PLATFORM_H
#define HIPPO_PLATFORM_H

#include <fcntl.h>
#include <spawn.h>
#include <stdbool.h>
#include <sys/types.h>

#ifdef __APPLE__
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
#define fdatasync fsync
#define HIPPO_OPEN_TO_SEARCH O_RDONLY
#else
#define HIPPO_OPEN_TO_SEARCH O_PATH
#endif

/* A descriptor that becomes readable when the child exits, with no signal handler. -1 on failure, with errno set. */
int hippo_platform_watch_exit(pid_t child);

/* Keeps a child from inheriting any descriptor above its standard streams. Returns an errno value. */
int hippo_platform_close_others(posix_spawn_file_actions_t *actions, short *flags);

/* Sets aside room on the disk without changing the file's size. False, with errno set, if there is none. */
bool hippo_platform_reserve(int fd, off_t at, off_t len);

/* dlopen for a library named in Linux's way, as libNAME.so.VERSION. */
void *hippo_platform_open_library(const char *soname, int flags);

char **hippo_platform_environment(void);

#endif

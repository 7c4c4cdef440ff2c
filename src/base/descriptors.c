#include "base/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

hippo_status hippo_descriptors_check(int count, hippo_error *error) {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0 && errno == EBADF && open("/dev/null", O_RDWR) < 0) {
            return hippo_fail(error, HIPPO_IO, "a standard stream is closed, and /dev/null cannot take its place");
        }
    }
    int copies[8], made = 0;
    while (made < count && (copies[made] = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0)) >= 0) made++;
    for (int i = 0; i < made; i++) close(copies[i]);
    return made == count ? HIPPO_OK : hippo_fail(error, HIPPO_IO, "too many open files");
}

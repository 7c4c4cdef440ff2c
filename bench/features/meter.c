/* Preloaded into a host, it measures the CPU time that the loop's thread spends between two polls. The file that
 * HIPPO_METER names holds two doubles, the longest such step and their sum in ms. Another process reads and zeroes it.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static volatile double *figures;
static int (*real_wait)(int, struct epoll_event *, int, int);

__attribute__((constructor)) static void open_figures(void) {
    *(void **)&real_wait = dlsym(RTLD_NEXT, "epoll_wait");
    const char *path = getenv("HIPPO_METER"); /* NOLINT(concurrency-mt-unsafe) */
    int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    figures = mmap(NULL, 2 * sizeof *figures, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (figures == MAP_FAILED) abort();
    close(fd);
}

static double cpu_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

int epoll_wait(int fd, struct epoll_event *events, int count, int timeout_ms) { /* NOLINT: libc's names differ */
    static _Thread_local double began_ms;
    double step_ms = cpu_ms() - began_ms;
    if (gettid() == getpid()) {
        if (step_ms > figures[0]) figures[0] = step_ms;
        figures[1] += step_ms;
    }
    int ready = real_wait(fd, events, count, timeout_ms);
    began_ms = cpu_ms();
    return ready;
}

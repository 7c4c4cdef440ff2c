#include "net/process.h"

#include "base/files.h"
#include "base/platform.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { READ_BYTES = 65536, TERM_GRACE_MS = 500 };
enum { INPUT, OUTPUT, ERRORS, EXIT, CHANNELS };

typedef struct {
    uv_poll_t poll;
    int fd; /* -1 once closed */
    bool polled;
    hippo_buf bytes;
    size_t used; /* the bytes before this are written or consumed */
} channel;

struct hippo_process {
    hippo_loop *loop;
    hippo_process_options options;
    channel channels[CHANNELS];
    /* Our own copy of the child's end of stdin. A pipe that still has a reader never raises SIGPIPE. */
    int input_reader;
    /* The child stays a zombie until we are freed, so that its id, and its group's, cannot pass to another process.
     * 0 if there is no child of ours. */
    pid_t pid;
    hippo_process_exit exit;
    hippo_timer *timer;
    int references; /* the owner, and each poll handle until it has closed */
    bool exited, input_ended, abandoned, terminated;
};

static void release(hippo_process *process) {
    if (--process->references > 0) return;
    for (int i = 0; i < CHANNELS; i++) hippo_buf_free(&process->channels[i].bytes);
    free(process);
}

static void close_fd(int *fd) {
    if (*fd >= 0) close(*fd);
    *fd = -1;
}

static void on_channel_closed(uv_handle_t *handle) {
    release(handle->data);
}

static void close_channel(channel *pipe) {
    if (pipe->polled) uv_close((uv_handle_t *)&pipe->poll, on_channel_closed);
    pipe->polled = false;
    close_fd(&pipe->fd);
}

static hippo_str unused_bytes(const channel *pipe) {
    return (hippo_str){hippo_buf_str(&pipe->bytes).data + pipe->used, pipe->bytes.len - pipe->used};
}

/* Moves the rest down only once half is used, so taking many small pieces stays linear. */
static void use_bytes(channel *pipe, size_t len) {
    pipe->used += len;
    if (pipe->used == 0 || pipe->used < pipe->bytes.len / 2) return;
    hippo_buf_consume(&pipe->bytes, pipe->used);
    pipe->used = 0;
}

static void notify(hippo_process *process) {
    if (!process->abandoned) process->options.on_change(process->options.data);
}

static void on_writable(uv_poll_t *handle, int status, int events);

static void flush_input(hippo_process *process) {
    channel *input = &process->channels[INPUT];
    if (!input->polled) return;
    hippo_str queued = unused_bytes(input);
    ssize_t written = queued.len ? write(input->fd, queued.data, queued.len) : 0;
    if (written > 0) use_bytes(input, (size_t)written);
    if (unused_bytes(input).len) {
        uv_poll_start(&input->poll, UV_WRITABLE, on_writable);
    } else if (process->input_ended) {
        close_channel(input);
    } else {
        uv_poll_stop(&input->poll);
    }
}

static void on_writable(uv_poll_t *handle, int status, int events) {
    (void)status, (void)events;
    flush_input(handle->data);
}

static void collect(hippo_process *process, channel *pipe, size_t len) {
    if (!hippo_buf_reserve(&pipe->bytes, len)) {
        hippo_process_kill(process, SIGKILL); /* so that missing output is never taken for success */
        close_channel(pipe);
        return;
    }
    ssize_t got = read(pipe->fd, pipe->bytes.data + pipe->bytes.len, len);
    if (got > 0) pipe->bytes.len += (size_t)got;
    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR)) close_channel(pipe);

    size_t held = unused_bytes(pipe).len;
    if (process->abandoned) {
        use_bytes(pipe, held);
    } else if (pipe == &process->channels[ERRORS]) {
        if (held > process->options.max_stderr_bytes) use_bytes(pipe, held - process->options.max_stderr_bytes);
    } else if (held > process->options.max_output_bytes && pipe->polled) {
        uv_poll_stop(&pipe->poll);
    }
}

static void on_readable(uv_poll_t *handle, int status, int events) {
    (void)status, (void)events;
    hippo_process *process = handle->data;
    collect(process, HIPPO_CONTAINER(handle, channel, poll), READ_BYTES);
    notify(process);
}

/* Blocks only for a child that could not be watched, and which has just been killed. */
static void reap(hippo_process *process) {
    if (!process->options.detach || !process->exited) hippo_process_kill(process, SIGKILL);
    while (process->pid && waitpid(process->pid, NULL, 0) < 0 && errno == EINTR) {
    }
    for (int i = 0; i < CHANNELS; i++) close_channel(&process->channels[i]);
    close_fd(&process->input_reader);
    hippo_timer_free(process->timer);
    release(process);
}

static void on_exited(uv_poll_t *handle, int status, int events) {
    (void)status, (void)events;
    hippo_process *process = handle->data;
    siginfo_t info = {0};
    if (waitid(P_PID, (id_t)process->pid, &info, WEXITED | WNOWAIT | WNOHANG) < 0) {
        process->pid = 0;
    } else if (info.si_pid == 0) {
        return;
    } else if (info.si_code == CLD_EXITED) {
        process->exit.code = info.si_status;
    } else {
        process->exit.signal = info.si_status;
    }
    process->exited = true;
    /* A grandchild may hold the pipes open for ever, so take what is there and do not wait for their end. */
    for (int i = OUTPUT; i <= ERRORS; i++) {
        channel *pipe = &process->channels[i];
        int waiting = 0;
        if (pipe->polled && ioctl(pipe->fd, FIONREAD, &waiting) == 0) collect(process, pipe, (size_t)waiting);
    }
    for (int i = 0; i < CHANNELS; i++) close_channel(&process->channels[i]);
    close_fd(&process->input_reader);
    notify(process);
    if (!process->abandoned) return;
    hippo_loop_release(process->loop);
    reap(process);
}

static void on_grace_over(void *data) {
    hippo_process *process = data;
    hippo_process_kill(process, process->terminated ? SIGKILL : SIGTERM);
    if (!process->terminated) hippo_timer_start(process->timer, TERM_GRACE_MS);
    process->terminated = true;
}

/* Returns an errno value. `ends` are the child's stdin, stdout and stderr. */
static int spawn(const hippo_process_options *options, const int ends[3], pid_t *pid) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    /* A session rather than a bare group: a child that opens the terminal then fails, where it would be stopped. */
    short flags = POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF;
    int rc = 0;
    for (int fd = INPUT; fd <= ERRORS && !rc; fd++) {
        rc = options->detach && fd != INPUT ? posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_WRONLY, 0)
                                            : posix_spawn_file_actions_adddup2(&actions, ends[fd], fd);
    }
    if (!rc) rc = hippo_platform_close_others(&actions, &flags);
    if (!rc) rc = posix_spawnattr_setflags(&attributes, flags);
    if (!rc && options->cwd) rc = posix_spawn_file_actions_addchdir_np(&actions, options->cwd);
    char *const *env = options->env ? options->env : hippo_platform_environment();
    if (!rc) rc = posix_spawnp(pid, options->argv[0], &actions, &attributes, options->argv, env);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return rc;
}

/* Returns an errno value. */
static int launch(hippo_process *process) {
    int rc = 0, ends[3] = {-1, -1, -1};
    for (int i = INPUT; i <= ERRORS && !rc; i++) {
        int pair[2] = {-1, -1};
        rc = -uv_pipe(pair, 0, 0);
        process->channels[i].fd = pair[i == INPUT ? 1 : 0];
        ends[i] = pair[i == INPUT ? 0 : 1];
    }
    if (!rc) rc = spawn(&process->options, ends, &process->pid);
    process->input_reader = ends[INPUT];
    close_fd(&ends[OUTPUT]);
    close_fd(&ends[ERRORS]);
    if (rc) return rc;

    process->channels[EXIT].fd = hippo_platform_watch_exit(process->pid);
    int ended[2];
    /* It has gone already, as it can when the host ignores SIGCHLD. A pipe with no writer is readable at once. */
    if (process->channels[EXIT].fd < 0 && errno == ESRCH && uv_pipe(ended, 0, 0) == 0) {
        process->channels[EXIT].fd = ended[0];
        close(ended[1]);
    }
    if (process->channels[EXIT].fd < 0) return errno;
    for (int i = 0; i < CHANNELS; i++) {
        channel *pipe = &process->channels[i];
        rc = uv_poll_init(&process->loop->uv, &pipe->poll, pipe->fd);
        if (rc) return -rc;
        pipe->poll.data = process;
        pipe->polled = true;
        process->references++;
        if (i != INPUT) uv_poll_start(&pipe->poll, UV_READABLE, i == EXIT ? on_exited : on_readable);
    }
    return 0;
}

hippo_status hippo_process_start(hippo_loop *loop, const hippo_process_options *options, hippo_process **out,
                                 hippo_error *error) {
    *out = NULL;
    if (options->cwd && access(options->cwd, X_OK) < 0) return hippo_fail_errno(error, "enter", options->cwd);
    hippo_process *process = malloc(sizeof *process);
    if (!process) return hippo_fail_no_memory(error);
    *process = (hippo_process){.loop = loop, .options = *options, .input_reader = -1, .exit.code = -1, .references = 1};
    for (int i = 0; i < CHANNELS; i++) process->channels[i].fd = -1;
    process->timer = hippo_timer_new(loop, on_grace_over, process);
    int rc = process->timer ? launch(process) : ENOMEM;
    if (rc) {
        reap(process);
        errno = rc;
        return hippo_fail_errno(error, "run", options->argv[0]);
    }
    *out = process;
    return HIPPO_OK;
}

void hippo_process_free(hippo_process *process) {
    if (!process) return;
    if (process->exited) {
        reap(process);
        return;
    }
    process->abandoned = true;
    hippo_loop_hold(process->loop);
    hippo_process_end_input(process);
    hippo_process_consume(process, hippo_process_output(process).len);
    if (process->options.linger_ms) {
        hippo_timer_start(process->timer, process->options.linger_ms);
    } else {
        on_grace_over(process);
    }
}

hippo_status hippo_process_write(hippo_process *process, hippo_str bytes, hippo_error *error) {
    if (process->exited || process->input_ended) return hippo_fail(error, HIPPO_IO, "the process takes no more input");
    hippo_buf *queued = &process->channels[INPUT].bytes;
    if (!hippo_buf_reserve(queued, bytes.len)) return hippo_fail_no_memory(error);
    hippo_buf_add(queued, bytes.data, bytes.len);
    flush_input(process);
    return HIPPO_OK;
}

void hippo_process_end_input(hippo_process *process) {
    process->input_ended = true;
    flush_input(process);
}

hippo_str hippo_process_output(const hippo_process *process) {
    return unused_bytes(&process->channels[OUTPUT]);
}

void hippo_process_consume(hippo_process *process, size_t len) {
    channel *output = &process->channels[OUTPUT];
    size_t limit = process->options.max_output_bytes;
    use_bytes(output, len);
    if (output->polled && !uv_is_active((uv_handle_t *)&output->poll) && unused_bytes(output).len <= limit)
        uv_poll_start(&output->poll, UV_READABLE, on_readable);
}

hippo_str hippo_process_stderr(const hippo_process *process) {
    return unused_bytes(&process->channels[ERRORS]);
}

const hippo_process_exit *hippo_process_exited(const hippo_process *process) {
    return process->exited ? &process->exit : NULL;
}

void hippo_process_kill(hippo_process *process, int signal) {
    if (process->pid) kill(-process->pid, signal);
}

int hippo_process_id(const hippo_process *process) {
    return process->pid;
}

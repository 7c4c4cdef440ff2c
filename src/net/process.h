/* Child processes, with no shell. Each leads a process group of its own, inherits no descriptor but its three pipes,
 * and is watched through a descriptor, so the host's SIGCHLD and SIGPIPE are left alone. */
#ifndef HIPPO_PROCESS_H
#define HIPPO_PROCESS_H

#include "base/buf.h"
#include "net/loop.h"

typedef struct hippo_process hippo_process;

/* Borrowed during hippo_process_start. */
typedef struct {
    char *const *argv; /* ends with NULL; argv[0] is looked for in our own PATH */
    char *const *env;  /* "NAME=value", ending with NULL; NULL for our own environment */
    const char *cwd;
    size_t max_output_bytes; /* of unread stdout; the child blocks while more than this waits */
    size_t max_stderr_bytes; /* stderr never blocks: only its last bytes are kept */
    uint64_t linger_ms;      /* on free, how long the child has to notice the end of its input before SIGTERM */
    /* For launchers: the output is discarded, and what the child started outlives it. */
    bool detach;
    /* There is new output, or the child has exited. It must not free the process. */
    void (*on_change)(void *data);
    void *data;
} hippo_process_options;

typedef struct {
    int code;   /* -1 after a signal, or if the host reaped the child first */
    int signal; /* 0 if none */
} hippo_process_exit;

/* The caller owns *out until hippo_process_free. */
hippo_status hippo_process_start(hippo_loop *loop, const hippo_process_options *options, hippo_process **out,
                                 hippo_error *error);

/* Ends the child's input; after `linger_ms` sends its group SIGTERM, and half a second later SIGKILL. The loop stays
 * open until the child is reaped. No callback follows. Takes NULL. */
void hippo_process_free(hippo_process *process);

/* Queues bytes for stdin. Fails once the input has ended or the child has exited. */
hippo_status hippo_process_write(hippo_process *process, hippo_str bytes, hippo_error *error);

/* Closes stdin once what is queued has been written. */
void hippo_process_end_input(hippo_process *process);

/* The unread stdout, borrowed until the next call or loop pass. */
hippo_str hippo_process_output(const hippo_process *process);
void hippo_process_consume(hippo_process *process, size_t len);

hippo_str hippo_process_stderr(const hippo_process *process);

/* NULL while the child runs. Once it is not, all that the child wrote has been collected. */
const hippo_process_exit *hippo_process_exited(const hippo_process *process);

/* Signals the whole group. */
void hippo_process_kill(hippo_process *process, int signal);

int hippo_process_id(const hippo_process *process);

#endif

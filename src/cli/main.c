#include "hippodb_agent.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

int main(int argc, char **argv) {
    /* A write to a closed pipe should be an error that we can report. */
    signal(SIGPIPE, SIG_IGN);
    /* Each open stream takes a descriptor or two, and the usual soft limit is 1,024. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    int exit_code = hippo_cli_main(argc, argv);
#ifndef HIPPO_SANITIZED
    /* All of ours is closed. The exit handlers of libcurl's many libraries would only free memory, slowly. */
    fflush(NULL);
    _Exit(exit_code);
#endif
    return exit_code;
}

/* hippo_cli_main, as a host that ships the command calls it. */
#include "support/host.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

static char printed[4096];

/* Runs a command in a child, and keeps what it printed. With `awaited`, the child gets SIGTERM once it has printed
 * that. Returns what hippo_cli_main returned, or -1 if it did not return. */
static int run(char **argv, const char *awaited) {
    enum { RETURNED = 100 };
    int ends[2], argc = 0, status = 0;
    while (argv[argc]) argc++;
    assert_int_equal(pipe(ends), 0);
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        alarm(100);
        dup2(ends[1], STDOUT_FILENO);
        dup2(ends[1], STDERR_FILENO);
        dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
        int code = hippo_cli_main(argc, argv);
        fflush(NULL);
        _exit(RETURNED + code);
    }
    close(ends[1]);
    size_t len = 0;
    *printed = '\0';
    for (ssize_t got; (got = read(ends[0], printed + len, sizeof printed - 1 - len)) > 0;) {
        len += (size_t)got;
        printed[len] = '\0';
        if (awaited && strstr(printed, awaited) && kill(child, SIGTERM) == 0) awaited = NULL;
    }
    close(ends[0]);
    waitpid(child, &status, 0);
    return WIFEXITED(status) && WEXITSTATUS(status) >= RETURNED ? WEXITSTATUS(status) - RETURNED : -1;
}

static void prints_and_returns_the_exit_code(void **state) {
    (void)state;
    assert_int_equal(run((char *[]){"hippo", "--version", NULL}, NULL), 0);
    assert_non_null(strstr(printed, HIPPO_VERSION));
    assert_int_equal(run((char *[]){"hippo", "--help", NULL}, NULL), 0);
    assert_non_null(strstr(printed, "serve"));
    assert_int_equal(run((char *[]){"hippo", "juggle", NULL}, NULL), 2);
    assert_non_null(strstr(printed, "juggle"));
    assert_int_equal(run((char *[]){"hippo", "check", "--juggle", NULL}, NULL), 2);
    assert_non_null(strstr(printed, "Usage: hippo check"));
    assert_int_equal(run((char *[]){"hippo", "memory", "serve", "--help", NULL}, NULL), 0);
    assert_non_null(strstr(printed, "--listen"));
    assert_int_equal(run((char *[]){"hippo", "check", "/nonexistent", NULL}, NULL), 1);
    assert_non_null(strstr(printed, "/nonexistent"));
}

static void ends_a_server_cleanly_on_a_signal(void **state) {
    (void)state;
    char folder[] = "/tmp/hippo-test-XXXXXX";
    assert_non_null(mkdtemp(folder));
    int code =
        run((char *[]){"hippo", "memory", "serve", "--data", folder, "--listen", "127.0.0.1:0", NULL}, "http://");
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    if (code != 0) fail_msg("%d: %s", code, printed);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(prints_and_returns_the_exit_code),
        cmocka_unit_test(ends_a_server_cleanly_on_a_signal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The embedded store through its C interface: running out of memory, cancelling and closing. */
#include "base/json.h"
#include "memory/embedded/embedded.h"

#include <setjmp.h>
#include <sqlite3.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

static sqlite3_mem_methods real;
static atomic_long countdown; /* the allocation that brings it to 0 fails */

static void *failing_malloc(int size) {
    return --countdown == 0 ? NULL : real.xMalloc(size);
}

static void on_done(hippo_memory_call *call) {
    ++*(int *)call->userdata;
}

static void start(hippo_memory *memory, hippo_memory_call *call, hippo_memory_op op, const char *input, int *done) {
    *call = (hippo_memory_call){op, true, "f", input, strlen(input), .done = on_done, .userdata = done};
    assert_true(hippo_memory_start(memory, call));
}

/* The integer `field` of the reply, or -1 if the call failed. */
static int64_t ask(hippo_loop *loop, hippo_memory *memory, hippo_memory_op op, const char *input, const char *field) {
    hippo_memory_call call;
    int done = 0;
    start(memory, &call, op, input, &done);
    while (!done) hippo_loop_step(loop, true);
    hippo_arena arena = {0};
    const hippo_json *reply = hippo_json_parse(&arena, (hippo_str){call.output, call.output_len}, NULL);
    assert_non_null(reply);
    int64_t number = hippo_json_int_or(hippo_json_get(reply, field), -1);
    hippo_arena_free(&arena);
    free(call.output);
    return number;
}

static void reports_a_write_only_if_it_was_stored_when_memory_runs_out(void **state) {
    (void)state;
    const char *input = "{\"concepts\":[{\"label\":\"Kiln\",\"facts\":[{\"attribute\":\"a\",\"value\":\"1\"},"
                        "{\"attribute\":\"b\",\"value\":\"2\"},{\"attribute\":\"c\",\"value\":\"3\"}]}]}";
    hippo_loop loop;
    assert_int_equal(hippo_loop_init(&loop, 0, 0, NULL), HIPPO_OK);
    int failures = 0;
    for (long nth = 1, reached = true; reached; nth += 23) {
        hippo_memory *memory;
        assert_int_equal(hippo_memory_embedded_open(&loop, NULL, &memory, NULL), HIPPO_OK);
        countdown = nth;
        int64_t reported = ask(&loop, memory, HIPPO_MEMORY_OP_INGEST, input, "factsSet");
        reached = countdown <= 0;
        countdown = 0;
        failures += reported < 0;
        assert_int_equal(ask(&loop, memory, HIPPO_MEMORY_OP_STATS, "", "facts"), reported < 0 ? 0 : 3);
        assert_int_equal(ask(&loop, memory, HIPPO_MEMORY_OP_QUERY, "{\"question\":\"kilns\"}", "thinkPaths"),
                         reported > 0);
        hippo_memory_close(memory);
        while (hippo_loop_step(&loop, true)) continue;
    }
    assert_true(failures > 10);
    assert_true(hippo_loop_close(&loop));
}

static void completes_each_call_once_through_a_cancel_and_a_close(void **state) {
    (void)state;
    hippo_loop loop;
    hippo_memory *memory;
    assert_int_equal(hippo_loop_init(&loop, 0, 0, NULL), HIPPO_OK);
    assert_int_equal(hippo_memory_embedded_open(&loop, NULL, &memory, NULL), HIPPO_OK);
    hippo_memory_call calls[300];
    int done = 0;
    for (size_t i = 0; i < HIPPO_COUNT(calls); i++) {
        start(memory, &calls[i], HIPPO_MEMORY_OP_LOG_CONVERSATION, "{\"request\":\"hi\"}", &done);
    }
    hippo_memory_cancel(memory, &calls[7]);
    hippo_memory_close(memory);
    assert_int_equal(done, 0);
    assert_true(hippo_loop_close(&loop));
    assert_int_equal(done, HIPPO_COUNT(calls));
    for (size_t i = 0; i < HIPPO_COUNT(calls); i++) {
        assert_int_equal(calls[i].status, i == 7 ? HIPPO_MEMORY_CANCELLED : HIPPO_MEMORY_OK);
        free(calls[i].output);
    }
}

int main(void) {
    sqlite3_config(SQLITE_CONFIG_GETMALLOC, &real);
    sqlite3_mem_methods failing = real;
    failing.xMalloc = failing_malloc;
    sqlite3_config(SQLITE_CONFIG_MALLOC, &failing);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reports_a_write_only_if_it_was_stored_when_memory_runs_out),
        cmocka_unit_test(completes_each_call_once_through_a_cancel_and_a_close),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

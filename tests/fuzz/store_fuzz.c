/* Runs each line as a call on one fabric in memory, its first byte picking the operation. Every answer must be JSON,
 * and only bad input may fail. The whole input also goes through the readers of dates. */
#include "memory/embedded/fabric.h"
#include "memory/embedded/runner.h"
#include "memory/retrieval/dates.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void run_line(hippo_fabric **fabric, hippo_str line) {
    static hippo_runner runner;
    hippo_memory_call call = {
        .op = (unsigned char)line.data[0] % HIPPO_MEMORY_OP_COUNT,
        .fabric = "f",
        .input = line.data + 1,
        .input_len = line.len - 1,
        .create = true,
    };
    hippo_queued_call queued = {.call = &call};
    hippo_list calls;
    hippo_list_init(&calls);
    hippo_list_push(&calls, &queued.link);
    hippo_runner_run(&runner, "f", fabric, &calls);
    if (call.status == HIPPO_MEMORY_FAILED || !hippo_json_valid((hippo_str){call.output, call.output_len})) abort();
    free(call.output);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    hippo_str text = {(const char *)data, size};
    int64_t ms, day;
    hippo_date_parse(text, &ms, &day);
    hippo_date_find(text, 20000, &(hippo_days){0});
    hippo_fabric *fabric = NULL;
    for (size_t start = 0, at = 0; at <= size; at++) {
        if (at < size && data[at] != '\n') continue;
        if (at > start) run_line(&fabric, (hippo_str){text.data + start, at - start});
        start = at + 1;
    }
    hippo_fabric_close(fabric);
    return 0;
}

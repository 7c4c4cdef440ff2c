/* Runs any bytes as a script, and as a pattern and a text on either side of the first newline. */
#include "base/json.h"
#include "engine/sandbox.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void run(hippo_str source, hippo_str args) {
    hippo_sandbox *sandbox =
        hippo_sandbox_new((hippo_sandbox_limits){.cpu_ms = 20, .memory_bytes = 1 << 20, .output_bytes = 4096});
    hippo_sandbox_script script = {.source = source, .args = args, .tools = true};
    hippo_sandbox_step step = hippo_sandbox_start(sandbox, &script);
    for (int calls = 0; step.state == HIPPO_SANDBOX_CALL && calls < 4; calls++)
        step = hippo_sandbox_resume(sandbox, calls % 2, HIPPO_STR("{\"a\":[1,null]}"));
    hippo_sandbox_free(sandbox);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    hippo_str input = {(const char *)data, size};
    run(input, HIPPO_STR(""));
    const char *newline = size ? memchr(data, '\n', size) : NULL;
    if (!newline) return 0;
    size_t split = (size_t)(newline - input.data);
    hippo_buf args = {0};
    hippo_buf_add_char(&args, '[');
    hippo_json_write_string(&args, (hippo_str){input.data, split});
    hippo_buf_add_char(&args, ',');
    hippo_json_write_string(&args, (hippo_str){newline + 1, size - split - 1});
    hippo_buf_add_char(&args, ']');
    run(HIPPO_STR("local p, s = ... pcall(json.decode, s) for _ in s:gmatch(p) do end return s:find(p), s:gsub(p, s)"),
        hippo_buf_str(&args));
    hippo_buf_free(&args);
    return 0;
}

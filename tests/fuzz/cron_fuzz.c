/* Any bytes as a cron expression give a refusal, or times that lie ahead. */
#include "lua_harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return fuzz_lua("require('tests.lua.support.parser_properties').cron(...)", data, size);
}

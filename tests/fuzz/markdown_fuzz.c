/* Any Markdown is streamed to a terminal with no control character but our styles. */
#include "lua_harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return fuzz_lua("require('tests.lua.support.parser_properties').markdown(...)", data, size);
}

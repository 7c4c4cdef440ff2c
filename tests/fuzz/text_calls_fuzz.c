/* Any reply's text gives only calls of tools that are offered, and loses nothing when it gives none. */
#include "lua_harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return fuzz_lua("require('tests.lua.support.parser_properties').text_calls(...)", data, size);
}

/* Placeholders turn back in a stream as they do in the whole text, and JSON stays JSON. */
#include "lua_harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return fuzz_lua("require('tests.lua.support.parser_properties').placeholders(...)", data, size);
}

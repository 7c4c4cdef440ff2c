/* Any bytes as a time or a day give a refusal, or a day that reads back the same. */
#include "lua_harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return fuzz_lua("require('tests.lua.support.parser_properties').date(...)", data, size);
}

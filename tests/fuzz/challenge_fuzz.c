/* Any bytes as a WWW-Authenticate header give only fields that it holds. */
#include "lua_harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return fuzz_lua("require('tests.lua.support.parser_properties').challenge(...)", data, size);
}

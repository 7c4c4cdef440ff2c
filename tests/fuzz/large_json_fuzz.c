/* JSON that is read in parts is what it is when read at once. */
#include "lua_harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return fuzz_lua("require('tests.lua.support.parser_properties').large_json(...)", data, size);
}

/* Any query that its schema allows, on any rows, gives an answer or a refusal. */
#include "lua_harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return fuzz_lua("require('tests.lua.support.parser_properties').result_query(...)", data, size);
}

/* Any JSON as a hard rule gives a refusal with its place, or a rule that can judge the JSON on the next line. */
#include "lua_harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return fuzz_lua("require('tests.lua.support.parser_properties').rule_spec(...)", data, size);
}

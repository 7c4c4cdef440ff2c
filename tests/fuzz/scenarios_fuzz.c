/* Any bytes as a file of scenarios give scenarios, or a refusal that names the file. */
#include "lua_harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return fuzz_lua("require('tests.lua.support.parser_properties').scenarios(...)", data, size);
}

/* Any bytes as a .env file give variables that can be written out and read again, or a refusal with its line. */
#include "lua_harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return fuzz_lua("require('tests.lua.support.parser_properties').dotenv(...)", data, size);
}

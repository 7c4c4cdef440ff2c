/* JSON with long strings is read and written in slices as it is at once. No task runs here, so none can wait. */
#include "lua_harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return fuzz_lua("require('hippodb_agent.core.task').sleep = function() end "
                    "require('tests.lua.support.parser_properties').long_json(...)",
                    data, size);
}

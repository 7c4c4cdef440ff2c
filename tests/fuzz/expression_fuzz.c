/* Any bytes as a calculator expression give a result or a refusal, and never a Lua error. */
#include "base/buf.h"
#include "engine/vm.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { MAX_EXPRESSION_BYTES = 2000 };

static const char CHECK[] =
    "local result, err = require('hippodb_agent.features.builtins.calculators.expression').run({ expression = ... })\n"
    "assert(result or err.code == 'invalid', err)";

static int evaluate(lua_State *L) {
    const hippo_str *input = lua_touserdata(L, 1);
    luaL_loadstring(L, CHECK);
    lua_pushlstring(L, input->data, input->len);
    lua_call(L, 1, 0);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static hippo_engine *engine;
    static hippo_vm *vm;
    if (!vm && (hippo_engine_open(&engine) != HIPPO_OK || !(vm = hippo_vm_open(engine, NULL)))) abort();
    hippo_str input = {(const char *)data, size};
    hippo_error error;
    if (size <= MAX_EXPRESSION_BYTES && hippo_vm_call(vm, evaluate, &input, &error) != HIPPO_OK) abort();
    return 0;
}

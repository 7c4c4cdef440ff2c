/* Fuzzes a parser that is written in Lua. Each step from one Lua line to another counts as coverage. */
#ifndef HIPPO_LUA_HARNESS_H
#define HIPPO_LUA_HARNESS_H

#include "base/buf.h"
#include "engine/vm.h"

#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

typedef struct {
    const char *chunk;
    hippo_str input;
} fuzz_case;

__attribute__((used, section("__libfuzzer_extra_counters"))) static uint8_t lua_edges[1 << 14];
static unsigned last_place;

static void count_edge(lua_State *L, lua_Debug *where) {
    lua_getinfo(L, "S", where);
    unsigned place = (unsigned)where->currentline;
    for (const char *c = where->short_src; *c; c++) place = place * 31 + (unsigned char)*c;
    lua_edges[(place ^ last_place) % sizeof lua_edges]++;
    last_place = place >> 1;
}

static int run_case(lua_State *L) {
    const fuzz_case *given = lua_touserdata(L, 1);
    if (luaL_loadstring(L, given->chunk) != LUA_OK) return lua_error(L);
    lua_pushlstring(L, given->input.data, given->input.len);
    last_place = 0;
    lua_sethook(L, count_edge, LUA_MASKLINE, 0);
    lua_call(L, 1, 0);
    return 0;
}

/* Runs `chunk` with the bytes as its argument, and aborts if it raises. Its `require` looks in the current folder. */
static int fuzz_lua(const char *chunk, const uint8_t *data, size_t size) {
    static hippo_engine *engine;
    static hippo_vm *vm;
    if (!vm && (hippo_engine_open(&engine) != HIPPO_OK || !(vm = hippo_vm_open(engine, NULL)))) abort();
    fuzz_case given = {chunk, {(const char *)data, size}};
    hippo_error error;
    if (hippo_vm_call(vm, run_case, &given, &error) == HIPPO_OK) return 0;
    (void)fprintf(stderr, "%s\n", error.message);
    abort();
}

#endif

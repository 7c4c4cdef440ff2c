#include "memory/memory.h"

#include <string.h>

const hippo_memory_operation hippo_memory_operations[HIPPO_MEMORY_OP_COUNT] = {
#define ROW(constant, name, method, route, scope, standard)                                                            \
    {HIPPO_MEMORY_OP_##constant, #name, method, route, HIPPO_MEMORY_##scope, standard},
    HIPPO_MEMORY_OPERATIONS(ROW)
#undef ROW
};

const hippo_memory_operation *hippo_memory_operation_find(const char *name) {
    for (size_t i = 0; i < HIPPO_MEMORY_OP_COUNT; i++) {
        if (strcmp(hippo_memory_operations[i].name, name) == 0) return &hippo_memory_operations[i];
    }
    return NULL;
}

const char *hippo_memory_status_name(hippo_memory_status status) {
    static const char *const names[] = {
        [HIPPO_MEMORY_OK] = "ok",
        [HIPPO_MEMORY_INVALID] = "invalid",
        [HIPPO_MEMORY_NOT_FOUND] = "not_found",
        [HIPPO_MEMORY_FABRIC_NOT_FOUND] = "fabric_not_found",
        [HIPPO_MEMORY_UNAUTHORIZED] = "unauthorized",
        [HIPPO_MEMORY_FORBIDDEN] = "forbidden",
        [HIPPO_MEMORY_UNSUPPORTED] = "unsupported",
        [HIPPO_MEMORY_CAPABILITY_REMOVED] = "capability_removed",
        [HIPPO_MEMORY_UNREACHABLE] = "unreachable",
        [HIPPO_MEMORY_TIMEOUT] = "timeout",
        [HIPPO_MEMORY_CANCELLED] = "cancelled",
        [HIPPO_MEMORY_BUSY] = "busy",
        [HIPPO_MEMORY_FULL] = "disk_full",
        [HIPPO_MEMORY_FORMAT] = "format",
        [HIPPO_MEMORY_EMBEDDING_MISMATCH] = "embedding_mismatch",
        [HIPPO_MEMORY_FAILED] = "failed",
    };
    return names[status];
}

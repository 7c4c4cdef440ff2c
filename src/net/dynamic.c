#include "net/dynamic.h"

#include "base/platform.h"

#include <dlfcn.h>
#include <string.h>

hippo_status hippo_dynamic_open(const char *soname, const char *names, void *table, hippo_error *error) {
    void *library = hippo_platform_open_library(soname, RTLD_LAZY | RTLD_LOCAL), *function = library;
    for (char *slot = table; function && *names; names += strlen(names) + 1, slot += sizeof function) {
        function = dlsym(library, names);
        memcpy(slot, (const void *)&function, sizeof function);
    }
    return function ? HIPPO_OK : hippo_fail(error, HIPPO_UNSUPPORTED, "a system library is missing: %s", dlerror());
}

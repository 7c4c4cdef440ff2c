# Lua's small blocks come from slabs (src/base/slabs.h). A sanitizer or Valgrind must see each block, so they need malloc.
option(HIPPO_SLABS "Keep the small blocks of Lua states in slabs, rather than in malloc's heap" ON)
if(HIPPO_SLABS AND NOT HIPPO_SANITIZE)
  target_compile_definitions(hippo_objects PRIVATE HIPPO_SLABS)
endif()

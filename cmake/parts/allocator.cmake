# The command owns its process, so it chooses the allocator; the library leaves that to its host. With a thousand turns at
# once, mimalloc saves a fifth of the CPU. A sanitizer must see every block, so it keeps its own.
option(HIPPO_MIMALLOC "Link the hippo command to mimalloc, if it is found" ON)
if(HIPPO_MIMALLOC AND NOT HIPPO_SANITIZE AND CMAKE_SYSTEM_NAME STREQUAL "Linux")
  find_library(HIPPO_MIMALLOC_LIBRARY mimalloc)
  if(HIPPO_MIMALLOC_LIBRARY)
    target_link_libraries(hippo PRIVATE ${HIPPO_MIMALLOC_LIBRARY})
  endif()
endif()

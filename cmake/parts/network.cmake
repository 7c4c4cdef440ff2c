# Only libnats's header is needed to build. The library is opened at run time, by the name that it has here.
option(HIPPO_NATS "Support the agent network and workers, if libnats is found" ON)
if(HIPPO_NATS)
  pkg_check_modules(HIPPO_LIBNATS libnats>=3.4)
endif()
if(HIPPO_NATS AND HIPPO_LIBNATS_FOUND)
  string(REGEX MATCH "^[0-9]+\\.[0-9]+" nats_abi "${HIPPO_LIBNATS_VERSION}")
  set_source_files_properties(src/net/nats.c src/net/nats_library.c src/bindings/nats.c PROPERTIES
    COMPILE_DEFINITIONS HIPPO_NATS_SONAME="libnats.so.${nats_abi}"
    INCLUDE_DIRECTORIES "${HIPPO_LIBNATS_INCLUDE_DIRS}")
endif()

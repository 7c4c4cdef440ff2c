# For a host that has a Lua of its own: a static library with our Lua inside, in which only hippo_* is global.
option(HIPPO_HIDDEN_LUA "Also build libhippodb_agent_hidden_lua.a (needs lua-cjson-dev)" OFF)
if(NOT HIPPO_HIDDEN_LUA)
  return()
endif()
find_library(HIPPO_LUA_ARCHIVE liblua5.4.a REQUIRED)
find_library(HIPPO_CJSON_ARCHIVE liblua5.4-cjson.a REQUIRED)

set(object ${PROJECT_BINARY_DIR}/hidden_lua.o)
add_custom_command(
  OUTPUT ${object}
  COMMAND ${CMAKE_LINKER} -r -o ${object} --whole-archive $<TARGET_FILE:hippodb_agent_static> --no-whole-archive
          ${HIPPO_CJSON_ARCHIVE} ${HIPPO_LUA_ARCHIVE}
  COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=hippo_* ${object}
  DEPENDS hippodb_agent_static
  COMMENT "Hiding Lua inside the library"
  VERBATIM)
add_library(hippodb_agent_hidden_lua STATIC ${object})
add_library(hippodb_agent::hidden_lua ALIAS hippodb_agent_hidden_lua)
set_target_properties(hippodb_agent_hidden_lua PROPERTIES LINKER_LANGUAGE C)
target_include_directories(hippodb_agent_hidden_lua INTERFACE ${PROJECT_SOURCE_DIR}/include)
set(libraries ${HIPPO_LIBRARIES})
list(REMOVE_ITEM libraries ${HIPPO_CJSON})
target_link_libraries(hippodb_agent_hidden_lua PRIVATE ${libraries})
if(HIPPO_INSTALL)
  install(TARGETS hippodb_agent_hidden_lua COMPONENT library)
endif()

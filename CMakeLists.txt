cmake_minimum_required(VERSION 3.20)

file(STRINGS include/hippodb_agent.h version_line REGEX "#define HIPPO_VERSION \"")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(hippodb_agent VERSION ${version} DESCRIPTION "An embeddable LLM agent engine, scripted in Lua" LANGUAGES C)

option(HIPPO_TESTS "Build the tests and examples (needs cmocka)" OFF)
option(HIPPO_MINIMAL "Leave out the servers, the agent network, workers and the creator" OFF)
option(HIPPO_WERROR "Treat compiler warnings as errors" OFF)
set(HIPPO_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  endif()
  set(CMAKE_C_FLAGS_RELEASE "-O2 -g1")
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla
                    $<$<BOOL:${HIPPO_WERROR}>:-Werror>)
if(HIPPO_SANITIZE)
  add_compile_options(-O1 -g -fno-omit-frame-pointer -fsanitize=${HIPPO_SANITIZE} -fno-sanitize-recover=all)
  add_compile_definitions(HIPPO_SANITIZED)
  add_link_options(-fsanitize=${HIPPO_SANITIZE})
  if(HIPPO_SANITIZE MATCHES thread)
    add_link_options(-fPIC ${PROJECT_SOURCE_DIR}/cmake/tsan_longjmp.c)
  endif()
endif()

if(HIPPO_MINIMAL)
  # Whatever is added under these paths is left out too.
  set(c_left_out "/src/(net|bindings)/(http_server|nats)")
  set(lua_left_out hosts/serve hosts/creator hosts/workers hosts/network_server hosts/memory_server features/network)
else()
  set(server_packages libmicrohttpd>=0.9.75)
  find_file(HIPPO_MARKDOWN_IT markdown-it.js PATHS /usr/local /usr PATH_SUFFIXES share/javascript/markdown-it REQUIRED
            NO_CMAKE_FIND_ROOT_PATH)
  set(system_assets hosts/serve/console/markdown-it.js=${HIPPO_MARKDOWN_IT})
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(HIPPO_DEPS REQUIRED IMPORTED_TARGET libuv>=1.44.2 libcrypto sqlite3 yaml-0.1 libpcre2-8 libutf8proc)
# Only their headers are used: the libraries are opened at run time (src/net/dynamic.h).
pkg_check_modules(HIPPO_OPENED REQUIRED libcurl>=7.80 ${server_packages} libedit md4c)
pkg_check_modules(HIPPO_LUA REQUIRED IMPORTED_TARGET lua5.4)
find_library(HIPPO_STEMMER stemmer REQUIRED)
find_library(HIPPO_CJSON NAMES lua5.4-cjson liblua5.4-cjson.so.0 REQUIRED)
find_program(HIPPO_LUA_PROGRAM lua5.4 REQUIRED)
find_file(HIPPO_ARGPARSE argparse.lua PATHS /usr/local /usr PATH_SUFFIXES share/lua/5.4 REQUIRED)
set(HIPPO_LIBRARIES PkgConfig::HIPPO_DEPS ${HIPPO_STEMMER} ${HIPPO_CJSON} Threads::Threads ${CMAKE_DL_LIBS} m)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)
list(FILTER sources EXCLUDE REGEX "/src/cli/[^/]*$")
file(GLOB bindings src/bindings/*.c)
if(HIPPO_MINIMAL)
  list(FILTER sources EXCLUDE REGEX ${c_left_out})
  list(FILTER bindings EXCLUDE REGEX ${c_left_out})
endif()
list(JOIN lua_left_out "," lua_left_out)
file(GLOB_RECURSE library CONFIGURE_DEPENDS lua/hippodb_agent/*)
add_custom_command(
  OUTPUT library.c library.bin
  COMMAND ${HIPPO_LUA_PROGRAM} ${PROJECT_SOURCE_DIR}/cmake/embed.lua ${PROJECT_BINARY_DIR}/library
          ${PROJECT_SOURCE_DIR}/lua ${HIPPO_ARGPARSE} --without=${lua_left_out} ${library} ${bindings}
          ${system_assets}
  DEPENDS cmake/embed.lua cmake/bytecode.lua ${library} ${bindings} ${HIPPO_MARKDOWN_IT}
  COMMENT "Embedding the Lua library"
  VERBATIM)

add_library(hippo_objects OBJECT ${sources} ${PROJECT_BINARY_DIR}/library.c)
target_include_directories(hippo_objects PUBLIC include src ${HIPPO_LUA_INCLUDE_DIRS})
target_include_directories(hippo_objects SYSTEM PUBLIC ${HIPPO_OPENED_INCLUDE_DIRS})
target_compile_definitions(hippo_objects PUBLIC _GNU_SOURCE _FILE_OFFSET_BITS=64)
target_link_libraries(hippo_objects PUBLIC ${HIPPO_LIBRARIES})

add_library(hippodb_agent SHARED "$<FILTER:$<TARGET_OBJECTS:hippo_objects>,EXCLUDE,/lua_api\\.c>" src/engine/lua_api.c)
add_library(hippodb_agent_static STATIC $<TARGET_OBJECTS:hippo_objects>)
set_target_properties(hippodb_agent PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
set_target_properties(hippodb_agent_static PROPERTIES OUTPUT_NAME hippodb_agent)
foreach(target hippodb_agent hippodb_agent_static)
  target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
endforeach()
set(libraries_but_lua ${HIPPO_LIBRARIES})
list(REMOVE_ITEM libraries_but_lua ${HIPPO_CJSON})
target_link_libraries(hippodb_agent PRIVATE ${libraries_but_lua})
target_link_libraries(hippodb_agent_static PRIVATE ${HIPPO_LIBRARIES} PkgConfig::HIPPO_LUA)

# For require("hippodb_agent") in a host's own Lua, which supplies the interpreter.
add_library(hippo_module MODULE)
target_link_libraries(hippo_module PRIVATE hippo_objects)
set_target_properties(hippo_module PROPERTIES OUTPUT_NAME hippodb_agent PREFIX "" LIBRARY_OUTPUT_DIRECTORY lua)
# Its threads and libcurl's may outlast lua_close by a moment.
target_link_options(hippo_module PRIVATE $<IF:$<PLATFORM_ID:Darwin>,LINKER:-undefined$<COMMA>dynamic_lookup,LINKER:-z$<COMMA>nodelete>)

add_executable(hippo src/cli/main.c)
target_link_libraries(hippo PRIVATE hippodb_agent_static)

file(GLOB parts CONFIGURE_DEPENDS cmake/parts/*.cmake)
foreach(part ${parts})
  include(${part})
endforeach()

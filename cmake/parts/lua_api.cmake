# The list of Lua's functions, and a macro that sends each through the table of src/engine/lua_api.h.
find_path(HIPPO_LUA_HEADERS lauxlib.h HINTS ${HIPPO_LUA_INCLUDE_DIRS} REQUIRED)
set(lua_functions "#define HIPPO_LUA_FUNCTIONS(X)")
set(lua_redirects "")
foreach(header lua.h lauxlib.h lualib.h)
  file(READ ${HIPPO_LUA_HEADERS}/${header} text)
  string(REGEX MATCHALL "\nLUA[A-Z]*_API[ \ta-zA-Z_*]*\\(?lua[a-zA-Z0-9_]+\\)? *\\(" declarations "${text}")
  foreach(declaration ${declarations})
    string(REGEX REPLACE ".*[ (*](lua[a-zA-Z0-9_]+)\\)? *\\($" "\\1" name "${declaration}")
    string(APPEND lua_functions " X(${name})")
    string(APPEND lua_redirects "#define ${name} (*hippo_lua.p_${name})\n")
  endforeach()
endforeach()
file(CONFIGURE OUTPUT lua_functions.h CONTENT "${lua_functions}\n")
file(CONFIGURE OUTPUT lua_redirects.h CONTENT "${lua_redirects}")
target_include_directories(hippo_objects PUBLIC ${PROJECT_BINARY_DIR})

# The shared library opens Lua and cjson at run time.
set(HIPPO_LUA_SONAME liblua5.4.so.0 CACHE STRING "The Lua 5.4 that the shared library opens")
set(HIPPO_CJSON_SONAME liblua5.4-cjson.so.0 CACHE STRING "The lua-cjson that the shared library opens")
target_include_directories(hippodb_agent PRIVATE include src ${PROJECT_BINARY_DIR} ${HIPPO_LUA_INCLUDE_DIRS})
target_compile_definitions(hippodb_agent PRIVATE _GNU_SOURCE _FILE_OFFSET_BITS=64 HIPPO_LUA_SONAME="${HIPPO_LUA_SONAME}"
                           HIPPO_CJSON_SONAME="${HIPPO_CJSON_SONAME}")
if(NOT APPLE AND NOT HIPPO_SANITIZE)
  target_link_options(hippodb_agent PRIVATE LINKER:--no-undefined) # a direct call to Lua could reach the host's
endif()

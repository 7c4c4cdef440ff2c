# What `cmake --install` puts under a prefix. Nothing in it names the prefix, so the tree can be moved.
add_library(hippodb_agent::hippodb_agent ALIAS hippodb_agent)
add_library(hippodb_agent::static ALIAS hippodb_agent_static)

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" is_top_level)
option(HIPPO_INSTALL "Generate the rules for installing and packaging" ${is_top_level})
if(NOT HIPPO_INSTALL)
  return()
endif()
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(HIPPO_LUA_MODULE_DIR ${CMAKE_INSTALL_LIBDIR}/lua/5.4 CACHE STRING "Where the Lua module is installed")
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/hippodb_agent)
set(generated ${PROJECT_BINARY_DIR}/install)

install(TARGETS hippo COMPONENT cli)
install(TARGETS hippo_module DESTINATION ${HIPPO_LUA_MODULE_DIR} COMPONENT lua)
install(DIRECTORY lua/ DESTINATION ${CMAKE_INSTALL_DATADIR}/hippodb_agent/annotations COMPONENT annotations
        FILES_MATCHING PATTERN *.lua)
install(DIRECTORY docs/ TYPE DOC COMPONENT manual)

install(FILES include/hippodb_agent.h TYPE INCLUDE COMPONENT library)
install(TARGETS hippodb_agent EXPORT shared COMPONENT library INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS hippodb_agent_static COMPONENT library)
install(EXPORT shared NAMESPACE hippodb_agent:: DESTINATION ${package_dir} COMPONENT library)
write_basic_package_version_file(${generated}/hippodb_agent-config-version.cmake COMPATIBILITY SameMajorVersion)
configure_package_config_file(cmake/hippodb_agent-config.cmake.in ${generated}/hippodb_agent-config.cmake
                              INSTALL_DESTINATION ${package_dir} PATH_VARS CMAKE_INSTALL_LIBDIR CMAKE_INSTALL_INCLUDEDIR)
install(FILES ${generated}/hippodb_agent-config.cmake ${generated}/hippodb_agent-config-version.cmake
        DESTINATION ${package_dir} COMPONENT library)

file(RELATIVE_PATH HIPPO_PC_INCLUDEDIR ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN HIPPO_DEPS_STATIC_LDFLAGS " " HIPPO_PC_LIBS)
list(JOIN HIPPO_LUA_STATIC_LDFLAGS " " HIPPO_PC_LUA_LIBS)
configure_file(cmake/hippodb_agent.pc.in ${generated}/hippodb_agent.pc @ONLY)
install(FILES ${generated}/hippodb_agent.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT library)

# The rockspec of the checkout can only be built in place. This copy names the checkout, so it installs from anywhere.
file(READ hippodb_agent-${PROJECT_VERSION}-1.rockspec rockspec)
string(REPLACE "git+file://." "git+file://${PROJECT_SOURCE_DIR}" rockspec "${rockspec}")
file(WRITE ${PROJECT_BINARY_DIR}/hippodb_agent-${PROJECT_VERSION}-1.rockspec "${rockspec}")

# The man page and the completions come from the commands' own declarations, so the built program has to run.
if((NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR) AND NOT HIPPO_MINIMAL)
  add_custom_command(
    OUTPUT ${generated}/hippo.1 ${generated}/hippo.bash ${generated}/_hippo ${generated}/hippo.fish
    COMMAND hippo lua ${PROJECT_SOURCE_DIR}/cmake/manual.lua ${generated}
    DEPENDS hippo cmake/manual.lua
    COMMENT "Writing the man page and the shell completions"
    VERBATIM)
  add_custom_target(hippo_manual ALL DEPENDS ${generated}/hippo.1)
  set(data ${CMAKE_INSTALL_DATADIR})
  install(FILES ${generated}/hippo.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT manual)
  install(FILES ${generated}/hippo.bash DESTINATION ${data}/bash-completion/completions RENAME hippo COMPONENT manual)
  install(FILES ${generated}/_hippo DESTINATION ${data}/zsh/vendor-completions COMPONENT manual)
  install(FILES ${generated}/hippo.fish DESTINATION ${data}/fish/vendor_completions.d COMPONENT manual)
endif()

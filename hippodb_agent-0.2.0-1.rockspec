rockspec_format = "3.0"
package = "hippodb_agent"
version = "0.2.0-1"
-- `luarocks make` builds the checkout in which it runs.
source = { url = "git+file://." }
description = {
  summary = "An embeddable LLM agent engine, scripted in Lua",
  detailed = "The Lua module and the hippo command. docs/install.md lists the system packages that the build needs.",
}
supported_platforms = { "linux" }
dependencies = { "lua ~> 5.4" }
build = {
  type = "command",
  build_command = "cmake -B build-rock -DHIPPO_LUA_MODULE_DIR='$(LIBDIR)'"
    .. " && cmake --build build-rock -j `nproc` --target hippo hippo_module",
  install_command = "cmake --install build-rock --component lua"
    .. " && cmake --install build-rock --component cli --prefix '$(PREFIX)'",
}

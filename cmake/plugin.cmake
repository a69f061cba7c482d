# What every plugin builds in the same way.
include("${CMAKE_CURRENT_LIST_DIR}/backend.cmake")

# Makes the target `plugin`: hybrid_<backend>/libhybrid_<backend>.so, from the kernels (in files
# ending in `suffix`) and the further arguments, which are sources under csrc/backends.
macro(hybrid_add_plugin backend suffix)
  set(plugin_sources ${ARGN})
  list(TRANSFORM plugin_sources PREPEND "${HYBRID_ROOT}/csrc/backends/")
  add_library(plugin MODULE ${plugin_sources})
  hybrid_add_backend(plugin ${backend} ${suffix})
  target_include_directories(plugin PRIVATE "${HYBRID_ROOT}/csrc/backends/${backend}")
  set_target_properties(plugin PROPERTIES OUTPUT_NAME hybrid_${backend})
  # Plugins define the same names, and may share a process.
  target_link_options(plugin PRIVATE "LINKER:--version-script=${HYBRID_ROOT}/cmake/plugin.map"
                      "LINKER:--no-undefined")
  install(TARGETS plugin LIBRARY DESTINATION hybrid_${backend})
endmacro()

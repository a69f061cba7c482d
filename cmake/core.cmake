# The target hybrid_core: the solvers, runtime, FFI and host back end as objects, with no Python in
# them. Whatever links it can include the core's headers.
include("${CMAKE_CURRENT_LIST_DIR}/backend.cmake")
find_package(Threads REQUIRED)

function(ask_python variable code)
  execute_process(COMMAND "${Python_EXECUTABLE}" -c "${code}" OUTPUT_VARIABLE answer
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(${variable} "${answer}" PARENT_SCOPE)
endfunction()

set(HYBRID_XLA_INCLUDE "" CACHE PATH "The folder that holds xla/ffi/api; by default jaxlib's")
if(NOT HYBRID_XLA_INCLUDE)
  if(NOT Python_Interpreter_FOUND)
    find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
  endif()
  ask_python(HYBRID_XLA_INCLUDE "import jaxlib; print(jaxlib.__path__[0] + '/include')")
endif()

# Without Python, the core reads the package's tuning table from itself.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${HYBRID_ROOT}/hybrid/tuning.yaml")
file(READ "${HYBRID_ROOT}/hybrid/tuning.yaml" table)
file(CONFIGURE OUTPUT "${HYBRID_GENERATED}/package_table.h" @ONLY
     CONTENT "#pragma once\ninline constexpr char kPackageTable[] = R\"yaml(@table@)yaml\";\n")

set(patterns cpu_lapack csrc/backends/host csrc/bindings csrc/config csrc/operations csrc/runtime
             csrc/stages)
list(TRANSFORM patterns REPLACE ".+" "${HYBRID_ROOT}/\\0/*.cpp")
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS ${patterns})
list(FILTER core_sources EXCLUDE REGEX "/bindings/python/")

# The table of operations takes every describe_<name>() that a source defines.
file(GLOB_RECURSE operation_sources "${HYBRID_ROOT}/csrc/operations/*.cpp")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${operation_sources})
set(operations "")
foreach(source IN LISTS operation_sources)
  file(STRINGS "${source}" described REGEX "^Operation describe_[a-z0-9_]+\\(\\) {$")
  list(TRANSFORM described REPLACE ".*describe_(.+)\\(.*" " X(\\1)")
  string(APPEND operations ${described})
endforeach()
file(CONFIGURE OUTPUT "${HYBRID_GENERATED}/described_operations.h"
     CONTENT "#pragma once\n#define HYBRID_FOR_EACH_OPERATION(X)${operations}\n")

add_library(hybrid_core OBJECT ${core_sources})
hybrid_add_backend(hybrid_core host cpp)
target_include_directories(hybrid_core PUBLIC "${HYBRID_ROOT}/csrc" "${HYBRID_ROOT}")
# For the binding alone: the path differs in each isolated build, and would defeat a compiler cache.
list(FILTER core_sources INCLUDE REGEX "/bindings/xla/")
set_source_files_properties(${core_sources} PROPERTIES COMPILE_OPTIONS "-isystem;${HYBRID_XLA_INCLUDE}")
target_compile_options(hybrid_core PRIVATE -ffp-contract=fast -fno-math-errno)
target_link_libraries(hybrid_core PUBLIC Threads::Threads ${CMAKE_DL_LIBS})

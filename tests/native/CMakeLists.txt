# A program that runs every solver without Python or XLA, so that sanitizers can watch it.
cmake_minimum_required(VERSION 3.24)
project(hybrid_stress LANGUAGES CXX)
include(../../cmake/core.cmake)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(stress ${sources})
target_compile_options(stress PRIVATE ${HYBRID_WARNINGS})
target_link_libraries(stress PRIVATE hybrid_core)

# With a sanitizer's checks in them, these unrolled loops take minutes to optimise.
if(CMAKE_CXX_FLAGS_RELEASE MATCHES -fsanitize)
  file(GLOB window_sources "${HYBRID_ROOT}/cpu_lapack/window/*.cpp")
  set_source_files_properties(${window_sources} PROPERTIES COMPILE_OPTIONS -Og)
endif()

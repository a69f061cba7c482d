# A program that runs every solver without Python or XLA, so that sanitizers can watch it.
cmake_minimum_required(VERSION 3.24)
project(hybrid_stress LANGUAGES CXX)
include(../../cmake/core.cmake)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(stress ${sources})
target_compile_options(stress PRIVATE ${HYBRID_WARNINGS})
target_link_libraries(stress PRIVATE hybrid_core)

cmake_minimum_required(VERSION 3.25)
set(rocm /opt/rocm)
if(DEFINED ENV{ROCM_PATH})
  set(rocm "$ENV{ROCM_PATH}")
endif()
find_program(CMAKE_CXX_COMPILER amdclang++ HINTS "${rocm}/bin" "${rocm}/llvm/bin")
if(NOT CMAKE_CXX_COMPILER)
  message(FATAL_ERROR "amdclang++ was not found in ${rocm}. Set ROCM_PATH to the ROCm that JAX "
                      "uses, or source the file that scripts/install-rocm.sh prints.")
endif()
project(hybrid_rocm LANGUAGES CXX)
set(GPU_TARGETS gfx90a gfx942 CACHE STRING "GPU architectures")

include(../../cmake/plugin.cmake)
hybrid_add_plugin(rocm cpp cuda_hip/device.cpp cuda_hip/queue.cpp)
target_compile_definitions(plugin PRIVATE __HIP_PLATFORM_AMD__)
target_include_directories(plugin SYSTEM PRIVATE "${rocm}/include")

# Only the kernels are HIP. CMake's HIP language would need CMake files that not every ROCm has.
list(TRANSFORM GPU_TARGETS PREPEND --offload-arch= OUTPUT_VARIABLE targets)
set_source_files_properties(${HYBRID_KERNEL_SOURCES} PROPERTIES
                            COMPILE_OPTIONS "-xhip;--rocm-path=${rocm};${targets}")

find_library(HIP_RUNTIME amdhip64 HINTS "${rocm}/lib" REQUIRED)
find_library(ROCBLAS rocblas HINTS "${rocm}/lib" REQUIRED)
target_link_libraries(plugin PRIVATE "${HIP_RUNTIME}" "${ROCBLAS}")
# In JAX's order: pip's ROCm, then the system's. The build's own comes last.
set_target_properties(plugin PROPERTIES INSTALL_RPATH
                      "$ORIGIN/../_rocm_sdk_core/lib;$ORIGIN/../_rocm_sdk_libraries/lib;/opt/rocm/lib;${rocm}/lib")

cmake_minimum_required(VERSION 3.25)
find_program(CMAKE_CXX_COMPILER icpx HINTS ENV HYBRID_ONEAPI_BIN)
if(NOT CMAKE_CXX_COMPILER)
  message(FATAL_ERROR "icpx was not found. Source oneAPI's setvars.sh, or the file that "
                      "scripts/install-oneapi.sh prints.")
endif()
project(hybrid_oneapi LANGUAGES CXX)

include(../../cmake/plugin.cmake)
hybrid_add_plugin(oneapi cpp oneapi/device.cpp oneapi/queue.cpp)

# icpx uses fast math unless told otherwise. With an image for each kernel, only those that are
# launched get compiled for the device, and one without float64 can run the others.
set(sycl_options -fsycl -fp-model=precise -fsycl-device-code-split=per_kernel)
target_compile_options(plugin PRIVATE ${sycl_options} -fno-sycl-id-queries-fit-in-int)
target_link_options(plugin PRIVATE ${sycl_options})

# The same oneMKL libraries as JAX's plugin, by their full names, since PyPI has no others.
find_path(MKL_INCLUDE oneapi/mkl/blas.hpp HINTS ENV MKLROOT PATH_SUFFIXES include REQUIRED)
target_include_directories(plugin SYSTEM PRIVATE "${MKL_INCLUDE}")
target_compile_definitions(plugin PRIVATE MKL_ILP64)
foreach(library sycl_blas.so.5 intel_ilp64.so.2 sequential.so.2 core.so.2)
  find_library(MKL_${library} libmkl_${library} HINTS "${MKL_INCLUDE}/../lib" REQUIRED)
  target_link_libraries(plugin PRIVATE "${MKL_${library}}")
endforeach()

# Where pip puts Intel's libraries: in an environment, and with --target. Unlike a RUNPATH, an RPATH
# also serves the libraries that those load.
set_target_properties(plugin PROPERTIES INSTALL_RPATH "$ORIGIN/../../..;$ORIGIN/../lib")
target_link_options(plugin PRIVATE LINKER:--disable-new-dtags)

cmake_minimum_required(VERSION 3.25)
project(hybrid_cuda LANGUAGES CXX)

# The toolkit is the one that CUDACXX names, else the one from PyPI, else the system's.
if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  find_package(Python REQUIRED COMPONENTS Interpreter)
  execute_process(COMMAND "${Python_EXECUTABLE}" -c "import sys; print(*sys.path, sep=';', end='')"
                  OUTPUT_VARIABLE python_path COMMAND_ERROR_IS_FATAL ANY)
  list(TRANSFORM python_path APPEND /nvidia/cu13/bin)
  find_program(CMAKE_CUDA_COMPILER nvcc HINTS ${python_path} PATHS /usr/local/cuda/bin REQUIRED)
endif()

# PyPI's nvcc looks for its libraries in lib64, but they are in lib. CMAKE_CUDA_FLAGS_INIT will not
# do: CMake identifies the compiler without it if the user has given flags.
set(nvcc "$ENV{CUDACXX}")
if(CMAKE_CUDA_COMPILER)
  set(nvcc "${CMAKE_CUDA_COMPILER}")
endif()
find_program(nvcc_path "${nvcc}" NO_CACHE)
get_filename_component(nvcc_folder "${nvcc_path}" DIRECTORY)
if(EXISTS "${nvcc_folder}/../lib/libcudart_static.a")
  if(NOT DEFINED CMAKE_CUDA_FLAGS)
    set(CMAKE_CUDA_FLAGS "$ENV{CUDAFLAGS}")
  endif()
  string(STRIP "${CMAKE_CUDA_FLAGS} -L\"${nvcc_folder}/../lib\"" CMAKE_CUDA_FLAGS)
endif()

# Machine code from Turing to Blackwell, since a driver compiles only what is no newer than itself.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90 100-real 120-real CACHE STRING "GPU architectures")
endif()

enable_language(CUDA)
if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12.8)
  message(FATAL_ERROR "${CMAKE_CUDA_COMPILER} is CUDA ${CMAKE_CUDA_COMPILER_VERSION}, older than 12.8")
endif()
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)

include(../../cmake/plugin.cmake)
hybrid_add_plugin(cuda cu cuda_hip/device.cpp cuda_hip/queue.cpp)
target_include_directories(plugin SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
target_link_libraries(plugin PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(plugin PROPERTIES INSTALL_RPATH
                      "$ORIGIN/../nvidia/cu13/lib;$ORIGIN/../nvidia/cublas/lib")
if(HYBRID_WERROR)
  target_compile_options(plugin PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:--Werror=all-warnings>")
endif()

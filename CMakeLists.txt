# The core: solvers, runtime, FFI and the host back end, as one Python extension module.
cmake_minimum_required(VERSION 3.24)
project(hybrid LANGUAGES CXX)
include(cmake/backend.cmake)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(Threads REQUIRED)

function(ask_python variable code)
  execute_process(COMMAND "${Python_EXECUTABLE}" -c "${code}" OUTPUT_VARIABLE answer
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(${variable} "${answer}" PARENT_SCOPE)
endfunction()
ask_python(pybind11_ROOT "import pybind11; print(pybind11.get_cmake_dir())")
ask_python(jaxlib_folder "import jaxlib; print(jaxlib.__path__[0])")
ask_python(jaxlib_version "import jaxlib.version; print(jaxlib.version.__version__)")
find_package(pybind11 CONFIG REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS cpu_lapack/*.cpp csrc/backends/host/*.cpp csrc/ffi/*.cpp
     csrc/python/*.cpp csrc/runtime/*.cpp csrc/solvers/*.cpp)
pybind11_add_module(_hybrid_native NO_EXTRAS ${sources})
hybrid_add_backend(_hybrid_native host cpp)
target_include_directories(_hybrid_native PRIVATE "${HYBRID_ROOT}")
target_include_directories(_hybrid_native SYSTEM PRIVATE "${jaxlib_folder}/include")
target_compile_options(_hybrid_native PRIVATE -ffp-contract=fast -fno-math-errno)
target_link_libraries(_hybrid_native PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
# Every back end exports hybrid_plugin, and the core must find its own.
target_link_options(_hybrid_native PRIVATE -Wl,-Bsymbolic)
set_source_files_properties(csrc/python/module.cpp PROPERTIES
                            COMPILE_DEFINITIONS HYBRID_JAXLIB_VERSION="${jaxlib_version}")
include(cmake/window.cmake OPTIONAL)

install(TARGETS _hybrid_native LIBRARY DESTINATION .)
